"""Leaves out of reports the frames that only pass control on, so that one line of the user's is one row."""

import re
from functools import cached_property

import numpy as np

from mixedtrace.arrays import Ints, Mask
from mixedtrace.query.folding import Folded, frames_with
from mixedtrace.query.forest import nearest
from mixedtrace.symbols import Symbols
from mixedtrace.symbols.managed import is_state_machine
from mixedtrace.symbols.modules import Role
from mixedtrace.trace import FrameKind

_LONGEST = 500
# Each of these matches the start of a declaring type.
_ASYNC = re.compile(
    r"System\.Runtime\.CompilerServices\.(\w*Async\w*MethodBuilder|\w*Awaiter|\w*Awaitable)"
    r"|System\.Runtime\.CompilerServices\.(AsyncHelpers|\w*Continuation)"
    r"|System\.Threading\.(ExecutionContext|ThreadPoolWorkQueue|PortableThreadPool|QueueUserWorkItemCallback"
    r"|TimerQueue|Thread\.StartHelper)"
    r"|System\.Threading\.Tasks\.(\w*Continuation|\w*TaskScheduler|Sources\.ManualResetValueTaskSourceCore)"
    r"|Microsoft\.FSharp\.Control\.(Trampoline|AsyncPrimitives)|<StartupCode\$FSharp-Core>\.\$Async"
)
_TASK = re.compile(r"System\.Threading\.(Thread$|Tasks\.(Task|UnwrapPromise|ValueTask)\b)")
_ASPNET = re.compile(r"Microsoft\.(AspNetCore\.|Extensions\.Internal\.ObjectMethodExecutor)")
_MIDDLEWARE = re.compile(
    r"Microsoft\.AspNetCore\.([\w.]*Middleware(Impl|Base)?\b|Builder\.\w*Use\w*Extensions"
    r"|Mvc\.Infrastructure\.(\w*Invoker|ActionMethodExecutor)\b)"
)
_DISPATCH = re.compile(
    r"Microsoft\.AspNetCore\.(Server\.Kestrel\.Core\.Internal\.Http\.HttpProtocol$|Hosting\.HostingApplication$"
    r"|Http\.RequestDelegateFactory|Routing\.|Mvc\.Routing\.)"
    r"|Microsoft\.Extensions\.Internal\.ObjectMethodExecutor"
)
# These match the start of a method's name, or of the generated type that holds its body.
_RUNS_A_TASK = re.compile(
    r"Execute|InnerInvoke|Invoke|RunContinuations|RunOrQueue|Finish|TrySet|Complete|<\.cctor>|StartCallback"
)
_SERVES_A_REQUEST = re.compile(r"<*(ProcessRequests|Invoke|Execute)")


