"""Masks the secrets in an app's revisions: in their values, notes and objects."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from kconsole.engine.copied_secrets import holds_a_name
from kconsole.model.body import Body, FieldPath, children, dig, leaves
from kconsole.model.chart import ReleasedObject
from kconsole.model.likely_secrets import is_named_as_secret, without_credentials
from kconsole.model.masking import (
    HIDDEN,
    HIDDEN_CHANGED,
    MIN_SECRET_LENGTH,
    encodings,
    mask_secrets,
)
from kconsole.model.release import AppRevision, RevisionPart
from kconsole.model.state import Address
from kconsole.providers.kubernetes.kinds.secrets import (
    find_secret_paths,
    marked_values,
    own_values,
    with_string_data,
)
from kconsole.providers.kubernetes.objects.gvk import GroupKind

_MATCHES_NOTHING = "(?!)"
_IsSecret = Callable[[FieldPath, Any], bool]


class RevisionMask:
    """Knows the secrets of all an app's revisions, since one's password may turn up in another."""

    def __init__(self, revisions: Sequence[AppRevision]) -> None:
        """Collect the revisions' secret values, their places, and a pattern to find copies."""
        # Secrets are fields annotated as such, Secrets' data, and what a chart's rendering marked.
        bodies = [each.body for revision in revisions for each in revision.objects]
        secret_data = marked_values(bodies).union(*(own_values(GroupKind.of(b), b) for b in bodies))
        secret_data.update(*(each.rendering.secrets for each in revisions if each.rendering))
        self._secret_forms = encodings(secret_data)  # Each as it is, in base64, and quoted.
        self._secret_paths: dict[Address, set[FieldPath]] = defaultdict(set)
        for address, body in (item for each in revisions for item in each.bodies.items()):
            self._secret_paths[address].update(find_secret_paths(GroupKind.of(body), body))
        chart_values = (leaf for revision in revisions for leaf in leaves(revision.values))
        secrets = secret_data | {
            str(value) for path, value in chart_values if self._is_secret_value(path, value)
        }
        # Masking every copy of a short secret, or of one that is part of a name in the newest
        # revision, would garble ordinary text. So the pattern leaves those out.
        names = "\n".join(_names_in(revisions[0].objects if revisions else ()))
        forms = [f for f in encodings(secrets) if len(f) >= MIN_SECRET_LENGTH and f not in names]
        longest_first = sorted(forms, key=len, reverse=True)
        self._secret_pattern = re.compile(
            "|".join(map(re.escape, longest_first)) or _MATCHES_NOTHING
        )

    def summary(self, revision: AppRevision, *, reveal: bool) -> AppRevision:
        """Return a revision without its contents, and with secrets cut out of its description."""
        description = revision.description if reveal else self._redacted(revision.description)
        return replace(
            revision, description=description, values={}, notes="", objects=(), rendering=None
        )

    def shown(
        self, revision: AppRevision, *, reveal: bool, earlier: AppRevision | None = None
    ) -> AppRevision:
        """Return a revision with its secrets masked; with `reveal`, with Secrets' data decoded.

        A secret that differs from that in the `earlier` revision gets a mask that says it changed.
        `masked_parts` tells which of the values, notes and objects had anything hidden.
        """
        if reveal:
            objects = [each._replace(body=with_string_data(each.body)) for each in revision.objects]
            return replace(revision, objects=objects)
        old_bodies = earlier.bodies if earlier else {}
        masked = replace(
            self.summary(revision, reveal=False),
            values=self._masked(
                revision.values, earlier.values if earlier else None, self._is_secret_value
            ),
            notes=self._redacted(revision.notes),
            objects=[
                ReleasedObject(
                    self._masked_object(body, old_bodies.get(address), self._secret_paths[address])
                )
                for address, body in revision.bodies.items()
            ],
        )
        differs = {
            RevisionPart.VALUES: masked.values != revision.values,
            RevisionPart.NOTES: masked.notes != revision.notes,
            RevisionPart.OBJECTS: masked.bodies != revision.bodies,
        }
        return replace(masked, masked_parts=frozenset(part for part in differs if differs[part]))

    def compared(
        self, old: AppRevision, new: AppRevision, *, reveal: bool
    ) -> tuple[AppRevision, AppRevision]:
        """Return two revisions for a diff: masked unless revealed, less the objects they share."""
        was, now = old.bodies, new.bodies
        old = replace(old, objects=[ReleasedObject(b) for at, b in was.items() if now.get(at) != b])
        new = replace(new, objects=[ReleasedObject(b) for at, b in now.items() if was.get(at) != b])
        return self.shown(old, reveal=reveal), self.shown(new, reveal=reveal, earlier=old)

    def _masked_object(self, body: Body, earlier: Body | None, paths: set[FieldPath]) -> Any:
        """Mask an object at these paths, in fields named like secrets, and in copies of secrets.

        `earlier` is the object in the revision before, so that a changed secret is marked as such.
        """
        # The known paths go first. In the rest, a field counts by its own name, not its parents'.
        return self._masked(
            mask_secrets(body, paths, earlier),
            mask_secrets(earlier, paths),
            lambda path, value: (
                _could_be_secret(value) and is_named_as_secret(path, by_parents=False)
            ),
        )

    def _masked(self, node: Any, earlier: Any, is_secret: _IsSecret, path: FieldPath = ()) -> Any:
        """Copy a part of a body, with each secret hidden, and cut out of the texts that hold it.

        `earlier` is the same part in the revision before. Where the two differ but would look
        alike once masked, the mask becomes HIDDEN_CHANGED, so that a diff still shows the change.
        """
        if isinstance(node, dict | list):
            parts = [
                self._masked(child, dig(earlier, step), is_secret, (*path, step))
                for step, child in children(node)
            ]
            return dict(zip(node, parts, strict=True)) if isinstance(node, dict) else parts

        def shown(value: Any) -> Any:
            """Hide a secret scalar whole, and cut the known secrets out of any other text."""
            if is_secret(path, value):
                return HIDDEN
            return self._redacted(value) if isinstance(value, str) else value

        now = shown(node)
        hides_a_change = earlier not in (None, node) and shown(earlier) == now
        return now.replace(HIDDEN, HIDDEN_CHANGED) if hides_a_change else now

    def _is_secret_value(self, path: FieldPath, value: Any) -> bool:
        """Tell whether a chart's value is secret: by a key on its path, or by its text."""
        # The text counts if it is a known secret in any encoding, or a long enough part of one.
        if not _could_be_secret(value):
            return False
        text = str(value).strip()
        return (
            is_named_as_secret(path, by_parents=True)
            or text in self._secret_forms
            or (len(text) >= MIN_SECRET_LENGTH and any(text in each for each in self._secret_forms))
        )

    def _redacted(self, text: str) -> str:
        """Cut the known secrets, and whatever looks like a credential, out of a text."""
        return without_credentials(self._secret_pattern.sub(HIDDEN, text))


def _could_be_secret(value: Any) -> bool:
    """Tell whether a value could be a secret: a switch or an empty one cannot."""
    return value not in (None, "") and not isinstance(value, bool)


def _names_in(objects: Iterable[ReleasedObject]) -> set[str]:
    """Collect the values of name fields, such as `name` and `image`."""
    fields = (leaf for each in objects for leaf in leaves(each.body))
    return {str(value) for path, value in fields if holds_a_name(path)}
