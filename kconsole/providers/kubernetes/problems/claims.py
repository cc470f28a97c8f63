"""Says why none of the volumes that exist is bound to a pending claim."""

from collections.abc import Iterator, Sequence

from kconsole.model.body import Body, dig
from kconsole.model.quantity import parse_quantity
from kconsole.providers.kubernetes.objects.selectors import label_selector, matches


def why_unbound(claim: Body, volumes: Sequence[Body]) -> str:
    """Say why the volume that comes nearest does not fit a claim; empty if it seems to fit."""
    wanted = dig(claim, "spec", "volumeName")
    judged = [
        (list(_mismatches(claim, volume)), volume)
        for volume in volumes
        if wanted in (None, volume["metadata"]["name"])
    ]
    if not judged:
        return "" if wanted else "there is no volume for it, and nothing makes one"
    # The nearest is one of the claim's class, and then the one with the fewest mismatches.
    mismatches, volume = min(
        judged, key=lambda each: (_class_of(each[1]) != _class_of(claim), len(each[0]))
    )
    name = volume["metadata"]["name"]
    return f"no free volume fits it, since {name} {' and '.join(mismatches)}" if mismatches else ""


def _mismatches(claim: Body, volume: Body) -> Iterator[str]:
    """Yield each reason why a volume cannot be bound to a claim, in words that follow its name."""
    holder = dig(volume, "spec", "claimRef", default={})
    claim_ref = {key: claim["metadata"].get(key) for key in ("namespace", "name")}
    if dig(volume, "status", "phase") == "Released":
        yield f"is released, and still names the claim {holder.get('name')}"
    elif holder and not claim_ref.items() <= holder.items():
        yield f"is already bound to the claim {holder.get('name')}"
    if _class_of(volume) != _class_of(claim):
        yield f"has the storage class '{_class_of(volume)}', not '{_class_of(claim)}'"
    size = dig(volume, "spec", "capacity", "storage")
    asked = dig(claim, "spec", "resources", "requests", "storage")
    if (parse_quantity(size) or 0) < (parse_quantity(asked) or 0):
        yield f"is too small, with {size} of {asked}"
    modes, offered = (set(dig(o, "spec", "accessModes", default=())) for o in (claim, volume))
    if lacking := sorted(modes - offered):
        yield f"lacks the access mode {', '.join(lacking)}"
    selector = label_selector(dig(claim, "spec", "selector"))
    if not matches(selector, dig(volume, "metadata", "labels", default={})):
        yield f"does not match its selector {selector}"
    asked, has = (dig(o, "spec", "volumeMode", default="Filesystem") for o in (claim, volume))
    if asked != has:
        yield f"has the volume mode {has}"


def _class_of(obj: Body) -> str:
    return str(dig(obj, "spec", "storageClassName", default=""))
