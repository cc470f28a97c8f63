"""Reads the ReplicaSets and ControllerRevisions in which a workload's pod templates are kept."""

from collections.abc import Iterable, Sequence
from typing import Self

from kconsole.model.body import Body, dig, put, same, without
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import (
    condition,
    created,
    is_terminating,
    items,
    uid_of,
)
from kconsole.providers.kubernetes.objects.gvk import GroupKind

KEPT_IN = {
    gvk.DEPLOYMENT: gvk.REPLICA_SET_API,
    gvk.STATEFUL_SET: gvk.CONTROLLER_REVISION_API,
    gvk.DAEMON_SET: gvk.CONTROLLER_REVISION_API,
}
"""For each kind that has revisions, the resource that holds them."""
TEMPLATE = ("spec", "template")
_CHANGE_CAUSE = ("metadata", "annotations", "kubernetes.io/change-cause")
_NUMBER = ("metadata", "annotations", "deployment.kubernetes.io/revision")
_EARLIER_NUMBERS = ("metadata", "annotations", "deployment.kubernetes.io/revision-history")
_OLD_ACCOUNT_FIELD = ("spec", "serviceAccount")
_TEMPLATE_HASH, _REVISION_HASH = "pod-template-hash", "controller-revision-hash"


@value_class()
class KeptTemplate:
    """One revision of a workload. Its `holder` is the ReplicaSet or ControllerRevision."""

    number: int
    template: Body
    holder: Body
    """The ReplicaSet or ControllerRevision."""

    @classmethod
    def of(cls, holder: Body) -> Self:
        """Read the number and the pod template in a ReplicaSet or a ControllerRevision."""
        if GroupKind.of(holder) == gvk.REPLICA_SET:
            number = str(dig(holder, *_NUMBER))
            # Drop the hash label that the controller adds, and any map that this leaves empty.
            labels = ("metadata", "labels", _TEMPLATE_HASH)
            template = without(dig(holder, *TEMPLATE, default={}), labels, tidy=True)
        else:
            number = str(holder.get("revision"))
            # Its `data` is a patch, whose `$patch` directive is no part of the template.
            template = without(dig(holder, "data", *TEMPLATE, default={}), ("$patch",))
        return cls(int(number) if number.isdecimal() else 0, _comparable(template), holder)

    @property
    def created(self) -> float:
        """Return when it was first used. A rollback gives it a new number, and keeps this time."""
        return created(self.holder)

    @property
    def numbers(self) -> list[int]:
        """Return each revision number that it has had, in order: a rollback gives it a new one.

        Only a ReplicaSet records its earlier numbers.
        """
        earlier = str(dig(self.holder, *_EARLIER_NUMBERS, default="")).split(",")
        return sorted({*(int(each) for each in earlier if each.isdecimal()), self.number})

    @property
    def cause(self) -> str:
        """Return its `kubernetes.io/change-cause` annotation; empty if it has none."""
        return str(dig(self.holder, *_CHANGE_CAUSE, default=""))

    def is_template_of(self, workload: Body) -> bool:
        """Tell whether a workload has this pod template."""
        return same(self.template, _comparable(dig(workload, *TEMPLATE, default={})))

    def made(self, pod: Body) -> bool:
        """Tell whether one of the workload's pods was made from this template."""
        labels = dig(pod, "metadata", "labels", default={})
        name = self.holder["metadata"]["name"]
        # Only a ReplicaSet has a spec. The hash label of a StatefulSet's pod holds the revision's
        # whole name, and that of other pods only its end.
        suffix = labels.get(_TEMPLATE_HASH if "spec" in self.holder else _REVISION_HASH)
        return bool(name == suffix or name.endswith(f"-{suffix}"))

    def restored_in(self, workload: Body) -> Body:
        """Return a workload with this template and change-cause, as `kubectl rollout undo` does."""
        restored = put(workload, TEMPLATE, self.template)
        if self.cause:
            return dict(put(restored, _CHANGE_CAUSE, self.cause))
        return dict(without(restored, _CHANGE_CAUSE, tidy=True))


def kept_templates(workload: Body, holders: Iterable[Body]) -> list[KeptTemplate]:
    """Pick a workload's revisions from ReplicaSets or ControllerRevisions, the oldest first."""
    own = (holder for holder in holders if controller_uid(holder) == uid_of(workload))
    return sorted(map(KeptTemplate.of, own), key=lambda each: each.number)


def controller_uid(obj: Body) -> str:
    """Return the uid of the owner that manages an object; empty if it has none."""
    owners = items(obj, "metadata", "ownerReferences")
    return next((str(owner.get("uid")) for owner in owners if owner.get("controller")), "")


def split_pods(
    workload: Body, kept: Sequence[KeptTemplate], pods: Iterable[Body]
) -> tuple[list[Body], list[Body]]:
    """Split a workload's pods into new and old, by the revision that made each.

    New pods are those of a revision in `kept` that has the workload's present template.
    """
    current = [each for each in kept if each.is_template_of(workload)]
    new: list[Body] = []
    old: list[Body] = []
    for pod in pods:
        (new if any(each.made(pod) for each in current) else old).append(pod)
    return new, old


def is_serving(pod: Body) -> bool:
    """Tell whether a pod is ready, and not on its way out."""
    return condition(pod, "Ready").get("status") == "True" and not is_terminating(pod)


def _comparable(template: Body) -> Body:
    """Drop what only some copies of a template have: creationTimestamp and `serviceAccount`."""
    return dict(without(without(template, ("metadata", "creationTimestamp")), _OLD_ACCOUNT_FIELD))
