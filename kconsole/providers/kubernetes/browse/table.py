"""Rows for the console, from the server's own tables: so a CRD's printer columns come for free."""

import asyncio
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import msgspec

from kconsole.model.errors import ForbiddenError, KconsoleError
from kconsole.model.resource import Column, ConnectionState, Query, Row, TableUpdate
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.discovery import APIResource
from kconsole.providers.kubernetes.client.rest import JSON
from kconsole.providers.kubernetes.client.watch import ListChunk, WatchEvent, list_and_watch
from kconsole.providers.kubernetes.status.readiness import health_of, timestamp

_TABLE = f"{JSON};as=Table;g=meta.k8s.io;v=v1,{JSON}"
# The console shows name and age itself; the server's ages would stand still.
_OWN_COLUMNS = ("Name", "Age", "Created At", "Last Seen", "First Seen")
_ROWS_PER_TURN = 250


class _Column(msgspec.Struct):
    name: str
    priority: int = 0


class _Row(msgspec.Struct, gc=False):
    cells: list[Any]
    object: msgspec.Raw


class _Table(msgspec.Struct):
    kind: str = ""
    columns: list[_Column] | None = msgspec.field(name="columnDefinitions", default=None)
    rows: list[_Row] | None = None
    items: list[msgspec.Raw] | None = None
    """What an API that has no tables sends instead."""


_table = msgspec.json.Decoder(_Table).decode


class Lister:
    def __init__(self, cluster: Cluster, api: APIResource) -> None:
        self._cluster = cluster
        self._api = api
        self._shown: list[int] = []
        self._known: set[Address] = set()

    async def watch(self, query: Query) -> AsyncGenerator[TableUpdate]:
        asked = {
            "includeObject": "Object",
            "labelSelector": query.labels,
            "fieldSelector": query.fields,
        }
        path, watchable = self._api.path(query.scope), "watch" in self._api.verbs
        unseen: set[Address] = set()
        async with aclosing(
            list_and_watch(self._cluster.client, path, asked, _TABLE, watchable=watchable)
        ) as news:
            async for each in news:
                if isinstance(each, KconsoleError):
                    denied = isinstance(each, ForbiddenError)
                    yield TableUpdate(
                        ConnectionState.FORBIDDEN if denied else ConnectionState.STALE,
                        problem=str(each),
                    )
                elif isinstance(each, ListChunk):
                    table = _table(each.raw)
                    columns = self._columns(table) if each.first else None
                    unseen = set(self._known) if each.first else unseen
                    rows = await self._page_rows(table)
                    self._known.update(row.address for row in rows)
                    unseen.difference_update(row.address for row in rows)
                    gone = list(unseen) if each.last else []
                    self._known.difference_update(gone)
                    yield TableUpdate(
                        ConnectionState.LIVE if each.last else ConnectionState.LOADING,
                        rows,
                        gone,
                        columns,
                    )
                elif each:
                    yield self._changes(each)

    def _columns(self, table: _Table) -> tuple[Column, ...]:
        found = {n: c for n, c in enumerate(table.columns or ()) if c.name not in _OWN_COLUMNS}
        if any(column.name == "Images" for column in found.values()):
            found = {n: c for n, c in found.items() if c.name not in ("Containers", "Selector")}
        self._shown = list(found)
        return tuple(
            Column(
                column.name.upper(),
                column.priority > 0,
                self._api.kind == "Event" and column.name == "Message",
            )
            for column in found.values()
        )

    async def _page_rows(self, table: _Table) -> list[Row]:
        rows = []
        for number, row in enumerate(table.rows or [_Row([], raw) for raw in table.items or ()], 1):
            rows.append(self._row(row))
            if number % _ROWS_PER_TURN == 0:
                await asyncio.sleep(0)
        return rows

    def _changes(self, events: list[WatchEvent]) -> TableUpdate:
        latest: dict[Address, Row | None] = {}
        for event in events:
            for row in map(self._row, _table(event.object).rows or [_Row([], event.object)]):
                latest[row.address] = None if event.type == "DELETED" else row
        gone = [address for address, row in latest.items() if row is None]
        self._known.update(latest)
        self._known.difference_update(gone)
        return TableUpdate(ConnectionState.LIVE, [row for row in latest.values() if row], gone)

    def _row(self, row: _Row) -> Row:
        obj = msgspec.json.decode(row.object)
        obj["apiVersion"], obj["kind"] = self._api.api_version, self._api.kind
        metadata = obj["metadata"]
        return Row(
            self._cluster.address(
                self._api, sys.intern(metadata.get("namespace", "")), metadata["name"]
            ),
            tuple(_cell(row.cells[n]) if n < len(row.cells) else "" for n in self._shown),
            health_of(obj),
            timestamp(metadata.get("creationTimestamp")),
            metadata.get("uid", ""),
            metadata.get("resourceVersion", ""),
        )


def _cell(value: Any) -> str:
    if value is None or value in ("<none>", "<unset>"):
        return ""
    return sys.intern(str(value).lower() if isinstance(value, bool) else str(value)[:300])
