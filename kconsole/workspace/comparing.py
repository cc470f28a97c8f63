"""Two snapshots side by side, with no server to ask."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kconsole.model.body import FieldPath, ItemKey, Step, dig, fold_key, leaves
from kconsole.model.change import Action, Change
from kconsole.model.errors import InputError
from kconsole.model.plan import Plan
from kconsole.model.state import Address, State, Syntax
from kconsole.providers.kubernetes.objects.secrets import LAST_APPLIED, find_secret_paths


def compare(old: Sequence[State], new: Sequence[State]) -> Plan:
    """What changed between two snapshots, as the plan that would lead from one to the other."""
    before, after = dict(_entries(old)), dict(_entries(new))
    changes = []
    for key in sorted(before | after):
        was, now = before.get(key), after.get(key)
        state = now or was
        assert state
        if was and now and was.syntax is not now.syntax:
            raise InputError(
                f"{now.source.at()}one snapshot has {now} as SLS and the other as a manifest"
            )
        change = Change(
            replace(state, present=now is not None),
            before=was.body if was else None,
            after=now.body if now else None,
            verified=False,
            secret_paths=tuple(_hidden([each for each in (was, now) if each])),
        )
        action = Action.CREATE if not was else Action.DELETE if not now else Action.UPDATE
        changes.append(replace(change, action=action if change.differences else Action.NONE))
    return Plan(tuple(changes))


def _entries(states: Sequence[State]) -> Iterator[tuple[tuple[str, ...], State]]:
    for state in (each for each in states if each.present):
        body = state.body
        if state.syntax is Syntax.MANIFEST:
            group, kind = body["apiVersion"].rpartition("/")[0], body["kind"]
        else:
            group, kind = state.type.split(".")[1], state.type.rpartition(".")[2]
        group = {"core": "", "rbac": "rbac.authorization.k8s.io"}.get(group, group)
        scope = str(dig(body, "metadata", "namespace") or body.get("cluster_name") or "")
        name = str(dig(body, "metadata", "name") or body.get("resource_id") or state.name)
        address = Address("", group, kind.replace("_", ""), scope, name)
        known = replace(
            state,
            address=address,
            id=state.id or str(address),
            name=state.name or name,
            type=state.type or kind,
        )
        yield (fold_key(group), fold_key(kind), scope, name), known


def _hidden(sides: Sequence[State]) -> Iterator[FieldPath]:
    """Where either side holds what one of them calls a secret, in that side's own spelling."""
    address = sides[0].address
    roots = [
        *find_secret_paths((address.group, address.kind.title()), *(side.body for side in sides)),
        *((name,) for side in sides for name in side.options.sensitive),
    ]
    if roots:
        yield "metadata", "annotations", LAST_APPLIED
        for path, _ in (leaf for side in sides for leaf in leaves(side.body)):
            if any(all(map(_may_meet, root, path)) for root in roots):
                yield path


def _may_meet(left: Step, right: Step) -> bool:
    if isinstance(left, ItemKey) and isinstance(right, ItemKey):
        return left == right or dict(left.keys).keys() != dict(right.keys).keys()
    if isinstance(left, str) and isinstance(right, str):
        return fold_key(left) == fold_key(right)
    return isinstance(left, str) == isinstance(right, str)
