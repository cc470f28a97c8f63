"""Adds to a symptom what its object's events say: who kills a container, and why.

A `Symptom` is what an object's own status shows to be wrong. Its `detail` is Kubernetes' message,
and its `cause` says that in plain words. Unless it `can_be_root_cause`, it may still be normal.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from kconsole.model.body import Body, dig
from kconsole.model.problem import Severity
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.kinds.events import involved_uid, last_seen
from kconsole.providers.kubernetes.objects.fields import parse_time
from kconsole.providers.kubernetes.status.causes import probes, runtime
from kconsole.providers.kubernetes.status.container import Container
from kconsole.providers.kubernetes.status.symptom import Symptom, Trouble

ROUTINE_REASONS = (
    *("Scheduled", "Pulling", "Pulled", "Created", "Started"),
    *("SuccessfulCreate", "SuccessfulDelete", "SawCompletedJob", "Completed"),
)
"""Most of a cluster's events have one of these, and they explain nothing."""
NON_ROUTINE_EVENTS_SELECTOR = ",".join(f"reason!={reason}" for reason in ROUTINE_REASONS)
_EVENT_IS_CURRENT_SECONDS = 20 * 60
"""Controllers retry at least this often, so an older Warning is about something that has passed."""
_PROBE_KILL = re.compile(r"Container (?P<container>\S+) failed (?P<probe>liveness|startup) probe")
_EXIT_CODES_AFTER_KILL = (0, 137, 143, None)
"""How a container that the kubelet stops mostly ends. Some programs exit 1 instead."""


class Event(NamedTuple):
    """What is kept of one Event."""

    about: str
    """The uid of its object."""
    reason: str
    message: str
    last_seen: float
    first_seen: float = 0
    container: str = ""
    """Empty if it names none."""

    @classmethod
    def of(cls, event: Body) -> Self:
        """Reduce an Event. Its fieldPath names any container, as in `spec.containers{app}`."""
        container = re.search(r"\{(.*)\}", dig(event, "involvedObject", "fieldPath", default=""))
        return cls(
            involved_uid(event),
            str(event.get("reason", "")),
            str(event.get("message", "")),
            parse_time(last_seen(event)),
            parse_time(event.get("firstTimestamp")),
            container[1] if container else "",
        )


def with_events(symptom: Symptom, events: Sequence[Event], now: float) -> Symptom:
    """Return a symptom with the cause that its object's events give.

    A crash, a failing probe and a failed pull each have their own reading. Otherwise a recent event
    with one of the symptom's `event_reasons`, such as FailedMount, turns it into an error.
    """
    container = symptom.container
    relevant = (e for e in events if not container or e.container in ("", container.name))
    latest_first = sorted(relevant, key=lambda event: -event.last_seen)
    if container and symptom.trouble in (Trouble.CRASH, Trouble.MEMORY):
        return _with_cause_of_kill(symptom, container, latest_first)
    if container and symptom.trouble is Trouble.UNREADY:
        return _with_probe_failure(symptom, container, container.awaited_probe, latest_first)
    explaining = (event for event in latest_first if event.reason in symptom.event_reasons)
    if symptom.trouble is Trouble.PULL:
        if symptom.cause:  # The container's own status has already told why.
            return symptom
        explained = (with_pull_failure(symptom, event.message) for event in explaining)
        return next((each for each in explained if each.cause), symptom)
    event = next(explaining, None)
    if event is None or now - event.last_seen > _EVENT_IS_CURRENT_SECONDS:
        return symptom
    # A mere warning, or a state that was normal until now, takes the event's reason instead.
    was_already_an_error = symptom.can_be_root_cause and symptom.severity is Severity.ERROR
    return replace(
        symptom,
        reason=symptom.reason if was_already_an_error else event.reason,
        severity=Severity.ERROR,
        detail=event.message,
        cause=runtime.start_failure(event.message),
        can_be_root_cause=True,
    )


def with_pull_failure(symptom: Symptom, message: str) -> Symptom:
    """Add to a failed pull's symptom the cause in the kubelet's message, if it is a known one."""
    failure = runtime.pull_failure(message)
    if failure is None or symptom.container is None:
        return symptom
    registry = runtime.registry_of(str(symptom.container.spec.get("image")))
    return replace(
        symptom,
        detail=message,
        cause=failure.cause,
        # A failure of the whole registry is reported once, as the registry's own problem.
        registry=registry if failure.is_registry_wide else "",
        # If credentials are lacking, a broken image pull Secret may be the root cause.
        explained_by=(Verb.PULLS_WITH,) if failure.needs_credentials else (),
    )


def _with_cause_of_kill(symptom: Symptom, container: Container, events: list[Event]) -> Symptom:
    """Blame a crash on a probe or a postStart hook, if events show that one killed the container.

    The exit code alone does not tell: a killed server may exit 0. `events` has the latest first.
    The symptom is also dated back to the start of the crash loop; an OOM kill gets only that.
    """
    loop_starts = (
        e.first_seen for e in events if e.reason in ("BackOff", "Killing") and e.first_seen
    )
    symptom = replace(symptom, since=min(filter(None, (symptom.since, *loop_starts)), default=0))
    if symptom.trouble is Trouble.MEMORY:
        return symptom
    exit_code_fits_kill = container.last_termination.get("exitCode") in _EXIT_CODES_AFTER_KILL
    run_began = parse_time(container.last_termination.get("startedAt"))
    for event in events:
        # An event from before the last run counts only if that run ended as if it was killed. The
        # kubelet drops most events of a long loop, so an old one may be all there is.
        if event.last_seen < run_began and not exit_code_fits_kill:
            continue
        if event.reason == "FailedPostStartHook":
            return killed_by(symptom, container, "postStart hook")
        killing = _PROBE_KILL.match(event.message) if event.reason == "Killing" else None
        probe_type = killing["probe"] if killing and killing["container"] == container.name else ""
        # Without a Killing event, a liveness failure during the run that was killed is enough.
        if not probe_type and exit_code_fits_kill and event.last_seen >= run_began:
            probe_type = "liveness" if _is_failure_of("liveness", event) else ""
        # A failure event alone is trusted only if the container does have a liveness probe.
        if probe_type and (killing or "livenessProbe" in container.spec):
            killed = killed_by(symptom, container, f"{probe_type} probe")
            return _with_probe_failure(killed, container, probe_type, events)
    return symptom


def killed_by(symptom: Symptom, container: Container, killer: str) -> Symptom:
    """Reword a crash's symptom to say that `killer`, a probe or a hook, ended the container."""
    text = f"is killed by its {killer}"
    # Drop any cause guessed from the exit code. `facts` reads like "container app, 4 restarts".
    return replace(
        symptom, text=text, trouble=Trouble.KILLED, cause="", facts=container.described()
    )


def _with_probe_failure(
    symptom: Symptom, container: Container, probe_type: str, events: list[Event]
) -> Symptom:
    """Add to a symptom why a probe fails, from the latest event about that probe."""
    message = next((event.message for event in events if _is_failure_of(probe_type, event)), "")
    return probes.explained(symptom, container, probe_type, message)


def _is_failure_of(probe_type: str, event: Event) -> bool:
    return event.reason == "Unhealthy" and event.message.lower().startswith(f"{probe_type} probe")
