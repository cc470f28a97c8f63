"""Puts usage into words: for a cell of a list, and with its trend for the details."""

from collections.abc import Sequence

from kconsole.model.body import Body
from kconsole.model.resource import Fact, Section
from kconsole.model.state import Address
from kconsole.providers.kubernetes.browse.usage.samples import ResourceUse, Sample
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.scheduling import usage
from kconsole.providers.kubernetes.scheduling.usage import Amounts

_BARS = "▁▂▃▄▅▆▇"
"""A full block would run into the bars on the line above."""
_LEAST_SPAN_OF_MAX = 0.2
"""Of the highest value, so that a steady figure's noise stays a flat line."""
_NEAR_THE_LIMIT = 0.9


def format_use(amounts: Amounts, resource: str) -> str:
    """Write CPU or memory in the units of `kubectl top`."""
    if resource == "cpu":
        return f"{amounts.cpu * 1000:.0f}m"
    return f"{int(amounts.memory / 2**20)}Mi"


def percent_used(use: ResourceUse, per_pod: Amounts, resource: str) -> str:
    """Write pods' use of "cpu" or "memory" as a percentage of their requests or limits.

    `per_pod` is that bound for a single pod. The text is empty if there is no such bound.
    """
    return f"{part:.0%}" if (part := _fraction_used(use, per_pod, resource)) is not None else ""


def usage_section(obj: Body, address: Address, samples: Sequence[Sample]) -> Section:
    """Describe an object's CPU and memory use against its requests and limits, with the trend.

    `samples` are polls of the metrics API, the latest last. A workload's use is that of the pods
    that it selects. There are no rows if it has not been measured.
    """
    allowance = usage.allowance(obj)
    uses = [sample.use_of(address, allowance.selector) for sample in samples]
    if not uses or (now := uses[-1]) is None:
        return Section("Usage", facts=[])
    bounds = {"its request": allowance.requests, "its limit": allowance.limits}
    if GroupKind.of(obj) == gvk.NODE:
        bounds = {"allocatable": allowance.limits}  # For a node, `limits` holds its allocatable.
    facts = []
    for title, name in (("CPU", "cpu"), ("Memory", "memory")):
        shares = (
            f"{text} of {what}"
            for what, of in bounds.items()
            if (text := percent_used(now, of, name))
        )
        trend = _trend([getattr(use.amounts, name) for use in uses if use])
        against = ", ".join(shares) or "no request or limit"
        text = "  ".join(filter(None, (format_use(now.amounts, name), trend, against)))
        is_near = (_fraction_used(now, allowance.limits, name) or 0) >= _NEAR_THE_LIMIT
        facts.append(Fact((title, text), warning=is_near))
    return Section("Usage", facts)


def _fraction_used(use: ResourceUse, per_pod: Amounts, resource: str) -> float | None:
    """Divide use by a per-pod request or limit, times the number of pods; None if there is none."""
    whole = getattr(per_pod, resource) * use.pods
    return float(getattr(use.amounts, resource) / whole) if whole else None


def _trend(values: Sequence[float]) -> str:
    """Draw values as bars that rise from the lowest; nothing for a single one."""
    if len(values) < 2 or not max(values):
        return ""
    low = min(values)
    span = max(max(values) - low, max(values) * _LEAST_SPAN_OF_MAX)
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values)
