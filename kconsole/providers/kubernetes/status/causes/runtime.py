"""Reads the cause from the long errors of a pull, a mount or a container's start."""

import re
from typing import NamedTuple


class PullFailure(NamedTuple):
    cause: str
    is_registry_wide: bool = False
    """Whether any other pull from that registry would fail alike."""
    needs_credentials: bool = False


_PULL_FAILURES = {
    r"no such host|name resolution|name or service not known|lookup \S+.*(misbehaving|timeout)": (
        PullFailure("the registry's name does not resolve", is_registry_wide=True)
    ),
    r"connection refused": PullFailure(
        "the registry has refused the connection", is_registry_wide=True
    ),
    r"i/o timeout|no route to host|network is unreachable|handshake timeout": (
        PullFailure("the registry cannot be reached", is_registry_wide=True)
    ),
    r"x509: ": PullFailure(
        "the node does not accept the registry's certificate", is_registry_wide=True
    ),
    r"HTTP response to HTTPS client": PullFailure(
        "the registry does not speak TLS", is_registry_wide=True
    ),
    r"toomanyrequests|429 too many|rate limit": PullFailure(
        "the registry limits pulls", is_registry_wide=True
    ),
    r"does not exist or may require": PullFailure(
        "the repository does not exist, or the registry asks for credentials",
        needs_credentials=True,
    ),
    r"unauthori[sz]ed|authentication required|failed to authorize|denied\b|forbidden|basic auth": (
        PullFailure(
            "the registry asks for credentials", is_registry_wide=True, needs_credentials=True
        )
    ),
    r"no match for platform|no matching manifest": PullFailure(
        "it is not built for this node's architecture"
    ),
    r"no space left": PullFailure("the node's disk is full"),
    r"pull policy of Never": PullFailure("it is not on the node, and its pull policy is Never"),
    r"invalid reference format|couldn't parse image": PullFailure("its name is invalid"),
    r"not found|NotFound|manifest unknown|name unknown": PullFailure(
        "that image or tag does not exist"
    ),
}
_START_FAILURES = {
    r'exec: "(.+?)": (executable file not found|stat .*no such file)': (
        r"the executable \1 is not in the image"
    ),
    r'exec: "(.+?)": permission denied': r"it has no permission to execute \1",
    r"container init was OOM-killed|memory limit too low|[Mm]inimum memory limit": (
        "its memory limit is too low even to start"
    ),
    r"runAsNonRoot and image will run as root": "it has runAsNonRoot, and the image runs as root",
    r"runAsNonRoot and image has non-numeric user \((.*?)\)": (
        r"it has runAsNonRoot, and the image's user, \1, is not a number"
    ),
    r"hostPath type check failed: (.*)": r"on the node, \1",
    r'(?s)error mounting ".*?" to rootfs at "(.*?)".*: (.+?): unknown': (
        r"nothing can be mounted at \1: \2"
    ),
    r"failed to assign an IP address|no IP addresses available|failed to allocate for range": (
        "the node has no address left for it"
    ),
    r'Multi-Attach error for volume "(.*?)"': r"the volume \1 is still attached to another node",
    r'MountVolume.\w+ failed for volume "(.*?)" ?: (.{,200})$': r"the volume \1 fails to mount: \2",
    r"cni plugin not initialized|NetworkPluginNotReady": "the node's network plugin is not ready",
    r'lifecycle hook .* exited with (\d+).*message: "(.{,200}?)(\\n)?"$': r"it exits \1: \2",
}


def pull_failure(message: str) -> PullFailure | None:
    """Say why a pull has failed; None if the message does not tell."""
    # The image's own name, which is quoted again and again, may hold any word.
    text = re.sub(r'"[^"]*"', "", message)
    matching = (each for words, each in _PULL_FAILURES.items() if re.search(words, text, re.I))
    return next(matching, None)


def start_failure(message: str) -> str:
    """Say why a pod or a container does not start; empty if the message is of no known sort."""
    found = ((re.search(words, message), cause) for words, cause in _START_FAILURES.items())
    return next((match.expand(cause) for match, cause in found if match), "")


def registry_of(image: str) -> str:
    """Return the host that an image is pulled from."""
    host, has_path, _ = image.partition("/")
    return host if has_path and re.search(r"[.:]|^localhost$", host) else "docker.io"
