"""The sample ASP.NET Core service, under load from wrk."""

import contextlib
import http.client
import math
import signal

import pytest

import mixedtrace
from benchmarks.service import load_command, requests_per_second, service
from mixedtrace.control.attachment import attached, load_recorder
from mixedtrace.control.channel import Channel, find_recorded
from mixedtrace.control.process import Process
from tests import harness, puppets, system

# What each request leaks.
MANAGED_BYTES, NATIVE_BYTES = 224 + 32, 256
# The mean bytes between samples. The managed heap's is fixed by the runtime.
INTERVALS = {"managed": 100 << 10, "native": 8 << 10}
SAMPLE = f"--sample-interval={INTERVALS['native']}"


def orders(address):
    # Unlike urllib, this never goes through a proxy.
    with contextlib.closing(http.client.HTTPConnection(address.removeprefix("http://"))) as connection:
        connection.request("GET", "/count")
        return int(connection.getresponse().read())


def serve(address, count):
    goal = orders(address) + count
    harness.wait_until(lambda: orders(address) >= goal)


@contextlib.contextmanager
def under_load(command):
    system.tool("wrk")
    with harness.started(command) as server:
        address = server.stdout.readline().strip()
        with harness.started(load_command(address, harness.TIMEOUT)) as load:
            serve(address, 100)
            yield server, address
            load.send_signal(signal.SIGINT)
            assert requests_per_second(load.communicate()[0]) > 0
        server.terminate()
        assert (server.wait(), server.stderr.read()) == (0, "")


def assert_both_leaks_lead(path, requests):
    profile, (fewest, most) = mixedtrace.load(path), requests
    for heap, site, size in (
        ("managed", "Service.AuditLog.Remember", MANAGED_BYTES),
        ("native", "Service.Signer.Verify", NATIVE_BYTES),
    ):
        view = profile.select(heap=heap, since="before", at="after")
        sites = view.group("site")
        assert sites.name(sites.own(view.values).argmax()) == site
        # The queue's own arrays grow in leaps, so they are left out.
        found = view.select(focus=(site,), ignore=("ConcurrentQueue",)).total
        # 4.5 standard deviations: about 26% of the managed leak, and 7% of the native one.
        margin = 4.5 * math.sqrt(most * size * INTERVALS[heap])
        assert fewest * size - margin < found < most * size + margin
    assert profile.select(heap="native", focus=r"Signer\.Sign$").total < 1 << 20
    assert profile.trace.gauges(len(profile.moments) - 1)["tracer.bytes"] < 16e6
    assert not puppets.losses(path)


def serve_between_snapshots(pid, address):
    """The fewest and the most requests that can lie between them."""
    with Channel(find_recorded(pid)) as channel:

        def snapshot(name):
            earlier = orders(address)
            channel.ask("snapshot", name)
            return earlier, orders(address)

        before = snapshot("before")
        serve(address, 120_000)
        after = snapshot("after")
    return after[0] - before[1], after[1] - before[0]


def test_leaks_are_found_in_a_launched_service(tmp_path):
    path = tmp_path / "trace.mxt"
    with under_load(harness.traced_command(path, service(), "--labels", options=[SAMPLE])) as (
        server,
        address,
    ):
        requests = serve_between_snapshots(server.pid, address)
    assert_both_leaks_lead(path, requests)
    leaks = mixedtrace.load(path).select(focus=r"^Service\.(AuditLog\.Remember|Signer\.Verify)$")
    assert leaks.at.name == "stop"
    assert leaks.select(label=("order",)).total == leaks.total > requests[0] * NATIVE_BYTES


def test_leaks_are_found_by_attaching(tmp_path):
    path = tmp_path / "trace.mxt"
    with under_load(service()) as (server, address), puppets.attached(server.pid, path, SAMPLE):
        requests = serve_between_snapshots(server.pid, address)
    assert_both_leaks_lead(path, requests)


@pytest.mark.parametrize("mode", [[], ["--sample"]], ids=["exact", "sample"])
def test_a_thousand_toggles_under_load(tmp_path, mode):
    path = tmp_path / "trace.mxt"
    command = harness.traced_command(path, service(), "--labels", options=mode)
    with under_load(command) as (server, address), Channel(find_recorded(server.pid)) as channel:
        for turn in range(1000):
            channel.ask("pause")
            channel.ask("native", "on" if turn % 2 else "off")
            channel.ask("resume")
            if mode:
                channel.ask("interval", str(4096 << turn % 6))
            if turn % 200 == 100:
                channel.ask("reset" if turn < 500 else "snapshot")
        serve(address, 5000)
    profile = mixedtrace.load(path)
    assert profile.trace.ended
    assert profile.select().values.min() >= 0
    assert profile.select(focus="Signer.Verify", heap="native").total > 0
    assert not puppets.losses(path)


def test_attaching_again_and_again_under_load(tmp_path):
    own_memory = []
    with under_load(service()) as (server, address):
        process = Process(server.pid)
        load_recorder(process)
        for turn in range(30):
            path = tmp_path / f"{turn}.mxt"
            with attached(process, path, {"native": turn % 2, "sample_interval": "8K"}, force=False):
                serve(address, 500)
            profile = mixedtrace.load(path)
            assert profile.select().values.min() >= 0
            assert profile.select(focus="Signer.Verify", heap="native").total > 0
            assert not puppets.losses(path)
            own_memory.append(profile.trace.gauges(len(profile.moments) - 1)["tracer.bytes"])
    assert own_memory[-1] - own_memory[9] < 4e6
