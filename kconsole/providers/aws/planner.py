"""Plans AWS states. AWS has no dry run, so each change is worked out and checked here."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from kconsole.model.body import (
    Body,
    FieldPath,
    dig,
    format_paths,
    has_path,
    map_text,
    put,
    same,
    without,
)
from kconsole.model.change import Action, Change, Consent, ConsentKind, Note
from kconsole.model.diff import differences
from kconsole.model.errors import StateError, did_you_mean
from kconsole.model.health import Phase
from kconsole.model.masking import WITHHELD
from kconsole.model.provider import Dependencies
from kconsole.model.rebase import rebase_edit
from kconsole.model.state import State
from kconsole.model.unknown import UNKNOWN, Unknown, has_unknown, mark_unknowns
from kconsole.providers.aws import order, secrets
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.findings import Findings, Lookups, OneWayError
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWrite,
    ResourceType,
    same_when_unset,
    without_empty,
)

_TYPE_NAMES = {
    str: "text, in quotes",
    int: "a whole number",
    bool: "true or false",
    dict: "a map",
    list: "a list",
}


class AwsPlanner:
    """The `Planner` for one account and region."""

    def __init__(self, types: Mapping[str, ResourceType], lookups: Lookups) -> None:
        self._label = lookups.label
        self._types = types
        self._lookups = lookups
        self._foreseen: dict[int, Body] = {}
        self._lives: dict[int, Body | AwsError | None] = {}
        """By state key, each resource as it was first read, or why it could not be."""

    async def resolve(self, state: State) -> State:
        """Check and normalize a state's arguments, and find out which resource it means."""
        resource_type = self._types[state.type]
        body = resource_type.replace_aliases(_normalize_arguments(state, resource_type))
        with _rejections_as_state_errors():
            body |= await resource_type.identify(replace(state, body=body))
        if lacking := [name for name, value in body.items() if value is None]:
            raise StateError(f"{state.source.at()}{state.type} needs {' and '.join(lacking)}")
        address = resource_type.address(self._label, body)
        if state.is_edit and state.address.name and address != state.address:
            raise StateError(
                f"{state.source.at()}an edit cannot change which resource {state.address} is"
            )
        resolved = replace(
            state,
            body=body,
            address=address,
            id=state.id or resource_type.state_id(body),
            name=state.name or address.name,
        )
        if state.options.references and not has_unknown(list(address)):
            with suppress(AwsError):  # Its plan says so.
                read = partial(self._read, resolved)
                self._foreseen[state.key] = await resource_type.foreseen(resolved, read)
        return resolved

    async def dependencies(self, states: Sequence[State]) -> Sequence[Dependencies]:
        found = await asyncio.gather(*map(self._live, states))
        lives = {
            s.key: None if isinstance(f, AwsError) else f
            for s, f in zip(states, found, strict=True)
        }
        return order.dependencies(states, self._types, lives)

    def outputs(self, state: State) -> Body:
        """Return a state's arguments and its `name`, for references to take."""
        name = state.address.name if self._types[state.type].has_name else state.name
        return {"name": name, **self._foreseen.get(state.key, {}), **state.body}

    def secret_paths(self, state: State) -> Sequence[FieldPath]:
        """Return the arguments that a state's own tags mark: none is a secret by nature."""
        return secrets.find_secret_paths(state.body)

    async def plan(self, state: State, upstream: Sequence[Change]) -> Change[AwsWrite]:
        """Compare a state with its live resource, and check the write that would make it so."""
        with _rejections_as_state_errors():
            followed = await self._with_present_ids(state)
        change = await self._plan(followed, upstream)
        # The change keeps the former ids, for its run to follow once their successors exist.
        return change if followed is state else replace(change, state=state)

    async def _plan(self, state: State, upstream: Sequence[Change]) -> Change[AwsWrite]:
        resource_type = self._types[state.type]
        try:
            with _rejections_as_state_errors():
                live = await self._read(state)
                findings = Findings(
                    await _compare(state, resource_type, live), self._lookups, upstream
                )
                if findings.change.action is Action.UPDATE:
                    await _settle_update(findings, resource_type)
                if findings.change.writes:
                    findings.change = replace(findings.change, verified=False)
                    await resource_type.check(findings)
                    return _with_write_options(findings.change, resource_type)
        except OneWayError as error:
            if not (state.is_undo and state.baseline):
                raise
            as_it_is = {error.argument: dig(state.baseline.body, error.argument)}
            rest = await self.plan(replace(state, body=state.body | as_it_is), upstream)
            note = Note(f"not undone: {error.why}", warning=True, ineffective=True)
            return replace(rest, state=state).with_notes(note)
        change = findings.change
        if change.health and not change.health.ok:
            text = f"no change, but not ready: {change.health.message}"
            return change.with_notes(Note(text, warning=True))
        return change

    async def review(
        self, changes: Sequence[Change[AwsWrite]], plan: Sequence[Change]
    ) -> Sequence[Change[AwsWrite]]:
        """Let each write's type check it against the whole plan."""
        refused = [each.state.address for each in plan if each.error]

        async def reviewed(change: Change[AwsWrite]) -> Change[AwsWrite]:
            findings = Findings(change, self._lookups, plan)
            try:
                await self._types[change.state.type].review(findings, refused)
            except StateError as error:
                return replace(change, error=change.redact(str(error)))
            return findings.change

        return await asyncio.gather(*(reviewed(change) for change in changes if change.writes))

    async def foresight(self, changes: Sequence[Change]) -> None:
        return None

    async def _with_present_ids(self, state: State) -> State:
        """Follow each id in a state to the resource that is, or will be, in its place."""
        named = {name.name for name in self._types[state.type].names(state.body)}
        ids = {}
        for each in self._types.values():
            for former in named & each.former_ids.keys():
                live = await each.read_consistently(
                    each.former_ids[former]._replace(target=self._label)
                )
                ids[former] = live["resource_id"] if live else UNKNOWN
        if not ids:
            return state
        state = replace(state, body=map_text(state.body, lambda text: ids.get(text, text)))
        return replace(state, body=_normalize_arguments(state, self._types[state.type]))

    async def _read(self, state: State) -> Body | None:
        if isinstance(live := await self._live(state), AwsError):
            raise live
        return live

    async def _live(self, state: State) -> Body | AwsError | None:
        if state.key not in self._lives:
            try:
                self._lives[state.key] = await self._types[state.type].read_consistently(
                    state.address
                )
            except AwsError as error:
                self._lives[state.key] = error
        return self._lives[state.key]


