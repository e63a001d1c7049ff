"""`rss`: resident memory in parts that add up, who asked for the native ones, and the mappings."""

from typing import Literal, NotRequired, TypedDict, get_args

import numpy as np

from mixedtrace.arrays import Ints, largest, sum_by
from mixedtrace.errors import MixedtraceError
from mixedtrace.query import View
from mixedtrace.query.audit import AuditDocument
from mixedtrace.query.blame import blame
from mixedtrace.query.cgroup import PARTS as CGROUP_PARTS
from mixedtrace.query.cgroup import cgroup_at
from mixedtrace.query.resident import FIGURES, PARTS, mappings_at, split_resident
from mixedtrace.reports import figures, rss_threads
from mixedtrace.reports.common import (
    Blamed,
    MomentDocument,
    blame_text,
    describe_blame,
    describe_moment,
    moment_text,
)
from mixedtrace.reports.findings import RSS_RULES, apply_rules
from mixedtrace.reports.findings import screen as findings_screen
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.finding import FindingDocument
from mixedtrace.reports.screen import Screen
from mixedtrace.trace import Trace

_BAR = 20
_MOST_CAUSES = 5
_LEAST_CAUSE = 0.02
_WIDE = 100
_LEAST_SHOWN = {"gc_finalizing": 100_000, "gc_unseen": 1, "malloc_unseen": 1, "handles": 100_000}
_Column = Literal["rss", "pss", "private_dirty", "private_clean", "shared", "swap"]
_COLUMNS: tuple[_Column, ...] = get_args(_Column)
_NARROW_COLUMNS: tuple[_Column, ...] = ("rss", "private_dirty", "swap")
_HEADERS = {"rss": "RSS", "private_dirty": "dirty", "private_clean": "clean", "pss": "PSS"}


class Allocator(TypedDict):
    name: str | None
    in_use: int | None
    free: int | None


class Cgroup(TypedDict):
    usage: int | None
    limit: int | None
    parts: dict[str, int]


class Cause(Blamed):
    bytes: int


class Native(TypedDict):
    runtime: dict[str, int]  # For "malloc" and "mapped".
    application: dict[str, int]
    causes: list[Cause]


class MappingRow(TypedDict):
    name: str
    part: str
    start: NotRequired[int]  # These two only with `--by mapping`.
    protection: NotRequired[str]
    mappings: int
    size: int
    rss: int
    pss: int
    private_dirty: int
    private_clean: int
    shared: int
    swap: int


class RssDocument(TypedDict):
    trace: str
    process: str
    at: MomentDocument
    asked_at: MomentDocument
    rss: int
    parts: dict[str, int]
    gc_held: dict[str, int]
    handles: dict[str, int]  # These three are counts.
    assemblies: dict[str, int]
    load_contexts: dict[str, int]
    unconfirmed: int
    sampled: bool
    findings: list[FindingDocument]
    vss: int
    totals: dict[str, int]
    audit: AuditDocument | None
    allocator: Allocator
    cgroup: Cgroup
    threads: rss_threads.Threads
    native: Native
    by: str
    rows: list[MappingRow]
    ended: bool
    warnings: list[str]


def build(asked: View, top: int, by: str) -> RssDocument:
    profile, trace = asked.profile, asked.profile.trace
    split = split_resident(profile, asked.at)
    if split is None:
        raise MixedtraceError(
            f"{trace.path} has no figures for the mappings: it is merged, the process ended before they"
            " were read, or /proc/self/smaps was not readable"
        )
    view = profile.select(heap="all", at=f"moment:{split.moment.number}")
    mappings, cgroup = mappings_at(trace, split.moment), cgroup_at(trace, split.moment)
    return {
        "trace": str(trace.path),
        "process": profile.process_name,
        "at": describe_moment(view, split.moment),
        "asked_at": describe_moment(view, asked.at),
        "rss": split.rss,
        "parts": split.parts,
        "gc_held": split.held_by_gc.parts,
        "handles": _counts(split.gauges, "handles", "weak", "strong", "pinned", "dependent"),
        "assemblies": _counts(split.gauges, "assemblies", "fixed", "collectible", "emitted"),
        "load_contexts": {
            "all": split.gauges.get("load_contexts", 0),
            **_counts(split.gauges, "load_contexts", "unloading"),
        },
        "unconfirmed": split.unconfirmed,
        "sampled": view.sampled,
        "findings": apply_rules(Case(asked), RSS_RULES),
        "vss": split.gauges.get("vss", 0),
        "totals": {name: int(mappings[name].sum()) for name in FIGURES[2:]},
        "audit": split.audit.document() if split.audit else None,
        "allocator": {
            "name": trace.properties.get("allocator", "").rpartition("/")[2] or None,
            "in_use": split.gauges.get("malloc.in_use"),
            "free": split.gauges.get("malloc.free"),
        },
        "cgroup": {"usage": cgroup.usage or None, "limit": cgroup.limit or None, "parts": cgroup.parts},
        "threads": rss_threads.build(view),
        "native": _runtime_or_application(view),
        "by": by,
        "rows": _rows(trace, mappings.columns, by, top),
        "ended": trace.ended,
        "warnings": profile.warnings(),
    }


