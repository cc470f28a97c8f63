"""Reads the symptom of one container: that it is down, or that it keeps being restarted.

A `Symptom` has a reason, words that follow the pod's name, and in `explained_by` the sorts of
reference whose failure would cause it. It shows until `shows_until`, and `replaced_by` follows.
"""

import math
from dataclasses import replace

from kconsole.model.body import dig
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.objects.fields import STARTING_REASONS, time_in
from kconsole.providers.kubernetes.status.causes.events import killed_by, with_pull_failure
from kconsole.providers.kubernetes.status.causes.runtime import start_failure
from kconsole.providers.kubernetes.status.container import Container
from kconsole.providers.kubernetes.status.symptom import Symptom, Trouble

_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_STEADY_SECONDS = 10 * _MINUTE
"""After a run of this length, the kubelet too forgets that a container has crashed."""
_MANY_RESTARTS = 3
_SIGNALS = {132: "SIGILL", 134: "SIGABRT", 137: "SIGKILL", 139: "SIGSEGV", 143: "SIGTERM"}
_CAUSE_BY_SHELL_EXIT_CODE = {126: "its command cannot be executed", 127: "its command is not found"}
_STEADY_MARGIN_SECONDS = 15


def symptom_if_down(container: Container, since: float) -> Symptom | None:
    """Describe a container that cannot start, or has ended and not restarted; else None."""
    reason, message = (container.waiting.get(key, "") for key in ("reason", "message"))
    if reason in _PULL_REASONS:
        pull = Symptom(
            reason,
            "cannot pull its image",
            trouble=Trouble.PULL,  # A workload's pods with the same trouble are one problem.
            detail=message,
            # `facts` follow the message in brackets: the container, its image and its restarts.
            facts=container.described(f"image {container.spec.get('image')}"),
            since=since,
            event_reasons=("Failed",),  # Events with this reason say more about it.
            container=container,
        )
        return with_pull_failure(pull, message)
    if reason == "PostStartHookError":
        killed = killed_by(how_it_ended(container), container, "postStart hook")
        return replace(killed, detail=message, cause=start_failure(message), since=since)
    if reason and reason not in (*STARTING_REASONS, "CrashLoopBackOff"):
        return replace(_cannot_start(container, reason, message), since=since)
    has_failed = container.last_termination.get("exitCode") or container.must_keep_running
    if reason == "CrashLoopBackOff" or (container.has_ended and has_failed):
        return replace(how_it_ended(container), since=since)
    return None


def symptom_if_restarted(container: Container) -> Symptom | None:
    """Describe a container that is running again after a restart; None if that is no concern.

    A container in a crash loop is often running, and even Ready. So if its last run was short, its
    pod counts as unready (`unsteady_until`) until the new run has clearly lasted longer. That is a
    warning after one restart, and an error after more.
    """
    if not (container.restarts and container.is_running):
        return None
    end, lasted = container.last_termination, container.last_run_seconds
    since = time_in(end, "finishedAt") or container.started_at
    symptom = replace(how_it_ended(container), since=since)
    warning = _lingering_warning(symptom, container.restarts)
    longest_run_in_a_crash_loop = _STEADY_SECONDS if container.restarts > 1 else _MINUTE
    if not since or (lasted or 0) >= longest_run_in_a_crash_loop:
        return warning
    seconds_to_prove_steady = (
        _MINUTE if lasted is None else min(2 * lasted + _STEADY_MARGIN_SECONDS, _STEADY_SECONDS)
    )
    steady_from = (container.started_at or since) + seconds_to_prove_steady
    # This is shown until the container has proved steady, and then the warning, if any, is.
    unsteady = replace(
        symptom, shows_until=steady_from, replaced_by=warning, unsteady_until=steady_from
    )
    if container.restarts > 1:
        return unsteady
    # A single restart is reported as a problem of its own only if it was an OOM kill.
    return replace(unsteady.as_warning(), can_be_root_cause=warning is not None)


def _lingering_warning(restart: Symptom, restarts: int) -> Symptom | None:
    """Turn an OOM kill, or many restarts, into a warning that stays for a while; else None."""
    is_repeated = restarts >= _MANY_RESTARTS
    if restart.trouble is Trouble.MEMORY:
        warning_seconds = _DAY if is_repeated else _HOUR
    else:
        warning_seconds = _STEADY_SECONDS if is_repeated else 0
    until = restart.since + warning_seconds if restart.since else math.inf
    return replace(restart.as_warning(), shows_until=until) if warning_seconds else None


def how_it_ended(container: Container) -> Symptom:
    """Describe a container's last end, as far as its status tells. Events may tell more."""
    end = container.last_termination
    code, message = end.get("exitCode"), str(end.get("message", "")).strip()
    if end.get("reason") in ("StartError", "ContainerCannotRun"):
        return _cannot_start(container, end["reason"], message)
    if end.get("reason") == "OOMKilled":
        limits = (
            dig(s, "resources", "limits", "memory") for s in (container.spec, container.pod_spec)
        )
        limit = next(filter(None, limits), None)
        return Symptom(
            "OOMKilled",
            "is killed for using too much memory",
            trouble=Trouble.MEMORY,  # A workload's pods with the same trouble are one problem.
            cause=f"its limit is {limit}" if limit else "it has no limit, and the node ran out",
            facts=container.described(),  # Its name and restarts, shown in brackets.
            container=container,
        )
    if code is None:
        text = "keeps being restarted"
    else:
        signal = f" ({_SIGNALS[code]})" if code in _SIGNALS else ""
        text = f"crashes with exit code {code}{signal}" if code else "keeps exiting with code 0"
    # A pod's containers share one network, so two of them cannot listen on the same port.
    clashes = ((port, container.other_with_port(port)) for port in container.ports)
    clash = next((f"container {name} has the same port, {n}" for n, name in clashes if name), "")
    # The kubelet then copies the log's end, unmasked. Logs are quoted only where they are masked.
    message_may_be_log = container.spec.get("terminationMessagePolicy") == "FallbackToLogsOnError"
    return Symptom(
        "CrashLoopBackOff" if container.restarts or not end else end.get("reason") or "Error",
        text,
        trouble=Trouble.CRASH,
        detail="" if message_may_be_log else message,
        cause=clash or _CAUSE_BY_SHELL_EXIT_CODE.get(code or 0, ""),
        facts=container.described(),
        explained_by=(Verb.CALLS,),  # If something that it calls is failing, that is the cause.
        is_misconfigured=bool(clash),  # The pod's own spec is seen to be wrong.
        container=container,
    )


def _cannot_start(container: Container, reason: str, message: str) -> Symptom:
    """Describe a container that the runtime could not start, with the cause in its message."""
    return Symptom(
        reason,
        "cannot start",
        trouble=Trouble.START,  # A workload's pods with the same trouble are one problem.
        detail=message,
        cause=start_failure(message),
        facts=container.described(),  # Its name and restarts, shown in brackets.
        explained_by=(Verb.READS,),  # A ConfigMap or Secret that it reads may be the cause.
        container=container,
    )
