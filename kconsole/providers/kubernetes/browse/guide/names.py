"""Knows which fields name something: another object, a key or port of it, or a part of this one.

A field is recognised by the last keys of its path, so a custom kind's pod template works too. A
`place` is the field in the editor's text, and `place.near(1, key)` reads its sibling. Choices map
each name to a hint. A NameQuery is for names that have to be read from the cluster.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from kconsole.model.body import Body, dig
from kconsole.model.field_guide import Choices, FieldPlace, NameQuery
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import containers, items
from kconsole.providers.kubernetes.objects.gvk import GroupKind

Names: TypeAlias = Callable[[FieldPlace], NameQuery | Choices]
_CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")


def _name_query(kind: GroupKind, place: FieldPlace, within: str = "") -> NameQuery:
    """Build the query for a kind's names, in the namespace beside the field, or the document's.

    With `within`, ask for the keys or ports of that object; for pods it is a label selector.
    """
    namespace = place.near(1, "namespace") or place.read(("metadata", "namespace")) or ""
    return NameQuery("k8s", *kind, str(namespace), within)


def _objects_of_kind(kind: GroupKind) -> Names:
    """Offer the names of the objects of a kind."""
    # A query for namespaces gets no namespace: that could be the very field being typed.
    is_namespace = kind == gvk.NAMESPACE
    return lambda place: NameQuery("k8s", *kind) if is_namespace else _name_query(kind, place)


def _keys_or_ports_of(kind: GroupKind, levels_up: int, name_field: str = "name") -> Names:
    """Offer the keys or ports of the object named by `name_field`, so many levels up."""

    def names(place: FieldPlace) -> NameQuery | Choices:
        """Ask for the keys or ports of the named object; offer nothing while it has no name."""
        name = place.near(levels_up, name_field)
        return _name_query(kind, place, name) if name and isinstance(name, str) else {}

    return names


def _of_the_kind_beside(*kinds: GroupKind) -> Names:
    """Offer the objects of whichever of these kinds the neighbouring `kind` field names."""

    def names(place: FieldPlace) -> NameQuery | Choices:
        """Ask for the objects of the kind beside the field; offer nothing for any other kind."""
        named = place.near(1, "kind")
        return next((_name_query(each, place) for each in kinds if each.kind == named), {})

    return names


def _maps(value: Any) -> Iterator[Body]:
    """Yield the maps in a list; nothing if the value is no list."""
    return (
        (each for each in value if isinstance(each, dict)) if isinstance(value, list) else iter(())
    )


def _container_depth(place: FieldPlace) -> int:
    """Return the length of the path to the container list that a field lies in; 0 if in none."""
    return next((n for n, step in enumerate(place.path, 1) if step in _CONTAINER_LISTS), 0)


def volumes(place: FieldPlace) -> Choices:
    """Name the volumes of the pod that a field lies in, each with its source."""
    # One step short of the list of containers is the pod spec.
    pod = place.path[: max(0, _container_depth(place) - 1)]
    found: dict[str | int, str] = {
        each["name"]: next((key for key in each if key != "name"), "")
        for each in _maps(place.read((*pod, "volumes")))
        if isinstance(each.get("name"), str)
    }
    for claim in _maps(place.read(("spec", "volumeClaimTemplates"))):
        if isinstance(name := dig(claim, "metadata", "name"), str):
            found[name] = "claim template"
    return found


def container_ports(place: FieldPlace) -> Choices:
    """List the ports of the container that a field lies in, by name and by number."""
    # One step past the list of containers is the container itself.
    ports, found = (*place.path[: _container_depth(place) + 1], "ports"), dict[str | int, str]()
    for index, _ in enumerate(_maps(place.read(ports))):
        name, number = (place.read((*ports, index, key)) for key in ("name", "containerPort"))
        if isinstance(name, str):
            found[name] = f"port {number}"
        if isinstance(number, int):
            found[number] = name if isinstance(name, str) else ""
    return found


def _ports_of_selected_pods(place: FieldPlace) -> NameQuery | Choices:
    """Offer the ports of the pods that a Service selects; nothing while it has no selector."""
    selector = place.read(("spec", "selector"))
    labels = ",".join(f"{k}={v}" for k, v in selector.items()) if isinstance(selector, dict) else ""
    # Given a label selector, a query for pods asks for their ports, and not their names.
    return _name_query(gvk.POD, place, labels) if labels else {}


def _keys(obj: Body) -> Choices:
    """Offer the keys of a ConfigMap or a Secret, each with a hint of where it is."""
    keys = (key for field in ("data", "binaryData") for key in obj.get(field) or ())
    return dict.fromkeys(keys, f"in {obj.get('metadata', {}).get('name')}")


def _ports(ports: list[Body], number_field: str) -> Choices:
    """Offer ports by name and by number, each with the other as its hint."""
    by_name: Choices = {
        each["name"]: f"port {each[number_field]}" for each in ports if "name" in each
    }
    return {**by_name, **{each[number_field]: each.get("name", "") for each in ports}}


NAMES_WITHIN: dict[GroupKind, Callable[[Body], Choices]] = {
    gvk.CONFIG_MAP: _keys,
    gvk.SECRET: _keys,
    gvk.SERVICE: lambda service: _ports(items(service, "spec", "ports"), "port"),
    gvk.POD: lambda pod: _ports(
        [port for _, each in containers(pod) for port in items(each, "ports")], "containerPort"
    ),
}
"""What a query's `within` asks for. For pods that is no name, but a label selector."""
_REFERENCES = {
    gvk.CONFIG_MAP: (
        "configMap.name",
        "configMapRef.name",
        "configMapKeyRef.name",
        "configMapName",
    ),
    gvk.SECRET: (
        *("secret.name", "secretRef.name", "secretKeyRef.name", "secretName"),
        *("imagePullSecrets.name", "certificateRefs.name"),
    ),
    gvk.SERVICE: ("service.name", "serviceName", "backendRefs.name"),
    gvk.SERVICE_ACCOUNT: ("serviceAccountName", "serviceAccount"),
    gvk.PVC: ("claimName",),
    gvk.PV: ("spec.volumeName",),
    gvk.STORAGE_CLASS: ("storageClassName",),
    gvk.INGRESS_CLASS: ("ingressClassName",),
    gvk.PRIORITY_CLASS: ("priorityClassName",),
    gvk.RUNTIME_CLASS: ("runtimeClassName",),
    gvk.GATEWAY: ("parentRefs.name",),
    GroupKind(gvk.GATEWAY.group, "GatewayClass"): ("gatewayClassName",),
    gvk.NODE: ("nodeName",),
    gvk.NAMESPACE: ("namespace",),
}
_NAMES_BY_PATH_END: dict[str, Names] = {
    **{path: _objects_of_kind(kind) for kind, paths in _REFERENCES.items() for path in paths},
    "configMapKeyRef.key": _keys_or_ports_of(gvk.CONFIG_MAP, 1),
    "configMap.items.key": _keys_or_ports_of(gvk.CONFIG_MAP, 3),
    "secretKeyRef.key": _keys_or_ports_of(gvk.SECRET, 1),
    "secretRef.key": _keys_or_ports_of(gvk.SECRET, 1),
    "secret.items.key": lambda place: (
        _keys_or_ports_of(gvk.SECRET, 3, "secretName")(place)
        or _keys_or_ports_of(gvk.SECRET, 3)(place)
    ),
    "service.port.name": _keys_or_ports_of(gvk.SERVICE, 2),
    "service.port.number": _keys_or_ports_of(gvk.SERVICE, 2),
    "backendRefs.port": _keys_or_ports_of(gvk.SERVICE, 1),
    "ports.targetPort": _ports_of_selected_pods,
    "roleRef.name": _of_the_kind_beside(gvk.ROLE, gvk.CLUSTER_ROLE),
    "roleRef.kind": lambda _: {"Role": "", "ClusterRole": ""},
    "subjects.name": _of_the_kind_beside(gvk.SERVICE_ACCOUNT),
    "subjects.kind": lambda _: {"ServiceAccount": "", "User": "", "Group": ""},
    "scaleTargetRef.name": _of_the_kind_beside(gvk.DEPLOYMENT, gvk.STATEFUL_SET),
    "volumeMounts.name": volumes,
    "volumeDevices.name": volumes,
    **dict.fromkeys(("httpGet.port", "tcpSocket.port", "grpc.port"), container_ports),
}


def names_for(keys: tuple[str, ...]) -> Names:
    """Return the function that lists a field's names, by the longest known end of its path."""
    ends = (".".join(keys[-length:]) for length in (3, 2, 1))
    return next(
        (_NAMES_BY_PATH_END[end] for end in ends if end in _NAMES_BY_PATH_END), lambda _: {}
    )
