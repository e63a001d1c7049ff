"""The parts that the reports' documents share."""

import shlex
from typing import TypedDict

from rich.cells import cell_len
from rich.text import Text

from mixedtrace.arrays import Ints
from mixedtrace.query import View
from mixedtrace.query.blame import Blame
from mixedtrace.query.moments import moment_labels
from mixedtrace.reports import figures
from mixedtrace.reports.names import brief, shorten
from mixedtrace.reports.screen import STYLES
from mixedtrace.symbols.line import LineDocument, lines_text
from mixedtrace.trace import Moment
from mixedtrace.trace.strings import printable

_NARROWEST_BLAME = 16
_LEAST_ROOM_FOR_TYPE = 12
_NEARLY_ALL = 0.95


class MomentDocument(TypedDict):
    time: float  # Seconds since the recording began.
    kind: str
    name: str | None  # What `--at` calls it; a tick has no name.


class Subject(TypedDict):
    """The process, the moments and the filters."""

    trace: str
    process: str
    at: MomentDocument
    since: MomentDocument | None
    net_change: bool
    filters: dict[str, list[str]]
    ended: bool
    warnings: list[str]


class Scope(Subject):
    """What was selected. A report's document extends this, and is built as `{**describe(view), ...}`."""

    heap: str
    metric: str
    unit: str
    total: int
    margin: int
    unconfirmed: int
    sampled: bool


class MainMetrics(TypedDict):
    """What a heap or a row has, whichever metric was selected."""

    live: int
    live_count: int
    unconfirmed: int
    allocated: int
    allocations: int
    peak: int
    temporary: int


class Blamed(TypedDict):
    """A site, as `blame_text` shows it."""

    name: str
    what: str
    boxed: bool
    what_share: float  # Of the row's figure.
    package: str | None
    lines: list[LineDocument]
    callers: list[str]


def describe(view: View) -> Scope:
    """Call it last, because naming frames can add warnings."""
    return {
        **describe_subject(view),
        "heap": view.selection.heap or "managed and native",
        "metric": view.selection.metric,
        "unit": view.unit,
        "total": view.total,
        "margin": view.margin(view.variance().sum()),
        "unconfirmed": unconfirmed_part(view),
        "sampled": view.sampled,
    }


def describe_subject(view: View) -> Subject:
    selection = view.selection
    start = view.since or view.reset
    filters = {n: list(v) for n in ("thread", "label", "focus", "ignore") if (v := getattr(selection, n))}
    return {
        "trace": str(view.profile.trace.path),
        "process": view.profile.process_name,
        "at": describe_moment(view, view.at),
        "since": describe_moment(view, start) if start else None,
        "net_change": view.is_change,
        "filters": filters | ({"generation": [selection.generation]} if selection.generation else {}),
        "ended": view.profile.trace.ended,
        "warnings": view.profile.warnings(),
    }


def unconfirmed_part(view: View) -> int:
    """Of a live total, what no full GC has seen."""
    metric = view.selection.metric
    return int(view.column(metric.replace("live", "unconfirmed")).sum()) if "live" in metric else 0


def describe_moment(view: View, moment: Moment) -> MomentDocument:
    label = moment_labels(view.profile.moments).get(moment.number)
    return {"time": moment.time / 1e6, "kind": moment.kind, "name": label}


def describe_blame(found: Blame) -> Blamed:
    return {
        "name": found.name,
        "what": found.what,
        "boxed": found.is_boxed,
        "what_share": found.what_share,
        "package": found.package,
        "lines": [line.document() for line in found.lines],
        "callers": found.callers,
    }


def margin_of(view: View, counters: Ints, metric: str | None = None) -> int:
    return view.margin(view.variance(metric)[counters].sum()) if view.sampled else 0


def quoted_path(path: str) -> str:
    """For a command that the user may copy."""
    return shlex.quote(printable(path.encode(errors="surrogateescape")))


def moment_text(moment: MomentDocument) -> str:
    time = figures.duration(moment["time"])
    return f"{moment['name']} ({time})" if moment["name"] else time


def scope_text(document: Subject) -> str:
    """Such as `at exit (2.10 s), since warm (1.00 s), thread main`."""
    parts = [f"at {moment_text(document['at'])}"]
    if document["since"]:
        parts.append(
            f"{'change since' if document['net_change'] else 'since'} {moment_text(document['since'])}"
        )
    parts += [f"{name} {', '.join(patterns)}" for name, patterns in document["filters"].items()]
    return ", ".join(parts)


def title(document: Scope) -> str:
    total = figures.amount(document["total"], document["unit"])
    if document["margin"]:
        total += f" {figures.margin(document['margin'], document['total'])}"
    if document["unconfirmed"]:
        total += f" ({figures.amount(document['unconfirmed'], document['unit'])} unconfirmed)"
    return f"{document['process']}: {total} {document['metric']}, {document['heap']}, {scope_text(document)}"


def blame_text(row: Blamed, room: int) -> Text:
    """A site, what it allocated and its callers. The site may be a helper: its caller outranks namespaces."""
    name, what, callers = row["name"], row["what"], [f" ← {brief(caller)}" for caller in row["callers"]]
    place = lines_text(row["lines"])
    place = f" {place}" if 0 < cell_len(place) < room - _NARROWEST_BLAME else ""
    room -= cell_len(place)
    # The figure is the whole site's, so a type that has only a part of it says how much.
    part = f"{row['what_share']:.0%} " if row["what_share"] < _NEARLY_ALL else ""
    part += "boxed " * row["boxed"]
    room -= len(part)
    via = f" via {row['package']}" if row["package"] else ""
    via = via if cell_len(brief(name) + via) + _LEAST_ROOM_FOR_TYPE < room else ""
    room -= cell_len(via)
    style = STYLES["type" if what.startswith("[") else "native"]
    short = brief(what).replace("<malloc in ", "<")
    first = "".join(callers[:1])
    for site, kind, caller in (
        (name, what, first),
        (name, short, first),
        (brief(name), short, first),
        (name, short, ""),
    ):
        if cell_len(f"{site} {kind}{caller}") <= room:
            break
    else:
        site = shorten(name, max(room - cell_len(short) - 1, room - _LEAST_ROOM_FOR_TYPE))
        kind = shorten(short, room - cell_len(site) - 1)
    text = Text.assemble((site, "bold"), (place, STYLES["line"]), via, " ", (part + kind, style))
    room += cell_len(place + via + part)
    for caller in callers:
        if text.cell_len + cell_len(caller) > room:
            break
        text.append(caller, "dim")
    return text
