"""Compares two snapshots offline.

A snapshot is an export of live resources. It holds a state for each: the resource's declaration, as
a Kubernetes manifest or in SLS, the YAML format of the tool Idem.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kconsole.engine.copied_secrets import with_copies_masked
from kconsole.model.body import FieldPath, ItemKey, Step, dig, fold_key, leaves, put
from kconsole.model.change import Action, Change
from kconsole.model.errors import InputError
from kconsole.model.masking import WITHHELD, values_at
from kconsole.model.plan import Plan
from kconsole.model.sensitive import sensitive_paths
from kconsole.model.state import Address, State, Syntax
from kconsole.providers.kubernetes.kinds.secrets import find_secret_paths, own_values
from kconsole.providers.kubernetes.marks.hooks import hook_events
from kconsole.providers.kubernetes.objects.fields import LAST_APPLIED
from kconsole.providers.kubernetes.objects.gvk import SECRET, GroupKind, state_type
from kconsole.providers.kubernetes.objects.selectors import matches
from kconsole.states.snapshot_record import SelectedPart, SnapshotPart, UnreadPart
from kconsole.workspace.namespaces import namespace_of


class Side(NamedTuple):
    """One of two snapshots: what it holds, what it could not read, and what it selected."""

    states: Sequence[State]
    lacks: Sequence[UnreadPart] = ()
    selected: Collection[SelectedPart] = ()

    def selectors_for(self, state: State) -> set[str]:
        """Return the label selectors by which it took a state's kind and namespace, if any."""
        return {part.selector for part in self.selected if part.covers(_part_of(state))}


class Comparison(NamedTuple):
    """The differences between two snapshots, as far as both could read."""

    plan: Plan
    """What would lead from the old snapshot to the new one."""
    not_compared: Sequence[State]
    """What only one of them holds, and the other could not read."""
    not_selected: Sequence[State]
    """What only one of them holds, and the other's label selector leaves out."""


class _Identity(NamedTuple):
    group: str
    kind: str
    scope: str
    name: str


def compare(old: Side, new: Side) -> Comparison:
    """Diff two snapshots, resource by resource.

    A resource that only one has counts as added or removed only if the other would have held it.
    """
    before, after = _keyed_by_target_too(old, new)
    not_compared, not_selected = [], []
    changes = []
    for key in sorted(before | after):
        old_state, new_state = before.get(key), after.get(key)
        state = new_state or old_state
        assert state
        if not (old_state and new_state):
            holder, other = (old, new) if old_state else (new, old)
            if any(part.covers(_part_of(state)) for part in other.lacks):
                not_compared.append(state)
                continue
            if not _would_select(other, state, holder):
                not_selected.append(state)
                continue
        if old_state and new_state and old_state.syntax is not new_state.syntax:
            raise InputError(
                f"{new_state.source.at()}one snapshot has {new_state} as SLS "
                "and the other as a manifest"
            )
        sides = [each for each in (old_state, new_state) if each]
        change = Change(
            replace(state, present=new_state is not None),
            before=old_state.body if old_state else None,
            after=new_state.body if new_state else None,
            target=state.address.target,
            verified=False,  # No server has previewed it by a dry run.
            secret_paths=tuple(_secret_paths(sides)),
            secrets=_secret_values(sides),
        )
        if old_state and new_state:
            action = Action.UPDATE
        else:
            action = Action.DELETE if old_state else Action.CREATE
        changes.append(replace(change, action=action if change.differences else Action.NONE))
    plan = Plan(with_copies_masked(changes, unpreviewed=set()))
    return Comparison(plan, not_compared, not_selected)