@contextmanager
def _rejections_as_state_errors() -> Iterator[None]:
    """Let a call that AWS rejects fail just this state. Any other TargetError fails the plan."""
    try:
        yield
    except AwsError as error:
        raise StateError(str(error)) from error


def _normalize_arguments(state: State, resource_type: ResourceType) -> Body:
    """Return the arguments that a state sets, normalized. Raise StateError for an unknown one."""
    arguments = {**resource_type.arguments, **resource_type.write_only}
    body = {}
    for name, value in state.body.items():
        if name in arguments and value is not None:
            body[name] = _normalize_value(state, name, arguments[name], value)
        elif name not in (*arguments, *resource_type.read_only):
            raise StateError(
                f"{state.source.at(name)}unknown argument '{name}' of "
                f"{state.type}.{did_you_mean(name, arguments)}"
            )
    return body


def _normalize_value(state: State, name: str, argument: Argument, value: object) -> object:
    """Check one argument's type and form, as far as its placeholders allow, and normalize it."""
    is_unknown_text = isinstance(value, Unknown)
    # A placeholder with no text around it may turn out to be of any type.
    if (is_unknown_text and value == UNKNOWN) or value == WITHHELD:
        return value
    types = argument.type if isinstance(argument.type, tuple) else (argument.type,)
    # Not isinstance, for which true is a whole number.
    if (str if isinstance(value, str) else type(value)) not in types:
        expected = " or ".join(_TYPE_NAMES[each] for each in types)
        raise StateError(f"{state.source.at(name)}{name} must be {expected}")
    try:
        normalized = argument.normalize(value)
    except ValueError as error:
        if is_unknown_text:
            return UNKNOWN
        raise StateError(f"{state.source.at(name)}{name}: {error}") from None
    # Parsing JSON or YAML text turns the placeholders in it into plain strings.
    return mark_unknowns(normalized) if is_unknown_text else normalized


