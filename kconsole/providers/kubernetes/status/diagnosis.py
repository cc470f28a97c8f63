"""Finds out why an object is not ready, or not gone. The answer usually lies in other objects."""

import re
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.model.health import Health, Readiness
from kconsole.model.problem import Severity
from kconsole.model.state import EditBase, State
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.events import events_about
from kconsole.providers.kubernetes.client.informers import Subscription
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.graph import Graph
from kconsole.providers.kubernetes.graph.relations import refs_from
from kconsole.providers.kubernetes.kinds.events import last_seen
from kconsole.providers.kubernetes.kinds.revisions import is_serving
from kconsole.providers.kubernetes.kinds.stateful_sets import is_rolled
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import (
    condition,
    created,
    is_terminating,
    strip_server_fields,
    template_path,
    uid_of,
)
from kconsole.providers.kubernetes.objects.gvk import (
    POD_API,
    APIResource,
    GroupKind,
    apis_defined_by,
)
from kconsole.providers.kubernetes.status import rollout
from kconsole.providers.kubernetes.status.causes.events import (
    NON_ROUTINE_EVENTS_SELECTOR,
    Event,
    with_events,
)
from kconsole.providers.kubernetes.status.fields import status_is_stale, true_condition_messages
from kconsole.providers.kubernetes.status.fix_states import (
    lasting_finalizer,
    pod_deletion,
    without_finalizer,
)
from kconsole.providers.kubernetes.status.judge import RULES_BY_KIND, status_of
from kconsole.providers.kubernetes.status.kinds.pod import failure_of
from kconsole.providers.kubernetes.status.kinds.storage import AWAITS_MOUNT
from kconsole.providers.kubernetes.status.ready_when import has_rule
from kconsole.providers.kubernetes.status.symptom import Symptom, Trouble
from kconsole.providers.kubernetes.status.verdicts import symptom_message

_REMAINING_RESOURCE = re.compile(r"([a-z0-9-]+)\.(\S*) has \d+ resource")
_CONSTANT_STATE_KEY = -1
"""A suggested fix gets a fixed key, so that two reports of the same health compare equal."""


