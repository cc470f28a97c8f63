"""Decides which of a chart's random values keep what the release has, and which are made anew.

A value's `new_text` is what the chart has just rendered. Its `kept_text` is what the release has so
far, or None if the new text is to be used. A pod checksum restarts the pods when it changes.
Values that belong together, as a CA and its certificates do, are kept or renewed together.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from kconsole.model.body import Body, FieldPath, children, dig, format_path
from kconsole.model.chart import ReleasedObject
from kconsole.model.errors import RefusedError
from kconsole.model.masking import MIN_SECRET_LENGTH
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.kinds.certificates import read_certificate
from kconsole.providers.kubernetes.objects.fields import template_path
from kconsole.providers.kubernetes.release.generated_values.random_fields import NAME, RandomField
from kconsole.providers.kubernetes.release.generated_values.random_text import BCRYPT, PEM

_BCRYPT_MAX_BYTES = 72
_DIGEST = re.compile(r"[0-9a-f]{32,64}")


@dataclass(eq=False)
class RandomizedObject:
    """An object of a chart with fields that differ from one render to the next."""

    rendered: ReleasedObject
    fields: Sequence[RandomField]
    earlier: Sequence[Body] = ()
    """Its live form, and that in the last revision, as far as they exist."""
    is_regenerated: bool = False
    config_changes: bool = False
    """Whether the release changes a ConfigMap or Secret that its pods read."""
    values: list["_Value"] = field(default_factory=list)

    def __str__(self) -> str:
        body = self.rendered.body
        return f"{str(body.get('kind')).lower()}/{dig(body, *NAME)}"


@dataclass(eq=False)
class _Value:
    """One random part of one field, such as a password: as just rendered, and as it was before."""

    owner: RandomizedObject
    field: RandomField
    new_text: str
    kept_text: str | None
    is_lost_in_field: bool
    """Whether the field existed before, and this part cannot be found in it."""

    @property
    def is_checksum(self) -> bool:
        """Tell whether it is a whole field of a pod template's metadata, there to restart pods."""
        template = template_path(self.owner.rendered.body)
        in_metadata = template and self.field.path[: len(template) + 1] == (*template, "metadata")
        return bool(in_metadata) and self.field.text.is_all_random


def decide(objects: Sequence[RandomizedObject], changed_inputs: Collection[str]) -> None:
    """Set each object's random `values`, deciding for each whether it keeps its earlier text.

    `changed_inputs` are the texts among the chart's values that are new since the last release.
    Raise RefusedError where keeping would be wrong, and `--regenerate` does not ask to renew.
    """
    for obj in objects:
        obj.values = list(_values_of(obj))
    values = [value for obj in objects for value in obj.values]
    by_new_text: dict[str, list[_Value]] = defaultdict(list)
    for value in values:
        by_new_text[value.new_text].append(value)
    # Equal new texts are copies of one value, so a newly added copy takes the others' earlier text.
    for copies in by_new_text.values():
        earlier = next((each.kept_text for each in copies if each.kept_text is not None), None)
        for copy in copies:
            copy.kept_text = earlier if copy.kept_text is None else copy.kept_text
    # Grouping compares every pair, and changes nothing unless some value is to be renewed.
    if any(value.kept_text is None or value.owner.is_regenerated for value in values):
        for group in _related_groups(values):
            _keep_or_renew(group)
    for value in values:
        _renew_or_refuse_if_outdated(value, changed_inputs)


def with_chosen_values(obj: RandomizedObject, revision: int) -> tuple[ReleasedObject, set[str]]:
    """Return an object with its random values in place, and the set of those that are secret.

    A pod checksum, which is no secret, is renewed if the configuration that the pods read changes.
    `revision` is the number of the release being planned.
    """
    body, secrets, masked_paths = obj.rendered.body, set[str](), list[FieldPath]()
    for random_field in obj.fields:
        parts = []
        for value in (v for v in obj.values if v.field is random_field):
            must_restart_pods = value.is_checksum and obj.config_changes
            if value.kept_text is not None and not must_restart_pods:
                text = value.kept_text
            elif value.is_checksum and _DIGEST.fullmatch(value.new_text):
                # Any new digest restarts the pods, and this one is the same in each plan.
                seed = f"{value.kept_text} {revision} {format_path(random_field.path)}"
                text = hashlib.sha256(seed.encode()).hexdigest()[: len(value.new_text)]
            else:
                text = value.new_text
                if len(text) < MIN_SECRET_LENGTH or random_field.text.is_all_random:
                    # Hide the whole field: the value fills it, or is too short to search for.
                    masked_paths.append(random_field.keyed_path)
            if not value.is_checksum:
                secrets.add(text)
            parts.append(text)
        body = random_field.written_to(body, parts)
    return obj.rendered._replace(body=body, masked=tuple(masked_paths)), secrets


def checksums_in(body: Body) -> dict[FieldPath, str]:
    """Find the digests among the annotations of an object's pod template."""
    template = template_path(body)
    path = (*template, "metadata", "annotations") if template else ()
    annotations = dig(body, *path, default={}) if path else {}
    return {
        (*path, key): value
        for key, value in children(annotations)
        if isinstance(value, str) and _DIGEST.fullmatch(value)
    }