def within_namespace(sides: Sequence[Side], namespace: str) -> tuple[list[Side], int]:
    """Narrow the sides to a namespace, if one is given; also count the objects that this drops.

    What is in no namespace stays, as does all that a chart renders. Raise InputError if objects are
    dropped and none is in the namespace, since a misspelt name would hide every difference.
    """
    if not namespace:
        return list(sides), 0
    states = [state for side in sides for state in side.states]
    inside = [state for state in states if namespace_of(state) == namespace]
    elsewhere = {_identity(s) for s in states if namespace_of(s) not in ("", namespace)}
    elsewhere -= {_identity(state) for state in states if state.chart}
    if elsewhere and not inside and not any(state.chart for state in states):
        raise InputError(f"Neither side has an object in the namespace '{namespace}'.")
    # With no discovery, a kind is known to be namespaced only by an object that names one.
    namespaced = {(each.group, each.kind) for each in map(_identity, inside) if each.scope}

    def placed(state: State) -> State:
        """Put an object of a namespaced kind that names no namespace into this one, as plans do."""
        group, kind, scope, _ = _identity(state)
        is_malformed = not isinstance(state.body.get("metadata") or {}, dict)
        if scope or (group, kind) not in namespaced or is_malformed:
            return state
        path = ("namespace",) if state.syntax is Syntax.ENV else ("metadata", "namespace")
        return replace(state, body=put(state.body, path, namespace))

    narrowed = [
        side._replace(states=[placed(s) for s in side.states if _identity(s) not in elsewhere])
        for side in sides
    ]
    return narrowed, len(elsewhere)


def _would_select(side: Side, state: State, holder: Side) -> bool:
    """Tell whether a side's label selectors, if it has any, take a state that `holder` has."""
    selectors, holders_own = side.selectors_for(state), holder.selectors_for(state)
    # An export drops some labels, such as an app's, so equal selectors count before labels do.
    if not selectors or (holders_own and holders_own <= selectors):
        return True
    labels = dig(state.body, "metadata", "labels")
    return any(matches(each, labels if isinstance(labels, dict) else {}) for each in selectors)


def _part_of(state: State) -> SnapshotPart:
    """Return a state's type, namespace and name, as a snapshot's record would name them."""
    address, type_name = state.address, state.type
    if state.syntax is Syntax.MANIFEST:
        group, _, version = state.body["apiVersion"].rpartition("/")
        type_name = state_type(group, version, state.body["kind"])
    return SnapshotPart(type_name, address.scope, address.name)


def _keyed_by_target_too(*sides: Side) -> list[dict[tuple[str, ...], State]]:
    """Map each side's states by the key to match them by: their identity, and maybe their context.

    The context counts, and goes in the address, only for an object that a side holds for several.
    So one context's files can still be compared with another's.
    """
    identified = [list(_by_identity(side.states)) for side in sides]
    on_several: set[tuple[str, ...]] = set()
    for pairs in identified:
        last_target = {key: state.target_ref.name for key, state in pairs}
        on_several.update(key for key, state in pairs if state.target_ref.name != last_target[key])

    def entry(key: tuple[str, ...], state: State) -> tuple[tuple[str, ...], State]:
        """Add a state's context to its key and its address, if its identity is not enough."""
        target = state.target_ref.name if key in on_several else ""
        return (*key, target), replace(state, address=state.address._replace(target=target))

    return [dict(entry(key, state) for key, state in pairs) for pairs in identified]


def _by_identity(states: Sequence[State]) -> Iterator[tuple[tuple[str, ...], State]]:
    """Yield each present state, with its address filled in, under a key to match it by.

    Raise InputError for a resource that is declared twice. States that may share a name are
    numbered, and so matched in their order.
    """
    namesakes: dict[tuple[str, ...], list[State]] = defaultdict(list)
    for state in states:
        address, key = offline_address(state), _identity(state)
        identified = replace(
            state,
            address=address,
            id=state.id or str(address),
            name=state.name or address.name,
            type=state.type or address.kind,
        )
        earlier = namesakes[*key, state.target_ref.name]
        if not _may_share_name(state):
            for first in (each for each in earlier if not _may_share_name(each)):
                raise identified.duplicate_error(first)
        if state.present:
            yield (*key, str(sum(each.present for each in earlier))), identified
        earlier.append(identified)