async def _compare(
    state: State, resource_type: ResourceType, live: Body | None
) -> Change[AwsWrite]:
    """Decide whether a state creates, updates or deletes its resource."""
    before = resource_type.arguments_of(live) if live else None
    if state.present:
        state = secrets.with_live_secrets(state, state.baseline.body if state.baseline else before)
    if state.present and not state.baseline and "tags" in resource_type.arguments:
        state = secrets.with_mark(state, before)
    change = Change(
        state,
        secret_paths=secrets.find_secret_paths(before, state.body),
        before=before,
        after=before,
        uid=resource_type.uid(live),
        live=live,
        health=resource_type.health(live) if live else None,
        to_source_syntax=lambda body: {"name": state.name, **body},
        attributes=resource_type.read_only,
        write=AwsWrite(resource_type, {}),
    )
    if state.present and before:
        return _plan_update(change, resource_type, before)
    if state.present:
        return await _plan_create(change, resource_type)
    if not before:
        return change.with_notes(Note(f"looked for {state.address}"))
    return replace(
        change,
        action=Action.DELETE,
        after=None,
        destructive=resource_type.destructive,
        consents=_consents_to_delete(change, before),
    )


async def _plan_create(change: Change[AwsWrite], resource_type: ResourceType) -> Change[AwsWrite]:
    """Plan a resource that does not exist yet. Raise StateError if the state cannot make it."""
    state, arguments = change.state, resource_type.arguments
    if state.is_edit:
        raise StateError(f"{state.source.at()}{state.address} does not exist")
    required = [name for name, argument in arguments.items() if argument.required]
    if lacking := [name for name in required if name not in without_empty(**state.body)]:
        raise StateError(f"{state.source.at()}a new {state.type} needs {' and '.join(lacking)}")
    after = without_empty(**{name: state.body[name] for name in arguments if name in state.body})
    if problem := await _find_invalid_parameter(resource_type, after):
        raise StateError(f"{state.source.at()}{problem}")
    if state.baseline and state.baseline.undo_data:
        change = change.with_notes(
            Note("only these settings come back, and nothing that it held", warning=True)
        )
    return replace(change, action=Action.CREATE, after=after)


def _plan_update(
    change: Change[AwsWrite], resource_type: ResourceType, before: Body
) -> Change[AwsWrite]:
    """Plan a resource that exists. An edit or an undo is first rebased on the live arguments."""
    state, baseline = change.state, change.state.baseline
    if change.health and change.health.phase is Phase.TERMINATING:
        raise StateError(f"{state.source.at()}{state} is being deleted; wait until it is gone")
    desired = {
        name: value
        for name, value in state.body.items()
        if name in resource_type.arguments and name != "resource_id"
    }
    consents = [Consent(ConsentKind.FORCE, "it exists already")] if baseline else []
    if baseline and baseline.body:
        if "resource_id" in resource_type.arguments:
            desired["resource_id"] = baseline.body.get("resource_id")
        # What AWS has picked since the recorded write is no one's later change.
        picked = {
            k: before[k] for k, v in baseline.body.items() if isinstance(v, Unknown) and k in before
        }
        baseline = replace(baseline, body=baseline.body | picked)
        # An earlier part of this very change may have switched off what the edit leaves out.
        desired |= {k: v for k, v in before.items() if same_when_unset(v, desired.get(k))}
        desired, consents = rebase_edit(baseline, desired, before, change.uid)
        for name in before.keys() - desired.keys():
            if (empty := resource_type.arguments[name].empty) is None:
                text = f"will not take effect: {name} is never removed"
                change = change.with_notes(Note(text, warning=True, ineffective=True))
            else:
                desired[name] = empty
    for path in state.options.ignore_changes:
        desired = (
            put(desired, path, dig(before, *path))
            if has_path(before, path)
            else without(desired, path)
        )
    after = _merge_arguments(state, resource_type, before, desired)
    return replace(change, action=Action.UPDATE, after=after, consents=tuple(consents))


