"""`mixedtrace tizen` against a stand-in sdb, whose device is a folder with a real runtime."""

import os
import shutil
import signal
from pathlib import Path

import pytest

import mixedtrace
from devtools.compiling import compile_native
from devtools.other_runtimes import OTHER_RUNTIMES, crossgen
from tests import harness, puppets

APP = "org.example.Gallery"
AWKWARD_APP = 'org.example.a b;$(touch pwned)`x`"q'
TOOLS = {
    "id": 'cat "$DEVICE/state/user"',
    "su": '[ ! -e "$DEVICE/state/no_su" ] || { echo "no such user"; exit 1; }; USER=$5 exec "$2" -c "$4"',
    "chown": 'echo "$1" >"$DEVICE/state/folder_owner"',
    "df": 'echo "Filesystem Blocks Used Available Capacity"; echo "/dev/a 900000 700000 200000 78% /opt"',
    "chsmack": 'echo "$@" >"$DEVICE/state/labelled"',
    "pkginfo": 'printf "Appid: %s\\nExec: %s\\nApptype: dotnet\\n" "$2" "$(cat "$DEVICE/state/exec")"',
    "app_launcher": """cd "$DEVICE/state"
        case $1 in
            -l) printf '\\tApplication List for user 5001\\n\\t Name \\t AppID \\n\\t=====\\n'; cat apps ;;
            -r) [ -e running ] && echo '... result: running' || echo '... result: not running' ;;
            -t) rm running ;;
            -s) echo restarted >running ;;
        esac""",
}


class Device:
    """Its launcher is compiled for `framework`, on `emulated` if that is not this machine's processor."""

    def __init__(self, root, framework, emulated=None):
        self.root, self.state, self.bin = root, root / "state", root / "usr/bin"
        self.tools, self.app = root / "sdk tools", root / "apps/it's $HOME"
        self.frameworks = root / "usr/share/dotnet/shared/Microsoft.NETCore.App"
        for folder in (self.state, self.bin, self.tools, root / "host", self.frameworks / framework.name):
            folder.mkdir(parents=True)
        (self.frameworks / "3.0.0").mkdir()
        assembly = harness.program("Gallery.cs", "device_leaks.c").command(runtime=emulated)[-1]
        shutil.copytree(Path(assembly).parent, self.app)
        self.image = self.app / ".native_image/Gallery.ni.dll"
        self.image.parent.mkdir()
        shutil.copy(assembly, self.image)
        self._install_launcher(framework, emulated)
        (root / "host/sdb").symlink_to(harness.PROGRAMS / "sdb.sh")
        for name, script in TOOLS.items():
            (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.bin / name).chmod(0o755)
        self.set(
            devices="0000d85a  \tdevice    \trpi4\n",
            capability=f"intershell_support:enabled\r\nsdk_toolpath:{self.tools}\r\n",
            user="5001\n",
            apps=f"\t'Gallery'\t '{APP}'\n\t'Odd \x1b[2J'\t '{AWKWARD_APP}'\n",
            exec=str(self.app / "Gallery.dll"),
        )
        self.env = {"DEVICE": root, "PATH": f"{root / 'host'}:{os.environ['PATH']}"}

    def _install_launcher(self, framework, emulated):
        launcher, source = self.bin / "dotnet-launcher", harness.PROGRAMS / "dotnet_launcher.c"
        flags = [f'-DFRAMEWORK="{framework}"', "-rdynamic"]
        shutil.copy(compile_native("launcher", [source], flags, emulated and emulated.target), launcher)
        if emulated:
            program = launcher.rename(launcher.with_suffix(".emulated"))
            words = [*emulated.emulator, "-E", ",".join(emulated.emulation_settings)]
            flags = ["-static", "-DEMULATOR=" + ",".join(f'"{word}"' for word in words)]
            shutil.copy(harness.program("emulated.c", cflags=flags).path, launcher)
            for path in (launcher, program):
                os.truncate(path, 4 << 20)  # A pull is checked by its size, so both are padded to one.

    def set(self, **files):
        for name, text in files.items():
            (self.state / name).write_text(text)

    def tizen(self, *arguments, **options):
        return harness.cli("tizen", *arguments, env=self.env, cwd=self.root.parent, **options)

    def app_is_alive(self):
        pid = self.app / "pid"
        return pid.exists() and Path(f"/proc/{pid.read_text()}/exe").exists()

    def is_as_it_was(self):
        is_user = (self.state / "user").read_text() == "5001\n"
        return is_user and not any(self.tools.iterdir()) and not self.app_is_alive()


