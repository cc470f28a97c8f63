"""Describes a pod or a pod template: its containers, volumes and placement."""

import shlex
import time
from collections.abc import Iterator, Sequence

from kconsole.model.body import Body, dig
from kconsole.model.resource import Fact, Section
from kconsole.model.text import age_since, pluralize
from kconsole.providers.kubernetes.browse.details.facts import (
    DescribedObject,
    ago,
    fact,
    inline_map,
    joined,
    section,
    under_label,
)
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import (
    STARTING_REASONS,
    container_status,
    containers,
    created,
    has_finished,
    is_terminating,
    items,
    pod_spec_path,
)
from kconsole.providers.kubernetes.objects.selectors import label_selector
from kconsole.providers.kubernetes.scheduling.explanation import written_terms
from kconsole.providers.kubernetes.status.container import containers_with_status
from kconsole.providers.kubernetes.status.kinds.pod import pod as status_of_pod

_MAX_PODS = 20
_KIND_AND_NAME_FIELD_BY_SOURCE = {
    "persistentVolumeClaim": (gvk.PVC, "claimName"),
    "configMap": (gvk.CONFIG_MAP, "name"),
    "secret": (gvk.SECRET, "secretName"),
}
_KIND_BY_REFERENCE_FIELD = {
    **dict.fromkeys(("configMapKeyRef", "configMapRef"), gvk.CONFIG_MAP),
    **dict.fromkeys(("secretKeyRef", "secretRef"), gvk.SECRET),
}


def pod_facts(pod: DescribedObject) -> Iterator[Fact]:
    node = pod.spec("nodeName")
    yield from fact("Status", joined(pod_state(pod.body), pod.status("message"), by=": "))
    yield from fact("Node", node, link=pod.cluster_scoped_address(gvk.NODE, node))
    yield from fact("Nominated node", pod.status("nominatedNodeName"))
    yield from fact("IP", joined(*(each.get("ip") for each in items(pod.body, "status", "podIPs"))))
    yield from fact("Started", ago(pod.body.get("status"), "startTime"))
    yield from fact("QoS class", pod.status("qosClass"))


def pod_spec_sections(subject: DescribedObject) -> Iterator[Section]:
    """Yield each container, the volumes and the placement of a pod or of a workload's template."""
    spec_path = pod_spec_path(subject.body)
    spec = dig(subject.body, *spec_path) if spec_path else None
    if not isinstance(spec, dict):
        return
    for path, container in containers(subject.body):
        role = "Init container" if path[-1] == "initContainers" else "Container"
        yield section(f"{role} {container.get('name')}", _container(subject, container))
    yield section("Volumes", *(_volume(subject, each) for each in items(spec, "volumes")))
    yield section("Placement and identity", _placement(subject, spec))


def pod_table(subject: DescribedObject) -> Section:
    """List the subject's pods, the unready first; no rows if its pods were not read."""
    if subject.pods is None:
        return section("Pods")
    rows = [_pod_row(subject, pod) for pod in worst_first(subject.pods)[:_MAX_PODS]]
    more = len(subject.pods) - len(rows)
    end = [Fact((f"and {more} more",))] if more else []
    return section("Pods", rows or [Fact(("none",))], end)


def worst_first(pods: Sequence[Body]) -> list[Body]:
    """Order pods for reading: the unready ones, and among equals the newest, first."""
    return sorted(pods, key=lambda pod: (is_well(pod), -created(pod), pod["metadata"]["name"]))


def is_well(pod: Body) -> bool:
    """Tell whether a pod is steadily ready, or has succeeded."""
    return status_of_pod(pod).health_at(time.time()).ok


def pod_state(pod: Body) -> str:
    """Sum a pod up in one word, as kubectl's STATUS column does."""
    if is_terminating(pod) and not has_finished(pod):
        return "Terminating"
    if dig(pod, "status", "reason"):  # An evicted pod's containers only say that they are lost.
        return str(pod["status"]["reason"])
    for container in containers_with_status(pod):
        end = container.last_termination if container.has_ended else {}
        # The kubelet kills the sidecars of a pod that has done its work.
        has_failed = end.get("exitCode") and not (container.is_sidecar and has_finished(pod))
        reason = container.waiting.get("reason") or (has_failed and end.get("reason"))
        if reason and not (container.is_init and reason == "PodInitializing"):
            return f"Init:{reason}" if container.is_init else str(reason)
    return str(dig(pod, "status", "phase", default="Pending"))


