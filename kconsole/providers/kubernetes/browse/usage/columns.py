"""Adds usage to a list, and to nodes what their pods request. The rows never wait for either."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kconsole.model.body import Body
from kconsole.model.resource import Column, ConnectionState, Importance, Row, TableUpdate
from kconsole.model.state import Address
from kconsole.providers.kubernetes.browse.usage.facts import figure, share
from kconsole.providers.kubernetes.browse.usage.node_loads import NodeLoads, watch_node_loads
from kconsole.providers.kubernetes.browse.usage.samples import (
    POLL_SECONDS,
    ResourceUse,
    Sample,
    UsagePoller,
)
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.scheduling import usage
from kconsole.providers.kubernetes.scheduling.demand import Offer
from kconsole.tasks import start_task

_LOAD_PAUSE_SECONDS = 0.5
"""Between two renewals of every node's cells, however busy the pods are."""


class _Figures(NamedTuple):
    """What is known of one row's object."""

    allowance: usage.Allowance
    max_pods: int = 0
    taints: str = ""
    used: ResourceUse | None = None
    requested: ResourceUse | None = None


class _UsageColumn(NamedTuple):
    column: Column
    needs: str
    """The field of `_Figures` without which it is not shown."""
    cell: Callable[[_Figures], str]


def _amount_column(
    title: str, resource: str, importance: Importance = Importance.USEFUL
) -> _UsageColumn:
    """Make a column of the CPU or memory that is in use."""
    return _UsageColumn(
        Column(title, importance),
        "used",
        lambda f: figure(f.used.amounts, resource) if f.used else "",
    )


def _share_column(
    title: str, resource: str, bound: str, importance: Importance = Importance.USEFUL
) -> _UsageColumn:
    """Make a column of use as a percentage of a bound, which is "requests" or "limits"."""

    def cell(known: _Figures) -> str:
        return share(known.used, getattr(known.allowance, bound), resource) if known.used else ""

    return _UsageColumn(Column(title, importance), "used", cell)


def _requested_column(title: str, resource: str) -> _UsageColumn:
    """Make a column of what a node's pods request, as a percentage of its allocatable."""

    def cell(known: _Figures) -> str:
        amounts = known.requested.amounts if known.requested else usage.Amounts()
        return share(ResourceUse(amounts, 1), known.allowance.limits, resource)

    return _UsageColumn(Column(title, Importance.ESSENTIAL), "requested", cell)


def _pod_count_cell(known: _Figures) -> str:
    return f"{known.requested.pods if known.requested else 0}/{known.max_pods}"


_OF_PODS = (
    _amount_column("CPU", "cpu"),
    _amount_column("MEM", "memory"),
    _share_column("%CPU/R", "cpu", "requests"),
    _share_column("%MEM/L", "memory", "limits"),
    _share_column("%CPU/L", "cpu", "limits", Importance.WIDE),
    _share_column("%MEM/R", "memory", "requests", Importance.WIDE),
)
"""The titles are those of k9s."""
_OF_NODES = (
    _UsageColumn(Column("PODS", Importance.ESSENTIAL), "requested", _pod_count_cell),
    _requested_column("CPU-REQ", "cpu"),
    _share_column("%CPU", "cpu", "limits", Importance.ESSENTIAL),
    _requested_column("MEM-REQ", "memory"),
    _share_column("%MEM", "memory", "limits", Importance.ESSENTIAL),
    _UsageColumn(Column("TAINTS"), "taints", lambda known: known.taints),
    _amount_column("CPU", "cpu"),
    _amount_column("MEM", "memory"),
)
_GO_BEFORE = ("IP", "IMAGES", "ROLES")


