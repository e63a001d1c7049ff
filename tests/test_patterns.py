"""One rule matches names: in the API, on the command line and in the TUI. test_page.py has the browser's."""

import json

import pytest

import mixedtrace
from mixedtrace.query.patterns import matcher
from mixedtrace.tui.explorer import Explorer, search
from tests import in_process
from tests.view_traces import PATTERNS, service


@pytest.mark.parametrize(("pattern", "name", "expected"), PATTERNS)
def test_the_rule(pattern, name, expected):
    assert matcher([pattern])(name) == expected


@pytest.mark.parametrize(
    ("pattern", "is_found"),
    [("Image.Load", True), ("image.load", True), ("^image", True), ("IMAGE", False), ("[Image]", False)],
)
def test_every_front_end_finds_the_same(tmp_path, pattern, is_found):
    path = service().save(tmp_path)
    expected = 500_000 * is_found
    assert mixedtrace.load(path).select(focus=pattern).total == expected
    assert json.loads(in_process.cli("top", path, "--focus", pattern, "--json").stdout)["total"] == expected
    explorer = Explorer(path, lambda: mixedtrace.load(path))
    explorer.reload()
    figures = explorer.figures(mixedtrace.Selection(), inverted=False)
    assert figures.weight[search(figures, pattern)].sum() == expected
