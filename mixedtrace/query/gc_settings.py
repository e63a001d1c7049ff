"""The GC's settings, as a program's variables and its runtimeconfig.json give them."""

from contextlib import suppress
from typing import NamedTuple

from mixedtrace.trace import Trace

_SWITCHES = {"true": "1", "false": "0"}


class GcSetting(NamedTuple):
    name: str  # As the user wrote it.
    value: int
    is_variable: bool  # Otherwise it is in runtimeconfig.json.


def find_gc_setting(trace: Trace, variable: str, key: str) -> GcSetting | None:
    """For `DOTNET_{variable}`, which is hexadecimal and comes first, or `System.GC.{key}`."""
    for name in (f"DOTNET_{variable}", f"COMPlus_{variable}"):
        with suppress(KeyError, ValueError):  # The runtime ignores what is no number, too.
            return GcSetting(name, int(trace.properties[f"env.{name}"], 16), True)
    for name in (f"System.GC.{key}", f"System.GC.{variable}"):
        with suppress(KeyError, ValueError):
            text = trace.properties[f"config.{name}"].lower()
            return GcSetting(name, int(_SWITCHES.get(text, text), 0), False)
    return None