async def _settle_update(findings: Findings, resource_type: ResourceType) -> None:
    """Let the type amend an update, and make it no change if nothing is left of it."""
    resource_type.adjust(findings)
    before, after = findings.before, findings.after
    # A live value may have the same words as a placeholder.
    if same(after, before) and not has_unknown(after):
        findings.change = replace(findings.change, action=Action.NONE, consents=())
        return
    problem = await _find_invalid_parameter(resource_type, after)
    # What AWS itself returned may not fit botocore's model, and that is not the state's fault.
    if problem and not await _find_invalid_parameter(resource_type, before):
        findings.refuse(problem)


def _merge_arguments(
    state: State, resource_type: ResourceType, before: Body, desired: Body
) -> Body:
    """Lay the desired arguments over the live ones. Raise StateError if one is immutable."""
    after = dict(before)
    for name, value in desired.items():
        argument = resource_type.arguments[name]
        merges = argument.merges and isinstance(value, dict)
        after[name] = {**before.get(name, {}), **value} if merges else value
        immutable = argument.immutable and (name in before or not argument.can_be_added)
        differs = not same(without_empty(**after).get(name), before.get(name))
        if immutable and differs and not has_unknown(value):
            raise StateError(
                f"{state.source.at(name)}AWS cannot change the {name} of {state} in place. "
                "Delete it and make it again."
            )
    return without_empty(**after)


async def _find_invalid_parameter(resource_type: ResourceType, body: Body) -> str | None:
    """Describe an unknown key or a wrong type, by botocore's model of the call that creates.

    Return None if there is none, or if a placeholder stands where something other than text goes.
    """
    for name, value in body.items():
        if isinstance(value, Unknown) and resource_type.arguments[name].type is not str:
            return None
    call = resource_type.create_call(body, {})
    return await resource_type.account.find_invalid_parameter(call.operation, **call.parameters)


def _consents_to_delete(change: Change[AwsWrite], before: Body) -> tuple[Consent, ...]:
    """Ask for consent where the resource is no longer as the user saw it, or as a run left it."""
    baseline = change.state.baseline
    if baseline and baseline.uid not in ("", change.uid):
        reason = "this is another resource, made under the same name since"
        return (Consent(ConsentKind.FORCE, reason),)
    if not (baseline and baseline.body):
        return ()
    if not (baseline.uid and dig(baseline.undo_data, "has_all_settings")):
        # A run that ended early has recorded what it asked for, without AWS's defaults; and the
        # first release did not know all of a cluster's settings.
        before = {name: value for name, value in before.items() if name in baseline.body}
    changed = format_paths(
        each.path for each in differences(baseline.body, before) if not has_unknown(each.old)
    )
    return (Consent(ConsentKind.FORCE, f"deletes a later change to {changed}"),) if changed else ()


def _with_write_options(change: Change[AwsWrite], resource_type: ResourceType) -> Change[AwsWrite]:
    """Complete a write with its timeout, its write-only arguments and its switchable options."""
    body = change.state.body
    options = {name: body[name] for name in resource_type.write_only if name in body}
    options["consents"] = [consent.kind for consent in change.consents]
    for option, note in resource_type.write_options(change):
        options[option.name] = option.value
        change = replace(change, write_options=(*change.write_options, option)).with_notes(note)
    return replace(
        change,
        timeout=resource_type.timeouts.get(change.action, change.timeout),
        write=AwsWrite(resource_type, options),
    )
