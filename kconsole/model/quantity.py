"""Parses and writes resource quantities, such as 500m or 1Gi."""

import re
from decimal import Decimal
from functools import lru_cache

_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)([KMGTPE]i|[numkMGTPE])?")
_UNITS = {
    **{f"{unit}i": Decimal(1024) ** n for n, unit in enumerate("KMGTPE", 1)},
    **{unit: Decimal(1000) ** n for n, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
}


def parse_quantity(value: object) -> Decimal | None:
    """Return the number that a quantity stands for; None if the value is no quantity."""
    found = _QUANTITY.fullmatch(str(value))
    return Decimal(found[1]) * _UNITS[found[2] or ""] if found else None


def amounts(resources: object) -> dict[str, float]:
    """Parse a map of quantities, such as a container's requests."""
    found = resources.items() if isinstance(resources, dict) else ()
    return {name: _amount(str(text)) for name, text in found}


@lru_cache(maxsize=4096)
def _amount(text: str) -> float:
    """Parse a quantity such as 500m; 0 if the text is none."""
    return float(parse_quantity(text) or 0)


def format_amount(resource: str, amount: float) -> str:
    """Write an amount of a resource in the unit that people use for it: 250m, 4, 1.5Gi."""
    resource = resource.rpartition(".")[2]  # A quota calls it requests.cpu or limits.memory.
    if resource == "cpu":
        return f"{amount:g}" if amount >= 1 else f"{round(amount * 1000)}m"
    if resource.startswith(("memory", "storage", "ephemeral-storage", "hugepages-")):
        for unit in ("Ti", "Gi", "Mi", "Ki"):
            if amount >= _UNITS[unit]:
                return f"{round(amount / float(_UNITS[unit]), 1):g}{unit}"
    return f"{amount:g}"
