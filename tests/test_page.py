"""What `mixedtrace html` shows, in headless Chromium. test_page_use.py has the ways to move about in it."""

# ruff: noqa: F811
import base64
import gzip
import json
import random
import re

import pytest
from playwright.sync_api import expect

import mixedtrace
from mixedtrace.page import document, stacks
from mixedtrace.query.resident import PARTS
from mixedtrace.reports import figures
from mixedtrace.reports.figures import amount, size
from tests import in_process, view_traces
from tests.chromium import browser, colour, drag, drawn, frame, rows, says, show, tip  # noqa: F401
from tests.test_snapshot_views import snapshots  # noqa: F401
from tests.trace_builder import TraceBuilder
from tests.view_traces import HOSTILE, PATTERNS, SHOP, WITH_GCS, line_of, service


def report(*arguments):
    return json.loads(in_process.cli(*arguments, "--json").stdout)


def search(page, pattern):
    page.fill("#search", pattern)
    return drawn(page).inner_text("#matches")


def test_a_real_trace_has_the_figures_of_every_command(show, trace, program, tmp_path):
    traced = trace(program(*SHOP), options=["--native", "--heap-graph"], env=WITH_GCS)
    page, path = show(traced.path), traced.path
    assert page.inner_text("#summary").startswith(f"{size(report('tree', path)['total'])} live")
    for name, bytes in report("rss", path)["parts"].items():
        assert not bytes or f"{PARTS[name]} {size(bytes)}" in page.text_content("#resident-parts")

    basket = f"Shop.cs:{line_of('thumbnail_create(64')}"
    assert rows(page)[0]["Site"] == f"Shop.Catalog.ShowBasket {basket} <malloc in libthumbnail.so>"
    for by in ("site", "type"):
        page.click(f"#by [value={by}]")
        for shown, row in zip(rows(page), report("top", path, "--by", by, "--top=4")["rows"], strict=False):
            assert shown[by.title()].startswith(row["name"])
            assert (shown["Live"], shown["Allocations"]) == (size(row["live"]), f"{row['allocations']:,}")

    assert basket in tip(page, "ShowBasket")
    assert re.search(r"thumbnail.c:\d+.*32.8 MB, .* native heap", tip(page, "allocate_pixels"), re.S)
    assert f"Shop.cs:{line_of('Catalog.ShowBasket()')}," in tip(page, "Program.Main")
    assert re.match(r"32.8 MB matches", search(page, basket.lower()))
    assert 48.7 < float(search(page, "Shop.cs ").split()[0]) < 60  # Both leaks, in MB.
    page.fill("#search", "")
    colours = [colour(page, name) for name in ("ShowBasket", "thumbnail_create", "Byte[]")]
    page.click("#inverted")
    assert len({*colours, colour(page, "<runtime")}) == 4
    page.select_option("#metric", "temporary")
    assert f"Shop.cs:{line_of('Catalog.ShowProduct()')}" in tip(page, "Program.Main")

    gcs = report("gc", path)
    assert rows(page, "#gcs .table >> nth=-1")[0]["GC"].startswith(f"#{gcs['gcs'][0]['number']} gen")
    assert f"for {figures.pause(gcs['pause'])}" in page.inner_text("#gcs")
    held = size(report("why", path)["holders"][0]["retained"])
    for table in (0, 1):  # The holders, and the dominator tree.
        first = rows(page, f"#holders .table >> nth={table}")[0]
        assert (next(iter(first.values())).split()[2], first["Retained"]) == ("Shop.Checkout.sent", held)
    page.locator("#holders .table >> nth=2").get_by_role("button", name="Shop.Order", exact=True).click()
    expect(page.locator("#holders .details").last).to_contain_text(re.compile("Checkout.sent.*→ Shop.Order"))

    assert basket in tip(show(path, "--baseline", service().save(tmp_path)), "ShowBasket")
    packed = re.search(r">(H4sI[\w+/=]+)<", (tmp_path / "page0.html").read_text())[1]
    shared = gzip.decompress(base64.b64decode(packed)).decode()
    assert str(path.parent) not in shared and str(SHOP[0].parent) not in shared


@pytest.mark.parametrize("format", ["mxt", "gcdump"])
def test_a_snapshot_leads_with_its_holders(show, snapshots, tmp_path, format):
    path = snapshots[1]
    if format == "gcdump":
        in_process.cli("export", path, "--format=gcdump", "-o", path := tmp_path / "heap.gcdump")
    page, why = show(path), report("why", path)
    assert page.locator("#sections a").all_inner_texts()[-3:] == ["Holders", "Types", "Flame graph"]
    assert rows(page, "#holders .table >> nth=0")[0]["Retained"] == size(why["holders"][0]["retained"])
    assert why["holders"][0]["path"]["root"]["name"] in page.inner_text("#holders .details >> nth=0")
    assert rows(page)[0]["Type"] == report("types", path)["rows"][0]["name"]
    assert page.inner_text("#summary").startswith(f"{size(why['bytes'])} live")


