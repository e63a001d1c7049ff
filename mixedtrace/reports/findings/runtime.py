"""The rule for the runtime's own memory."""

from collections.abc import Iterator

from mixedtrace.reports.findings.case import MB, Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.findings.habits import cure_for_interning
from mixedtrace.reports.findings.process import growth_of

_LEAST_BLOCKS = 3000  # More than compiling a method takes, which may leave a few large blocks cached.
_CURE = "Make each serializer, expression, regex or load context once, and reuse it."


def code_and_types(case: Case) -> Iterator[Finding]:
    view, symbols = case.view, case.view.profile.symbols
    blocks = view.values * (view.in_heap("native") & case.by_runtime)
    caused, counts = case.runtime_bytes, view.column("live-count")
    explained = 0

    def is_more_than_start_up(size: int) -> bool:
        return size >= case.least(50 * MB, 0.3) or "runtime" in case.growing_parts

    for counters, size in case.sites(caused, case.least(share=0.05)):
        symbol = symbols[view.profile.stacks.sites(counters[:1])[0]]
        # All that a framework loads to start itself is charged to Main.
        if symbol.name.endswith(".Main") and not is_more_than_start_up(size):
            continue
        if symbols.is_users(symbol) and counts[counters].sum() >= _LEAST_BLOCKS:
            site, explained = case.blame(counters, caused), explained + size
            evidence = "It made the runtime compile or load this much code and types."
            if cure := cure_for_interning(case, counters, caused):
                evidence = "The runtime's table of interned strings takes this much."
            yield Finding("runtime", size, evidence, cure or _CURE, case.tree_command(site, "all"), site=site)
    rest = case.split.parts["runtime"] + int(blocks.sum()) - explained if case.split else 0
    if rest >= case.least() and is_more_than_start_up(rest):
        evidence = f"The runtime has this much for code and types{growth_of(case, 'runtime')}."
        yield Finding("runtime", rest, evidence, _CURE, case.process_command("rss"))