@pytest.fixture
def device(tmp_path, dotnet):
    device = Device(tmp_path / "device", dotnet.frameworks()[6])
    yield device
    if device.app_is_alive():
        os.kill(int((device.app / "pid").read_text()), signal.SIGKILL)


def test_lists_devices_and_apps(device):
    assert device.tizen("devices").stdout == "0000d85a  device  rpi4\n"
    lines = device.tizen("apps").stdout.splitlines()
    assert lines[0].split() == [APP, "Gallery"]
    assert lines[1] == f"{AWKWARD_APP}  Odd \\x1b[2J"


def stopped_by_ctrl_c(device, *arguments):
    """What `tizen run` prints."""
    with harness.started(harness.MIXEDTRACE, "tizen", "run", *arguments, env=device.env) as process:
        harness.wait_until(lambda: device.app_is_alive() or process.poll() is not None, 500)
        os.killpg(process.pid, signal.SIGINT)
        _, report = process.communicate(timeout=harness.TIMEOUT)
    assert process.returncode == 0, report
    return report


@pytest.mark.nuget
@pytest.mark.parametrize("native", [False, True], ids=["stopped", "native-ends-itself"])
def test_a_precompiled_app_on_the_32_bit_runtime(tmp_path, native):
    armhf, output = OTHER_RUNTIMES["armhf"], tmp_path / "gallery.mxt"
    device = Device(tmp_path / "device", armhf.framework, armhf)
    references = ["-r", armhf.framework / "*.dll", "--targetos=linux", "--targetarch=arm"]
    harness.run([crossgen(), device.app / "Gallery.dll", "-o", device.image, *references])
    if native:
        (device.app / "status").write_text("0")
        device.env["MIXEDTRACE_NATIVE"] = 1
        report = device.tizen("run", APP, "-o", output, timeout=500).stderr
    else:
        report = stopped_by_ctrl_c(device, APP, "-o", output)
    assert "(armhf, .NET 8.0.6)" in report
    assert "Gallery.cs:20" in report and "Gallery.cs:21" in report
    assert device.is_as_it_was()

    shutil.rmtree(device.root)
    objects, blocks = (harness.folded(output, heap=heap, metric="live") for heap in ("managed", "native"))
    assert objects.total("Gallery.Open", "[System.Byte[]]") == 100 * 50012
    assert blocks.total("Gallery.Main", "Gallery.Open") >= 10 * 300007
    assert blocks.total("Gallery.Open", "leak_blocks") == (10 * 300007 if native else 0)
    assert puppets.losses(output) == {}


def test_ctrl_c_ends_the_round_trip_and_the_trace_reads_without_the_device(device, cli, tmp_path):
    output = tmp_path / "gallery.mxt"
    device.set(running="", ctrl_c_as_sdb_starts="")
    report = stopped_by_ctrl_c(device, AWKWARD_APP, "--native", "-o", output)
    assert not (device.state / "ctrl_c_as_sdb_starts").exists()
    assert "(x86_64, .NET 6.0.36)" in report
    assert "Gallery.Open" in report
    assert device.is_as_it_was()
    assert (device.state / "running").read_text() == "restarted\n"
    assert "libmixedtrace.so" in (device.state / "labelled").read_text()
    assert (device.app / "id").read_text() == f"{AWKWARD_APP} owner {100_000 * 1024}"
    assert (device.state / "folder_owner").read_text() == "owner\n"
    assert not list(tmp_path.rglob("pwned"))

    shutil.rmtree(device.root)
    assert (
        harness.folded(output, heap="managed", metric="live").total("Gallery.Open", "[System.Byte[]]")
        == 100 * 50024
    )
    native = harness.folded(output, heap="native", metric="live")
    assert native.total("Gallery.Main", "Gallery.Open", "leak_blocks") == 10 * 300007
    assert "Gallery.cs:20" in cli("report", output, env={"XDG_CACHE_HOME": tmp_path / "empty"}).stdout


