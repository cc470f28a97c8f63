"""Kinds as people name and browse them."""

from kconsole.model.resource import Kind
from kconsole.providers.kubernetes.client.discovery import NAMESPACE, APIResource

DEPLOYMENT_CONFIG = ("apps.openshift.io", "DeploymentConfig")
_PODS = frozenset({"image", "env", "logs"})
_ROLLING = _PODS | {"restart"}

# Section and verbs, in the order in which the console lists them.
COMMON: dict[tuple[str, str], tuple[str, frozenset[str]]] = {
    ("apps", "Deployment"): ("Workloads", _ROLLING | {"scale"}),
    ("apps", "StatefulSet"): ("Workloads", _ROLLING | {"scale"}),
    ("apps", "DaemonSet"): ("Workloads", _ROLLING),
    DEPLOYMENT_CONFIG: ("Workloads", _ROLLING | {"scale"}),
    ("batch", "Job"): ("Workloads", frozenset({"logs"})),
    ("batch", "CronJob"): ("Workloads", _PODS - {"logs"}),
    ("", "Pod"): ("Workloads", _PODS),
    ("apps", "ReplicaSet"): ("", _PODS | {"scale"}),
    ("", "ReplicationController"): ("", _PODS | {"scale"}),
    ("", "Service"): ("Network", frozenset()),
    ("networking.k8s.io", "Ingress"): ("Network", frozenset()),
    ("", "ConfigMap"): ("Config", frozenset()),
    ("", "Secret"): ("Config", frozenset()),
    ("", "PersistentVolumeClaim"): ("Config", frozenset()),
    ("", "ServiceAccount"): ("Config", frozenset()),
    ("", "Namespace"): ("Cluster", frozenset()),
    ("", "Node"): ("Cluster", frozenset()),
    ("", "Event"): ("Cluster", frozenset()),
    ("apiextensions.k8s.io", "CustomResourceDefinition"): ("Cluster", frozenset()),
}
# What k9s users type, and OpenShift's own.
_NICKNAMES = {
    "Deployment": ("dp",),
    "Secret": ("sec",),
    "DeploymentConfig": ("dc",),
    "ClusterRole": ("cr",),
    "ClusterRoleBinding": ("crb",),
    "RoleBinding": ("rb",),
    "NetworkPolicy": ("np",),
}
_TITLES = {"PersistentVolumeClaim": "Claims", "CustomResourceDefinition": "CRDs"}
_GENERATED = {
    "": {"Event", "Node", "ComponentStatus"},
    "events.k8s.io": {"Event"},
    "coordination.k8s.io": {"Lease", "LeaseCandidate"},
    "networking.k8s.io": {"IPAddress", "ServiceCIDR"},
    "apps": {"ControllerRevision"},
    "storage.k8s.io": {"CSINode", "VolumeAttachment", "CSIStorageCapacity"},
    "certificates.k8s.io": {"CertificateSigningRequest"},
    "resource.k8s.io": {"ResourceSlice"},
}


def kind_of(api: APIResource) -> Kind:
    section, verbs = COMMON.get(api.key, ("", frozenset()))
    names = (api.plural, api.kind.lower(), *api.short_names, *_NICKNAMES.get(api.kind, ()))
    suffixes = ("", f".{api.group}", f".{api.version}.{api.group}") if api.group else ("",)
    return Kind(
        api.type,
        api.group,
        api.kind,
        api.plural,
        tuple(dict.fromkeys(name + suffix for suffix in suffixes for name in names)),
        api.namespaced,
        section,
        verbs,
        title=_TITLES.get(api.kind) or _plural_title(api),
        scope_title="NAMESPACE" if api.namespaced else "",
        is_scope=api.key == NAMESPACE,
        generated=api.kind in _GENERATED.get(api.group, ()) or "create" not in api.verbs,
    )


def ranked(apis: list[APIResource]) -> list[APIResource]:
    """The common kinds first, so that they win a name that another group uses too."""
    ranks = {key: rank for rank, key in enumerate(COMMON)}
    return sorted(apis, key=lambda api: ranks.get(api.key, len(ranks)))


def _plural_title(api: APIResource) -> str:
    shared = len(api.kind) - (not api.plural.startswith(api.kind.lower()))
    if not api.plural.startswith(api.kind[:shared].lower()):
        return api.plural.capitalize()
    return api.kind[:shared] + api.plural[shared:]
