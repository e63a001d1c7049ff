"""Fixtures and steps for the tests of the page in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import harness, in_process, system
from tests.trace_builder import TraceBuilder

expect.set_options(timeout=harness.TIMEOUT * 1000)


@pytest.fixture(scope="module")
def browser():
    path = system.tool("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of a trace, with these options of the browser's.

    It must raise no error and ask for no other file.
    """
    pages, problems = [], []

    def show(trace, *arguments, address="", **options):
        output = tmp_path / f"page{len(pages)}.html"
        path = trace.save(tmp_path) if isinstance(trace, TraceBuilder) else trace
        in_process.cli("html", path, "-o", output, *arguments)
        page = browser.new_page(**{"viewport": {"width": 1300, "height": 900}, "offline": True, **options})
        pages.append(page)
        page.set_default_timeout(harness.TIMEOUT * 1000)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url == output.as_uri() or problems.append(request.url))
        page.goto(output.as_uri() + address)
        expect(page.locator("#summary")).not_to_be_empty()
        return page

    yield show
    for page in pages:
        page.close()
    assert not problems


def drawn(page):
    """Waits for the page to draw what has been chosen so far."""
    page.evaluate("new Promise(requestAnimationFrame)")
    return page


def frame(page, name):
    return drawn(page).locator("#flame").get_by_label(name).first


def tip(page, name):
    """What the page says of a frame."""
    frame(page, name).scroll_into_view_if_needed()
    script = "frame => frame.dispatchEvent(new PointerEvent('pointermove', {bubbles: true})) && tip.innerText"
    return frame(page, name).evaluate(script)


def says(page, summary):
    expect(page.locator("#summary")).to_have_text(summary)


def colour(page, name):
    text = frame(page, name).evaluate("e => getComputedStyle(e).backgroundColor")
    return tuple(map(float, re.findall(r"[\d.]+", text)))


def rows(page, selector="#ranking"):
    """The texts of a table's cells, by column."""
    script = """table => {
        const [titles, ...rows] = [...table.querySelectorAll("tr:not(.wide)")]
            .map(row => [...row.cells].map(cell => cell.textContent));
        return rows.map(cells => Object.fromEntries(titles.map((title, n) => [title, cells[n]])));
    }"""
    return drawn(page).locator(selector).evaluate(script)


def timeline_points(page, *fractions):
    page.locator(".u-over").evaluate("e => e.scrollIntoView({block: 'center'})")
    box = page.locator(".u-over").bounding_box()
    return [{"x": box["x"] + box["width"] * fraction, "y": box["y"] + 20} for fraction in fractions]


def drag(page, *fractions):
    points = timeline_points(page, *fractions)
    page.mouse.move(**points[0])
    page.mouse.down()
    page.mouse.move(**points[-1], steps=4)
    page.mouse.up()
