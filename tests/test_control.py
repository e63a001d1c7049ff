import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import mixedtrace
from tests import puppets
from tests.harness import folded, traced_command, wait_until
from tests.puppets import SIZE, kept

each_mode = pytest.mark.parametrize("mode", [[], ["--sample"]], ids=["exact", "sample"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.mxt"


def snapshots(path):
    return [moment.name for moment in mixedtrace.load(path).moments if moment.kind == "snapshot"]


@pytest.fixture(params=["ctl", "functions"])
def order(request, cli):
    """Gives an order from outside, or has the program call the function."""

    def from_inside(puppet, *words):
        assert puppet(" ".join(words)) == "True"

    return (
        from_inside if request.param == "functions" else lambda puppet, *words: cli("ctl", puppet.pid, *words)
    )


@each_mode
def test_snapshots_pauses_and_resets(path, order, mode):
    with puppets.recorded(path, "--paused", *mode) as puppet:
        puppet("keep 1")
        order(puppet, "resume")
        puppet("keep 2")
        order(puppet, "snapshot", "warm ü")
        puppet("keep 3")
        order(puppet, "pause")
        puppet("keep 1")
        order(puppet, "snapshot", "full")
        puppet("release")
        order(puppet, "snapshot", "empty")
        order(puppet, "resume")
        order(puppet, "reset")
        puppet("keep 1")
        puppet.finish()
    assert kept(path, at="warm ü") == (2, 2)
    assert kept(path, at="full") == (5, 5)
    assert kept(path, at="full", since="warm ü") == (3, 3)
    assert kept(path, at="empty") == (0, 0)
    assert kept(path, metric="allocated") == kept(path, metric="peak") == (1, 1)


def test_native_frames_and_the_interval_can_change(path, order):
    with puppets.recorded(path, "--sample") as puppet:
        puppet("keep 1")
        order(puppet, "native", "on")
        order(puppet, "interval", "1")
        puppet("keep 2", "small 1000")
        order(puppet, "native", "off")
        puppet("keep 4")
        puppet.finish()
    stacks = folded(path, heap="native", metric="live", ignore="<runtime")
    assert stacks.total("Puppet.KeepBlock", "puppet_allocate") == 2 * SIZE
    assert puppets.blocks(path, "KeepBlock", heap="native") == 7
    assert stacks.total("Puppet.KeepSmallBlock") == 100_000


@each_mode
def test_labels(path, cli, mode):
    with puppets.recorded(path, *mode) as puppet:
        cli("ctl", puppet.pid, "label", "phase")
        puppet("keep 1", "label checkout", "keep 2", "label")
        cli("ctl", puppet.pid, "label")
        puppet("keep 4")
        puppet.finish()
    assert [kept(path, label=label) for label in ("phase", "checkout")] == [(1, 1), (2, 2)]
    assert kept(path) == (7, 7)


def test_labels_are_limited_without_losing_bytes(path):
    with puppets.recorded(path) as puppet:
        puppet("labels 5000", "label " + "é" * 1000)
        puppet.finish()
    profile = mixedtrace.load(path)
    assert len(set(profile.context_names("label"))) == 256 + 2
    assert profile.select(heap="native", focus="KeepSmallBlock", ignore="<runtime").total == 500_000
    assert puppets.losses(path) == {"lost.labels_past_limit": 5001 - 256}


@each_mode
def test_dump_ranks_live_stacks_by_size_or_count(path, cli, mode):
    with puppets.recorded(path, *mode) as puppet:
        puppet("keep 3", "release", "keep 1", "small 50000")

        def first(*options):
            # The launcher stands for the program that it has started.
            result = cli("ctl", puppet.process.pid, "dump", "--json", "--top=1", *options)
            return json.dumps(json.loads(result.stdout)["rows"])

        assert "KeepBlock" in first("--heap=native")
        assert "KeepSmallBlock" in first("--heap=native", "--by=count")
        assert str(SIZE) in first("--heap=managed")
        for options in ([], ["--no-collection"]):
            text = cli("ctl", puppet.pid, "dump", *options).stdout
            assert "Puppet.KeepObject" in text
            assert ("are unconfirmed" in text) == bool(options)
        assert snapshots(path) == []


def test_orders_from_many_clients_at_once(path, cli):
    names = [f"n{number}" for number in range(8)]
    with puppets.recorded(path, "--sample") as puppet, ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: cli("ctl", puppet.pid, "snapshot", name), names))
        assert sorted(snapshots(path)) == names