def _counts(gauges: dict[str, int], what: str, *kinds: str) -> dict[str, int]:
    return {kind: gauges.get(f"{what}.{kind}", 0) for kind in kinds}


def _runtime_or_application(view: View) -> Native:
    by_runtime = view.profile.stacks.by_runtime(np.arange(len(view.mask)))
    sizes = {"malloc": view.column("live") * view.in_heap("native"), "mapped": view.column("resident")}
    caused = (sizes["malloc"] + sizes["mapped"]) * by_runtime
    groups = view.group("site", caused)
    sums, symbols = groups.own(caused), view.profile.symbols
    least = caused.sum() * _LEAST_CAUSE
    sites = [n for n in largest(sums * (sums >= least)).tolist() if symbols.is_users(symbols[n])]
    causes: list[Cause] = []
    for site in sites[:_MOST_CAUSES]:
        found = blame(view.profile, groups.members(site), caused)
        causes.append({**describe_blame(found), "bytes": int(sums[site])})
    return {
        "runtime": {name: int(values[by_runtime].sum()) for name, values in sizes.items()},
        "application": {name: int(values[~by_runtime].sum()) for name, values in sizes.items()},
        "causes": causes,
    }


def _rows(trace: Trace, mappings: dict[str, Ints], by: str, top: int) -> list[MappingRow]:
    keys = mappings["start"] if by == "mapping" else mappings["name"] * len(trace.strings) + mappings["part"]
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    sums = {name: sum_by(group, mappings[name], len(first)) for name in FIGURES}
    counts = np.bincount(group)
    rows = []
    for number in largest(sums["rss"] + sums["swap"], top).tolist():
        mapping = {name: int(column[first[number]]) for name, column in mappings.items()}
        total = {name: int(sums[name][number]) for name in FIGURES}
        row: MappingRow = {
            "name": trace.strings[mapping["name"]],
            "part": trace.strings[mapping["part"]],
            "mappings": int(counts[number]),
            "size": total["size"],
            "rss": total["rss"],
            "pss": total["pss"],
            "private_dirty": total["private_dirty"],
            "private_clean": total["private_clean"],
            "shared": total["shared"],
            "swap": total["swap"],
        }
        if by == "mapping":
            row["start"] = mapping["start"]
            row["protection"] = "".join(
                letter if mapping["protection"] >> bit & 1 else "-" for bit, letter in enumerate("rwx")
            )
        rows.append(row)
    return rows


def show(document: RssDocument, screen: Screen) -> None:
    rss = f"RSS {figures.size(document['rss'])}"
    estimates = "; the live parts are estimates" if document["sampled"] else ""
    screen.header(document, f"{document['process']} at {moment_text(document['at'])}, {rss}{estimates}")
    if document["at"] != document["asked_at"]:
        asked = moment_text(document["asked_at"])
        screen.paragraph(f"This is the reading of the mappings that is nearest to {asked}.", "yellow", "! ")
    if document["findings"]:
        findings_screen.show(document["findings"], screen)
    screen.line()
    _show_parts(document, screen)
    screen.line()
    _show_totals(document, screen)
    rss_threads.show_starters(document["threads"], screen)
    _show_native(document["native"], screen)
    _show_rows(document, screen)


