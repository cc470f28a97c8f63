"""Exports a cluster's objects, and says what a snapshot of them lacks or cannot bring back."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress

from kconsole.model.body import Body, dig, has_path, without
from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.masking import WITHHELD, values_at
from kconsole.model.resource import Caveat, Exported, Query, Resource, TargetWarning, Unreadable
from kconsole.model.state import State, Syntax
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.export.export import VOLUME_NAME, for_restore
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.relations import controller_of, refs_from
from kconsole.providers.kubernetes.kinds.secrets import annotate_secret_paths, with_secrets_withheld
from kconsole.providers.kubernetes.marks.app_marks import MEMBER_LABEL
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import has_finished
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind, is_built_in
from kconsole.providers.kubernetes.objects.selectors import name_selector
from kconsole.providers.kubernetes.ownership import origin
from kconsole.providers.kubernetes.ownership.desired import IDEM_DEFAULTS
from kconsole.providers.kubernetes.ownership.managed_fields import managing_tool

_NEEDS_CRDS = "Needs CRDs that are not in the snapshot"
_VALUES_WITHHELD = "Cannot be made again from this, as only --show-secrets exports secret values"
_REFERS_TO = "Refers to what is not in the snapshot"
_SERVICE_ACCOUNT_API = APIResource("", "v1", "ServiceAccount", "serviceaccounts", namespaced=True)
_IN_EVERY_CLUSTER = {
    gvk.SERVICE_ACCOUNT: ("default",),
    gvk.CONFIG_MAP: ("kube-root-ca.crt",),
    gvk.CLUSTER_ROLE: ("cluster-admin", "admin", "edit", "view"),
    gvk.PRIORITY_CLASS: ("system-cluster-critical", "system-node-critical"),
}


async def check_namespace(cluster: Cluster, name: str) -> None:
    """Raise TargetError if a namespace does not exist: its lists would succeed, and be empty.

    If the Namespace may not be read, look for an object that Kubernetes puts in every namespace.
    """
    for path in (
        gvk.NAMESPACE_API.path(name=name),
        gvk.CONFIG_MAP_API.path(name, "kube-root-ca.crt"),
        _SERVICE_ACCOUNT_API.path(name, "default"),
    ):
        with suppress(ForbiddenError):
            if await cluster.client.find(path) is None:
                raise TargetError(f"The namespace '{name}' does not exist.")
            return


def state_type_pattern(api_version: str) -> str:
    """Return the pattern for the state types of an API's group, such as k8s.apps.*."""
    group = api_version.rpartition("/")[0]
    # Types may spell a group differently, so take it from a made-up type: k8s.GROUP.v1.any.
    group_in_types = gvk.state_type(group, version="v1", kind="Any").split(".")[1]
    return f"k8s.{group_in_types}.*"


async def list_objects(
    cluster: Cluster, api: APIResource, query: Query
) -> AsyncGenerator[Body | Caveat | Unreadable | TargetWarning]:
    """Yield a kind's objects for a snapshot, and a caveat for each one left out that may matter.

    `from_pattern` means that a wildcard matched the kind. If Kubernetes usually makes that kind's
    objects (`generated`), only hand-made ones are looked for, and Events are skipped altogether.
    """
    rarely_hand_made = query.from_pattern and query.kind.generated
    if rarely_hand_made and (api.kind == gvk.EVENT.kind or "create" not in api.verbs):
        return
    fields = name_selector(query.name) if query.name else query.fields
    params, found_any = {"labelSelector": query.labels, "fieldSelector": fields}, False
    warnings: list[str] = []
    try:
        async for page, _ in cluster.pages(api, query.scope, params, warn=warnings.extend):
            found_any |= bool(page)
            for obj in page:
                if not (reason := origin.why_left_out(obj, rarely_hand_made=rarely_hand_made)):
                    yield obj
                elif query.name or origin.may_be_missed(obj):
                    yield Caveat(f"Left out, as {reason}", _kind_and_name(ObjectRef.of(obj)))
    except ForbiddenError as error:
        if not rarely_hand_made:
            raise
        yield Caveat("Not searched for hand-made objects, as you may not list them", api.plural)
        # An unreadable list fails the export, unless it is `minor`.
        yield Unreadable(f"{query.kind.type}: {error}", minor=True)
    # The server's warnings, such as of a deprecation, matter only for a kind that has objects.
    for text in dict.fromkeys(warnings) if found_any else ():
        yield TargetWarning(text)
    if query.name and not (found_any or query.from_pattern):
        yield Unreadable(f"{api.kind.lower()} {query.name} was not found")


