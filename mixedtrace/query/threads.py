"""A process's threads: how many there are, what they are called, and which are the thread pool's."""

from collections import Counter

import numpy as np

from mixedtrace.arrays import Mask
from mixedtrace.query.view import View
from mixedtrace.trace import Moment, Trace


def thread_count(trace: Trace, moment: Moment) -> int:
    """Without the recorder's own. 0 in a trace that does not say."""
    return int(trace.gauge_series("threads")[moment.number])


def thread_names(trace: Trace, moment: Moment) -> list[tuple[str, int]]:
    """The commonest first, from the latest heap graph. Threads that differ only in a number are one kind."""
    names = trace.latest("graph_threads", moment.number)[0]["name"].tolist()
    return Counter(trace.strings[name].rstrip("0123456789#-_ ") for name in names).most_common()


def started_by_program(view: View) -> Mask:
    """The counters of thread stacks, less those of the thread pool and the runtime's other threads."""
    stacks = view.profile.stacks
    return stacks.is_thread_stack & ~stacks.by_runtime(np.arange(len(view.mask)))
