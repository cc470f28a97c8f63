"""Turns a change of an immutable field into a replace, and says what that costs for each kind."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.change import Action, Change, Note
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.task import Rerun
from kconsole.model.text import join_truncated, pluralize
from kconsole.providers.kubernetes.apply.requests import Write
from kconsole.providers.kubernetes.export.export import for_export
from kconsole.providers.kubernetes.kinds import stateful_sets
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import has_finished, items, template_path
from kconsole.providers.kubernetes.objects.gvk import GroupKind, is_built_in
from kconsole.providers.kubernetes.plan import notes
from kconsole.providers.kubernetes.plan.dry_run.previewer import Preview


def as_replace(
    unchanged: Change[Write], fresh: Preview, why: str, consents: Sequence[Consent]
) -> Change[Write]:
    """Build the change that deletes an object and creates it anew, with its consent and notes.

    `unchanged` is a change with no action yet, which holds the live object. `fresh` is the preview
    of the new one, and `why` says why an update will not do. A consent is a risk that the user must
    accept. `verified` is off: while the old object exists, no dry run of its create can succeed.
    """
    live = unchanged.live or {}
    # Leave out what the cluster chose, such as allocated values, which would clutter the diff.
    before = for_export(unchanged.before or {}, live)
    after = for_export(fresh.after, fresh.predicted or {})
    keeps_pods = stateful_sets.can_adopt_pods(before, after)
    reason = f"{why}, so it must be deleted"
    if keeps_pods:
        # The consent's text says so, so that a run stops if the pods can no longer be kept.
        reason += ", without its pods,"
        effects = [
            Note("its pods and claims are kept: the new StatefulSet adopts them"),
            *notes.effect_on_pods(live, before, after),
        ]
    else:
        effects = [Note(text, warning=True) for text in costs(live, after)]
    consents = [*consents, Consent(ConsentKind.REPLACE, f"{reason} and made again")]
    if unchanged.state.task.rerun is not Rerun.NEVER:
        # A hook, or a Job marked `kconsole/rerun`, is meant to be replaced. So only the consent to
        # --force-conflicts stays, and the costs are warnings only while it is still running.
        is_hook = unchanged.state.task.is_hook
        consents = [c for c in consents if c.kind is ConsentKind.FORCE]
        effects = [replace(note, warning=not has_finished(live)) for note in effects]
        effects = effects if is_hook else [Note(f"it may run again, and {why}"), *effects]
    return replace(
        unchanged,
        action=Action.REPLACE,
        before=before,
        after=after,
        verified=False,
        consents=tuple(consents),
        write=replace(fresh.write, orphan=keeps_pods),
    ).with_notes(*effects)


def costs(live: Body, new: Body) -> Iterator[str]:
    """Say what is lost or interrupted when an object is deleted and a new one takes its name."""
    kind = GroupKind.of(live)
    if kind in _COST_FUNCTIONS:
        yield from _COST_FUNCTIONS[kind](live, new)
    elif kind in _COST_TEXTS:
        yield _COST_TEXTS[kind]
    elif template_path(live):
        yield from _workload_costs(live, new)
    elif not is_built_in(kind.group):
        yield "whatever it owns is deleted with it, and its operator may remove what it stands for"
    else:
        yield "it is missing between the delete and the create, and whatever it owns is deleted"


def _workload_costs(live: Body, new: Body) -> Iterator[str]:
    """Say what replacing a workload does to its pods."""
    running = dig(live, "status", "currentNumberScheduled") or dig(live, "status", "replicas")
    count = f" ({pluralize(running, 'pod')} now)" if running else ""
    yield f"all its pods stop before any new one starts{count}"
    if text := notes.fall_in_replicas(live, new):
        yield text


def _job_costs(live: Body, new: Body) -> Iterator[str]:
    """Say what replacing a Job stops, repeats and loses."""
    if active := dig(live, "status", "active"):
        yield f"it is still running: this stops {pluralize(active, 'pod')}"
    when = "once it is resumed" if dig(new, "spec", "suspend") else "from the start"
    yield f"the Job runs again {when}; its old pods and their logs are deleted"


def _service_costs(live: Body, new: Body) -> Iterator[str]:
    """Say which traffic, addresses and node ports a Service loses when it is replaced."""
    yield "it routes no traffic between the delete and the create"
    address = dig(live, "spec", "clusterIP", default="None")
    if address not in ("None", dig(new, "spec", "clusterIP")):
        yield f"it gives up its cluster IP {address}"
    ports, new_ports = (
        {port["nodePort"] for port in items(body, "spec", "ports") if port.get("nodePort")}
        for body in (live, new)
    )
    if lost := [str(port) for port in sorted(ports - new_ports)]:
        yield f"it gives up its node ports: {join_truncated(lost)}"
    if dig(live, "spec", "type") == "LoadBalancer":
        addresses = notes.load_balancer_addresses(live)
        named = f" ({join_truncated(addresses)})" if addresses else ""
        yield f"its load balancer{named} is deleted; a new one may get another address"


def _binding_costs(live: Body, _: Body) -> Iterator[str]:
    """Say whose rights lapse while a role binding is replaced."""
    names = [str(subject.get("name")) for subject in items(live, "subjects")]
    who = join_truncated(names) or "nobody"
    yield f"the rights that it grants to {who} lapse between the delete and the create"


def _volume_costs(live: Body, _: Body) -> Iterator[str]:
    """Say what replacing a PersistentVolume means for its claim and its disk."""
    if claim := dig(live, "spec", "claimRef", "name"):
        yield f"it is not deleted while the claim {claim} is bound to it"
    if dig(live, "spec", "persistentVolumeReclaimPolicy") == "Delete":
        yield "its reclaim policy is Delete: the disk may go with it, and its data cannot come back"
    else:
        yield "the disk behind it is kept, but no claim can bind until the new volume exists"


_COST_FUNCTIONS: dict[GroupKind, Callable[[Body, Body], Iterator[str]]] = {
    gvk.JOB: _job_costs,
    gvk.SERVICE: _service_costs,
    gvk.ROLE_BINDING: _binding_costs,
    gvk.CLUSTER_ROLE_BINDING: _binding_costs,
    gvk.PV: _volume_costs,
}
_COST_TEXTS = {
    gvk.POD: "the pod stops, and its logs and emptyDir volumes are lost",
    gvk.PVC: "the new claim does not get the old one's data",
    gvk.CRD: "the kind is not served between the delete and the create",
    **dict.fromkeys(
        (gvk.CONFIG_MAP, gvk.SECRET),
        "a pod that needs it cannot start between the delete and the create",
    ),
    gvk.STORAGE_CLASS: "existing volumes keep the old settings; only new claims get the new ones",
    gvk.PRIORITY_CLASS: "running pods keep the old priority; new ones are refused until it is back",
    gvk.RUNTIME_CLASS: "running pods keep the old runtime; new ones are refused until it is back",
    gvk.INGRESS_CLASS: "its Ingresses may lose their controller, and with that their address",
    gvk.RESOURCE_QUOTA: "its limits are not enforced between the delete and the create",
}
