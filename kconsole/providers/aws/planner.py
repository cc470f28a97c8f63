"""Planning AWS states. With no dry run, a change is worked out and checked here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kconsole.model import aws_kinds
from kconsole.model.body import Body, FieldPath, format_paths, same
from kconsole.model.change import Action, Change, Consent, ConsentKind, Note
from kconsole.model.diff import differences
from kconsole.model.errors import StateError, did_you_mean
from kconsole.model.health import Phase
from kconsole.model.plan import Until
from kconsole.model.provider import Dependencies
from kconsole.model.rebase import rebase_edit
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated
from kconsole.model.unknown import UNKNOWN, has_unknown, mark_unknowns
from kconsole.providers.aws.resource_type import Argument, ResourceType, given

_WORDS = {
    str: "text, in quotes",
    int: "a whole number",
    bool: "true or false",
    dict: "a map",
    list: "a list",
}


@dataclass(frozen=True)
class AwsWrite:
    type: ResourceType
    options: Body


def address_of(label: str, rules: ResourceType, body: Body) -> Address:
    return Address(label, rules.kind.group, rules.kind.name, *rules.place(body))


def instance_of(live: Body | None) -> str:
    """What tells a resource from an earlier one of the same name."""
    facts = ("addon_arn", "id", "created_at", "resource_id")
    return next((str(live[name]) for name in facts if live and live.get(name)), "")


class AwsPlanner:
    def __init__(self, label: str, types: Mapping[str, ResourceType]) -> None:
        self._label = label
        self._types = types

    async def resolve(self, state: State) -> State:
        rules = self._types[state.type]
        known = {**rules.arguments, **rules.write_only}
        body = {}
        for name, value in state.body.items():
            if name in known and value is not None:
                body[name] = _checked(state, name, known[name], value)
            elif name not in (*known, *rules.read_only):
                raise StateError(
                    f"{state.source.at(name)}unknown argument '{name}' of "
                    f"{state.type}.{did_you_mean(name, known)}"
                )
        if body.pop("disable_lni_at_device_index", False):
            body["enable_lni_at_device_index"] = ""
        body |= await rules.identify(replace(state, body=body))
        if lacking := [name for name, value in body.items() if value is None]:
            raise StateError(f"{state.source.at()}{state.type} needs {' and '.join(lacking)}")
        address = address_of(self._label, rules, body)
        if state.is_edit and state.address.name and address != state.address:
            raise StateError(
                f"{state.source.at()}an edit cannot change which resource {state.address} is"
            )
        return replace(
            state,
            body=body,
            address=address,
            id=state.id or rules.state_id(body),
            name=state.name or address.name,
        )

    def dependencies(self, state: State) -> Dependencies:
        needs = frozenset(kind.type for kind in self._types[state.type].needs)
        return Dependencies(frozenset({state.type}), needs, len(needs), Until.USABLE)

    def outputs(self, state: State) -> Body:
        named = (
            state.name
            if state.type in (aws_kinds.SUBNET.type, aws_kinds.ATTACHMENT.type)
            else state.address.name
        )
        return {"name": named, **state.body}

    def secret_paths(self, state: State) -> Sequence[FieldPath]:
        return ()

    async def plan(self, state: State, upstream: Sequence[Change]) -> Change:
        rules = self._types[state.type]
        live = await rules.read(state.address)
        before = rules.content(live) if live else None
        change = Change(
            state,
            before=before,
            after=before,
            uid=instance_of(live),
            live=live,
            health=rules.health(live) if live else None,
            to_source_syntax=lambda body: {"name": state.name, **body},
            write=AwsWrite(rules, {}),
        )
        if state.present:
            change = await (
                self._update(change, rules, before) if before else self._create(change, rules)
            )
        elif before:
            change = replace(
                change,
                action=Action.DELETE,
                after=None,
                destructive=rules.destructive,
                consents=_objections(change, before),
            )
        else:
            return change.with_notes(Note(f"looked for {state.address}"))
        if not change.writes:
            if change.health and not change.health.ok:
                return change.with_notes(
                    Note(f"no change, but not ready: {change.health.message}", warning=True)
                )
            return change
        change = await rules.check(replace(change, verified=False), upstream)
        write_options = list(rules.write_options(change))
        options = {k: v for k, v in state.body.items() if k in rules.write_only} | {
            s.name: s.value for s, _ in write_options
        }
        return replace(
            change,
            timeout=rules.deadlines.get(change.action, change.timeout),
            write_options=tuple(switch for switch, _ in write_options),
            write=AwsWrite(rules, options),
        ).with_notes(*(note for _, note in write_options))

    async def review(self, changes: Sequence[Change], plan: Sequence[Change]) -> Sequence[Change]:
        contexts = sorted(
            {change.target for change in plan if change.state.target_ref.provider != "aws"}
        )
        note = Note(
            f"the Kubernetes states go to {join_truncated(contexts)}, not to this new cluster",
            warning=True,
        )
        return [
            c.with_notes(note)
            if contexts and c.state.type == aws_kinds.CLUSTER.type and c.action is Action.CREATE
            else c
            for c in changes
        ]

    async def _create(self, change: Change, rules: ResourceType) -> Change:
        state = change.state
        if state.is_edit:
            raise StateError(f"{state.source.at()}{state.address} does not exist")
        if lacking := [
            n
            for n, argument in rules.arguments.items()
            if argument.required and n not in state.body
        ]:
            raise StateError(f"{state.source.at()}a new {state.type} needs {' and '.join(lacking)}")
        after = given(**{name: state.body[name] for name in rules.arguments if name in state.body})
        if mistake := await _mistakes(rules, after):
            raise StateError(f"{state.source.at()}{mistake}")
        if state.baseline and state.baseline.undo_data:
            change = change.with_notes(
                Note("only these settings come back, and nothing that it held", warning=True)
            )
        return replace(change, action=Action.CREATE, after=after)

    async def _update(self, change: Change, rules: ResourceType, before: Body) -> Change:
        state, baseline = change.state, change.state.baseline
        if change.health and change.health.phase is Phase.TERMINATING:
            raise StateError(f"{state.source.at()}{state} is being deleted; wait until it is gone")
        wanted = {
            n: v for n, v in state.body.items() if n in rules.arguments and n != "resource_id"
        }
        consents = [Consent(ConsentKind.FORCE, "it exists already")] if baseline else []
        if baseline and baseline.body:
            wanted["resource_id"] = baseline.body.get("resource_id")
            wanted, consents = rebase_edit(baseline, wanted, before, change.uid)
            for name in before.keys() - wanted.keys():
                if (empty := rules.arguments[name].empty) is None:
                    text = f"will not take effect: {name} is never removed"
                    change = change.with_notes(Note(text, warning=True, ineffective=True))
                else:
                    wanted[name] = empty
        if same(after := _updated(state, rules, before, wanted), before):
            return change
        if (mistake := await _mistakes(rules, after)) and not await _mistakes(rules, before):
            raise StateError(f"{state.source.at()}{mistake}")
        return replace(change, action=Action.UPDATE, after=after, consents=tuple(consents))


def _updated(state: State, rules: ResourceType, before: Body, wanted: Body) -> Body:
    after = dict(before)
    for name, value in wanted.items():
        argument = rules.arguments[name]
        merges = argument.merges and isinstance(value, dict)
        after[name] = {**before.get(name, {}), **value} if merges else value
        is_fixed = argument.immutable and (name in before or not argument.can_be_added)
        is_known = not has_unknown(value)
        if is_fixed and is_known and not same(given(**after).get(name), before.get(name)):
            raise StateError(
                f"{state.source.at(name)}AWS cannot change the {name} of {state} in place. "
                "Delete it and make it again."
            )
    return given(**after)


def _checked(state: State, name: str, argument: Argument, value: object) -> object:
    if value == UNKNOWN:
        return value
    types = argument.type if isinstance(argument.type, tuple) else (argument.type,)
    if type(value) not in types and not (str in types and isinstance(value, str)):
        raise StateError(
            f"{state.source.at(name)}{name} must be {' or '.join(_WORDS[each] for each in types)}"
        )
    try:
        normalized = argument.normalize(value)
        return mark_unknowns(normalized) if has_unknown(value) else normalized
    except ValueError as error:
        if isinstance(value, str) and has_unknown(value):
            return UNKNOWN
        raise StateError(f"{state.source.at(name)}{name}: {error}") from None


async def _mistakes(rules: ResourceType, body: Body) -> str:
    """Unknown keys and wrong types in nested arguments, by botocore's model of their creation."""
    if any(
        value == UNKNOWN for name, value in body.items() if rules.arguments[name].type is not str
    ):
        return ""
    action, parameters = rules.creation(body, {})
    return await rules.account.validate(action, **parameters)


def _objections(change: Change, before: Body) -> tuple[Consent, ...]:
    """Why the resource may not be the one that the user meant to delete."""
    baseline = change.state.baseline
    if baseline and baseline.uid not in ("", change.uid):
        return (
            Consent(ConsentKind.FORCE, "this is another resource, made under the same name since"),
        )
    if not (baseline and baseline.body):
        return ()
    # A run that ended early has recorded what it asked for, without AWS's defaults.
    now = (
        before
        if baseline.uid
        else {name: value for name, value in before.items() if name in baseline.body}
    )
    changed = format_paths(
        d.path for d in differences(baseline.body, now) if not has_unknown(d.old)
    )
    return (Consent(ConsentKind.FORCE, f"deletes a later change to {changed}"),) if changed else ()
