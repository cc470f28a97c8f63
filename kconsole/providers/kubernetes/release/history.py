"""Reads what a cluster keeps of one app: its inventory and its revisions.

The inventory is a ConfigMap that lists the app's objects. Each revision is a Secret, as in Helm.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

from kconsole.model.body import Body, dig
from kconsole.model.chart import ReleasedObject
from kconsole.model.errors import ForbiddenError, InputError, RefusedError
from kconsole.model.state import AppRef
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.kinds.secrets import marked_values
from kconsole.providers.kubernetes.marks.hooks import is_helm_hook
from kconsole.providers.kubernetes.objects.gvk import Catalog, GroupKind
from kconsole.providers.kubernetes.release.inventory import Inventory, Member
from kconsole.providers.kubernetes.release.inventory_store import read_inventory
from kconsole.providers.kubernetes.release.record_store import RecordStore
from kconsole.providers.kubernetes.release.release_record import ReleaseRecord, RevisionStatus


@value_class()
class AppHistory:
    """What a cluster keeps of one app: its inventory, and the records of its revisions."""

    inventory: Inventory
    is_helm: bool
    records: Sequence[ReleaseRecord] = ()
    """Its own, the oldest first. Those from the last good one on have their documents."""
    helm_predecessor: ReleaseRecord | None = None
    """For plain files, the latest revision of a Helm release of the same name."""
    why_no_records: str = ""

    @property
    def app(self) -> AppRef:
        return AppRef(self.inventory.name, self.inventory.namespace)

    @property
    def latest(self) -> ReleaseRecord | None:
        return self.records[-1] if self.records else None

    @property
    def latest_number(self) -> int:
        """Return the number of the latest revision; 0 if there is none."""
        return self.latest.number if self.latest else 0

    @property
    def since_last_good(self) -> list[ReleaseRecord]:
        """Return the revisions from the last deployed one on, but none up to an uninstall."""
        return _since_last_good(self.records)

    @property
    def last_good_document(self) -> Body:
        """Return the last deployed revision's record, else the first's since any uninstall."""
        return self.since_last_good[0].document if self.since_last_good else {}

    @property
    def document_to_upgrade(self) -> Body:
        """Return the record whose values an upgrade keeps; empty if the app is not there.

        As in Helm, it is the deployed revision's, or else the latest's. None is deployed after a
        delete or a rollback of Helm's has failed, or if no run has ever succeeded.
        """
        recent = self.since_last_good
        deployed = [each for each in recent if each.status == RevisionStatus.DEPLOYED]
        return (deployed or recent)[-1].document if recent else {}

    @property
    def last_good_objects(self) -> Sequence[ReleasedObject]:
        """Return the last deployed revision's objects, else the first's since any uninstall."""
        return self.since_last_good[0].objects if self.since_last_good else ()

    @property
    def is_installed(self) -> bool:
        """Tell whether the records alone make the next release an upgrade, and not an install.

        A Helm release needs a revision that succeeded, or one that Helm itself made (not
        `is_ours`). An app of plain files needs a run that ended well, or a Helm release of the same
        name that it takes over.
        """
        has_had_revisions = self.records or self.inventory.helm_record
        if self.is_helm and has_had_revisions:
            return any(record.is_good or not record.is_ours for record in self.since_last_good)
        return self.inventory.installed or self.helm_predecessor is not None

    @property
    def exists(self) -> bool:
        """Tell whether the app has an inventory ConfigMap, or a revision since any uninstall."""
        # `version` is that ConfigMap's resourceVersion, and so is empty if there is none.
        return bool(self.inventory.version or self.since_last_good)

    def members(self, catalog: Catalog) -> dict[ObjectRef, Member]:
        """Return the app's objects: those that its inventory lists, and those that Helm has added.

        Helm's are read from the revisions since the last deployed one, hooks apart, and get a blank
        entry. A revision is skipped if kconsole made it (`is_ours`) and the inventory belongs to
        this Helm release (`helm_record`), since the inventory then has its objects already.
        """
        members = dict(self.inventory.members)
        for record in self.since_last_good if self.is_helm else ():
            is_in_inventory = record.is_ours and self.inventory.helm_record
            if not is_in_inventory:
                bodies = (each.body for each in self.with_namespaces(record.objects, catalog))
                members |= {ObjectRef.of(b): Member() for b in bodies if not is_helm_hook(b)}
        return members

    def secrets_in(self, *records: ReleaseRecord) -> frozenset[str]:
        """Collect the values that came from encrypted files, in these and the recent revisions.

        They are among a chart's values (`config`), at the paths that the inventory lists, and in
        the fields that an object's `kconsole/secret-fields` annotation names.
        """
        secrets: set[str] = set()
        for record in (*records, *self.since_last_good):
            values = (dig(record.document, "config", *at) for at in self.inventory.secret_values)
            # A number, such as a PIN, may be a secret too. A boolean tells too little to be one.
            secrets.update(str(value) for value in values if type(value) in (str, int, float))
            with suppress(InputError):  # The revision's manifests may be unreadable.
                secrets |= marked_values(each.body for each in record.objects)
        return frozenset(secrets)

    def with_namespaces(
        self, objects: Iterable[ReleasedObject], catalog: Catalog
    ) -> list[ReleasedObject]:
        """Give each namespaced object that names no namespace the app's own."""
        return [
            each._replace(body=with_namespace(each.body, self.app, catalog)) for each in objects
        ]