def test_the_programs_descriptors_are_its_own(path, cli):
    with puppets.started(puppets.app()) as plain, puppets.recorded(path, "--sample") as puppet:
        cli("ctl", puppet.pid, "snapshot")
        assert puppet("descriptors") == plain("descriptors")
        puppet("close 200")
        cli("ctl", puppet.pid, "snapshot")


def test_control_in_a_sandbox_that_shares_the_programs_descriptors(path, cli, program):
    command = program("sandbox.c").command(*traced_command(path, puppets.app(), options=["--sample"]))
    with puppets.started(command) as puppet:
        cli("ctl", puppet.pid, "snapshot", "first")
        puppet("keep 1", "close 240")
        wait_until(lambda: cli("ctl", puppet.pid, "snapshot", "second", status=None).returncode == 0)
        puppet.finish()
    assert (kept(path, at="first"), kept(path, at="second")) == ((0, 0), (1, 1))


def test_a_signal_and_a_size_take_snapshots(path):
    with puppets.recorded(path, "--sample", "--snapshot-signal=USR2", "--snapshot-rss=150M") as puppet:
        puppet("keep 1")
        os.kill(puppet.pid, signal.SIGUSR2)
        wait_until(lambda: snapshots(path) == ["signal"])
        puppet("keep 19", "touch")
        wait_until(lambda: snapshots(path)[:2] == ["signal", "rss"])
        puppet.finish()
    assert (kept(path, at="signal"), kept(path, at="rss")) == ((1, 1), (20, 20))


def test_no_signal_is_taken_by_default(path):
    with puppets.recorded(path, "--sample") as puppet:
        os.kill(puppet.pid, signal.SIGUSR2)
        assert puppet.process.wait() == -signal.SIGUSR2


SENDERS = {
    "launcher": lambda puppet, number: puppet.process.send_signal(number),
    "group": lambda puppet, number: os.killpg(puppet.process.pid, number),
    "program": lambda puppet, number: os.kill(puppet.pid, number),
}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
@pytest.mark.parametrize("target", SENDERS)
def test_the_default_moment_comes_before_the_shutdown(path, target, number):
    with puppets.recorded(path) as puppet:
        puppet("keep 3", "serve")
        SENDERS[target](puppet, number)
        assert (puppet.process.stdout.read(), puppet.process.wait()) == (f"{number.name}\n", 0)
    assert snapshots(path) == ["stop"]
    assert (kept(path), kept(path, at="end")) == ((3, 3), (0, 0))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_an_unhandled_request_to_stop_ends_the_program_as_untraced(path, runtime, number):
    with puppets.started(puppets.app(), runtime=runtime) as plain:
        os.killpg(plain.process.pid, number)
        status = plain.process.wait()
    with puppets.recorded(path, "--sample", runtime=runtime) as puppet:
        puppet("keep 1", "release", "keep 2")
        os.killpg(puppet.process.pid, number)
        assert puppet.process.wait() == status
    assert snapshots(path) == ["stop"]
    assert kept(path) == (2, 2)


def test_refusals_name_their_cause(path, cli):
    def refusal(*words, status=1):
        return cli("ctl", *words, status=status).stderr

    assert "there is no process 99999999" in refusal(99999999, "pause")
    with puppets.started(puppets.app()) as plain:
        assert "is not being recorded" in refusal(plain.pid, "pause")
        assert plain("snapshot x") == "False"
    with puppets.recorded(path) as puppet:
        assert "--sample" in refusal(puppet.pid, "interval", "4K")
        assert "must be a size" in refusal(puppet.pid, "interval", "0", status=2)
        assert "too long" in refusal(puppet.pid, "snapshot", "x" * 300)
        assert "too long" in refusal(puppet.pid, "snapshot", "x" * 5000)
        os.kill(puppet.pid, signal.SIGSTOP)
        assert "is stopped" in refusal(puppet.pid, "snapshot", "late")
        os.kill(puppet.pid, signal.SIGCONT)
        puppet.finish()
    assert snapshots(path) == []