class Plumbing:
    """Each mask has an element for each frame."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols, self._trace = symbols, symbols.trace
        self._frames, self._frame = self._trace.table("frames"), self._trace.table("nodes")["frame"]
        self._in_library = symbols.is_managed & (symbols.role == Role.FRAMEWORK)
        self.is_dynamic: Mask = self._frames["kind"] == FrameKind.DYNAMIC
        self.is_applications: Mask = symbols.is_managed & np.isin(symbols.role, (Role.USER, Role.PACKAGE))
        self.is_applications &= ~self.is_dynamic

    @cached_property
    def is_async(self) -> Mask:
        """The thread pool, and what starts, resumes or completes a task."""
        in_task = self._matching("owner", _TASK, self._in_library)
        return self._matching("owner", _ASYNC, self._in_library) | self._matching(
            "name", _RUNS_A_TASK, in_task
        )

    @cached_property
    def is_pipeline(self) -> Mask:
        """What ASP.NET Core calls on the way from a connection to a handler."""
        return self._is_middleware | self._matching("owner", _DISPATCH, self.is_aspnet)

    @cached_property
    def is_aspnet(self) -> Mask:
        return self._matching("owner", _ASPNET, self._in_library)

    @cached_property
    def is_expression(self) -> Mask:
        """Compiled expressions, such as the one through which ASP.NET Core calls each handler."""
        return self._matching("name", re.compile("lambda_method"), self.is_dynamic)

    @cached_property
    def is_lambda(self) -> Mask:
        """The application's C# lambdas. Of an async one, this is only the stub that starts it."""
        return frames_with(self._trace, "name", _is_lambda, self.is_applications)

    @cached_property
    def is_async_lambda(self) -> Mask:
        return frames_with(self._trace, "generated", _is_lambda, self.is_applications)

    def past_forwarders(self, sites: Ints, ends: Ints, nearest_site: Ints) -> Ints:
        """Moves each site from a lambda such as `() => db.QueryAsync()` to the method that handed it over.

        Such a lambda only returns another's task. A tail call or an await takes it off the stack at some
        times and not at others, which would split one line between two sites.
        """
        frame, owner, parent = self._frame, self._frames["owner"], self._trace.parents
        moving = np.flatnonzero(self.is_lambda[frame[sites]])
        if not moving.size:
            return sites
        sites = sites.copy()
        moving = moving[self._nearest_machine[ends[moving]] > sites[moving]]
        while moving.size:
            inner = sites[moving]
            outer = nearest_site[parent[inner]]
            # A handler is not handed over by the middleware above it.
            is_own = (owner[frame[outer]] == owner[frame[inner]]) & (self._nearest_dispatch[inner] < outer)
            is_own &= outer != parent[inner]
            moving = moving[is_own]
            sites[moving] = outer[is_own]
            moving = moving[self.is_lambda[frame[sites[moving]]]]
        return sites

    def in_request(self, parent: Ints) -> Mask:
        """For each node, whether it serves a request, and is not a part of start-up or background work."""
        serves = self._matching("name", _SERVES_A_REQUEST, self.is_pipeline)
        serves |= self._matching("generated", _SERVES_A_REQUEST, self.is_pipeline)
        return nearest(parent, serves[self._frame]) > 0

    def fold(self, folded: Folded) -> Folded:
        parent, stand_in = self.without_async(folded.parent)
        if self.is_aspnet.any():
            parent = self._without_pipeline(parent)
        return Folded(
            parent, stand_in if folded.stand_in is None else stand_in[folded.stand_in], folded.in_jit
        )

    def without_async(self, parent: Ints) -> tuple[Ints, Ints]:
        """New parents, and the node that answers for what each node allocates."""
        is_managed = self._symbols.is_managed[self._frame]
        kept = nearest(parent, ~self.is_async[self._frame])
        # Where the plumbing works for no other method, its innermost frame stays.
        stand_in = np.where(is_managed[kept], kept, np.arange(len(parent)))
        return np.where(is_managed, kept[parent], stand_in[parent]), stand_in

    def _without_pipeline(self, parent: Ints) -> Ints:
        """The application's code hangs from its own middleware, or else from the root.

        What ASP.NET Core allocates for itself keeps its stack, but only the last of a run of middleware.
        """
        frame, in_request = self._frame, self.in_request(parent)
        is_entry = (self.is_applications | self.is_expression)[frame] & in_request
        is_entry &= (self.is_pipeline | self.is_expression)[frame][parent]
        application = nearest(parent, self.is_applications[frame] & in_request)
        caller = nearest(parent, ~(self.is_pipeline | self.is_expression)[frame])[parent]
        caller[application[parent] == 0] = 0
        is_middleware = self._is_middleware[frame]
        shortened = np.where(is_middleware, nearest(parent, ~is_middleware)[parent], parent)
        return np.where(is_entry, caller, shortened)

    @cached_property
    def _nearest_machine(self) -> Ints:
        """The closest body of an async method or an iterator."""
        is_body = np.isin(self._frames["name"], self._trace.strings.numbers("MoveNext"))
        is_machine = frames_with(self._trace, "generated", is_state_machine, is_body)
        return nearest(self._trace.parents, is_machine[self._frame])

    @cached_property
    def _nearest_dispatch(self) -> Ints:
        return nearest(self._trace.parents, (self.is_pipeline | self.is_expression)[self._frame])

    @cached_property
    def _is_middleware(self) -> Mask:
        return self._matching("owner", _MIDDLEWARE, self.is_aspnet)

    def _matching(self, column: str, pattern: re.Pattern[str], among: Mask) -> Mask:
        return frames_with(self._trace, column, lambda text: bool(pattern.match(text[:_LONGEST])), among)


def _is_lambda(name: str) -> bool:
    return ">b__" in name
