"""What the log pane of a run makes of a container's lines, and of kconsole's notices."""

from textual.app import App

from kconsole.display.lines import text_of
from kconsole.model.logs import LogBatch, LogLine
from kconsole.tui.screens.activity_panes import ActivityPanes
from tests.support.tables import table


def batch(*texts, problem=""):
    """Build a batch, in which a text in brackets is a notice."""
    lines = [LogLine(0, None, text.strip("[]"), text.startswith("[")) for text in texts]
    return LogBatch(lines, 1, 0, problem)


@table(
    "batches, shown",
    {
        "lines add up, masked": ([batch("a"), batch("hunter2")], ["a", "***"]),
        "only a notice": ([batch("[no log: forbidden]")], ["No log: forbidden"]),
        "a problem passes": ([batch(problem="no node"), batch("a")], ["a"]),
        "lines outlast an end": ([batch("a", "[ended]"), batch(problem="no node")], ["a"]),
        "a restart starts afresh": ([batch("a", "[started again]", "b"), batch("c")], ["b", "c"]),
    },
)
async def test_it_shows_the_latest_run_or_why_there_is_no_log(batches, shown):
    async def arriving():
        for each in batches:
            yield each

    app, panes = App(), ActivityPanes(lambda text: text.replace("hunter2", "***"))
    async with app.run_test():
        await panes._show_latest_run(arriving())
    assert list(map(text_of, panes._log.lines)) == shown
