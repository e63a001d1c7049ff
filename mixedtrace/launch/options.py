"""The recording options. Each is a flag, a keyword of `record` and a variable that the library reads."""

import argparse
import re
import signal
from collections.abc import Callable, Container, Mapping
from typing import NamedTuple

from mixedtrace.errors import UsageError

OptionValue = bool | int | str | None

_PREFIX = "MIXEDTRACE_"
# The runtime and the kernel need these for themselves.
_RESERVED_SIGNALS = {
    *(signal.SIGKILL, signal.SIGSTOP, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE),
    *(signal.SIGTRAP, signal.SIGABRT, signal.SIGCHLD, signal.SIGRTMIN),
}


def _switch(text: str) -> str:
    if text not in ("0", "1"):
        raise ValueError("0 or 1")
    return text


def _stacks(text: str) -> str:
    if text not in ("hooks", "unwind"):
        raise ValueError("hooks or unwind")
    return text


def _size(least: str, most: str = "1024T") -> Callable[[str], str]:
    def count_bytes(text: str) -> int:
        match = re.fullmatch(r"([0-9]{1,19}(?:\.[0-9]+)?) ?(?:([KMGT])I?)?B?", text.upper())
        return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0

    def parse(text: str) -> str:
        if not count_bytes(least) <= count_bytes(text) <= count_bytes(most):
            raise ValueError(f"a size from {least} to {most}, such as 64M")
        return str(count_bytes(text))

    return parse


def _seed(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ValueError("a whole number of up to 18 digits")
    return text


def _signal(text: str) -> str:
    name = "SIG" + text.upper().removeprefix("SIG")
    number = int(text) if re.fullmatch(r"[0-9]{1,2}", text) else signal.Signals.__members__.get(name, 0)
    if number not in signal.valid_signals() - _RESERVED_SIGNALS:
        raise ValueError("a signal that the runtime does not need, such as USR2")
    return str(int(number))


class Option(NamedTuple):
    name: str
    help: str
    # Gives the value as the library reads it, or raises ValueError with what was expected.
    parse: Callable[[str], str] = _switch
    metavar: str | None = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return _PREFIX + self.name.upper()


OPTIONS = (
    Option("native", "also record native frames"),
    Option("sample", "estimate from samples: cheap enough for production"),
    Option("stacks", "how to find managed stacks (default: hooks)", _stacks, "hooks|unwind"),
    Option("no_inline", "turn inlining off, so that every method shows"),
    Option("heap_graph", "record what refers to what, for `mixedtrace why`"),
    Option("paused", "count nothing until `mixedtrace ctl PID resume`"),
    Option("sample_interval", "mean bytes between samples (default: 128K)", _size("1", "1G"), "SIZE"),
    Option("sample_seed", "make the choice of native samples repeatable", _seed, "N"),
    Option("snapshot_signal", "take a snapshot whenever this signal arrives", _signal, "SIGNAL"),
    Option("snapshot_rss", "take a snapshot when resident memory passes this", _size("1M"), "SIZE"),
    Option("max_memory", "cap on the recorder's own memory (default: 4G)", _size("4M"), "SIZE"),
    Option("max_file", "cap on the trace's size (default: 1G)", _size("64K"), "SIZE"),
)
OUTPUT_VARIABLE = _PREFIX + "OUTPUT"


def add_recording_options(parser: argparse.ArgumentParser, only: Container[str] | None = None) -> None:
    group = parser.add_argument_group(
        "recording options", "Each is also a variable: --no-inline is MIXEDTRACE_NO_INLINE=1."
    )
    for option in OPTIONS:
        if only is not None and option.name not in only:
            continue
        if option.metavar:
            group.add_argument(option.flag, metavar=option.metavar, help=option.help)
        else:
            group.add_argument(option.flag, action="store_true", default=None, help=option.help)


def chosen_options(args: argparse.Namespace) -> dict[str, OptionValue]:
    """The values of the flags that `add_recording_options` added."""
    return {option.name: getattr(args, option.name, None) for option in OPTIONS}


def _refuse_misspelt_variables(inherited: Mapping[str, str]) -> None:
    known = [OUTPUT_VARIABLE, *(option.variable for option in OPTIONS)]
    for name in inherited:
        if name.startswith(_PREFIX) and name not in known:
            from difflib import get_close_matches

            # Only near misses: other parts of mixedtrace have variables too.
            endings = [variable.removeprefix(_PREFIX) for variable in known]
            if meant := get_close_matches(name.removeprefix(_PREFIX).upper(), endings, cutoff=0.8):
                raise UsageError(f"there is no variable {name}; did you mean {_PREFIX}{meant[0]}?")


def _parse(option: Option, value: bool | int | str, origin: str) -> str:
    text = value if isinstance(value, str) else str(int(value))
    try:
        return option.parse(text)
    except ValueError as expected:
        raise UsageError(f"{origin} must be {expected}, not {text!r}") from None


def option_variables(chosen: Mapping[str, OptionValue], inherited: Mapping[str, str]) -> dict[str, str]:
    """Checks the options and returns them as variables. One that is not chosen keeps its inherited value."""
    if unknown := chosen.keys() - {option.name for option in OPTIONS}:
        raise UsageError(f"there is no recording option {min(unknown)!r}")
    _refuse_misspelt_variables(inherited)
    variables = {}
    for option in OPTIONS:
        if (value := chosen.get(option.name)) is not None:
            variables[option.variable] = _parse(option, value, option.flag)
        elif inherited.get(option.variable):
            variables[option.variable] = _parse(option, inherited[option.variable], option.variable)

    if chosen.get("sample_interval") is not None:
        variables.setdefault("MIXEDTRACE_SAMPLE", "1")
    if variables.get("MIXEDTRACE_SAMPLE") == "1" and variables.get("MIXEDTRACE_STACKS") == "hooks":
        raise UsageError("--sample always unwinds stacks, so it cannot be combined with --stacks hooks")
    return variables
