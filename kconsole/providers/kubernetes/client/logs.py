"""Requests a container's log. Whatever follows or quotes a log reads it through here."""

from collections.abc import AsyncGenerator

from kconsole.providers.kubernetes.client.rest import Client, QueryParams
from kconsole.providers.kubernetes.objects.gvk import POD_API

LOST_LOG = b"unable to retrieve container logs"
"""The kubelet sends a line that starts so as the log of a run whose container it has removed."""
_SILENCE_SECONDS = 300
"""After so long without a byte, a connection is taken to have died."""


def request_log(
    client: Client, namespace: str, pod: str, query: QueryParams, *, longest_line: int
) -> AsyncGenerator[list[bytes]]:
    """Stream a pod's log in batches of lines. The query names the container, and what to read."""
    path = f"{POD_API.path(namespace, pod)}/log"
    # After so much silence, the connection counts as dead.
    return client.lines(path, query, accept="*/*", silence=_SILENCE_SECONDS, longest=longest_line)
