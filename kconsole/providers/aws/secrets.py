"""Records in a tag which arguments of an AWS resource are secret, and restores withheld ones."""

from dataclasses import replace

from kconsole.model.body import Body, FieldPath, dig
from kconsole.model.errors import StateError
from kconsole.model.masking import WITHHELD, is_damaged_placeholder
from kconsole.model.state import State

_TAG = "kconsole/secret-fields"


def find_secret_paths(*bodies: Body | None) -> tuple[FieldPath, ...]:
    """Return the arguments that the tag of any of these bodies names."""
    names = (name for body in bodies for name in dig(body, "tags", _TAG, default="").split())
    return tuple((name,) for name in dict.fromkeys(names))


def with_secrets_withheld(body: Body) -> Body:
    """Put the placeholder of snapshots in place of each secret argument, whole."""
    return body | {str(name): WITHHELD for (name,) in find_secret_paths(body) if name in body}


def with_live_secrets(state: State, live: Body | None) -> State:
    """Put the live value in place of each withheld one; raise StateError if there is none."""
    body = dict(state.body)
    for name, value in state.body.items():
        if value == WITHHELD and name not in (live or {}):
            raise StateError(
                f"{state.source.at(name)}the value of '{name}' was withheld, and {state} has none. "
                "Fill it in, or export again with --show-secrets."
            )
        if value == WITHHELD:
            body[name] = dig(live, name)
        elif (name,) in find_secret_paths(live) and is_damaged_placeholder(value):
            raise StateError(
                f"{state.source.at(name)}{name} looks like a damaged {WITHHELD}. Replace all of it."
            )
    return replace(state, body=body)


def with_mark(state: State, live: Body | None) -> State:
    """Add the tag to the tags of a state that sets some; any other may lack the right to tag.

    What identifies the resource is no secret, and a live mark stays on what the state leaves out.
    """
    identity = (state.address.scope, state.address.name)
    names = {str(path[0]) for path in state.options.marked_paths} - {"resource_id"}
    names = {name for name in names if state.body.get(name) not in identity}
    names |= {str(name) for (name,) in find_secret_paths(live) if name not in state.body}
    tags = state.body.get("tags")
    if not (names and tags and isinstance(tags, dict)):
        return state
    names |= {str(name) for (name,) in find_secret_paths(state.body)}
    return replace(state, body=state.body | {"tags": tags | {_TAG: " ".join(sorted(names))}})
