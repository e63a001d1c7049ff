"""Moving about in the page, in headless Chromium: by mouse, keyboard, touch and address."""

# ruff: noqa: F811
import pytest
from playwright.sync_api import expect

from tests import view_traces
from tests.chromium import browser, colour, drag, drawn, frame, rows, says, show, timeline_points, tip  # noqa: F401
from tests.view_traces import service


def is_zoomed_to(page, name):
    expect(page.locator(".frame[tabindex='0']")).to_contain_text(name)


def names(page):
    return [next(iter(row.values())).split()[0] for row in rows(page)]


def test_heaps_and_metrics(show):
    page = show(service())
    says(page, "4.57 MB live, at exit (4.00 s)")
    assert "4.07 MB managed, 500 kB native" in tip(page, "App.Main")
    assert "native heap" in tip(page, "Image.Load")
    page.click("#heap [value=native]")
    says(page, "500 kB live, at exit (4.00 s)")
    page.select_option("#metric", "peak")
    says(page, "3.00 MB peak, at exit (4.00 s)")
    expect(page.locator("#at")).to_be_disabled()
    page.click("#reset")
    page.select_option("#metric", "allocations")
    says(page, "2,743 allocations, at exit (4.00 s)")
    assert "2,000, 72.9% of all" in tip(page, "Page.Render")


def test_the_table_sorts_follows_the_search_and_picks_stacks(show):
    page = show(service())
    assert names(page) == ["Cache.Add", "Image.Load", "Page.Render"]
    page.click("#ranking th >> text=Allocated")
    assert names(page) == ["Page.Render", "Cache.Add", "Image.Load"]
    page.keyboard.press("Enter")  # The heading has kept the focus.
    assert names(page) == ["Image.Load", "Cache.Add", "Page.Render"]
    page.click("#ranking td >> text=Image.Load")
    assert "500 kB" in tip(page, "<all>")
    page.click("#by [value=type]")
    assert names(page) == ["<malloc"]
    page.click("#limits button")
    page.fill("#search", "App.Warm")
    assert [(row["Type"], row["Live"]) for row in rows(page)] == [("Cache.Entry", "70.0 kB")]


def test_search_goes_to_its_matches(show):
    page = show(service())
    plain = colour(page, "Cache.Entry")
    for pattern in ("Cache.(Add|Entry)", "[Entry]", "[Cache.Entry]", "cache.add "):
        page.keyboard.press("Escape")
        expect(page.locator("#matches")).to_be_empty()
        page.keyboard.press("/")
        page.keyboard.type(pattern)
        expect(page.locator("#matches")).to_have_text("4.07 MB matches (89.1%)")
    assert colour(page, "Cache.Add") not in (plain, colour(page, "App.Main"))
    for figure in ("4.00 MB", "70.0 kB", "4.00 MB"):
        page.keyboard.press("Enter")
        is_zoomed_to(page, f"Cache.Add  ·  {figure}")
    page.fill("#search", "(")
    expect(page.locator("#matches")).to_have_text("no match")


def test_inverting_keeps_the_zoom_and_escape_takes_back_one_thing(show):
    page = show(service(), address="#metric=allocated&search=Render")
    whole = frame(page, "<all>").bounding_box()["width"]
    frame(page, "App.Serve").click()
    is_zoomed_to(page, "App.Serve")
    assert frame(page, "App.Serve").bounding_box()["width"] == pytest.approx(whole, abs=1)
    page.click("#inverted")
    is_zoomed_to(page, "<all>  ·  24.0 MB")
    tops = [frame(page, name).bounding_box()["y"] for name in ("System.String", "Page.Render", "App.Main")]
    assert tops == sorted(set(tops))
    page.click("#inverted")
    page.keyboard.press("Escape")
    expect(page.locator("#matches")).to_be_empty()
    is_zoomed_to(page, "App.Serve")
    for _ in range(3):
        page.keyboard.press("Escape")
    is_zoomed_to(page, "<all>")
    says(drawn(page), "27.1 MB allocated, at exit (4.00 s)")


