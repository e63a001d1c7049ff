"""Under `run --live`: the program's output, and a line for its input."""

import contextlib
import os
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import Input, Static

from mixedtrace.launch.live import Link
from mixedtrace.text import escaped

# Only the end is shown here. All of it is printed when the view closes.
_SHOWN_BYTES = 1 << 15
_SHOWN_LINES = 300


class Program(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+d", "end_input", "End input", priority=True)]

    class Changed(Message):
        pass

    def __init__(self, link: Link) -> None:
        super().__init__()
        self.border_title = "The program's terminal (Esc goes back)"
        self.ending = ""  # How the program ended, once it has.
        self.last_line = ""
        self._link, self._printed, self._output = link, 0, Static()

    def compose(self) -> ComposeResult:
        yield VerticalScroll(self._output)
        yield Input(placeholder="Type a line for the program; Ctrl-D ends its input", compact=True)

    def on_mount(self) -> None:
        os.set_blocking(self._link.ending, False)
        self.query_one(VerticalScroll).anchor()
        self.set_interval(0.2, self._poll)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if self._send(event.value.encode() + b"\n"):
            event.input.clear()

    def action_end_input(self) -> None:
        self._send(b"\x04")

    def _send(self, data: bytes) -> bool:
        with contextlib.suppress(BlockingIOError):
            if os.write(self._link.keyboard, data) == len(data):
                return True
        self.notify("The program is not reading its input.", severity="warning")
        return False

    def _poll(self) -> None:
        before = self.ending, self.last_line
        with contextlib.suppress(BlockingIOError):
            self.ending = self.ending or os.read(self._link.ending, 100).decode() or "gone"
        if (size := os.fstat(self._link.output).st_size) != self._printed:
            self._printed = size
            tail = os.pread(self._link.output, _SHOWN_BYTES, max(size - _SHOWN_BYTES, 0))
            rows = tail.decode(errors="replace").rstrip().split("\n")[size > _SHOWN_BYTES :][-_SHOWN_LINES:]
            # Escape sequences meant for the whole screen must not reach it from here.
            rows = [escaped(Text.from_ansi(row.rstrip("\r")).plain.expandtabs()) for row in rows]
            self._output.update(Text("\n".join(rows)))
            self.last_line = "".join(rows[-1:])
        if (self.ending, self.last_line) != before:
            self.post_message(self.Changed())
