"""Shares work with a second thread. That gains time because NumPy releases the GIL inside its loops."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_AHEAD = 4  # Items that are started before their results are asked for.


class _Job(Generic[_Result]):
    def __init__(self, work: Callable[[], _Result]) -> None:
        self._work = work
        self._failure: BaseException | None = None
        self.unfinished = Lock()
        self.unfinished.acquire()

    def run(self) -> None:
        try:
            self._result = self._work()
        except Exception as failure:
            self._failure = failure
        finally:
            self.unfinished.release()

    def result(self) -> _Result:
        with self.unfinished:
            if self._failure:
                raise self._failure
            return self._result


def mapped(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Like `map`, but `work` may run for two items at once, and while the caller uses an earlier result."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or len(os.sched_getaffinity(0)) < 2:
        yield from map(work, chain(first, items))
        return
    waiting: SimpleQueue[_Job[_Result] | None] = SimpleQueue()
    started: deque[_Job[_Result]] = deque()

    def serve() -> None:
        while job := waiting.get():
            job.run()

    def oldest_result() -> _Result:
        with contextlib.suppress(Empty):
            while started[0].unfinished.locked() and (job := waiting.get_nowait()):
                job.run()
        return started.popleft().result()

    # Without a helper, as at a limit on threads, this thread finds every job waiting and runs it.
    with contextlib.suppress(RuntimeError):
        Thread(target=serve, daemon=True).start()
    try:
        for item in chain(first, items):
            started.append(_Job(partial(work, item)))
            waiting.put(started[-1])
            if len(started) > _AHEAD:
                yield oldest_result()
        while started:
            yield oldest_result()
    finally:
        waiting.put(None)


def for_each(work: Callable[[_Item], object], items: Iterable[_Item]) -> None:
    """No call may write what another reads."""
    deque(mapped(work, items), maxlen=0)
