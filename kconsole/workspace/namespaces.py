"""Decides which namespace the states from files land in, and refuses a `-n` that differs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kconsole.model.body import dig, fold_key, put
from kconsole.model.errors import InputError, RefusedError
from kconsole.model.plan import Plan
from kconsole.model.selection import Selection
from kconsole.model.state import NamespaceMove, State, Syntax
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.export.namespace_move import with_references_moved
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.settings import NAMESPACE_NAME


def into_namespace(states: Sequence[State], selection: Selection) -> list[State]:
    """Move the states' one namespace to that of `--into-namespace`; without it, change nothing.

    Raise InputError if they name several namespaces.
    """
    new = selection.into_namespace
    if not new:
        return list(states)
    if not NAMESPACE_NAME.fullmatch(new):
        raise InputError(
            f"'{new}' cannot be a namespace: use up to 63 lower-case letters, digits and dashes."
        )
    first_state_in: dict[str, State] = {}
    for state in filter(_is_kubernetes, states):
        for name in _namespace_named_by(state):
            first_state_in.setdefault(name, state)
    if len(first_state_in) > 1:
        places = [
            f"{name} ({s.source.at().removesuffix(': ')})" for name, s in first_state_in.items()
        ]
        raise InputError(
            "--into-namespace moves one namespace, and the files name several: "
            f"{join_truncated(places)}."
        )
    # If the files name no namespace, the one that is moved is that of `-n`.
    move = NamespaceMove(next(iter(first_state_in), selection.namespace), new)
    return [_moved(state, move) if _is_kubernetes(state) else state for state in states]


def check_namespace(plan: Plan, selection: Selection) -> None:
    """Raise RefusedError if plain files name another namespace than `-n`, as kubectl does.

    It does not apply with --into-namespace, to an app's release, or to a chart's objects.
    """
    wanted = selection.namespace
    if not wanted or selection.into_namespace or plan.release:
        return
    states = [c.state for c in plan.changes if _is_kubernetes(c.state) and not c.state.chart]
    for state in (each for each in states if each.address.scope not in ("", wanted)):
        # Gather every namespace that the files name as written, to choose the advice.
        named = {
            name
            for each in filter(_is_kubernetes, plan.declared.values())
            for name in _namespace_named_by(each)
        }
        advice = f"pass --into-namespace {wanted} to move the files there"
        advice = advice if len(named) < 2 else "split the files: --into-namespace moves only one"
        raise RefusedError(
            f"{state.source.at()}{state} is in the namespace '{state.address.scope}', and -n says "
            f"'{wanted}'. Leave -n out, or {advice}."
        )


def declares_namespace(states: Sequence[State], name: str) -> bool:
    """Tell whether one of the states creates the Namespace of this name."""
    namespaces = (s for s in states if s.present and _is_kubernetes(s) and _is_namespace(s))
    return any(name in _namespace_named_by(state) for state in namespaces)


def namespace_of(state: State) -> str:
    """Return the namespace that a state's file says it is, or is in; empty for none."""
    return next(_namespace_named_by(state), "") if _is_kubernetes(state) else ""


def _is_kubernetes(state: State) -> bool:
    return state.target_ref.provider == "k8s"


def _is_namespace(state: State) -> bool:
    """Tell whether a state, as its file has it, is a Namespace or an OpenShift Project."""
    if state.syntax is Syntax.IDEM:  # An Idem state's type is k8s.GROUP.VERSION.KIND.
        _, group, _, kind = state.type.split(".")
    else:
        group, kind = GroupKind.of(state.body)
    is_namespace_group = fold_key(group) in ("", "core", "projectopenshiftio")
    return is_namespace_group and fold_key(kind) in ("namespace", "project")


def _namespace_named_by(state: State) -> Iterator[str]:
    """Yield the namespace that a state is, or is in; nothing if it has none, or a `${...}`."""
    body = state.body
    if state.syntax is Syntax.ENV:  # It only sets a container's variables, and has no metadata.
        name = body.get("namespace")
    elif _is_namespace(state):
        # An Idem state may give the name as `resource_id`, or else as the state's own name.
        name = dig(body, "metadata", "name") or body.get("resource_id") or state.name
    else:
        name = dig(body, "metadata", "namespace")
    if isinstance(name, str) and name and "${" not in name:
        yield name


def _moved(state: State, move: NamespaceMove) -> State:
    """Return a state with its mentions of the old namespace changed, and a Namespace renamed.

    The move is also noted in the state's options, for its provider.
    """
    # `move.old` is empty if neither the files nor `-n` name a namespace.
    body = with_references_moved(state.body, *move) if move.old else state.body
    name = state.name
    if _is_namespace(state) and isinstance(body.get("metadata") or {}, dict):
        body = put(body, ("metadata", "name"), move.new)
        name = move.new if name == move.old else name
    return replace(state, body=body, name=name, options=replace(state.options, move=move))
