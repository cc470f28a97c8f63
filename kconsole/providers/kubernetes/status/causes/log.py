"""Finds, at the end of a log, the line that says why a program fails."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from typing import NamedTuple


class KnownError(Enum):
    """A sort of error that programs in any language have. The value says it in plain words."""

    OUT_OF_CONNECTIONS = "its database has too many connections"
    READ_ONLY_DATABASE = "its database is read-only"
    CREDENTIALS = "its credentials are refused"
    UNKNOWN_HOST = "a host name does not resolve"
    PORT_IN_USE = "its port is already in use"
    READ_ONLY_DISK = "it writes to a read-only file system"
    FULL_DISK = "its disk is full"
    PERMISSION = "it lacks a permission"
    CERTIFICATE = "it does not accept a certificate"
    FULL_HEAP = "its heap has run out of memory"
    ARCHITECTURE = "its image is built for another architecture"
    REFUSED = "a connection is refused"
    NO_ANSWER = "a connection gets no answer"


CONNECTION_ERRORS = (KnownError.UNKNOWN_HOST, KnownError.REFUSED, KnownError.NO_ANSWER)
DATABASE_ERRORS = (KnownError.OUT_OF_CONNECTIONS, KnownError.READ_ONLY_DATABASE)
_PATTERN_BY_ERROR = {
    known_error: re.compile(words, re.IGNORECASE)
    for known_error, words in {
        KnownError.OUT_OF_CONNECTIONS: r"too many (connections|clients)|max_(user_)?connections'? "
        r"(resource|reached|exceeded)|connection slots are reserved|max number of clients reached",
        KnownError.READ_ONLY_DATABASE: r"running with the --(super-)?read-only"
        r"|read.only transaction|against a read.only replica|not(writable)?primary"
        r"|readonly database|read.only mode",
        KnownError.CREDENTIALS: r"access denied for user|authentication failed|login failed for"
        r"|\b(WRONGPASS|NOAUTH|ACCESS_REFUSED)\b|(invalid|bad) (password|credentials)"
        r"|401 unauthori[sz]ed|InvalidAccessKeyId|InvalidClientTokenId",
        KnownError.UNKNOWN_HOST: r"no such host|UnknownHost|ENOTFOUND|EAI_AGAIN|name resolution"
        r"|name or service not known|(not|n't|unable to|failed to) (resolve|translate) (host|addr)"
        r"|bad address '|host not found|DNS resolution failed|produced zero addresses",
        KnownError.PORT_IN_USE: r"address (already )?in use|EADDRINUSE|port \d+ \w+ already in use",
        KnownError.READ_ONLY_DISK: r"read-only file system|\bEROFS\b",
        KnownError.FULL_DISK: r"no space left on device|\bENOSPC\b"
        r"|disk quota exceeded|disk (is )?full",
        KnownError.PERMISSION: r"permission denied|operation not permitted|\bEACCES\b"
        r"|AccessDenied|UnauthorizedAccess|is forbidden: User",
        KnownError.CERTIFICATE: r"x509: |PKIX path|certificate.verify.failed"
        r"|certificate has expired",
        KnownError.FULL_HEAP: r"OutOfMemory(Error|Exception)|heap out of memory|^MemoryError",
        KnownError.ARCHITECTURE: r"exec format error",
        KnownError.REFUSED: r"connection refused|ECONNREFUSED|actively refused",
        KnownError.NO_ANSWER: r"i/o timeout|connect(ion)? timed out|ETIMEDOUT|no route to host"
        r"|communications link failure|(unable|failed|not possible) to connect"
        r"|(not|n't) connect to",
    }.items()
}
_CAUSED_BY = re.compile(r"^\s*(Caused by: |---> |\[cause\]: )")
"""How Java, .NET and Node start the error that lies behind the one before."""
_EXCEPTION_LINE = re.compile(
    rf"{_CAUSED_BY.pattern}|^(panic|fatal error): "
    r"|^(Unhandled exception\. |Exception in thread \S+ |Uncaught )?[\w.$]*(Error|Exception)\b"
    r"( \[\w+\]| \(\w+\))?(: |$)"
)
_PYTHON_CHAIN_LINKS = ("The above exception was the direct cause", "During handling of the above")
_STACK_FRAME = re.compile(r"^\s+(at |File \"|\.\.\. \d+ )|^\t|^goroutine \d|^exit status \d")
_ERROR_WORDS = re.compile(
    r"\b(errors?|fatal|panic|severe|emerg|fail(ed|ure)?|cannot|can't|unable|refused|denied)\b"
    r"(?!-)|Exception\b",
    re.IGNORECASE,
)
_LEADING_TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d) ")
_TEXT_FIELDS = ("message", "msg", "error", "err", "exception", "cause")
_LAST_LINES = 8
"""A program that gives up says why within its last few lines, stack frames apart."""


class LogFinding(NamedTuple):
    """What a log's tail says."""

    line: str = ""
    """The line that best says why; its last one if none reads as an error."""
    known_error: KnownError | None = None
    errors: str = ""
    """All its lines that read as errors, in lower case: to be searched, and never shown."""

    def mentions(self, word: str) -> bool:
        """Tell whether the log's errors have a whole word: a host, or a port written as `:5432`."""
        before = "" if word.startswith(":") else r"(?<![\w-])"
        return re.search(rf"{before}{re.escape(word)}(?![\w-])", self.errors) is not None


