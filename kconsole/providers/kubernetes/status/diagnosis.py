"""Why an object is not ready, or not gone: the answer usually lies in other objects."""

import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace

from kconsole.model.body import Body, dig, put
from kconsole.model.errors import TargetError
from kconsole.model.health import Health, Phase
from kconsole.model.state import Baseline, State
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.discovery import (
    CRD,
    EVENT,
    NAMESPACE,
    POD,
    PVC,
    APIResource,
    defined_by,
    is_built_in,
)
from kconsole.providers.kubernetes.client.informers import Subscription, WatchScope
from kconsole.providers.kubernetes.objects.fields import (
    condition,
    controller,
    is_terminating,
    items,
    selector_of,
    strip_server_fields,
    template_path,
    uid_of,
    uses,
)
from kconsole.providers.kubernetes.status.readiness import pod_trouble

_REMAINING = re.compile(r"([a-z0-9-]+)\.(\S*) has \d+ resource")
_PASSING_FINALIZERS = (
    "foregroundDeletion",
    "orphan",
    "kubernetes.io/",
    "batch.kubernetes.io/",
    "customresourcecleanup.",
)
_STORAGE_CLASS = APIResource(
    "storage.k8s.io", "v1", "StorageClass", "storageclasses", namespaced=False
)


def workload_of(pod: Body) -> Hashable:
    owner = controller(pod) or {"kind": "", "name": ""}
    labels = dig(pod, "metadata", "labels", default={})
    if owner["kind"] == "ReplicaSet" and "pod-template-hash" in labels:
        return "Deployment", owner["name"].removesuffix(f"-{labels['pod-template-hash']}")
    if owner["kind"] == "ReplicationController" and "deploymentconfig" in labels:
        return "DeploymentConfig", labels["deploymentconfig"]
    return owner["kind"], owner["name"]


def subject_of(event: Body) -> Hashable:
    return str(dig(event, "involvedObject", "uid"))


def last_seen(event: Body) -> str:
    return str(
        dig(event, "series", "lastObservedTime")
        or event.get("lastTimestamp")
        or event.get("eventTime")
        or event["metadata"]["creationTimestamp"]
    )