async def snapshot_body(
    cluster: Cluster, resource: Resource, syntax: Syntax, *, reveal: bool
) -> Body:
    """Build the manifest that creates an object again; secrets are withheld unless revealed.

    How a claim is restored depends on whether its PersistentVolume outlives it.
    """
    kind, volume = GroupKind.at(resource.address), None
    if kind == gvk.PVC and (name := dig(resource.body, *VOLUME_NAME)):
        with suppress(ForbiddenError):  # Then the volume's name is all that there is to go by.
            volume = await cluster.client.find(gvk.PV_API.path(name=name))
    lasts = volume is not None and origin.outlives_its_claim(volume)
    body = for_restore(resource.body, resource.live, volume_lasts=lasts)
    body = dict(without(body, MEMBER_LABEL, tidy=True))  # A copy belongs to no applied app.
    if syntax is Syntax.IDEM:
        # Idem's file syntax has defaults of its own. Null keeps them off unset fields.
        body = body | {key: None for key in IDEM_DEFAULTS.get(kind, {}) if key not in body}
    if reveal:
        return body
    # An annotation lists the secret fields, so that kconsole masks them in the copy too.
    return with_secrets_withheld(annotate_secret_paths(body, resource.secret_paths))


def with_caveats(state: State, body: Body, resource: Resource) -> Exported:
    """Pair an object's exported state with what to know before restoring it.

    `needs` names the objects and CRDs that it depends on; each is reported only if the snapshot
    lacks it. `caveats` says how the restored object will differ.
    """
    ref = ObjectRef.at(resource.address)
    targets = [*refs_from(body), *refs_from(resource.body, Verb.OWNED_BY)]
    needs = [
        Caveat(_REFERS_TO, _kind_and_name(each))
        for each in targets
        if not _is_in_every_cluster(each)
    ]
    if not is_built_in(ref.kind.group):
        needs.append(Caveat(_NEEDS_CRDS, f"{resource.kind.plural}.{ref.kind.group}"))
    label = _kind_and_name(ref)
    caveats = [Caveat(text, label) for text in _differences_once_restored(body, resource.live)]
    if WITHHELD in values_at(resource.secret_paths, body):
        caveats.append(Caveat(_VALUES_WITHHELD, label))
    # The subject is what other objects' needs call this one.
    return Exported(state, ref.name if ref.kind == gvk.CRD else label, needs, caveats)


def _differences_once_restored(body: Body, live: Body) -> Iterator[str]:
    """Yield a sentence for each way in which a restored object will differ from the live one."""
    kind = GroupKind.of(body)
    if kind == gvk.PVC and has_path(live, VOLUME_NAME) and not has_path(body, VOLUME_NAME):
        has_source = has_path(body, ("spec", "dataSourceRef"))
        content = "as a new copy of its data source" if has_source else "empty"
        yield f"Comes back {content}, on another volume, as a snapshot holds no volume's data"
    if kind == gvk.JOB and has_finished(live):
        yield "Finished, so comes back suspended and does not run again"
    if kind == gvk.POD and has_finished(live):
        yield "Finished, and runs again if it is restored"
    if kind == gvk.POD and has_path(live, ("spec", "ephemeralContainers")):
        yield "Comes back without its ephemeral containers"
    if kind == gvk.SECRET and live.get("type") == origin.TOKEN_TYPE:
        yield "Comes back with a new token"
    if kind == gvk.CSR and has_path(live, ("status", "conditions")):
        yield "Comes back as a new request, not yet approved or denied"
    if controller_of(live) and kind != gvk.PVC:
        yield "Comes back without its controller"
    elif tool := managing_tool(live):
        yield f"Comes back as kconsole's, so the next run of {tool} may conflict"


def _is_in_every_cluster(ref: ObjectRef) -> bool:
    return ref.name in _IN_EVERY_CLUSTER.get(ref.kind, ()) or ref.name.startswith("system:")


def _kind_and_name(ref: ObjectRef) -> str:
    name = f"{ref.namespace}/{ref.name}" if ref.namespace else ref.name
    return f"{ref.kind.kind.lower()} {name}"
