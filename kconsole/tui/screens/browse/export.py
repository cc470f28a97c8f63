"""Asks which rows to export and where, and saves them as a snapshot."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial

from kconsole.model.resource import Query, Row
from kconsole.model.state import State
from kconsole.model.text import pluralize
from kconsole.states.snapshot_record import SnapshotPart
from kconsole.states.snapshots import Format
from kconsole.tui.components.dialogs import ChoiceDialog
from kconsole.tui.components.saving import ask_and_save
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.workspace.exporting import Export, format_of

_READ_BATCH_SIZE = 100
_FORMATS = "End in .sls for Idem's form, in .yaml or .json for manifests, or in / for a folder."


async def export_rows(selection: RowSelection) -> None:
    """Export the marked rows; with none marked, offer the cursor's row or all that are shown."""
    app, plural = selection.app, selection.query.kind.plural
    rows, question = selection.rows, f"Export {selection.description}"
    # An export ("A snapshot" in the error) is of one cluster, so keep only that cluster's rows.
    target, first = await selection.one_target(rows, what="A snapshot"), rows[0].address
    shown = [row for row in selection.shown_rows if row.address.target == first.target]
    selection = replace(selection, target=target, shown_rows=shown)
    if not selection.has_marks and len(shown) > 1:
        where = f" on {context}" if (context := app.kube_context.fleet_context_of(first)) else ""
        all_shown = f"All {len(shown)} {plural}{where} in this view"
        options = [f"Only {selection.description}", all_shown]
        picked = await app.ask(ChoiceDialog("Export", options))
        if picked is None:
            return
        if options[picked] == all_shown:
            rows, question = selection.shown_rows, f"Export {all_shown.lower()}"
    name = rows[0].address.name if len(rows) == 1 else plural
    await ask_and_save(
        app, question, name, suffix=".sls", save=partial(_save, selection, rows), detail=_FORMATS
    )


async def _save(
    selection: RowSelection, rows: Sequence[Row], path: str, *, overwrite: bool
) -> None:
    """Read the rows afresh, write them in the format that the path implies, and say so."""
    app = selection.app
    # Of several selected clusters, keep only the one that the rows are on.
    targets = app.workspace.targets.on(app.kube_context.fleet_context_of(rows[0].address))
    export = Export(targets, format_of(path) or Format.SLS, reveal=app.shows_secrets)
    query = selection.query
    scopes = query.several_scopes or (query.scope,)
    export.note_selector(query.labels, [SnapshotPart(query.kind.type, each) for each in scopes])
    # Exporting all rows to a folder removes the earlier files of this list's resources that are
    # gone. The rows may be filtered or out of date, so the export asks the server which those are.
    if len(rows) == len(selection.shown_rows) and not query.fields:
        for scope in scopes:
            export.sought.append(SnapshotPart(query.kind.type, scope))
            export.narrowed.append(Query(query.kind, scope))
    has_secrets = False

    async def states() -> AsyncIterator[State]:
        """Read the rows in batches and yield each as a state, noting if any holds secrets."""
        nonlocal has_secrets
        for start in range(0, len(rows), _READ_BATCH_SIZE):
            for resource in await selection.read(rows[start : start + _READ_BATCH_SIZE]):
                has_secrets |= bool(resource.secret_paths)
                yield await export.state(selection.target, resource)

    saved = await export.save(states(), path, overwrite=overwrite)
    message = f"Exported {pluralize(saved, 'resource')} to {path}."
    if has_secrets and not app.shows_secrets:
        message += " Secret values are withheld."
    app.show_toast("\n".join([message, *export.notes()]))
