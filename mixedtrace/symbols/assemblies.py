"""The types and methods that an assembly declares, named as reports would name them."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import dnfile

from mixedtrace.symbols.managed import method_name, type_name
from mixedtrace.symbols.search import MISSING, OTHER_BUILD, File, UnusableFile
from mixedtrace.symbols.single_file import BundledFile
from mixedtrace.trace.strings import printable

_LARGEST = 1 << 30
_CLR_DIRECTORY = 14
_TYPE_TOKENS = 0x02000000
_METHOD_TOKENS = 0x06000000
_DEEPEST_NESTING = 24

logging.getLogger("dnfile").addHandler(logging.NullHandler())


def declared_names(candidates: Iterable[File | BundledFile], mvid: str | None) -> dict[int, str]:
    """By metadata token, from the first file with this MVID (any, if it is None). Raises UnusableFile."""
    reason = MISSING
    for file in candidates:
        try:
            assembly = dnfile.dnPE(data=file.read(_LARGEST), fast_load=True, clr_lazy_load=True)
            assembly.parse_data_directories([_CLR_DIRECTORY])
            metadata = _Metadata(assembly.net)
            if mvid in (None, metadata.mvid):
                return dict(metadata.names())
            reason = OTHER_BUILD
        except UnusableFile as error:
            reason = str(error)
        except Exception:  # dnfile lets many kinds of exception escape on a damaged file.
            reason = "is not a valid assembly"
    raise UnusableFile(reason)


class _Metadata:
    """Reads the rows' raw fields, because following one of dnfile's references loads every table."""

    def __init__(self, net: Any) -> None:
        self._net = net
        self.mvid = net.guids.get_str(self._rows("Module")[0].Mvid_GuidIndex, as_bytes=True).hex()
        self._types = self._rows("TypeDef")
        self._enclosing = {
            row.NestedClass_Index: row.EnclosingClass_Index for row in self._rows("NestedClass")
        }
        # By owner: twice a type's row number, or twice a method's plus one.
        self._parameters: dict[int, list[str]] = defaultdict(list)
        for row in self._rows("GenericParam"):
            self._parameters[row.Owner_CodedIndex].append(self._text(row.Name_StringIndex))

    def names(self) -> Iterator[tuple[int, str]]:
        methods = self._rows("MethodDef")
        starts = [*(row.MethodList_Index for row in self._types), len(methods) + 1]
        for number, (start, end) in enumerate(pairwise(starts), 1):
            owner, generated = self._spell(number, leaves_out_generated=True)
            yield _TYPE_TOKENS + number, f"[{type_name(self._spell(number, leaves_out_generated=False)[0])}]"
            for method in range(start, end):
                name = self._text(methods[method - 1].Name_StringIndex)
                arguments = _bracketed(self._parameters[method * 2 + 1])
                yield _METHOD_TOKENS + method, method_name(owner, generated, name, arguments)

    def _spell(self, number: int, leaves_out_generated: bool) -> tuple[str, str]:
        """A type as the recorder spells it: the `owner` and `generated` columns of docs/format.md."""
        chain = [number]
        while chain[0] in self._enclosing and len(chain) < _DEEPEST_NESTING:
            chain.insert(0, self._enclosing[chain[0]])
        parts, generated, inherited = [], "", 0
        for level in chain:
            row, parameters = self._types[level - 1], self._parameters[level * 2]
            name = self._text(row.TypeName_StringIndex).partition("`")[0]
            if leaves_out_generated and level != chain[0] and (generated or name[:1] == "<" or "$" in name):
                generated = name
                continue
            # A nested type repeats the parameters of the types around it.
            parts += [self._text(row.TypeNamespace_StringIndex), name + _bracketed(parameters[inherited:])]
            inherited = len(parameters)
        return ".".join(filter(None, parts)), generated

    def _rows(self, table: str) -> list[Any]:
        return [row.struct for row in getattr(self._net.mdtables, table) or ()]

    def _text(self, index: int) -> str:
        return printable(self._net.strings.get_str(index, as_bytes=True) or b"")


def _bracketed(parameters: list[str]) -> str:
    return f"<{', '.join(parameters)}>" if parameters else ""
