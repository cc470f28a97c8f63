"""Follows a written object until it is ready, or a deleted one until it is gone."""

from collections.abc import AsyncGenerator
from contextlib import closing
from dataclasses import replace

from kconsole.model.body import Body, dig, format_path, same
from kconsole.model.change import Action, Change
from kconsole.model.diff import differences
from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.health import Health, Phase
from kconsole.model.result import Applied
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.informers import InformerPool, Subscription
from kconsole.providers.kubernetes.objects.fields import (
    condition,
    is_terminating,
    strip_server_fields,
    template_path,
    uid_of,
)
from kconsole.providers.kubernetes.objects.gvk import POD, APIResource, GroupKind
from kconsole.providers.kubernetes.status.diagnosis import Diagnosis
from kconsole.providers.kubernetes.status.readiness import health_of

_GONE = Health.ready("gone")


class Waiter:
    """Watches objects after their writes, on informers that all waits share."""

    def __init__(self, cluster: Cluster, informers: InformerPool) -> None:
        self._cluster = cluster
        self._informers = informers

    async def wait(self, change: Change, applied: Applied) -> AsyncGenerator[Health]:
        """Yield a change's health, with its cause, whenever its object changes and each second."""
        if change.action is Action.NONE and change.live is None:
            yield _GONE
            return
        api, address = change.previewed_write.api, change.state.address
        # The plan of an unchanged object may have been on screen for a while.
        obj = applied.live if change.writes else await self._cluster.read(api, address)
        with closing(Subscription(self._informers)) as subscription:
            diagnosis = Diagnosis(self._cluster, subscription, api)
            while True:
                health = _health_of_change(change, applied, obj)
                yield health if health.ok or obj is None else await diagnosis.explain(obj, health)
                while True:
                    # Each second too: some health is a matter of time, and a watch may be denied.
                    await subscription.wait_changed(1)
                    try:
                        obj = await self._latest(subscription, api, address, obj)
                        break
                    except ForbiddenError:
                        raise
                    except TargetError as error:
                        yield replace(health, message=str(error))

    async def explain(self, api: APIResource, obj: Body, health: Health) -> Health:
        """Diagnose an unready object once, without waiting for it."""
        with closing(Subscription(self._informers)) as subscription:
            return await Diagnosis(self._cluster, subscription, api).explain(obj, health)

    async def _latest(
        self, subscription: Subscription, api: APIResource, address: Address, known: Body | None
    ) -> Body | None:
        """Return an object's newest version, from an informer if it can; None if it is gone."""
        cached = await subscription.select_one(api, address)
        if not cached or uid_of(cached[0]) != uid_of(known):
            # The informer may lag behind the write, so only a read can say that the object is gone.
            return await self._cluster.read(api, address)
        return cached[0] if _generation(cached[0]) >= _generation(known) else known


def _generation(obj: Body | None) -> int:
    return int(dig(obj, "metadata", "generation", default=0))


def _health_of_change(change: Change, applied: Applied, obj: Body | None) -> Health:
    """Judge whether a change has taken effect: its object is ready, and still as written."""
    gone = obj is None or uid_of(obj) != (uid_of(applied.live) or change.uid)
    if change.action is Action.DELETE:
        return _GONE if gone else Health(Phase.TERMINATING, "terminating")
    if is_terminating(change.live) and change.action is Action.UPDATE:
        # Editing an object that is on its way out, as by removing a finalizer, ends with the edit.
        return Health.not_waited("it is being deleted")
    if gone or obj is None or is_terminating(obj):
        return Health.failed("someone else has deleted it")
    if change.writes and (overwritten := _overwritten_field(change, applied, obj)):
        return Health.failed(f"superseded: {overwritten} was changed again before it was ready")
    if not change.writes and (drifted := _drifted_field(change, obj)):
        return Health.failed(f"the plan is stale: {drifted} has changed since. Plan again.")
    if _runs_old_image(change, obj):
        return Health.progressing("waiting for the container to restart")
    health = health_of(obj)
    if health.phase is Phase.FAILED and _is_earlier_failure(change, obj):
        return Health.progressing("waiting for the controller", health.done, health.total)
    return health


def _overwritten_field(change: Change, applied: Applied, obj: Body) -> str:
    """Name a field that someone has changed again since the write; empty if there is none."""
    if _generation(obj) == _generation(applied.live):
        return ""
    now = strip_server_fields(obj, change.previewed_write.api)
    template = template_path(now)
    watched = [template] if template else [d.path for d in change.differences if change.before]
    changed = (p for p in watched if not same(dig(applied.after, *p), dig(now, *p)))
    return next(map(format_path, changed), "")


def _drifted_field(change: Change, obj: Body) -> str:
    """Name a field that matched an unchanged state in the plan, and no longer does."""
    changed = differences(change.before or {}, strip_server_fields(obj, change.previewed_write.api))
    asked = (d.path for d in changed if same(dig(change.state.body, *d.path), d.old))
    return next((format_path(path) for path in asked if path != ("spec", "replicas")), "")


def _runs_old_image(change: Change, pod: Body) -> bool:
    """Tell whether a pod's container whose image was changed has yet to restart."""
    # Before 1.34 a pod does not say which generation its status is about.
    if GroupKind.at(change.state.address) != POD or change.action is not Action.UPDATE:
        return False
    ids = [
        ("status", "containerStatuses", d.path[2], "containerID")
        for d in change.differences
        if d.path[1:2] + d.path[3:] == ("containers", "image")
    ]
    return any(dig(pod, *path, default="") == dig(change.live, *path) for path in ids)


def _is_earlier_failure(change: Change, obj: Body) -> bool:
    """Tell whether a Deployment's failure is left over from the rollout before this change."""
    # A Deployment keeps the last rollout's verdict for a moment after it has seen a new template.
    template = template_path(obj)
    verdict = condition(obj, "Progressing")
    return bool(
        template
        and verdict
        and change.action is Action.UPDATE
        and dig(change.before, *template) != dig(change.after, *template)
        and verdict == condition(change.live or {}, "Progressing")
    )