def _values_of(obj: RandomizedObject) -> Iterator[_Value]:
    """Yield each random part of an object's fields: as just rendered, and as it was before.

    The earlier text comes from the live object, or else the last revision.
    """
    for random_field in obj.fields:
        # `parts_in` is None if the old object lacks the field. Otherwise it lists the old text of
        # each random part, with None for one that cannot be found.
        candidates = (random_field.parts_in(old) for old in obj.earlier)
        old_parts = next((parts for parts in candidates if parts is not None), None)
        for number, new_text in enumerate(random_field.text.parts):
            old_text = old_parts[number] if old_parts else None
            is_lost = bool(old_parts) and old_text is None
            yield _Value(obj, random_field, new_text, kept_text=old_text, is_lost_in_field=is_lost)


def _keep_or_renew(group: list[_Value]) -> None:
    """Renew a group of related values if `--regenerate` names any of their objects.

    Otherwise raise RefusedError unless all of them have an earlier text, or none has.
    """
    missing = [value for value in group if value.kept_text is None]
    if any(value.owner.is_regenerated for value in group):
        for value in group:
            value.kept_text = None
    elif lost := [value for value in missing if value.is_lost_in_field]:
        raise _refusal(lost[0], "has changed so much that its live random value cannot be found")
    elif 0 < len(missing) < len(group):
        keeping = (str(value.owner) for value in group if value.kept_text is not None)
        others = join_truncated(list(dict.fromkeys(keeping)))
        raise _refusal(missing[0], f"is new, and would not match the live values of {others}")


def _related_groups(values: Sequence[_Value]) -> list[list[_Value]]:
    """Group the random values that must be kept or renewed together, such as a CA's."""
    group_of = {value: [value] for value in values}
    for one, other in combinations(values, 2):
        if group_of[one] is not group_of[other] and _belong_together(one, other):
            joined = group_of[one] + group_of[other]
            group_of.update(dict.fromkeys(joined, joined))
    return list({id(group): group for group in group_of.values()}.values())


def _belong_together(one: _Value, other: _Value) -> bool:
    """Tell whether two random values must be kept or renewed together.

    They must if their new texts are equal, one is the other's hash, or they are certificates of one
    CA, or a key and its certificate. A pod checksum goes only with an equal text.
    """
    if one.new_text == other.new_text:
        return True
    if one.is_checksum or other.is_checksum:
        return False
    if not (PEM.search(one.new_text) and PEM.search(other.new_text)):
        # Checking a hash is slow, and matters only if one value might be renewed without the other.
        is_only_one_new = (one.kept_text is None) != (other.kept_text is None)
        is_only_one_regenerated = one.owner.is_regenerated != other.owner.is_regenerated
        return (is_only_one_new or is_only_one_regenerated) and (
            _is_hash_of(one.new_text, other.new_text) or _is_hash_of(other.new_text, one.new_text)
        )
    first, second = read_certificate(one.new_text), read_certificate(other.new_text)
    if first and second:
        return first.issuer in (second.issuer, second.subject) or second.issuer == first.subject
    return one.owner is other.owner  # A key goes with the certificate in the same object.


def _renew_or_refuse_if_outdated(value: _Value, changed_inputs: Collection[str]) -> None:
    """Drop the kept bcrypt hash of a password that has changed in the chart's values.

    Raise RefusedError if a kept certificate has other host names than the new render's. Do
    neither unless the chart was given new values, whose texts are `changed_inputs`.
    """
    if value.kept_text is None or not changed_inputs:
        return
    if BCRYPT.fullmatch(value.new_text):
        password = next((t for t in changed_inputs if _is_hash_of(value.new_text, t)), None)
        if password is not None and not _is_hash_of(value.kept_text, password):
            value.kept_text = None
    elif (new := read_certificate(value.new_text)) and (old := read_certificate(value.kept_text)):
        if (new.subject, new.names) == (old.subject, old.names):
            return
        are_self_signed = new.issuer == new.subject and old.issuer == old.subject
        if new.issuer == old.issuer or are_self_signed:  # Else someone has put their own there.
            raise _refusal(value, "is a certificate for other names than the live one")


def _is_hash_of(digest: str, text: str) -> bool:
    """Tell whether `digest` is the bcrypt or the SHA-256 hash of a text."""
    if not BCRYPT.fullmatch(digest):
        return digest == hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
    import bcrypt  # Few charts need it.

    password = text.encode(errors="surrogateescape")
    return len(password) <= _BCRYPT_MAX_BYTES and bcrypt.checkpw(password, digest.encode())


def _refusal(value: _Value, why: str) -> RefusedError:
    """Build the error for a random value that cannot be kept, with the flag that renews it."""
    return RefusedError(
        f"{format_path(value.field.keyed_path)} of {value.owner} {why}. To make it anew, with all "
        f"that belongs with it, pass --regenerate {value.owner}"
    )
