"""What an object needs to exist before it, with nobody having to say so."""

from collections.abc import Hashable, Iterator

from kconsole.model.body import Body, dig
from kconsole.model.provider import Dependencies
from kconsole.model.state import State
from kconsole.providers.kubernetes.objects.fields import items, pod_spec_path, uses

_STAGES = {
    **dict.fromkeys(("Namespace", "Project", "CustomResourceDefinition"), 0),
    **dict.fromkeys(("PriorityClass", "RuntimeClass", "StorageClass", "IngressClass"), 1),
    **dict.fromkeys(("ResourceQuota", "LimitRange", "ServiceAccount", "Role", "ClusterRole"), 1),
    **dict.fromkeys(("RoleBinding", "ClusterRoleBinding", "ConfigMap", "Secret"), 2),
    **dict.fromkeys(("PersistentVolume", "PersistentVolumeClaim", "Service"), 3),
    **dict.fromkeys(("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"), 6),
    "APIService": 6,
}


def dependencies(state: State) -> Dependencies:
    address = state.address
    stage = _STAGES.get(address.kind, 4 if pod_spec_path(state.body) else 5)
    provides = {(address.kind, address.scope, address.name), *_provides(state, state.body)}
    needs = {("Namespace", "", address.scope), ("kind", address.group, address.kind)}
    return Dependencies(frozenset(provides), frozenset({*needs, *_needs(state, state.body)}), stage)


def _text(body: object, *path: str) -> str:
    return str(dig(body, *path, default=""))


def _provides(state: State, body: Body) -> Iterator[Hashable]:
    kind, namespace = state.address.kind, state.address.scope
    if kind == "CustomResourceDefinition":
        yield "kind", _text(body, "spec", "group"), _text(body, "spec", "names", "kind")
    elif kind == "Project":
        yield "Namespace", "", state.address.name
    elif kind in ("ResourceQuota", "LimitRange"):
        yield "limits", namespace
    elif kind == "HorizontalPodAutoscaler":
        target = dig(body, "spec", "scaleTargetRef")
        yield "autoscaler", namespace, _text(target, "kind"), _text(target, "name")
    elif kind in ("RoleBinding", "ClusterRoleBinding"):
        for subject in items(body, "subjects"):
            yield "rights", _text(subject, "namespace") or namespace, _text(subject, "name")
    elif pod_spec_path(body):
        yield "pods", namespace


def _needs(state: State, body: Body) -> Iterator[Hashable]:
    kind, namespace = state.address.kind, state.address.scope
    yield "autoscaler", namespace, kind, state.address.name
    if path := pod_spec_path(body):
        pod = dig(body, *path)
        account = _text(pod, "serviceAccountName") or "default"
        yield from ((used, namespace, name) for used, name in uses(body))
        yield from (("ServiceAccount", namespace, account), ("rights", namespace, account))
        yield "limits", namespace
        yield "PriorityClass", "", _text(pod, "priorityClassName")
        yield "RuntimeClass", "", _text(pod, "runtimeClassName")
    for claim in (body, *items(body, "spec", "volumeClaimTemplates")):
        yield "StorageClass", "", _text(claim, "spec", "storageClassName")
        yield "PersistentVolume", "", _text(claim, "spec", "volumeName")
    if role := _text(body, "roleRef", "kind"):
        yield role, namespace if role == "Role" else "", _text(body, "roleRef", "name")
    if kind == "Secret":
        # A token whose account is missing is deleted at once.
        owner = _text(body, "metadata", "annotations", "kubernetes.io/service-account.name")
        yield "ServiceAccount", namespace, owner
    # A webhook or an aggregated API with nothing behind it makes other requests fail.
    backends = [dig(hook, "clientConfig", "service") for hook in items(body, "webhooks")]
    for service in filter(None, [*backends, kind == "APIService" and dig(body, "spec", "service")]):
        yield "Service", _text(service, "namespace"), _text(service, "name")
        yield "pods", _text(service, "namespace")
