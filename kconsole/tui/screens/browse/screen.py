"""The list of any kind, kept current by a watch."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from textual.containers import Horizontal
from textual.widget import Widget

from kconsole.display.lines import HEALTH, TextStyle, line
from kconsole.model.errors import KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.masking import mask_secrets
from kconsole.model.resource import ConnectionState, Query, Row, TableUpdate
from kconsole.model.state import Address, TargetRef
from kconsole.tui.components.list_page import ListPage
from kconsole.tui.core.keys import key
from kconsole.tui.screens.browse.actions import RowActions
from kconsole.tui.widgets.rows import Rows
from kconsole.tui.widgets.sidebar import Sidebar
from kconsole.tui.widgets.text import TextView, yaml_lines
from kconsole.yamlio.writer import dump_yaml

_SELECTOR = re.compile(r"-l\s*(.*)|(.*(?:=|\s(?:not)?in\s*\().*)")
_STANDING = {
    ConnectionState.LOADING: ("◐ loading", TextStyle.BUSY),
    ConnectionState.LIVE: ("● live", TextStyle.GOOD),
    ConnectionState.STALE: ("✖ disconnected", TextStyle.BAD),
    ConnectionState.FORBIDDEN: ("✖ forbidden", TextStyle.BAD),
}
_ON_ROWS = ("drill", "yaml", "details", "edit", "delete", "export", "copy_name")


class BrowseScreen(ListPage):
    BINDINGS = [
        key("edit", "e", "edit", "edit", "Edit it, with the server's diff beside the text"),
        key("image", "i", "quick('image')", "image", "Change the image, or an add-on's version"),
        key("scale", "s", "quick('scale')", "scale", "Change the number of replicas"),
        key("logs", "l", "logs", "logs", "Follow its logs"),
        key("details", "d", "details", "details", "Show its conditions, owners and events"),
        key("delete", "ctrl+d", "delete", "delete", "Delete it, or the marked rows"),
        key("yaml", "y", "yaml", "yaml", "Show its YAML"),
        key("env", "v", "env", "env", "Change its containers' variables"),
        key("restart", "r", "quick('restart')", "restart", "Restart its pods"),
        key("new", "n", "new", "new", "Make a new one from a template"),
        key("export", "ctrl+s", "export", "export", "Export it, the marked rows or the whole view"),
        key("undo", "u", "app.undo", "undo", "Plan the reverse of the last run"),
        key(
            "all_namespaces", "0", "all_namespaces", "all", "Show all namespaces, or go back to one"
        ),
        key(
            "drill", "enter", "drill", "open", "Open a workload's pods, or a namespace", show=False
        ),
        key("copy_name", "c", "copy_name", "copy", "Copy its name", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.query_shown: Query | None = None
        self.target: Target | None = None
        self._trail: list[tuple[Query, Address | None]] = []
        self._sidebar = Sidebar(lambda kind: self.show(Query(kind, self.shell.places.scope)))
        self._detail = TextView(id="detail")
        self._detail.can_focus = False
        self._detailed: tuple[Address, str] | None = None
        self._link, self._problem = ConnectionState.LOADING, ""
        self._last_scope = ""

    def body(self) -> Iterable[Widget]:
        yield Horizontal(self._sidebar, self.table, self._detail)

    def show(self, query: Query, *, back_to: Address | None = None, remember: bool = True) -> None:
        if remember and self.query_shown and self.query_shown != query:
            row = self.table.current
            self._trail = [*self._trail[-20:], (self.query_shown, row.address if row else None)]
        self.query_shown, self.target = query, None
        self._last_scope = query.scope or self._last_scope
        if query.kind.scoped and not query.fields:
            self.shell.places.scope = query.scope
        self.table.rows, self.table.followed, self.table.cursor = Rows(), back_to, 0
        self.table.scope_title = "" if query.kind.scoped and query.scope else query.kind.scope_title
        self.subject = " ".join(filter(None, [query.kind.title, query.labels, query.fields]))
        self.where = (query.scope or "all namespaces") if query.kind.scoped else ""
        self.labels = []
        self._sidebar.list_kinds(self.shell.places.kinds, query.kind)
        self.set_focus(self.table)
        self.stand(ConnectionState.LOADING)
        self.spawn(partial(self._follow, query, self.shell.typeahead.hold()), "rows")

    def reset(self) -> None:
        """Forget what was shown: it belongs to another context."""
        self.workers.cancel_group(self, "rows")
        self.query_shown, self.target, self._trail, self.labels = None, None, [], []
        self.table.rows = Rows()
        self.stand(ConnectionState.LOADING)

    def stand(self, link: ConnectionState, problem: str = "") -> None:
        self._link, self._problem, self.standing = link, problem, line(_STANDING[link])
        self.table.stale = link in (ConnectionState.STALE, ConnectionState.FORBIDDEN)
        what = f"{self.subject} in {self.where}" if self.where else self.subject
        advice = (
            self.shell.places.doubt(self.query_shown)
            or "Press n to make one, or : to go elsewhere."
        )
        self.empty = line(
            {
                ConnectionState.LOADING: ("Loading…", TextStyle.MUTED),
                ConnectionState.LIVE: (f"No {what}. {advice}", TextStyle.MUTED),
                ConnectionState.STALE: (
                    f"Disconnected, and trying again. {problem}",
                    TextStyle.BAD,
                ),
                ConnectionState.FORBIDDEN: (f"Forbidden: {problem}", TextStyle.BAD),
            }[link]
        )
        self.table.redraw()
        self.show_target()
        self.refresh_bindings()

    def cursor_moved(self) -> None:
        super().cursor_moved()
        if self._problem and (self.table.rows.all or not self.table.stale):
            lack = "stale" if self.table.stale else "incomplete"
            self.title_bar.show(
                line(
                    (self.subject, TextStyle.STRONG), (f"  {lack}: {self._problem}", TextStyle.BAD)
                )
            )
        row = self.table.current
        wanted = (row.address, row.version) if row and self._detail.size else None
        if wanted != self._detailed:
            self._detailed = wanted
            self.spawn(partial(self._show_detail, row if wanted else None), "detail")

    def filter_by(self, text: str) -> None:
        super().filter_by("" if _SELECTOR.fullmatch(text) else text)

    def filter_entered(self, text: str) -> None:
        if (selector := _SELECTOR.fullmatch(text)) and (query := self.query_shown):
            labels = ",".join(filter(None, [query.labels, selector[1] or selector[2]]))
            self.show(replace(query, labels=labels))

    def leave(self) -> None:
        if self._trail:
            query, address = self._trail.pop()
            self.show(query, back_to=address, remember=False)
        else:
            self.shell.show_toast("To quit, type :q or press ctrl+c.")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        kind = self.query_shown.kind if self.query_shown and self.target else None
        if action in ("quick", "env", "logs"):
            return bool(kind and (parameters[0] if parameters else action) in kind.actions)
        if action == "all_namespaces":
            return bool(kind and kind.scoped)
        return bool(kind) or action not in (*_ON_ROWS, "new")

    def action_all_namespaces(self) -> None:
        if query := self.query_shown:
            self.show(replace(query, scope="" if query.scope else self._last_scope), remember=False)

    def action_copy_name(self) -> None:
        if row := self.table.current:
            self.app.copy_to_clipboard(row.address.name)
            self.shell.show_toast(f"Copied {row.address.name}.")

    def action_drill(self) -> None:
        self._act(lambda rows: rows.drill(self.show))

    def action_yaml(self) -> None:
        self._act(RowActions.yaml)

    def action_details(self) -> None:
        self._act(RowActions.details)

    def action_logs(self) -> None:
        self._act(RowActions.logs)

    def action_edit(self) -> None:
        self._act(RowActions.edit)

    def action_new(self) -> None:
        self._act(RowActions.new, needs_row=False)

    def action_delete(self) -> None:
        self._act(RowActions.delete)

    def action_export(self) -> None:
        self._act(RowActions.export)

    def action_env(self) -> None:
        self._act(RowActions.env)

    def action_quick(self, verb: str) -> None:
        self._act(lambda rows: rows.quick(verb))

    def _act(
        self, action: Callable[[RowActions], Awaitable[None]], *, needs_row: bool = True
    ) -> None:
        if self.target and self.query_shown and (self.table.current or not needs_row):
            rows = RowActions(self.shell, self.target, self.query_shown, self.table)
            self.spawn(partial(action, rows), "action", hold=True)

    async def _follow(self, query: Query, keys_held: asyncio.Event) -> None:
        try:
            while True:
                try:
                    target = await self.shell.workspace.targets.open(TargetRef(query.kind.provider))
                    self.target, self.labels = target, [target.label]
                    async with aclosing(target.watch(query)) as listings:
                        async for listing in listings:
                            self._take(listing)
                            keys_held.set()
                except KconsoleError as error:
                    self.stand(ConnectionState.STALE, str(error))
                    keys_held.set()
                await asyncio.sleep(3)
        finally:
            keys_held.set()

    def _take(self, listing: TableUpdate) -> None:
        if listing.columns is not None:
            self.table.rows.set_columns(listing.columns)
        self.table.update(listing.rows, listing.gone)
        stands_anew = (listing.connection, listing.problem) != (self._link, self._problem)
        if stands_anew or listing.columns is not None:
            self.stand(listing.connection, listing.problem)
        if listing.connection is ConnectionState.LIVE and self.table.current:
            self.table.followed = self.table.current.address

    async def _show_detail(self, row: Row | None) -> None:
        if not (row and self.target and self.query_shown):
            return self._detail.show([])
        await asyncio.sleep(0.15)  # Not for every row that the cursor passes.
        glyph, tone = HEALTH[row.health.phase]
        lines = [line((f"{glyph} {row.address.name}  {row.health.phase}", tone)), ()]
        try:
            resource = await self.target.read(self.query_shown.kind, row.address)
            if resource:
                lines += yaml_lines(
                    dump_yaml(
                        mask_secrets(
                            resource.body, () if self.shell.reveal else resource.secret_paths
                        )
                    )[:20_000]
                )
        except KconsoleError as error:
            lines.append(line((str(error), TextStyle.BAD)))
        return self._detail.show(lines)
