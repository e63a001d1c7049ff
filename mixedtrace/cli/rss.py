"""`mixedtrace rss`."""

import argparse

from mixedtrace.cli import views
from mixedtrace.errors import MixedtraceError

EXAMPLE = """
mixedtrace rss app.mxt
mixedtrace rss app.mxt --at 10m --by mapping --top 30
"""
_NO_MEANING = ("heap", "metric", "since", "thread", "label", "focus", "ignore", "generation")
_REASON = (
    "the kernel counts pages for the whole process, so RSS cannot be divided that way; "
    "`mixedtrace top` takes this selector"
)


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser)
    text = "how to group the last table (default: module)"
    parser.add_argument("--by", choices=("module", "mapping"), default="module", help=text)
    views.add_output(parser, 10, "modules or mappings")
    views.add_selectors(parser, without=_NO_MEANING)
    views.refuse_selectors(parser, _NO_MEANING, _REASON)


def run(args: argparse.Namespace) -> int:
    from mixedtrace.reports import rss

    with views.working():
        view = views.open_view(args)
        if view.profile.trace.properties.get("source") == "gcdump":
            raise MixedtraceError(
                f"{args.trace} is a .gcdump file, which has only the managed heap; "
                "`mixedtrace snapshot PID` also records RSS"
            )
        document = rss.build(view, args.top, args.by)
    return views.present(args, document, rss.show)
