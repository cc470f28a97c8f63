"""Renders apps and their revisions, as text and as JSON."""

from collections.abc import Sequence
from datetime import UTC, datetime

from kconsole.display.diffs import body_diff_lines
from kconsole.display.lines import Line, TextStyle, indented, line, table_lines, yaml_lines
from kconsole.display.plans import SIGNS
from kconsole.model.body import Body
from kconsole.model.change import Action
from kconsole.model.release import AppRevision, InstalledApp, InstalledChart, RevisionPart
from kconsole.model.text import one_line
from kconsole.yamlio.writer import dump_yaml

REVISION_COLUMNS = ("REVISION", "WHEN", "OUTCOME", "BY", "COMMIT", "CHART", "WHAT")
NO_REVISIONS = "The app has no revisions yet. Its next release makes one."
APP_COLUMNS = ("TYPE", "REV", "STATUS", "CHART", "APP VERSION")


def revision_cells(revision: AppRevision) -> tuple[str, ...]:
    """Return a revision's row, in the order of REVISION_COLUMNS.

    Only kconsole records an author, so a readable revision without one is Helm's.
    """
    return (
        str(revision.number),
        f"{datetime.fromtimestamp(revision.time).astimezone():%Y-%m-%d %H:%M}",
        revision.outcome,
        revision.author or ("" if revision.outcome == "damaged" else "Helm"),
        revision.commit[:8],
        f"{revision.chart} {revision.chart_version}".strip(),
        revision.description,
    )


def revision_lines(revisions: Sequence[AppRevision]) -> list[Line]:
    """Render an app's revisions as a table."""
    if not revisions:
        return [line(NO_REVISIONS)]
    rows = [REVISION_COLUMNS, *(tuple(map(one_line, revision_cells(each))) for each in revisions)]
    return table_lines(rows)


def revisions_json(revisions: Sequence[AppRevision]) -> list[Body]:
    """Return what `kconsole history --app NAME -o json` prints."""
    texts = ("status", "description", "author", "commit", "chart", "chart_version", "app_version")
    return [
        {
            "revision": each.number,
            "outcome": each.outcome,
            "time": datetime.fromtimestamp(each.time, UTC).isoformat(),
            **{name: getattr(each, name) or None for name in texts},
        }
        for each in revisions
    ]


def revision_json(revision: AppRevision) -> Body:
    """Return what `kconsole history --app NAME --revision N -o json` prints."""
    return revisions_json([revision])[0] | {
        "values": revision.values,
        "notes": revision.notes or None,
        "objects": [each.body for each in revision.objects],
    }


def content_lines(revision: AppRevision, part: RevisionPart) -> list[Line]:
    """Render a revision's values or objects as YAML, or its notes. The caller masks secrets."""
    if revision.outcome == "damaged":
        return [_damage_line(revision)]
    if part is RevisionPart.NOTES:
        return list(map(line, revision.notes.splitlines())) or [_muted("It has no notes.")]
    if part is RevisionPart.VALUES:
        none = [_muted("# No values were given.")]
        return yaml_lines(dump_yaml(revision.values)) if revision.values else none
    return yaml_lines("---\n".join(dump_yaml(each.body) for each in revision.objects))


def revision_diff_lines(old: AppRevision, new: AppRevision, *, fold: bool) -> list[Line]:
    """Render how two revisions' chart, values and objects differ. The caller masks secrets.

    An `old` with the number 0 stands for no earlier revision. `fold` cuts long values short.
    """
    if damaged := [_damage_line(each) for each in (old, new) if each.outcome == "damaged"]:
        return damaged
    was, now = old.bodies, new.bodies
    charts = [
        {"name": each.chart, "version": each.chart_version, "appVersion": each.app_version}
        for each in (old, new)
    ]
    parts: list[tuple[str, Body | None, Body | None]] = [
        *([("chart", charts[0], charts[1])] if old.number else []),
        ("values", old.values, new.values),
        *((str(address), was.get(address), now.get(address)) for address in now | was),
    ]
    lines: list[Line] = []
    for title, before, after in parts:
        if diff := body_diff_lines(before, after, fold=fold):
            action = Action.CREATE if before is None else Action.UPDATE
            sign, style = SIGNS[Action.DELETE if after is None else action]
            lines += [line((f"{sign} ", style), (title, TextStyle.STRONG)), *indented(diff)]
    heading = f"Changes from revision {old.number} to {new.number}"
    heading = heading if old.number else "No earlier revision is kept. It holds"
    same = _muted("None: the chart's version, the values and the objects are the same.")
    return [line((heading, TextStyle.ACCENT)), *(lines or [same])]


def _damage_line(revision: AppRevision) -> Line:
    return line((f"The record of revision {revision.number} is damaged.", TextStyle.BAD))


def _muted(text: str) -> Line:
    return line((text, TextStyle.MUTED))


def app_cells(app: InstalledApp) -> tuple[str, ...]:
    """Return an app's row after its name, in the order of APP_COLUMNS.

    If the chart could not be read, its cell says why.
    """
    chart = app.chart or InstalledChart()
    label = f"({chart.problem})" if chart.problem else f"{chart.name} {chart.version}".strip()
    return app_type(app), str(app.revision or ""), app.status, label, chart.app_version


def app_type(app: InstalledApp) -> str:
    """Say how an app was installed: as a Helm release, or from plain files."""
    return "Helm" if app.is_helm else "plain"


def app_lines(apps: Sequence[InstalledApp]) -> list[Line]:
    """Render the table of `kconsole apps`, with a column for the context if there are several."""
    rows = [tuple(map(one_line, (app.namespace, app.name, *app_cells(app)))) for app in apps]
    titles: tuple[str, ...] = ("NAMESPACE", "NAME", *APP_COLUMNS)
    if any(app.context for app in apps):  # It is set only when several contexts are listed.
        rows = [(one_line(app.context), *row) for app, row in zip(apps, rows, strict=True)]
        titles = ("CONTEXT", *titles)
    return table_lines([titles, *rows]) if apps else [line("No app or Helm release was found.")]


def apps_json(apps: Sequence[InstalledApp]) -> list[Body]:
    """Return what `kconsole apps -o json` prints."""
    return [
        {
            "name": app.name,
            "namespace": app.namespace,
            "type": app_type(app).lower(),
            "revision": app.revision or None,
            "status": app.status,
            "chart": chart.name or None,
            "chart_version": chart.version or None,
            "app_version": chart.app_version or None,
            "problem": chart.problem or None,
            **({"context": app.context} if app.context else {}),
        }
        for app in apps
        for chart in [app.chart or InstalledChart()]
    ]
