"""Shows an AWS account to the console and to `describe`. AWS cannot be watched, so this polls."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from datetime import datetime

from kconsole.model.body import Body
from kconsole.model.change import ExplainedState
from kconsole.model.errors import ForbiddenError, InputError, KconsoleError
from kconsole.model.field_guide import FieldGuide
from kconsole.model.masking import mask_secrets
from kconsole.model.problem import ProblemReport
from kconsole.model.resource import (
    PARENT_SELECTOR,
    Activity,
    Caveat,
    Column,
    ConnectionState,
    Exported,
    Fact,
    Importance,
    Kind,
    Query,
    QuickEdit,
    Resource,
    ResourceEvent,
    Row,
    Section,
    TableUpdate,
    Unreadable,
)
from kconsole.model.state import Address, State, Syntax, TargetRef
from kconsole.providers.aws import problems, secrets, uncarried
from kconsole.providers.aws.account import Account
from kconsole.providers.aws.findings import AccountReads, ClusterApis
from kconsole.providers.aws.guide import AwsGuide
from kconsole.providers.aws.registry import load_resource_types
from kconsole.providers.aws.resource_type import ResourceType
from kconsole.tasks import wait_at_most
from kconsole.yamlio.writer import dump_yaml

_FAST_POLL_SECONDS = 2
"""For a resource that is changing, or that is open in a view of its own."""
_RETRY_SECONDS = 10
_PROBLEM_POLL_SECONDS = 30


class AwsExplorer:
    """Lists, shows and exports the resources of one AWS account and region.

    A `State` is a resource as a file declares it. `_types` has the handler of each resource type.
    """

    syntaxes: tuple[Syntax, ...] = (Syntax.IDEM,)
    default_syntax = Syntax.IDEM

    def __init__(self, account: Account, cluster_apis: ClusterApis) -> None:
        self.label = f"aws:{account.profile}/{account.region}"
        self._account = account
        self._types = load_resource_types(account)
        self._cluster_apis = cluster_apis
        self._write_ended = asyncio.Event()  # It wakes the polls, so that our writes show at once.

    async def kinds(self, *, refresh: bool = False) -> Sequence[Kind]:
        return tuple(resource_type.kind for resource_type in self._types.values())

    async def watch(self, query: Query) -> AsyncGenerator[TableUpdate]:
        """Poll a list and yield all of its rows each time, faster while any is changing."""
        resource_type = self._types[query.kind.type]
        columns = tuple(map(_column, resource_type.columns))
        shown: set[Address] = set()
        while True:
            try:
                found = await self._list(query)
                bodies = [each for each in found if not isinstance(each, Unreadable)]
                rows = await asyncio.gather(*(self._row(resource_type, live) for live in bodies))
            except KconsoleError as error:
                denied = isinstance(error, ForbiddenError)
                connection = ConnectionState.FORBIDDEN if denied else ConnectionState.STALE
                yield TableUpdate(connection, problem=str(error))
                await self._sleep_until_poll(_RETRY_SECONDS)
                continue
            listed = {row.address for row in rows}
            problem = "; ".join(each.reason for each in found if isinstance(each, Unreadable))
            yield TableUpdate(ConnectionState.LIVE, rows, list(shown - listed), columns, problem)
            shown = listed
            is_settled = all(row.health.ends_wait for row in rows)
            await self._sleep_until_poll(
                resource_type.list_interval if is_settled else _FAST_POLL_SECONDS
            )

    async def resource_events(self, addresses: Sequence[Address]) -> AsyncGenerator[ResourceEvent]:
        """Poll these resources, and yield each at first and whenever it has changed."""
        by_kind = {(each.kind.group, each.kind.name): each for each in self._types.values()}
        seen: dict[Address, Body | None] = {}
        while True:
            for address in addresses:
                resource_type = by_kind[address.group, address.kind]
                live = await resource_type.read(address)
                if address not in seen or seen[address] != live:
                    seen[address] = live
                    yield ResourceEvent(
                        address,
                        resource_type.arguments_of(live) if live else None,
                        resource_type.health(live) if live else None,
                    )
            # Each resource is read by itself, so wait half a second longer for each.
            await self._sleep_until_poll(_FAST_POLL_SECONDS + len(addresses) / 2)

    async def read(self, kind: Kind, address: Address) -> Resource | None:
        """Read one resource afresh; None if it does not exist."""
        resource_type = self._types[kind.type]
        live = await resource_type.read(address)
        return self._resource(resource_type, live) if live else None

    async def children(self, resource: Resource) -> Query | None:
        """Return the query for a resource's children, such as a cluster's add-ons; None if none."""
        kind = self._types[resource.kind.type].child_kind
        return Query(kind, fields=PARENT_SELECTOR + resource.address.name) if kind else None

    async def details(
        self, resource: Resource, *, brief: bool = False
    ) -> AsyncGenerator[Sequence[Section]]:
        """Poll a resource until it is gone, and yield the sections of its details view.

        `brief` leaves out those that need more calls, such as a role's policies.
        """
        resource_type = self._types[resource.kind.type]
        extra_sections = (
            () if brief else await resource_type.detail_sections(resource.live, self._new_reads())
        )
        while live := await resource_type.read(resource.address):
            masked = mask_secrets(live, secrets.find_secret_paths(live)) or {}
            scalars = [
                Fact((key, str(value)))
                for key, value in masked.items()
                if value and isinstance(value, str | int)
            ]
            unsupported_settings = [Fact((each,)) for each in live.get("not_carried", ())]
            yield [
                _health_section(resource_type, live),
                Section("Summary", scalars),
                *_argument_sections(resource_type, live),
                *extra_sections,
                Section("Settings that kconsole cannot carry", unsupported_settings),
            ]
            await self._sleep_until_poll(_FAST_POLL_SECONDS * 2)
        yield [Section("Summary", [Fact(("deleted",), warning=True)])]

    async def activity(self, kind: Kind, address: Address) -> AsyncGenerator[Activity]:
        """Poll a resource, and yield what its list would show of it, and its health issues."""
        resource_type = self._types[kind.type]
        while True:
            facts = []
            if live := await resource_type.read(address):
                row = await self._row(resource_type, live)
                titles = (title.replace("_", " ").capitalize() for title in resource_type.columns)
                facts = [Fact(pair) for pair in zip(titles, row.cells, strict=True) if pair[1]]
            yield Activity(Section("Status", facts), _health_section(resource_type, live))
            await self._sleep_until_poll(_FAST_POLL_SECONDS)

    async def find_problems(self, scope: str) -> ProblemReport:
        """Report what AWS says is unwell in the whole account, which has no namespaces."""
        return await problems.find_problems(self.label, self._types.values())

    async def watch_problems(self, scope: str, *, light: bool) -> AsyncGenerator[ProblemReport]:
        """Poll `find_problems`, and yield each report. `light` matters only to Kubernetes."""
        while True:
            yield await self.find_problems(scope)
            await self._sleep_until_poll(_PROBLEM_POLL_SECONDS)

    async def editable(
        self, resource: Resource, syntax: Syntax, *, reveal: bool, typed: bool = False
    ) -> State:
        """Turn a resource into a state for the editor, with secrets withheld unless revealed.

        `typed` says that the body is the user's own text, and was not read from AWS. Such text is
        shown as it is, and `reveal` fills its withheld secrets in from the live resource.
        """
        resource_type = self._types[resource.kind.type]
        state = self._state(resource.kind, resource.body, resource.address)
        if reveal and typed:
            state = secrets.with_live_secrets(state, resource_type.arguments_of(resource.live))
        body = self._shown_arguments(state, reveal=reveal or typed)
        # Add write-only arguments, which AWS never returns, as an add-on's resolve_conflicts.
        return replace(state, body=body | resource_type.editor_defaults)

    async def template(self, kind: Kind, scope: str) -> State:
        """Return a first draft of a new resource, in the cluster named by `scope`, if any."""
        resource_type = self._types[kind.type]
        body = resource_type.template
        if scope and "cluster_name" in body:
            body = body | {"cluster_name": scope}
        return self._state(kind, body, resource_type.address(self.label, body))

    def field_guide(self) -> FieldGuide:
        """Make the source of the editor's help and completion for AWS arguments."""
        return AwsGuide(self._account, self._types)

    async def quick_edits(self, resource: Resource, action: str) -> Sequence[QuickEdit]:
        """Return the fields that a list's `action`, such as scale, prompts the user to set."""
        return await self._types[resource.kind.type].quick_edits(resource, action)

    async def operation(
        self, name: str, resource: Resource, answer: str
    ) -> Sequence[ExplainedState]:
        """Build the edits of a kind's one guided action, which is a cluster's upgrade.

        So `name` and `answer`, which choose among a Kubernetes kind's actions, are not used.
        """
        return await self._types[resource.kind.type].operation(resource, self._new_reads())

    async def list_for_export(self, query: Query) -> AsyncGenerator[Resource | Unreadable]:
        """Yield the resources that AWS did not make for itself, and what cannot be read."""
        resource_type, reads = self._types[query.kind.type], self._new_reads()
        for found in await self._list(query):
            if isinstance(found, Unreadable):
                yield found
            elif not await resource_type.is_auto_created(found, reads):
                resource = self._resource(resource_type, found)
                why = self._why_not_exported(resource)
                yield Unreadable(why) if why else resource

    async def export(self, resource: Resource, syntax: Syntax, *, reveal: bool) -> Exported:
        """Build the state that creates the resource again. Refuse if that may widen access."""
        if why := self._why_not_exported(resource):
            raise InputError(why)
        resource_type = self._types[resource.kind.type]
        state = self._state(resource.kind, resource.body, resource.address)
        body = self._shown_arguments(state, reveal=reveal)
        # Add the read-only attributes that an export keeps, as a template's latest_version.
        body = body | {name: resource.live[name] for name in resource_type.exported_attributes}
        if sensitive := secrets.withholdable_arguments(resource_type, resource.body):
            body = body | {"sensitive": sensitive}  # So that a later apply masks these too.
        not_carried = await resource_type.settings_lost_in_export(resource.live)
        caveats = [
            Caveat(f"The export cannot carry {each}", str(resource.address)) for each in not_carried
        ]
        # Parts such as a role's inline policies get a warning, unless they are exported too.
        separate_parts = await resource_type.exported_separately(resource.live)
        missing_parts = [
            Caveat("The export lacks these parts of what it holds", each) for each in separate_parts
        ]
        return Exported(replace(state, body=body), str(resource.address), missing_parts, caveats)

    def _why_not_exported(self, resource: Resource) -> str:
        """Say why exporting a resource could widen access; empty if it is safe to export."""
        limits = uncarried.unsupported_access_limits(self._types[resource.kind.type], resource.live)
        return (
            f"{resource.address}: an export {uncarried.would_lose_message(limits)}"
            if limits
            else ""
        )

    def _shown_arguments(self, state: State, *, reveal: bool) -> Body:
        """Return a state's arguments for display, with placeholders for secrets unless revealed.

        The tag in which kconsole lists the secret arguments is always left out.
        """
        if reveal:
            return secrets.without_secrets_tag(state.body)
        return secrets.with_secrets_withheld(self._types[state.type], state.body)

    async def _sleep_until_poll(self, seconds: float) -> None:
        """Sleep for so long, or until one of our own writes ends."""
        await wait_at_most(self._write_ended, seconds)

    def _wake_pollers(self) -> None:
        """Make every open list and view poll now."""
        self._write_ended.set()
        self._write_ended.clear()

    async def _list(self, query: Query) -> list[Body | Unreadable]:
        """Read a kind's resources: all of them, or those of the parent that the query names."""
        if query.labels:
            raise InputError("AWS resources have no labels to select by.")
        parent = query.fields.removeprefix(PARENT_SELECTOR)
        return list(await self._types[query.kind.type].read_all(parent))

    def _new_reads(self) -> AccountReads:
        """Make a fresh cache of the account's lists, for one plan or one view."""
        return AccountReads(self.label, self._account, self._types, self._cluster_apis)

    async def _row(self, resource_type: ResourceType, live: Body) -> Row:
        """Build a live resource's row in a list."""
        created = live.get("created_at")
        return Row(
            resource_type.address(self.label, live),
            tuple(secrets.redacted(cell, live) for cell in await resource_type.table_cells(live)),
            resource_type.health(live),
            created=datetime.fromisoformat(created).timestamp() if created else 0,
            uid=resource_type.uid(live),
            # AWS has no resourceVersion, so a hash tells the list that the resource has changed.
            version=str(hash(repr(live))),
            symptom=resource_type.symptom(live),  # Any fault that AWS reports, as DEGRADED.
        )

    def _resource(self, resource_type: ResourceType, live: Body) -> Resource:
        """Wrap what AWS has returned as a `Resource`.

        Its `body` has the settable arguments, for the editor. `with_status` adds the read-only
        attributes, for the YAML view.
        """
        arguments = resource_type.arguments_of(live)
        status = {name: live[name] for name in resource_type.read_only if live.get(name)}
        if issues := resource_type.health_issues(live):
            status["issues"] = issues
        return Resource(
            resource_type.kind,
            resource_type.address(self.label, live),
            body=arguments,
            live=live,
            with_status=arguments | status,
            secret_paths=secrets.find_secret_paths(arguments),
            uid=resource_type.uid(live),
        )

    def _state(self, kind: Kind, body: Body, address: Address) -> State:
        """Wrap arguments in an Idem `present` state."""
        return State(
            kind.type,
            body,
            Syntax.IDEM,
            id=self._types[kind.type].default_state_id(body),
            name=address.name,
            target_ref=TargetRef("aws"),
            address=address,
        )


def _health_section(resource_type: ResourceType, live: Body | None) -> Section:
    """Show the health issues that AWS reports with a resource; none if it does not exist."""
    issues = resource_type.health_issues(live) if live else ()
    return Section("Health issues", [Fact((each,), warning=True) for each in issues])


def _argument_sections(resource_type: ResourceType, live: Body) -> list[Section]:
    """Show as YAML the main arguments of a resource, such as a policy, with secrets masked."""
    arguments = resource_type.arguments_of(live)
    masked = mask_secrets(arguments, secrets.find_secret_paths(live)) or {}
    return [
        Section(title, [Fact((line,)) for line in dump_yaml(masked[name]).splitlines()])
        for name, title in resource_type.shown_in_details.items()
        if name in masked
    ]


def _column(field: str) -> Column:
    """Build the list's column for a field. Status and version stay in a narrow terminal."""
    is_essential = field in ("status", "version", "addon_version")
    importance = Importance.ESSENTIAL if is_essential else Importance.USEFUL
    return Column(field.upper().replace("_", " "), importance)
