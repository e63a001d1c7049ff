"""Packs a document, the scripts and the libraries into one file that asks for nothing else."""

import gzip
import hashlib
import html
import json
from base64 import b64encode
from pathlib import Path
from string import Template

from mixedtrace.page.data import Page

_ASSETS, _VENDOR = Path(__file__).with_name("assets"), Path(__file__).with_name("vendor")
_LIBRARY = _VENDOR / "uplot/uPlot.iife.min.js"
# Each uses only those before it.
_SCRIPTS = (
    *("text", "packing", "address", "stacks", "figures", "frames", "search"),
    *("tables", "ranking", "flame", "timeline", "resident", "explorer", "main"),
)


def render(document: Page) -> bytes:
    """Names from the trace are only in the packed data, and the policy lets no script run but these."""
    ours = "\n".join(['"use strict";', *(_read(_ASSETS / f"{name}.js") for name in _SCRIPTS)])
    scripts = _read(_LIBRARY), ours
    digests = (b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    packed = gzip.compress(json.dumps(document, separators=(",", ":")).encode(), 4, mtime=0)
    page = Template(_read(_ASSETS / "page.html")).substitute(
        allowed_scripts=" ".join(f"'sha256-{digest}'" for digest in digests),
        style=_read(_VENDOR / "uplot/uPlot.min.css") + _read(_ASSETS / "page.css"),
        licences=html.escape(_licences()),
        data=b64encode(packed).decode(),
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
    )
    return page.encode()


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _licences() -> str:
    table = [line for line in _read(_VENDOR / "README.md").splitlines() if line.startswith("|")]
    texts = [f"\n== {path.parent.name} ==\n\n{_read(path)}" for path in sorted(_VENDOR.glob("*/LICENSE"))]
    return "\n".join(table + texts)