def test_two_snapshots_are_compared(show, snapshots):
    change = report("diff", *snapshots[:2])["change"]
    page = show(snapshots[1], "--baseline", snapshots[0])
    assert page.inner_text("#summary").startswith(f"{figures.change(change, 'bytes')} live")


def test_the_findings_and_the_leaks_are_those_of_the_commands(show, tmp_path):
    page, path = show(view_traces.leaking()), tmp_path / "built.mxt"
    [found], [leak] = report("report", path)["findings"], report("leaks", path)["leaks"]
    text = page.inner_text("#findings li")
    assert all(part in text for part in ("20.0 MB leak", HOSTILE[0][:8], found["evidence"], found["cure"]))
    assert "mixedtrace tree built.mxt" in text
    [row] = rows(page, "#leaks")
    assert (row["Rate"], row["Live"]) == (f"+{size(leak['rate'])}/s", size(leak["live"]))
    assert HOSTILE[0] in page.inner_text("#leaks .details")
    page.click("text=Show its stacks")
    expect(page.locator("#limits")).to_contain_text("site App.Keep")
    expect(show(view_traces.leaking(), "--at=1").locator("#findings")).to_contain_text("nothing found")


def test_a_finding_whose_memory_is_gone_is_shown_at_its_largest(show, tmp_path, monkeypatch):
    b = view_traces.leaking()
    found = mixedtrace.findings(mixedtrace.load(b.save(tmp_path)).select())
    monkeypatch.setattr(document, "find", lambda _: found)
    b.add("freed", 1, 20, 20_000_000)
    b.moment(21, "exit")
    page = show(b, "--metric=live")
    page.click("text=Show its stacks")
    says(page, "20.0 MB live, at 20.0 s")


@pytest.mark.parametrize(
    ("arguments", "summary"),
    [
        ("--heap native --metric allocated", "3.00 MB allocated, at exit (4.00 s)"),
        ("--since 1 --at warm", "-1.50 MB live, from 1.00 s to warm (2.00 s)"),
        ("--since 3 --metric confirmed", "+1.00 MB confirmed, from 3.00 s to exit (4.00 s)"),
        ("--ignore Serve --metric confirmed-count", "701 confirmed-count, at exit (4.00 s), ignore Serve"),
    ],
)
def test_selectors(show, arguments, summary):
    says(show(service(), *arguments.split()), summary)


def test_it_opens_where_the_memory_was_if_little_is_left(show):
    b = TraceBuilder()
    image = b.counter(["App.Main", "Image.Load"])
    b.add("allocated peak", image, 2, 164_000_000)
    b.moment(1)
    b.add("freed", image, 2, 164_000_000)
    b.moment(2, "exit")
    page = show(b)
    says(page, "164 MB peak, at exit (2.00 s)")
    expect(page.locator("#note")).to_contain_text("only 0 B live at exit")
    expect(show(b, "--metric=live").locator("#empty")).to_be_visible()


def test_a_reset_and_estimates(show, tmp_path):
    b = service(seconds=1)
    b.moment(2, "reset")
    later = b.counter(["App.Main", "App.Later"], interval=4096)
    for second in (3, 4):
        b.add("allocated", later, 10 * 256, 50_000)
        b.moment(second)
    page = show(b, "--metric", "allocations")
    for metric, total in (("allocated", "100 kB"), ("allocations", "20")):
        top = report("top", tmp_path / "built.mxt", "--metric", metric)
        total += f" {figures.margin(top['margin'], top['total'])}"
        page.select_option("#metric", metric)
        says(page, f"{total} {metric}, at 4.00 s, allocated since reset:1 (2.00 s)")
        assert total in tip(page, "App.Later") and rows(page)[0][metric.title()] == total
    expect(page.locator("#warnings")).to_contain_text("This trace is sampled")
    drag(page, 0.5)
    expect(page.locator("#summary")).to_contain_text(re.compile(r"^10 ±\d+% allocations, at 3.00 s"))
    says(show(b, "--at", "1"), "4.07 MB live, at 1.00 s")

    page = show(service(), "--baseline", b.save(tmp_path, "old.mxt"))
    expect(page.locator("#warnings")).to_contain_text("The baseline is sampled")
    margin = report("diff", tmp_path / "old.mxt", tmp_path / "built.mxt")["margin"]
    says(page, f"+4.47 MB ±{size(margin)} live, at exit (4.00 s), against old.mxt")


