"""`--heap mapped`: the mmap family, libraries and pools, in a C program."""

import pytest

import mixedtrace
from tests import system
from tests.recordings import record, total, warnings

MIB = 1 << 20


@pytest.fixture(scope="module")
def mapper(program, library):
    # RUNPATH serves only the calls that come from the program itself.
    folder = library("mappings_plugin.c").parent
    return program("mappings.c", cflags=[f"-Wl,--enable-new-dtags,-rpath,{folder}"])


@pytest.fixture
def mapped(mapper, tmp_path):
    def run(case, **options):
        traced = record(tmp_path, mapper, case, native=True, **options)
        profile = mixedtrace.load(traced.path)
        assert "Lost" not in warnings(profile)
        return profile, traced

    return run


@pytest.mark.parametrize("sample", [False, True])
def test_ranges_are_followed_and_reservations_are_not_use(mapped, sample):
    profile, _ = mapped("ranges", sample=sample)

    def mebibytes(metric):
        callers = (
            "map_briefly",
            "map_anonymous",
            "overlay",
            "grow",
            "reserve",
            "commit",
            "decommit",
            "malloc_blocks",
        )
        sizes = {name: total(profile, name, metric, "mapped") / MIB for name in callers}
        return {name: size for name, size in sizes.items() if size}

    assert mebibytes("live") == {"map_anonymous": 10, "overlay": 3, "grow": 20, "commit": 5}
    assert mebibytes("resident") == pytest.approx({"map_anonymous": 10, "grow": 1, "commit": 5}, abs=2.1)
    assert mebibytes("peak") == {"map_briefly": 200}
    assert total(profile, "map_anonymous", "live-count", "mapped") == 3
    assert total(profile, "malloc_blocks", heap="all") == 50 * MIB


def test_the_views_show_the_resident_share(mapped, cli):
    _, traced = mapped("ranges")
    assert "5.24 MB resident  commit" in cli("report", traced.path).stdout
    [row] = traced.json("top", "--heap", "mapped", "--focus", "commit")["rows"]
    assert (row["live"], row["resident"]) == (5 * MIB, 5 * MIB)


def test_random_changes_agree_with_a_model_of_pages(mapped):
    profile, traced = mapped("shuffle")
    live = [total(profile, name, heap="mapped") for name in ("map_anonymous", "overlay")]
    assert live == [int(word) for word in traced.stdout.split()]


def test_threads_that_take_over_each_others_addresses(mapped):
    profile, _ = mapped("race")
    assert total(profile, "map_and_unmap", heap="mapped") == 4 * MIB
    assert total(profile, "grow", "allocated", "mapped") == 4 * 3000 * 65536


def test_a_library_is_charged_to_the_stack_that_loaded_it(mapped):
    profile, _ = mapped("library")
    assert total(profile, "main", heap="mapped", at="unloaded") == 0
    assert 8 * MIB < total(profile, "load_plugin", heap="mapped") < 8.1 * MIB
    assert 3 * MIB <= total(profile, "load_plugin", "resident", "mapped") < 5.1 * MIB
    assert total(profile, "load_again", heap="mapped") == 0


def test_a_pools_blocks_count_in_place_of_its_memory(mapped):
    profile, traced = mapped("pools")
    assert total(profile, "pool_on_mmap", heap="all") == total(profile, "pool_on_mmap") == 2000 * 1000
    assert total(profile, "pool_on_malloc", heap="all") == 50 * 1000
    parts = traced.json("rss")["parts"]
    assert parts["malloc_held"] == pytest.approx(8 * MIB - 2000 * 1000, abs=MIB / 2)
    assert parts["other_mapped"] == 0


def test_mappings_that_the_kernel_has_joined_are_told_apart(mapped):
    parts = mapped("neighbours")[1].json("rss")["parts"]
    assert parts["other_mapped"] == pytest.approx(10 * MIB, rel=0.02)
    assert parts["malloc_live"] == pytest.approx(20 * MIB, rel=0.02)


def test_memory_mapped_behind_libcs_back_is_unexplained(mapped):
    document = mapped("raw")[1].json("rss", "--by", "mapping")
    assert document["findings"][0]["kind"] == document["rows"][0]["part"] == "unexplained"
    assert document["parts"]["unexplained"] == pytest.approx(30 * MIB, rel=0.02)


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal", "mimalloc"])
def test_another_allocators_mappings_are_not_counted_twice(mapped, allocator):
    profile, traced = mapped("blocks", env={"LD_PRELOAD": system.library(allocator)})
    assert profile.select(heap="mapped").total == 10 * MIB
    document = traced.json("rss")
    assert document["allocator"]["name"].startswith(f"lib{allocator}")
    assert document["parts"]["malloc_live"] == pytest.approx(40000 * 1024, rel=0.02)
    assert document["parts"]["unexplained"] < document["rss"] / 100


def test_unchanged_mappings_are_written_once(mapped):
    profile, traced = mapped("many")
    assert len(traced.json("rss", "--by", "mapping", "--top", "9999")["rows"]) > 4000
    assert len(profile.trace.table("mappings")) < 3 * 4000


def test_a_mapping_that_grows_while_it_is_read_counts_once(mapped):
    profile, traced = mapped("growing")
    assert profile.trace.gauge_series("rss.other_mapped").max() <= 200 * MIB
    assert traced.json("rss")["parts"]["other_mapped"] == pytest.approx(200 * MIB, rel=0.01)
