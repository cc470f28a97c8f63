"""Lists a cluster's apps and Helm's releases, with the health of their members.

An app of plain files lists its objects (members) in a ConfigMap, its inventory. Each revision of an
app or a Helm release is a Secret, its record.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.errors import ForbiddenError, RefusedError, TargetError
from kconsole.model.health import Health
from kconsole.model.release import AppListing, AppMember, InstalledApp, InstalledChart
from kconsole.model.state import Address, AppRef
from kconsole.providers.kubernetes.client.cluster import STRICTLY_METADATA, Cluster
from kconsole.providers.kubernetes.client.rest import JSON, QueryParams
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.graph.relations import controller_of
from kconsole.providers.kubernetes.kinds.listings import kind_of
from kconsole.providers.kubernetes.marks.app_marks import (
    ENVIRONMENT,
    ID,
    PART_OF,
    app_id_of,
    app_of_inventory,
    helm_release_of,
    is_app_record,
)
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import created
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind
from kconsole.providers.kubernetes.release.inventory import (
    Inventory,
    LastRun,
    Member,
    from_config_map,
)
from kconsole.providers.kubernetes.release.release_record import ReleaseRecord
from kconsole.providers.kubernetes.status.judge import health_of

_KINDS_THAT_SHOW_HEALTH = (
    gvk.DEPLOYMENT,
    gvk.STATEFUL_SET,
    gvk.DAEMON_SET,
    gvk.JOB,
    gvk.POD,
    gvk.PVC,
)
_MANAGED_BY_HELM_SELECTOR = "app.kubernetes.io/managed-by=Helm"
_REVISIONS_SELECTOR = "owner in (helm,kconsole)"
_STATUS_AND_HEALTH_BY_LAST_RUN = {
    LastRun.OK: ("deployed", Health.ready()),
    LastRun.FAILED: ("failed", Health.failed("its last run did not end well")),
    LastRun.UNFINISHED: ("unfinished", Health.progressing("a run is under way, or was killed")),
}

_ApiAndBodyByRef = dict[ObjectRef, tuple[APIResource, Body]]


class AppLister:
    """Makes one listing. It sends one request for each kind, however many apps there are."""

    def __init__(self, cluster: Cluster, scope: str) -> None:
        self._cluster = cluster
        self._namespace = scope  # Empty for all namespaces.
        self._request_slots = asyncio.Semaphore(16)  # Limits the requests in flight.
        self._unreadable_kinds: set[GroupKind] = set()

    async def listing(self, *, all_kinds: bool) -> AppListing:
        """List the apps of plain files, and then Helm's releases.

        Without `all_kinds`, only the kinds that show a Helm release's health are searched for its
        members.
        """
        plain_apps, records = await asyncio.gather(self._plain_apps(), self._latest_records())
        plain_records = {record.app: record for record in records if not record.is_helm}
        apps = [
            _with_latest_revision(app, plain_records.get(AppRef(app.name, app.namespace)))
            for app in plain_apps
        ]
        helm_records = {record.app: record for record in records if record.is_helm}
        apps += await self._helm_releases(helm_records, all_kinds=all_kinds)
        return AppListing(apps, sorted(kind.kind for kind in self._unreadable_kinds))

    async def _latest_records(self) -> list[ReleaseRecord]:
        """List each app's latest revision, by the labels of its Secret alone."""
        found = await self._list(
            gvk.SECRET_API, self._namespace, _REVISIONS_SELECTOR, STRICTLY_METADATA
        )
        records = sorted(
            filter(None, map(ReleaseRecord.of, found)), key=lambda record: record.number
        )
        return list({(record.app, record.is_helm): record for record in records}.values())

    async def _plain_apps(self) -> list[InstalledApp]:
        """List the apps made from plain files, by their inventory ConfigMaps, with their members.

        Inventories have the ApplySet label ID, and members the label PART_OF.
        """
        records = await self._list(gvk.CONFIG_MAP_API, self._namespace, ID, JSON)
        apps, inventories = [], []
        for record in filter(is_app_record, records):
            try:
                # A Helm release is listed by Helm's own record.
                if not (inventory := from_config_map(record)).helm_record:
                    inventories.append((inventory, created(record)))
            except RefusedError as error:
                verdict = Health.failed(str(error))
                apps.append(InstalledApp(*app_of_inventory(record), "unreadable", verdict))
        refs = (ref for inventory, _ in inventories for ref in inventory.members)
        # When listing all namespaces (""), one request for each kind covers them all.
        labelled = await self._list_labelled(
            {(ref.kind, self._namespace and ref.namespace) for ref in refs}, PART_OF
        )
        for inventory, since in inventories:
            members = tuple(self._members_of(inventory, labelled))
            status, verdict = _STATUS_AND_HEALTH_BY_LAST_RUN[inventory.last_run]
            apps.append(
                InstalledApp(inventory.name, inventory.namespace, status, verdict, since, members)
            )
        return apps

    def _members_of(self, inventory: Inventory, labelled: _ApiAndBodyByRef) -> Iterator[AppMember]:
        """Yield an app's members with their health, including those that have gone missing."""
        for ref, member in inventory.members.items():
            api, live = labelled.get(ref, (None, None))
            if api and live and app_id_of(live) == inventory.id:
                yield self._member(api, live)._replace(is_hook=member.hook)
            elif health := self._health_of_absent(ref, member):
                address = Address(self._cluster.name, *ref.kind, ref.namespace, ref.name)
                yield AppMember(address, health)

    def _health_of_absent(self, ref: ObjectRef, member: Member) -> Health | None:
        """Judge an app's member that was not found in the cluster.

        Return None where that is no fault: for a hook, a finished Job that its TTL may have
        removed, or an object with no recorded uid, which may not have been created yet.
        """
        if ref.kind in self._unreadable_kinds:
            return Health.not_waited("it cannot be read")
        if member.hook or member.finished or not member.uid:
            return None
        return Health.failed("it is missing, or no longer the app's")

    async def _helm_releases(
        self, latest: dict[AppRef, ReleaseRecord], *, all_kinds: bool
    ) -> list[InstalledApp]:
        """List Helm's releases, given their latest records, with the objects marked as theirs."""
        could_list_secrets = gvk.SECRET not in self._unreadable_kinds
        if could_list_secrets and not latest:
            return []
        apis = (await self._cluster.catalog()).preferred()
        # Kinds that the cluster makes by itself (`generated`) are no members of a release.
        listable = [
            api.group_kind for api in apis if "list" in api.verbs and not kind_of(api).generated
        ]
        kinds = listable if all_kinds else _KINDS_THAT_SHOW_HEALTH
        members: dict[AppRef, list[AppMember]] = defaultdict(list)
        labelled = await self._list_labelled(
            {(kind, self._namespace) for kind in kinds}, _MANAGED_BY_HELM_SELECTOR
        )
        for api, obj in labelled.values():
            # A ReplicaSet inherits its Deployment's marks.
            if (release := helm_release_of(obj)) and not controller_of(obj):
                members[release].append(self._member(api, obj))
        # Without the right to list Secrets, the members are all that shows a release.
        releases = list(latest if could_list_secrets else members)
        return [
            _helm_release(app, latest.get(app), members[app])
            for app in releases
            if self._namespace in ("", app.namespace)
            and not (app in latest and latest[app].status == "uninstalled")
        ]

    def _member(self, api: APIResource, obj: Body) -> AppMember:
        """Describe a live object as an app's member, with its health."""
        health = health_of(obj, api, self._cluster.ready_when)  # With the user's own rules.
        # For other built-in kinds, such as a Service, being ready does not show that it works.
        tells_health = api.group_kind in _KINDS_THAT_SHOW_HEALTH or not gvk.is_built_in(api.group)
        return AppMember(
            self._cluster.address_of(api, obj), health, created(obj), tells_health=tells_health
        )

    async def _list_labelled(
        self, places: set[tuple[GroupKind, str]], selector: str
    ) -> _ApiAndBodyByRef:
        """List what matches a label selector, for each kind and namespace.

        No Secret's values are read.
        """
        catalog = await self._cluster.catalog()
        wanted = [(api, namespace) for kind, namespace in places if (api := catalog.find(kind))]

        async def fetch(api: APIResource, namespace: str) -> list[Body]:
            """List one kind; of Secrets and ConfigMaps, only the metadata."""
            holds_values = api.group_kind in (gvk.SECRET, gvk.CONFIG_MAP)
            accept = STRICTLY_METADATA if holds_values else JSON
            return await self._list(api, namespace, selector, accept)

        lists = await asyncio.gather(*(fetch(api, namespace) for api, namespace in wanted))
        return {
            ObjectRef.of(obj): (api, obj)
            for (api, _), objects in zip(wanted, lists, strict=True)
            for obj in objects
        }

    async def _list(
        self, api: APIResource, namespace: str, selector: str, accept: str
    ) -> list[Body]:
        """List a kind by label selector, in the form that the `accept` header asks for.

        If that fails, note the kind as unreadable and return nothing. Only a failure to list the
        inventories themselves (by the label ID), other than a denial, is raised.
        """
        try:
            async with self._request_slots:
                return await self._cluster.objects(
                    api, namespace, {"labelSelector": selector}, accept
                )
        except TargetError as error:
            if selector == ID and not isinstance(error, ForbiddenError):
                raise
            self._unreadable_kinds.add(api.group_kind)
            return []


