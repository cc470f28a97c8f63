"""Following a written object until it is ready, or a deleted one until it is gone."""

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
from kconsole.providers.kubernetes.client.discovery import APIResource
from kconsole.providers.kubernetes.client.informers import InformerPool, Subscription
from kconsole.providers.kubernetes.objects.fields import (
    condition,
    is_terminating,
    strip_server_fields,
    template_path,
    uid_of,
)
from kconsole.providers.kubernetes.status.diagnosis import Diagnosis
from kconsole.providers.kubernetes.status.readiness import health_of

_GONE = Health.ready("gone")


class Waiter:
    def __init__(self, cluster: Cluster, informers: InformerPool) -> None:
        self._cluster = cluster
        self._informers = informers

    async def wait(self, change: Change, applied: Applied) -> AsyncGenerator[Health]:
        if change.action is Action.NONE and change.live is None:
            yield _GONE
            return
        api, address = change.previewed_write.api, change.state.address
        # The plan of an unchanged object may have been on screen for a while.
        obj = applied.live if change.writes else await self._cluster.read(api, address)
        with closing(Subscription(self._informers)) as subscription:
            diagnosis = Diagnosis(self._cluster, subscription, api)
            while True:
                health = _judge(change, applied, obj)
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
        with closing(Subscription(self._informers)) as subscription:
            return await Diagnosis(self._cluster, subscription, api).explain(obj, health)

    async def _latest(
        self, subscription: Subscription, api: APIResource, address: Address, known: Body | None
    ) -> Body | None:
        mirrored = await subscription.named(api, address)
        if not mirrored or uid_of(mirrored[0]) != uid_of(known):
            # The mirror may lag behind the write, so only a read can say that the object is gone.
            return await self._cluster.read(api, address)
        return mirrored[0] if _generation(mirrored[0]) >= _generation(known) else known


def _generation(obj: Body | None) -> int:
    return int(dig(obj, "metadata", "generation", default=0))


def _judge(change: Change, applied: Applied, obj: Body | None) -> Health:
    gone = obj is None or uid_of(obj) != (uid_of(applied.live) or change.uid)
    if change.action is Action.DELETE:
        return _GONE if gone else Health(Phase.TERMINATING, "terminating")
    if is_terminating(change.live) and change.action is Action.UPDATE:
        # Editing an object that is on its way out, as by removing a finalizer, ends with the edit.
        return Health.not_waited("it is being deleted")
    if gone or obj is None or is_terminating(obj):
        return Health.failed("someone else has deleted it")
    if change.writes and (overwritten := _overwritten(change, applied, obj)):
        return Health.failed(f"superseded: {overwritten} was changed again before it was ready")
    if not change.writes and (drifted := _drifted(change, obj)):
        return Health.failed(f"the plan is stale: {drifted} has changed since. Plan again.")
    if _runs_old_image(change, obj):
        return Health.progressing("waiting for the container to restart")
    health = health_of(obj)
    if health.phase is Phase.FAILED and _is_earlier_failure(change, obj):
        return Health.progressing("waiting for the controller", health.done, health.total)
    return health


def _overwritten(change: Change, applied: Applied, obj: Body) -> str:
    """A field of this change that no longer has the written value: ready would then be a lie."""
    if _generation(obj) == _generation(applied.live):
        return ""
    now = strip_server_fields(obj, change.previewed_write.api)
    template = template_path(now)
    watched = [template] if template else [d.path for d in change.differences if change.before]
    changed = (p for p in watched if not same(dig(applied.after, *p), dig(now, *p)))
    return next(map(format_path, changed), "")


def _drifted(change: Change, obj: Body) -> str:
    """A field that agreed with an unchanged state when it was planned, and no longer does."""
    moved = differences(change.before or {}, strip_server_fields(obj, change.previewed_write.api))
    asked = (d.path for d in moved if same(dig(change.state.body, *d.path), d.old))
    return next((format_path(path) for path in asked if path != ("spec", "replicas")), "")


def _runs_old_image(change: Change, pod: Body) -> bool:
    # Before 1.34 a pod does not say which generation its status is about.
    if change.state.address.kind != "Pod" or change.action is not Action.UPDATE:
        return False
    ids = [
        ("status", "containerStatuses", d.path[2], "containerID")
        for d in change.differences
        if d.path[1:2] + d.path[3:] == ("containers", "image")
    ]
    return any(dig(pod, *path, default="") == dig(change.live, *path) for path in ids)


def _is_earlier_failure(change: Change, obj: Body) -> bool:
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
