"""Sizes as every message and report prints them."""

_UNITS = ("B", "kB", "MB", "GB", "TB", "PB", "EB")


def size(value: float) -> str:
    """Three significant digits, in powers of 1000."""
    scaled, unit = float(value), 0
    while abs(scaled) >= 999.5 and unit < len(_UNITS) - 1:
        scaled, unit = scaled / 1000, unit + 1
    decimals = 0 if unit == 0 or abs(scaled) >= 99.95 else 1 if abs(scaled) >= 9.995 else 2
    return f"{scaled:.{decimals}f} {_UNITS[unit]}"
