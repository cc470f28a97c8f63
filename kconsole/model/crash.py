"""Describes an unexpected exception without quoting it."""

import textwrap
import traceback
from collections.abc import Iterator


def crash_report(error: BaseException) -> str:
    """List the type and frames of an exception, of its causes, and of each one in its group.

    Messages and locals are left out, since they may quote a body that holds secrets.
    """
    return "Unexpected " + "".join(_describe(error, set())).rstrip()


def _describe(error: BaseException, seen: set[int]) -> Iterator[str]:
    """Yield the type and frames of an exception, then those of its members and its cause."""
    seen.add(id(error))
    yield f"{type(error).__name__}:\n"
    yield from traceback.format_tb(error.__traceback__)
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for member in members:
        yield textwrap.indent("holding " + "".join(_describe(member, seen)), "  ")
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if cause is not None and id(cause) not in seen:
        yield "caused by "
        yield from _describe(cause, seen)
