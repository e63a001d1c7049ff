"""A graph that does not fit in memory is refused at once."""

import pytest

from mixedtrace import MixedtraceError
from mixedtrace.limits import free_memory
from mixedtrace.query.graphs import GraphPlace
from mixedtrace.retention.room import room_for
from tests import harness, system
from tests.trace_builder import TraceBuilder


def test_an_address_space_limit_is_named_before_any_object_is_read(tmp_path):
    builder = TraceBuilder(columns={"graphs": "objects references"}, heap_graph=1)
    builder.row("graphs", objects=200_000_000, references=200_000_000)
    builder.moment(1, "exit")
    limited = [system.tool("prlimit"), "--as=2000000000", *harness.MIXEDTRACE]
    [line] = harness.run(limited, "why", builder.save(tmp_path), status=1).stderr.splitlines()
    assert "200,000,000 objects" in line and "ulimit -v" in line


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/pod/app\n",
            "sys/fs/cgroup/pod/app/memory.max": "max\n",
            "sys/fs/cgroup/pod/memory.max": "5000\n",
            "sys/fs/cgroup/pod/memory.current": "1500\n",
            "sys/fs/cgroup/pod/memory.stat": "anon 1000\nactive_file 200\ninactive_file 300\n",
        },
        {
            "proc/self/cgroup": "5:cpu:/\n4:memory:/outside/the/container\n0::/\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
            "sys/fs/cgroup/memory/memory.usage_in_bytes": "1500\n",
            "sys/fs/cgroup/memory/memory.stat": "total_active_file 200\ntotal_inactive_file 300\n",
        },
    ],
    ids=["version 2", "version 1"],
)
def test_a_cgroups_page_cache_counts_as_room(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(free_memory(tmp_path)) == [(4000, "the cgroup's memory limit")]


def test_running_out_after_all_is_explained():
    with pytest.raises(MixedtraceError, match="memory ran out"), room_for(GraphPlace(None, 1, 5, 5, 0)):
        raise MemoryError
