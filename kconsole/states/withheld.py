"""Keeps other tools from applying a state whose secret values are only placeholders.

No placeholder is invalid in every field, so the state as a whole gets a guard that they fail on.
kconsole takes the guard off as it loads the state, and keeps the live values.
"""

from kconsole.model.body import Body, paths_where, put, without
from kconsole.model.masking import WITHHELD

_ANNOTATION = ("metadata", "annotations", "kconsole/secret values are withheld")
"""Its name is invalid, so the API server refuses every write of it, for any kind."""
REQUISITE = {"kconsole": "secret values are withheld"}
"""The guard of an AWS state: Idem does not run a state that requires one which is missing."""


def has_placeholder(body: Body) -> bool:
    """Tell whether any value in a body is the placeholder for a withheld secret."""
    return bool(paths_where(body, WITHHELD))


def with_guard(body: Body) -> Body:
    """Add an annotation with an invalid name to an object whose secrets are only placeholders."""
    # The API server refuses that name, so only kconsole, which removes it, can apply the object.
    advice = "Apply this with kconsole, or fill in the values and remove this annotation."
    return dict(put(body, _ANNOTATION, advice))


def without_guard(body: Body) -> Body:
    """Remove the annotation that keeps other tools from applying an object with placeholders."""
    return dict(without(body, _ANNOTATION, tidy=True))