def test_a_baseline(show, tmp_path):
    old = service(kept=400_000)
    old.add("allocated", old.counter(["App.Main", "Old.Gone"]), 1, 900_000)
    old.moment(5, "exit")
    page = show(service(), "--baseline", old.save(tmp_path, "old.mxt"))
    says(page, "+1.50 MB live, at exit (4.00 s), against old.mxt")
    assert "+2.40 MB, from 1.60 MB to 4.00 MB" in tip(page, "App.Serve")
    assert "-900 kB, from 900 kB to 0 B" in tip(page, "Old.Gone")
    assert [[row[key] for key in ("Before", "After", "Live")] for row in rows(page)[:2]] == [
        ["1.67 MB", "4.07 MB", "+2.40 MB"],
        ["900 kB", "", "-900 kB"],
    ]
    page.keyboard.press("i")
    assert "+2.40 MB, from 1.67 MB to 4.07 MB" in tip(page, "Cache.Entry")
    page.keyboard.press("d")
    says(page, "4.57 MB live, at exit (4.00 s)")


def test_hostile_names_stay_text(show, tmp_path):
    path = view_traces.hostile().save(tmp_path, "<b>odd.mxt")
    page = show(path)
    shown = []
    for box in page.locator(".frame").all():
        box.hover()
        shown.append(page.locator("#tip b").text_content())
    tree = mixedtrace.load(path).select().tree()
    assert sorted(shown) == sorted(tree[row].name for row in range(len(tree)))
    assert f"[{HOSTILE[0]}]" in shown
    page.click("#by [value=type]")
    for part in ("#warnings", "#at", "#ranking"):
        expect(page.locator(part)).to_contain_text(HOSTILE[1])
    assert search(page, HOSTILE[1]) == "1.00 kB matches (20.0%)"
    page.reload()
    expect(page.locator("#search")).to_have_value(HOSTILE[1])
    assert page.evaluate("[window.broken, document.images.length]") == [None, 0]


def test_a_large_trace_has_fewer_moments_but_every_total_is_exact(show, tmp_path, monkeypatch):
    b, chance = TraceBuilder(), random.Random(1)
    calls = ([f"Level{level}.Call{chance.randrange(9)}" for level in range(12)] for _ in range(3000))
    counters = [b.counter(stack, type=f"App.Type{chance.randrange(4)}") for stack in calls]
    for second in range(1, 151):
        for counter in chance.sample(counters, 100):
            b.add("allocated", counter, chance.randrange(1, 50), chance.randrange(1, 10**6))
        b.moment(second)
    monkeypatch.setattr(document, "_ROOM", 130_000)
    monkeypatch.setattr(stacks, "_BATCH", 700)
    path = b.save(tmp_path)
    page, profile = show(path, "--metric", "allocations"), mixedtrace.load(path)
    assert 4 <= page.locator("#at option").count() < 50
    page.select_option("#at", index=2)
    at = page.inner_text("#at option:checked").removeprefix("at ")
    view = profile.select(metric="allocations", at=at)
    says(page, f"{amount(view.total, 'count')} allocations, at {at}")
    for name in ("Level0.Call3", "App.Type2"):
        assert f"\n{view.select(focus=name).total:,}, " in tip(page, name)
        for pattern in ("Level6.Call1", "level(5|11).call[23]", "[Type1]"):
            assert search(page, pattern).startswith(f"{view.select(focus=pattern).total:,} matches")
        page.click("#inverted")


def test_deep_and_empty_traces(show):
    page = show(view_traces.deep(20_000))
    assert "4.00 kB" in tip(page, "App.Descend")
    page.click("#inverted")
    assert "4.00 kB" in tip(page, "App.Leaf")
    expect(show(view_traces.empty()).locator("#empty")).to_be_visible()


def test_the_file_goes_beside_the_trace_and_never_over_it(cli, tmp_path):
    path = service().save(tmp_path)
    before = path.read_bytes()
    assert "is the trace itself" in cli("html", path, "-o", path, status=2).stderr
    assert path.read_bytes() == before
    cli("html", path)
    page = path.with_suffix(".html").read_text()
    assert "Leon Sorokin" in page  # The licence of uPlot.
    cli("html", path, "--at", "never", status=2)
    assert path.with_suffix(".html").read_text() == page


def test_search_has_the_rule_of_the_command_line(show):
    script = "cases => cases.map(([pattern, name]) => [pattern, name, matcher(pattern)(name)])"
    cases = [list(case) for case in PATTERNS]
    assert show(service()).evaluate(script, cases) == cases
