"""Reads one of a pod's containers: its spec and its status together."""

from kconsole.model.body import Body, dig
from kconsole.model.text import pluralize
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.objects.fields import items, time_in

_STATUS_FIELD_BY_SPEC_FIELD = {
    "initContainers": "initContainerStatuses",
    "containers": "containerStatuses",
}


@value_class(slots=True)
class Container:
    """One container of a pod, with its entry in the pod's spec and its entry in the status."""

    spec: Body
    status: Body
    is_init: bool
    """True for a native sidecar too."""
    pod_spec: Body

    @property
    def name(self) -> str:
        return str(self.status.get("name"))

    @property
    def is_sidecar(self) -> bool:
        return self.is_init and self.spec.get("restartPolicy") == "Always"

    @property
    def must_keep_running(self) -> bool:
        """Tell whether it is a fault for it to end, even with exit code 0."""
        restarts_always = self.pod_spec.get("restartPolicy", "Always") == "Always"
        return self.is_sidecar or (restarts_always and not self.is_init)

    @property
    def restarts(self) -> int:
        return int(self.status.get("restartCount", 0))

    @property
    def is_running(self) -> bool:
        return dig(self.status, "state", "running") is not None

    @property
    def started_at(self) -> float:
        """Return when its present run began, as a Unix time; 0 if that is not known."""
        return time_in(dig(self.status, "state", "running", default={}), "startedAt")

    @property
    def waiting(self) -> Body:
        """Return why it waits; empty if it does not."""
        return dict(dig(self.status, "state", "waiting", default={}))

    @property
    def has_ended(self) -> bool:
        return bool(dig(self.status, "state", "terminated"))

    @property
    def last_termination(self) -> Body:
        """Return how its latest finished run ended. The kubelet sometimes forgets: then empty."""
        states = (dig(self.status, field, "terminated") for field in ("state", "lastState"))
        return next(filter(None, states), {})

    @property
    def last_run_seconds(self) -> float | None:
        """Return how long its latest finished run lasted; None if that is not known."""
        began, ended = (time_in(self.last_termination, key) for key in ("startedAt", "finishedAt"))
        return ended - began if began and ended else None

    @property
    def ports(self) -> list[int]:
        return [each["containerPort"] for each in items(self.spec, "ports")]

    @property
    def awaited_probe(self) -> str:
        """Name the probe that it must pass next on its way to ready: `startup` or `readiness`."""
        return "startup" if self.status.get("started") is False else "readiness"

    def other_with_port(self, number: int) -> str:
        """Name another container of its pod that declares this port; empty if none does."""
        spec_fields = _STATUS_FIELD_BY_SPEC_FIELD  # Its keys are initContainers and containers.
        others = (each for field in spec_fields for each in items(self.pod_spec, field))
        sharing = (
            other["name"]
            for other in others
            if other is not self.spec
            if any(port.get("containerPort") == number for port in items(other, "ports"))
        )
        return next(sharing, "")

    def described(self, *facts: str) -> str:
        """Name it with some facts and its restarts: "init container migrate, 3 restarts"."""
        role = "sidecar " if self.is_sidecar else "init " if self.is_init else ""
        restarts = pluralize(self.restarts, "restart") if self.restarts else ""
        return ", ".join(filter(None, (f"{role}container {self.name}", *facts, restarts)))


def containers_with_status(pod: Body) -> list[Container]:
    """List the containers on which the kubelet has reported, in the order that they start."""
    pod_spec, found = pod.get("spec") or {}, []
    for field, status_field in _STATUS_FIELD_BY_SPEC_FIELD.items():
        specs = {each.get("name"): each for each in items(pod_spec, field)}
        for status in items(pod, "status", status_field):
            spec = specs.get(status.get("name"), {})
            found.append(
                Container(spec, status, is_init=field == "initContainers", pod_spec=pod_spec)
            )
    return found