def test_an_app_that_ends_by_itself_gives_its_status_and_managed_frames_only(device, tmp_path):
    (device.app / "status").write_text("7")
    device.set(devices="first\tdevice\ta\n10.0.0.2:26101\tdevice\tb\n")
    result = device.tizen("run", APP, "-s", "10.0.0.2:26101", "--quiet", status=7)
    assert "ended with status 7" in result.stderr
    assert "giving up" in result.stderr
    assert (device.state / "serial").read_text() == "10.0.0.2:26101\n"
    assert device.is_as_it_was()
    (output,) = tmp_path.glob(f"{APP}-*.mxt")
    native = harness.folded(output, heap="native", metric="live")
    assert native.total("Gallery.Main", "Gallery.Open") >= 10 * 300007
    assert not native.through("leak_blocks")

    # The launcher never shuts the runtime down, and still the garbage is gone.
    profile = mixedtrace.load(output)
    assert profile.moments[-1].kind == "exit"
    objects = harness.folded(output, heap="managed", metric="live")
    assert objects.total("Gallery.Open", "[System.Byte[]]") == 100 * 50024
    assert profile.trace.gauges(len(profile.moments) - 1)["tracer.cap"] == 128 << 20


def test_a_duration_stops_the_app_and_root_stays_on_if_it_was(device, tmp_path):
    device.set(user="0\n", no_su="")
    result = device.tizen("run", APP, "--as-root", "--duration", "0.1", "-qo", "short.mxt", status=None)
    assert "stopping the app" in result.stderr
    assert not device.app_is_alive()
    assert not any(device.tools.iterdir())
    assert (device.state / "user").read_text() == "0\n"


def test_a_trace_that_cannot_be_pulled_stays_on_the_device(device, tmp_path):
    (device.app / "status").write_text("0")
    device.set(broken="")
    message = device.tizen("run", APP, "-o", "lost.mxt", status=1).stderr
    (trace,) = device.tools.glob("*/trace.mxt")
    assert str(trace.parent) in message
    assert "error: closed" in message
    assert not (tmp_path / "lost.mxt").exists()


@pytest.mark.parametrize(
    ("state", "arguments", "message"),
    [
        ({"devices": ""}, [APP], "no device is connected"),
        ({"devices": "one\tdevice\ta\ntwo\tdevice\tb\n"}, [APP], "choose one with --serial: one, two"),
        ({}, [APP, "-s", "other"], "there is no device other; connected: 0000d85a"),
        ({"devices": "one\tunauthorized\ta\n"}, [APP], "one is unauthorized"),
        ({"capability": "intershell_support:disabled\n"}, [APP], "offers no shell"),
        ({"locked": ""}, [APP], "refused `sdb root on` (Permission denied)"),
        ({"no_su": ""}, [APP], "cannot run programs as owner on 0000d85a (no such user). --as-root"),
        ({}, ["org.example.Galery"], f"did you mean {APP}?"),
        ({}, ["$(touch pwned)"], "there is no app $(touch pwned)"),
        ({"exec": "/usr/apps/clock/bin/clock"}, [APP], "is not a .NET app"),
        ({}, [APP, "-o", "device/state/apps"], "exists; choose another path"),
    ],
)
def test_refusals_name_the_cause_and_change_nothing(device, state, arguments, message):
    device.set(**state)
    assert message in device.tizen("run", *arguments, status=1).stderr
    assert device.is_as_it_was()


def test_unfit_platforms_are_refused_by_name(device):
    (device.bin / "dotnet-launcher").write_bytes(b"\x7fELF\1\1\1".ljust(18, b"\0") + b"\3".ljust(34, b"\0"))
    assert "runs 32-bit x86 programs" in device.tizen("run", APP, status=1).stderr
    (device.frameworks / "6.0.36").rmdir()
    assert "has .NET 3.0.0" in device.tizen("run", APP, status=1).stderr
    (device.bin / "dotnet-launcher").unlink()
    assert "has no .NET" in device.tizen("run", APP, status=1).stderr
    assert device.is_as_it_was()
    assert "sdb was not found" in harness.cli("tizen", "apps", env={"PATH": "", "HOME": "/"}, status=1).stderr