def test_the_address_holds_the_view(show):
    page = show(service())

    def view():
        parts = drawn(page).locator("#status, #ranking, #flame, #frame, #limits").all_inner_texts()
        return [*parts, page.input_value("#search")]

    views = [view()]
    for step in (
        lambda: page.select_option("#metric", "allocated"),
        lambda: drag(page, 0.26, 0.74),
        lambda: page.click("#ranking th >> text=Site"),
        lambda: page.type("#search", "cache"),
        lambda: frame(page, "App.Serve").click(),
        lambda: page.click("#inverted"),
    ):
        step()
        assert view() not in views
        views.append(view())
    linked = show(service(), address="#" + page.url.partition("#")[2])
    assert linked.inner_text("#flame") == page.inner_text("#flame")
    page.reload()
    expect(page.locator("#summary")).not_to_be_empty()
    while views:
        assert view() == views.pop()
        if views:
            page.evaluate("new Promise(done => { onpopstate = () => done(); history.back() })")


def test_a_garbled_address_gives_the_first_view(show):
    garbled = "#metric=constructor&heap=%&at=99&since=-1&zoom=x.7&callers=.&site=1e9&ranking-sort=<b>"
    page = show(service(), address=garbled)
    says(page, "4.57 MB live, at exit (4.00 s)")
    is_zoomed_to(page, "<all>  ·  4.57 MB")


def test_a_tall_graph_keeps_its_place(show):
    page = show(view_traces.deep(200))
    deep = page.locator(".frame").nth(150)
    deep.scroll_into_view_if_needed()
    place = deep.bounding_box()["y"]
    page.keyboard.press("/")
    page.keyboard.type("nothing")
    page.set_viewport_size({"width": 1250, "height": 900})
    expect(page.locator("#matches")).to_have_text("no match")
    assert drawn(page) and deep.bounding_box()["y"] == pytest.approx(place, abs=2)
    deep.click()
    expect(page.locator(".caller").first).to_be_attached()
    expect(page.locator(".frame[tabindex='0']")).to_be_in_viewport()


def test_the_keyboard_reaches_the_graph(show):
    page = show(service())
    page.focus("#inverted")
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#tip")).to_contain_text("Image.Load")
    page.keyboard.press("Enter")
    is_zoomed_to(page, "Image.Load")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    is_zoomed_to(page, "App.Main")


def test_the_timeline_picks_moments_and_ranges(show):
    page = show(service())
    drag(page, 0.26)
    says(page, "4.07 MB live, at 1.00 s")
    drag(page, 0.74, 0.26)
    says(page, "-500 kB live, from 1.00 s to 3.00 s")
    assert "+2.00 MB, from 1.00 MB to 3.00 MB" in tip(page, "Cache.Add")
    assert "-2.50 MB" in tip(page, "Image.Load")
    (red, _, blue), (less_red, _, more_blue) = colour(page, "Cache.Add"), colour(page, "Image.Load")
    assert red > blue and less_red < more_blue
    page.select_option("#metric", "allocated")
    says(page, "12.0 MB allocated, from 1.00 s to 3.00 s")


def test_a_finger_on_a_small_screen(show):
    page = show(service(), has_touch=True, is_mobile=True, viewport={"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    start, *moves = timeline_points(page, 0.26, 0.35, 0.5, 0.74)
    device = page.context.new_cdp_session(page)
    for kind, point in (("touchStart", start), *(("touchMove", to) for to in moves)):
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    page.wait_for_timeout(
        300
    )  # A finger that lifts while moving starts a fling, which swallows the next tap.
    device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    says(page, "-500 kB live, from 1.00 s to 3.00 s")
    frame(page, "Image.Load").tap()
    expect(page.locator("#frame")).to_contain_text("-2.50 MB, from 3.00 MB to 500 kB")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_the_contrast_that_wcag_asks_for(show, scheme):
    page = show(view_traces.leaking(), address="#search=Keep", color_scheme=scheme)
    faintest = page.evaluate("""() => {
        const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
            .map(part => part / 255).map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
            .reduce((sum, c, n) => sum + c * [0.2126, 0.7152, 0.0722][n], 0.05);
        const behind = (e) => {
            const colour = getComputedStyle(e).backgroundColor;
            return colour.startsWith("rgba") ? behind(e.parentElement) : colour;
        };
        const hasText = (e) => e.checkVisibility() && [...e.childNodes].some(child => child.data?.trim());
        return Math.min(...[...document.querySelectorAll("body *")].filter(hasText).map(e => {
            const [ink, paper] = [getComputedStyle(e).color, behind(e)].map(luminance);
            return Math.max(ink / paper, paper / ink);
        }));
    }""")
    assert faintest >= 4.5
