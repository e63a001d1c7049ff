"""The stacks of counters: their frames, the site to blame, and which match a pattern."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, distinct, sum_by, zeros
from mixedtrace.query.endpoints import Endpoints
from mixedtrace.query.folding import MAX_DEPTH, Folded, with_async_joined, with_runtime_folded
from mixedtrace.query.forest import Ancestry, nearest
from mixedtrace.query.plumbing import Plumbing
from mixedtrace.symbols import Category, Symbol, Symbols
from mixedtrace.symbols.managed import CONTINUATION, CONTINUATION_SUFFIX
from mixedtrace.symbols.modules import Role
from mixedtrace.trace import Heap, Trace

_NESTED_OPERATORS = 3  # The non-throwing new[] calls new[], which calls new.
_THREAD_STACK = 6  # A counter's `area`.
_THREAD_POOL = "System.Threading.PortableThreadPool"
_FRAMES_TO_START_THREAD = 16  # From the pool's method to pthread_create, with the runtime's native frames.
THREAD_STACK = Symbol("<thread stack>", Category.NATIVE, "")
RUNTIME = Symbol("<runtime>", Category.RUNTIME, "libcoreclr.so")
JIT = Symbol("<runtime: JIT>", Category.RUNTIME, "libclrjit.so")


class Forest(NamedTuple):
    """Stacks before they are merged by name. Parents precede their children, and node 0 is the root."""

    parent: Ints
    symbol: Ints
    frame: Ints  # A row of the trace's `frames`; 0 for the root, threads and leaves.
    end: Ints  # For each of the counters asked for, the node where its stack ends.


class Stacks:
    """Answers questions about the stacks of counters. Every method takes an array of counter numbers."""

    def __init__(self, trace: Trace, symbols: Symbols) -> None:
        self._trace = trace
        self._symbols = symbols
        self._frame = trace.table("nodes")["frame"]
        self._node = trace.counters["node"]

    def forest(self, counters: Ints, fold: bool, leaves: bool) -> Forest:
        """The stacks of these counters. One with no managed frame goes under its thread's name."""
        parent, stand_in, in_jit = self._folded if fold else (self._parent, None, None)
        ends = self._node[counters] if stand_in is None else stand_in[self._node[counters]]
        if fold:
            ends = self._before_allocators(counters, ends, parent)
        roots = np.where(self._has_managed_frame[ends], 0, self._threads(counters))

        ancestry, place = Ancestry(parent), zeros(len(parent))
        nodes, parents, end, size = [zeros(1)], [zeros(1)], zeros(len(counters)), 1
        order = np.argsort(roots, kind="stable")
        thread_at = {}
        for members in np.split(order, np.flatnonzero(np.diff(roots[order])) + 1) if len(order) else ():
            found = ancestry.of(ends[members])
            if root := int(roots[members[0]]):
                thread_at[size] = root
            else:
                found, place[0] = found[1:], 0
            place[found] = np.arange(size, size + len(found))
            nodes.append(found)
            parents.append(np.where(found > 0, place[parent[found]], 0))
            end[members] = place[ends[members]]
            size += len(found)

        node = np.concatenate(nodes)
        frame = self._frame[node]
        if in_jit is None:
            symbol = self._symbols.of_frames(frame)
        else:
            symbol = self._folded_symbols(frame, in_jit[node])
        symbol[0] = 0
        symbol[list(thread_at)] = list(thread_at.values())
        forest = Forest(np.concatenate(parents), symbol, frame, end)
        return self._with_leaves(forest, counters, fold) if leaves else forest

    def sites(self, counters: Ints) -> Ints:
        """The symbol to blame for each counter: the innermost method that the user wrote, if there is one."""
        nodes = self.site_nodes(counters)
        return np.where(nodes > 0, self._symbols.of_frames(self._frame[nodes]), self._threads(counters))

    def in_large_classes(self, values: Ints, least: float) -> Mask:
        """For every counter, whether the sites in its site's class have `least` of the values between them.

        No other site can have that much. This spares naming them, which takes far longer.
        """
        counters, found = np.flatnonzero(values), np.zeros(len(values), np.bool_)
        owners = self._trace.table("frames")["owner"][self._frame[self.site_nodes(counters)]]
        sums = sum_by(owners, np.maximum(values[counters], 0), len(self._trace.strings))
        found[counters] = sums[owners] >= least
        return found

    def site_nodes(self, counters: Ints) -> Ints:
        """The nodes behind `sites`; 0 where the thread is blamed."""
        found = self._nearest_users_method[self._node[counters]]
        found = self._plumbing.past_forwarders(found, self._node[counters], self._nearest_users_method)
        found = np.where(found > 0, found, self._nearest_package_method[self._node[counters]])
        # Failing that, any method or the user's native code. One of them is rarely far up.
        waiting = np.flatnonzero(found == 0)
        nodes, position = np.unique(self._node[counters[waiting]], return_inverse=True)
        climbing = np.arange(len(nodes))
        for _ in range(MAX_DEPTH):
            at = nodes[climbing]
            climbing = climbing[(at > 0) & ~self._is_second_best[self._frame[at]]]
            if not climbing.size:
                break
            nodes[climbing] = self._trace.parents[nodes[climbing]]
        found[waiting] = nodes[position]
        return found

    def endpoints(self, counters: Ints) -> Ints:
        """The symbol of the handler whose request each counter served, under ASP.NET Core."""
        return self._endpoints.of(self._node[counters])

    def endpoint_nodes(self, counters: Ints) -> Ints:
        """The nodes of those handlers; 0 where a stack does not pass through its handler."""
        return self._endpoints.entries(self._node[counters])

    def packages(self, counters: Ints) -> Ints:
        """The module of the package that allocated for each counter's site: the innermost below it, or 0."""
        nodes = self._nearest_package_method[self._node[counters]]
        is_below = nodes > self.site_nodes(counters)
        found: Ints = self._trace.table("frames")["module"][self._frame[nodes]] * is_below
        return found

    def details(self, counters: Ints) -> Ints:
        """The symbol of each counter's type, or of the module that called the allocator."""
        table, symbols = self._trace.counters, self._symbols
        heap, detail = table["heap"][counters], table["detail"][counters]
        found = symbols.of_types(np.where(heap == Heap.MANAGED, detail, 0))
        is_continuation = (heap == Heap.MANAGED) & np.isin(detail, self._continuation_types)
        if is_continuation.any():
            found[is_continuation] = self._continuations(counters[is_continuation], found[is_continuation])
        for number, call in ((Heap.NATIVE, "malloc"), (Heap.MAPPED, "mmap")):
            of_module = zeros(len(symbols.module_names))
            for module in distinct(detail[heap == number], len(of_module)):
                name = symbols.module_names[module]
                if symbols.module_roles[module] >= Role.RUNTIME:
                    symbol = JIT if symbols.module_roles[module] == Role.JIT else RUNTIME
                else:
                    symbol = Symbol(f"<{call} in {name}>" if name else f"<{call}>", Category.NATIVE, name)
                of_module[module] = symbols.intern(symbol)
            found[heap == number] = of_module[detail[heap == number]]
        if (is_stack := self.is_thread_stack[counters]).any():
            found[is_stack] = symbols.intern(THREAD_STACK)
        return found

    def by_runtime(self, counters: Ints) -> Mask:
        """Whether the runtime called the allocator for its own needs, such as compiling or loading types."""
        found: Mask = self._by_runtime[counters]
        return found

    @cached_property
    def is_thread_stack(self) -> Mask:
        """For every counter of the trace, like the next."""
        table = self._trace.counters
        found: Mask = (table["heap"] == Heap.MAPPED) & (table["area"] == _THREAD_STACK)
        return found

    @cached_property
    def is_pool_thread(self) -> Mask:
        owners, strings = self._trace.table("frames")["owner"][self._starting_frames], self._trace.strings
        of_pool = [n for n in distinct(owners.ravel(), len(strings)) if strings[n].startswith(_THREAD_POOL)]
        found = self.is_thread_stack.copy()
        found[self.is_thread_stack] = np.isin(owners, of_pool).any(axis=0)
        return found

    @cached_property
    def _starting_frames(self) -> Ints:
        """A column for each thread stack, with the frames that are nearest to pthread_create."""
        nodes = [self._node[self.is_thread_stack]]
        for _ in range(_FRAMES_TO_START_THREAD):
            nodes.append(self._trace.parents[nodes[-1]])
        found: Ints = self._frame[np.array(nodes)]
        return found

    @cached_property
    def _by_runtime(self) -> Mask:
        table = self._trace.counters
        module = np.where(table["heap"] == Heap.MANAGED, 0, table["detail"])
        found: Mask = self._symbols.module_roles[module] >= Role.RUNTIME
        # The runtime calls pthread_create for Thread.Start too, whose own frames the JIT may have inlined.
        found[self.is_thread_stack] &= ~self._symbols.is_managed[self._starting_frames].any(axis=0)
        return found | self.is_pool_thread

    def matching(self, counters: Ints, matches: Callable[[str], bool], modules: bool = False) -> Mask:
        """Whether any frame of each stack matches, as exports or reports name it."""
        forest = self.forest(counters, fold=False, leaves=False)
        details = self.details(counters)
        hit = np.zeros(len(self._symbols), np.bool_)
        for number in distinct(np.concatenate((forest.symbol[1:], details)), len(hit)).tolist():
            symbol = self._symbols[number]
            hit[number] = matches(symbol.name) or (modules and matches(symbol.module))
        found: Mask = (nearest(forest.parent, hit[forest.symbol])[forest.end] > 0) | hit[details]
        if folds := [self._symbols.intern(fold) for fold in (RUNTIME, JIT) if matches(fold.name)]:
            found |= self._allocated_within(counters, folds)
        return found

    def _allocated_within(self, counters: Ints, folds: list[int]) -> Mask:
        """The runtime starts and calls the user's code too, so only its frames below all methods count."""
        forest = self.forest(counters, fold=True, leaves=False)
        hit = np.isin(forest.symbol, folds)
        innermost = nearest(forest.parent, hit | self._symbols.is_managed[forest.frame])[forest.end]
        found: Mask = hit[innermost] & (self._trace.counters["heap"][counters] != Heap.MANAGED)
        return found

    def _continuations(self, counters: Ints, types: Ints) -> Ints:
        """Runtime async methods share the classes of their continuations, so each is named by its stack."""
        symbols, nodes = self._symbols, self._node[counters]
        methods = symbols.of_frames(self._frame[self._nearest(~symbols.is_stub)[nodes]])
        names = zeros(len(symbols))
        for method in distinct(methods, len(names)).tolist():
            names[method] = symbols.intern(
                Symbol(f"[{symbols[method].name}{CONTINUATION_SUFFIX}]", Category.TYPE)
            )
        # The class library makes its own with `new`, and not through a helper.
        return np.where(symbols.is_stub[self._frame[nodes]], names[methods], types)

    def _threads(self, counters: Ints) -> Ints:
        names = self._trace.table("contexts")["thread"][self._trace.counters["context"][counters]]
        of_name = zeros(len(self._trace.strings))
        for number in distinct(names, len(of_name)):
            of_name[number] = self._symbols.of_thread(self._trace.strings[number])
        return of_name[names]

    def _nearest(self, frames: Mask) -> Ints:
        return nearest(self._trace.parents, frames[self._frame]) if frames.any() else zeros(len(self._frame))

    @cached_property
    def _continuation_types(self) -> Ints:
        return np.flatnonzero(
            np.isin(self._trace.table("types")["name"], self._trace.strings.numbers(CONTINUATION))
        )

    @cached_property
    def _nearest_users_method(self) -> Ints:
        return self._nearest(self._symbols.is_managed & (self._symbols.role == Role.USER))

    @cached_property
    def _nearest_package_method(self) -> Ints:
        return self._nearest(self._symbols.is_managed & (self._symbols.role == Role.PACKAGE))

    @cached_property
    def _is_second_best(self) -> Mask:
        symbols = self._symbols
        is_applications = np.isin(symbols.role, (Role.USER, Role.PACKAGE))
        is_users_native = symbols.is_native & is_applications & ~symbols.is_host & ~symbols.is_aot_library
        found: Mask = symbols.is_managed & ~symbols.is_stub | is_users_native
        return found

    @cached_property
    def _has_managed_frame(self) -> Mask:
        return self._nearest(self._symbols.is_managed) > 0

    def _before_allocators(self, counters: Ints, ends: Ints, parent: Ints) -> Ints:
        """Leaves out innermost frames that are only the way to allocate: `new`, in C# and in C++."""
        symbols = self._symbols
        is_object = self._trace.counters["heap"][counters] == Heap.MANAGED
        ends = np.where(is_object & symbols.is_runtime[self._frame[ends]], parent[ends], ends)
        modules = np.array([name.startswith(("libstdc++", "libc++")) for name in symbols.module_names])
        is_new = symbols.is_native & modules[self._trace.table("frames")["module"]]
        names = symbols.of_frames(np.flatnonzero(is_new))
        is_new[is_new] = [symbols[number].name.startswith("operator new") for number in names]
        for _ in range(_NESTED_OPERATORS):
            ends = np.where(is_new[self._frame[ends]], parent[ends], ends)
        return ends

    def _folded_symbols(self, frame: Ints, in_jit: Mask) -> Ints:
        is_runtime = self._symbols.is_runtime[frame]
        labels = np.where(in_jit, self._symbols.intern(JIT), self._symbols.intern(RUNTIME))
        return np.where(is_runtime, labels, self._symbols.of_frames(np.where(is_runtime, 0, frame)))

    def _with_leaves(self, forest: Forest, counters: Ints, fold: bool) -> Forest:
        """Adds the type; in reports also the allocator's caller, unless a native frame already shows it."""
        wanted = self._trace.counters["heap"][counters] == Heap.MANAGED
        if fold:
            wanted |= ~self._symbols.is_native[forest.frame[forest.end]]
        end = forest.end.copy()
        end[wanted] = len(forest.parent) + np.arange(wanted.sum())
        return Forest(
            np.concatenate((forest.parent, forest.end[wanted])),
            np.concatenate((forest.symbol, self.details(counters[wanted]))),
            np.concatenate((forest.frame, zeros(int(wanted.sum())))),
            end,
        )

    @cached_property
    def _parent(self) -> Ints:
        joined, parents = with_async_joined(self._trace, self._symbols), self._trace.parents
        return parents if np.array_equal(joined, parents) else joined  # A large trace has no room for a copy.

    @cached_property
    def _folded(self) -> Folded:
        folded = with_runtime_folded(self._trace, self._symbols, self._parent)
        return folded if self._trace.physical else self._plumbing.fold(folded)

    @cached_property
    def _plumbing(self) -> Plumbing:
        return Plumbing(self._symbols)

    @cached_property
    def _endpoints(self) -> Endpoints:
        return Endpoints(self._symbols, self._plumbing, self._parent)
