"""Every view, with every selector and option, on every kind of trace, as text and as JSON.

view_matrix.py reads the views and options from the parsers. view_agreement.py compares each result with the
API, so views of the same thing agree with each other.
"""

import io
import json
import re
import shlex
from pathlib import Path

import pytest

from mixedtrace.cli import main, views
from mixedtrace.errors import MixedtraceError
from mixedtrace.reports.figures import amount
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.screen import Screen
from mixedtrace.tui.explorer import Explorer, details
from mixedtrace.tui.outline import Outline, hottest
from tests import in_process, market

pytest.register_assert_rewrite("tests.view_agreement")

from tests.view_agreement import CHECKS, by_name  # noqa: E402
from tests.view_matrix import PARSER, TURNS, VIEWS  # noqa: E402

CANNOT_JUDGE = "cannot tell whether"
_HEAP = "^(snapshot|gcdump)"
# All that a view may refuse: a pattern for the kind of trace and the command, and one for the reason given.
REFUSALS = [
    (rf"{_HEAP} .*--(at|since)=warm", "no moment 'warm'"),
    (rf"{_HEAP} .*--thread", "no thread matches"),
    (rf"{_HEAP} .*--label", "no label matches"),
    (rf"{_HEAP} .*--calle[er]s", "no function matches"),
    (rf"{_HEAP} .*--generation", "in which generation"),
    (rf"{_HEAP} .*promoted", "what was promoted"),
    (rf"{_HEAP} (why |diff ).*--(since|thread|label|focus|ignore)", "objects by TYPE"),
    (rf"{_HEAP} gc ", "no history of GCs"),
    (r"^gcdump rss ", "is a .gcdump file"),
    (r"^gcdump why .*--(async|strings)", "take a graph with `mixedtrace snapshot PID`"),
    (r"^gcdump (why |diff ).*--generation", "where the generations lie"),
    (rf"{_HEAP} (why |diff .*--by=holder|export .*--format=gcdump).*--at=(start|\d)", "heap graph"),
    (r"^(?!graph|snapshot|gcdump)\w+ (why |diff .*--by=holder)", "heap graph"),
    (r" (why |diff .*--by=holder).*--since=\d", "give --since a snapshot"),
    (r"^graph why .*--at=(start|\d)", "heap graph"),
    (r"^(?!graph|snapshot|gcdump).*--format=gcdump|--format=gcdump .*--at=(start|\d)", "heap graph"),
    (r"--format=gcdump .*--(top|since|thread|label|focus|ignore|generation)", "holds a whole heap"),
    (r"^merged rss ", "it is merged"),
    (r"^merged gc ", "no history of GCs"),
    (r"^merged .*--(at|since)=warm", "no moment 'warm'"),
    (r"--format=(speedscope|heaptrack) .*--since=\d", "cannot show the negative changes"),
    (r" check ", CANNOT_JUDGE),
]
# And what options that are each accepted alone may be refused for together.
CONFLICTS = [
    "later than the moment shown",
    "does not change from a time",
    "not allowed with argument",
    "no function matches",
]
CHECK_FAILED = 3
_ALL_KINDS = market.KINDS + market.HEAP_KINDS


def _is_bare_heap(path):
    """Only such a file opens differently for a view that shows stacks."""
    return Path(path).parent.name.startswith(market.HEAP_KINDS)


