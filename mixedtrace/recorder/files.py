"""Where an installation keeps the recorder and its sources."""

from pathlib import Path

from mixedtrace.errors import MixedtraceError

LIBRARY_NAME = "libmixedtrace.so"
PACKAGE = Path(__file__).resolve().parent.parent
# Holds this machine's recorder. A manylinux wheel also has a folder here for each other target.
LIBRARY_FOLDER = PACKAGE / "lib"


def library_path() -> Path:
    """The recorder for this machine."""
    path = LIBRARY_FOLDER / LIBRARY_NAME
    if not path.is_file():
        raise MixedtraceError(f"{path} is missing; reinstall mixedtrace, or run `make build` in a checkout")
    return path


def source_folder() -> Path:
    """A manylinux wheel has only the tables of options there, since it builds nothing."""
    for folder in (PACKAGE / "native", PACKAGE.parent):  # In a wheel, and in a checkout.
        if (folder / "profiler_native").is_dir():
            return folder
    raise MixedtraceError(f"the recorder's sources are missing from {PACKAGE}; reinstall mixedtrace")