class Diagnosis:
    def __init__(self, cluster: Cluster, subscription: Subscription, api: APIResource) -> None:
        self._cluster = cluster
        self._subscription = subscription
        self._api = api
        self._binds_late: bool | None = None

    async def explain(self, obj: Body, health: Health) -> Health:
        """The same health, with its cause where the user may read that."""
        with suppress(TargetError):
            if health.phase is Phase.TERMINATING:
                return await self._holder(obj) or replace(health, message="terminating")
            if self._api.key == PVC:
                return await self._claim(obj, health)
            if template_path(obj):
                return await self._workload(obj, health)
        return (
            replace(health, cause=self._cluster.address_of(POD, obj))
            if self._api == POD
            else health
        )

    async def _pods(self, obj: Body) -> list[Body]:
        namespace = obj["metadata"].get("namespace", "")
        # What a custom kind calls its selector may mean anything.
        labels = selector_of(obj) if is_built_in(self._api.group) else ""
        pods = WatchScope(POD, namespace, workload_of, labels=labels)
        return await self._subscription.select(pods, (obj["kind"], obj["metadata"]["name"])) or []

    async def _warning(self, obj: Body, *reasons: str) -> str:
        events = WatchScope(EVENT, obj["metadata"].get("namespace", ""), subject_of, "type=Warning")
        found = [
            e
            for e in await self._subscription.get(events, uid_of(obj)) or ()
            if e.get("reason") in reasons
        ]
        return str(max(found, key=last_seen).get("message", "")) if found else ""

    async def _workload(self, obj: Body, health: Health) -> Health:
        pods = [pod for pod in await self._pods(obj) if not is_terminating(pod)]
        pods.sort(key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)
        unready = [pod for pod in pods if condition(pod, "Ready").get("status") != "True"]
        for pod in unready:
            trouble = pod_trouble(pod) or await self._warning(
                pod, "FailedMount", "Unhealthy", "FailedCreatePodSandBox"
            )
            if trouble:
                return self._blaming(obj, health, pod, trouble)
        # Only a Deployment puts a refused pod, as by a quota, in its status.
        lacks_pods = not unready and obj["kind"] != "Deployment" and health.done < health.total
        if lacks_pods and (refusal := await self._warning(obj, "FailedCreate")):
            return replace(health, message=refusal)
        return health

    def _blaming(self, obj: Body, health: Health, pod: Body, trouble: str) -> Health:
        address = self._cluster.address_of(POD, pod)
        verdict = f"; {health.message}" if health.phase is Phase.FAILED else ""
        health = replace(health, message=f"pod {address.name}: {trouble}{verdict}", cause=address)
        revision = dig(pod, "metadata", "labels", "controller-revision-hash")
        if obj["kind"] == "StatefulSet" and revision != dig(
            obj, "status", "updateRevision", default=revision
        ):
            message = (
                f"pod {address.name} still runs the old revision and has to be deleted: a "
                f"StatefulSet never replaces a pod that is not ready ({trouble.partition(':')[0]})"
            )
            suggested_fix = State(
                POD.type,
                strip_server_fields(pod, POD),
                present=False,
                baseline=Baseline(None, uid_of(pod)),
                key=-1,
            )
            return replace(health, message=message, suggested_fix=suggested_fix)
        return health

    async def _claim(self, claim: Body, health: Health) -> Health:
        if self._binds_late is None:
            self._binds_late = False
            if (name := dig(claim, "spec", "storageClassName")) and not dig(
                claim, "spec", "volumeName"
            ):
                with suppress(TargetError):
                    found = await self._cluster.client.find(_STORAGE_CLASS.path(name=name))
                    self._binds_late = dig(found, "volumeBindingMode") == "WaitForFirstConsumer"
        events = WatchScope(
            EVENT,
            claim["metadata"]["namespace"],
            subject_of,
            "involvedObject.kind=PersistentVolumeClaim",
        )
        latest = max(
            await self._subscription.get(events, uid_of(claim)) or [{}],
            key=lambda e: last_seen(e) if e else "",
        )
        chosen = dig(claim, "metadata", "annotations", "volume.kubernetes.io/selected-node")
        if (self._binds_late or latest.get("reason") == "WaitForFirstConsumer") and not chosen:
            return Health.not_waited("it binds once a pod uses it")
        return replace(health, message=latest.get("message", health.message))

    async def _holder(self, obj: Body) -> Health | None:
        """What keeps a deleted object from going."""
        if held := self._held(self._api, obj):
            return held
        name = obj["metadata"]["name"]
        if self._api.key == NAMESPACE:
            return await self._namespace_holder(obj)
        if self._api.key == CRD:
            return await self._first_held(list(defined_by(obj))[:1], "")
        if self._api.key == PVC:
            pods = await self._cluster.objects(POD, obj["metadata"]["namespace"])
            user = next((pod for pod in pods if (PVC[1], name) in uses(pod)), None)
            if user:
                pod = self._cluster.address_of(POD, user)
                return Health(Phase.TERMINATING, f"pod {pod.name} still uses it", cause=pod)
        pods = await self._pods(obj) if template_path(obj) else []
        stopping = (
            Health(Phase.TERMINATING, f"waiting for {len(pods)} of its pods to stop")
            if pods
            else None
        )
        return next(filter(None, (self._held(POD, pod) for pod in pods)), stopping)

    async def _namespace_holder(self, namespace: Body) -> Health | None:
        remaining = _REMAINING.findall(
            condition(namespace, "NamespaceContentRemaining").get("message", "")
        )
        apis = [
            a
            for a in (await self._cluster.catalog()).preferred()
            if (a.plural, a.group) in remaining
        ]
        troubles = (
            c for c in items(namespace, "status", "conditions") if c.get("status") == "True"
        )
        trouble = next((Health(Phase.TERMINATING, c.get("message", "")) for c in troubles), None)
        return await self._first_held(apis, namespace["metadata"]["name"]) or trouble

    async def _first_held(self, apis: list[APIResource], namespace: str) -> Health | None:
        for api in apis:
            page = await self._cluster.client.get(api.path(namespace), {"limit": 100})
            for obj in page.get("items") or ():
                if is_terminating(obj) and (held := self._held(api, obj)):
                    return held
        return None

    def _held(self, api: APIResource, obj: Body) -> Health | None:
        finalizers = dig(obj, "metadata", "finalizers", default=[])
        holding = next((f for f in finalizers if not f.startswith(_PASSING_FINALIZERS)), None)
        if holding is None:
            return None
        address, content = self._cluster.address_of(api, obj), strip_server_fields(obj, api)
        released = put(content, ("metadata", "finalizers"), [f for f in finalizers if f != holding])
        return Health(
            Phase.TERMINATING,
            f"{api.kind} {address.name} is held by the finalizer {holding}",
            cause=address,
            suggested_fix=State(
                api.type, released, baseline=Baseline(content, uid_of(obj)), key=-1
            ),
        )
