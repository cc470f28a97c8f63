"""Judges whether a change has taken effect, from its object before and after the write.

A `Change` is the plan for one object: `live` is the object when it was planned, and `before` and
`after` its manifests. `Applied` is the server's answer to the write. `by_kind` holds the user's own
readiness rules. A health that `may_yet_change` is provisional: a wait does not end on it at once.
"""

import time
from dataclasses import replace

from kconsole.model.body import Body, dig, format_path, same, without
from kconsole.model.change import Action, Change
from kconsole.model.diff import differences
from kconsole.model.health import Health, Readiness
from kconsole.model.ready_when import ReadyWhenByKind
from kconsole.model.result import Applied
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import (
    EPHEMERAL_CONTAINERS,
    condition,
    container_status,
    is_terminating,
    items,
    parse_time,
    strip_server_fields,
    template_path,
    uid_of,
)
from kconsole.providers.kubernetes.objects.gvk import POD, APIResource, GroupKind
from kconsole.providers.kubernetes.ownership.managed_fields import field_managers
from kconsole.providers.kubernetes.status.fields import (
    count,
    generation_of,
)
from kconsole.providers.kubernetes.status.judge import has_built_in_rule, health_of
from kconsole.providers.kubernetes.status.kinds.custom_fields import (
    names_its_generation,
    says_it_has_ended,
)
from kconsole.providers.kubernetes.status.ready_when import has_rule, rule_for
from kconsole.providers.kubernetes.status.verdicts import probably_progressing, undetermined

GONE = Health.ready("gone")
_NEW_OBJECT_SECONDS = 10
"""Up to this age, an object that a run leaves alone may still get its controller's first word."""


def health_of_change(
    change: Change, applied: Applied, obj: Body | None, last: Body | None, by_kind: ReadyWhenByKind
) -> Health:
    """Judge whether a change's object is ready, and still as written.

    `obj` is whatever has the object's name now: it may be None, or a new object with another uid.
    `last` is the last version seen of the changed object, by which it is judged once deleted.
    """
    gone = obj is None or uid_of(obj) != (uid_of(applied.live) or change.uid)
    if change.action is Action.DELETE:
        return GONE if gone else Health(Readiness.TERMINATING, "terminating")
    if is_terminating(change.live) and change.action is Action.UPDATE:
        # Editing an object that is on its way out, as by removing a finalizer, ends with the edit.
        return Health.not_waited("it is being deleted")
    if gone or obj is None or is_terminating(obj):
        return _health_once_deleted(change, last or {}, by_kind)
    # An earlier wait has seen the write take effect, so only its present health matters.
    if applied.was_ready:
        return health_of(obj, change.previewed_write.api, by_kind)
    if change.writes and (overwritten := _overwritten_field(change, applied, obj)):
        return Health.failed(f"superseded: {overwritten} was changed again before it was ready")
    if not change.writes and (drifted := _drifted_field(change, obj)):
        return Health.failed(f"the plan is stale: {drifted} has changed since. Plan again.")
    if debugger := _added_debug_container(change):
        return _health_of_debugger(container_status(obj, debugger))
    return _health_by_status(change, applied, obj, by_kind)


def _health_by_status(
    change: Change, applied: Applied, obj: Body, by_kind: ReadyWhenByKind
) -> Health:
    """Judge a change's object by its status, allowing for a status that lags behind the write."""
    health, kind = health_of(obj, change.previewed_write.api, by_kind), GroupKind.of(obj)
    # A pod that is run as a hook, like Helm's, is done only once it has succeeded.
    if change.state.task.is_hook and kind == POD and health.ok and not _has_succeeded(obj):
        return Health.progressing("running")
    if health.readiness is not Readiness.NOT_WAITED and _awaits_restart_for_image(change, obj):
        rule = rule_for(obj, by_kind)
        if rule is None or rule.reads_status:  # A user's rule may ask for no more than the write.
            return Health.progressing("waiting for the container to restart")
    if health.readiness is Readiness.FAILED and _is_failure_of_earlier_rollout(change, obj):
        return Health.progressing("waiting for the controller", health.done, health.total)
    if health.readiness is Readiness.READY:
        return _ready_unless_status_predates_write(change, applied, obj, health, by_kind)
    asks_something_new = _changes_spec(change) or change.action is Action.CREATE
    # An old object whose spec is left alone will get no news from its controller.
    if health.ok and not asks_something_new and _age(obj) > _NEW_OBJECT_SECONDS:
        return replace(health, may_yet_change=False)
    if health.readiness is Readiness.FAILED and kind == gvk.CRD and _changes_spec(change):
        # Until its status changes, NamesAccepted=False may be about the names before this change.
        return replace(health, may_yet_change=obj["status"] == dig(change.live, "status"))
    return health


