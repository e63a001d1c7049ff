"""A cgroup's usage in parts, and kills for lack of memory: in real cgroups, and from both versions' files."""

import json
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

import mixedtrace
from devtools.paths import BUILD
from mixedtrace.launch.oom_kills import OomKills
from mixedtrace.trace.amending import add_property
from tests import harness, in_process, puppets
from tests.recordings import variables
from tests.snapshots import grown
from tests.trace_builder import TraceBuilder

MIB = 1 << 20
WRITTEN = 120 * MIB


def rss_after_writing(group, tmp_path, folder, cure="none"):
    app = harness.program("container.c")
    group.leave_room(1024 * MIB)
    with tempfile.TemporaryDirectory(dir=folder) as files:
        settings = [f"{name}={value}" for name, value in variables(tmp_path, app).items()]
        harness.run([*group.launcher, "env", *settings, *app.command("write", files, cure)])
    return json.loads(in_process.cli("rss", tmp_path / "trace.mxt", "--at=done", "--json").stdout)


@pytest.mark.parametrize(
    ("folder", "part", "kind", "cure"),
    [
        (BUILD, "page_cache", "page-cache", "none"),
        (BUILD, "page_cache", "page-cache", "advise"),
        (BUILD, "page_cache", "page-cache", "delete"),
        ("/dev/shm", "shared", "tmpfs", "none"),
        ("/dev/shm", "shared", "tmpfs", "delete"),
    ],
    ids=lambda value: str(value).rpartition("/")[2],
)
def test_files_that_the_cgroup_pays_for(group, tmp_path, folder, part, kind, cure):
    if shutil.disk_usage(folder).free < 4 * WRITTEN:
        pytest.skip(f"needs more room in {folder}")
    document = rss_after_writing(group, tmp_path, folder, cure)
    parts = document["cgroup"]["parts"]
    assert sum(parts.values()) == document["cgroup"]["usage"]
    assert parts[part] == pytest.approx(WRITTEN * (cure == "none"), abs=16 * MIB)
    assert [one["kind"] for one in document["findings"]] == [kind] * (cure == "none")


def test_the_files_of_version_2(tmp_path):
    """They stand in for the machine's, in a mount namespace of the program's own."""
    mock, app = tmp_path / "cgroup", harness.program("threads.c")
    mock.mkdir()
    stat = f"anon 1\nfile 9\nshmem {20 * MIB}\ninactive_file {300 * MIB}\nactive_file {15 * MIB}\n"
    for name, text in (("current", 413 * MIB), ("max", 512 * MIB), ("stat", stat)):
        (mock / f"memory.{name}").write_text(f"{text}\n")
    inside = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /sys/fs/cgroup && exec "$@"', mock]
    if (
        "0::" not in Path("/proc/self/cgroup").read_text()
        or harness.run([*inside, "true"], status=None).returncode
    ):
        pytest.skip("needs cgroups of version 2, and the right to mount")
    settings = [f"{name}={value}" for name, value in variables(tmp_path, app).items()]
    harness.run([*inside, "env", *settings, *app.command("map", MIB)])
    cgroup = json.loads(in_process.cli("rss", tmp_path / "trace.mxt", "--json").stdout)["cgroup"]
    parts = cgroup["parts"]
    assert (cgroup["usage"], cgroup["limit"]) == (413 * MIB, 512 * MIB)
    assert (parts["page_cache"], parts["shared"], parts["process"] + parts["rest"]) == (
        315 * MIB,
        20 * MIB,
        78 * MIB,
    )


def first_finding(path):
    return next(iter(mixedtrace.findings(mixedtrace.load(path).select())), {"evidence": ""})


@pytest.mark.parametrize("case", ["hoard", "kill"])
def test_run_tells_a_kill_for_lack_of_memory_from_another(group, tmp_path, case):
    group.leave_room(300 * MIB)
    command = harness.traced_command(tmp_path / "a.mxt", harness.program("container.c"), case, 400)
    harness.run([*group.launcher, *command], status=-signal.SIGKILL)
    told = "The kernel killed it for lack of memory, under its cgroup's limit of 315 MB"
    assert first_finding(tmp_path / "a.mxt")["evidence"].startswith(told) == (case == "hoard")


@pytest.mark.parametrize(
    ("held", "room", "is_near"), [(250, 300, True), (100, 300, False), (400, 800, False)]
)
def test_using_less_or_raising_the_limit_helps(group, tmp_path, held, room, is_near):
    group.leave_room(room * MIB)
    app = harness.program("container.c")
    harness.run([*group.launcher, *harness.traced_command(tmp_path / "a.mxt", app, "hoard", held)])
    assert first_finding(tmp_path / "a.mxt")["kind"] == ("limit" if is_near else "live")


def test_attach_tells_of_one_too(group, tmp_path):
    with (
        grown(group.launcher) as app,
        puppets.attached(app.pid, tmp_path / "a.mxt") as client,
    ):
        harness.wait_until(lambda: len(mixedtrace.load(tmp_path / "a.mxt").moments) > 1)
        group.leave_room(48 * MIB)
        # The limit came after the start, so the GC does not know of it.
        app.process.communicate("tangle 40000000\n", harness.TIMEOUT)
        assert app.process.returncode == -signal.SIGKILL
        assert "was killed for lack of memory" in client.stderr.read()
        assert client.wait() == 1
    assert first_finding(tmp_path / "a.mxt")["evidence"].startswith("The kernel killed it")


@pytest.mark.parametrize(
    ("membership", "own"),
    [("0::/pod/app\n", "pod/app/memory.events"), ("4:memory:/app\n0::/\n", "memory/app/memory.oom_control")],
    ids=["version 2", "version 1"],
)
def test_the_narrowest_count_of_kills_decides(tmp_path, membership, own):
    own, machine = tmp_path / "sys/fs/cgroup" / own, tmp_path / "proc/vmstat"
    for path, text in (
        (tmp_path / "proc/7/cgroup", membership),
        (own, "oom_kill_disable 0\noom_kill 2\n"),
        (machine, "oom_kill 5\n"),
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    kills = OomKills(7, tmp_path)
    machine.write_text("oom_kill 6\n")
    assert not kills.has_killed(-9)
    own.write_text("oom_kill 3\n")
    assert [kills.has_killed(status) for status in (-9, 137, None, -6, 0)] == [True] * 3 + [False] * 2
    own.unlink()
    assert kills.has_killed(-9)


@pytest.mark.parametrize("torn", [b"", b"half of a block" * 20])
def test_a_property_is_added_behind_an_uncommitted_moment(tmp_path, torn):
    built = TraceBuilder()
    for second in (1, 2):
        built.add("allocated", built.counter([f"App.Work{second}"]), 1, 100)
        built.moment(second)
    path = tmp_path / "a.mxt"
    path.write_bytes(built.data(committed=built.moment_ends[0]) + torn)
    add_property(path, "oom_killed", "1")
    profile = mixedtrace.load(path)
    assert (profile.trace.properties["oom_killed"], profile.select().total) == ("1", 200)
