"""The one query layer: a Profile selects a View, which gives figures, a Tree or Groups."""

from mixedtrace.query.groups import Groups
from mixedtrace.query.profile import Profile, load
from mixedtrace.query.tree import Tree
from mixedtrace.query.view import View
from mixedtrace.selection import Selection

__all__ = ["Groups", "Profile", "Selection", "Tree", "View", "load"]
