"""`mixedtrace tui`, under Textual's pilot. Assertions are on the text of the screen."""

import asyncio
import functools
import re
import time

import mixedtrace
from mixedtrace.reports.findings.case import Case
from mixedtrace.selection import Selection
from mixedtrace.tui.app import TraceApp
from mixedtrace.tui.explorer import Explorer
from tests import harness, view_traces
from tests.test_snapshot_views import snapshots  # noqa: F401
from tests.view_traces import HOSTILE, SHOP, line_of, service


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        deadline = time.monotonic() + harness.TIMEOUT
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await self.pilot.pause(0.02)

    async def sees(self, *patterns, keys="", without=None):
        await self.pilot.press(*keys.split())
        await self.until(
            lambda: (
                all(re.search(p, self.screen, re.S) for p in patterns)
                and not (without and re.search(without, self.screen))
            )
        )

    async def is_on(self, name, keys=""):
        await self.pilot.press(*keys.split())
        calls = self.app.calls
        await self.until(
            lambda: calls.current and calls.figures.tree.stack(calls.current.row)[-2:] == name.split()
        )


def explores(path, size=(130, 40), **selectors):
    """Runs the decorated coroutine at once, as the user of a view of `path`."""

    async def session(script):
        app = TraceApp(Explorer(path, functools.partial(mixedtrace.load, path)), Selection(**selectors))
        async with app.run_test(size=size, notifications=True) as pilot:
            await script(User(pilot))

    return lambda script: asyncio.run(session(script))


def test_it_opens_on_the_guilty_line_of_a_real_trace(trace, program):
    @explores(trace(program(*SHOP), options=["--native", "--heap-graph"]).path)
    async def _(user):
        await user.sees(r"Finding 1 of \d+ \(r\): \d")
        await user.sees(r"\d▶ +unsigned char\* pixels = malloc", r"RSS is .* malloc_live")
        await user.sees(f"ShowBasket  Shop.cs:{line_of('thumbnail_create(64')}")
        await user.sees(rf"{line_of('sent.Add')}▶ +sent.Add\(new Receipt", keys="h")
        await user.sees("2,000 System.Byte", "static field Shop.Checkout.sent", "→ Shop.Receipt", keys="p")
        await user.sees(keys="escape", without="Shortest paths")
        await user.is_on("[System.Byte[]]", "i")
        await user.sees(r"▶ +sent.Add")


def test_the_findings_are_those_of_the_report(tmp_path):
    path = view_traces.leaking().save(tmp_path)

    @explores(path, size=(250, 40))
    async def _(user):
        [found] = mixedtrace.findings(mixedtrace.load(path).select())
        await user.sees("App.Keep")
        await user.sees("20.0 MB leak", re.escape(HOSTILE[0][:8]), re.escape(found["cure"]), keys="r")


def test_a_snapshot_has_root_paths_and_the_findings_of_its_graph(snapshots, monkeypatch):  # noqa: F811
    monkeypatch.setattr(Case, "least", lambda *_, **__: 2_000_000)

    @explores(snapshots[1], size=(250, 50))
    async def _(user):
        await user.sees("no allocation stacks")
        await user.sees(r"mixedtrace why \S+ Shop.Row", keys="r")
        await user.sees(keys="escape", without="mixedtrace why")
        await user.sees(r"\[Shop.Row\]", keys="/ [ R o w ] enter")
        await user.until(lambda: user.app.calls.figures.tree[user.app.calls.current.row].name == "[Shop.Row]")
        await user.sees("Shortest paths from roots.*static field Shop.Holders.services", keys="p")


def test_root_paths_say_what_they_lack(tmp_path):
    @explores(service().save(tmp_path), size=(250, 40))
    async def _(user):
        await user.is_on("App.Serve Cache.Add")
        await user.sees("--heap-graph", keys="p")
        await user.is_on("App.Main Image.Load", "/ l o a d enter")
        await user.sees("only managed objects", keys="p")


def test_opening_and_closing(tmp_path):
    @explores(service().save(tmp_path))
    async def _(user):
        await user.is_on("App.Serve Cache.Add")
        await user.sees(r"4.00 MB +88% +40 .*?▾ Cache.Add", "▸ App.Warm", without="Page.Render")
        await user.is_on("App.Main App.Serve", "left left")
        await user.sees("▸ App.Serve", keys="enter", without=r"\[Cache.Entry")
        await user.is_on("App.Warm Cache.Add", "end right right")
        await user.is_on("Cache.Add [Cache.Entry]", "home e")


def test_small_children_wait_until_their_parent_is_opened(tmp_path):
    b = service()
    for name in ("Log.Write", "Log.Flush"):
        b.add("allocated confirmed", b.counter(["App.Main", "App.Serve", name], type="Log.Line"), 1, 100)
    b.add("allocated confirmed", b.counter(["Timer.Tick"], type="Log.Line"), 1, 100)
    b.moment(5, "exit")

    @explores(b.save(tmp_path))
    async def _(user):
        await user.sees(r"App.Serve +\+2 small", keys="d", without="Log.Write")
        await user.is_on("App.Serve Log.Flush", "/ f l u s h enter")
        await user.sees(r"App.Serve +\+1 small", without="Log.Write")
        await user.is_on("App.Main App.Serve", "left")
        await user.sees("Log.Write", r"\+1 small; go down", keys="right", without="Timer.Tick")
        await user.sees("Timer.Tick", keys="end", without=" small")


