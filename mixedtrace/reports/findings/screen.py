"""Prints the findings."""

from collections.abc import Sequence

from rich.text import Text

from mixedtrace.reports import figures
from mixedtrace.reports.common import blame_text
from mixedtrace.reports.findings.finding import FindingDocument
from mixedtrace.reports.screen import Screen

NOTHING = "Nothing found."
_INDENT = "    "
_ROOM = 160  # For a site, where the text can wrap.


def heading(finding: FindingDocument) -> str:
    size = figures.duration(finding["pause"]) if finding["pause"] else figures.size(finding["bytes"])
    return f"{size} {finding['kind']}"


def site_text(finding: FindingDocument, room: int = _ROOM) -> Text:
    return blame_text(finding["site"], room) if finding["site"] else Text()


def explanation(finding: FindingDocument) -> str:
    return f"{finding['evidence']} {finding['cure']}"


def show(findings: Sequence[FindingDocument], screen: Screen, most: int | None = None) -> None:
    screen.line()
    if not findings:
        screen.line((NOTHING, "bold"))
    for finding in findings[:most]:
        lead = f"{heading(finding)}  "
        screen.line((lead, "bold red"), site_text(finding, screen.width - len(lead)))
        screen.paragraph(explanation(finding), indent=_INDENT)
        screen.line(_INDENT, "→ ", (finding["command"], "bold"))
    if most is not None and (rest := findings[most:]):
        screen.paragraph(f"and {', '.join(map(heading, rest))}; raise --top to see them", "dim")