def proven_health(obj: Body, api: APIResource, by_kind: ReadyWhenByKind) -> Health:
    """Judge an object whose spec is not being changed.

    If neither kconsole nor the user (`by_kind`) has a readiness rule for it, it is judged by common
    status conventions. A Ready status that is older than its spec then does not count as ready.
    """
    health = health_of(obj, api, by_kind)
    is_by_convention = not has_built_in_rule(api.group_kind) and not has_rule(obj, by_kind)
    if (
        health.readiness is Readiness.READY
        and is_by_convention
        and _has_status_of_earlier_spec(obj)
    ):
        return Health.not_waited("its status is from before its last change")
    return health


def _has_succeeded(pod: Body) -> bool:
    return bool(dig(pod, "status", "phase") == "Succeeded")


def _added_debug_container(change: Change) -> str:
    """Name the ephemeral container that a change adds; empty if it adds none."""
    was, now = (items(body, *EPHEMERAL_CONTAINERS) for body in (change.before, change.after))
    return str(now[-1]["name"]) if len(now) > len(was) else ""


def _health_of_debugger(status: Body) -> Health:
    """Judge a debug container by itself: the pod that it joins may well be broken."""
    if dig(status, "state", "running") is not None:
        return Health.ready("running")
    if ended := dig(status, "state", "terminated"):
        return Health.failed(f"the debug container ended with exit code {ended.get('exitCode')}")
    reason = dig(status, "state", "waiting", "reason", default="starting")
    return Health.progressing(f"the debug container: {reason}")


def _health_once_deleted(change: Change, last: Body, by_kind: ReadyWhenByKind) -> Health:
    """Judge a deleted object by its `last` version, as a Job with a TTL needs."""
    api = change.previewed_write.api
    health = health_of(without(last, ("metadata", "deletionTimestamp")), api, by_kind)
    if health.readiness is Readiness.FAILED:
        return Health.failed(f"{health.message}; it has since been deleted")
    if health.readiness is Readiness.READY and says_it_has_ended(last):
        return replace(health, message="finished, and since deleted")
    # Any other delete fails the change, unless a custom resource was written and said it was ready.
    is_custom = not has_built_in_rule(api.group_kind)
    if health.readiness is Readiness.READY and is_custom and change.writes and last.get("status"):
        return Health.not_waited("it was ready, and has since been deleted")
    return Health.failed("someone else has deleted it")


def _ready_unless_status_predates_write(
    change: Change, applied: Applied, obj: Body, ready: Health, by_kind: ReadyWhenByKind
) -> Health:
    """Return `ready`, unless the object's status may still describe the spec before this change.

    Nor is it ready if a ReplicaSet's pods keep their old template, or if the change has left a
    DaemonSet's pods on nodes that it no longer selects.
    """
    if not _changes_spec(change):
        return proven_health(obj, change.previewed_write.api, by_kind)
    kind, rule = GroupKind.of(obj), rule_for(obj, by_kind)
    # A status that names its observedGeneration has been checked against the spec already.
    status_is_unchanged = (
        change.previewed_write.api.has_status
        and bool(obj.get("status"))
        and obj["status"] == dig(applied.live, "status")
        and not names_its_generation(obj)
    )
    if rule:  # The user's own readiness rule decides, but only provisionally on an old status.
        return replace(ready, may_yet_change=status_is_unchanged and rule.reads_status)
    # With nothing to judge by, the wait gives the controller some seconds, and then ends.
    if status_is_unchanged and (not has_built_in_rule(kind) or kind == gvk.HPA):
        return undetermined("its status is from before this change, and names no generation").health
    keeps_old_pods = kind in (gvk.REPLICA_SET, gvk.REPLICATION_CONTROLLER)
    if keeps_old_pods and _changes_template(change) and count(change.live or {}, "replicas"):
        return Health.not_waited("its pods keep the old template until they are deleted")
    # Pods that were misscheduled before do not count: a taint can strand them for good.
    misscheduled_before = count(change.live or {}, "numberMisscheduled")
    if kind == gvk.DAEMON_SET and count(obj, "numberMisscheduled") > misscheduled_before:
        return probably_progressing("waiting for its pods on other nodes to stop").health
    return ready


