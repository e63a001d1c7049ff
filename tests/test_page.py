"""`mixedtrace html`, in headless Chromium."""

import random
import re

import pytest
from playwright.sync_api import expect, sync_playwright

import mixedtrace
from mixedtrace.reports.figures import amount, size
from tests import harness, system, view_traces
from tests.trace_builder import TraceBuilder
from tests.view_traces import HOSTILE, PATTERNS, SHOP, line_of, service

expect.set_options(timeout=harness.TIMEOUT * 1000)


@pytest.fixture(scope="module")
def browser():
    path = system.tool("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, cli, tmp_path):
    """Opens the page of a trace. It must raise no error and ask for no other file."""
    page, problems = browser.new_page(viewport={"width": 1300, "height": 900}, offline=True), []
    page.set_default_timeout(harness.TIMEOUT * 1000)
    output = tmp_path / "page.html"
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url == output.as_uri() or problems.append(request.url))

    def show(trace, *arguments):
        cli(
            "html",
            trace.save(tmp_path) if isinstance(trace, TraceBuilder) else trace,
            "-o",
            output,
            *arguments,
        )
        page.goto(output.as_uri())
        expect(page.locator("#summary")).not_to_be_empty()
        return page

    yield show
    page.close()
    assert not problems


def frame(page, name):
    return page.locator("#flame g").filter(has_text=name).first.locator("rect")


def tip(page, name):
    frame(page, name).hover()
    return page.locator("#tip").inner_text()


def says(page, summary):
    expect(page.locator("#summary")).to_have_text(summary)


def fill(page, name):
    return [
        int(part) for part in re.findall(r"\d+", frame(page, name).evaluate("e => getComputedStyle(e).fill"))
    ]


def invert(page):
    page.click("#inverted")
    expect(page.locator("#inverted")).to_have_attribute("aria-pressed", "true")


def drag(page, *fractions):
    box = page.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + box["width"] * fractions[0], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * fractions[-1], box["y"] + 20)
    page.mouse.up()


def test_a_real_trace_has_colours_lines_and_the_parts_of_rss(show, trace, program):
    traced = trace(program(*SHOP), options=["--native"])
    page = show(traced.path)
    assert page.locator("#summary").inner_text().startswith(f"{size(traced.json('tree')['total'])} live")
    assert f"Shop.cs:{line_of('thumbnail_create(64')}" in tip(page, "ShowBasket")
    assert "32.8 MB" in tip(page, "thumbnail_create")
    assert f"Shop.cs:{line_of('Catalog.ShowBasket()')}," in tip(page, "Program.Main")
    for name, bytes in traced.json("rss")["parts"].items():
        expect(page.locator("#resident-parts")).to_contain_text(f"{name} {size(bytes)}")
    colours = [fill(page, name) for name in ("ShowBasket", "thumbnail_create", "Byte[]")]
    invert(page)
    colours.append(fill(page, "<runtime"))
    assert len({tuple(colour) for colour in colours}) == 4
    page.click("#inverted")
    page.select_option("#metric", "temporary")
    expect(page.locator("#summary")).to_contain_text("temporary")
    assert f"Shop.cs:{line_of('Catalog.ShowProduct()')}," in tip(page, "Program.Main")


def test_heaps_and_metrics(show):
    page = show(service())
    says(page, "4.57 MB live, at exit (4.00 s)")
    page.click("#heap [value=managed]")
    says(page, "500 kB live, at exit (4.00 s)")
    page.select_option("#metric", "peak")
    says(page, "3.00 MB peak, at exit (4.00 s)")
    expect(page.locator("#at")).to_be_disabled()
    page.click("#reset")
    page.select_option("#metric", "allocations")
    says(page, "2,743 allocations, at exit (4.00 s)")
    assert "2,000, 72.9% of all" in tip(page, "Page.Render")


