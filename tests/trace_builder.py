"""Writes traces from docs/format.md alone, sharing no code with the reader.

b = TraceBuilder()
kept = b.counter(["App.Main", "App.Load"], type="System.String")
b.add("allocated", kept, count=2, bytes=64)
b.moment(1.5, "exit")
path = b.save(tmp_path)
"""

import struct
import zlib

MEASURE = "counter~ count bytes"
COLUMNS = {
    "properties": "key value",
    "notices": "code text",
    "modules": "managed path build_id pdb_id pdb_path base time",
    "frames": "kind module address owner generated name arguments token il_offset",
    "types": "name~ module",
    "nodes": "parent_distance frame",
    "contexts": "thread label epoch sample_interval",
    "counters": "node~ heap detail context size_class",
    "gauges": "name value",
    "census": "type generation count bytes",
    "moments": "time name kind",
}
RUNTIME = "/dotnet/shared/Microsoft.NETCore.App/9.0.0"


def varint(value):
    value = ((value << 1) ^ (value >> 63)) & (2**64 - 1)
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def block(table, payload, compress=False):
    if compress:
        payload = zlib.compress(payload, wbits=-15)
    rest = struct.pack("<HHI", table, compress, len(payload)) + payload
    return struct.pack("<I", zlib.crc32(rest)) + rest


def header(committed, version=1):
    return b"\x89MXT\r\n\x1a\n" + struct.pack("<IIQ", version, 0, committed)


class TraceBuilder:
    def __init__(self, compress=False, columns=(), **properties):
        self.body = b""
        self.moment_ends = []  # The file's length after each moment.
        self.columns = COLUMNS | dict(columns)
        self._compress = compress
        self._epoch = 0
        self._numbers, self._pending, self._defined, self._new_strings = {}, {}, {}, b""
        for key, value in ({"pid": 42, "command": "dotnet\x1fApp.dll"} | properties).items():
            self.row("properties", key=self.string(key), value=self.string(str(value)))

    def string(self, text):
        known = self._defined.setdefault("strings", {"": 0})
        if text not in known:
            known[text] = len(known)
            self._new_strings += text.encode("utf-8", "surrogateescape") + b"\0"
        return known[text]

    def row(self, table, **values):
        self._pending.setdefault(table, []).append(values)

    def define(self, table, **values):
        """The number of such a row, which is added if it is new. Text becomes a string number."""
        values = {name: self.string(v) if isinstance(v, str) else v for name, v in values.items()}
        known = self._defined.setdefault(table, {})
        if (key := tuple(values.items())) not in known:
            known[key] = len(known) + 1
            self.row(table, **values)
        return known[key]

    def module(self, path, build_id=""):
        return self.define("modules", managed=int(path.endswith(".dll")), path=path, build_id=build_id)

    def method(self, owner, name, **columns):
        path = f"{RUNTIME}/System.Private.CoreLib.dll" if owner.startswith("System.") else "/app/App.dll"
        return self.define("frames", kind=1, module=self.module(path), owner=owner, name=name, **columns)

    def native(self, path, address, build_id=""):
        return self.define("frames", kind=2, module=self.module(str(path), build_id), address=address)

    def node(self, stack):
        """`stack` holds frame numbers and `Type.Method` names, root first."""
        known, node = self._defined.setdefault("nodes", {}), 0
        for frame in stack:
            frame = self.method(*frame.rsplit(".", 1)) if isinstance(frame, str) else frame
            if (node, frame) not in known:
                known[node, frame] = len(known) + 1
                self.row("nodes", parent_distance=len(known) - node, frame=frame)
            node = known[node, frame]
        return node

    def counter(self, stack, type=None, by="/app/libapp.so", thread="main", label="", interval=0, **columns):
        """On the managed heap if it has a type; otherwise a malloc by the module `by`."""
        context = self.define(
            "contexts", thread=thread, label=label, epoch=self._epoch, sample_interval=interval
        )
        heap, detail = (0, self.define("types", name=type)) if type else (1, self.module(by))
        columns = {"heap": heap, "detail": detail} | columns
        return self.define("counters", node=self.node(stack), context=context, **columns)

    def add(self, measures, counter, count, bytes):
        """`measures` is one name, or several with spaces between."""
        for measure in measures.split():
            self.row(measure, counter=counter, count=count, bytes=bytes)

    def gauge(self, name, value):
        self.row("gauges", name=self.string(name), value=value)

    def moment(self, seconds, kind="tick", name=""):
        closing = {"time": round(seconds * 1e6), "name": self.string(name), "kind": self.string(kind)}
        self.flush()
        self._write("moments", [closing])
        self.moment_ends.append(24 + len(self.body))
        self._epoch += kind in ("snapshot", "stop", "reset")

    def flush(self):
        if self._new_strings:
            self.body += block(1, self._new_strings, self._compress)
        for table, rows in self.take_rows().items():
            self._write(table, rows)
        self._new_strings = b""

    def take_rows(self):
        """Removes and returns the rows that are not yet written, by table."""
        rows, self._pending = self._pending, {}
        return rows

    def columns_of(self, table):
        return self.columns.get(table, MEASURE).split()

    def data(self, committed=None):
        return header(committed or 24 + len(self.body)) + self.body

    def save(self, folder, name="built.mxt", committed=None):
        path = folder / name
        path.write_bytes(self.data(committed))
        return path

    def _write(self, table, rows):
        columns = self.columns_of(table)
        if table not in self._numbers:
            self._numbers[table] = len(self._numbers) + 2
            self.body += block(0, f"{self._numbers[table]} {table} {' '.join(columns)}".encode())
        payload = []
        for column in columns:
            values = [row.get(column.rstrip("~"), 0) for row in rows]
            if column.endswith("~"):
                values = [value - before for value, before in zip(values, [0, *values], strict=False)]
            payload += map(varint, values)
        self.body += block(self._numbers[table], b"".join(payload), self._compress)
