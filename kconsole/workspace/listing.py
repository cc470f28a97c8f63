"""Watches a list: in one namespace or in several, on one cluster or on several (a fleet)."""

import asyncio
from collections.abc import AsyncGenerator, Hashable, Mapping
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import TypeVar

from kconsole.model.errors import KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.resource import Column, ConnectionState, Importance, Kind, Query, TableUpdate
from kconsole.model.state import Address
from kconsole.tasks import RETRY_SECONDS, reconnecting, start_task
from kconsole.workspace.targets import Targets

K = TypeVar("K", bound=Hashable)

CONTEXT_COLUMN = Column("CONTEXT", Importance.ESSENTIAL, keeps_end=True)
_ABSENT_SECONDS = 30
"""How long to wait before asking again for a kind that a cluster lacks."""
_WORST_FIRST = (ConnectionState.STALE, ConnectionState.LOADING, ConnectionState.LIVE)
_BEST_FIRST = (ConnectionState.LIVE, ConnectionState.LOADING, ConnectionState.STALE)


def watch_list(target: Target, query: Query) -> AsyncGenerator[TableUpdate]:
    """Yield a list's rows and their changes. Several namespaces are each watched by themselves."""
    return _watch_several(target, query) if query.several_scopes else target.watch(query)


async def watch_fleet(targets: Targets, query: Query) -> AsyncGenerator[TableUpdate]:
    """Yield the rows of every selected cluster as one list, each with its context as a cell.

    The list is live once any cluster's watch is. Each update also has every context's connection
    state, and their problems joined into one text.
    """
    names = [query.context] if query.context else targets.fleet
    states, problems = dict.fromkeys(names, ConnectionState.LOADING), dict.fromkeys(names, "")
    columns = _SharedColumns()
    yield TableUpdate(ConnectionState.LOADING, contexts=dict(states))
    sources = {name: _watch_for_ever(targets.on(name), query) for name in names}
    async with aclosing(merged(sources)) as updates:
        async for name, update in updates:
            states[name], problems[name] = update.connection, update.problem
            best = (state for state in _BEST_FIRST if state in states.values())
            yield replace(
                columns.aligned(name, update),
                connection=next(best, ConnectionState.FORBIDDEN),
                problem=" ".join(f"{each}: {why}" for each, why in problems.items() if why),
                contexts=dict(states),
            )


async def kind_on(target: Target, kind: Kind, *, refresh: bool = False) -> Kind | None:
    """Return a kind in the version that one cluster prefers; None if it has no such kind."""
    kinds = await target.kinds(refresh=refresh)
    return next((k for k in kinds if (k.group, k.name) == (kind.group, kind.name)), None)


async def merged(
    sources: Mapping[K, AsyncGenerator[TableUpdate]],
) -> AsyncGenerator[tuple[K, TableUpdate]]:
    """Yield the updates of several watches as they come, each with its key. A failure ends all."""
    arrived: asyncio.Queue[tuple[K, TableUpdate | Exception]] = asyncio.Queue(1)

    async def feed(key: K) -> None:
        """Put one watch's updates on the queue, and then the exception that ends it, if any."""
        try:
            async with aclosing(sources[key]) as updates:
                async for update in updates:
                    await arrived.put((key, update))
        except Exception as error:  # noqa: BLE001 - raised below, so that the list ends with it
            await arrived.put((key, error))

    feeds = [start_task(feed(key), f"the list of {key}") for key in sources]
    try:
        while True:
            key, update = await arrived.get()
            if isinstance(update, Exception):
                raise update
            yield key, update
    finally:
        for task in feeds:
            task.cancel()
        await asyncio.wait(feeds)


