"""Judges a kind that has no rule of its own, by the conventions that operators follow.

Each condition, phase, flag and replica count in a status gives a verdict of its own, here called a
sign. The gravest sign decides: an object is ready only if one says so and none says otherwise.
A status is "summed up" if its `summary` (its Ready condition or the like), or else its own phase,
says ready. Its `parts` are the status itself and then the maps nested in it.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from kconsole.model.body import Body, dig
from kconsole.model.health import Readiness
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.objects.fields import created, items
from kconsole.providers.kubernetes.status.fields import is_behind, reason_of
from kconsole.providers.kubernetes.status.kinds.custom_fields import (
    PHASE_KEYS,
    conditions_by_type,
    conditions_named,
    maps_in,
    observed_generations,
    phases_in,
    says_it_has_ended,
    summary_condition,
    truth_of,
)
from kconsole.providers.kubernetes.status.kinds.custom_words import (
    Meaning,
    meaning_of,
    states_failure,
    words_in,
)
from kconsole.providers.kubernetes.status.symptom import Symptom
from kconsole.providers.kubernetes.status.verdicts import (
    AWAITS_CONTROLLER,
    READY,
    READY_FOR_NOW,
    Status,
    failed_for_now,
    not_waited,
    probably_progressing,
    progressing,
    undetermined,
)

_NO_STATUS_YET = undetermined("no controller has reported on it")
_STATUS_SAYS_NOTHING = undetermined("its status does not say whether it is ready")
_REFERENCES_THAT_MAY_EXPLAIN = (
    Verb.CONTROLLED_BY,
    Verb.ROUTES_TO,
    Verb.ATTACHES_TO,
    Verb.READS,
    Verb.DRAWS_ON,
)
_GRAVEST_FIRST = (Readiness.FAILED, Readiness.NOT_WAITED, Readiness.PROGRESSING, Readiness.READY)

_ACCEPTANCE_TYPES = frozenset({"accepted", "admitted", "resolvedrefs", "valid", "validated"})
"""Conditions that are false when the controller refuses the spec."""
_TYPES_THAT_ALWAYS_COUNT = _ACCEPTANCE_TYPES.union(
    ("available", "healthy", "installed", "programmed", "reconciled", "synced"),
    ("degraded", "progressing", "reconciling", "stalled"),
)
"""Conditions that count even where the summary is true."""
_TRUE_BEFORE_READY = frozenset({"created", "enabled", "registered"})
"""Last words of conditions that are true long before an object is ready."""
_FALSE_WHEN_IDLE = frozenset({"active", "enabled", "running", "updated"})
"""Last words of conditions that are false whenever there is nothing to do."""
_FEATURE_IS_OFF = re.compile(r"disabled|not ?(required|configured|enabled|needed|applicable)", re.I)
_JOB_LIKE_KIND = re.compile(
    r"(?<!Cron)(?<!Scheduled)(Job|Run|Workflow|Backup|Restore|Snapshot|Migration|Build|Experiment)$"
)
_COUNTED_NOUNS = ("Replicas", "Instances", "Nodes", "Members")
_FRACTION = re.compile(r"([0-9]{1,6})/([0-9]{1,6})")


def by_conventions(obj: Body) -> Status:
    """Judge a custom resource by the gravest sign: the verdict on one condition or status field.

    One whose status is missing or says nothing is not waited for. A status about an older
    generation is still progressing, and one that only holds the CRD's defaults counts as missing.
    """
    status = obj.get("status")
    if not status:
        return _NO_STATUS_YET
    if dig(obj, "spec", "paused") is True or dig(obj, "spec", "suspend") is True:
        return not_waited("it is paused or suspended")
    if not isinstance(status, dict):
        status = {"status": status}
        obj = {**obj, "status": status}
    parts = list(maps_in(status))
    is_of_older_generation = any(is_behind(obj, each) for each in observed_generations(parts))
    if is_of_older_generation or _has_unhandled_reconcile_request(obj):
        return _NO_STATUS_YET if _has_only_defaults(obj) else AWAITS_CONTROLLER
    signs = list(_signs(obj, parts))
    if _JOB_LIKE_KIND.search(str(obj.get("kind"))):
        signs = _signs_of_job_like_kind(obj, parts, signs)
    verdict = min(
        signs, key=lambda s: _GRAVEST_FIRST.index(s.health.readiness), default=_STATUS_SAYS_NOTHING
    )
    if verdict.health.readiness is Readiness.PROGRESSING and _has_only_defaults(obj):
        return _NO_STATUS_YET
    if verdict is READY_FOR_NOW and says_it_has_ended(obj):
        return READY  # What has run to its end cannot turn unready again.
    symptom = verdict.symptom
    if symptom and not symptom.since:
        symptom = replace(symptom, since=created(obj))
    # Any rollout is unready for a while, so short of a failure the symptom is hidden at first.
    is_unready = symptom and verdict.health.readiness is not Readiness.FAILED
    return verdict.with_symptom(symptom.shown_after_grace() if symptom and is_unready else symptom)


def _has_unhandled_reconcile_request(obj: Body) -> bool:
    """Tell whether Flux or Argo CD has been asked to reconcile an object, and has yet to."""
    annotations = dig(obj, "metadata", "annotations", default={})
    if asked := annotations.get("reconcile.fluxcd.io/requestedAt"):
        is_of_flux = ".toolkit.fluxcd.io/" in obj["apiVersion"]
        return is_of_flux and bool(asked != obj["status"].get("lastHandledReconcileAt"))
    return obj["kind"] == "Application" and "argocd.argoproj.io/refresh" in annotations


def _failure(condition: Body, message: str) -> Status:
    """Report a failure that a condition, or a field that stands in for one, states."""
    symptom = Symptom.from_condition(
        condition, "reports a failure", explained_by=_REFERENCES_THAT_MAY_EXPLAIN
    )
    # `facts` puts the condition's reason in brackets after the symptom's sentence.
    return failed_for_now(replace(symptom, facts=symptom.reason), message)


def _failure_in_field(word: str, message: str) -> Status:
    """Report a failure that a field such as `phase` states. `word` becomes its reason."""
    return _failure({"reason": word if word.isalnum() else "Failed", "message": message}, message)


def _has_only_defaults(obj: Body) -> bool:
    """Tell whether nobody has written the status, so that it is the default of its CRD."""
    managers = items(obj, "metadata", "managedFields")
    return bool(managers) and not any(
        each.get("subresource") == "status" or "f:status" in (each.get("fieldsV1") or ())
        for each in managers
    )


def _signs(obj: Body, parts: list[Body]) -> Iterator[Status]:
    """Yield a sign for each condition, phase, flag, count and error in the parts of a status."""
    status, *nested = parts
    conditions = conditions_by_type(status)
    summary = summary_condition(conditions)
    top_level_signs = [*_phase_signs(status, PHASE_KEYS), *_flag_signs(status)]
    if summary:
        is_summed_up = bool(truth_of(summary))
    else:
        is_summed_up = any(sign.health.readiness is Readiness.READY for sign in top_level_signs)
    yield from _condition_signs(conditions, is_summed_up=is_summed_up)
    yield from top_level_signs
    yield from _count_signs(obj, status)
    yield from _fraction_signs(status)
    # Many controllers leave their last error in place after they have recovered.
    if not is_summed_up:
        yield from _error_signs(status)
    for part in (part for part in nested if "conditions" in part):
        counted = {
            name: found
            for name, found in conditions_by_type(part).items()
            if not is_summed_up or name in _TYPES_THAT_ALWAYS_COUNT
        }
        yield from _condition_signs(counted, is_summed_up=is_summed_up)
    yield from _component_signs(
        parts, is_summed_up=is_summed_up, has_top_level_sign=bool(top_level_signs)
    )
    if is_summed_up:
        yield from _signs_of_contradiction(parts)
    if not is_summed_up and not top_level_signs and _has_phase_field(status):
        yield _STATUS_SAYS_NOTHING  # Its phase is a word of no known meaning.
    if "atProvider" in status and not summary:
        yield probably_progressing("waiting for Ready")  # Crossplane reports Synced before it.


def _component_signs(
    parts: list[Body], *, is_summed_up: bool, has_top_level_sign: bool
) -> Iterator[Status]:
    """Yield signs for phases like `syncState` or nested ones, each of which is about one component.

    Once the status is summed up, only `health` fields count. A component proves the whole object
    ready or paused only if it is near the top, and no top-level phase or flag has given a sign.
    """
    status = parts[0]
    top_two_levels = [status, *(value for value in status.values() if isinstance(value, dict))]
    for part in (part for part in parts if "health" in part or not is_summed_up):
        speaks_for_whole = not has_top_level_sign and any(part is each for each in top_two_levels)
        for sign in _phase_signs(part, keys=("health",) if is_summed_up else None):
            is_ready_or_paused = sign.health.ok and not sign.health.may_yet_change
            if speaks_for_whole or not is_ready_or_paused:
                yield sign


def _signs_of_contradiction(parts: list[Body]) -> Iterator[Status]:
    """Yield "undetermined" for each failed phase in a status that otherwise calls itself ready."""
    for key, phase in (each for part in parts for each in phases_in(part)):
        if meaning_of(phase) is Meaning.FAILED:
            yield undetermined(f"it says that it is ready, but also that {key} is {phase}")


def _signs_of_job_like_kind(obj: Body, parts: list[Body], signs: list[Status]) -> list[Status]:
    """Correct the verdicts (`signs`) on a kind like Job, whose goal is to finish, not to run."""
    if says_it_has_ended(obj):
        return [sign for sign in signs if sign.health.readiness is not Readiness.PROGRESSING]
    running = [found for found in conditions_named(obj, "Running") if truth_of(found)]
    # For other kinds "Running" means ready. Here it adds a graver sign, which outweighs that one.
    phases = [phase.lower() for part in parts for _, phase in phases_in(part)]
    return [*signs, probably_progressing("running")] if running or "running" in phases else signs


def _condition_signs(conditions: dict[str, Body], *, is_summed_up: bool) -> Iterator[Status]:
    """Yield a sign for each condition, by what its type means when True and by its status (truth).

    The summary comes first, so that its message is the one shown among equally grave signs.
    """
    summary = summary_condition(conditions)
    is_summed_up = is_summed_up or bool(summary and truth_of(summary))
    for condition in sorted(conditions.values(), key=lambda each: each is not summary):
        # Some types have a prefix, as in ACK.Terminal or example.com/Ready.
        name = str(condition["type"]).replace("/", ".").rpartition(".")[2]
        meaning, truth = meaning_of(name), truth_of(condition)
        reason = str(condition.get("reason") or "")
        if meaning is Meaning.UNKNOWN or _is_superseded(condition, summary):
            continue
        text = reason_of(condition) or f"{condition['type']} is {condition.get('status', True)}"
        if meaning in (Meaning.READY, Meaning.FINISHED):
            if truth and meaning is Meaning.FINISHED and states_failure(reason):
                yield _failure(condition, text)
            elif truth:
                # Operator SDK's Running has this reason during a reconcile, and another after it.
                is_reconciling = name == reason == "Running"
                if words_in(name)[-1] not in _TRUE_BEFORE_READY and not is_reconciling:
                    yield READY_FOR_NOW
            elif condition is summary:
                yield _sign_of_unmet_condition(name, condition, text)
            elif _counts_when_unmet(name, condition, is_summed_up=is_summed_up):
                unmet = _sign_of_unmet_condition(name, condition, text)
                # A secondary condition is only a guess, and a symptom only if it has failed.
                symptom = unmet.symptom if unmet.health.readiness is Readiness.FAILED else None
                yield Status(replace(unmet.health, may_yet_change=True), symptom)
        elif truth and meaning is Meaning.FAILED:
            yield _failure(condition, text)
        elif truth and meaning is Meaning.PAUSED and not is_summed_up:
            yield not_waited(text)
        elif truth and meaning is Meaning.BUSY:
            if meaning_of(reason) is Meaning.PAUSED:
                yield not_waited(text)
            elif not _says_work_is_over(reason, is_summed_up=is_summed_up):
                yield probably_progressing(text)
        elif truth is False and name == "Progressing" and states_failure(reason):
            yield _failure(condition, text)


def _is_superseded(condition: Body, summary: Body | None) -> bool:
    """Tell whether a condition dates from before its object turned ready, as in a log of steps."""
    always_counts = str(condition["type"]).lower() in _TYPES_THAT_ALWAYS_COUNT
    if always_counts or not (summary and truth_of(summary)):
        return False
    since, ready_since = (
        str(each.get("lastTransitionTime") or "") for each in (condition, summary)
    )
    return bool(since) and since < ready_since


def _says_work_is_over(reason: str, *, is_summed_up: bool) -> bool:
    """Tell whether the reason of a true condition like Progressing says that the work is over.

    NewReplicaSetAvailable does, if the status calls itself ready as a whole (`is_summed_up`).
    NewReplicaSetCreated does not.
    """
    if meaning_of(reason) is Meaning.READY:
        return is_summed_up and words_in(reason)[-1] not in ("created", "updated")
    return meaning_of(reason) is Meaning.FINISHED


def _counts_when_unmet(name: str, condition: Body, *, is_summed_up: bool) -> bool:
    """Tell whether a condition that should be true, and is not, keeps its object from ready.

    It does not if it is about an idle or disabled feature. Where the status calls itself ready as a
    whole (`is_summed_up`), only a False one counts, if it is essential or its reason is a failure.
    """
    reason = str(condition.get("reason") or "")
    is_idle = words_in(name)[-1] in _FALSE_WHEN_IDLE and not states_failure(reason)
    if is_idle or _FEATURE_IS_OFF.search(reason):
        return False
    if not is_summed_up:
        return True
    is_essential = name.lower() in _TYPES_THAT_ALWAYS_COUNT or words_in(name)[-1] == "healthy"
    return truth_of(condition) is False and (is_essential or meaning_of(reason) is Meaning.FAILED)


def _sign_of_unmet_condition(name: str, condition: Body, text: str) -> Status:
    """Judge a condition such as Ready that is not True.

    Unknown is probably progress. False is not waited for if its reason is a pause, is a failure if
    the spec is refused or the reason says so, and is otherwise progress. Succeeded=False on a
    job-like object that is still running is not reported as a problem (a symptom).
    """
    reason = str(condition.get("reason") or "")
    if truth_of(condition) is None:
        return probably_progressing(text)
    if meaning_of(reason) is Meaning.PAUSED:
        return not_waited(text)
    is_refused = name.lower() in _ACCEPTANCE_TYPES and meaning_of(reason) is not Meaning.BUSY
    if is_refused or states_failure(reason) or condition.get("severity") == "Error":
        return _failure(condition, text)
    symptom = Symptom.from_condition(
        condition, f"is not {name.lower()}", explained_by=_REFERENCES_THAT_MAY_EXPLAIN
    )
    is_unfinished_job = name.lower() == "succeeded"
    # `facts` puts the condition's reason in brackets after the symptom's sentence.
    return progressing(text).with_symptom(
        None if is_unfinished_job else replace(symptom, facts=symptom.reason)
    )


def _has_phase_field(status: Body) -> bool:
    """Tell whether a status has a field named just `phase` or the like, unlike `clusterState`."""
    return any(key in PHASE_KEYS for key, _ in phases_in(status))


def _phase_signs(part: Body, keys: Collection[str] | None) -> Iterator[Status]:
    """Yield a verdict for each field like `phase` in a status, or in a map (`part`) within it."""
    for key, phase in phases_in(part):
        # With `keys`, only those fields count. PHASE_KEYS are the plain names, unlike `syncState`.
        if keys is not None and key not in keys:
            continue
        meaning = meaning_of(phase)
        text = ": ".join(filter(None, (f"{key} is {phase}", reason_of(part))))
        if meaning is Meaning.FAILED:
            yield _failure_in_field(str(part.get("reason") or phase), text)
        elif meaning is Meaning.BUSY:
            yield probably_progressing(text)
        elif key == "health" and phase == "Unknown":
            yield undetermined(text)
        elif meaning is Meaning.PAUSED and key in PHASE_KEYS:
            yield not_waited(text)
        elif meaning in (Meaning.READY, Meaning.FINISHED):
            yield READY_FOR_NOW


def _flag_signs(status: Body) -> Iterator[Status]:
    """Yield a verdict for each field such as `ready: true`: ready for now, or else progressing."""
    for key in ("ready", "readyToUse", "healthy", "available"):
        flag = str(status.get(key)).lower()
        if flag in ("true", "false"):
            yield READY_FOR_NOW if flag == "true" else probably_progressing(f"{key} is false")


def _fraction_signs(status: Body) -> Iterator[Status]:
    """Yield "progressing" for each field such as `ready: 1/3` that falls short of its total."""
    for key, value in status.items():
        fraction = _FRACTION.fullmatch(value) if isinstance(value, str) else None
        if fraction and "ready" in words_in(key) and int(fraction[1]) < int(fraction[2]):
            yield probably_progressing(f"{key} is {value}")


def _error_signs(status: Body) -> Iterator[Status]:
    """Yield the failures in fields such as `failureMessage`."""
    for key in ("failureMessage", "failureReason", "errorMessage", "error"):
        if error := status.get(key):
            detail = reason_of(error) if isinstance(error, dict) else str(error)
            word = str(status.get("failureReason") or "Failed")
            yield _failure_in_field(word, detail or f"its status has the field {key}")


def _count_signs(obj: Body, status: Body) -> Iterator[Status]:
    """Yield a verdict for each count such as `readyReplicas`, against the number asked for."""
    for noun in _COUNTED_NOUNS:
        wanted = _first_number(
            dig(obj, "spec", noun.lower()), status.get(f"desired{noun}"), status.get(noun.lower())
        )
        ready = _first_number(status.get(f"available{noun}"), status.get(f"ready{noun}"))
        if wanted is not None and ready is not None:
            done = min(ready, wanted)
            if (updated := _first_number(status.get(f"updated{noun}"))) is not None:
                done = min(done, updated)
            if done < wanted:
                yield probably_progressing(f"waiting for {noun.lower()}").with_counts(done, wanted)
            else:
                yield READY_FOR_NOW


def _first_number(*values: Any) -> int | None:
    """Return the first integer, not counting booleans; None if there is none."""
    return next((value for value in values if type(value) is int), None)
