"""The interactive view. `explorer` and `outline` hold its state; the rest is Textual."""