def with_namespace(body: Body, app: AppRef, catalog: Catalog) -> Body:
    """Give a manifest the app's namespace if it names none; remove it if the kind has none."""
    api, metadata = catalog.find(GroupKind.of(body)), dig(body, "metadata", default={})
    namespace = metadata.get("namespace") or app.namespace
    rest = {key: value for key, value in metadata.items() if key != "namespace"}
    is_namespaced = api is None or api.namespaced
    return body | {"metadata": rest | {"namespace": namespace} if is_namespaced else rest}


async def read_history(store: RecordStore, app: AppRef, is_helm: bool | None) -> AppHistory:
    """Read an app's inventory and revisions, in full for those since the last deployed one.

    `is_helm` says whether it is a Helm release or plain files. With None, it is Helm's if a Helm
    record owns its inventory, or if it has no inventory (no `version`) and Secrets can be listed.
    For plain files never installed, also read a Helm release of that name, which they take over.
    """
    inventory, listed = await asyncio.gather(
        read_inventory(store.cluster, *app), _list_if_allowed(store, app)
    )
    if is_helm is None:
        is_helm = bool(inventory.helm_record) or (not inventory.version and listed is not None)
    if listed is None:
        if is_helm:
            raise ForbiddenError(
                f"The Helm release '{app.name}' cannot be read: as Helm does, kconsole keeps it "
                f"in Secrets, and you may not list those in '{app.namespace}'."
            )
        return AppHistory(inventory, is_helm, why_no_records="you may not list Secrets")
    records = [record for record in listed if record.is_helm == is_helm]
    may_take_over_helm = not (is_helm or inventory.installed)
    helm_records = _since_last_good([r for r in listed if r.is_helm]) if may_take_over_helm else []
    # The list has only metadata. After an uninstall, the last revision alone is read in full.
    to_load = [*(_since_last_good(records) or records[-1:]), *helm_records[-1:]]
    loaded = {record.name: record for record in await asyncio.gather(*map(store.load, to_load))}
    if damaged := [name for name, each in loaded.items() if each.is_helm and not each.document]:
        raise RefusedError(
            f"The Secret {app.namespace}/{damaged[0]} is no record that Helm can read."
        )
    records = [loaded.get(each.name, each) for each in records]
    predecessor = loaded[helm_records[-1].name] if helm_records else None
    return AppHistory(inventory, is_helm, records, helm_predecessor=predecessor)


async def _list_if_allowed(store: RecordStore, app: AppRef) -> list[ReleaseRecord] | None:
    """List an app's revisions; None if the user may not list Secrets."""
    try:
        return await store.of_app(app)
    except ForbiddenError:
        return None


def _since_last_good(records: Sequence[ReleaseRecord]) -> list[ReleaseRecord]:
    """Return the revisions from the last deployed one on, but none up to an uninstall."""
    current: list[ReleaseRecord] = []
    for record in records:
        if record.status in (RevisionStatus.DEPLOYED, RevisionStatus.UNINSTALLED):
            current.clear()
        if record.status != RevisionStatus.UNINSTALLED:
            current.append(record)
    return current