@pytest.fixture(scope="module", autouse=True)
def shared_work():
    """Builds the parser and opens each trace once, and not for each of thousands of commands."""
    open_profile, profiles = views.open_profile, {}

    def open_once(path, args=None):
        key = path, (args.sysroot, str(args.symbols), args.no_lines) if args else (None, "None", False)
        key += (_is_bare_heap(path) and getattr(args, "shows_stacks", False),)
        if key not in profiles:
            profiles[key] = open_profile(path, args)
        return profiles[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(views, "open_profile", open_once)
        patch.setattr(main, "build_parser", lambda _: PARSER)
        yield


class Session:
    """Runs views on one trace."""

    def __init__(self, kind, market_trace, folder, empty_folder, monkeypatch):
        self.kind, self.profile = kind, views.open_profile(str(market_trace(kind)))
        self._monkeypatch, self._texts = monkeypatch, []
        (folder / "known.supp").write_text("leak:Shop.Cart.Add\n")
        warm = [moment.time for moment in self.profile.moments if moment.name == "warm"]
        self._places = {
            "trace": market_trace(kind),
            "other": market_trace("graph"),
            "folder": folder,
            "empty": empty_folder,
            "suppressions": folder / "known.supp",
            "time": f"{sum(warm) / 1e6:f}",
        }
        present = views.present

        def present_both(args, document, show):
            self._texts.append(self._as_text(document, show))
            return present(args, document, show)

        monkeypatch.setattr(views, "present", present_both)

    def _as_text(self, document, show):
        text = io.StringIO()
        for columns in ("", "60"):  # A pipe, and a narrow terminal.
            self._monkeypatch.setenv("COLUMNS", columns)
            show(document, Screen(text))
        return text.getvalue()

    def run(self, view, case):
        words = [word.format(**self._places) for word in view.command_line(case)]
        described = " ".join([self.kind, *words])
        try:
            output = self._explore(words) if view.command == "tui" else self._output(view, words)
        except MixedtraceError as refusal:
            reasons = [reason for pattern, reason in REFUSALS if re.search(pattern, described)]
            reasons += CONFLICTS * (len(case) > 1)
            assert any(reason in str(refusal) for reason in reasons), f"{described}: {refusal}"
            # Any allocation is over the budget that `check` is given, unless none were recorded.
            if CANNOT_JUDGE in str(refusal) and self.kind not in market.HEAP_KINDS:
                selection = views.selection(PARSER.parse_args(words))
                assert self.profile.select(selection).column("allocations").sum() <= 1, described
        else:
            args = PARSER.parse_args(words)
            if view.command in ("export", "html", "tui"):  # These ask for a snapshot's stand-in themselves.
                args.shows_stacks = view.name != "export gcdump"
            CHECKS[view.name](output, views.open_profile(words[1], args).select(views.selection(args)), args)

    def _output(self, view, words):
        result = in_process.cli(*words, status=None)
        if result.returncode not in (0, CHECK_FAILED):
            assert not result.output
            raise MixedtraceError(result.stderr)
        if not view.has_json:
            file = PARSER.parse_args(words).output
            return file.read_bytes() if file else result.output
        document, text = json.loads(result.stdout, parse_constant=pytest.fail), self._texts.pop()
        assert text.strip() and not re.search(r"\b(None|nan|inf)\b", text), text
        if view.command in ("tree", "top", "types"):
            assert f": {amount(document['total'], document['unit'])} " in text
        for warning in document["warnings"]:
            assert " ".join(warning.split()) in " ".join(text.split())
        return document

    def _explore(self, words):
        """What `tui` would draw. test_tui.py drives its screen."""
        args = PARSER.parse_args(words)
        explorer = Explorer(Path(args.trace), lambda: views.open_profile(args.trace, args))
        explorer.reload()
        sides = {
            side: explorer.figures(views.selection(args), side == "inverted")
            for side in ("upright", "inverted")
        }
        for figures in sides.values():
            if Outline().entries(figures):
                details(figures, hottest(figures))
        return sides


@pytest.fixture(scope="module")
def empty_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("empty")


@pytest.fixture(params=market.KINDS)
def session(request, market_trace, tmp_path, empty_folder, monkeypatch):
    return Session(request.param, market_trace, tmp_path, empty_folder, monkeypatch)


@pytest.mark.parametrize("session", _ALL_KINDS, indirect=True)
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_every_selector_and_option(session, view):
    failures = []
    for case in view.cases(_ALL_KINDS.index(session.kind)):
        try:
            session.run(view, case)
        except Exception as failure:
            failure.add_note(f"with {case}")
            failures.append(failure)
    if failures:
        raise ExceptionGroup(f"{view.name} on the {session.kind} trace", failures)


def test_every_view_is_compared_and_every_choice_has_its_turn():
    assert set(CHECKS) == set(VIEWS)
    assert len(market.KINDS) >= TURNS


def test_the_figures_are_those_of_the_program(session):
    """The views agree with the API, and the API with what Market.cs does."""
    cart = session.profile.select(heap="managed", focus="Shop.Cart.Add")
    expected = market.ORDERS * market.ORDER_BYTES * (2 if session.kind == "merged" else 1)
    assert cart.sampled == (session.kind in ("sampled", "attached", "merged"))
    margin = cart.margin(cart.variance().sum())
    assert margin < expected / 2
    assert abs(cart.total - expected) <= 3 * margin  # Six standard deviations, so that chance never fails it.
    if not cart.sampled:
        assert by_name(cart, "type") == {"System.Byte[]": 6_000_000, "Shop.Order": 4800}
        assert cart.select(label="sale").total * 3 == cart.select(since="warm").total * 1.5 == expected
        loader = cart.select(thread="loader", focus="Catalog.Load", heap="native")
        assert by_name(loader, "site")["Shop.Catalog.Load"] >= 25 * 70_000


@pytest.mark.parametrize(
    "selectors", ["", "--heap=mapped", "--metric=temporary --thread=main", "--label=sale"]
)
def test_the_commands_of_findings_work_and_show_their_sites(session, selectors, monkeypatch):
    monkeypatch.setattr(Case, "least", lambda *_, **__: 100_000)  # The program is too small for any finding.
    path = session.profile.trace.path
    report = json.loads(in_process.cli("report", path, *selectors.split(), "--json").stdout)
    assert report["findings"] or selectors
    for finding in report["findings"]:
        words = shlex.split(finding["command"])[1:]
        if str(path) in words:
            document = json.loads(in_process.cli(*words, "--json").stdout)
            if words[0] == "tree" and finding["kind"] == "live":
                assert finding["bytes"] <= document["total"], finding


def test_a_process_that_runs_on_is_not_said_to_have_shut_down(market_trace):
    text = in_process.cli("report", market_trace("attached")).stdout
    assert "at detach" in text and "shutdown" not in text and "before exit" not in text
