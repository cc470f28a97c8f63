"""Adds usage to a list, and to nodes what their pods request. The rows never wait for either.

A row's figures are `used`, from the metrics API; `requested`, the sum over a node's pods; and
`allowance`, the requests and limits of one pod, where a node's limits are its allocatable. A column
is shown only while the figure that it `needs` is available.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kconsole.model.body import Body
from kconsole.model.resource import Column, ConnectionState, Importance, Row, TableUpdate
from kconsole.model.state import Address
from kconsole.providers.kubernetes.browse.usage.facts import format_use, percent_used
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
    """Make a column of the CPU or memory in use, shown only while the metrics API reports it."""
    return _UsageColumn(
        Column(title, importance),
        needs="used",
        cell=lambda figures: format_use(figures.used.amounts, resource) if figures.used else "",
    )


def _share_column(
    title: str, resource: str, bound: str, importance: Importance = Importance.USEFUL
) -> _UsageColumn:
    """Make a column of use as a percentage of a bound, which is "requests" or "limits"."""

    def cell(figures: _Figures) -> str:
        per_pod = getattr(figures.allowance, bound)  # A node's "limits" are its allocatable.
        return percent_used(figures.used, per_pod, resource) if figures.used else ""

    return _UsageColumn(Column(title, importance), needs="used", cell=cell)


def _requested_column(title: str, resource: str) -> _UsageColumn:
    """Make a column of what a node's pods request, as a percentage of its allocatable."""

    def cell(figures: _Figures) -> str:
        amounts = figures.requested.amounts if figures.requested else usage.Amounts()
        # A node's `limits` are its allocatable, which must count once, and not once for each pod.
        return percent_used(ResourceUse(amounts, pods=1), figures.allowance.limits, resource)

    return _UsageColumn(Column(title, Importance.ESSENTIAL), needs="requested", cell=cell)


def _pod_count_cell(figures: _Figures) -> str:
    """Write how many pods a node has, of the most that it allows: "12/110"."""
    return f"{figures.requested.pods if figures.requested else 0}/{figures.max_pods}"


_POD_COLUMNS = (
    _amount_column("CPU", "cpu"),
    _amount_column("MEM", "memory"),
    _share_column("%CPU/R", "cpu", "requests"),
    _share_column("%MEM/L", "memory", "limits"),
    _share_column("%CPU/L", "cpu", "limits", Importance.WIDE),
    _share_column("%MEM/R", "memory", "requests", Importance.WIDE),
)
"""The titles are those of k9s."""
_NODE_COLUMNS = (
    _UsageColumn(Column("PODS", Importance.ESSENTIAL), "requested", _pod_count_cell),
    _requested_column("CPU-REQ", "cpu"),
    _share_column("%CPU", "cpu", "limits", Importance.ESSENTIAL),
    _requested_column("MEM-REQ", "memory"),
    _share_column("%MEM", "memory", "limits", Importance.ESSENTIAL),
    _UsageColumn(Column("TAINTS"), "taints", lambda figures: figures.taints),
    _amount_column("CPU", "cpu"),
    _amount_column("MEM", "memory"),
)
_INSERT_BEFORE_TITLES = ("IP", "IMAGES", "ROLES")