async def _watch_several(target: Target, query: Query) -> AsyncGenerator[TableUpdate]:
    """Watch a kind in several namespaces as one list, whose connection state is their worst.

    A forbidden namespace makes the list incomplete, and hides no other.
    """
    latest = dict.fromkeys(query.several_scopes, (ConnectionState.LOADING, ""))
    sources = {scope: target.watch(replace(query, scope=scope)) for scope in latest}
    async with aclosing(merged(sources)) as updates:
        async for scope, update in updates:
            latest[scope] = update.connection, update.problem
            states = {state for state, _ in latest.values()}
            worst = next((s for s in _WORST_FIRST if s in states), ConnectionState.FORBIDDEN)
            problems = dict.fromkeys(problem for _, problem in latest.values() if problem)
            yield replace(update, connection=worst, problem=" ".join(problems))


async def _watch_for_ever(targets: Targets, query: Query) -> AsyncGenerator[TableUpdate]:
    """Watch one cluster's part of a list. A failure is yielded as a stale update, and retried."""
    connect = partial(_watch_until_failure, targets, query, shown=set())
    async with aclosing(reconnecting(connect, RETRY_SECONDS)) as updates:
        async for update in updates:
            if isinstance(update, KconsoleError):
                yield TableUpdate(ConnectionState.STALE, problem=str(update))
            else:
                yield update


async def _watch_until_failure(
    targets: Targets, query: Query, shown: set[Address]
) -> AsyncGenerator[TableUpdate]:
    """Wait until a cluster has the query's kind, and then watch its list.

    `shown` holds the addresses of the rows on screen. It outlives one connection, so that the next
    can report as gone the rows that were deleted in between.
    """
    target = await targets.open()
    kind = await kind_on(target, query.kind)
    while kind is None:
        problem = f"it has no {query.kind.plural}."
        yield TableUpdate(ConnectionState.LIVE, gone=list(shown), problem=problem)
        shown.clear()
        await asyncio.sleep(_ABSENT_SECONDS)
        target = await targets.open()
        kind = await kind_on(target, query.kind, refresh=True)
    unconfirmed = set(shown)  # Rows from the last connection that this one has not listed yet.
    async with aclosing(watch_list(target, replace(query, kind=kind))) as updates:
        async for update in updates:
            listed, gone = {row.address for row in update.rows}, update.gone
            unconfirmed -= listed
            is_list_complete = update.connection is ConnectionState.LIVE
            if unconfirmed and is_list_complete:
                gone, unconfirmed = [*gone, *unconfirmed], set()
            shown.update(listed)
            shown.difference_update(gone)
            yield replace(update, gone=gone)


class _SharedColumns:
    """Lines up the cells of clusters whose columns differ, as by version or by metrics."""

    def __init__(self) -> None:
        self._columns_by_title = {CONTEXT_COLUMN.title: CONTEXT_COLUMN}
        self._titles_by_context: dict[str, list[str]] = {}

    def aligned(self, context: str, update: TableUpdate) -> TableUpdate:
        """Rearrange one cluster's update to fit the shared columns, with its context first.

        New columns come last, so that earlier rows still fit.
        """
        columns = None
        if update.columns is not None:
            # A cluster's own column called CONTEXT gets a space, to tell the two apart.
            own = [
                c._replace(title=f"{c.title} ") if c.title == CONTEXT_COLUMN.title else c
                for c in update.columns
            ]
            self._titles_by_context[context] = [column.title for column in own]
            self._columns_by_title |= {
                c.title: c for c in own if c.title not in self._columns_by_title
            }
            columns = tuple(self._columns_by_title.values())
        own_titles = self._titles_by_context.get(context, [])
        _context_title, *shared_titles = self._columns_by_title
        if own_titles == shared_titles:  # The cells are in the right order already.
            rows = [row._replace(cells=(context, *row.cells)) for row in update.rows]
        else:
            rows = []
            for row in update.rows:
                cell_by_title = dict(zip(own_titles, row.cells, strict=False))
                cells = (cell_by_title.get(title, "") for title in shared_titles)
                rows.append(row._replace(cells=(context, *cells)))
        return replace(update, rows=rows, columns=columns)
