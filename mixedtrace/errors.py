"""The one family of exceptions that mixedtrace raises for problems that its user can put right."""


class MixedtraceError(Exception):
    """The message names the cause and, where there is one, the cure."""

    exit_status = 1


class UsageError(MixedtraceError):
    """An option, argument or variable has a value that makes no sense."""

    exit_status = 2
