"""Says why a probe fails, from the container's spec and from the kubelet's message."""

import re
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.status.container import Container
from kconsole.providers.kubernetes.status.symptom import Symptom

_HANDLERS = ("httpGet", "tcpSocket", "grpc")
_MESH_PROBE_PATH = "/app-health/"
_NO_ANSWER = re.compile(r"refused|timeout|deadline exceeded|failed to connect|^$", re.I)
_CAUSE_BY_PATTERN = {
    r"statuscode: (\d+)": r"GET {path} on port {port} answers \1",
    r'malformed HTTP \w+( code)? "\\x15\\x03': "it speaks plain HTTP to port {port}, a TLS port",
    # HTTP/2 answers with a binary frame, whose length starts with zeros.
    r"malformed HTTP.*\\x00\\x00": "it speaks HTTP to port {port}, a gRPC port",
    r"malformed HTTP": "it speaks HTTP to port {port}, which has another protocol",
    r"HTTP response to HTTPS client": "it speaks HTTPS to port {port}, a plain HTTP port",
    r"not implement the grpc health": "port {port} does not speak gRPC's health protocol",
    r'responded with "(\w+)"': r"port {port} answers \1",
    r"connection refused": "nothing listens on port {port}",
    r"timeout|deadline exceeded|timed out": "port {port} does not answer within {timeout} s",
}
_SIGKILL_EXIT_CODE = 137
_PROMPT_STOP_SECONDS = 5


def allowed_seconds(probe: Body) -> int:
    """Return how long after its container's start a probe that never passes gives up."""
    tries = (probe.get("failureThreshold", 3) - 1) * probe.get("periodSeconds", 10)
    return int(probe.get("initialDelaySeconds", 0) + tries)


def port_of(probe: object, container: Body) -> int | None:
    """Return the number of a probe's port, looking up a named one; None if it runs a command."""
    port = next(filter(None, (dig(probe, handler, "port") for handler in _HANDLERS)), None)
    named = (
        each["containerPort"] for each in items(container, "ports") if each.get("name") == port
    )
    return port if isinstance(port, int | None) else next(named, None)


def explained(symptom: Symptom, container: Container, probe_type: str, message: str) -> Symptom:
    """Add to a symptom why the `liveness`, `readiness` or `startup` probe fails.

    `message` is that of the kubelet's Unhealthy event; empty if there is none. A wrong port or
    protocol marks it `is_misconfigured`: the fault is in its own spec, and not in what it calls.
    """
    probe = container.spec.get(f"{probe_type}Probe") or {}
    port, mistake, too_early = port_of(probe, container.spec), "", ""
    if _NO_ANSWER.search(message) and port:  # It was refused or timed out, or there is no message.
        mistake = _wrong_port(container, probe, port) or _wrong_protocol(container, probe, port)
        too_early = _too_early(container, probe_type, probe, message)
    return replace(
        symptom,
        detail=message,
        cause=mistake or too_early or _cause_in_message(probe, port, message),
        is_misconfigured=bool(mistake) or "malformed HTTP" in message,
    )


def _cause_in_message(probe: Body, port: int | None, message: str) -> str:
    """Put the kubelet's message about a failed probe into plain words; empty if it is unknown."""
    for words, cause in _CAUSE_BY_PATTERN.items() if port else ():
        if found := re.search(words, message):
            path, timeout = dig(probe, "httpGet", "path") or "/", probe.get("timeoutSeconds", 1)
            # A cause is a template, with \1 for what the pattern caught and {port} and the like.
            return found.expand(cause).format(port=port, path=path, timeout=timeout)
    return ""


def _wrong_port(container: Container, probe: Body, port: int) -> str:
    """Say that a probe asks a port on which its container does not listen; empty if it may."""
    # A mesh such as Istio rewrites probes to its proxy's port, and containers share their ports.
    is_rewritten = str(dig(probe, "httpGet", "path")).startswith(_MESH_PROBE_PATH)
    if not container.ports or port in container.ports:
        return ""
    if is_rewritten or container.other_with_port(port):
        return ""
    # A container may listen where it declares nothing, so only a probe that passes is proof.
    readiness_port = port_of(container.spec.get("readinessProbe"), container.spec)
    if container.status.get("ready") and readiness_port:
        if readiness_port == port:
            return ""
        return f"it asks port {port}, and the container listens on {readiness_port}"
    declared = ", ".join(map(str, container.ports))
    return f"it asks port {port}, and the container declares only {declared}"


def _wrong_protocol(container: Container, probe: Body, port: int) -> str:
    """Spot a gRPC probe on a port that another probe asks by HTTP; gRPC then only times out."""
    others = (container.spec.get(f"{which}Probe") for which in ("readiness", "liveness"))
    is_http = any(dig(o, "httpGet") and port_of(o, container.spec) == port for o in others)
    return f"it speaks gRPC to port {port}, an HTTP port" if "grpc" in probe and is_http else ""


def _too_early(container: Container, probe_type: str, probe: Body, message: str) -> str:
    """Say that a probe kills its container before that has started up; empty if it does not.

    That is so if the kubelet has reported the probe's failure (`message`), and the last run was no
    longer than the probe takes to give up and stop it. A readiness probe never kills, and a
    liveness probe waits for any startup probe.
    """
    lasted, allowed = container.last_run_seconds, allowed_seconds(probe)
    if probe_type == "readiness" or lasted is None or not message:
        return ""
    if probe_type == "liveness" and "startupProbe" in container.spec:
        return ""
    grace = container.pod_spec.get("terminationGracePeriodSeconds", 30)
    used_whole_grace = container.last_termination.get("exitCode") == _SIGKILL_EXIT_CODE
    seconds_to_stop = grace if used_whole_grace else _PROMPT_STOP_SECONDS
    # The first probe may come up to one period late.
    if lasted > allowed + probe.get("periodSeconds", 10) + seconds_to_stop:
        return ""
    return f"that gives up after {allowed} s, before it has started"