def _has_status_of_earlier_spec(obj: Body) -> bool:
    """Tell by the managed fields' times whether a status that names no generation is outdated."""
    if generation_of(obj) <= 1 or names_its_generation(obj):
        return False
    entries = items(obj, "metadata", "managedFields")
    status_times = [parse_time(e.get("time")) for e in entries if e.get("subresource") == "status"]
    spec_times = (parse_time(m.entry.get("time")) for m in field_managers(obj) if m.owns(("spec",)))
    return bool(status_times) and max(spec_times, default=0) > max(status_times)


def _changes_spec(change: Change) -> bool:
    """Tell whether a change updates more than metadata, and so gives a controller work."""
    is_update = change.action is Action.UPDATE
    return is_update and any(each.path[0] != "metadata" for each in change.differences)


def _changes_template(change: Change) -> bool:
    """Tell whether a change updates a workload's pod template."""
    template = template_path(change.before or {})
    if change.action is not Action.UPDATE or template is None:
        return False
    return bool(dig(change.before, *template) != dig(change.after, *template))


def _age(obj: Body) -> float:
    return time.time() - parse_time(dig(obj, "metadata", "creationTimestamp"))


def _overwritten_field(change: Change, applied: Applied, obj: Body) -> str:
    """Name a field that someone has changed again since the write; empty if there is none."""
    if generation_of(obj) == generation_of(applied.live):  # `applied` is what the write returned.
        return ""
    current = strip_server_fields(obj, change.previewed_write.api)
    template = template_path(current)
    # Of a workload only the pod template counts, so scaling it does not. Of other kinds the
    # updated fields count, and so none after a create, which has no `before`.
    watched = [template] if template else [d.path for d in change.differences if change.before]
    changed = (p for p in watched if not same(dig(applied.after, *p), dig(current, *p)))
    return next(map(format_path, changed), "")


def _drifted_field(change: Change, obj: Body) -> str:
    """Name a declared field that has changed since a plan found nothing to do; empty if none.

    `replicas` does not count, since an autoscaler may move it at any time.
    """
    changed = differences(change.before or {}, strip_server_fields(obj, change.previewed_write.api))
    # A field is declared if its value at planning time is the one that the user's manifest gives.
    declared = (d.path for d in changed if same(dig(change.state.body, *d.path), d.old))
    return next((format_path(path) for path in declared if path != ("spec", "replicas")), "")


def _awaits_restart_for_image(change: Change, pod: Body) -> bool:
    """Tell whether a pod's container whose image was changed has yet to restart."""
    if GroupKind.at(change.state.address) != POD or change.action is not Action.UPDATE:
        return False
    # Before Kubernetes 1.34 a pod's status names no generation, so look for a new containerID: the
    # one at planning time is in `change.live`. A path is ("spec", "containers", NAME, "image").
    ids = [
        ("status", "containerStatuses", d.path[2], "containerID")
        for d in change.differences
        if d.path[1:2] + d.path[3:] == ("containers", "image")
    ]
    return any(dig(pod, *path, default="") == dig(change.live, *path) for path in ids)


def _is_failure_of_earlier_rollout(change: Change, obj: Body) -> bool:
    """Tell whether a Deployment's failure is left over from the rollout before this change."""
    # A Deployment keeps the last rollout's verdict for a moment after it has seen a new template.
    verdict = condition(obj, "Progressing")
    return bool(
        has_built_in_rule(GroupKind.of(obj))  # Not a custom kind with a condition of that name.
        and verdict
        and _changes_template(change)
        and verdict == condition(change.live or {}, "Progressing")
    )