def _pod_row(subject: DescribedObject, pod: Body) -> Fact:
    """Make a pod's row: its name, ready containers, state, restarts and age."""
    ref, statuses = ObjectRef.of(pod), items(pod, "status", "containerStatuses")
    ready = sum(bool(status.get("ready")) for status in statuses)
    restarts = sum(status.get("restartCount", 0) for status in statuses)
    name = ref.name if ref.namespace == subject.address.scope else f"{ref.namespace}/{ref.name}"
    state = f"{ready}/{len(items(pod, 'spec', 'containers'))} {pod_state(pod)}"
    history = (restarts and pluralize(restarts, "restart"), age_since(created(pod)))
    cells = (name, joined(state, *history))
    return Fact(cells, warning=not is_well(pod), link=subject.address_of(ref))


def _container(subject: DescribedObject, container: Body) -> Iterator[Fact]:
    """Describe a container: its state, image, command, ports, resources, probes, env and mounts."""
    status = container_status(subject.body, container.get("name", ""))
    yield from _container_state("State", status.get("state"), ready=bool(status.get("ready")))
    yield from _container_state("Last state", status.get("lastState"), ready=False)
    yield from fact("Restarts", status.get("restartCount") or None)
    yield from fact("Image", container.get("image"))
    for field in ("command", "args"):
        if isinstance(words := container.get(field), list):
            yield from fact(field.capitalize(), shlex.join(map(str, words)))
    yield from fact("Ports", joined(*map(_port, items(container, "ports"))))
    for field in ("requests", "limits"):
        yield from fact(field.capitalize(), inline_map(dig(container, "resources", field)))
    for probe in ("startup", "liveness", "readiness"):
        yield from fact(probe.capitalize(), _probe(container.get(f"{probe}Probe")))
    variables = (*items(container, "envFrom"), *items(container, "env"))
    yield from under_label("Environment", (_variable(subject, each) for each in variables))
    yield from fact("Mounts", [_mount(each) for each in items(container, "volumeMounts")])


def _container_state(label: str, state: object, *, ready: bool) -> list[Fact]:
    """Describe a container's `state` or `lastState`; no rows if it is empty."""
    if (running := dig(state, "running")) is not None:
        started = ago(running, "startedAt")
        text = joined("running", not ready and "not ready", started and f"started {started}")
        return fact(label, text, warning=not ready)
    if waiting := dig(state, "waiting"):
        text = joined("waiting", waiting.get("reason"), waiting.get("message"), by=": ")
        return fact(label, text, warning=waiting.get("reason") not in STARTING_REASONS)
    if ended := dig(state, "terminated"):
        code = ended.get("exitCode")
        how = joined(ended.get("reason", "ended"), f"exit code {code}", ago(ended, "finishedAt"))
        return fact(
            label, joined(how, ended.get("message", "").strip(), by=": "), warning=bool(code)
        )
    return []


def _port(port: Body) -> str:
    host = port.get("hostPort") and f"(host {port['hostPort']})"
    number = f"{port.get('containerPort')}/{port.get('protocol', 'TCP')}"
    return joined(port.get("name"), number, host, by=" ")


def _probe(probe: object) -> str:
    """Write a probe's check and timing on one line; empty if there is no probe."""
    if not isinstance(probe, dict):
        return ""
    if http := probe.get("httpGet"):
        check = f"GET {http.get('path', '/')} on port {http.get('port')}"
    elif isinstance(command := dig(probe, "exec", "command"), list):
        check = shlex.join(map(str, command))
    else:
        protocol = "grpc" if "grpc" in probe else "tcpSocket"
        check = f"{'gRPC' if protocol == 'grpc' else 'TCP'} on port {dig(probe, protocol, 'port')}"
    delay = probe.get("initialDelaySeconds")
    return joined(
        check,
        delay and f"after {delay}s",
        f"every {probe.get('periodSeconds', 10)}s",
        f"timeout {probe.get('timeoutSeconds', 1)}s",
        f"fails after {probe.get('failureThreshold', 3)}",
    )


