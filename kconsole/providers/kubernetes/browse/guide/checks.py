"""Finds the mistakes that a schema cannot: a slip of a unit, a broken file, a dangling name.

A check returns a Doubt: a message, and perhaps a better value. One that is not `is_certain` is
about a value that the server would accept. A `place` is the field in the editor's text.
"""

import json
import re
import tomllib
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from kconsole.model.errors import nearest
from kconsole.model.field_guide import Choices, Doubt, FieldPlace
from kconsole.model.quantity import parse_quantity
from kconsole.providers.kubernetes.browse.guide import names
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.objects.schema import Schema
from kconsole.providers.kubernetes.operations.labels import key_problem, label_value_problem
from kconsole.yamlio.reader import ParseError, load_documents

Check: TypeAlias = Callable[[Any, FieldPlace], Doubt | None]

_IN_BYTES = re.compile(r"memory$|storage$|^sizeLimit$|hugepages-")
_DIGITS_AND_UNIT = re.compile(r"(\d*\.?\d+) *([a-zA-Z]*)")
_LEAST_LIKELY_BYTES = 10**5
"""Nobody means less memory or disk than this."""
_MOST_LIKELY_GI = 32
"""A bare number up to this was probably meant as Gi, and a larger one as Mi."""
_UNLIKELY_CORES = 100
"""From here on, a container's cores are more likely thousandths."""
_FIELD_WITH_FILES = {gvk.CONFIG_MAP: "data", gvk.SECRET: "stringData"}


def check_for(kind: GroupKind, keys: tuple[str, ...], schema: Schema) -> Check:
    """Choose the check for a field: a quantity, embedded file, label, file mode or reference."""
    parent_key, key = ("", "", *keys)[-2:]
    is_request_or_limit = parent_key in ("limits", "requests") and (
        key == "cpu" or _IN_BYTES.search(key)
    )
    if schema.type_name == "Quantity" or (is_request_or_limit and "resources" in keys):
        return partial(_quantity, key)
    if len(keys) == 2 and parent_key == _FIELD_WITH_FILES.get(kind):  # In a ConfigMap or Secret.
        return partial(_file, key)
    if parent_key == "matchLabels" or keys[-3:-1] == ("metadata", "labels"):
        return partial(_label, key)
    if key == "defaultMode" or (parent_key, key) == ("items", "mode"):
        return _file_mode
    if gvk.is_built_in(kind.group) and (parent_key, key) == ("volumeMounts", "name"):
        return partial(_dangling, "the pod has no such volume", names.volumes)
    if gvk.is_built_in(kind.group) and parent_key in ("httpGet", "tcpSocket") and key == "port":
        return partial(_dangling, "the container has no port of this name", names.container_ports)
    return lambda *_: None


def _quantity(resource: str, value: Any, place: FieldPlace) -> Doubt | None:
    """Doubt a quantity that is invalid, has an unlikely unit, or is a request above its limit."""
    amount, parts = parse_quantity(value), _DIGITS_AND_UNIT.fullmatch(str(value))
    digits, unit = parts.groups() if parts else ("", "")
    is_cpu, is_bytes = resource.endswith("cpu"), bool(_IN_BYTES.search(resource))
    if amount is None:
        suggestion = ""
        if is_bytes and re.fullmatch("[kmgt]i?b?", unit, re.IGNORECASE):  # As in 512MB or 2gi.
            suggestion = f"{digits}{unit[0].upper()}i"
        elif is_cpu and unit:  # As in "500 millicores" or "2 cores".
            suggestion = f"{digits}m" if unit[0] in "mM" else digits
        return Doubt("this is no quantity, such as 500m, 2 or 512Mi", suggestion)
    if is_bytes and 0 < amount < _LEAST_LIKELY_BYTES and unit in ("m", ""):
        # Suggest Mi for a slip such as 512m or 512, and Gi for a small bare number such as 2.
        meant = "Mi" if unit or amount > _MOST_LIKELY_GI else "Gi"
        return Doubt(f"{value} is {amount.normalize():f} bytes", digits + meant, is_certain=False)
    is_in_resources = place.path[-3:-2] == ("resources",)  # As in resources.limits.cpu.
    has_memory_unit = unit not in ("", "m", "u", "n", "k")
    if is_cpu and (has_memory_unit or (is_in_resources and amount >= _UNLIKELY_CORES)):
        return Doubt(f"{value} is {int(amount):,} cores", digits and f"{digits}m", is_certain=False)
    if is_in_resources and place.path[-2] == "requests":
        limit = parse_quantity(place.read((*place.path[:-2], "limits", resource)))
        # A limit of a few bytes is itself the mistake, and gets its own doubt.
        if limit is not None and amount > limit >= (_LEAST_LIKELY_BYTES if is_bytes else 0):
            return Doubt("a request cannot be more than its limit")
    return None


def _file(name: str, value: Any, _: FieldPlace) -> Doubt | None:
    """Doubt an embedded JSON, TOML or YAML file that does not parse. Templates are left alone."""
    if not isinstance(value, str) or not value.strip() or re.search(r"\{\{|\{%|<%", value):
        return None
    ending = name.rpartition(".")[2].lower()
    doubt = partial(Doubt, is_certain=False)
    try:
        if ending == "json" or ("." not in name and re.match(r'\{\s*"', value)):
            json.loads(value)
        elif ending == "toml":
            tomllib.loads(value)
        elif ending in ("yaml", "yml"):
            load_documents(value, name="", last_key_wins=True)
    except json.JSONDecodeError as error:
        line = min(error.lineno, value.rstrip().count("\n") + 1)
        return doubt(f"broken JSON: {error.msg.removesuffix(' at')}", line=line)
    except tomllib.TOMLDecodeError as error:
        cause, _at, where = str(error).partition(" (at ")
        found = re.match(r"line (\d+)", where)
        last = value.rstrip().count("\n") + 1
        return doubt(f"broken TOML: {cause}", line=int(found[1]) if found else last)
    except ParseError as error:
        # Our YAML reader also refuses valid features, such as tags. Report only broken syntax.
        is_broken = error.cause.startswith("broken")
        return doubt(re.sub(r" \(.*?\)", "", error.cause), line=error.line) if is_broken else None
    except (RecursionError, ValueError):  # Too deep or too long for Python, which proves nothing.
        return None
    return None


def _label(key: str, value: Any, _: FieldPlace) -> Doubt | None:
    """Doubt a label whose key or value Kubernetes would refuse."""
    problem = key_problem(key) or label_value_problem(str(value))
    return Doubt(problem) if problem else None


def _file_mode(value: Any, _: FieldPlace) -> Doubt | None:
    """Doubt a file mode such as 644, which is read as decimal, and suggest the octal 0644."""
    if not (isinstance(value, int) and re.fullmatch("[4-7][0457][0457]", str(value))):
        return None
    message = f"{value} is decimal, and means the mode {value:04o}"
    # The server refuses a mode above 0777, so only that is certain to be a mistake.
    return Doubt(message, f"0{value}", is_certain=value > 0o777)


def _dangling(
    message: str, known: Callable[[FieldPlace], Choices], value: Any, place: FieldPlace
) -> Doubt | None:
    """Doubt a name that is not among those `known` finds in the document; offer the nearest."""
    if not isinstance(value, str) or value.isdecimal() or value in (choices := known(place)):
        return None
    named = [each for each in choices if isinstance(each, str)]
    if any("$" in each for each in named):  # A template fills that name in.
        return None
    return Doubt(message, nearest(value, named), is_certain=False)