def find_cause(lines: Sequence[str]) -> LogFinding:
    """Pick the line that best says why a program fails, from the end of its log.

    The candidates are the last chain of exceptions, innermost first, and then the last errors. One
    of a known sort, such as a refused connection, wins. With no error, the last line is taken.
    """
    texts = [part for each in lines for part in _message_of_line(each).splitlines() if part.strip()]
    texts = [text for text in texts if not _STACK_FRAME.match(text)]
    errors = [text for text in texts if _is_error(text)]
    exceptions, index_after_chain = _last_exception_chain(texts)
    last_errors = [text for text in texts[index_after_chain:][-_LAST_LINES:] if _is_error(text)]
    candidates = [*exceptions, *reversed(last_errors)] or errors[-1:]
    fallback = next(iter(candidates or texts[-1:]), "")
    line = next(filter(_known_error_in, candidates), fallback)
    if _EXCEPTION_LINE.match(line) or line.startswith("Unhandled"):
        line = line.rpartition("---> ")[2]  # .NET puts inner exceptions on the same line.
    text_to_search = "\n".join(errors).lower()
    return LogFinding(line.strip(), _known_error_in(line), text_to_search)


def _last_exception_chain(texts: list[str]) -> tuple[list[str], int]:
    """Return a log's last chain of exceptions, innermost first, and the index of the line after.

    The chain is empty if there is none, or if the program has gone on to other errors since.
    """
    thrown = [number for number, text in enumerate(texts) if _EXCEPTION_LINE.match(text)]
    if not thrown:
        return [], 0
    chain = [thrown.pop()]  # Line numbers, from the log's last exception backwards.
    is_python = False
    # Walk back while the log links each exception to the one before. Python does so on the line
    # after the earlier one, and other languages by starting the later one like "Caused by:".
    while thrown:
        line_after_earlier, later_exception = texts[thrown[-1] + 1], texts[chain[-1]]
        if line_after_earlier.startswith(_PYTHON_CHAIN_LINKS):
            is_python = True
        elif is_python or not _CAUSED_BY.match(later_exception):
            break
        chain.append(thrown.pop())
    # Python prints the innermost error first, and the others print it last.
    found = [texts[number] for number in (reversed(chain) if is_python else chain)]
    later = texts[chain[0] + 1 :]
    # It has gone on if much was logged afterwards, and the last few lines hold an error.
    has_gone_on = len(later) > 3 * _LAST_LINES and any(map(_is_error, later[-_LAST_LINES:]))
    return [] if has_gone_on else found, chain[0] + 1


def _known_error_in(text: str) -> KnownError | None:
    """Return the known sort of error that a log line tells of; None if it matches none."""
    return next(
        (known_error for known_error, words in _PATTERN_BY_ERROR.items() if words.search(text)),
        None,
    )


def _is_error(text: str) -> bool:
    return bool(_ERROR_WORDS.search(text) or _EXCEPTION_LINE.match(text) or _known_error_in(text))


def _message_of_line(line: str) -> str:
    """Drop a line's time, and reduce a JSON record to its level, message and error."""
    line = _LEADING_TIMESTAMP.sub("", line)
    with suppress(ValueError, RecursionError):
        if line.startswith("{") and (record := json.loads(line)):
            level = record.get("level") or record.get("severity")
            parts = (record[key] for key in _TEXT_FIELDS if record.get(key))
            texts = [p.get("message", p) if isinstance(p, dict) else p for p in parts]
            named = [level] if isinstance(level, str) else []
            return ": ".join(map(str, (*named, *texts))) if texts else line
    return line
