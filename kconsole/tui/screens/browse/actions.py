"""What the keys do to a list's rows. Each change ends in a plan; none writes."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import TYPE_CHECKING

from kconsole.model.body import Body
from kconsole.model.explorer import Target
from kconsole.model.plan import Plan
from kconsole.model.resource import Query, QuickEdit, Resource, Row
from kconsole.model.state import State
from kconsole.model.text import pluralize
from kconsole.states.snapshots import Format
from kconsole.tui.components.dialogs import ChoiceDialog, ConfirmDialog, InputDialog
from kconsole.tui.screens.env import VariablesScreen
from kconsole.tui.screens.viewers import DetailsScreen, LogsScreen, YamlScreen
from kconsole.tui.widgets.table import Table
from kconsole.workspace import editing
from kconsole.workspace.exporting import ExistsError, Export, format_of

if TYPE_CHECKING:
    from kconsole.tui.app import Console


class RowActions:
    def __init__(self, shell: "Console", target: Target, query: Query, table: Table) -> None:
        self._shell = shell
        self._target = target
        self._query = query
        # As they are at the key press: the list may move while a question is open.
        self._current = [table.current] if table.current else []
        self._chosen = table.chosen
        self._view = list(table.rows.shown)
        self._any_marked = bool(table.rows.marked)

    async def drill(self, show: Callable[[Query], None]) -> None:
        resource = await self._one()
        if inner := await self._target.children(resource):
            show(inner)
        else:
            await self._shell.push_screen(DetailsScreen(self._target, resource))

    async def yaml(self) -> None:
        await self._shell.push_screen(YamlScreen(self._target, await self._one()))

    async def details(self) -> None:
        await self._shell.push_screen(DetailsScreen(self._target, await self._one()))

    async def logs(self) -> None:
        await self._shell.push_screen(LogsScreen(self._target, await self._one()))

    async def edit(self) -> None:
        await self._open(
            await editing.Draft.of(self._target, await self._one(), reveal=self._shell.reveal)
        )

    async def new(self) -> None:
        await self._open(await editing.Draft.new(self._target, self._query.kind, self._query.scope))

    async def env(self) -> None:
        await self._shell.push_screen(
            VariablesScreen(self._target, await self._read(self._chosen), self._shell.reveal)
        )

    async def delete(self) -> None:
        async def plan() -> Plan:
            pairs = zip(await self._read(self._chosen), self._chosen, strict=True)
            states = [editing.delete_of(self._target, resource, row.uid) for resource, row in pairs]
            return await self._shell.workspace.plan(states, f"delete {self._subject}")

        await self._shell.open_plan(plan)

    async def quick(self, verb: str) -> None:
        resources = await self._read(self._chosen)
        quick_edits = [await self._target.quick_edits(resource, verb) for resource in resources]

        def edits(values: dict[str, str]) -> list[State]:
            def turned(body: Body, own: list[QuickEdit]) -> Body:
                for quick_edit in own:
                    if (value := values.get(quick_edit.label, quick_edit.value).strip()) or len(
                        resources
                    ) == 1:
                        body = quick_edit.apply(body, value)
                return body

            pairs = zip(resources, quick_edits, strict=True)
            return [editing.edit_of(self._target, r, turned(r.body, list(own))) for r, own in pairs]

        values = await self._values(
            verb, [quick_edit for own in quick_edits for quick_edit in own], edits
        )
        if values is not None:
            verb = next(
                (quick_edit.label for quick_edit in quick_edits[0] if quick_edit.choices), verb
            )
            await self._shell.open_plan(
                partial(self._shell.workspace.plan, edits(values), f"{verb} {self._subject}")
            )

    async def export(self) -> None:
        rows, question = self._chosen, f"Export {self._subject}"
        if not self._any_marked and len(self._view) > 1:
            whole = f"All {len(self._view)} {self._query.kind.plural} in this view"
            choice = await self._shell.ask(ChoiceDialog("Export", [f"Only {self._subject}", whole]))
            if choice is None:
                return
            if choice:
                rows, question = self._view, f"Export {whole.lower()}"
        name = rows[0].address.name if len(rows) == 1 else self._query.kind.plural
        detail = (
            "End in .sls for Idem's form, in .yaml or .json for manifests, or in / for a folder."
        )
        safe = "".join(c if c.isalnum() or c in "-_" else "_" for c in name)
        answer = await self._shell.ask(InputDialog(question, {"To": f"{safe}.sls"}, detail=detail))
        if answer and (path := answer[0].strip()):
            try:
                await self._save(rows, path, overwrite=False)
            except ExistsError:
                if await self._shell.ask(ConfirmDialog(f"{path} exists already. Replace it?")):
                    await self._save(rows, path, overwrite=True)

    @property
    def _subject(self) -> str:
        several = f"{len(self._chosen)} {self._query.kind.plural}"
        return str(self._chosen[0].address) if len(self._chosen) == 1 else several

    async def _one(self) -> Resource:
        return (await self._read(self._current))[0]

    async def _read(self, rows: list[Row]) -> list[Resource]:
        return await editing.read_all(self._target, self._query.kind, [row.address for row in rows])

    async def _open(self, draft: editing.Draft) -> None:
        from kconsole.tui.screens.edit import ResourceEditScreen  # The text area is slow to import.

        await self._shell.push_screen(ResourceEditScreen(draft))

    async def _values(
        self, verb: str, quick_edits: list[QuickEdit], check: Callable[[dict[str, str]], object]
    ) -> dict[str, str] | None:
        """What the user sets the knobs to. Those with no label need no asking."""
        fields: dict[str, str] = {}
        for quick_edit in (each for each in quick_edits if each.label):
            fields[quick_edit.label] = (
                quick_edit.value
                if fields.get(quick_edit.label, quick_edit.value) == quick_edit.value
                else ""
            )
        if not fields:
            return {}
        if choices := [
            c
            for c in quick_edits[0].choices
            if all(c in quick_edit.choices for quick_edit in quick_edits)
        ]:
            shown = [f"{c}  (now)" if c == fields[quick_edits[0].label] else c for c in choices]
            picked = await self._shell.ask(
                ChoiceDialog(f"{quick_edits[0].label.capitalize()} of {self._subject}", shown)
            )
            return None if picked is None else {quick_edits[0].label: choices[picked]}
        detail = "An empty field leaves each as it is." * (len(self._chosen) > 1)
        question = f"{verb.capitalize()} {'of ' * (verb == 'image')}{self._subject}"
        answers = await self._shell.ask(
            InputDialog(
                question, fields, lambda typed: check(dict(zip(fields, typed, strict=True))), detail
            )
        )
        return None if answers is None else dict(zip(fields, answers, strict=True))

    async def _save(self, rows: list[Row], path: str, overwrite: bool) -> None:
        export = Export(
            self._shell.workspace.targets, format_of(path) or Format.SLS, reveal=self._shell.reveal
        )
        withheld = False

        async def states() -> AsyncIterator[State]:
            nonlocal withheld
            for start in range(0, len(rows), 100):
                for resource in await self._read(rows[start : start + 100]):
                    withheld |= bool(resource.secret_paths) and not export.reveal
                    yield await export.state(self._target, resource)

        saved = await export.save(states(), path, overwrite=overwrite)
        self._shell.show_toast(
            f"Exported {pluralize(saved, 'resource')} to {path}."
            + " Secret values are withheld." * withheld
        )