class Diagnosis:
    """Explains the health of one object, for as long as a wait or a view lasts.

    A `Health` has a readiness, a message, `done` of `total` pods, and as `cause` the object to look
    at. A symptom is what an object's own status shows to be wrong. A suggested fix is a `State`: a
    desired object, which for an edit carries the object as it was (`edit_base`).
    """

    def __init__(self, cluster: Cluster, subscription: Subscription, api: APIResource) -> None:
        """Take the object's kind as `api`, and the watches that give its pods and events."""
        self._cluster = cluster
        self._subscription = subscription
        self._api = api
        self._binds_on_first_use: bool | None = None
        """For a claim, whether its class is WaitForFirstConsumer; None until that is read."""

    async def explain(self, obj: Body, health: Health) -> Health:
        """Return a health with its cause, or as it is if the cause cannot be read.

        A workload that seems ready is turned back to progressing if its pods keep crashing.
        """
        kind = self._api.group_kind
        with suppress(TargetError):
            if health.ok:
                return await self._unless_restarting(obj, health)
            if health.readiness is Readiness.TERMINATING:
                # Namespaces, CRDs and claims have checks of their own.
                why_not_gone = _WHY_NOT_GONE_BY_KIND.get(kind, Diagnosis._why_pods_remain)
                why = self._held_by_finalizer(self._api, obj) or await why_not_gone(self, obj)
                return why or replace(health, message="terminating")
            if why_not_ready := _WHY_NOT_READY_BY_KIND.get(kind):  # Pods and claims.
                return await why_not_ready(self, obj, health)
            if template_path(obj):  # Anything with a pod template.
                return await self._explain_workload(obj, health)
        return health

    async def _unless_restarting(self, workload: Body, health: Health) -> Health:
        """Report a ready workload as progressing while a pod of its current template is failing.

        A pod between two crashes counts as Ready in the workload's status. Only built-in workloads
        that may turn unready again are checked, unless the user has a readiness rule for them.
        """
        is_built_in_workload = self._api.group_kind in RULES_BY_KIND and template_path(workload)
        can_turn_unready = health.may_relapse and is_built_in_workload
        if not can_turn_unready or has_rule(workload, self._cluster.ready_when):
            return health
        pods = await rollout.pods_of(self._subscription, workload)
        failing = [pod for pod in pods if not is_terminating(pod) and failure_of(pod)]
        by_template = await rollout.generations(self._subscription, workload, failing)
        failing = by_template.new if by_template else failing  # None: no older template is known.
        if not failing:
            return health
        done = max(0, health.done - sum(map(is_serving, failing)))
        unready = Health.progressing("", done, health.total)
        return await self._blame_pod(workload, unready, failing[0]) or health

    async def _explain_pod(self, pod: Body, health: Health) -> Health:
        """Mark a pod that is stuck as its own cause, so that its events and log are offered."""
        symptom = await self._symptom_if_stuck(pod)
        # A status that names an older generation is ignored; one that names none is trusted.
        if symptom is None or status_is_stale(pod, must_report=False):
            return health
        explained = replace(health, message=symptom_message(symptom))
        return self._with_pod_as_cause(pod, symptom, explained)

    async def _explain_workload(self, workload: Body, health: Health) -> Health:
        """Blame the newest pod that is stuck, or else the event that says why none was created."""
        pods = await rollout.pods_of(self._subscription, workload)
        by_template = await rollout.generations(self._subscription, workload, pods)
        if by_template and by_template.old:
            # A status counts old and new ready pods as one, but only the new ones are `done`.
            new, old = (sum(map(is_serving, each)) for each in by_template)
            health = replace(health, done=min(new, health.total), old_serving=old)
        pods = [pod for pod in pods if not is_terminating(pod)]
        pods.sort(key=created, reverse=True)
        unready = [pod for pod in pods if not is_serving(pod) or failure_of(pod)]
        for pod in unready:
            if blamed := await self._blame_pod(workload, health, pod):
                return blamed
        # Only a Deployment puts a rejected pod, as by a quota, in its own status.
        lacks_pods = not unready and health.done < health.total
        if lacks_pods and self._api.group_kind != gvk.DEPLOYMENT:
            symptom = status_of(workload).symptom
            rejection = symptom and await self._with_events(workload, symptom)
            # A FailedCreate event makes it a root cause, with the event's message as `detail`.
            # OTHER rules out the troubles with a sort of their own, such as a Job that has ended.
            if rejection and rejection.can_be_root_cause and rejection.trouble is Trouble.OTHER:
                return replace(health, message=rejection.detail)
        return health

    async def _blame_pod(self, workload: Body, health: Health, pod: Body) -> Health | None:
        """Return a workload's health with a stuck pod as its cause; None if the pod is not stuck.

        Suggest deleting the pod if it blocks a StatefulSet's rollout.
        """
        symptom, name = await self._symptom_if_stuck(pod), pod["metadata"]["name"]
        if symptom is None:
            return None
        health = self._with_pod_as_cause(pod, symptom, health)
        revision = dig(pod, "metadata", "labels", "controller-revision-hash")
        wanted = dig(workload, "status", "updateRevision", default=revision)
        is_outdated = self._api.group_kind == gvk.STATEFUL_SET and revision != wanted
        # A pod below the partition would only come back as it is.
        if is_outdated and is_rolled(pod, workload) and not is_serving(pod):
            message = (
                f"pod {name} still runs the old revision and has to be deleted: a "
                f"StatefulSet never replaces a pod that is not ready ({symptom.reason})"
            )
            # With a constant key, two reports of the same health compare equal.
            delete = replace(pod_deletion(pod), key=_CONSTANT_STATE_KEY)
            cause = self._cluster.address_of(POD_API, pod)
            return replace(health, message=message, cause=cause, suggested_fix=delete)
        verdict = f"; {health.message}" if health.readiness is Readiness.FAILED else ""
        return replace(health, message=f"pod {name}: {symptom_message(symptom)}{verdict}")

    def _with_pod_as_cause(self, pod: Body, symptom: Symptom, health: Health) -> Health:
        """Name a pod as the health's cause, and note whether its image cannot be pulled."""
        # A pod that has not plainly failed is spared while its symptom is within its grace period.
        if not (failure_of(pod) or symptom.shows_at(time.time())):
            return health
        address = self._cluster.address_of(POD_API, pod)
        return replace(health, cause=address, lacks_image=symptom.trouble is Trouble.PULL)

    async def _symptom_if_stuck(self, pod: Body) -> Symptom | None:
        """Return a pod's symptom as its events explain it; None while it seems to start well."""
        # A `failure`, such as a crash or a failed pull, always counts. Another error counts if it
        # is no normal step of starting (`can_be_root_cause`), and has evidence or has lasted.
        failure, symptom = failure_of(pod), status_of(pod).symptom
        symptom = failure or (symptom and symptom.at(time.time()))  # None once it has expired.
        if symptom is None or not (failure or symptom.severity is Severity.ERROR):
            return None
        explained = await self._with_events(pod, symptom)
        has_evidence = explained.detail or explained.is_misconfigured
        is_past_grace_period = explained.shows_from <= time.time()
        is_stuck = explained.can_be_root_cause and (has_evidence or is_past_grace_period)
        return explained if failure or is_stuck else None

    async def _with_events(self, obj: Body, symptom: Symptom) -> Symptom:
        """Add to a symptom what its object's events say of the cause, if they can be watched."""
        events = (
            await events_about(self._subscription, obj, field_selector=NON_ROUTINE_EVENTS_SELECTOR)
            or []
        )
        return with_events(symptom, list(map(Event.of, events)), time.time())

    async def _explain_pvc(self, claim: Body, health: Health) -> Health:
        """Give a pending claim's last event as its message.

        A claim that needs a pod before it can bind, or finish growing, is not waited for. A user's
        own readiness rule overrides that for binding.
        """
        # AWAITS_MOUNT is the status of a claim whose file system grows once a pod mounts it.
        if health is AWAITS_MOUNT.health and not await self._pods_that_mount(claim):
            return Health.not_waited(health.message)
        if dig(claim, "status", "phase") != "Pending":
            return health
        if self._binds_on_first_use is None:
            self._binds_on_first_use = await self._class_waits_for_consumer(claim)
        of_claims = f"involvedObject.kind={gvk.PVC.kind}"
        events = await events_about(self._subscription, claim, field_selector=of_claims) or []
        latest: Body = max(events, key=last_seen, default={})
        waits_for_pod = self._binds_on_first_use or latest.get("reason") == "WaitForFirstConsumer"
        node_of_pod = dig(claim, "metadata", "annotations", "volume.kubernetes.io/selected-node")
        if waits_for_pod and not node_of_pod and not has_rule(claim, self._cluster.ready_when):
            return Health.not_waited("it binds once a pod uses it")
        return replace(health, message=latest.get("message", health.message))

    async def _class_waits_for_consumer(self, claim: Body) -> bool:
        """Tell whether an unbound claim's class is WaitForFirstConsumer; no if unreadable."""
        classes = refs_from(claim, Verb.HAS_CLASS)
        if classes and not refs_from(claim, Verb.BINDS):
            with suppress(TargetError):
                path = gvk.STORAGE_CLASS_API.path(name=classes[0].name)
                mode = dig(await self._cluster.client.find(path), "volumeBindingMode")
                return bool(mode == "WaitForFirstConsumer")
        return False

    async def _why_pods_remain(self, workload: Body) -> Health | None:
        """Say that a deleted workload waits for its pods, or one's finalizer; None without pods."""
        pods = (
            await rollout.pods_of(self._subscription, workload) if template_path(workload) else []
        )
        if not pods:
            return None
        held = (self._held_by_finalizer(POD_API, pod) for pod in pods)
        stopping = Health(Readiness.TERMINATING, f"waiting for {len(pods)} of its pods to stop")
        return next(filter(None, held), stopping)

    async def _why_pvc_remains(self, claim: Body) -> Health | None:
        """Name a pod that still mounts a deleted claim."""
        for pod in await self._pods_that_mount(claim):
            address = self._cluster.address(POD_API, pod.namespace, pod.name)
            return Health(Readiness.TERMINATING, f"pod {pod.name} still uses it", cause=address)
        return None

    async def _pods_that_mount(self, claim: Body) -> list[ObjectRef]:
        ref = ObjectRef.of(claim)
        pods = Graph(await self._cluster.objects(POD_API, ref.namespace))
        return list(pods.sources(Verb.MOUNTS, ref))

    async def _why_crd_remains(self, crd: Body) -> Health | None:
        """Name an object of a deleted CRD's kind that a finalizer holds; None if none is found."""
        # Every served version lists the same objects, so the first will do.
        return await self._first_held_by_finalizer(list(apis_defined_by(crd))[:1], namespace="")

    async def _why_namespace_remains(self, namespace: Body) -> Health | None:
        """Look for a finalizer among the kinds that the namespace says are left in it."""
        message = condition(namespace, "NamespaceContentRemaining").get("message", "")
        remaining = _REMAINING_RESOURCE.findall(message)
        catalog = await self._cluster.catalog()
        apis = [api for api in catalog.preferred() if (api.plural, api.group) in remaining]
        if held := await self._first_held_by_finalizer(apis, namespace["metadata"]["name"]):
            return held
        messages = true_condition_messages(namespace)
        return Health(Readiness.TERMINATING, messages[0]) if messages else None

    async def _first_held_by_finalizer(
        self, apis: Iterable[APIResource], namespace: str
    ) -> Health | None:
        """Find a deleted object that a finalizer holds, among the first 100 of each kind."""
        for api in apis:
            page = await self._cluster.client.get(api.path(namespace), {"limit": 100})
            for obj in page.get("items") or ():
                if is_terminating(obj) and (held := self._held_by_finalizer(api, obj)):
                    return held
        return None

    def _held_by_finalizer(self, api: APIResource, obj: Body) -> Health | None:
        """Name a finalizer that Kubernetes will not clear by itself, and suggest removing it."""
        finalizer = lasting_finalizer(dig(obj, "metadata", "finalizers", default=()))
        if finalizer is None:
            return None
        address, content = self._cluster.address_of(api, obj), strip_server_fields(obj, api)
        edited = without_finalizer(content, finalizer)
        # The fix is an edit of the object as seen now. Its constant key keeps equal reports equal.
        edit_base = EditBase(content, uid_of(obj))
        return Health(
            Readiness.TERMINATING,
            f"{api.kind} {address.name} is held by the finalizer {finalizer}",
            cause=address,
            suggested_fix=State(
                api.state_type, edited, edit_base=edit_base, key=_CONSTANT_STATE_KEY
            ),
        )


_WHY_NOT_READY_BY_KIND: dict[GroupKind, Callable[[Diagnosis, Body, Health], Awaitable[Health]]] = {
    gvk.POD: Diagnosis._explain_pod,
    gvk.PVC: Diagnosis._explain_pvc,
}
_WHY_NOT_GONE_BY_KIND: dict[GroupKind, Callable[[Diagnosis, Body], Awaitable[Health | None]]] = {
    gvk.NAMESPACE: Diagnosis._why_namespace_remains,
    gvk.CRD: Diagnosis._why_crd_remains,
    gvk.PVC: Diagnosis._why_pvc_remains,
}
