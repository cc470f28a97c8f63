"""Tells what a delete destroys that no file can bring back."""

from collections.abc import Collection, Iterable

from kconsole.model.body import Body
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.graph.relations import controller_of
from kconsole.providers.kubernetes.kinds.stateful_sets import deletes_its_claims
from kconsole.providers.kubernetes.marks.app_marks import app_recorded_by
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import is_terminating
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.ownership.origin import is_generated_or_terminating

HOLDS_DATA = (gvk.NAMESPACE, gvk.CRD, gvk.PROJECT, gvk.PVC, gvk.PV)


def loses_data(live: Body) -> bool:
    """Tell whether deleting an object destroys what applying the files again cannot bring back."""
    return deletes_its_claims(live) or GroupKind.of(live) in HOLDS_DATA


def made_by_people(contents: Iterable[Body], going: Collection[ObjectRef]) -> list[ObjectRef]:
    """Pick the objects that someone would miss if they went with their namespace or CRD.

    `going` are the objects that are to be deleted anyway. Left out are those, terminating ones, and
    those that software made, bar a PVC. An app's records (inventory, Lease, revisions) do count.
    """
    return [
        ObjectRef.of(obj)
        for obj in contents
        if ObjectRef.of(obj) not in going
        and not is_terminating(obj)
        and (
            app_recorded_by(obj)
            or not (is_generated_or_terminating(obj) and _is_no_loss(obj, going))
        )
    ]


def _is_no_loss(generated: Body, going: Collection[ObjectRef]) -> bool:
    """Tell whether a controller-made object can be deleted without telling the user.

    A claim holds data, so it can only if its controller is among the objects `going` too.
    """
    owner = controller_of(generated)
    return GroupKind.of(generated) != gvk.PVC or (owner is not None and owner in going)
