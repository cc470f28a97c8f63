"""Reports the health of a written or deleted object. The run decides when to stop asking."""

import time
from collections.abc import AsyncGenerator
from contextlib import closing
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.change import Action, Change
from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.health import Health
from kconsole.model.result import Applied
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.informers import InformerPool, Subscription
from kconsole.providers.kubernetes.client.watch import replay
from kconsole.providers.kubernetes.objects.fields import (
    uid_of,
)
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.objects.selectors import name_selector
from kconsole.providers.kubernetes.status.diagnosis import Diagnosis
from kconsole.providers.kubernetes.status.draining import health_of_cordon
from kconsole.providers.kubernetes.status.effect import GONE, health_of_change
from kconsole.providers.kubernetes.status.fields import generation_of
from kconsole.providers.kubernetes.status.patience import Patience


class Waiter:
    """Watches objects after their writes, on informers that all waits share."""

    def __init__(self, cluster: Cluster, informers: InformerPool) -> None:
        self._cluster = cluster
        self._informers = informers

    async def wait(self, change: Change, applied: Applied) -> AsyncGenerator[Health]:
        """Yield a change's health, with its cause, on each change and each second, without end.

        `change.live` is the object when it was planned, and `applied.live` the answer to the write.
        The cordon that starts a drain is judged only once, by whether the node has pods other than
        the `drained_uids` that the plan knew of.
        """
        if change.action is Action.NONE and change.live is None:
            yield GONE
            return
        api, address = change.previewed_write.api, change.state.address
        if (known_uids := change.state.options.drained_uids) is not None:
            yield await health_of_cordon(self._cluster, address.name, known_uids)
            return
        # Without an object from a write, it is read afresh: the plan may be old, and an eviction
        # answers only with a Status.
        written = applied.live if change.writes else None
        with closing(Subscription(self._informers)) as subscription:
            if applied.was_ready:  # An earlier wait saw it ready, so the write's answer is old.
                obj = await self._latest(subscription, api, address, applied.live or change.live)
            else:
                obj = written or await self._cluster.read(api, address)
            diagnosis = Diagnosis(self._cluster, subscription, api)
            patience = Patience()  # Makes a provisional health final once it has lasted.
            # If the object is deleted or replaced meanwhile, it is judged by its last version.
            last_version = applied.live or change.live
            while True:
                if obj is not None and uid_of(obj) == uid_of(last_version):
                    last_version = obj
                elif last_version is not None and change.action is not Action.DELETE:
                    last_version = await self._final_version(
                        subscription, api, address, known=last_version
                    )
                health = health_of_change(
                    change, applied, obj, last_version, self._cluster.ready_when
                )
                if obj is not None:
                    health = await diagnosis.explain(obj, health)
                yield patience.settle(health, dig(obj, "status"), time.monotonic())
                while True:
                    # Each second too: some health is a matter of time, and a watch may be denied.
                    await subscription.wait_changed(seconds=1)
                    try:
                        obj = await self._latest(subscription, api, address, obj)
                        break
                    except ForbiddenError:
                        raise
                    except TargetError as error:  # It may pass: show it, and read again.
                        yield replace(health, message=str(error))

    async def explain(self, api: APIResource, obj: Body, health: Health) -> Health:
        """Diagnose an unready object once, without waiting for it."""
        with closing(Subscription(self._informers)) as subscription:
            return await Diagnosis(self._cluster, subscription, api).explain(obj, health)

    async def _final_version(
        self, subscription: Subscription, api: APIResource, address: Address, known: Body
    ) -> Body:
        """Return a vanished object as the watch's last event had it, or else as it is `known`."""
        seen = subscription.last_seen(api, address)
        if seen is not None and uid_of(seen) == uid_of(known):
            return seen
        # It may have gone before the informer began, or while that was disconnected.
        query = {"fieldSelector": name_selector(address.name)}
        version = known["metadata"]["resourceVersion"]
        events = await replay(self._cluster.client, api.path(address.scope), query, version)
        return events[-1].body() if events else known

    async def _latest(
        self, subscription: Subscription, api: APIResource, address: Address, known: Body | None
    ) -> Body | None:
        """Return an object's newest version, from an informer if it can; None if it is gone."""
        # This is [object], or empty if the informer lacks it, or None if it cannot be watched.
        cached = await subscription.select_one(api, address)
        if not cached or uid_of(cached[0]) != uid_of(known):
            # The informer may lag behind the write, so only a read can say that the object is gone.
            return await self._cluster.read(api, address)
        return known if _is_older(cached[0], known) else cached[0]


def _is_older(cached: Body, known: Body | None) -> bool:
    """Tell whether the informer still lags behind a version that a write or a read has returned."""
    # Prefer resourceVersions, since many kinds, such as claims and quotas, count no generations.
    cached_version, known_version = (
        str(dig(each, "metadata", "resourceVersion")) for each in (cached, known)
    )
    if cached_version.isdecimal() and known_version.isdecimal():
        return int(cached_version) < int(known_version)
    return generation_of(cached) < generation_of(known)
