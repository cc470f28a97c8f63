"""Finds, at the end of a log, the line that says why a program fails."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from typing import NamedTuple


class Family(Enum):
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


CONNECTION_FAMILIES = (Family.UNKNOWN_HOST, Family.REFUSED, Family.NO_ANSWER)
DATABASE_FAMILIES = (Family.OUT_OF_CONNECTIONS, Family.READ_ONLY_DATABASE)
_FAMILIES = {
    family: re.compile(words, re.IGNORECASE)
    for family, words in {
        Family.OUT_OF_CONNECTIONS: r"too many (connections|clients)|max_(user_)?connections'? "
        r"(resource|reached|exceeded)|connection slots are reserved|max number of clients reached",
        Family.READ_ONLY_DATABASE: r"running with the --(super-)?read-only|read.only transaction"
        r"|against a read.only replica|not(writable)?primary|readonly database|read.only mode",
        Family.CREDENTIALS: r"access denied for user|authentication failed|login failed for"
        r"|\b(WRONGPASS|NOAUTH|ACCESS_REFUSED)\b|(invalid|bad) (password|credentials)"
        r"|401 unauthori[sz]ed|InvalidAccessKeyId|InvalidClientTokenId",
        Family.UNKNOWN_HOST: r"no such host|UnknownHost|ENOTFOUND|EAI_AGAIN|name resolution"
        r"|name or service not known|(not|n't|unable to|failed to) (resolve|translate) (host|addr)"
        r"|bad address '|host not found|DNS resolution failed|produced zero addresses",
        Family.PORT_IN_USE: r"address (already )?in use|EADDRINUSE|port \d+ \w+ already in use",
        Family.READ_ONLY_DISK: r"read-only file system|\bEROFS\b",
        Family.FULL_DISK: r"no space left on device|\bENOSPC\b|disk quota exceeded|disk (is )?full",
        Family.PERMISSION: r"permission denied|operation not permitted|\bEACCES\b"
        r"|AccessDenied|UnauthorizedAccess|is forbidden: User",
        Family.CERTIFICATE: r"x509: |PKIX path|certificate.verify.failed|certificate has expired",
        Family.FULL_HEAP: r"OutOfMemory(Error|Exception)|heap out of memory|^MemoryError",
        Family.ARCHITECTURE: r"exec format error",
        Family.REFUSED: r"connection refused|ECONNREFUSED|actively refused",
        Family.NO_ANSWER: r"i/o timeout|connect(ion)? timed out|ETIMEDOUT|no route to host"
        r"|communications link failure|(unable|failed|not possible) to connect"
        r"|(not|n't) connect to",
    }.items()
}
_INNER = re.compile(r"^\s*(Caused by: |---> |\[cause\]: )")
"""How Java, .NET and Node start the error that lies behind the one before."""
_THROWN = re.compile(
    rf"{_INNER.pattern}|^(panic|fatal error): "
    r"|^(Unhandled exception\. |Exception in thread \S+ |Uncaught )?[\w.$]*(Error|Exception)\b"
    r"( \[\w+\]| \(\w+\))?(: |$)"
)
_PYTHON_CHAIN = ("The above exception was the direct cause", "During handling of the above")
_STACK_FRAME = re.compile(r"^\s+(at |File \"|\.\.\. \d+ )|^\t|^goroutine \d|^exit status \d")
_ERROR_WORDS = re.compile(
    r"\b(errors?|fatal|panic|severe|emerg|fail(ed|ure)?|cannot|can't|unable|refused|denied)\b"
    r"(?!-)|Exception\b",
    re.IGNORECASE,
)
_TIME = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d) ")
_TEXT_FIELDS = ("message", "msg", "error", "err", "exception", "cause")
_LAST_WORDS = 8
"""A program that gives up says why within its last few lines, stack frames apart."""


class Finding(NamedTuple):
    """What a log's tail says."""

    line: str = ""
    """The line that best says why; its last one if none reads as an error."""
    family: Family | None = None
    errors: str = ""
    """All its lines that read as errors, in lower case: to be searched, and never shown."""

    def mentions(self, word: str) -> bool:
        """Tell whether an error names a host, or with a colon before it, a port."""
        before = "" if word.startswith(":") else r"(?<![\w-])"
        return re.search(rf"{before}{re.escape(word)}(?![\w-])", self.errors) is not None


def find_cause(lines: Sequence[str]) -> Finding:
    """Pick the innermost cause of the last error that was thrown, or else the last complaint."""
    texts = [part for each in lines for part in _text_of(each).splitlines() if part.strip()]
    texts = [text for text in texts if not _STACK_FRAME.match(text)]
    errors = [text for text in texts if _is_error(text)]
    exceptions, after = _last_thrown(texts)
    last_errors = [text for text in texts[after:][-_LAST_WORDS:] if _is_error(text)]
    candidates = [*exceptions, *reversed(last_errors)] or errors[-1:]
    line = next(filter(_family_of, candidates), None) or next(iter(candidates or texts[-1:]), "")
    if _THROWN.match(line) or line.startswith("Unhandled"):
        line = line.rpartition("---> ")[2]
    return Finding(line.strip(), _family_of(line), "\n".join(errors).lower())


def _last_thrown(texts: list[str]) -> tuple[list[str], int]:
    """Return a log's last chain of exceptions, innermost first, and the index of the line after.

    The chain is empty if there is none, or if the program has gone on to other errors since.
    """
    thrown = [number for number, text in enumerate(texts) if _THROWN.match(text)]
    if not thrown:
        return [], 0
    chain = [thrown.pop()]
    is_python = False
    while thrown:
        if texts[thrown[-1] + 1].startswith(_PYTHON_CHAIN):
            is_python = True
        elif is_python or not _INNER.match(texts[chain[-1]]):
            break
        chain.append(thrown.pop())
    # Python prints the innermost error first, and the others print it last.
    found = [texts[number] for number in (reversed(chain) if is_python else chain)]
    later = texts[chain[0] + 1 :]
    has_gone_on = len(later) > 3 * _LAST_WORDS and any(map(_is_error, later[-_LAST_WORDS:]))
    return [] if has_gone_on else found, chain[0] + 1


def _family_of(text: str) -> Family | None:
    """Return the known sort of error that a log line tells of; None if it matches none."""
    return next((family for family, words in _FAMILIES.items() if words.search(text)), None)


def _is_error(text: str) -> bool:
    return bool(_ERROR_WORDS.search(text) or _THROWN.match(text) or _family_of(text))


def _text_of(line: str) -> str:
    """Drop a line's time, and reduce a JSON record to its level, message and error."""
    line = _TIME.sub("", line)
    with suppress(ValueError, RecursionError):
        if line.startswith("{") and (record := json.loads(line)):
            level = record.get("level") or record.get("severity")
            parts = (record[key] for key in _TEXT_FIELDS if record.get(key))
            texts = [p.get("message", p) if isinstance(p, dict) else p for p in parts]
            named = [level] if isinstance(level, str) else []
            return ": ".join(map(str, (*named, *texts))) if texts else line
    return line