def test_heaps_metrics_sorting_and_filters(tmp_path):
    @explores(service().save(tmp_path))
    async def _(user):
        await user.sees("4.57 MB live, managed and native", "▾ App.Serve.*▾ Image.Load.*▸ App.Warm")
        await user.sees("↓count", "▸ App.Warm.*▾ App.Serve.*▾ Image.Load", keys="s s")
        await user.sees("↓allocated", "Page.Render", keys="s")
        await user.sees("↓name", "▾ App.Serve.*▸ App.Warm.*▾ Image.Load", keys="s s")
        await user.sees("500 kB live, managed and native", "ignore .Cache.Add", keys="x")
        await user.sees("4.57 MB live", keys="u")
        await user.sees("4.07 MB live", keys="f", without="Image.Load")
        await user.sees("500 kB live, native", keys="u h h")
        await user.sees("3.00 MB allocated, native", keys="m m")
        await user.sees("Nothing here", keys="h")


def test_search_inversion_callers_and_callees(tmp_path):
    @explores(service().save(tmp_path))
    async def _(user):
        await user.sees("│ +4.00 MB  App.Serve", "│ +70.0 kB  App.Warm", r"│ +4.07 MB  \[Cache.Entry\]")
        await user.is_on("App.Main App.Warm", "tab down enter")
        await user.is_on("App.Main Image.Load", "/ l o a d")
        await user.is_on("App.Serve Cache.Add", "escape / . A d d enter")
        await user.is_on("App.Warm Cache.Add", "n")
        await user.is_on("App.Serve Cache.Add", "n")
        await user.sees(
            r"called by the next.*?4.07 MB[^\n]*\[Cache.Entry\]\s+4.07 MB[^\n]*Cache.Add", keys="i"
        )
        await user.sees("heaviest way down", keys="?")
        await user.sees(keys="escape", without="heaviest way down")


def test_moving_in_time(tmp_path):
    @explores(service().save(tmp_path))
    async def _(user):
        await user.sees("RSS +24.0 MB .*▇", "◆")
        await user.sees("3.57 MB live.* at 3.00 s", "RSS +23.0 MB", keys="[")
        await user.sees(r"2.57 MB live.* at warm", keys="{")
        await user.sees(r"2.00 MB live.* change since warm", r"\+2.00 MB", keys="b")
        await user.sees("4.57 MB live", keys="b")
        await user.pilot.mouse_down("Timeline", (46, 0))
        await user.pilot.mouse_up("Timeline", (100, 0))
        await user.sees("-500 kB live.* at 3.00 s, change since 1.00 s", "-2.50 MB")
        await user.sees("at warm", keys="{")
        await user.sees("0 B live.* at start", keys="{", without="change since")


def test_it_follows_a_trace_that_appears_and_grows(tmp_path):
    def write(builder):
        builder.save(tmp_path, "next").replace(tmp_path / "app.mxt")

    @explores(tmp_path / "app.mxt")
    async def _(user):
        await user.sees("Waiting for the trace")
        write(service(seconds=1))
        await user.sees("4.07 MB live", "still going")
        await user.is_on("App.Warm Cache.Add", "end right right")
        write(service())
        await user.sees("4.57 MB live.* at exit", without="still going")
        await user.is_on("App.Warm Cache.Add")
        (tmp_path / "app.mxt").unlink()
        await user.sees("4.57 MB live", "cannot open")


def test_hostile_names_stay_text(tmp_path):
    @explores(view_traces.hostile().save(tmp_path), size=(160, 50))
    async def _(user):
        await user.sees(*(re.escape(f"[{name}]") for name in HOSTILE[:4]))
        for name, pattern in zip(HOSTILE[1:3], ("p.b", "p.q"), strict=True):
            await user.pilot.press("/", *pattern, "enter")
            await user.sees(rf"│ +1.00 kB  {re.escape(f'[{name}]')}")
            await user.sees(r"1.00 kB live.*focus \^", keys="f")
            await user.sees("5.00 kB live", keys="u escape")
        await user.sees(r"│ .*\[/oops\]", keys="w")
        assert "\x1b" not in user.screen


def test_deep_and_empty_traces_on_small_screens(tmp_path):
    @explores(view_traces.deep(5000).save(tmp_path), size=(80, 24))
    async def _(user):
        await user.sees(r"· \[App.Leaf\]")
        await user.pilot.resize_terminal(12, 5)
        await user.is_on("[App.Leaf]", "i")

    @explores(view_traces.empty().save(tmp_path))
    async def _(user):
        await user.sees("Nothing here")
        await user.pilot.press(
            *[
                "down",
                "right",
                "left",
                "enter",
                "e",
                "s",
                "i",
                "f",
                "x",
                "u",
                "n",
                "[",
                "]",
                "{",
                "}",
                "b",
                "b",
                "tab",
                "enter",
                "m",
                "/",
                "a",
                "enter",
            ]
        )
        await user.sees("0 live-count")


def test_bad_input_is_told_before_the_screen_opens(cli, tmp_path):
    assert "cannot open" in cli("tui", tmp_path / "absent.mxt", status=1).stderr
    path = service().save(tmp_path)
    assert "no moment 'never'" in cli("tui", path, "--at", "never", status=2).stderr
    assert "needs a terminal" in cli("tui", path, status=2).stderr
