"""`attach` and `ctl` may run as root, so nothing that their target says or arranges may steer them."""

import contextlib
import os
import socket
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from mixedtrace import MixedtraceError
from mixedtrace.control import diagnostics
from mixedtrace.control.handover import handover
from mixedtrace.control.process import Process
from mixedtrace.rooted import pinned_inside, read_pinned
from tests import harness, puppets, system
from tests.puppets import attached, kept


@contextlib.contextmanager
def ready(command, **options):
    with harness.started(command, **options) as process:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        yield process


def stand_in(kind, path, before=(), **options):
    return ready([*before, sys.executable, harness.PROGRAMS / "stand_in.py", kind, path], **options)


def idle(before=(), **options):
    return ready([*before, "sh", "-c", "echo ready; read line"], **options)


def with_own(folder, script=":"):
    """The start of a command that has its own mounts: a new `folder`, in which `script` has run."""
    system.user_namespaces()
    setup = f'mount -t tmpfs none "$0" && cd "$0" && {script} && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", setup, folder]


@pytest.fixture
def public():
    """A folder of ours that every user can enter, with a path that is short enough for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.mark.parametrize("kind", ["file", "fifo", "device"])
def test_only_a_pipe_is_written_to(tmp_path, cli, kind):
    path = Path(os.devnull) if kind == "device" else tmp_path / kind
    if kind == "file":
        path.write_text("precious")
    elif kind == "fifo":
        os.mkfifo(path)
    with stand_in("descriptor", path) as target:
        for words in (["ctl", target.pid, "pause"], ["attach", target.pid, "-o", tmp_path / "t.mxt"]):
            assert "is not the recorder's" in cli(*words, status=1).stderr
    assert kind != "file" or path.read_text() == "precious"


def test_a_pipe_of_another_user_is_not_written_to(cli):
    with stand_in("inherited", system.another_user()["user"]) as target:
        assert "is not the recorder's" in cli("ctl", target.pid, "pause", status=1).stderr


def test_a_cut_reply_is_refused(cli):
    with stand_in("short", "") as target:
        assert "is not the recorder's" in cli("ctl", target.pid, "pause", status=1).stderr


def test_the_trace_that_a_process_names_is_sought_in_its_root(tmp_path, cli):
    trace = tmp_path / "trace.mxt"
    trace.write_bytes((harness.PROGRAMS.parent / "traces/version1.mxt").read_bytes())
    with stand_in("reply", trace) as target:
        assert cli("ctl", target.pid, "dump", "--json").stdout.count(f'"trace": "{trace}"') == 1
    contained = with_own(tmp_path, f"ln -s {trace} link && mkfifo fifo")
    for named, cause in [
        (tmp_path / "link", "No such file"),
        (f"/proc/{os.getpid()}/root{trace}", "cannot read the trace"),
        (tmp_path / "fifo", "not a regular file"),
        ("/dev/zero", "not a regular file"),
    ]:
        with stand_in("reply", named, contained) as target:
            assert cause in cli("ctl", target.pid, "dump", status=1).stderr


def test_a_link_in_a_container_leads_to_the_containers_folder(public):
    (public / "tmp").mkdir()
    contained = with_own(public, f"mkdir tmp && ln -s {public}/tmp link")
    with idle(contained, env={"TMPDIR": public / "link"}) as target:
        process = Process(target.pid)
        inside = Path(f"{process.sysroot}{public}/tmp")
        with handover(process) as folder:
            folder.put(Path(__file__))
            assert [path.name for path in inside.glob("*/*")] == [Path(__file__).name]
            assert not list((public / "tmp").iterdir())
        assert not list(inside.iterdir())


def test_root_writes_only_where_the_process_could(public):
    with (
        idle(env={"TMPDIR": public}, **system.another_user()) as target,
        pytest.raises(MixedtraceError, match="Permission denied"),
        handover(Process(target.pid)),
    ):
        pass
    assert not list(public.iterdir())
    assert (os.geteuid(), os.getegid()) == (os.getuid(), os.getgid())


@pytest.mark.parametrize("plant", [os.symlink, os.link])
def test_root_takes_only_a_file_that_the_process_could_read(public, plant):
    secret = public / "secret"
    secret.write_text("root's own")
    secret.chmod(0o600)
    public.chmod(0o1777)
    with (
        idle(env={"TMPDIR": public}, **system.another_user()) as target,
        handover(Process(target.pid)) as folder,
    ):
        plant(secret, f"{folder.path}/trace.mxt")
        with pytest.raises(MixedtraceError, match="cannot read"):
            folder.take("trace.mxt")
    assert [path.read_text() for path in public.iterdir()] == ["root's own"]


def test_a_link_to_another_socket_is_not_followed(public):
    with socket.socket(socket.AF_UNIX) as server, idle(env={"TMPDIR": public}) as target:
        server.bind(str(public / "other"))
        server.listen()
        server.setblocking(False)
        (public / f"dotnet-diagnostic-{target.pid}-1-socket").symlink_to(public / "other")
        with pytest.raises(MixedtraceError, match=r"not a \.NET process"):
            diagnostics.connect(Process(target.pid))
        with pytest.raises(BlockingIOError):
            server.accept()


def test_root_records_the_process_of_another_user(public, tmp_path, cli, dotnet):
    path = tmp_path / "trace.mxt"
    user = system.another_user(dotnet.host, puppets.app().path)
    public.chmod(0o1777)
    with puppets.started(puppets.app(), env={"TMPDIR": public}, **user) as puppet:
        with attached(puppet.pid, path) as client:
            puppet("keep 2")
            assert "Puppet.KeepBlock" in cli("ctl", puppet.pid, "dump").stdout
            assert {file.stat().st_uid for file in public.rglob("*")} == {user["user"]}
        assert "Puppet.cs:" in client.report
        assert not list(public.glob("mixedtrace*"))
        puppet.finish()
    assert kept(path) == (2, 2)
    assert (path.stat().st_uid, path.stat().st_mode & 0o777) == (0, 0o600)


def read_inside(root, path):
    with pinned_inside(root, path) as found, read_pinned(found) as file:
        return file.read()


@pytest.fixture
def root(tmp_path):
    """It has /data/file, and so has the folder around it."""
    for top, content in ((tmp_path, "outside"), (tmp_path / "root", "inside")):
        (top / "data").mkdir(parents=True)
        (top / "data/file").write_text(content)
    return tmp_path / "root"


def test_paths_stay_inside_a_root(root):
    links = {"absolute": "/data", "up": "../../data", "chain": "up/../absolute", "loop": "loop"}
    for name, target in (links | {"host": root.parent / "data"}).items():
        (root / name).symlink_to(target)
    for folder in ("/data", "../data", "/data/../../data/.", "absolute", "up", "chain"):
        assert read_inside(root, f"{folder}/file") == b"inside"
    for path in ("host/file", "loop/file", "data", "data/file/more", "data/\0", "x" * 5000):
        with pytest.raises(OSError):
            read_inside(root, path)


def test_swapping_a_folder_for_a_link_leads_nowhere_else(root):
    (root / "link").symlink_to("../data")
    is_done, seen = threading.Event(), set()

    def swap():
        while not is_done.is_set():
            for old, new in (("data", "away"), ("link", "data"), ("data", "link"), ("away", "data")):
                (root / old).rename(root / new)

    swapper = threading.Thread(target=swap)
    swapper.start()
    for _ in range(300):
        with contextlib.suppress(OSError):
            seen.add(read_inside(root, "/data/file"))
    is_done.set()
    swapper.join()
    assert seen | {read_inside(root, "/data/file")} == {b"inside"}