def _show_parts(document: RssDocument, screen: Screen) -> None:
    parts = {name: size for name, size in document["parts"].items() if size >= _LEAST_SHOWN.get(name, 0)}
    most = max(*parts.values(), 1)
    meanings = dict(PARTS)
    if document["unconfirmed"]:
        meanings["gc_live"] += f", {figures.size(document['unconfirmed'])} unconfirmed"
    width = max(min(_BAR, screen.width - 73), 0)
    cells = [
        [figures.size(v), figures.share(v, document["rss"]), name.ljust(13)] for name, v in parts.items()
    ]
    lines, room = screen.columns([""] * 3, cells)
    for line, (name, value) in zip(lines[1:], parts.items(), strict=True):
        bar = ("█" * round(value / most * width)).ljust(width) + " " * bool(width)
        meaning = meanings[name] if len(bar + meanings[name]) <= room else ""
        screen.line(line, (bar, "cyan"), (meaning, "dim"))


def _show_totals(document: RssDocument, screen: Screen) -> None:
    screen.paragraph(_listed(("vss", document["vss"]), *document["totals"].items()), indent="Process    ")
    if audit := document["audit"]:
        live = audit["live"]
        said = _listed(("heap", audit["heap_size"]), ("objects", live["runtime"]))
        screen.paragraph(
            f"after its latest blocking GC: {said}; recorded {figures.size(live['recorded'])}",
            indent="Runtime    ",
        )
    if document["parts"]["gc_held"]:
        screen.paragraph(_listed(*document["gc_held"].items()), indent="gc_held    ")
    counted = {"Handles": document["handles"], "Assemblies": document["assemblies"]}
    if document["load_contexts"]["all"] > 1:
        counted["Contexts"] = document["load_contexts"]
    for label, counts in counted.items():
        if said := ", ".join(f"{kind} {figures.count(count)}" for kind, count in counts.items() if count):
            screen.paragraph(said, indent=label.ljust(11))
    if (allocator := document["allocator"])["in_use"]:
        said = _listed(("in_use", allocator["in_use"]), ("free", allocator["free"]))
        screen.paragraph(f"{allocator['name']} says: {said}", indent="Allocator  ")
    rss_threads.show_count(document["threads"], screen)
    if (cgroup := document["cgroup"])["usage"]:
        limit = _listed(("limit", cgroup["limit"])) if cgroup["limit"] else "no limit"
        screen.paragraph(f"{_listed(('usage', cgroup['usage']))}, {limit}", indent="Cgroup     ")
        for name, size in cgroup["parts"].items():
            meaning = CGROUP_PARTS[name] if screen.width >= _WIDE else ""
            screen.line(f"{figures.size(size):>18}  {name:<12}", (meaning, "dim"))


def _listed(*sizes: tuple[str, int | None]) -> str:
    return ", ".join(f"{_label(name)} {figures.size(size or 0)}" for name, size in sizes)


def _label(name: str) -> str:
    return name.upper() if name.endswith("ss") else name.replace("_", " ")


def _show_native(native: Native, screen: Screen) -> None:
    if not any(native["runtime"].values()):
        return
    screen.heading("Runtime or application", "live blocks; resident mappings, files included")
    rows = [[*map(figures.size, native[who].values()), who] for who in ("runtime", "application")]
    screen.table(["malloc", "mapped", "asked for by"], rows)
    if causes := native["causes"]:
        screen.heading("Methods that made the runtime ask")
        lines, room = screen.columns([""], [[figures.size(cause["bytes"])] for cause in causes])
        for line, cause in zip(lines[1:], causes, strict=True):
            screen.line(line, blame_text(cause, room))


def _show_rows(document: RssDocument, screen: Screen) -> None:
    screen.heading(f"Largest, by {document['by']}", "dirty and clean pages are private")
    by_address = document["by"] == "mapping"
    shown = _NARROW_COLUMNS if by_address and screen.width < _WIDE else _COLUMNS
    cells = []
    for row in document["rows"]:
        name = row["name"].removesuffix(" (deleted)")
        name = name.rpartition("/")[2] if screen.limited else name
        if row["part"] != "files":
            name = f"{row['part']}: {name}" if name else row["part"]
        place = f"{row['start']:x} {row['protection']}" if by_address else ""
        cells.append([*(figures.size(row[figure]) if row[figure] else "" for figure in shown), place, name])
    screen.table([*(_HEADERS.get(figure, figure) for figure in shown), "address", document["by"]], cells)
