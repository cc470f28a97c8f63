"""Carries an object's owners through a snapshot by name, since their uids do not last.

A reference to a uid that is gone would get the object garbage-collected at once.
"""

import json
from contextlib import suppress

from kconsole.model.body import Body, dig, put, without
from kconsole.model.state import State
from kconsole.providers.kubernetes.objects.field_errors import FieldError, state_error
from kconsole.providers.kubernetes.objects.fields import items

OWNERS = ("metadata", "annotations", "kconsole/owners")
REFERENCES = ("metadata", "ownerReferences")


def with_owners_noted(exported: Body, live: Body) -> Body:
    """Note an object's owners in an annotation, bar its controller, which adopts it by itself."""
    owners = [
        {key: value for key, value in owner.items() if key != "uid"}
        for owner in items(live, *REFERENCES)
        if not owner.get("controller")
    ]
    return dict(put(exported, OWNERS, json.dumps(owners))) if owners else exported


def with_owners_restored(state: State, body: Body) -> Body:
    """Turn the annotation in which an export lists owners back into ownerReferences with no uid.

    Raise StateError if it is ill-formed.
    """
    owners = None
    with suppress(ValueError, TypeError):
        owners = json.loads(dig(body, *OWNERS))
    if not isinstance(owners, list) or not all(map(_is_reference, owners)):
        cause = f"{OWNERS[-1]} must be a JSON list of owners, each with apiVersion, kind and name"
        raise state_error(state, [FieldError(OWNERS, cause)])
    references = [*items(body, *REFERENCES), *owners]
    return dict(put(without(body, OWNERS, tidy=True), REFERENCES, references))


def named_owners(body: Body) -> list[Body]:
    """Return the references that give an owner's name and no uid."""
    return [each for each in items(body, *REFERENCES) if _is_reference(each) and "uid" not in each]


def _is_reference(owner: object) -> bool:
    """Tell whether a value has the apiVersion, kind and name that an ownerReference needs."""
    values = (dig(owner, key) for key in ("apiVersion", "kind", "name"))
    return all(value and isinstance(value, str) for value in values)
