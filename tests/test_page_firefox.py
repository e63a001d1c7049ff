"""The page in Firefox: one use of each thing that browsers do differently. test_page.py has the details."""

import pytest

from tests import firefox, in_process, view_traces
from tests.view_traces import HOSTILE, PATTERNS, SHOP, WITH_GCS, service

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with firefox.started(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    def show(path):
        in_process.cli("html", path, "-o", tmp_path / "page.html")
        browser.command("Navigate", url=(tmp_path / "page.html").as_uri())
        browser.find("#sections a")
        return browser

    return show


def test_search_zoom_reload_and_back(show, tmp_path):
    page = show(service().save(tmp_path))
    page.click("#heap [value=managed]")
    page.find("#summary", "4.07 MB live, at exit")
    page.press("/", *"[Entry]")
    page.find("#matches", "4.07 MB matches (100.0%)")
    page.click(".frame", "App.Serve")
    page.find("#frame", "App.Serve")
    page.command("Refresh")
    page.find("#frame", "App.Serve")
    page.find("#matches", "4.07 MB matches")
    page.command("Back")
    page.find("#frame:empty")
    page.command("Back")
    page.find("#matches:empty")
    page.command("Back")
    page.find("#summary", "4.57 MB live, at exit")


def test_the_keyboard_moves_in_the_graph(show, tmp_path):
    page = show(service().save(tmp_path))
    page.click(".frame", "App.Main")
    page.find(".frame[tabindex='0']:focus", "App.Main")
    page.press("ArrowDown", "ArrowRight", "Enter")
    page.find("#frame", "500 kB, 10.9% of all · native heap")
    page.press("i")
    page.find("#limits", "under Image.Load")


@pytest.mark.parametrize("pointer", ["mouse", "touch"])
def test_a_drag_picks_a_range(show, tmp_path, pointer):
    page = show(service().save(tmp_path))
    quarter = page.evaluate("document.querySelector('.u-over').clientWidth") / 4
    page.drag(".u-over", -quarter, 0, quarter, pointer=pointer)
    page.find("#summary", "-500 kB live, from 1.00 s to 3.00 s")
    colour = page.evaluate("getComputedStyle(arguments[0]).backgroundColor", page.find(".frame", "Cache.Add"))
    assert colour != "rgba(0, 0, 0, 0)"


def test_a_real_trace_has_every_part(show, trace, program):
    page = show(trace(program(*SHOP), options=["--native", "--heap-graph"], env=WITH_GCS).path)
    page.find("#findings li", "Shop.Catalog.ShowBasket")
    page.click("#ranking th button", "Temporary")
    page.find("#ranking tbody tr:first-child", "Shop.Catalog.ShowProduct Shop.cs:")
    page.find("#gcs", "GCs paused it")
    page.find("#holders .details", "static field Shop.Checkout.sent")


def test_names_stay_text_and_match_as_on_the_command_line(show, tmp_path):
    page = show(view_traces.hostile().save(tmp_path))
    page.find("#ranking", HOSTILE[0])
    page.find("#warnings", HOSTILE[1])
    assert page.evaluate("[window.broken, document.images.length]") == [None, 0]
    cases = [list(case) for case in PATTERNS]
    assert page.evaluate("arguments[0].map(([a, b]) => [a, b, window.matcher(a)(b)])", cases) == cases
