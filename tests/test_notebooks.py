"""Results print as short tables, and give their rows, with or without a data frame library."""

import json
import sys
from html.parser import HTMLParser

import pytest
from IPython.core.formatters import DisplayFormatter

import mixedtrace
from mixedtrace.selection import GROUPINGS, MAIN_METRICS
from tests import in_process
from tests.trace_builder import TraceBuilder

MARKUP = "Evil<img src=x onerror=alert(1)>&amp;"


@pytest.fixture
def profile(tmp_path):
    b = TraceBuilder(runtime_version="9.0.0", command="dotnet\x1f<b>\x1b[2J.dll")
    chain = ["App.Main", *(f"App.Step{number}" for number in range(30)), "App.Deep"]
    kept = [(chain, MARKUP, 9000), *((["App.Main", f"App.Part{n}"], "A", 100 + n) for n in range(25))]
    for stack, name, size in kept:
        b.add("allocated confirmed", b.counter(stack, type=name), 2, size)
    b.add("allocated temporary", b.counter(["App.Main", "App.Scratch"], type="B"), 5, 50_000)
    b.add("allocated", b.counter(["App.Main", "App.Interop"]), 1, 700)
    b.moment(1, "exit")
    return mixedtrace.load(b.save(tmp_path))


def results(profile):
    view = profile.select()
    return [profile, view, view.tree(), view.tree().inverted(), *map(view.group, GROUPINGS)]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.words = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.words += data.split()


def test_ipython_shows_one_short_table_as_text_and_as_html(profile):
    for result in results(profile):
        shown, _ = DisplayFormatter().format(result)
        text, page = shown["text/plain"], Page(shown["text/html"])
        assert text == repr(result)
        assert 3 <= len(text.splitlines()) <= 25
        assert text.replace("\n", "").isprintable()
        assert page.words == text.split()
        assert page.tags == {"div", "p", "table", "tr", "th", "td"}
    assert MARKUP in repr(profile.select().group("type"))


def test_a_view_prints_its_largest_sites(profile):
    lines = repr(profile.select(heap="managed")).splitlines()
    assert lines[0].endswith("at exit, heap=managed: 11.8 kB live")
    assert lines[1:4] == [
        "   live  live_count  site",
        "9.00 kB           2  App.Deep",
        "  124 B           2  App.Part24",
    ]
    assert lines[12] == "… and 16 more; rows() has them all"


def test_a_deep_tree_prints_where_its_stacks_end(profile):
    frames = [line[18:] for line in repr(profile.select().tree()).splitlines()[2:6]]
    assert frames == ["App.Main", "  App.Step0", "    … App.Deep", f"      [{MARKUP}]"]


@pytest.mark.parametrize("by", GROUPINGS)
def test_every_column_of_the_rows_adds_up(profile, by):
    view = profile.select()
    for rows in (view.group(by).rows(), profile.rows()):
        assert json.loads(json.dumps(rows)) == rows
        for metric in MAIN_METRICS:
            assert sum(row[metric.replace("-", "_")] for row in rows) == view.column(metric).sum()
    assert view.group(by).rows(top=2) == view.group(by).rows()[:2]


def test_a_trees_rows_are_a_walk_from_the_largest_branch(profile):
    tree = profile.select().tree()

    def walk(row):
        return [row, *(found for child in tree.children(row) for found in walk(child))]

    assert [row["row"] for row in tree.rows()] == walk(0)
    assert [row["total"] for row in tree.rows(top=3)] == [12_500, 12_500, 9000]
    with pytest.raises(mixedtrace.MixedtraceError, match="top must be 0 or more"):
        tree.rows(top=-1)


def test_an_empty_selection_prints_and_has_no_rows(profile):
    view = profile.select(heap="mapped")
    assert view.rows() == view.group("function").rows() == []
    assert repr(view).endswith("heap=mapped: 0 B live")
    assert repr(view.tree()) == "Tree of 0 B"


def test_the_sites_of_a_real_run_are_those_of_top(market_trace):
    path = market_trace("graph")
    expected = json.loads(in_process.cli("top", path, "--by", "site", "--top", "3", "--json").stdout)["rows"]
    assert [(r["name"], r["line"], r["live"]) for r in mixedtrace.load(path).select().rows(top=3)] == [
        (r["name"], r["lines"][0]["line"] if r["lines"] else None, r["live"]) for r in expected
    ]


def test_data_frames_have_the_rows(profile):
    for result in results(profile):
        assert result.to_pandas().to_dict("records") == result.to_polars().to_dicts() == result.rows()
    assert "live" in profile.select(heap="mapped").to_pandas()


def test_a_missing_library_is_named(profile, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(mixedtrace.MixedtraceError, match="pandas is not installed"):
        profile.to_pandas()


def test_dir_lists_the_api():
    names = [name for name in dir(mixedtrace) if not name.startswith("_")]
    assert names == sorted(mixedtrace.__all__)
    assert all(callable(getattr(mixedtrace, name)) for name in names)
