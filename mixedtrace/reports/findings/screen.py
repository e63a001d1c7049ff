"""Prints the findings."""

from collections.abc import Sequence

from mixedtrace.reports import figures
from mixedtrace.reports.common import blame_text
from mixedtrace.reports.findings.finding import FindingDocument
from mixedtrace.reports.screen import Screen

NOTHING = "Nothing found."
_INDENT = "    "


def size_text(finding: FindingDocument) -> str:
    return figures.duration(finding["pause"]) if finding["pause"] else figures.size(finding["bytes"])


def show(findings: Sequence[FindingDocument], screen: Screen, most: int | None = None) -> None:
    screen.line()
    if not findings:
        screen.line((NOTHING, "bold"))
    for finding in findings[:most]:
        lead = f"{size_text(finding)} {finding['kind']}  "
        site = blame_text(finding["site"], screen.width - len(lead)) if finding["site"] else ""
        screen.line((lead, "bold red"), site)
        screen.paragraph(f"{finding['evidence']} {finding['cure']}", indent=_INDENT)
        screen.line(_INDENT, "→ ", (finding["command"], "bold"))
    if most is not None and (rest := findings[most:]):
        listed = ", ".join(f"{size_text(finding)} {finding['kind']}" for finding in rest)
        screen.paragraph(f"and {listed}; raise --top to see them", "dim")
