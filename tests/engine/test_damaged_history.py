"""Tests records that a full disk, a crash or a later release has left hard to read."""

import asyncio
import json
import os
import resource
from contextlib import contextmanager

import pytest

from kconsole.engine.journal import WriteStage
from kconsole.model.errors import RefusedError, WriteUnconfirmedError
from kconsole.model.unknown import has_unknown
from tests.support.memory_provider import reference, thing

pytestmark = pytest.mark.timeout(20)


def record_of(engine):
    return max(engine.folder.iterdir())


def cut(engine, words, keep=12):
    """Cut short the first line that has these words, and let the next follow it without a break."""
    lines = record_of(engine).read_text().splitlines(keepends=True)
    number = next(n for n, line in enumerate(lines) if words in line)
    lines[number] = lines[number][:keep]
    record_of(engine).write_text("".join(lines))


@contextmanager
def disk_full_at(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("keep", [3, 12])
@pytest.mark.parametrize("words", ['"format"', '"sent"', '"written"', '"outcome"'])
async def test_a_run_with_a_cut_line_is_listed_as_damaged_and_can_be_undone(
    engine, memory, words, keep
):
    ran = await engine.apply(thing("db"), thing("web"))
    cut(engine, words, keep)
    assert (engine.last_run.id, engine.last_run.outcome) == (ran.run.id, "damaged")
    assert "cannot be read" in engine.last_run.damage
    await engine.undo(ran)
    assert memory.bodies == {}


async def test_a_write_whose_only_trace_is_cut_counts_as_possibly_made(engine, memory):
    memory.write_script["web"] = [WriteUnconfirmedError("no answer")]
    await engine.apply(thing("web"))
    cut(engine, '"sent"')
    assert [entry.stage for entry in engine.last_run.entries] == [WriteStage.SENT]


async def test_a_change_that_cannot_be_read_is_an_error_of_the_undo(engine):
    ran = await engine.apply(thing("db"), thing("web"))
    cut(engine, '"name":"db"', keep=40)
    plan = await engine.plan_undo(ran)
    assert [change.state.name for change in plan.pending] == ["web"]
    assert [str(change.state) for change in plan.errors] == ["change 1 of the run"]


@pytest.mark.parametrize(
    ("content", "damage"),
    [
        (b"", "it is empty"),
        (b"\xff\n", "line 1 cannot be read"),
        (b"[]\n", "line 1 cannot be read"),
        (b'{"format":1}\n', "line 1 cannot be read"),
        (b'{"format":1,"time":"2001-01-01T00:00:00","title":5}\n', "line 1 cannot be read"),
        (b"\0" * 4096, "line 1 cannot be read"),
        (b"[" * 100_000 + b"\n", "line 1 cannot be read"),
        (b'{"format":2}\n{"n":0}\n', "it was written by a newer kconsole"),
    ],
    ids=range(8),
)
async def test_a_record_with_nothing_readable_is_listed_and_refuses_its_undo(
    engine, content, damage
):
    ran = await engine.apply(thing("web"))
    record_of(engine).write_bytes(content)
    assert (engine.last_run.outcome, engine.last_run.damage) == ("damaged", damage)
    with pytest.raises(RefusedError, match=damage):
        await engine.plan_undo(ran)


@pytest.mark.parametrize(
    "field", ["type", "address", "route", "target", "before", "after", "memo", "requires"]
)
async def test_a_field_of_the_wrong_type_costs_only_its_change(engine, field):
    await engine.apply(thing("db"), thing("web"))
    with record_of(engine).open("a") as record:
        print(json.dumps({"n": 0, field: 5}), file=record)
    assert [entry.record.address.name for entry in engine.last_run.entries] == ["web"]
    assert engine.last_run.outcome == "damaged"


async def test_a_disk_that_is_full_for_a_moment_leaves_only_whole_lines(engine, memory):
    write, ready = memory.hold_write("web"), memory.hold_wait("web")
    running = engine.run(await engine.plan(thing("web")))
    await write.reached.wait()
    with disk_full_at(record_of(engine).stat().st_size + 10):
        write.open()
        await ready.reached.wait()
    ready.open()
    await running
    assert all(json.loads(line) for line in record_of(engine).read_text().splitlines())
    assert (engine.last_run.outcome, engine.last_run.entries[0].stage) == ("ok", WriteStage.SENT)


async def test_a_record_that_could_not_be_started_is_not_left_behind(engine):
    plan = await engine.plan(thing("web"))
    with disk_full_at(10), pytest.raises(RefusedError):
        await engine.run(plan)
    assert list(engine.folder.iterdir()) == []


async def test_each_write_follows_a_sync_of_its_line_and_many_share_one(
    engine, memory, monkeypatch
):
    synced, apply = [""], memory.apply

    def fsync(descriptor):
        with pytest.raises(RuntimeError, match="no running event loop"):
            asyncio.get_running_loop()
        synced.append(record_of(engine).read_text())

    async def checked_apply(change):
        assert f'{{"n":{change.state.name},"stage":"sent"}}' in synced[-1]
        return await apply(change)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(memory, "apply", checked_apply)
    await engine.apply(*(thing(str(number)) for number in range(200)))
    assert len(memory.writes) == 200
    assert len(synced) < 40


async def test_a_crashed_runs_record_tells_placeholders_from_text_that_reads_the_same(
    engine, memory
):
    memory.write_script["db"] = [WriteUnconfirmedError("no answer")]
    db = thing("db")
    body = {"text": "(known after apply)", "ids": [reference("db", "uid")]}
    await engine.apply(db, thing("web", body, requires=[db]))
    after = engine.last_run.entries[1].record.after
    assert (has_unknown(after["text"]), has_unknown(after["ids"])) == (False, True)


async def test_a_record_that_does_not_say_where_its_placeholders_are_goes_by_their_words(
    engine, memory
):
    memory.write_script["web"] = [WriteUnconfirmedError("no answer")]
    await engine.apply(thing("web", {"id": "(known after apply)"}))
    record_of(engine).write_text(record_of(engine).read_text().replace('"unknown":[],', ""))
    assert has_unknown(engine.last_run.entries[0].record.after)