def _variable(subject: DescribedObject, variable: Body) -> list[Fact]:
    """Describe an item of `env` or of `envFrom`. A referenced value is named, and not read."""
    # An item of `envFrom` has no name and no `valueFrom`: it holds the reference itself.
    name, source = variable.get("name"), variable.get("valueFrom") or variable
    for field, kind in _KIND_BY_REFERENCE_FIELD.items():
        if reference := dig(source, field):
            what = f"{name}: key {reference.get('key')} of" if name else "all of"
            text = f"{what} {kind.kind.lower()} {reference.get('name')}"
            text += " (optional)" if reference.get("optional") else ""
            return fact(
                label="", value=text, link=subject.address_in_namespace(kind, reference.get("name"))
            )
    if own := dig(source, "fieldRef", "fieldPath") or dig(source, "resourceFieldRef", "resource"):
        return fact(label="", value=f"{name}: its {own}")
    return fact(label="", value=f"{name}={variable.get('value', '')}")


def _mount(mount: Body) -> str:
    source = joined(mount.get("name"), mount.get("subPath"), by="/")
    return joined(f"{mount.get('mountPath')} from {source}", mount.get("readOnly") and "read-only")


def _volume(subject: DescribedObject, volume: Body) -> list[Fact]:
    """Describe a volume by its source, with a link if that is a claim, a ConfigMap or a Secret."""
    label = str(volume.get("name"))
    type, source = next(((key, each) for key, each in volume.items() if key != "name"), ("", {}))
    if type in _KIND_AND_NAME_FIELD_BY_SOURCE:
        kind, field = _KIND_AND_NAME_FIELD_BY_SOURCE[type]
        name = dig(source, field)
        text = joined(f"{kind.kind} {name}", dig(source, "optional") and "optional")
        return fact(label, text, link=subject.address_in_namespace(kind, name))
    projected = [
        joined(key, dig(each[key], "name"), by=" ")
        for each in items(source, "sources")
        for key in each
    ]
    fields = source.items() if isinstance(source, dict) else ()
    settings = inline_map({key: each for key, each in fields if each and isinstance(each, str)})
    return fact(label, joined(type, joined(*projected) or settings, by=": "))


def _placement(subject: DescribedObject, spec: Body) -> Iterator[Fact]:
    """Yield rows for a pod spec's identity and scheduling rules. An unset field gives no row."""
    account = spec.get("serviceAccountName")
    yield from fact(
        "Account", account, link=subject.address_in_namespace(gvk.SERVICE_ACCOUNT, account)
    )
    names = (each.get("name") for each in items(spec, "imagePullSecrets"))
    secrets = (
        fact(label="", value=name, link=subject.address_in_namespace(gvk.SECRET, name))
        for name in names
    )
    yield from under_label("Pull secrets", secrets)
    yield from fact("Priority class", spec.get("priorityClassName"))
    yield from fact("Runtime class", spec.get("runtimeClassName"))
    yield from fact("Host network", spec.get("hostNetwork"))
    yield from fact("Node selector", spec.get("nodeSelector"))
    yield from fact("Affinity", list(_required_affinities(spec.get("affinity"))))
    yield from fact("Spread", [_spread(each) for each in items(spec, "topologySpreadConstraints")])
    yield from fact("Tolerations", [_toleration(each) for each in items(spec, "tolerations")])
    yield from fact("Gates", [each.get("name") for each in items(spec, "schedulingGates")])


def _required_affinities(affinity: object) -> Iterator[str]:
    """Yield the rules that can keep a pod off a node. Preferences cannot."""
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    for term in items(affinity, "nodeAffinity", required, "nodeSelectorTerms"):
        yield f"nodes with {written_terms([term])}"
    for field, word in (("podAffinity", "beside"), ("podAntiAffinity", "away from")):
        for term in items(affinity, field, required):
            labels = label_selector(term.get("labelSelector"))
            yield f"{word} pods with {labels}, by {term.get('topologyKey')}"


def _spread(constraint: Body) -> str:
    skew = f"skew at most {constraint.get('maxSkew')}"
    return joined(f"by {constraint.get('topologyKey')}", skew, constraint.get("whenUnsatisfiable"))


def _toleration(toleration: Body) -> str:
    seconds = toleration.get("tolerationSeconds")
    limit = "" if seconds is None else f"for {seconds}s"
    return joined(taint_text(toleration) or "every taint", limit, by=" ")


def taint_text(taint: Body) -> str:
    """Write a taint or a toleration as kubectl does: key=value:Effect."""
    return joined(joined(taint.get("key"), taint.get("value"), by="="), taint.get("effect"), by=":")
