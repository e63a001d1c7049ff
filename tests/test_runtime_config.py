"""The GC's settings in runtimeconfig.json are recorded, and nothing else from that file."""

import json
import shutil

import mixedtrace
from mixedtrace.query.gc_settings import find_gc_setting
from tests.recordings import variables

SETTINGS = """
    // "System.GC.RetainVM": true,
    "Password": "a \\"System.GC.Secret\\": 1", /* "System.GC.HeapCount": 3, */
    "System.GC.Gen0Size" : 16777216, "System.GC.ConserveMemory":"0x5",\r
    "System.GC.Concurrent": false
"""


def test_settings_as_people_write_them(program, run, dotnet, tmp_path):
    app = program("Hello.cs")
    built = next(word for word in app.command() if word.endswith("Hello.dll"))
    shutil.copy(built, tmp_path)
    config = {
        "framework": {"name": "Microsoft.NETCore.App", "version": "10.0.0"},
        "configProperties": {"@": 0},
    }
    text = json.dumps({"runtimeOptions": config}).replace('"@": 0', SETTINGS)
    (tmp_path / "Hello.runtimeconfig.json").write_text(text, "utf-8-sig")
    run(
        [dotnet.host, tmp_path / "Hello.dll"],
        env=variables(tmp_path, app, {"COMPlus_GCConserveMemory": 7}),
        status=None,
    )
    trace = mixedtrace.load(tmp_path / "trace.mxt").trace
    assert {key: value for key, value in trace.properties.items() if key.startswith("config.")} == {
        "config.System.GC.Gen0Size": "16777216",
        "config.System.GC.ConserveMemory": "0x5",
        "config.System.GC.Concurrent": "false",
    }
    assert find_gc_setting(trace, "GCgen0size", "Gen0Size") == ("System.GC.Gen0Size", 1 << 24, False)
    assert find_gc_setting(trace, "GCConserveMemory", "ConserveMemory").value == 7
    assert find_gc_setting(trace, "gcConcurrent", "Concurrent").value == 0
