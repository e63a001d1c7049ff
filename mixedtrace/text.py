"""Makes text that came from a traced program safe to print."""


def escaped(text: str, kept: str = "") -> str:
    """Control characters become backslash escapes, except for those in `kept`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in kept else ascii(c)[1:-1] for c in text)
