"""Every link in the manual, and every page that the code cites, leads somewhere."""

import re

import pytest

from devtools.paths import CHECKOUT

PAGES = [*CHECKOUT.glob("*.md"), *(CHECKOUT / "docs").glob("*.md")]
FOLDERS = ("benchmarks", "devtools", "mixedtrace", "profiler_native", "samples", "shadowstack", "tests")
SOURCES = {".py", ".cpp", ".h", ".def", ".cs", ".js", ".sh"}


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, origin):
    path, _, anchor = link.partition("#")
    target = origin.parent / path if path else origin
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_in_the_manual(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_pages_that_the_code_cites():
    cited = [
        (source, link)
        for folder in FOLDERS
        for source in (CHECKOUT / folder).rglob("*")
        if source.suffix in SOURCES
        for link in re.findall(r"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?", source.read_text(errors="replace"))
    ]
    assert cited
    assert [(source, link) for source, link in cited if not resolves(link, CHECKOUT / "README.md")] == []


def test_the_readme_lists_every_page():
    readme = (CHECKOUT / "README.md").read_text()
    assert [
        page.name for page in (CHECKOUT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme
    ] == []
