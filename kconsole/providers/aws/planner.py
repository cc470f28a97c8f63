"""Plans AWS states. AWS has no dry run, so each change is worked out and checked here."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from kconsole.model.body import Body, FieldPath, dig, map_text
from kconsole.model.change import Action, Change, Note, not_undone
from kconsole.model.errors import StateError
from kconsole.model.provider import Dependencies
from kconsole.model.state import Address, State
from kconsole.model.unknown import UNKNOWN, has_unknown
from kconsole.providers.aws import order, secrets, uncarried
from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.arguments import normalize_arguments
from kconsole.providers.aws.comparison import adjust_update, compare
from kconsole.providers.aws.findings import AccountReads, Findings, OneWayError
from kconsole.providers.aws.resource_type import AwsWrite, ResourceType


class AwsPlanner:
    """The `Planner` for one account and region."""

    def __init__(self, types: Mapping[str, ResourceType], reads: AccountReads) -> None:
        self._label = reads.label
        self._types = types
        self._reads = reads
        self._predictable: dict[int, Body] = {}
        self._lives: dict[Address, Body | AwsError | None] = {}
        """Each resource as it was first read, or why it could not be."""

    async def resolve(self, state: State) -> State:
        """Check and normalize a state's arguments, and find out which resource it means."""
        resource_type = self._types[state.type]
        body = resource_type.replace_aliases(normalize_arguments(state, resource_type))
        with _rejections_as_state_errors():
            body |= await resource_type.identify(replace(state, body=body))
        if lacking := [name for name, value in body.items() if value is None]:
            raise StateError(f"{state.source.at()}{state.type} needs {' and '.join(lacking)}")
        address = self._address(state, body)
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
                self._predictable[state.key] = await resource_type.predictable_attributes(
                    resolved, read
                )
        return resolved

    async def dependencies(self, states: Sequence[State]) -> Sequence[Dependencies]:
        """Say what each state provides and needs, going by its live resource too, if readable."""
        answers = await asyncio.gather(*map(self._live, states))
        lives = {
            s.key: None if isinstance(f, AwsError) else f
            for s, f in zip(states, answers, strict=True)
        }
        with_secrets = []
        for state in states:
            try:
                with_secrets.append(self._with_live_secrets(state, lives[state.key]))
            except StateError:  # Its plan says so.
                with_secrets.append(state)
        return order.dependencies(with_secrets, self._types, lives)

    def outputs(self, state: State) -> Body:
        """Return a state's arguments and its `name`, for references to take."""
        resource_type = self._types[state.type]
        name = state.address.name if resource_type.has_name else state.name
        given = {k: v for k, v in state.body.items() if k not in resource_type.exported_attributes}
        return {"name": name, **self._predictable.get(state.key, {}), **given}

    def secret_paths(self, state: State) -> Sequence[FieldPath]:
        """Return the arguments that a state's own tags list as secret: none is by nature."""
        return secrets.find_secret_paths(state.body)

    async def plan(self, state: State, upstream: Sequence[Change]) -> Change[AwsWrite]:
        """Compare a state with its live resource, and check the write that would make it so."""
        if self._types[state.type].may_be_named_late:
            state = replace(state, address=self._address(state, state.body))
        with _rejections_as_state_errors():
            followed = await self._with_current_ids(state)
        change = await self._plan(followed, upstream)
        # The change keeps the former ids, for its run to follow once their successors exist.
        if followed is state:
            return change
        return replace(change, state=replace(state, options=change.state.options))

    async def _plan(self, state: State, upstream: Sequence[Change]) -> Change[AwsWrite]:
        """Compare a state with its resource, and run its type's checks if that gives a write.

        An undo that meets an argument which cannot go back is planned again without that argument.
        """
        resource_type = self._types[state.type]
        try:
            with _rejections_as_state_errors():
                live = await self._read(state)
                with _secrets_cut_from_errors(state, live):
                    findings = await self._compare(state, live, upstream)
                    if findings.change.writes:
                        findings.change = replace(findings.change, verified=False)
                        uncarried.check(findings, resource_type)
                        secrets.warn_if_not_undoable(findings)
                        await resource_type.check(findings)
                        return _with_write_options(findings.change, resource_type)
        except OneWayError as error:
            if not (state.is_undo and state.edit_base):
                raise
            as_it_is = {error.argument: dig(state.edit_base.body, error.argument)}
            rest = await self.plan(replace(state, body=state.body | as_it_is), upstream)
            note = not_undone(error.why)
            return replace(rest, state=state).with_notes(note)
        change = findings.change
        if change.health and not change.health.ok:
            text = f"no change, but not ready: {change.health.message}"
            return change.with_notes(Note(text, warning=True))
        return change

    async def _compare(
        self, state: State, live: Body | None, upstream: Sequence[Change]
    ) -> Findings:
        """Work out what a state changes, with withheld values filled in and secret ones tagged."""
        resource_type, state = self._types[state.type], self._with_live_secrets(state, live)
        is_retry = (
            live
            and state.present
            and not state.is_edit
            and resource_type.must_be_created_again(live)
        )
        change = await compare(state, resource_type, None if is_retry else live)
        findings = Findings(change, self._reads, upstream)
        secrets.update_secrets_tag(findings, resource_type, live)
        if findings.change.action is Action.UPDATE:
            await adjust_update(findings, resource_type)
        return findings

    async def review(
        self, changes: Sequence[Change[AwsWrite]], plan: Sequence[Change]
    ) -> Sequence[Change[AwsWrite]]:
        """Let each write's type check it against the whole plan."""
        refused = [each.state.address for each in plan if each.error]

        async def reviewed(change: Change[AwsWrite]) -> Change[AwsWrite]:
            """Return a change with the notes of its type's review, or with the review's error."""
            findings = Findings(change, self._reads, plan)
            try:
                await self._types[change.state.type].review(findings, refused)
            except StateError as error:
                return replace(change, error=change.redact(str(error)))
            return findings.change

        return await asyncio.gather(*(reviewed(change) for change in changes if change.writes))

    async def impact_check(self, changes: Sequence[Change]) -> None:
        """Offer no check of a change's impact, which only Kubernetes has."""
        return

    def _address(self, state: State, body: Body) -> Address:
        """Return a body's address. While its name is not known, the state's id may stand in."""
        resource_type = self._types[state.type]
        address = resource_type.address(self._label, body)
        if resource_type.may_be_named_late and has_unknown(address.name):
            return address._replace(name=f"({state.id})")
        return address

    async def _with_current_ids(self, state: State) -> State:
        """Replace each id of a deleted resource in a state with that of its replacement.

        If the replacement is yet to be made, the id becomes a placeholder.
        """
        named = {name.name for name in self._types[state.type].named_resources(state.body)}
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
        return replace(state, body=normalize_arguments(state, self._types[state.type]))

    def _with_live_secrets(self, state: State, live: Body | None) -> State:
        """Fill in what a state withholds: for an edit or an undo, as its base has it."""
        if not state.present:
            return state
        if state.edit_base:
            return secrets.with_edit_bases_secrets_tag(
                secrets.with_live_secrets(state, state.edit_base.body)
            )
        return secrets.with_live_secrets(state, live and self._types[state.type].arguments_of(live))

    async def _read(self, state: State) -> Body | None:
        """Return a state's live resource as first read, or None; raise the read's error if any."""
        if isinstance(live := await self._live(state), AwsError):
            raise live
        return live

    async def _live(self, state: State) -> Body | AwsError | None:
        """Read a state's resource once for each plan. Return an error, and do not raise it."""
        if (address := state.address) not in self._lives:
            try:
                self._lives[address] = await self._types[state.type].read_consistently(address)
            except AwsError as error:
                self._lives[address] = error
        return self._lives[address]


@contextmanager
def _rejections_as_state_errors() -> Iterator[None]:
    """Let a call that AWS rejects fail just this state. Any other TargetError fails the plan."""
    try:
        yield
    except AwsError as error:
        raise StateError(str(error)) from error


@contextmanager
def _secrets_cut_from_errors(state: State, live: Body | None) -> Iterator[None]:
    """Redact from a StateError the arguments that the live resource's tag lists as secret."""
    try:
        yield
    except StateError as error:
        error.args = (secrets.redacted(str(error), live, state.body),)
        raise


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
        timeout=resource_type.timeout(change),
        write=AwsWrite(resource_type, options),
    )
