"""The selectors that every view shares. The command line imports this, so it stays free of NumPy."""

from dataclasses import dataclass

from mixedtrace.errors import UsageError

HEAPS = ("managed", "native", "mapped", "all")
GENERATIONS = ("0", "1", "2", "loh", "poh")
METRICS = {
    "live": "bytes",
    "live-count": "count",
    "allocated": "bytes",
    "allocations": "count",
    "peak": "bytes",
    "peak-count": "count",
    "temporary": "bytes",
    "temporary-count": "count",
    "promoted": "bytes",
    "promoted-count": "count",
    "promoted-dead": "bytes",
    "promoted-dead-count": "count",
    "confirmed": "bytes",
    "confirmed-count": "count",
    "unconfirmed": "bytes",
    "unconfirmed-count": "count",
    "largest-confirmed": "bytes",
    "largest-confirmed-count": "count",
    "own-peak": "bytes",
    "own-peak-count": "count",
    "finalized": "bytes",
    "finalized-count": "count",
    "resident": "bytes",
    "handles": "count",
    "pinned-handles": "count",
    "assemblies": "count",
}
MAIN_METRICS = ("live", "live-count", "allocated", "allocations", "peak", "temporary")
GROUPINGS = ("site", "endpoint", "stack", "function", "module", "type", "thread", "label", "process")


@dataclass(frozen=True)
class Selection:
    """docs/reports.md explains each selector."""

    heap: str | None = None  # None is the managed and the native heap together.
    metric: str = "live"
    at: str | float | None = None
    since: str | float | None = None
    thread: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    focus: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    generation: str | None = None

    def __post_init__(self) -> None:
        if self.heap is not None and self.heap not in HEAPS:
            raise UsageError(f"there is no heap {self.heap!r}; choose from {', '.join(HEAPS)}")
        if self.generation is not None:
            object.__setattr__(
                self, "generation", str(self.generation).lower()
            )  # The API also takes numbers.
            if self.generation not in GENERATIONS:
                choices = ", ".join(GENERATIONS)
                raise UsageError(f"there is no generation {self.generation!r}; choose from {choices}")
        check_metric(self.metric)

    @property
    def heaps(self) -> list[str]:
        if self.heap is None:
            return ["managed", "native"]
        return ["managed", "native", "mapped"] if self.heap == "all" else [self.heap]


def check_metric(metric: str) -> None:
    if metric not in METRICS:
        raise UsageError(f"there is no metric {metric!r}; choose from {', '.join(METRICS)}")


def count_metric(metric: str) -> str:
    """The metric that counts the blocks whose bytes `metric` adds up."""
    if METRICS[metric] == "count":
        return metric
    return {"allocated": "allocations", "resident": "live-count"}.get(metric, f"{metric}-count")


def bytes_metric(metric: str) -> str:
    return "allocated" if metric == "allocations" else metric.removesuffix("-count")
