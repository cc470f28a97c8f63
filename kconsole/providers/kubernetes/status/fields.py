"""Reads the status fields that the rules of many kinds need."""

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.objects.fields import condition, items


def reason_of(condition_or_state: Body) -> str:
    """Join the `reason` and `message` of a condition or a container state."""
    return ": ".join(
        str(condition_or_state[key]) for key in ("reason", "message") if condition_or_state.get(key)
    )


def condition_if(obj: Body, name: str, status: str = "True") -> Body | None:
    """Return the condition of this type if it has this status; else None."""
    found = condition(obj, name)
    return found if found.get("status") == status else None


def count(obj: Body, field: str) -> int:
    """Read a number from the status, which leaves out zeros."""
    number = dig(obj, "status", field)
    return number if isinstance(number, int) else 0


def generation_of(obj: Body | None) -> int:
    """Return the generation of an object's spec; 0 if its kind counts none."""
    return int(dig(obj, "metadata", "generation", default=0))


def is_behind(obj: Body, observed: int) -> bool:
    """Tell whether the spec has changed since the generation that a controller observed."""
    return observed < generation_of(obj)


def status_is_stale(obj: Body, *, must_report: bool = True) -> bool:
    """Tell whether the status is about an older generation of the spec.

    A status with no observedGeneration is stale only if its kind `must_report` one.
    """
    # Right after a write, the status still describes what was there before.
    observed = str(dig(obj, "status", "observedGeneration"))
    return is_behind(obj, int(observed)) if observed.isdecimal() else must_report


def true_condition_messages(obj: Body) -> list[str]:
    """Return the messages of the true conditions. A deleted Namespace's say what is left in it."""
    conditions = items(obj, "status", "conditions")
    return [str(each.get("message", "")) for each in conditions if each.get("status") == "True"]


def load_balancer_addresses(obj: Body) -> set[str]:
    """Return the IP addresses and host names in the status of an Ingress or a Service."""
    points = items(obj, "status", "loadBalancer", "ingress")
    return {point[key] for point in points for key in ("ip", "hostname") if point.get(key)}
