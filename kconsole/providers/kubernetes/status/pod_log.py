"""Reads the end of a container's log, and makes it fit to quote: plain text, without secrets."""

import re
from collections.abc import Collection, Iterable
from contextlib import aclosing, nullcontext, suppress
from typing import NamedTuple

from kconsole.model.body import Body
from kconsole.model.errors import ForbiddenError
from kconsole.model.likely_secrets import is_named_as_secret, without_credentials
from kconsole.model.masking import MIN_SECRET_LENGTH, decode_base64, redact, values_at
from kconsole.model.text import escape_controls, shortened
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.logs import LOST_LOG, request_log
from kconsole.providers.kubernetes.client.owners import inherited_secret_paths
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.graph.relations import refs_from
from kconsole.providers.kubernetes.kinds.secrets import marked_values, own_values
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import containers, items
from kconsole.providers.kubernetes.objects.gvk import SECRET_API

_SHOWN_CHARACTERS = 500
_READ_BYTES = 2**20
"""Of one line. It is far more than is shown, so that a secret is masked before it is cut."""
_TERMINAL_CODE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[ -/]*[0-~])")


class ContainerRun(NamedTuple):
    name: str
    is_previous: bool = False


async def read_tail(
    cluster: Cluster, pod: Body, run: ContainerRun, lines: int, seconds: int = 0
) -> list[str]:
    """Return a container's last log lines, without colours; with `seconds`, none older."""
    query = {
        "container": run.name,
        "tailLines": str(lines),
        "previous": str(run.is_previous).lower(),
    }
    if seconds:
        query["sinceSeconds"] = str(seconds)
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    batches = request_log(cluster.client, namespace, name, query, longest_line=_READ_BYTES)
    async with aclosing(batches):
        # The kubelet sends a LOST_LOG line in place of the log of a container that it removed.
        tail = [line async for batch in batches for line in batch if not line.startswith(LOST_LOG)]
    return [_TERMINAL_CODE.sub("", line.decode(errors="replace")) for line in tail]


async def secrets_of(cluster: Cluster, pod: Body, *, needs_all: bool = False) -> set[str]:
    """Collect the values to mask in a pod's log.

    Those are the values of variables with a name like PASSWORD, of the fields that it or its owners
    mark as secret, and of the Secrets that it reads. A forbidden Secret is skipped, or with
    `needs_all` raises ForbiddenError.
    """
    pod = {**pod, "apiVersion": "v1", "kind": "Pod"}
    values = {
        variable["value"]
        for _, container in containers(pod)
        for variable in items(container, "env")
        if variable.get("value") and is_named_as_secret((variable["name"],), by_parents=False)
    }
    values |= marked_values([pod]) | values_at(await inherited_secret_paths(cluster, pod), pod)
    for ref in set(refs_from(pod, Verb.READS)):
        if ref.kind == gvk.SECRET:
            with nullcontext() if needs_all else suppress(ForbiddenError):
                secret = await cluster.client.find(SECRET_API.path(ref.namespace, ref.name))
                values |= own_values(gvk.SECRET, secret)
    return values


def masked_for_display(lines: Iterable[str], secrets: Collection[str]) -> list[str]:
    """Mask a log's secrets and likely credentials, escape control codes, and cut long lines."""
    # The log's end may hold only some of the lines of a key or a file.
    texts = {text for secret in secrets for text in (secret, decode_base64(secret)) if text}
    parts = {part.strip() for text in texts for part in text.splitlines()}
    hidden = {*secrets, *(part for part in parts if len(part) >= MIN_SECRET_LENGTH)}
    plain = _TERMINAL_CODE.sub("", "\n".join(line.removesuffix("\r") for line in lines))
    masked = escape_controls(without_credentials(redact(plain, hidden)))
    return [shortened(line, _SHOWN_CHARACTERS) for line in masked.splitlines()]
