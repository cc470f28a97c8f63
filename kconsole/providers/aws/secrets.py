"""Records in a tag which arguments of an AWS resource are secret, and restores withheld ones.

An export or the editor shows the placeholder WITHHELD for a secret. The tag is kconsole's and not
the user's: no state (a resource as a file declares it) removes it, and the editor and exports leave
it out of `tags`.
"""

from contextlib import suppress
from dataclasses import replace

from kconsole.model.body import Body, FieldPath, dig, same
from kconsole.model.change import Change, Note, NoteKind
from kconsole.model.errors import StateError
from kconsole.model.masking import WITHHELD, is_damaged_placeholder, redact, values_at
from kconsole.model.sensitive import sensitive_paths
from kconsole.model.state import State
from kconsole.providers.aws import tags
from kconsole.providers.aws.findings import Findings
from kconsole.providers.aws.resource_type import ResourceType

_SECRETS_TAG = "kconsole/secret-fields"


def secret_arguments(*bodies: Body | None) -> list[str]:
    """Return the names of the arguments that any of these bodies' tags list as secret."""
    return sorted(
        {name for body in bodies for name in _tags_of(body).get(_SECRETS_TAG, "").split()}
    )


def find_secret_paths(*bodies: Body | None) -> tuple[FieldPath, ...]:
    """Return the paths of the arguments that any of these bodies' tags list as secret."""
    return tuple((name,) for name in secret_arguments(*bodies))


def redacted(text: str, live: Body | None, *others: Body | None) -> str:
    """Cut out of a text these bodies' values for the arguments that `live` tags as secret."""
    bodies = (without_secrets_tag(each) for each in (live, *others) if each)
    return redact(text, values_at(find_secret_paths(live), *bodies))


def without_secrets_tag(body: Body) -> Body:
    """Return a body without the tag that lists its secret arguments."""
    if _SECRETS_TAG not in (user_tags := _tags_of(body)):
        return body
    del user_tags[_SECRETS_TAG]
    return (
        body | {"tags": user_tags} if user_tags else {k: v for k, v in body.items() if k != "tags"}
    )


def withholdable_arguments(resource_type: ResourceType, body: Body) -> list[str]:
    """Name a body's secret arguments, except those that say which resource it is."""
    untagged = without_secrets_tag(body)
    return [
        n
        for n in secret_arguments(body)
        if n in untagged and not _is_part_of_address(resource_type, untagged, n)
    ]


def with_secrets_withheld(resource_type: ResourceType, body: Body) -> Body:
    """Put a placeholder in each secret argument of a body, and drop the tag that lists them."""
    return without_secrets_tag(body) | dict.fromkeys(
        withholdable_arguments(resource_type, body), WITHHELD
    )


def with_live_secrets(state: State, live: Body | None) -> State:
    """Put the live value in place of each WITHHELD, the placeholder that stands for a secret.

    Raise StateError if there is no live value, or if a placeholder has been partly edited.
    """
    body = dict(state.body)
    for name, value in state.body.items():
        if value == WITHHELD and name not in (live or {}):
            raise StateError(
                f"{state.source.at(name)}the value of '{name}' was withheld, and {state} has none. "
                "Fill it in, or export again with --show-secrets."
            )
        if value == WITHHELD:
            body[name] = dig(live, name)
        elif name in secret_arguments(live) and is_damaged_placeholder(value):
            raise StateError(
                f"{state.source.at(name)}{name} looks like a damaged {WITHHELD}. Replace all of it."
            )
    return replace(state, body=body)


def with_edit_bases_secrets_tag(state: State) -> State:
    """Copy the secrets tag into an edit or an undo, from the version that it started from.

    The editor hides the tag, so its absence would otherwise count as a removal.
    """
    tag = _tags_of(state.edit_base.body if state.edit_base else None).get(_SECRETS_TAG)
    return replace(state, body=_with_secrets_tag(state.body, tag)) if tag else state


def update_secrets_tag(findings: Findings, resource_type: ResourceType, live: Body | None) -> None:
    """Make a planned create or update tag its resource with the names of its secret arguments.

    An argument is secret if the live or the file's tag lists it, if the state calls it sensitive,
    or if it holds another state's secret. The plan masks those too. A delete has no `after`.
    """
    state, after = findings.change.state, findings.after
    if not after:
        return
    declared = {str(path[0]) for path in sensitive_paths(state, state.body, after)}
    from_other_secrets = {str(path[0]) for path in state.options.marked_paths}
    candidates = declared | from_other_secrets | {*secret_arguments(state.body)}
    names = {*secret_arguments(live)}
    for name in sorted(candidates & resource_type.arguments.keys()):
        if not _is_part_of_address(resource_type, after, name):
            names.add(name)
        elif name in declared:
            findings.warn(f"{name} says which resource this is, so it cannot be kept secret")
    findings.change = replace(findings.change, secret_paths=tuple((n,) for n in sorted(names)))
    if names and "tags" not in resource_type.arguments:
        findings.warn("it has no tags to mark, so lists and exports show what is sensitive here")
    elif names and names != {*secret_arguments(after)}:
        findings.set_after(_with_secrets_tag(after, " ".join(sorted(names))))


def undo_needs_secrets(change: Change) -> bool:
    """Tell whether a change deletes or alters a secret, whose old value the history omits."""
    state, before = change.state, change.before
    if not before:
        return False
    paths = (*change.secret_paths, *sensitive_paths(state, state.body, before))
    if change.after is None:
        return any(dig(before, *path) is not None for path in paths)
    return not all(same(dig(before, *path), dig(change.after, *path)) for path in paths)


def warn_if_not_undoable(findings: Findings) -> None:
    """Warn if undoing the change needs secret values, which the history does not hold."""
    if undo_needs_secrets(findings.change):
        text = "secret values are not recorded: this cannot be undone once kconsole exits"
        note = Note(text, NoteKind.NOT_RECORDED, warning=True)
        findings.change = findings.change.with_notes(note)


def _is_part_of_address(resource_type: ResourceType, body: Body, name: str) -> bool:
    """Tell whether an argument names its resource, by whether replacing it changes the address."""
    address_of = resource_type.scope_and_name
    return name == "resource_id" or address_of(body | {name: WITHHELD}) != address_of(body)


def _tags_of(body: Body | None) -> dict[str, str]:
    """Read a body's tags in any of their forms; none if they are withheld or not known yet."""
    with suppress(ValueError):
        return tags.as_map(dig(body, "tags") or {})
    return {}


def _with_secrets_tag(body: Body, value: str) -> Body:
    """Set the tag that lists secret arguments, unless the body's tags are not known yet."""
    given = body.get("tags", {})
    return body | {"tags": given | {_SECRETS_TAG: value}} if isinstance(given, dict) else body