async def apps_of(cluster: Cluster, environment: str, namespaces: Collection[str]) -> list[AppRef]:
    """List the apps whose inventories name this environment.

    If the whole cluster may not be searched, only `namespaces` are.
    """

    async def listed(namespace: str) -> list[Body]:
        """List the metadata of the inventories in a namespace, or in all if it is empty."""
        query: QueryParams = {"labelSelector": ID}
        return await cluster.objects(gvk.CONFIG_MAP_API, namespace, query, STRICTLY_METADATA)

    try:
        inventories = await listed("")
    except ForbiddenError:
        inventories = [
            each
            for of_namespace in await asyncio.gather(*map(listed, namespaces))
            for each in of_namespace
        ]
    return [
        app_of_inventory(each)
        for each in inventories
        if dig(each, "metadata", "annotations", ENVIRONMENT) == environment
    ]


async def chart_of(cluster: Cluster, app: InstalledApp) -> InstalledChart:
    """Read an app's chart name and versions from its latest revision's Secret, or say why not.

    `may_pass` marks a failure that another try may not meet. An app has no revision number if
    Secrets could not be listed.
    """
    if not app.revision:
        return InstalledChart(problem="cannot list Secrets")
    name = ReleaseRecord(
        AppRef(app.name, app.namespace), app.is_helm, app.revision, app.status
    ).name
    try:
        secret = await cluster.client.get(gvk.SECRET_API.path(app.namespace, name))
    except ForbiddenError:
        return InstalledChart(problem="may not read Secrets")
    except TargetError:
        return InstalledChart(problem="could not be read", may_pass=True)
    record = await asyncio.to_thread(ReleaseRecord.of, secret)
    chart = dig(record and record.document, "chart", "metadata")
    if not isinstance(chart, dict):
        return InstalledChart(problem="damaged record")
    name, version, app_version = (str(chart.get(k, "")) for k in ("name", "version", "appVersion"))
    return InstalledChart(name, version, app_version)


