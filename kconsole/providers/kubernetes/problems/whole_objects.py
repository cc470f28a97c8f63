"""Fetches whole the few Secrets and CRDs that a scan needs; it lists only their metadata.

Of a Secret, only its keys, its addresses and its certificate's names and dates are kept.
"""

import asyncio
import time
from collections.abc import Collection, Iterator
from contextlib import suppress

from kconsole.model.errors import TargetError
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.problems.scanned import ScannedObjects, Summary

_AT_ONCE = 8


class WholeObjects:
    """Fetches single Secrets and CRDs, and puts their full summaries into a scan."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._summary_at_last_fetch: dict[ObjectRef, Summary] = {}

    async def read(
        self, scanned: ScannedObjects, served_crds: Collection[str], *, light: bool
    ) -> None:
        """Fetch the objects that a scan needs whole.

        A `light` scan, which runs unasked, fetches a Secret only to look for a key.
        """
        now = time.time() + scanned.clock_offset
        needed = {
            ref
            for each in scanned.summaries()
            for ref in _needed_whole(each, served_crds, now, light)
        }
        await asyncio.gather(*(self._read(scanned, ref) for ref in needed))

    async def _read(self, scanned: ScannedObjects, ref: ObjectRef) -> None:
        """Fetch a Secret or a CRD whole, and put that in place of its metadata-only summary.

        It is fetched again only after a list or a watch has replaced the summary.
        """
        objects = scanned.list_of(ref)  # The scan's own map of this kind, which is changed below.
        listed = objects.get(ref)
        if listed is None or self._summary_at_last_fetch.get(ref) is listed:
            return
        self._summary_at_last_fetch[ref] = listed
        api = gvk.SECRET_API if ref.kind == gvk.SECRET else gvk.CRD_API
        with suppress(TargetError):
            async with self._slots:
                whole = await self._cluster.client.find(api.path(ref.namespace, ref.name))
            # A watch may have brought a newer version in the meantime.
            if whole and objects.get(ref) is listed:
                objects[ref] = self._summary_at_last_fetch[ref] = Summary.of(whole)


def _needed_whole(
    summary: Summary, served_crds: Collection[str], now: float, light: bool
) -> Iterator[ObjectRef]:
    """Yield the CRDs and Secrets that must be fetched whole in order to judge an object.

    A scan lists only their metadata. A CRD is needed if it looks faulty or is not served. A Secret
    is needed to check a key that a failing pod reads. Except in a `light` scan, which runs unasked,
    it is also needed for the addresses that such a pod calls, or an Ingress's or Gateway's TLS.
    """
    kind, symptom = summary.ref.kind, summary.symptom
    if kind == gvk.CRD and (symptom or summary.ref.name not in served_crds):
        yield summary.ref
    is_failing_pod = kind == gvk.POD and symptom and symptom.shows_at(now)
    # These are the kinds of reference that may explain the fault: what the pod READS or CALLS.
    possible_causes = symptom.explained_by if is_failing_pod and symptom else ()
    has_certificates = kind in (gvk.INGRESS, gvk.GATEWAY)
    for edge in summary.vertex.edges if possible_causes or has_certificates else ():
        is_secret = edge.verb is Verb.READS and edge.target.kind == gvk.SECRET
        needs_its_keys = Verb.READS in possible_causes and edge.key_or_port and not edge.optional
        needs_its_values = not light and (has_certificates or Verb.CALLS in possible_causes)
        is_needed = needs_its_keys or needs_its_values
        if is_secret and is_needed and isinstance(edge.target, ObjectRef):
            yield edge.target