def test_zoom_search_and_inversion(show):
    page = show(service())
    whole = frame(page, "<all>").bounding_box()["width"]
    frame(page, "Image.Load").click()
    expect(page.locator("#flame")).not_to_contain_text("App.Serve")
    assert frame(page, "Image.Load").bounding_box()["width"] == pytest.approx(whole, abs=1)
    page.keyboard.press("Escape")
    plain = fill(page, "Cache.Add")

    for pattern in ("cache.add", "Cache.(Add|Entry)", "[Cache.Entry]"):
        page.keyboard.press("Escape")
        expect(page.locator("#matches")).to_be_empty()
        page.keyboard.press("/")
        page.keyboard.type(pattern)
        expect(page.locator("#matches")).to_have_text("4.07 MB matches (89.1%)")
    assert fill(page, "[Cache.Entry]") not in (plain, fill(page, "<malloc"))
    page.fill("#search", "(")
    expect(page.locator("#matches")).to_have_text("no match")

    invert(page)
    assert "4.07 MB" in tip(page, "Cache.Add")
    tops = [frame(page, name).bounding_box()["y"] for name in ("Cache.Entry", "Cache.Add", "App.Serve")]
    assert tops == sorted(set(tops))


def test_the_timeline_picks_moments_and_ranges(show):
    page = show(service())
    drag(page, 0.26)
    says(page, "4.07 MB live, at 1.00 s")
    drag(page, 0.74, 0.26)
    says(page, "-500 kB live, from 1.00 s to 3.00 s")
    assert "+2.00 MB, from 1.00 MB to 3.00 MB" in tip(page, "Cache.Add")
    assert "-2.50 MB" in tip(page, "Image.Load")
    (red, _, blue), (less_red, _, more_blue) = fill(page, "Cache.Add"), fill(page, "Image.Load")
    assert red > blue and less_red < more_blue
    page.select_option("#metric", "allocated")
    says(page, "12.0 MB allocated, from 1.00 s to 3.00 s")


@pytest.mark.parametrize(
    ("arguments", "summary"),
    [
        ("--heap native --metric allocated", "3.00 MB allocated, at exit (4.00 s)"),
        ("--since 1 --at warm", "-1.50 MB live, from 1.00 s to warm (2.00 s)"),
        ("--ignore Serve --metric confirmed-count", "701 confirmed-count, at exit (4.00 s), ignore Serve"),
    ],
)
def test_selectors(show, arguments, summary):
    says(show(service(), *arguments.split()), summary)


def test_a_reset_and_estimates(show):
    b = service(seconds=1)
    b.moment(2, "reset")
    later = b.counter(["App.Main", "App.Later"], interval=4096)
    for second in (3, 4):
        b.add("allocated", later, 10 * 256, 50_000)
        b.moment(second)
    page = show(b, "--metric", "allocations")
    says(page, "20 allocations, at 4.00 s, allocated since reset:1 (2.00 s)")
    expect(page.locator("#warnings")).to_contain_text("estimates")
    drag(page, 0.5)
    says(page, "10 allocations, at 3.00 s, allocated since reset:1 (2.00 s)")
    says(show(b, "--at", "1"), "4.07 MB live, at 1.00 s")


def test_a_baseline(show, tmp_path):
    old = service(kept=400_000)
    old.add("allocated", old.counter(["App.Main", "Old.Gone"]), 1, 900_000)
    old.moment(5, "exit")
    page = show(service(), "--baseline", old.save(tmp_path, "old.mxt"))
    says(page, "+1.50 MB live, at exit (4.00 s), against old.mxt")
    assert "+2.40 MB, from 1.60 MB to 4.00 MB" in tip(page, "App.Serve")
    assert "-900 kB, from 900 kB to 0 B" in tip(page, "Old.Gone")
    page.keyboard.press("i")
    expect(page.locator("#inverted")).to_have_attribute("aria-pressed", "true")
    assert "+2.40 MB" in tip(page, "Cache.Entry")
    page.keyboard.press("d")
    says(page, "4.57 MB live, at exit (4.00 s)")


