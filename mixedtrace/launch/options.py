"""The recording options. Each is a flag, a keyword of `record` and a variable that the library reads."""

import argparse
from collections.abc import Container, Mapping

from mixedtrace.errors import UsageError
from mixedtrace.launch.option_table import PREFIX, TABLE, Option

OptionValue = bool | int | str | None

OPTIONS = tuple(option for option in TABLE.values() if option.offer != "variable")
ATTACH_OPTIONS = tuple(option.name for option in OPTIONS if option.offer == "attach")
OUTPUT_VARIABLE = PREFIX + "OUTPUT"
SAMPLE_WITH_HOOKS = "--sample always unwinds stacks, so it cannot be combined with --stacks hooks"


def add_recording_options(parser: argparse.ArgumentParser, only: Container[str] | None = None) -> None:
    group = parser.add_argument_group(
        "recording options", "Each is also a variable: --no-inline is MIXEDTRACE_NO_INLINE=1."
    )
    for option in OPTIONS:
        if only is not None and option.name not in only:
            continue
        if option.metavar:
            group.add_argument(option.flag, metavar=option.metavar, help=option.description)
        else:
            group.add_argument(option.flag, action="store_true", default=None, help=option.description)


def chosen_options(args: argparse.Namespace) -> dict[str, OptionValue]:
    """The values of the flags that `add_recording_options` added."""
    return {option.name: getattr(args, option.name, None) for option in OPTIONS}


def _refuse_misspelt_variables(inherited: Mapping[str, str]) -> None:
    known = [OUTPUT_VARIABLE, *(option.variable for option in TABLE.values())]
    for name in inherited:
        if name.startswith(PREFIX) and name not in known:
            from difflib import get_close_matches

            # Only near misses: other parts of mixedtrace have variables too.
            endings = [variable.removeprefix(PREFIX) for variable in known]
            if meant := get_close_matches(name.removeprefix(PREFIX).upper(), endings, cutoff=0.8):
                raise UsageError(f"there is no variable {name}; did you mean {PREFIX}{meant[0]}?")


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
    for option in TABLE.values():
        if (value := chosen.get(option.name)) is not None:
            variables[option.variable] = _parse(option, value, option.flag)
        elif inherited.get(option.variable):
            variables[option.variable] = _parse(option, inherited[option.variable], option.variable)

    if chosen.get("sample_interval") is not None:
        variables.setdefault("MIXEDTRACE_SAMPLE", "1")
    if variables.get("MIXEDTRACE_SAMPLE") == "1" and variables.get("MIXEDTRACE_STACKS") == "hooks":
        raise UsageError(SAMPLE_WITH_HOOKS)
    return variables
