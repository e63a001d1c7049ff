"""Reads the table of recording options that the library is compiled from, and checks values against it."""

import re
import signal
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from mixedtrace.recorder.files import source_folder

PREFIX = "MIXEDTRACE_"
_UNITS = " KMGT"
_SIZE = re.compile(r"0*([0-9]{1,19})(?:\.([0-9]+))? ?(?:([KMGT])I?)?B?", re.ASCII | re.IGNORECASE)


def _rows(name: str) -> Iterator[tuple[str, list[str]]]:
    """Each macro of a .def file, with its arguments."""
    text = re.sub(r"(?m)^(//|#).*", "", (source_folder() / "profiler_native/model" / name).read_text())
    for macro, arguments in re.findall(r'(\w+)\(((?:"[^"]*"|[^")])*)\)', text):
        yield macro, [word.strip('"') for word in re.findall(r'"[^"]*"|\w+', arguments)]


@cache
def usable_signals() -> dict[str, int]:
    """By name without SIG, and by number."""
    names, numbers = {}, [0]
    for macro, arguments in _rows("signals.def"):
        if macro == "NAMED":
            names[arguments[0]] = int(signal.Signals[f"SIG{arguments[0]}"])
        else:
            numbers += range(int(arguments[0]), int(arguments[1]) + 1)
    return names | {str(number): number for number in (*names.values(), *numbers)}


def count_bytes(text: str) -> int | None:
    """Such as 4096, 64M, 1.5g, 2GiB or "3 kB". A fraction of a byte is dropped."""
    if not (match := _SIZE.fullmatch(text)):
        return None
    unit, fraction = 1 << 10 * _UNITS.index((match[3] or " ").upper()), 0
    for digit in reversed(match[2] or ""):
        fraction = (int(digit) * unit + fraction) // 10
    return int(match[1]) * unit + fraction


def _whole_number(text: str) -> int | None:
    match = re.fullmatch(r"0*([0-9]{1,19})", text)
    return int(match[1]) if match else None


class Option(NamedTuple):
    kind: str  # The macro of its row.
    name: str
    offer: str
    help: str
    default: str = "0"  # Empty if only the library knows it.
    words: tuple[str, ...] = ()  # Of a switch or a choice, the default first.
    least: str = "0"
    most: str = "0"

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return PREFIX + self.name.upper()

    @property
    def metavar(self) -> str | None:
        return {"SWITCH": None, "CHOICE": "|".join(self.words), "NUMBER": "N"}.get(self.kind, self.kind)

    @property
    def description(self) -> str:
        is_said = self.default in ("", "0") or "(default: " in self.help
        return self.help if is_said else f"{self.help} (default: {self.default})"

    @property
    def expected(self) -> str:
        return {
            "SIZE": f"a size from {self.least} to {self.most}, such as 64M",
            "NUMBER": f"a whole number up to {self.most}",
            "SIGNAL": "a signal that the runtime does not need, such as USR2",
        }.get(self.kind, " or ".join(self.words))

    @property
    def bounds(self) -> tuple[int, int]:
        return count_bytes(self.least) or 0, count_bytes(self.most) or 0

    def parse(self, text: str) -> str:
        """The value in its plainest form. Raises ValueError with what was expected."""
        value: int | str | None
        if not text.isascii():
            value = None
        elif self.words:
            value = text.lower() if text.lower() in self.words else None
        elif self.kind == "SIGNAL":
            number = _whole_number(text)
            name = re.sub(r"^SIG(?=[A-Z])", "", text.upper())
            value = usable_signals().get(name if number is None else str(number))
        else:
            value = count_bytes(text) if self.kind == "SIZE" else _whole_number(text)
            least, most = self.bounds
            if value is not None and not least <= value <= most and (value, self.default) != (0, "0"):
                value = None
        if value is None:
            raise ValueError(self.expected)
        return str(value)


def _option(kind: str, name: str, offer: str, *columns: str) -> Option:
    option = Option(kind, name, offer, help=columns[-1])
    if kind == "SWITCH":
        return option._replace(words=("0", "1"))
    if kind == "CHOICE":
        _, default, no, yes, _ = columns
        words = (yes, no) if default == "true" else (no, yes)
        return option._replace(words=words, default=words[0])
    if kind == "SIZE":
        default, least, most = (column.replace("_", "") for column in columns[:3])
        return option._replace(default=default if default[0].isdigit() else "", least=least, most=most)
    return option._replace(most=columns[0]) if kind == "NUMBER" else option


TABLE = {arguments[0]: _option(kind, *arguments) for kind, arguments in _rows("options.def")}
