"""Defines the failures that kconsole reports to people, each as one clear message."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class KconsoleError(Exception):
    """A failure whose text is meant for the user. Any other exception is a bug."""


class InputError(KconsoleError):
    """The command's arguments or a file cannot be read. Nothing has been written."""


class StateError(KconsoleError):
    """One state cannot be planned or carried out; the others are unaffected."""


class TargetError(KconsoleError):
    """A cluster or an account could not be reached or read."""


class NoTargetError(TargetError):
    """No cluster is configured at all."""


class ForbiddenError(TargetError):
    """The target knows who the user is, and denies them this request."""


class WriteUnconfirmedError(TargetError):
    """A write was sent, and whether it took effect could not be found out."""


class RefusedError(KconsoleError):
    """A plan may not run: it holds an error, lacks a consent or meets a read-only rule."""


class StalePlanError(KconsoleError):
    """A write was not made, because its resource has changed since the preview."""


class BusyError(KconsoleError):
    """The target rejects a write for now, and is expected to accept it later."""

    def __init__(self, message: str, timeout: float = float("inf")) -> None:
        super().__init__(message)
        self.timeout = timeout
        """Seconds after which it is no longer worth trying."""


@contextmanager
def rewording_input_errors(reword: Callable[[str], str]) -> Iterator[None]:
    """Pass the message of an InputError through a function, such as one that cuts out secrets."""
    try:
        yield
    except InputError as error:
        if (message := reword(str(error))) != str(error):
            raise InputError(message) from None
        raise


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that offers the nearest choice; empty if none."""
    near = nearest(word, choices)
    return f" Did you mean '{near}'?" if near else ""


def nearest(word: str, choices: Iterable[str]) -> str:
    """Return the choice that a word may be a misspelling of; empty if there is none."""
    spellings = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)
    return spellings[near[0]] if near else ""
