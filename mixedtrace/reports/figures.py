"""Numbers as reports print them."""

from mixedtrace.units import size as size


def count(value: int) -> str:
    return f"{value:,}"


def amount(value: int, unit: str) -> str:
    return size(value) if unit == "bytes" else count(value)


def change(value: int, unit: str) -> str:
    return ("+" if value > 0 else "") + amount(value, unit)


def share(part: float, whole: float) -> str:
    percent = abs(100 * part / whole) if whole else 0
    return "<1%" if 0 < percent < 0.5 else f"{percent:.0f}%"


def margin(half_width: int, value: int) -> str:
    """A 95% confidence interval, relative to its estimate."""
    return f"±{share(half_width, value)}" if half_width and value else ""


def pause(seconds: float) -> str:
    if seconds >= 1:
        return duration(seconds)
    return f"{seconds * 1000:.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f} ms"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.{2 if seconds < 10 else 1}f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
