"""Lists a pod's containers as rows, and keeps them current."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import closing

from kconsole.model.body import Body, FieldPath, dig
from kconsole.model.health import Health
from kconsole.model.masking import mask_secrets, values_at
from kconsole.model.resource import Column, ConnectionState, Importance, Row, TableUpdate
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.informers import InformerPool, Subscription
from kconsole.providers.kubernetes.client.owners import inherited_secret_paths
from kconsole.providers.kubernetes.kinds.secrets import find_secret_paths
from kconsole.providers.kubernetes.objects.fields import (
    STARTING_REASONS,
    container_status,
    items,
    parse_time,
    uid_of,
)
from kconsole.providers.kubernetes.objects.gvk import POD
from kconsole.providers.kubernetes.streams.pods import pods_behind

_COLUMNS = (
    Column("STATE", Importance.ESSENTIAL),
    Column("RESTARTS", Importance.ESSENTIAL),
    Column("TYPE", Importance.ESSENTIAL),
    Column("IMAGE", Importance.ESSENTIAL, holds_images=True),
    Column("LAST-EXIT"),
    Column("CPU/R:L"),
    Column("MEM/R:L"),
    Column("PORTS"),
    Column("PROBES"),
)
_TYPE_BY_FIELD = {"containers": "", "initContainers": "init", "ephemeralContainers": "debug"}


async def watch_containers(
    cluster: Cluster, informers: InformerPool, pod: Body
) -> AsyncGenerator[TableUpdate]:
    """Yield a row for each of a pod's containers, whenever the pod changes and every 5 s."""
    inherited: dict[str, tuple[FieldPath, ...]] = {}  # By UID, as a pod may be made anew.
    with closing(Subscription(informers)) as subscription:
        while True:
            await subscription.wait_changed(5)
            rows: list[Row] = []
            for each in await pods_behind(cluster, pod, subscription):
                if (uid := uid_of(each)) not in inherited:
                    inherited[uid] = await inherited_secret_paths(cluster, each)
                rows += _rows(each, (*find_secret_paths(POD, each), *inherited[uid]))
            yield TableUpdate(ConnectionState.LIVE, rows, columns=_COLUMNS)


def _rows(pod: Body, secret_paths: Sequence[FieldPath]) -> Iterator[Row]:
    """Yield a table row for each of a pod's init, ordinary and debug containers, secrets masked."""
    masked, secrets = mask_secrets(pod, secret_paths) or pod, values_at(secret_paths, pod)
    specs = [
        (kind, spec, shown)
        for field, kind in _TYPE_BY_FIELD.items()
        for spec, shown in zip(items(pod, "spec", field), items(masked, "spec", field), strict=True)
    ]
    for place, (kind, spec, shown) in enumerate(specs):
        status = container_status(pod, spec["name"])
        state, health = _state(status, is_debugger=kind == "debug")
        last = dig(status, "lastState", "terminated")
        last_exit = f"{last.get('reason', 'ended')} ({last.get('exitCode')})" if last else ""
        cells = (
            state,
            str(status.get("restartCount", 0)),
            "sidecar" if kind == "init" and spec.get("restartPolicy") == "Always" else kind,
            shown.get("image", ""),
            last_exit,
            *(_request_and_limit(shown, resource) for resource in ("cpu", "memory")),
            ",".join(str(port["containerPort"]) for port in items(shown, "ports")),
            ",".join(p for p in ("startup", "liveness", "readiness") if f"{p}Probe" in spec),
        )
        # `state` has one key, such as running or terminated, under which is the start time.
        started = (dig(each, "startedAt") for each in dig(status, "state", default={}).values())
        # Rows sort by address, so its first field holds the index, to keep the spec's order.
        address = Address(
            target=f"{place:04}", group="", kind="Container", scope="", name=spec["name"]
        )
        row = Row(address, cells, health, created=parse_time(next(started, None)))
        yield row.with_health_redacted(secrets)


def _state(status: Body, *, is_debugger: bool) -> tuple[str, Health]:
    """Return the STATE cell for a container's status, and the health that colours its row.

    Kubernetes never calls a debug container ready, so running is enough for one. A container that
    has exited with 0 is neither ready nor failed, which `not_waited` stands for.
    """
    if dig(status, "state", "running") is not None:
        is_ready = status.get("ready") or is_debugger
        return "Running", Health.ready() if is_ready else Health.progressing("not ready")
    if ended := dig(status, "state", "terminated"):
        code = ended.get("exitCode")
        health = Health.failed(f"exit code {code}") if code else Health.not_waited()
        return ended.get("reason", "Terminated"), health
    waiting = dig(status, "state", "waiting", default={})
    reason = waiting.get("reason", "Pending")
    judge = Health.progressing if reason in (*STARTING_REASONS, "Pending") else Health.failed
    return reason, judge(waiting.get("message", reason))


def _request_and_limit(spec: Body, resource: str) -> str:
    """Write a container's request and limit as "100m:1"; empty if it has neither."""
    request, limit = (dig(spec, "resources", side, resource) for side in ("requests", "limits"))
    return f"{request or '-'}:{limit or '-'}" if request or limit else ""
