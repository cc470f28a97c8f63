"""Plans AWS states. AWS has no dry run, so each change is worked out and checked here.

A state is one resource as the user declares it: its `body` holds the arguments, and it is `present`
unless it is to be deleted. An edit or an undo has an `edit_base`: the resource as it was when that
began. `upstream` are the changes that run before the state's own.
"""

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
        self._account_label = reads.label  # The profile and region: each address's `target`.
        self._types = types
        self._reads = reads
        self._known_before_plan: dict[int, Body] = {}
        """By each state's unique number: what is known before the plan, such as an ARN."""
        self._live_by_address: dict[Address, Body | AwsError | None] = {}
        """Each resource as it was first read, or why it could not be."""

    async def resolve(self, state: State) -> State:
        """Check and normalize a state's arguments, and find out which resource it means."""
        resource_type = self._types[state.type]
        body = resource_type.replace_aliases(normalize_arguments(state, resource_type))
        with _rejections_as_state_errors():
            body |= await resource_type.identifying_arguments(replace(state, body=body))
        # An argument that is needed to identify the resource, and was not given, is None here.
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
            id=state.id or resource_type.default_state_id(body),
            name=state.name or address.name,
        )
        # Keep what other states can refer to by ${...} before the plan, such as this one's ARN.
        if state.options.references and not has_unknown(list(address)):
            with suppress(AwsError):  # `plan` reports the error later.
                read = partial(self._read, resolved)
                attributes = await resource_type.attributes_known_before_plan(resolved, read)
                self._known_before_plan[state.key] = attributes
        return resolved

    async def dependencies(self, states: Sequence[State]) -> Sequence[Dependencies]:
        """Say what each state provides and needs: it runs after those that provide its needs."""
        answers = await asyncio.gather(*map(self._read_or_error, states))
        lives = {
            state.key: None if isinstance(answer, AwsError) else answer
            for state, answer in zip(states, answers, strict=True)
        }
        with_secrets = []  # A masked argument may name another resource, so use its real value.
        for state in states:
            try:
                with_secrets.append(self._with_live_secrets(state, lives[state.key]))
            except StateError:  # `plan` reports the error later.
                with_secrets.append(state)
        return order.dependencies(with_secrets, self._types, lives)

    def outputs(self, state: State) -> Body:
        """Return the values that other states can refer to: its arguments, `name` and known ARN.

        Attributes that an export has copied into the body, such as `latest_version`, are left out.
        """
        resource_type = self._types[state.type]
        # Where AWS has no name for it, as for a subnet, take the one that the file gives.
        name = state.address.name if resource_type.has_name else state.name
        given = {k: v for k, v in state.body.items() if k not in resource_type.exported_attributes}
        return {"name": name, **self._known_before_plan.get(state.key, {}), **given}

    def secret_paths(self, state: State) -> Sequence[FieldPath]:
        """Return the paths of the arguments that kconsole's tag in the state lists as secret."""
        return secrets.find_secret_paths(state.body)

    async def plan(self, state: State, upstream: Sequence[Change]) -> Change[AwsWrite]:
        """Plan the change that a state asks for. `upstream` are the changes that run before it."""
        # The name may come from a change that has been applied since the state was loaded.
        if self._types[state.type].name_may_be_unknown:
            state = replace(state, address=self._address(state, state.body))
        with _rejections_as_state_errors():
            # It may name, by id, a deleted subnet that this plan creates again under a new id.
            with_new_ids = await self._with_replaced_ids(state)
        change = await self._plan(with_new_ids, upstream)
        if with_new_ids is state:
            return change
        # Keep the old ids in the change's state, so that they are looked up again just before the
        # write, when the new ones exist. Only the options that planning has chosen are taken over.
        return replace(change, state=replace(state, options=change.state.options))

    async def _plan(self, state: State, upstream: Sequence[Change]) -> Change[AwsWrite]:
        """Compare a state with its resource, and run its type's checks if that gives a write.

        If an undo has an argument that cannot go back (`OneWayError`), such as a version, plan it
        again with that argument left at its current value, and note that on the change.
        """
        resource_type = self._types[state.type]
        try:
            with _rejections_as_state_errors():
                live = await self._read(state)
                with _secrets_cut_from_errors(state, live):
                    findings = await self._compare(state, live, upstream)
                    if findings.change.writes:
                        findings.change = replace(findings.change, verified=False)  # No dry run.
                        uncarried.check_for_lost_settings(findings, resource_type)
                        secrets.warn_if_not_undoable(findings)
                        await resource_type.check(findings)
                        return _with_write_options(findings.change, resource_type)
        except OneWayError as error:
            if not (state.is_undo and state.edit_base):
                raise
            left_as_is = {error.argument: dig(state.edit_base.body, error.argument)}
            partial_undo = await self.plan(replace(state, body=state.body | left_as_is), upstream)
            return replace(partial_undo, state=state).with_notes(not_undone(error.why))
        change = findings.change
        if change.health and not change.health.ok:
            text = f"no change, but not ready: {change.health.message}"
            return change.with_notes(Note(text, warning=True))
        return change

    async def _compare(
        self, state: State, live: Body | None, upstream: Sequence[Change]
    ) -> Findings:
        """Work out a state's change, and wrap it for the checks that add their notes to it."""
        resource_type, state = self._types[state.type], self._with_live_secrets(state, live)
        # What a failed create left is compared as if missing, so that the create is sent again.
        retries_failed_create = (
            live and state.present and not state.is_edit and resource_type.is_failed_create(live)
        )
        change = await compare(state, resource_type, None if retries_failed_create else live)
        findings = Findings(change, self._reads, upstream)
        secrets.update_secrets_tag(findings, resource_type, live)  # It lists the secret arguments.
        if findings.change.action is Action.UPDATE:
            await adjust_update(findings, resource_type)  # It may refuse it, or leave no change.
        return findings

    async def review(
        self, changes: Sequence[Change[AwsWrite]], plan: Sequence[Change]
    ) -> Sequence[Change[AwsWrite]]:
        """Return the changes that write, each checked by its type against the whole plan."""
        # A type may skip a change that only prepares for one of these, which have errors.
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
        """Return None: only Kubernetes can check what a change does to running workloads."""
        return

    def _address(self, state: State, body: Body) -> Address:
        """Return a body's address. A name that is not known yet is shown as `(STATE_ID)`."""
        resource_type = self._types[state.type]
        address = resource_type.address(self._account_label, body)
        if resource_type.name_may_be_unknown and has_unknown(address.name):
            return address._replace(name=f"({state.id})")
        return address

    async def _with_replaced_ids(self, state: State) -> State:
        """Replace each id of a deleted resource in a state with that of its replacement.

        `address_by_deleted_id` says where another state creates such a resource again. If it is yet
        to be made, the id becomes a placeholder.
        """
        referenced = self._types[state.type].referenced_resources(state.body)
        referenced_ids = {each.name for each in referenced}
        new_ids = {}
        for other_type in self._types.values():
            for deleted_id in referenced_ids & other_type.address_by_deleted_id.keys():
                address = other_type.address_by_deleted_id[deleted_id]
                address = address._replace(target=self._account_label)
                replacement = await other_type.read_consistently(address)
                new_ids[deleted_id] = replacement["resource_id"] if replacement else UNKNOWN
        if not new_ids:
            return state
        state = replace(state, body=map_text(state.body, lambda text: new_ids.get(text, text)))
        # Normalize again, since a sorted list of ids may now be out of order.
        return replace(state, body=normalize_arguments(state, self._types[state.type]))

    def _with_live_secrets(self, state: State, live: Body | None) -> State:
        """Replace the placeholders that stand for secrets in a state with their real values.

        An edit or an undo takes them from `edit_base`, the resource as its author saw it, with the
        tag that lists them, which the editor hides. Any other state takes the live values.
        """
        if not state.present:
            return state
        if state.edit_base:
            return secrets.with_edit_bases_secrets_tag(
                secrets.with_live_secrets(state, state.edit_base.body)
            )
        return secrets.with_live_secrets(state, live and self._types[state.type].arguments_of(live))

    async def _read(self, state: State) -> Body | None:
        """Return a state's live resource as first read, or None; raise the read's error if any."""
        if isinstance(live := await self._read_or_error(state), AwsError):
            raise live
        return live

    async def _read_or_error(self, state: State) -> Body | AwsError | None:
        """Read a state's resource once for each plan. Return an error, and do not raise it."""
        if (address := state.address) not in self._live_by_address:
            try:
                self._live_by_address[address] = await self._types[state.type].read_consistently(
                    address
                )
            except AwsError as error:
                self._live_by_address[address] = error
        return self._live_by_address[address]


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
    """Add to a change its timeout, and the options that its write will be given.

    Those are the arguments that AWS takes but never returns, such as a request token; the risks
    that the user must confirm (`consents`); and the switches that the plan screen offers, such as
    `preserve`. Each switch is also listed on the change, with a note on its effect.
    """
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
