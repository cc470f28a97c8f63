"""Says which lists feed a scan, and how little of each is asked for."""

from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.client.cluster import STRICTLY_METADATA
from kconsole.providers.kubernetes.client.rest import JSON, QueryParams
from kconsole.providers.kubernetes.kinds.listings import kind_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import APIResource, Catalog, GroupKind, is_built_in
from kconsole.providers.kubernetes.problems.scanned import KEPT_WHOLE
from kconsole.providers.kubernetes.recording.declared import METADATA_ONLY_KINDS
from kconsole.providers.kubernetes.status.causes.events import NON_ROUTINE_EVENTS_SELECTOR
from kconsole.providers.kubernetes.status.judge import KINDS_WITH_SYMPTOMS

_SELDOM_BROKEN = {gvk.CRD, gvk.CSR, gvk.VOLUME_ATTACHMENT}
"""Not worth a watch."""
_READ_WHOLE = {
    *KINDS_WITH_SYMPTOMS - {gvk.CRD},
    *KEPT_WHOLE,
    *(gvk.CONFIG_MAP, gvk.ROLE_BINDING, gvk.CLUSTER_ROLE_BINDING, gvk.EVENT),
}
_ONLY_EXISTENCE_MATTERS = {
    *(gvk.SECRET, gvk.SERVICE_ACCOUNT, gvk.ROLE, gvk.CLUSTER_ROLE),
    *(gvk.STORAGE_CLASS, gvk.PRIORITY_CLASS, gvk.RUNTIME_CLASS, gvk.INGRESS_CLASS),
}
"""Kinds of which it is enough to know which objects exist."""
_FILTERS: dict[GroupKind, QueryParams] = {
    gvk.EVENT: {"fieldSelector": NON_ROUTINE_EVENTS_SELECTOR},
    # A Deployment answers for its ReplicaSets, of which it keeps ten.
    gvk.REPLICA_SET: {"labelSelector": "!pod-template-hash"},
}
_SKIPPED_KINDS = {
    GroupKind(group="", kind="Endpoints"),
    GroupKind("discovery.k8s.io", "EndpointSlice"),
}
"""A Service is judged by its selector and the pods."""


@value_class()
class ScannedList:
    """The list request for one kind, in one namespace or all, in a scan for problems."""

    api: APIResource
    namespace: str

    @property
    def key(self) -> tuple[GroupKind, str]:
        return self.api.group_kind, self.namespace

    @property
    def is_essential(self) -> bool:
        """Tell whether problems mostly lie in this kind, so that it is worth a watch.

        That is a built-in kind of which a scan needs the bodies, or to know which objects exist.
        """
        kind = self.api.group_kind
        is_needed = kind in _READ_WHOLE or kind in _ONLY_EXISTENCE_MATTERS
        return is_built_in(kind.group) and is_needed and kind not in _SELDOM_BROKEN

    @property
    def can_have_errors(self) -> bool:
        """Tell whether it is worth a watch (essential), and its status can show a fault."""
        return self.is_essential and self.api.group_kind in KINDS_WITH_SYMPTOMS

    @property
    def metadata_only(self) -> bool:
        """Tell whether a scan needs only metadata: of a built-in kind whose body it never reads."""
        return is_built_in(self.api.group) and self.api.group_kind not in _READ_WHOLE

    @property
    def accept(self) -> str:
        """Return the Accept header: for whole objects, or for their metadata alone."""
        return STRICTLY_METADATA if self.metadata_only else JSON

    @property
    def is_recorded(self) -> bool:
        """Tell whether the timeline of changes covers this kind: Node, or one that people write."""
        kind = self.api.group_kind
        return kind == gvk.NODE or not kind_of(self.api).generated

    @property
    def accept_to_record(self) -> str:
        """Return the Accept header to use while this list also feeds the timeline of changes.

        A recorded kind is then read whole, except Secrets and CRDs. Any other is read as usual.
        """
        return (
            JSON
            if self.is_recorded and self.api.group_kind not in METADATA_ONLY_KINDS
            else self.accept
        )

    @property
    def query(self) -> QueryParams:
        """Return the selector that leaves out the objects which a scan does not need, if any."""
        return _FILTERS.get(self.api.group_kind, {})

    @property
    def name(self) -> str:
        """Return the resource's name for a report: its plural, with its group if it is custom."""
        return self.api.plural + ("" if is_built_in(self.api.group) else f".{self.api.group}")


def sources_in(catalog: Catalog, namespace: str) -> list[ScannedList]:
    """Return a list for each served kind that can have or cause a problem."""
    return [
        ScannedList(api, namespace if api.namespaced else "")
        for api in catalog.preferred()
        if "list" in api.verbs and api.group_kind not in _SKIPPED_KINDS
        # Skip a kind that only the cluster generates, unless the scan reads its spec or status.
        if api.group_kind in _READ_WHOLE or not kind_of(api).generated
    ]
