"""Each test has a Python of its own, because a process can load .NET only once."""

import json
import sys
import textwrap

from tests import puppets

START = """
import json, sys, mixedtrace, pythonnet
def load():
    pythonnet.load("coreclr", runtime_config=sys.argv[1], dotnet_root=sys.argv[2])
def refusal(tracker):
    try:
        with tracker:
            pass
    except mixedtrace.MixedtraceError as error:
        return str(error)
"""


def run_script(run, dotnet, folder, script):
    settings = puppets.app().apphost.with_suffix(".runtimeconfig.json")
    result = run([sys.executable, "-c", START + textwrap.dedent(script)], settings, dotnet.root, cwd=folder)
    return json.loads(result.stdout)


def test_a_block_is_measured_on_both_heaps(run, dotnet, tmp_path):
    script = """
        load()
        from System import Array, Byte
        from System.Runtime.InteropServices import Marshal

        before = Marshal.AllocHGlobal(5555)
        found = []
        for count in (1000, 10):
            with mixedtrace.Tracker(native=True) as tracker:
                blocks = [Marshal.AllocHGlobal(123) for _ in range(count)]
                tracker.pause()
                Marshal.AllocHGlobal(7777)
                tracker.resume()
                tracker.snapshot("half")
                tracker.label("arrays")
                arrays = [Array.CreateInstance(Byte, (8 << 20) - 24) for _ in range(3)]
                tracker.label()
                for block in [before, *blocks[3:]]:
                    Marshal.FreeHGlobal(block)
                before = blocks[0].Zero
            # The runtime allocates there too, whenever it finds the method hot.
            native = tracker.profile.select(heap="native", focus="AllocHGlobal", ignore="<runtime")
            managed = tracker.profile.select(heap="managed", focus="Byte", label="arrays", since="half")
            found.append([native.select(at="half").total, native.total, managed.total >> 23])
        print(json.dumps(found))
    """
    assert run_script(run, dotnet, tmp_path, script) == [[123_000, 369, 3], [1230, 369, 3]]


def test_refusals_name_their_cause(run, dotnet, tmp_path):
    script = """
        found = [refusal(mixedtrace.Tracker())]
        load()
        with mixedtrace.Tracker("a.mxt"):
            found.append(refusal(mixedtrace.Tracker("a.mxt", force=True)))
        found += [refusal(mixedtrace.Tracker("a.mxt")), mixedtrace.load("a.mxt").trace.ended]
        print(json.dumps(found))
    """
    unloaded, nested, existing, ended = run_script(run, dotnet, tmp_path, script)
    assert "pythonnet.load" in unloaded
    assert "recorded already" in nested
    assert "exists" in existing
    assert ended
