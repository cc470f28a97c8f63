"""The merged log's order, and its bounds."""

import random
from dataclasses import replace

from kconsole.model.logs import LogLine
from kconsole.tui.widgets import log_buffer
from kconsole.tui.widgets.log_buffer import LogBuffer
from kconsole.tui.widgets.text_filter import TextFilter
from tests.display.test_logs import SOURCE


def test_it_keeps_the_latest_in_time_order_and_counts_the_rest(monkeypatch):
    monkeypatch.setattr(log_buffer, "MAX_LINES", 50)
    dice, buffer = random.Random(16), LogBuffer(TextFilter("!7"))
    source = replace(SOURCE, pod=SOURCE.pod._replace(name="web"))
    lines = [LogLine(n + dice.randrange(5), source, str(n)) for n in range(400)]
    for start in range(0, 400, 20):
        buffer.add(lines[start : start + 20])
        assert buffer.shown == [each for each in buffer.all if "7" not in each.text]
    assert buffer.all == sorted(lines, key=lambda each: each.time)[-50:]
    assert buffer.dropped == 350


def test_long_lines_are_bounded_too():
    buffer = LogBuffer(TextFilter(""))
    buffer.add([LogLine(n, SOURCE, "x" * 16_000) for n in range(1000)])
    assert (len(buffer.all), buffer.dropped) == (500, 500)
