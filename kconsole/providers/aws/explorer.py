"""An AWS account as the console and `describe` see it. AWS cannot be watched, so this polls."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from datetime import datetime

from kconsole.model import aws_kinds
from kconsole.model.body import Body, FieldPath
from kconsole.model.errors import ForbiddenError, InputError, KconsoleError, StateError
from kconsole.model.resource import (
    Column,
    ConnectionState,
    Kind,
    LogSource,
    Query,
    QuickEdit,
    Resource,
    ResourceEvent,
    Row,
    Section,
    TableUpdate,
    Unreadable,
    Variables,
)
from kconsole.model.state import Address, State, Syntax, TargetRef
from kconsole.providers.aws.account import Account
from kconsole.providers.aws.addon import Addon
from kconsole.providers.aws.attachment import Attachment
from kconsole.providers.aws.cluster import EksCluster
from kconsole.providers.aws.planner import address_of, instance_of
from kconsole.providers.aws.resource_type import ResourceType
from kconsole.providers.aws.role import Role
from kconsole.providers.aws.subnet import Subnet

_SOON = 2
"""Seconds to the next look at something that is changing, or that is open in a view of its own."""


class AwsExplorer:
    syntaxes: tuple[Syntax, ...] = (Syntax.IDEM,)

    def __init__(self, account: Account) -> None:
        self.label = f"aws:{account.profile}/{account.region}"
        self._account = account
        self._types: dict[str, ResourceType] = {
            each.kind.type: each(account) for each in (Addon, EksCluster, Role, Attachment, Subnet)
        }
        self._written = asyncio.Event()

    async def version(self) -> str:
        return ""

    async def kinds(self, *, refresh: bool = False) -> Sequence[Kind]:
        return aws_kinds.KINDS

    def discovery_warnings(self) -> Sequence[str]:
        return ()

    async def watch(self, query: Query) -> AsyncGenerator[TableUpdate]:
        rules = self._types[query.kind.type]
        columns = tuple(Column(title.upper().replace("_", " ")) for title in rules.columns)
        known: set[Address] = set()
        while True:
            pause = rules.list_every
            try:
                found = await self._list(query)
                rows = await asyncio.gather(
                    *(self._row(rules, live) for live in found if isinstance(live, dict))
                )
                gone, known = (
                    list(known - {row.address for row in rows}),
                    {row.address for row in rows},
                )
                yield TableUpdate(
                    ConnectionState.LIVE,
                    rows,
                    gone,
                    columns,
                    "; ".join(p for p in found if isinstance(p, str)),
                )
                pause = pause if all(row.health.terminal for row in rows) else _SOON
            except KconsoleError as error:
                yield TableUpdate(
                    ConnectionState.FORBIDDEN
                    if isinstance(error, ForbiddenError)
                    else ConnectionState.STALE,
                    problem=str(error),
                )
                pause = 10
            await self._pause(pause)

    async def resource_events(self, addresses: Sequence[Address]) -> AsyncGenerator[ResourceEvent]:
        by_name = {(rules.kind.group, rules.kind.name): rules for rules in self._types.values()}
        seen: dict[Address, Body | None] = {}
        while True:
            for address in addresses:
                rules = by_name[address.group, address.kind]
                live = await rules.read(address)
                if address not in seen or seen[address] != live:
                    seen[address] = live
                    yield ResourceEvent(
                        address,
                        rules.content(live) if live else None,
                        rules.health(live) if live else None,
                    )
            await self._pause(_SOON + len(addresses) / 2)

    async def read(self, kind: Kind, address: Address) -> Resource | None:
        rules = self._types[kind.type]
        live = await rules.read(address)
        return self._resource(rules, live) if live else None

    async def list_for_export(self, query: Query) -> AsyncGenerator[Resource | Unreadable]:
        rules = self._types[query.kind.type]
        for found in await self._list(query):
            if isinstance(found, str):
                yield Unreadable(found)
            elif not rules.is_generated(found):
                yield self._resource(rules, found)

    async def export(self, resource: Resource, form: Syntax, *, reveal: bool) -> State:
        return self._state(resource.kind, resource.body, resource.address)

    async def editable(
        self, resource: Resource, form: Syntax, *, reveal: bool, typed: bool = False
    ) -> State:
        steering = {"resolve_conflicts": "PRESERVE"} if resource.kind == aws_kinds.ADDON else {}
        return self._state(resource.kind, resource.body | steering, resource.address)

    async def template(self, kind: Kind, scope: str) -> State:
        rules = self._types[kind.type]
        return self._state(kind, rules.example, address_of(self.label, rules, rules.example))

    async def explain(self, kind: Kind, path: FieldPath) -> str:
        rules = self._types[kind.type]
        argument = {**rules.arguments, **rules.write_only}.get(str(path[0])) if path else None
        return (
            f"{argument.help} {'It cannot change later.' * argument.immutable}".strip()
            if argument
            else ""
        )

    async def quick_edits(self, resource: Resource, verb: str) -> Sequence[QuickEdit]:
        choices: Sequence[str] = ()
        with suppress(StateError):  # Without the catalogue, the user can still type a version.
            choices = await self._types[resource.kind.type].versions(resource.live)
        return [
            QuickEdit(
                "version",
                resource.body["addon_version"],
                lambda body, v: body | {"addon_version": v},
                tuple(choices),
            )
        ]

    def variables(self, resource: Resource, *, reveal: bool) -> Variables:
        return {}

    async def children(self, resource: Resource) -> Query | None:
        inner = {aws_kinds.CLUSTER: aws_kinds.ADDON, aws_kinds.ROLE: aws_kinds.ATTACHMENT}.get(
            resource.kind
        )
        return Query(inner, fields=f"of {resource.address.name}") if inner else None

    async def details(self, resource: Resource) -> AsyncGenerator[Sequence[Section]]:
        rules = self._types[resource.kind.type]
        while live := await rules.read(resource.address):
            issues = [(issue,) for issue in live.get("issues", ())]
            yield [
                Section(
                    "Summary",
                    [(k, str(v)) for k, v in live.items() if v and isinstance(v, str | int)],
                ),
                Section("Health issues", issues or [("none",)], frozenset(range(len(issues)))),
            ]
            await self._pause(_SOON * 2)
        yield [Section("Summary", [("deleted",)])]

    async def log_sources(self, resource: Resource) -> Sequence[LogSource]:
        return ()

    def logs(self, source: LogSource, *, previous: bool) -> AsyncGenerator[list[str]]:
        raise StateError("AWS resources have no logs here.")

    async def _pause(self, seconds: float) -> None:
        """Wait so long, or until one of our own writes has landed."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._written.wait(), seconds)

    async def _list(self, query: Query) -> list[Body | str]:
        if query.labels:
            raise InputError("AWS resources have no labels to select by.")
        rules, owner = self._types[query.kind.type], query.fields.removeprefix("of ")
        return [
            f
            for f in await rules.everything()
            if isinstance(f, str) or owner in ("", rules.place(f)[0])
        ]

    async def _row(self, rules: ResourceType, live: Body) -> Row:
        created = (
            datetime.fromisoformat(live["created_at"]).timestamp() if live.get("created_at") else 0
        )
        address = address_of(self.label, rules, live)
        return Row(
            address,
            await rules.cells(live),
            rules.health(live),
            created,
            instance_of(live),
            str(hash(repr(live))),
        )

    def _resource(self, rules: ResourceType, live: Body) -> Resource:
        content = rules.content(live)
        facts = {name: live[name] for name in (*rules.read_only, "issues") if live.get(name)}
        return Resource(
            rules.kind,
            address_of(self.label, rules, live),
            content,
            live,
            content | facts,
            instance_of(live),
        )

    def _state(self, kind: Kind, body: Body, address: Address) -> State:
        state_id = self._types[kind.type].state_id(body)
        return State(
            kind.type,
            body,
            Syntax.IDEM,
            id=state_id,
            name=address.name,
            target_ref=TargetRef("aws"),
            address=address,
        )
