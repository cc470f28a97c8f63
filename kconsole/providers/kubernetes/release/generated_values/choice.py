"""Decides which of a chart's random values keep what the release has, and which are made anew.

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
    fresh: str
    kept: str | None
    """None if it takes the fresh one."""
    is_unsure: bool
    """Whether the field exists, and this part cannot be found in it."""

    @property
    def is_checksum(self) -> bool:
        """Tell whether it is a whole field of a pod template's metadata, there to restart pods."""
        template = template_path(self.owner.rendered.body)
        is_there = template and self.field.path[: len(template) + 1] == (*template, "metadata")
        return bool(is_there) and self.field.text.is_all_random


def decide(objects: Sequence[RandomizedObject], changed_inputs: Collection[str]) -> None:
    """Set each object's random `values`, deciding for each whether its earlier text is `kept`.

    Values whose newly rendered (`fresh`) texts are equal share an earlier one. Related values are
    kept or renewed together. `changed_inputs` are the texts among the chart's values that are new.
    Raise RefusedError where keeping would be wrong, and `--regenerate` does not ask to renew.
    """
    for obj in objects:
        obj.values = list(_values_of(obj))
    values = [value for obj in objects for value in obj.values]
    by_text: dict[str, list[_Value]] = defaultdict(list)
    for value in values:
        by_text[value.fresh].append(value)
    for copies in by_text.values():
        earlier = next((each.kept for each in copies if each.kept is not None), None)
        for copy in copies:
            copy.kept = earlier if copy.kept is None else copy.kept
    # Grouping compares every pair, and changes nothing unless some value is to be renewed.
    if any(value.kept is None or value.owner.is_regenerated for value in values):
        for group in _groups(values):
            _keep_or_renew(group)
    for value in values:
        _renew_or_refuse_if_outdated(value, changed_inputs)


def with_chosen_values(obj: RandomizedObject, revision: int) -> tuple[ReleasedObject, set[str]]:
    """Return an object with its random values in place, and the set of those that are secret.

    Each value is the release's earlier (`kept`) one if it has that, else the newly rendered `fresh`
    one. A pod checksum, which is no secret, is renewed if the configuration that the pods read
    changes. `revision` is the number of the release being planned.
    """
    body, secrets, masked = obj.rendered.body, set[str](), list[FieldPath]()
    for random_field in obj.fields:
        parts = []
        for value in (v for v in obj.values if v.field is random_field):
            is_new = value.kept is None or (value.is_checksum and obj.config_changes)
            text = value.fresh if is_new or value.kept is None else value.kept
            if is_new and value.is_checksum and _DIGEST.fullmatch(text):
                # Any new digest restarts the pods, and this one is the same in each plan.
                seed = f"{value.kept} {revision} {format_path(random_field.path)}"
                text = hashlib.sha256(seed.encode()).hexdigest()[: len(text)]
            elif is_new and (len(text) < MIN_SECRET_LENGTH or random_field.text.is_all_random):
                # Hide the whole field: the value fills it, or is too short to search for and mask.
                masked.append(random_field.keyed_path)
            secrets.update([] if value.is_checksum else [text])
            parts.append(text)
        body = random_field.written_to(body, parts)
    return obj.rendered._replace(body=body, masked=tuple(masked)), secrets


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

    The earlier text comes from the live object, or else the last revision. It `is_unsure` if the
    field exists there, but the part cannot be found in it.
    """
    for random_field in obj.fields:
        # `parts_in` is None if the old object lacks the field. Otherwise it lists the old text of
        # each random part, with None for one that cannot be found.
        candidates = (random_field.parts_in(old) for old in obj.earlier)
        parts = next((some for some in candidates if some is not None), None)
        for number, fresh in enumerate(random_field.text.parts):
            kept = parts[number] if parts else None
            yield _Value(obj, random_field, fresh, kept, is_unsure=bool(parts) and kept is None)


def _keep_or_renew(group: list[_Value]) -> None:
    """Renew a group of related values if `--regenerate` names any of their objects.

    Otherwise raise RefusedError unless all of them have an earlier text (`kept`), or none has.
    """
    missing = [value for value in group if value.kept is None]
    if any(value.owner.is_regenerated for value in group):
        for value in group:
            value.kept = None
    elif unsure := [value for value in missing if value.is_unsure]:
        raise _refusal(unsure[0], "has changed so much that its live random value cannot be found")
    elif 0 < len(missing) < len(group):
        others = join_truncated(list({str(v.owner): None for v in group if v.kept is not None}))
        raise _refusal(missing[0], f"is new, and would not match the live values of {others}")


def _groups(values: Sequence[_Value]) -> list[list[_Value]]:
    """Group the random values that must be kept or renewed together, such as a CA's."""
    group_of = {value: [value] for value in values}
    for one, other in combinations(values, 2):
        if group_of[one] is not group_of[other] and _belong_together(one, other):
            joined = group_of[one] + group_of[other]
            group_of.update(dict.fromkeys(joined, joined))
    return list({id(group): group for group in group_of.values()}.values())


def _belong_together(one: _Value, other: _Value) -> bool:
    """Tell whether two random values must be kept or renewed together.

    They must if their newly rendered (`fresh`) texts are equal, one is the other's hash, or they
    are certificates of one CA, or a key and its certificate. A pod checksum goes only with
    an equal text.
    """
    if one.fresh == other.fresh:
        return True
    if one.is_checksum or other.is_checksum:
        return False
    if not (PEM.search(one.fresh) and PEM.search(other.fresh)):
        # Checking a hash is slow, and matters only if one value might be renewed without the other:
        # it alone has no earlier (`kept`) text, or `--regenerate` names its object alone.
        fates = {(value.kept is None, value.owner.is_regenerated) for value in (one, other)}
        pairs = ((one, other), (other, one)) if len(fates) > 1 else ()
        return any(_is_hash_of(a.fresh, b.fresh) for a, b in pairs)
    first, second = read_certificate(one.fresh), read_certificate(other.fresh)
    if first and second:
        return first.issuer in (second.issuer, second.subject) or second.issuer == first.subject
    return one.owner is other.owner  # A key goes with the certificate in the same object.


def _renew_or_refuse_if_outdated(value: _Value, changed_inputs: Collection[str]) -> None:
    """Drop the earlier (`kept`) bcrypt hash of a password that has changed in the chart's values.

    Raise RefusedError if a kept certificate has other host names than the `fresh` render's. Do
    neither unless the chart was given new values, whose texts are `changed_inputs`.
    """
    if value.kept is None or not changed_inputs:
        return
    if BCRYPT.fullmatch(value.fresh):
        password = next((each for each in changed_inputs if _is_hash_of(value.fresh, each)), None)
        if password is not None and not _is_hash_of(value.kept, password):
            value.kept = None
    elif (new := read_certificate(value.fresh)) and (old := read_certificate(value.kept)):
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
