"""Says in plain words why a log, a shell or a forward could not be had."""

import re
from contextlib import suppress

from kconsole.model.body import dig
from kconsole.model.errors import TargetError
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.client.reviews import SelfReviews
from kconsole.providers.kubernetes.kinds.rbac import Right
from kconsole.providers.kubernetes.objects.gvk import POD_API

_CREATE_IS_NEEDED_FROM = (1, 35)
# The API server passes on Go's own error, and has no reason or field for it.
_DIALLING_THE_KUBELET = re.compile(
    r'(?:error dialing backend|"https://[^"/]+/(?:containerLogs|exec|attach|portForward)/[^"]*"): '
    r"(?:dial tcp \S+ )?(?:connect: )?(.+)"
)


async def missing_verbs(client: Client, pod: Address, subresource: str) -> str:
    """Say which RBAC verbs the user lacks for a WebSocket to a pod; empty if none is known.

    A WebSocket needs `get` on the subresource, and from Kubernetes 1.35 `create` too.
    """
    version: list[str] = []
    with suppress(TargetError):
        version = re.findall(r"\d+", (await client.get("/version")).get("gitVersion", ""))
    needs_create = tuple(map(int, version[:2])) >= _CREATE_IS_NEEDED_FROM
    reviews, resource = SelfReviews(client), f"pods/{subresource}"
    missing = [
        f"'{verb}'"
        for verb in (("get", "create") if needs_create else ("get",))
        if await reviews.is_denied(
            Right(verb, group="", resource=resource, name=pod.name), pod.scope
        )
    ]
    if not missing:
        return ""
    verbs = f"verbs {' and '.join(missing)}" if len(missing) > 1 else f"verb {missing[0]}"
    if needs_create:
        return f"kconsole needs the {verbs} on {resource}. From 1.35, it takes 'get' and 'create'."
    return f"kconsole needs the {verbs} on {resource}, where kubectl uses 'create'."


async def raise_if_kubelet_is_unreachable(client: Client, pod: Address, error: TargetError) -> None:
    """Raise a TargetError that names the pod's node, if an error says that it cannot be reached."""
    if not (cause := why_kubelet_is_unreachable(error)):
        return
    node = ""
    with suppress(TargetError):
        node = dig(await client.find(POD_API.path(pod.scope, pod.name)), "spec", "nodeName")
    where = f"the node {node}" if node else f"the node of the pod {pod.name}"
    raise TargetError(f"The kubelet on {where} cannot be reached: {cause}.") from error


def why_kubelet_is_unreachable(error: TargetError) -> str:
    """Return what became of the API server's connection to a kubelet; empty for another error."""
    found = _DIALLING_THE_KUBELET.search(str(error))
    if found is None:
        return ""
    is_closed = found[1].endswith(("EOF", "connection reset by peer"))
    return "the connection was closed" if is_closed else found[1].rstrip(".")


def forward_failure(message: str, pod: str, port: str) -> str:
    """Shorten a container runtime's error about a forward, whose cause is at its end."""
    if "connection refused" in message.lower():
        return f"Nothing listens on localhost:{port} in the pod {pod}."
    cause = message.strip().rpartition(": ")[2]
    return f"The connection to port {port} of the pod {pod} failed: {cause}."
