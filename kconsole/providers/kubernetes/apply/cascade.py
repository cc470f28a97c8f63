"""Reads the objects that go with a delete: the contents of a namespace or CRD, and owned claims."""

import asyncio
import time
from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple

from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import METADATA_ONLY, Cluster
from kconsole.providers.kubernetes.kinds.listings import kind_of
from kconsole.providers.kubernetes.marks.app_marks import is_app_record
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import is_owned_by, items, uid_of
from kconsole.providers.kubernetes.objects.gvk import (
    APIResource,
    GroupKind,
    apis_defined_by,
    is_built_in,
)
from kconsole.providers.kubernetes.ownership import origin

NAMESPACES_AND_CRDS = (*gvk.NAMESPACES, gvk.CRD)


class Cascade(NamedTuple):
    """What the cluster deletes along with one object."""

    objects: Sequence[Body] = ()
    """Their metadata only."""
    unreadable: Sequence[str] = ()
    """Why there may be more."""


class Cascades:
    """Finds what the cluster deletes along with an object.

    An instance lists each kind only once, so a caller that needs fresh data makes a new instance.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._start_time = time.monotonic()  # A discovery of kinds from before this is done again.
        self._cache = SingleFlightCache()
        self._request_slots = asyncio.Semaphore(16)  # Limits the lists that are in flight at once.

    async def of(self, live: Body) -> Cascade:
        """List what goes with an object: a CRD's objects, a namespace's contents, its claims."""
        kind = GroupKind.of(live)
        if kind == gvk.CRD:
            if api := next(apis_defined_by(live), None):
                return await self._list(api, namespace="")
            return Cascade(unreadable=["its objects (it serves no version)"])
        if kind in NAMESPACES_AND_CRDS:  # What is left is a Namespace, or OpenShift's Project.
            return await self._namespace_contents(live["metadata"]["name"])
        namespace = dig(live, "metadata", "namespace", default="")
        # A pod's own claims are scratch space, and built-in cluster-scoped kinds own none.
        if kind == gvk.POD or (not namespace and is_built_in(kind.group)):
            return Cascade()
        return Cascade(await self._claims_owned_by(uid_of(live), namespace))

    async def claims(self, namespace: str) -> Sequence[Body]:
        """List a namespace's claims; none if they cannot be read."""
        return (await self._list(gvk.PVC_API, namespace)).objects

    async def _claims_owned_by(self, uid: str, namespace: str) -> list[Body]:
        """Find the claims that an object owns, itself or through a StatefulSet."""
        claims, owner_uids = await self.claims(namespace), {uid}
        kinds = {o.get("kind") for c in claims for o in items(c, "metadata", "ownerReferences")}
        if gvk.STATEFUL_SET.kind in kinds and (api := await self._cluster.api(gvk.STATEFUL_SET)):
            stateful_sets = (await self._list(api, namespace)).objects
            owner_uids.update(uid_of(each) for each in stateful_sets if is_owned_by(each, uid))
        return [claim for claim in claims if is_owned_by(claim, *owner_uids)]

    async def _namespace_contents(self, namespace: str) -> Cascade:
        """List all that a person may have put into a namespace, and name what cannot be listed.

        Of kinds that Kubernetes makes itself (`generated`), only what people wrote counts, and
        kconsole's own records of apps. The metrics API stores nothing, so its failure is ignored.
        """
        # Discover the kinds afresh, unless that has been done since this instance was made.
        catalog = await self._cluster.catalog(since=self._start_time)
        apis = [
            api
            for api in catalog.preferred()
            if api.namespaced and {"list", "create"} <= api.verbs and api.kind != gvk.EVENT.kind
        ]
        lists = await asyncio.gather(*(self._list(api, namespace) for api in apis))
        objects = [
            obj
            for api, listed in zip(apis, lists, strict=True)
            for obj in listed.objects
            if not kind_of(api).generated or origin.was_written_by_people(obj) or is_app_record(obj)
        ]
        unanswering_apis = (
            each for each in catalog.unreadable if not each.startswith(gvk.METRICS_GROUP)
        )
        unreadable = [why for listed in lists for why in listed.unreadable]
        return Cascade(objects, [*unreadable, *(f"the API {each}" for each in unanswering_apis)])

    async def _list(self, api: APIResource, namespace: str) -> Cascade:
        """List a kind's objects by metadata, once; on failure, name the kind as unreadable."""

        async def fetch() -> Cascade:
            """Send the list request. A kind that is no longer served has no objects."""
            try:
                async with self._request_slots:
                    return Cascade(
                        await self._cluster.objects(api, namespace, accept=METADATA_ONLY)
                    )
            except TargetError as error:
                # The same run may just have deleted the kind's CRD.
                is_gone = isinstance(error, ApiError) and error.code == HTTPStatus.NOT_FOUND
                return Cascade(unreadable=[] if is_gone else [api.plural])

        return await self._cache.get(api.path(namespace), fetch)
