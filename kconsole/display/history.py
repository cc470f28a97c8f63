"""Renders past runs, as text and as JSON."""

from collections import Counter
from collections.abc import Sequence

from kconsole.display.diffs import body_diff_lines
from kconsole.display.lines import Line, TextStyle, indented, line, table_lines
from kconsole.display.plans import SIGNS
from kconsole.display.runs import PAST_TENSE
from kconsole.engine.journal import WriteStage
from kconsole.engine.records import PastRun
from kconsole.model.body import Body

COLUMNS = ("RUN", "WHEN", "TARGET", "OUTCOME", "CHANGES", "WHAT")


def cells(run: PastRun) -> tuple[str, ...]:
    """Return a run's row in the history table, in the order of COLUMNS."""
    written = Counter(PAST_TENSE[entry.record.action] for entry in run.written)
    counts = ", ".join(f"{number} {word}" for word, number in written.items())
    # `damage` says what of the record is unreadable. The runs of one plan share a `rollout` id.
    aside = run.damage or (run.rollout and f"part of {run.rollout}")
    return (
        run.id,
        f"{run.time.astimezone():%Y-%m-%d %H:%M}",
        ", ".join(run.targets),
        run.outcome,
        counts or ("not known" if run.damage else "none"),
        f"{run.title} ({aside})".lstrip() if aside else run.title,
    )


def history_lines(runs: Sequence[PastRun]) -> list[Line]:
    """Render runs as a table with aligned columns."""
    return table_lines([COLUMNS, *map(cells, runs)]) if runs else [line("No runs yet.")]


def history_json(runs: Sequence[PastRun]) -> list[Body]:
    """Return what `kconsole history -o json` prints."""
    return [
        {
            "id": run.id,
            "time": run.time.isoformat(),
            "title": run.title,
            "rollout": run.rollout or None,  # The id that the runs of one plan share.
            "targets": run.targets,
            "outcome": run.outcome,
            "damage": run.damage or None,  # What of its record cannot be read.
            "changes": [
                {
                    "type": entry.record.type,
                    "namespace": entry.record.address.scope,
                    "name": entry.record.address.name,
                    "target": entry.target,
                    "action": entry.record.action,
                    "stage": entry.stage,  # How far the write got: planned, sent or written.
                    "outcome": entry.outcome or None,
                }
                for entry in run.entries
            ],
        }
        for run in runs
    ]


def run_lines(run: PastRun) -> list[Line]:
    """Render each change of a past run: whether it was written, and its diff."""
    lines: list[Line] = []
    if run.aim:  # Where it meant to write; recorded only if it stopped before its run began.
        lines.append(line(("It wrote nothing.", TextStyle.MUTED)))
    if run.damage:
        lines.append(line((f"The record is damaged: {run.damage}.", TextStyle.BAD)))
    for entry in run.entries:
        record = entry.record
        sign, style = SIGNS[record.action]
        # A write that was sent, with no answer on record, may or may not have been made.
        fate = {WriteStage.PLANNED: "not written", WriteStage.SENT: "may have been written"}.get(
            entry.stage, PAST_TENSE[record.action]
        )
        lines.append(
            line(
                (f"{sign} ", style),
                (f"{record.address}  ", TextStyle.STRONG),
                (fate, style),
                (f"  {entry.outcome}", TextStyle.MUTED),
            )
        )
        if record.after is not None:
            lines += indented(body_diff_lines(record.before, record.after))
    return lines
