"""Builds the states that start a Job by hand: from a CronJob, or as a copy of another Job."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from kconsole.model.body import Body, FieldPath, dig, overlap, put, without
from kconsole.model.change import ExplainedState, Note, NoteOrConsent
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.errors import ForbiddenError, InputError
from kconsole.model.resource import Resource
from kconsole.model.state import EditBase, State
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.export.allocated import job_label_paths
from kconsole.providers.kubernetes.export.export import for_export
from kconsole.providers.kubernetes.kinds.secrets import annotate_secret_paths
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import has_finished, is_owned_by, items
from kconsole.providers.kubernetes.operations import states
from kconsole.providers.kubernetes.ownership.managed_fields import managing_tool
from kconsole.providers.kubernetes.ownership.takeover import is_tool_mark

_JOB_TEMPLATE = ("spec", "jobTemplate")
_INSTANTIATE_ANNOTATION = ("metadata", "annotations", "cronjob.kubernetes.io/instantiate")
_INSTANCE_LABEL = ("metadata", "labels", "app.kubernetes.io/instance")
_LONGEST_JOB_NAME = 63


def _job_from_template(cron_job: Resource) -> Body:
    """Build the metadata and spec that `kubectl create job --from` gives a CronJob's Job."""
    template = cron_job.body["spec"]["jobTemplate"]
    owner = {"apiVersion": "batch/v1", "kind": gvk.CRON_JOB.kind, "controller": True}
    owner |= {"name": cron_job.address.name, "uid": cron_job.uid}
    metadata = {
        k: v for k, v in template.get("metadata", {}).items() if k in ("labels", "annotations")
    }
    job = {"metadata": metadata | {"ownerReferences": [owner]}, "spec": template["spec"]}
    return dict(put(job, _INSTANTIATE_ANNOTATION, "manual"))


def _secret_paths_in_job(cron_job: Resource) -> list[FieldPath]:
    """Return where a Job has the fields that are secret in its CronJob's template."""
    marked = (path for path in cron_job.secret_paths if overlap(path, _JOB_TEMPLATE))
    in_template = [path[len(_JOB_TEMPLATE) :] for path in marked]
    is_all_secret = () in in_template
    return [("spec",), ("metadata",)] if is_all_secret else in_template


async def run_now(cluster: Cluster, cron_job: Resource, _: str) -> list[ExplainedState]:
    """Build a CronJob's manual Job. With concurrencyPolicy Replace, delete running ones first."""
    job = _job_from_template(cron_job)
    policy = dig(cron_job.body, "spec", "concurrencyPolicy", default="Allow")
    running = await _unfinished_jobs(cluster, cron_job)
    notes = _concurrency_notes(cron_job, policy, running)
    create = _new_job(cron_job, "manual", job, _secret_paths_in_job(cron_job), notes)
    if policy != "Replace" or not running:
        return [create]
    deletes = [states.remove(cluster, gvk.JOB_API, each) for each in running]
    delete_note = Note("it is still running, and concurrencyPolicy is Replace", warning=True)
    create_after_deletes = replace(create.state, requires=tuple(each.key for each in deletes))
    return [
        *(ExplainedState(each, (delete_note,)) for each in deletes),
        ExplainedState(create_after_deletes, create.notes),
    ]


async def _unfinished_jobs(cluster: Cluster, cron_job: Resource) -> list[Body] | None:
    """List a CronJob's Jobs that have not ended; None if Jobs may not be listed.

    Its `status.active` would not do: that never has a Job which was started by hand.
    """
    try:
        jobs = await cluster.objects(gvk.JOB_API, cron_job.address.scope)
    except ForbiddenError:
        return None
    return [job for job in jobs if not has_finished(job) and is_owned_by(job, cron_job.uid)]


def _concurrency_notes(
    cron_job: Resource, policy: str, running: list[Body] | None
) -> list[NoteOrConsent]:
    """Note the Jobs beside which a manual run starts, and ask if concurrencyPolicy forbids that.

    `running` is None if Jobs may not be listed, and then the CronJob's status names what it can.
    """
    if running is None:
        names = [each["name"] for each in items(cron_job.live, "status", "active")]
    else:
        names = [each["metadata"]["name"] for each in running]
    others = join_truncated(names)
    if policy == "Allow":
        return [Note(f"it runs beside {others}", warning=True)] if names else []
    notes: list[NoteOrConsent] = [
        Note("the schedule does not wait for a Job that was started by hand")
    ]
    if names and running and policy == "Replace":
        reason = f"this stops {others}"
    elif names:
        reason = f"this would run beside {others}"
    elif running is None:
        reason = "you may not list Jobs to see whether one is running"
    else:
        return notes
    return [Consent(ConsentKind.RERUN, f"concurrencyPolicy is {policy}, and {reason}"), *notes]


async def run_again(_: Cluster, job: Resource, __: str) -> list[ExplainedState]:
    """Copy a Job under a new name, so that the first keeps its status and its logs."""
    # Drop cluster-specific fields. With `live` empty, even those that a user has set are dropped.
    body = for_export(job.body, live={})
    body = without(body, ("spec", "suspend"))  # The copy is meant to run at once.
    if dig(body, "spec", "manualSelector"):
        raise InputError(f"{job.address} has a selector of its own, which a copy must not share.")
    # The server generates a new selector, and the labels that go with it.
    body = without(body, ("spec", "selector"))
    for path in (*job_label_paths(body, "controller-uid"), *job_label_paths(body, "job-name")):
        body = without(body, path, tidy=True)
    for path in _tool_mark_paths(job):  # A tool would prune the copy, which its source lacks.
        body = without(body, path, tidy=True)
    notes = (
        [] if has_finished(job.live) else [Note(f"{job.address} is still running", warning=True)]
    )
    return [_new_job(job, "again", body, job.secret_paths, notes)]


def _tool_mark_paths(job: Resource) -> list[FieldPath]:
    """List the labels and annotations by which a tool, such as Helm, knows a Job as its own."""
    paths = (
        ("metadata", field, key)
        for field in ("labels", "annotations")
        for key in dig(job.body, "metadata", field, default=())
    )
    # Before 3.0, Argo CD tracks its objects by a label that is otherwise only descriptive.
    tracking = [_INSTANCE_LABEL] if managing_tool(job.live) == "Argo CD" else []
    return [*filter(is_tool_mark, paths), *tracking]


def _new_job(
    origin: Resource,
    name_infix: str,
    job: Body,
    secret_paths: Sequence[FieldPath],
    notes: Sequence[NoteOrConsent],
) -> ExplainedState:
    """Build the state that creates a Job named ORIGIN-INFIX-XXXX, in the namespace of `origin`."""
    # The fields at `secret_paths` are listed in an annotation, so that they stay masked in the Job.
    suffix = f"-{name_infix}-{secrets.token_hex(2)}"
    name = origin.address.name[: _LONGEST_JOB_NAME - len(suffix)].rstrip(".-") + suffix
    metadata = job["metadata"] | {"name": name, "namespace": origin.address.scope}
    body = job | {"apiVersion": gvk.JOB_API.api_version, "kind": gvk.JOB.kind, "metadata": metadata}
    body = annotate_secret_paths(body, secret_paths)
    # An edit base with no body says that the object is expected not to exist.
    state = State(gvk.JOB_API.state_type, body, name=name, edit_base=EditBase(body=None))
    return ExplainedState(state, (*notes, Note("undo deletes the Job, and not what it has done")))
