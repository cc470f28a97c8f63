"""Makes the console's rows from the server's own tables, which have a CRD's columns too."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from contextlib import aclosing
from typing import Any

import msgspec

from kconsole.model.body import MISSING, Body, FieldPath, dig
from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.masking import HIDDEN, mask_secrets, redact, values_at
from kconsole.model.references import look_up
from kconsole.model.resource import (
    Column,
    ConnectionState,
    CustomColumn,
    Importance,
    Query,
    Row,
    TableUpdate,
)
from kconsole.model.state import Address
from kconsole.providers.kubernetes.browse.columns import as_live_age, choose_columns, holds_ages
from kconsole.providers.kubernetes.browse.row_symptom import own_symptom, status_shows_health
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.owners import inherited_secret_paths
from kconsole.providers.kubernetes.client.rest import JSON
from kconsole.providers.kubernetes.client.watch import (
    EventBatch,
    ListChunk,
    WatchEvent,
    WatchFailed,
    WatchResumed,
    list_and_watch,
)
from kconsole.providers.kubernetes.kinds.events import last_seen
from kconsole.providers.kubernetes.kinds.secrets import copied_template_path, find_secret_paths
from kconsole.providers.kubernetes.objects.fields import items, own_annotations, parse_time
from kconsole.providers.kubernetes.objects.gvk import EVENT, POD, SECRET, APIResource, is_built_in
from kconsole.providers.kubernetes.status.judge import status_of

_TABLE = f"{JSON};as=Table;g=meta.k8s.io;v=v1,{JSON}"
_ROWS_BETWEEN_YIELDS = 250
_OWNER_READS_AT_ONCE = 25


class _Column(msgspec.Struct):
    name: str
    priority: int = 0
    type: str = ""


class _Row(msgspec.Struct, gc=False):
    cells: list[Any]
    object: msgspec.Raw


class _Table(msgspec.Struct):
    kind: str = ""
    columns: list[_Column] | None = msgspec.field(name="columnDefinitions", default=None)
    rows: list[_Row] | None = None
    items: list[msgspec.Raw] | None = None
    """What an API that has no tables sends instead."""


_decode_table = msgspec.json.Decoder(_Table).decode


class TableWatcher:
    """Keeps one list of one kind current."""

    def __init__(
        self, cluster: Cluster, api: APIResource, custom_columns: Sequence[CustomColumn] = ()
    ) -> None:
        self._cluster = cluster
        self._api = api
        self._custom_columns = custom_columns
        self.on_object: Callable[[Address, Body], None] | None = None
        """Sees each whole object, just before its row is yielded."""
        self._cell_indexes: list[int] = []  # Which of the server's columns are shown.
        self._age_columns: list[tuple[int, str]] = []
        """The positions and names of the shown columns in which the server writes ages."""
        self._yielded_rows: set[Address] = set()  # Only those that still exist.
        self._not_listed_again: set[Address] = set()  # Rows that a relist has yet to confirm.

    async def watch(self, query: Query) -> AsyncGenerator[TableUpdate]:
        """Yield the rows that match a query, then their changes, and any loss of the connection."""
        params = {
            "includeObject": "Object",
            "labelSelector": query.labels,
            "fieldSelector": query.fields,
        }
        path, watchable = self._api.path(query.scope), "watch" in self._api.verbs
        updates = list_and_watch(self._cluster.client, path, params, _TABLE, watchable=watchable)
        async with aclosing(updates):
            async for update in updates:
                match update:
                    case ListChunk():
                        yield await self._from_chunk(update)
                    case EventBatch(events) if events:
                        yield await self._from_events(events)
                    case WatchResumed():
                        yield TableUpdate(ConnectionState.LIVE)
                    case WatchFailed(ForbiddenError() as error):
                        yield TableUpdate(ConnectionState.FORBIDDEN, problem=str(error))
                    case WatchFailed(error):
                        yield TableUpdate(ConnectionState.STALE, problem=str(error))

    async def _from_chunk(self, chunk: ListChunk) -> TableUpdate:
        """Turn a page of a list into rows. The last page also drops the rows that no page had."""
        table = _decode_table(chunk.raw)
        columns = None
        if chunk.first:
            columns, self._not_listed_again = self._columns(table), set(self._yielded_rows)
        # An API that has no tables sends bare objects as `items`, which give rows with no cells.
        rows = await self._rows(table.rows or [_Row([], raw) for raw in table.items or ()])
        self._yielded_rows.update(row.address for row in rows)
        self._not_listed_again.difference_update(row.address for row in rows)
        if not chunk.last:
            return TableUpdate(ConnectionState.LOADING, rows, columns=columns)
        self._yielded_rows -= self._not_listed_again
        return TableUpdate(ConnectionState.LIVE, rows, list(self._not_listed_again), columns)

    def _columns(self, table: _Table) -> tuple[Column, ...]:
        """Choose which of the server's columns to show, and remember their cells' positions."""
        served = [(column.name, column.priority) for column in table.columns or ()]
        chosen = choose_columns(self._api.group_kind, served)
        self._cell_indexes = list(chosen)
        shown = ((table.columns or [])[n] for n in chosen)
        # Note which shown columns hold ages, so that their cells can be kept counting.
        self._age_columns = [
            (n, column.name)
            for n, column in enumerate(shown)
            if holds_ages(self._api.group_kind, column.name, column.type)
        ]
        # The columns from the user's settings come last, and count as essential.
        added = (Column(each.title, Importance.ESSENTIAL) for each in self._custom_columns)
        return (*chosen.values(), *added)

    async def _rows(self, served: Sequence[_Row]) -> list[Row]:
        """Convert the server's rows, letting the event loop draw and read keys now and then."""
        rows: list[Row] = []
        exposed = []  # The positions of the rows that may show what an owner marks as secret.
        for number, each in enumerate(served):
            obj = self._object(each)
            rows.append(row := self._row(each, obj, inherited_secrets=()))
            if self.on_object:
                self.on_object(row.address, obj)
            if self._may_show_owners_template(row, obj):
                exposed.append(number)
            if len(rows) % _ROWS_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)
        inherited = await self._inherited_secrets([served[number] for number in exposed])
        for number, paths in zip(exposed, inherited, strict=True):
            if paths:
                rows[number] = self._row(served[number], self._object(served[number]), paths)
        return rows

    def _may_show_owners_template(self, row: Row, obj: Body) -> bool:
        """Tell whether a row may show a part of its owner's pod template, so owners must be read.

        Most pods' rows show none of it, which spares a long list thousands of reads.
        """
        if "ownerReferences" not in obj["metadata"] or copied_template_path(obj) is None:
            return False
        if self._custom_columns or self._api.group_kind != POD or _was_made_with_its_node(obj):
            return True
        # Why a pod is unhealthy may quote its spec, as a failed pull does its image.
        is_healthy = row.health.ok and not row.symptom
        return not is_healthy and row.with_health_redacted(values_at([("spec",)], obj)) != row

    async def _inherited_secrets(self, served: Sequence[_Row]) -> list[tuple[FieldPath, ...]]:
        """Find, for each row, the fields that its object's owners mark as secret."""
        owners = SingleFlightCache()  # Not kept for later rows: a rollout may bring new marks.

        async def paths_of(row: _Row) -> tuple[FieldPath, ...]:
            """Find one row's secret fields; all of them, if the read of an owner breaks down."""
            try:
                return await inherited_secret_paths(self._cluster, self._object(row), owners)
            except TargetError:
                return ((),)  # The empty path covers the whole object.

        found: list[tuple[FieldPath, ...]] = []
        for start in range(0, len(served), _OWNER_READS_AT_ONCE):
            group = served[start : start + _OWNER_READS_AT_ONCE]
            found += await asyncio.gather(*map(paths_of, group))
        return found

    async def _from_events(self, events: list[WatchEvent]) -> TableUpdate:
        """Reduce a batch of watch events to the latest row of each object."""
        # An API that has no tables sends the bare object, which gives a row with no cells.
        served = [
            (event.type, row)
            for event in events
            for row in _decode_table(event.object).rows or [_Row([], event.object)]
        ]
        rows = await self._rows([row for _, row in served])
        latest = {
            row.address: None if event_type == "DELETED" else row
            for (event_type, _), row in zip(served, rows, strict=True)
        }
        gone = [address for address, row in latest.items() if row is None]
        self._yielded_rows.update(latest)
        self._yielded_rows.difference_update(gone)
        return TableUpdate(ConnectionState.LIVE, [row for row in latest.values() if row], gone)

    def _object(self, row: _Row) -> Body:
        """Decode a row's object, and give it the kind that an item of a list may lack."""
        obj: Body = msgspec.json.decode(row.object)
        obj["apiVersion"], obj["kind"] = self._api.api_version, self._api.kind
        return obj

    def _row(self, row: _Row, obj: Body, inherited_secrets: Sequence[FieldPath]) -> Row:
        """Turn a row of the server's table into ours: masked cells, health, and no body."""
        metadata, kind = obj["metadata"], self._api.group_kind
        secret_paths = (*find_secret_paths(kind, obj), *inherited_secrets)
        # No column of the server's shows a Secret's values, but other marked fields may have one.
        secrets = values_at(secret_paths, obj) if kind != SECRET else set()
        values = [row.cells[n] if n < len(row.cells) else "" for n in self._cell_indexes]
        if secrets and not is_built_in(kind.group):
            # A CRD's column is a whole field, so a secret that is too short to search for is found.
            values = [HIDDEN if str(value) in secrets else value for value in values]
        if self._custom_columns:
            values += self._custom_values(obj, secret_paths)
        cells = tuple(_cell(value, secrets) for value in values)
        # An age that the server wrote, such as 5m, must keep counting between updates.
        for n, name in self._age_columns:
            cells = (*cells[:n], as_live_age(name, cells[n], obj), *cells[n + 1 :])
        # `ready_when` is the user's own rules for readiness. A symptom says what is wrong.
        health, symptom = status_of(obj, self._api, self._cluster.ready_when)
        is_event = kind == EVENT
        scope = sys.intern(metadata.get("namespace", ""))
        address = self._cluster.address(self._api, scope, metadata["name"])
        return Row(
            address,
            cells,
            health,
            parse_time(last_seen(obj) if is_event else metadata.get("creationTimestamp")),
            metadata.get("uid", ""),
            metadata.get("resourceVersion", ""),
            symptom=own_symptom(kind, obj, symptom),
            # This is False where being ready says nothing of whether it works, as for a Service.
            tells_health=status_shows_health(kind, obj),
        ).with_health_redacted(secrets)

    def _custom_values(self, obj: Body, secret_paths: Sequence[FieldPath]) -> list[Any]:
        """Read the fields that the settings name, from an object with its secrets masked."""
        # kubectl's annotation holds a copy of the whole object.
        obj = obj | {"metadata": obj["metadata"] | {"annotations": own_annotations(obj)}}
        masked = mask_secrets(obj, secret_paths)
        values = (look_up(masked, column.path) for column in self._custom_columns)
        return [",".join(map(_cell, each)) if isinstance(each, list) else each for each in values]


def _was_made_with_its_node(pod: Body) -> bool:
    """Tell whether a pod's maker named its node. A scheduler's choice has no field manager."""
    entries = items(pod, "metadata", "managedFields")
    return any(dig(each, "fieldsV1", "f:spec", "f:nodeName") is not None for each in entries)


def _cell(value: Any, secrets: Collection[str] = ()) -> str:
    """Write a cell's value as text of limited length, interned so that equal cells share it."""
    if value is None or value is MISSING or value in ("<none>", "<unset>"):
        return ""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    # Secrets go first: one that was cut short would not be found.
    return sys.intern((redact(text, secrets) if secrets else text)[:300])
