"""Judges Jobs and CronJobs."""

from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.health import Health
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.objects.fields import time_in
from kconsole.providers.kubernetes.status.fields import condition_if, count, reason_of
from kconsole.providers.kubernetes.status.kinds.workloads import short_of_pods
from kconsole.providers.kubernetes.status.symptom import Symptom, Trouble
from kconsole.providers.kubernetes.status.verdicts import (
    READY,
    Status,
    failed,
    not_waited,
    progressing,
)

_CRON_WARNINGS = ("FailedCreate", "InvalidSchedule", "UnparseableSchedule", "UnknownTimeZone")


def job(obj: Body) -> Status:
    """Judge a Job: ready once it is complete, or fully suspended."""
    # A symptom is what the report of problems says. Its cause is sought in the Job's pods or, if it
    # has none, in what kept them from being created.
    done, total = count(obj, "succeeded"), dig(obj, "spec", "completions", default=1)
    # FailureTarget is final too: Failed follows once the pods have stopped.
    if failure := condition_if(obj, "Failed") or condition_if(obj, "FailureTarget"):
        symptom = Symptom.from_condition(failure, "has failed", explained_by=(Verb.CONTROLLED_BY,))
        symptom = replace(symptom, trouble=Trouble.ENDED)  # It is not tried again.
        return failed(symptom, reason_of(failure) or "failed").with_counts(done, total)
    if condition_if(obj, "Complete"):
        return Status(Health.ready("complete", done, total))
    is_suspended, has_pods = dig(obj, "spec", "suspend"), bool(count(obj, "active"))
    if is_suspended and condition_if(obj, "Suspended"):
        if has_pods or count(obj, "terminating"):
            return progressing("waiting for its pods to stop").with_counts(done, total)
        return Status(Health.ready("suspended"))
    if dig(obj, "spec", "parallelism") == 0 and not has_pods:
        return not_waited("it starts no pod while its parallelism is 0")
    text = "has not finished" if has_pods else "has no pod"
    unfinished = None if is_suspended else short_of_pods(obj, text, lacks_some=not has_pods)
    return progressing("running").with_symptom(unfinished).with_counts(done, total)


def cron_job(obj: Body) -> Status:
    """Judge a CronJob: always ready, but with a symptom if its last run did not succeed.

    A symptom is what the report of problems says. The times in the status tell of a failed run even
    once its Job is deleted. Any other CronJob gets a placeholder symptom, which shows only if one
    of its Jobs, or an event such as InvalidSchedule, gives a cause.
    """
    if dig(obj, "spec", "suspend"):
        return READY
    status, via_its_jobs = obj.get("status") or {}, (Verb.CONTROLLED_BY,)
    last_scheduled = time_in(status, "lastScheduleTime")
    if not status.get("active") and time_in(status, "lastSuccessfulTime") < last_scheduled:
        text = "did not succeed in its last run"
        last = Symptom("LastRunFailed", text, trouble=Trouble.ENDED, since=last_scheduled)
        return READY.with_symptom(replace(last, explained_by=via_its_jobs).shown_after_grace())
    placeholder = Symptom(
        "FailedCreate", "cannot do its work", explained_by=via_its_jobs, can_be_root_cause=False
    )
    return READY.with_symptom(replace(placeholder, event_reasons=_CRON_WARNINGS))
