"""The recorder's folders form layers, as docs/architecture.md lists them: includes only point downwards."""

import re

from devtools.paths import CHECKOUT

INCLUDE = re.compile(r'^\s*#\s*include "([^"]+)"', re.MULTILINE)
LAYERS = [
    "shadowstack/base/",
    "shadowstack/arch/",
    "shadowstack/clr_internals/",
    "shadowstack/tree/",
    "shadowstack/unwind/",
    "shadowstack/",
    "profiler_native/",
    "profiler_native/model/",
    "profiler_native/format/",
    "profiler_native/heaps/",
    "profiler_native/capture/",
    "profiler_native/coreclr/",
    "profiler_native/resident/",
    "profiler_native/session/",
]


def layer_of(path):
    """A folder inside a layer belongs to it. A new folder beside the layers must be given a place."""
    folder = "/".join(path.split("/")[:-1][:2]) + "/"
    assert folder in LAYERS, f"{path} is in no layer"
    return LAYERS.index(folder)


def sources():
    for root in ("shadowstack", "profiler_native"):
        for path in (CHECKOUT / root).rglob("*"):
            name = path.relative_to(CHECKOUT)
            if path.suffix in (".h", ".cpp", ".S") and "tests" not in name.parts:
                yield str(name), INCLUDE.findall(path.read_text())


def test_no_file_includes_a_higher_layer():
    includes = [(name, included) for name, found in sources() for included in found]
    assert len(includes) > 200
    assert [pair for pair in includes if layer_of(pair[1]) > layer_of(pair[0])] == []
