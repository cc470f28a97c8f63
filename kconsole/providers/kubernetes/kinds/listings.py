"""Says how people name and browse each kind."""

from kconsole.model.body import Body, dig
from kconsole.model.resource import Kind
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.kinds.gitops import APPLICATION, FLUX_KINDS, syncs_by_itself
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind


@value_class()
class Listing:
    """How the console offers one kind."""

    section: str = ""
    """The sidebar's heading for it; empty to leave it out of the sidebar."""
    actions: tuple[str, ...] = ()
    """The ids of its row actions, beyond those that every kind has."""
    nicknames: tuple[str, ...] = ()
    """What k9s users type for it, beyond the server's short names."""
    title: str = ""


_ANY_KINDS_ACTIONS = ("label", "annotate", "who_can", "remove_finalizer", "versions")
_REACHING = ("logs", "previous_log", "forward", "reach")
_IN_A_CONTAINER = ("containers", "shell", "attach", "copy_from", "copy_to", "debug")
_SYNCING = ("suspend", "resume", "reconcile")
_POD_ACTIONS = ("image", "env", *_REACHING)
_ROLLOUT_ACTIONS = (*_POD_ACTIONS, "restart", "revisions")

LISTINGS: dict[GroupKind, Listing] = {
    gvk.DEPLOYMENT: Listing("Workloads", (*_ROLLOUT_ACTIONS, "pause", "resume"), ("dp",)),
    gvk.STATEFUL_SET: Listing("Workloads", _ROLLOUT_ACTIONS),
    gvk.DAEMON_SET: Listing("Workloads", _ROLLOUT_ACTIONS),
    gvk.DEPLOYMENT_CONFIG: Listing("Workloads", (*_POD_ACTIONS, "restart"), ("dc",)),
    gvk.JOB: Listing("Workloads", (*_REACHING, "run_again")),
    gvk.CRON_JOB: Listing("Workloads", ("image", "env", "run_now", "suspend", "resume")),
    gvk.POD: Listing("Workloads", ("image", *_REACHING, *_IN_A_CONTAINER, "force_delete")),
    gvk.HPA: Listing("Workloads", title="HPAs"),
    gvk.PDB: Listing("Workloads", title="PDBs"),
    gvk.REPLICA_SET: Listing(actions=_POD_ACTIONS),
    gvk.REPLICATION_CONTROLLER: Listing(actions=_POD_ACTIONS),
    gvk.SERVICE: Listing("Network", _REACHING),
    gvk.INGRESS: Listing("Network", ("reach",)),
    gvk.NETWORK_POLICY: Listing("Network", nicknames=("np",)),
    gvk.CONFIG_MAP: Listing("Config", ("copy_value",)),
    gvk.SECRET: Listing("Config", ("decode", "copy_value"), ("sec",)),
    gvk.PVC: Listing("Config", title="PVCs"),
    gvk.SERVICE_ACCOUNT: Listing("Config", ("rights",)),
    gvk.RESOURCE_QUOTA: Listing("Config", title="Quotas"),
    gvk.NAMESPACE: Listing("Cluster"),
    gvk.NODE: Listing("Cluster", ("cordon", "uncordon", "drain", "node_shell")),
    gvk.EVENT: Listing("Cluster"),
    gvk.CRD: Listing("Cluster", title="CRDs"),
    gvk.CLUSTER_ROLE: Listing(nicknames=("cr",)),
    gvk.CLUSTER_ROLE_BINDING: Listing(nicknames=("crb",)),
    gvk.ROLE_BINDING: Listing(nicknames=("rb",)),
    **dict.fromkeys(gvk.GATEWAY_ROUTES, Listing(actions=("reach",))),
    **dict.fromkeys((APPLICATION, *FLUX_KINDS), Listing(actions=_SYNCING)),
}
"""The common kinds, in the sidebar's order."""

_MADE_BY_KUBERNETES = {
    GroupKind(group, kind)
    for group, kinds in {
        "": ("Event", "Node", "ComponentStatus"),
        "events.k8s.io": ("Event",),
        "coordination.k8s.io": ("Lease", "LeaseCandidate"),
        "networking.k8s.io": ("IPAddress",),
        "apps": ("ControllerRevision",),
        "storage.k8s.io": ("CSINode", "VolumeAttachment", "CSIStorageCapacity"),
        "certificates.k8s.io": ("CertificateSigningRequest",),
        "resource.k8s.io": ("ResourceSlice",),
        gvk.METRICS_GROUP: ("PodMetrics", "NodeMetrics"),
    }.items()
    for kind in kinds
}
"""The kinds whose objects Kubernetes makes for itself."""


def kind_of(api: APIResource) -> Kind:
    """Describe an API resource to the console, with every name that kubectl accepts for it."""
    listing = LISTINGS.get(api.group_kind, Listing())  # What is set by hand for a well-known kind.
    names = (api.plural, api.kind.lower(), *api.short_names, *listing.nicknames)
    suffixes = ("", f".{api.group}", f".{api.version}.{api.group}") if api.group else ("",)
    scaling = ("scale",) if api.has_scale else ()
    return Kind(
        api.state_type,
        api.group,
        api.kind,
        api.plural,
        aliases=tuple(dict.fromkeys(name + suffix for suffix in suffixes for name in names)),
        scoped=api.namespaced,
        section=listing.section,  # Its heading in the sidebar.
        actions=frozenset((*listing.actions, *_ANY_KINDS_ACTIONS, *scaling)),
        title=listing.title or _plural_title(api),
        scope_title="NAMESPACE" if api.namespaced else "",
        is_custom=not (gvk.is_built_in(api.group) or api.group_kind in _MADE_BY_KUBERNETES),
        is_pod=api.group_kind == gvk.POD,
        is_event=api.group_kind == gvk.EVENT,
        is_scope=api.group_kind == gvk.NAMESPACE,  # A scope is what the console calls a namespace.
        # The cluster makes these itself, so that an export by pattern takes only hand-made ones.
        generated=api.group_kind in _MADE_BY_KUBERNETES or "create" not in api.verbs,
    )


def idle_actions(obj: Body) -> frozenset[str]:
    """Name the row actions that make no sense for an object now, as resume if it is not paused."""
    is_stopped = any(dig(obj, "spec", field) for field in ("paused", "suspend", "unschedulable"))
    if GroupKind.of(obj) == APPLICATION:
        is_stopped = not syncs_by_itself(obj)
    idle = {"pause", "suspend", "cordon"} if is_stopped else {"resume", "uncordon"}
    return frozenset(idle if dig(obj, "metadata", "finalizers") else {*idle, "remove_finalizer"})


def common_first(apis: list[APIResource]) -> list[APIResource]:
    """Sort the well-known kinds first, so that they win a name that another group uses too."""
    ranks = {kind: rank for rank, kind in enumerate(LISTINGS)}
    return sorted(apis, key=lambda api: ranks.get(api.group_kind, len(ranks)))


def _plural_title(api: APIResource) -> str:
    """Write a resource's plural in its kind's letter case: NetworkPolicies."""
    for stem in (api.kind, api.kind[:-1]):  # The plural may replace the last letter: y with ies.
        if api.plural.startswith(stem.lower()):
            return stem + api.plural[len(stem) :]
    return api.plural.capitalize()
