"""Parses resource quantities, such as 500m or 1Gi."""

import re
from decimal import Decimal

_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)([KMGTPE]i|[numkMGTPE])?")
_UNITS = {
    **{f"{unit}i": Decimal(1024) ** n for n, unit in enumerate("KMGTPE", 1)},
    **{unit: Decimal(1000) ** n for n, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
}


def parse_quantity(value: object) -> Decimal | None:
    """Return the number that a quantity stands for; None if the value is no quantity."""
    found = _QUANTITY.fullmatch(str(value))
    return Decimal(found[1]) * _UNITS[found[2] or ""] if found else None