def test_hostile_names_stay_text(show, tmp_path):
    path = view_traces.hostile().save(tmp_path, "<b>odd.mxt")
    page = show(path)
    shown = []
    for rectangle in page.locator("#flame rect").all():
        rectangle.hover()
        shown.append(page.locator("#tip b").text_content())
    tree = mixedtrace.load(path).select().tree()
    assert sorted(shown) == sorted(tree[row].name for row in range(len(tree)))
    assert f"[{HOSTILE[0]}]" in shown
    expect(page.locator("#warnings")).to_contain_text(HOSTILE[1])
    expect(page.locator("#at")).to_contain_text(HOSTILE[1])
    assert page.evaluate("[window.broken, document.images.length]") == [None, 0]


def test_a_trace_too_large_for_the_page_keeps_exact_totals(show, tmp_path):
    b, chance = TraceBuilder(), random.Random(1)
    stacks = ([f"Level{level}.Call{chance.randrange(9)}" for level in range(12)] for _ in range(6000))
    counters = [b.counter(stack, type=f"App.Type{chance.randrange(4)}") for stack in stacks]
    for second in range(1, 151):
        for counter in chance.sample(counters, 300):
            b.add("allocated", counter, chance.randrange(1, 50), chance.randrange(1, 10**6))
        b.moment(second)
    path = b.save(tmp_path)
    page, profile = show(path, "--metric", "allocations"), mixedtrace.load(path)
    assert (tmp_path / "page.html").stat().st_size < 5_000_000
    page.select_option("#at", index=40)
    at = page.locator("#at option:checked").inner_text().removeprefix("at ")
    view = profile.select(metric="allocations", at=at)
    says(page, f"{amount(view.total, 'count')} allocations, at {at}")
    assert f"\n{view.select(focus='Level0.Call3').total:,}, " in tip(page, "Level0.Call3")
    page.fill("#search", "smaller stacks")
    expect(page.locator("#matches")).to_contain_text(re.compile("matches .* not counting the smallest"))
    invert(page)
    assert f"\n{view.select(focus='App.Type2').total:,}, " in tip(page, "App.Type2")


def test_deep_and_empty_traces(show):
    page = show(view_traces.deep(20_000))
    assert "4.00 kB" in tip(page, "App.Descend")
    invert(page)
    assert "4.00 kB" in tip(page, "App.Leaf")
    expect(show(view_traces.empty()).locator("#empty")).to_be_visible()


def test_the_file_goes_beside_the_trace_and_never_over_it(cli, tmp_path):
    path = service().save(tmp_path)
    before = path.read_bytes()
    assert "is the trace itself" in cli("html", path, "-o", path, status=2).stderr
    assert path.read_bytes() == before
    cli("html", path)
    page = path.with_suffix(".html").read_text()
    assert all(words in page for words in ("Mike Bostock", "Apache License", "Leon Sorokin"))
    cli("html", path, "--at", "never", status=2)
    assert path.with_suffix(".html").read_text() == page


def test_search_has_the_rule_of_the_command_line(show):
    script = "cases => cases.map(([pattern, name]) => [pattern, name, matcher(pattern)(name)])"
    cases = [list(case) for case in PATTERNS[:-6]]
    assert show(service()).evaluate(script, cases) == cases


def test_the_findings_are_those_of_the_report(show, tmp_path):
    page = show(view_traces.leaking())
    [found] = mixedtrace.findings(mixedtrace.load(tmp_path / "built.mxt").select())
    text = page.locator("#findings li").inner_text()
    assert all(part in text for part in ("20.0 MB leak", HOSTILE[0][:8], found["evidence"], found["cure"]))
    assert "mixedtrace tree built.mxt" in text
    expect(show(view_traces.leaking(), "--at=1").locator("#findings")).to_contain_text("nothing found")