def _helm_release(
    app: AppRef, record: ReleaseRecord | None, members: Sequence[AppMember]
) -> InstalledApp:
    """Describe a Helm release by its latest revision's Secret, which is None if unreadable."""
    status, verdict = (record.status if record else "") or "unknown", Health.ready()
    if status == "failed":
        verdict = Health.failed("its last run failed")
    elif status.startswith(("pending", "uninstalling")):
        verdict = Health.progressing(f"its record says {status}")
    since = created({"metadata": record.metadata}) if record else 0  # 0 stands for unknown.
    number = record.number if record else 0
    return InstalledApp(*app, status, verdict, since, tuple(members), is_helm=True, revision=number)


def _with_latest_revision(app: InstalledApp, latest: ReleaseRecord | None) -> InstalledApp:
    """Add an app's revision number. If that revision succeeded, clear a "failed" status."""
    failed_status, _ = _STATUS_AND_HEALTH_BY_LAST_RUN[LastRun.FAILED]
    if latest and latest.is_good and app.status == failed_status:
        # The failed run has since been undone, so the app is at a good revision again.
        status, verdict = _STATUS_AND_HEALTH_BY_LAST_RUN[LastRun.OK]
        app = replace(app, status=status, verdict=verdict)
    return replace(app, revision=latest.number if latest else 0)
