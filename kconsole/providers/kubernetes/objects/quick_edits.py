"""Defines the values that row actions set without the editor. Each is a row of QUICK_EDITS."""

from collections.abc import Callable
from datetime import UTC, datetime

from kconsole.model.body import Body, FieldPath, ItemKey, dig, put
from kconsole.model.errors import InputError
from kconsole.model.resource import QuickEdit
from kconsole.providers.kubernetes.objects.fields import containers, template_path


def _images(body: Body) -> list[QuickEdit]:
    """Offer the image of each container."""

    def setter_of(path: FieldPath) -> Callable[[Body, str], Body]:
        def apply(body: Body, image: str) -> Body:
            if not image or image != "".join(image.split()):
                raise InputError("An image is one word, such as shop/web:1.5")
            return dict(put(body, path, image))

        return apply

    return [
        QuickEdit(
            each["name"],
            each.get("image", ""),
            setter_of((*path, ItemKey.named(each["name"]), "image")),
        )
        for path, each in containers(body)
    ]


def _scale(body: Body) -> list[QuickEdit]:
    """Offer the number of replicas."""

    def apply(body: Body, replicas: str) -> Body:
        if not (replicas.isdecimal() and len(replicas) < 10):
            raise InputError("Replicas are a whole number, 0 or more")
        return dict(put(body, ("spec", "replicas"), int(replicas)))

    return [QuickEdit("replicas", str(dig(body, "spec", "replicas", default=1)), apply)]


def _restart(body: Body) -> list[QuickEdit]:
    """Stamp the pod template with the time, which starts a rollout. Nothing is asked."""
    # The annotation that `kubectl rollout restart` sets.
    path = (
        *(template_path(body) or ()),
        "metadata",
        "annotations",
        "kubectl.kubernetes.io/restartedAt",
    )
    now = datetime.now(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
    return [QuickEdit("", now, lambda body, when: dict(put(body, path, when)))]


QUICK_EDITS: dict[str, Callable[[Body], list[QuickEdit]]] = {
    "image": _images,
    "scale": _scale,
    "restart": _restart,
}
