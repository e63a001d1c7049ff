"""Finds, for the stacks of an ASP.NET Core application, the handler of the request that each one served."""

import numpy as np

from mixedtrace.arrays import Ints, Mask
from mixedtrace.query.folding import frames_with
from mixedtrace.query.forest import nearest
from mixedtrace.query.plumbing import Plumbing
from mixedtrace.symbols import Category, Symbol, Symbols
from mixedtrace.symbols.modules import Role

SERVER = Symbol("<ASP.NET Core>", Category.MARKER)
NO_REQUEST = Symbol("<no request>", Category.MARKER)
_MOST_MIDDLEWARE = 32


class Endpoints:
    """A handler is the last of the user's methods that the request pipeline called."""

    def __init__(self, symbols: Symbols, plumbing: Plumbing, parent: Ints) -> None:
        self._symbols, self._plumbing = symbols, plumbing
        self._frame = symbols.trace.table("nodes")["frame"]
        self._parent, _ = plumbing.without_async(parent)
        self._in_request = plumbing.in_request(self._parent)
        self._is_expression = plumbing.is_expression[self._frame]
        self._is_users = (plumbing.is_applications & (symbols.role == Role.USER))[self._frame]
        # Packages can stand between the pipeline and a handler, as can reflection and the runtime.
        is_reflection = frames_with(
            symbols.trace, "owner", lambda owner: owner.startswith("System.Reflection."), symbols.is_managed
        )
        is_library = (
            symbols.is_managed & (symbols.role == Role.FRAMEWORK) & ~is_reflection & ~plumbing.is_dynamic
        )
        matters = is_library[self._frame] | self._is_users | self._is_expression
        self._caller = nearest(self._parent, matters)[self._parent]

        is_entry = self._entries()
        self._entry = nearest(parent, is_entry)
        self._handler_of = self._handlers_of_expressions(is_entry)

    def of(self, nodes: Ints) -> Ints:
        """The symbol of each node's handler, or one that says why it has none."""
        symbols, entries = self._symbols, self._entry[nodes]
        named = symbols.of_frames(self._frame[entries])
        for expression, handler in self._handler_of.items():
            named[named == expression] = handler
        if symbols.trace.properties.get("attached") != "1":
            # No handler was inlined, so an expression that calls none is a helper of ASP.NET Core's.
            entries = entries * ((named != symbols.of_frames(self._frame[entries])) | self._is_users[entries])
        others = np.where(self._in_request[nodes], symbols.intern(SERVER), symbols.intern(NO_REQUEST))
        return np.where(entries > 0, named, others)

    def entries(self, nodes: Ints) -> Ints:
        """The node at which each one's stack enters its handler; 0 if it does not pass through that."""
        found: Ints = self._entry[nodes] * self._is_users[self._entry[nodes]]
        return found

    def _entries(self) -> Mask:
        frame, caller = self._frame, self._caller
        is_entry: Mask = (self._is_users | self._is_expression) & self._in_request
        is_entry &= self._plumbing.is_pipeline[frame][caller]
        # The pipeline ends in tail calls, so the user's middleware can seem to call an endpoint itself. But
        # only a delegate leads to a lambda or to a compiled expression.
        is_lambda = self._plumbing.is_lambda | self._plumbing.is_async_lambda
        is_delegate = (self._is_expression | is_lambda[frame] & self._is_users) & (caller == self._parent)
        is_behind_expression = nearest(self._parent, self._is_expression)[self._parent] > 0
        follows = np.flatnonzero(
            is_delegate & ~is_behind_expression | self._is_users & self._is_expression[caller]
        )
        for _ in range(_MOST_MIDDLEWARE):
            found = is_entry[caller[follows]]
            if not found.any():
                break
            is_entry[follows[found]] = True
            follows = follows[~found]
        return is_entry

    def _handlers_of_expressions(self, is_entry: Mask) -> dict[int, int]:
        """An endpoint's expression also binds the arguments and writes the result, which are the handler's.

        One that calls several methods has had its handler inlined, and keeps its own name.
        """
        nodes = np.flatnonzero(is_entry & self._is_users & self._is_expression[self._caller])
        expressions, callees = (self._symbols.of_frames(self._frame[n]) for n in (self._caller[nodes], nodes))
        called: dict[int, set[int]] = {}
        for expression, callee in np.unique(np.stack((expressions, callees), axis=1), axis=0).tolist():
            called.setdefault(expression, set()).add(callee)
        return {expression: methods.pop() for expression, methods in called.items() if len(methods) == 1}