def _may_share_name(state: State) -> bool:
    """Tell whether a plan might accept a state beside another of the same offline address.

    A patch sets only a part, and hooks may be for different events. Without its id, an AWS resource
    may be named by arguments that only its provider knows.
    """
    if state.target_ref.provider == "aws":
        return not state.body.get("resource_id")
    return state.is_patch or bool(hook_events(state.body))


def _identity(state: State) -> _Identity:
    """Return what tells a state's resource from others, however its syntax spells the kind."""
    _, group, kind, scope, name = offline_address(state)
    return _Identity(fold_key(group), fold_key(kind), scope, name)


def offline_address(state: State) -> Address:
    """Read a state's address from its manifest or its Idem type, as there is no discovery."""
    body = state.body
    if state.syntax is Syntax.MANIFEST:
        group, kind = body["apiVersion"].rpartition("/")[0], body["kind"]
    else:
        # A type reads k8s.GROUP.VERSION.KIND, or aws.SERVICE.KIND.
        group, kind = state.type.split(".")[1], state.type.rpartition(".")[2]
    group = {"core": "", "rbac": "rbac.authorization.k8s.io"}.get(group, group)
    if state.target_ref.provider == "aws":
        scope = str(body.get("cluster_name") or body.get("role_name") or "")
    else:  # An `env` state has no metadata, and gives the namespace as an argument.
        holder = body if state.syntax is Syntax.ENV else body.get("metadata")
        scope = str(dig(holder, "namespace") or "")
    name = str(dig(body, "metadata", "name") or body.get("resource_id") or state.name)
    return Address(target="", group=group, kind=kind.replace("_", ""), scope=scope, name=name)


def _kind_of(state: State) -> GroupKind:
    """Return a state's kind, spelt well enough to recognize a Secret, which SLS calls "secret"."""
    return GroupKind(state.address.group, state.address.kind.title())


def _secret_values(sides: Sequence[State]) -> frozenset[str]:
    """Collect a Secret's old and new values, to mask their copies; none for any other kind."""
    if _kind_of(sides[0]) != SECRET:
        return frozenset()
    bodies = [side.body for side in sides]
    plain = values_at([("stringData",), ("string_data",)], *bodies)  # The second is SLS's spelling.
    return own_values(SECRET, *bodies).union(map(str.strip, plain)) - {"", WITHHELD}


def _secret_paths(sides: Sequence[State]) -> Iterator[FieldPath]:
    """Yield the fields to mask in a resource's old and new state: all that either calls secret.

    If there is any, kubectl's last-applied annotation is masked too, since it holds a copy.
    """
    secret_fields = [
        *find_secret_paths(_kind_of(sides[0]), *(side.body for side in sides)),
        *(path for side in sides for path in side.options.secret_paths),
        *(path for side in sides for path in sensitive_paths(side, *(s.body for s in sides))),
    ]
    if secret_fields:
        yield "metadata", "annotations", LAST_APPLIED
        # Mask each leaf whose path may begin with that of a secret field, however that is spelt.
        for path, _ in (leaf for side in sides for leaf in leaves(side.body)):
            if any(all(map(_may_be_same_step, secret, path)) for secret in secret_fields):
                yield path


def _may_be_same_step(left: Step, right: Step) -> bool:
    """Tell whether two steps of a path could name the same field or item; in doubt, say yes."""
    if isinstance(left, ItemKey) and isinstance(right, ItemKey):
        # List items that are keyed by different fields, such as name and port, cannot be compared.
        return left == right or dict(left.keys).keys() != dict(right.keys).keys()
    if isinstance(left, str) and isinstance(right, str):
        return fold_key(left) == fold_key(right)
    # An index may mean any item of a list, but no item is the same as a named field.
    return isinstance(left, str) == isinstance(right, str)
