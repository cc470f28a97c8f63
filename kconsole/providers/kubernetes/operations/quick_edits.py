"""Defines the values that row actions set without the editor. Each is a row of QUICK_EDITS."""

import shlex
import time
from collections.abc import Callable
from functools import partial

from kconsole.model.body import Body, FieldPath, ItemKey, dig, put, without
from kconsole.model.errors import InputError
from kconsole.model.resource import QuickEdit
from kconsole.providers.kubernetes.objects.fields import (
    RESTARTED_AT,
    containers,
    format_time,
    template_path,
)
from kconsole.providers.kubernetes.operations.labels import key_problem, label_value_problem

REPLICAS = ("spec", "replicas")


def _images(body: Body) -> list[QuickEdit]:
    """Offer one dialog field for each container, in which the user can type another image."""

    def setter_of(path: FieldPath) -> Callable[[Body, str], Body]:
        """Make the function that checks a typed image, and puts it at this path."""

        def apply(body: Body, image: str) -> Body:
            """Set the image to what the user typed; raise InputError if that is not one word."""
            if not image or image != "".join(image.split()):
                raise InputError("An image is one word, such as shop/web:1.5")
            return dict(put(body, path, image))

        return apply

    return [
        QuickEdit(
            label=each["name"],
            value=each.get("image", ""),
            apply=setter_of((*path, ItemKey.named(each["name"]), "image")),
        )
        for path, each in containers(body)
    ]


def scale(body: Body, path: FieldPath = REPLICAS) -> list[QuickEdit]:
    """Offer a dialog field for the replicas, which a custom kind may keep at another path."""

    def apply(body: Body, replicas: str) -> Body:
        """Set the replicas to what the user typed; raise InputError if that is no number."""
        if not (replicas.isdecimal() and len(replicas) < 10):
            raise InputError("Replicas are a whole number, 0 or more")
        return dict(put(body, path, int(replicas)))

    return [QuickEdit(label=str(path[-1]), value=str(dig(body, *path, default="")), apply=apply)]


def _metadata(field: str, _: Body) -> list[QuickEdit]:
    """Offer to set and remove labels or annotations, written as for `kubectl label`."""

    def apply(body: Body, typed: str) -> Body:
        """Set and remove the keys that the user typed, as `key=value` and `key-`."""
        try:
            words = shlex.split(typed)
        except ValueError:
            raise InputError("A quote is not closed") from None
        for word in words or [""]:  # So that typing nothing gets the error below.
            key, is_set, value = word.partition("=")
            if not is_set and not key.endswith("-"):
                raise InputError("Write key=value to set one, or key- to remove one")
            key = key if is_set else key[:-1]
            problem = key_problem(key) or (field == "labels" and label_value_problem(value))
            if problem:
                raise InputError(problem)
            path = ("metadata", field, key)
            # `tidy` also removes the map itself, once its last key has gone.
            body = put(body, path, value) if is_set else without(body, path, tidy=True)
        return body

    hint = "key=value sets one, and key- removes one. Put spaces between them."
    return [QuickEdit(label=field, value="", apply=apply, hint=hint)]


def _restart(body: Body) -> list[QuickEdit]:
    """Offer to set the restartedAt annotation to now, as `kubectl rollout restart` does.

    With no label, the user is asked for nothing.
    """
    path = (*(template_path(body) or ()), *RESTARTED_AT)
    return [
        QuickEdit(
            label="",
            value=format_time(time.time()),
            apply=lambda body, when: dict(put(body, path, when)),
        )
    ]


QUICK_EDITS: dict[str, Callable[[Body], list[QuickEdit]]] = {
    "image": _images,
    "label": partial(_metadata, "labels"),
    "annotate": partial(_metadata, "annotations"),
    "restart": _restart,
}