class UsageColumns:
    """Inserts columns of usage into one list's rows, and renews them as figures arrive."""

    def __init__(
        self, client: Client, poller: UsagePoller, kind: GroupKind, namespace: str
    ) -> None:
        self._client = client
        self._poller = poller
        self._kind = kind
        self._namespace = namespace
        self._figures: dict[Address, _Figures] = {}
        self._rows: dict[Address, Row] = {}
        self._columns: tuple[Column, ...] = ()
        self._at = 0
        """The position of the first added column."""
        self._sample: Sample | None = None
        self._loads: NodeLoads | None = None
        self._added = self._available()
        self._last: TableUpdate | None = None

    def note(self, address: Address, obj: Body) -> None:
        """Keep an object's requests and limits, or a node's capacity and taints, for its row."""
        known = _Figures(usage.allowance(obj))
        if self._kind == gvk.NODE:
            offer = Offer.of(obj)
            taints = (str(each).removeprefix("node.kubernetes.io/") for each in offer.taints)
            max_pods = int(offer.allocatable.get("pods", 0))
            known = known._replace(max_pods=max_pods, taints=",".join(sorted(taints)))
        self._figures[address] = known

    async def added_to(self, updates: AsyncGenerator[TableUpdate]) -> AsyncGenerator[TableUpdate]:
        """Yield a list's updates, and with new figures all its rows again."""
        # None stands for new figures.
        arrived: asyncio.Queue[TableUpdate | Exception | None] = asyncio.Queue(1)

        async def feed_rows() -> None:
            """Queue the list's own updates, and the error that ends it."""
            try:
                async with aclosing(updates):
                    async for update in updates:
                        await arrived.put(update)
            except Exception as error:  # noqa: BLE001 - raised below, so that the list ends with it
                await arrived.put(error)

        announce = partial(arrived.put, None)
        feeds = [
            start_task(feed_rows(), "a list"),
            start_task(self._poll(announce), "usage figures"),
        ]
        if self._kind == gvk.NODE:
            feeds.append(start_task(self._follow_loads(announce), "the nodes' pods"))
        try:
            while not isinstance(arrival := await arrived.get(), Exception):
                if arrival:
                    yield self._with_usage(arrival)
                elif self._last:
                    yield self._renewed(self._last.connection, self._last.problem)
            raise arrival
        finally:
            for task in feeds:
                task.cancel()
            await asyncio.wait(feeds)

    async def _poll(self, announce: Callable[[], Awaitable[None]]) -> None:
        """Poll the metrics API for ever, and announce each new sample, or the loss of figures."""
        while True:
            samples = await self._poller.samples(self._kind, self._namespace)
            if samples or self._sample:
                self._sample = samples[-1] if samples else None
                await announce()
            await asyncio.sleep(POLL_SECONDS)

    async def _follow_loads(self, announce: Callable[[], Awaitable[None]]) -> None:
        """Watch what the pods on each node request, and announce each change."""
        async with aclosing(watch_node_loads(self._client)) as updates:
            async for self._loads in updates:
                await announce()
                await asyncio.sleep(_LOAD_PAUSE_SECONDS)

    def _available(self) -> list[_UsageColumn]:
        """Choose the columns that have figures. They go, rather than show old ones."""
        lacking = {"used": self._sample is None, "requested": self._loads is None}
        every = _OF_NODES if self._kind == gvk.NODE else _OF_PODS
        return [each for each in every if not lacking.get(each.needs)]

    def _with_usage(self, update: TableUpdate) -> TableUpdate:
        """Remember a list's update, and return it with the usage columns and cells inserted."""
        self._last = update
        if update.columns is not None:
            self._columns = update.columns
            titles = [column.title for column in update.columns]
            self._at = min(
                (titles.index(t) for t in _GO_BEFORE if t in titles), default=len(titles)
            )
        for address in update.gone:
            self._rows.pop(address, None)
            self._figures.pop(address, None)
        self._rows.update((row.address, row) for row in update.rows)
        if self._added != self._available():
            return replace(self._renewed(update.connection, update.problem), gone=update.gone)
        if not self._added:
            return update
        columns = None if update.columns is None else self._all_columns()
        return replace(update, rows=list(map(self._with_cells, update.rows)), columns=columns)

    def _renewed(self, connection: ConnectionState, problem: str) -> TableUpdate:
        """Build an update that has every row again, with the latest figures."""
        earlier, self._added = self._added, self._available()
        rows = list(map(self._with_cells, self._rows.values()))
        columns = None if earlier == self._added else self._all_columns()
        return TableUpdate(connection, rows, columns=columns, problem=problem)

    def _all_columns(self) -> tuple[Column, ...]:
        """Return the list's own columns, with the usage columns inserted."""
        added = (each.column for each in self._added)
        return (*self._columns[: self._at], *added, *self._columns[self._at :])

    def _with_cells(self, row: Row) -> Row:
        """Return a row with its usage cells inserted; they are empty if nothing is known of it."""
        cells = [""] * len(self._added)
        if known := self._figures.get(row.address):
            known = known._replace(
                used=self._sample.use_of(row.address, known.allowance.selector)
                if self._sample
                else None,
                requested=(self._loads or {}).get(row.address.name),
            )
            cells = [each.cell(known) for each in self._added]
        return row._replace(cells=(*row.cells[: self._at], *cells, *row.cells[self._at :]))
