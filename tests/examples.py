"""Finds the examples in `--help` and in the manual."""

import re
import shlex
from typing import NamedTuple

from devtools.paths import CHECKOUT
from tests.view_matrix import COMMAND_PARSERS, PARSER


class Example(NamedTuple):
    place: str
    language: str
    text: str

    @property
    def lines(self):
        """Of a shell example, without comments."""
        lines = (
            re.sub(r"(^|\s+)# .*", "", line).strip() for line in self.text.replace("\\\n", "").splitlines()
        )
        return list(filter(None, lines))


def _in_help():
    for name, parser in {"": PARSER, **COMMAND_PARSERS}.items():
        text = parser.epilog.removeprefix("example:\n").partition("\n\n")[0]
        yield Example(f"{name} --help".strip(), "sh", text)


def _in_manual():
    for page in [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]:
        text, fenced = page.read_text(), re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
        for number, (language, code) in enumerate(fenced.findall(text), 1):
            yield Example(f"{page.name} {number}", language, code)
        # A command in a sentence or a table is whole if it names a file.
        spans = re.findall(r"`(mixedtrace [^`\n]*\.(?:mxt|dll)[^`\n]*)`", fenced.sub("", text))
        for number, span in enumerate(dict.fromkeys(spans), 1):
            yield Example(f"{page.name} inline {number}", "sh", span)


def mixedtrace_arguments(line):
    """Those of each `mixedtrace` in a line of shell, wherever it stands."""
    line = re.sub(r'"\$\((?!mixedtrace )[^)]*\)"', "1", line)  # Another command's output, such as a PID.
    return [
        shlex.split(words) for words in re.findall(r"(?<![\w.-])mixedtrace ((?:'[^']*'|[^|>;&)])*)", line)
    ]


EXAMPLES = [*_in_help(), *_in_manual()]