class UsageColumns:
    """Inserts columns of usage into one list's rows, and renews them as figures arrive."""

    def __init__(
        self, client: Client, poller: UsagePoller, kind: GroupKind, namespace: str
    ) -> None:
        self._client = client
        self._poller = poller
        self._kind = kind
        self._namespace = namespace
        self._figures: dict[Address, _Figures] = {}  # Each row's requests, limits or capacity.
        self._rows: dict[Address, Row] = {}
        self._list_columns: tuple[Column, ...] = ()
        self._insert_at = 0
        """The position of the first added column."""
        self._latest_sample: Sample | None = None  # From the metrics API.
        self._requests_by_node: NodeLoads | None = None
        self._shown_columns = self._columns_with_data()
        self._last_update: TableUpdate | None = None

    def remember_bounds(self, address: Address, obj: Body) -> None:
        """Keep an object's requests and limits, or a node's capacity and taints, for its row."""
        figures = _Figures(usage.allowance(obj))
        if self._kind == gvk.NODE:
            offer = Offer.of(obj)
            taints = (str(each).removeprefix("node.kubernetes.io/") for each in offer.taints)
            max_pods = int(offer.allocatable.get("pods", 0))
            figures = figures._replace(max_pods=max_pods, taints=",".join(sorted(taints)))
        self._figures[address] = figures

    async def added_to(self, updates: AsyncGenerator[TableUpdate]) -> AsyncGenerator[TableUpdate]:
        """Yield a list's updates with usage cells, and every row again whenever figures arrive."""
        # Background tasks feed this queue. They put None in it to announce new figures.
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
            feeds.append(start_task(self._follow_node_requests(announce), "the nodes' pods"))
        try:
            while not isinstance(arrival := await arrived.get(), Exception):
                if arrival:
                    yield self._with_usage(arrival)
                elif self._last_update:
                    yield self._update_of_all_rows(
                        self._last_update.connection, self._last_update.problem
                    )
            raise arrival
        finally:
            for task in feeds:
                task.cancel()
            await asyncio.wait(feeds)

    async def _poll(self, announce: Callable[[], Awaitable[None]]) -> None:
        """Poll the metrics API for ever, and announce each new sample, or the loss of figures."""
        while True:
            samples = await self._poller.samples(self._kind, self._namespace)
            if samples or self._latest_sample:
                self._latest_sample = samples[-1] if samples else None
                await announce()
            await asyncio.sleep(POLL_SECONDS)

    async def _follow_node_requests(self, announce: Callable[[], Awaitable[None]]) -> None:
        """Watch what the pods on each node request, and announce each change."""
        async with aclosing(watch_node_loads(self._client)) as updates:
            async for self._requests_by_node in updates:
                await announce()
                await asyncio.sleep(_LOAD_PAUSE_SECONDS)

    def _columns_with_data(self) -> list[_UsageColumn]:
        """Choose the usage columns whose figures are available now, so that none shows old ones."""
        lacking = {"used": self._latest_sample is None, "requested": self._requests_by_node is None}
        every = _NODE_COLUMNS if self._kind == gvk.NODE else _POD_COLUMNS
        return [each for each in every if not lacking.get(each.needs)]

    def _with_usage(self, update: TableUpdate) -> TableUpdate:
        """Remember a list's update, and return it with the usage columns and cells inserted."""
        self._last_update = update
        if update.columns is not None:  # An update has columns only when they change.
            self._list_columns = update.columns
            titles = [column.title for column in update.columns]
            self._insert_at = min(
                (titles.index(t) for t in _INSERT_BEFORE_TITLES if t in titles), default=len(titles)
            )
        for address in update.gone:
            self._rows.pop(address, None)
            self._figures.pop(address, None)  # Its requests and limits, or its capacity.
        self._rows.update((row.address, row) for row in update.rows)
        # A column that comes or goes changes every row.
        if self._shown_columns != self._columns_with_data():
            return replace(
                self._update_of_all_rows(update.connection, update.problem), gone=update.gone
            )
        if not self._shown_columns:
            return update
        columns = None if update.columns is None else self._all_columns()
        return replace(update, rows=list(map(self._with_cells, update.rows)), columns=columns)

    def _update_of_all_rows(self, connection: ConnectionState, problem: str) -> TableUpdate:
        """Build an update of every row with the latest figures, and any change of columns."""
        earlier, self._shown_columns = self._shown_columns, self._columns_with_data()
        rows = list(map(self._with_cells, self._rows.values()))
        columns = None if earlier == self._shown_columns else self._all_columns()
        return TableUpdate(connection, rows, columns=columns, problem=problem)

    def _all_columns(self) -> tuple[Column, ...]:
        """Return the list's own columns, with the usage columns inserted."""
        added = (each.column for each in self._shown_columns)
        return (
            *self._list_columns[: self._insert_at],
            *added,
            *self._list_columns[self._insert_at :],
        )

    def _with_cells(self, row: Row) -> Row:
        """Return a row with its usage cells inserted; empty ones if its object was not seen."""
        cells = [""] * len(self._shown_columns)
        if figures := self._figures.get(row.address):
            # Add the latest use to its stored requests and limits. A workload's use is that of the
            # pods that its selector matches; only a node has a sum of what its pods request.
            sample = self._latest_sample
            figures = figures._replace(
                used=sample.use_of(row.address, figures.allowance.selector) if sample else None,
                requested=(self._requests_by_node or {}).get(row.address.name),
            )
            cells = [each.cell(figures) for each in self._shown_columns]
        return row._replace(
            cells=(*row.cells[: self._insert_at], *cells, *row.cells[self._insert_at :])
        )
