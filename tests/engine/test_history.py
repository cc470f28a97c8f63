"""Tests the journal that a run writes, by what the history reads back."""

import json
import stat

import pytest

from kconsole.engine import history
from kconsole.engine.journal import WriteStage
from kconsole.model.errors import InputError, RefusedError, StateError, WriteUnconfirmedError
from kconsole.model.health import Health
from kconsole.model.state import Address, TargetRef
from kconsole.model.unknown import has_unknown
from tests.support.memory_provider import reference, thing

pytestmark = pytest.mark.timeout(20)


def stages(run):
    return {entry.record.address.name: entry.stage for entry in run.entries}


def record_of(engine, running):
    return engine.folder / f"{running.run.id}.jsonl"


def add_old_runs(engine, *ids):
    """Store runs that wrote nothing, and whose ids sort before those of new runs."""
    engine.folder.mkdir(exist_ok=True)
    header = {"format": 1, "time": "2001-01-01T00:00:00+00:00", "title": "old"}
    for run_id in ids:
        (engine.folder / f"{run_id}.jsonl").write_text(json.dumps(header) + "\n")


def break_disk(path):
    """Make every later write to a file fail, even for root."""
    path.unlink()
    path.mkdir()


async def test_a_run_is_read_back_as_it_was_written(engine, memory):
    memory.put("web", {"size": 1})
    memory.put("same", {})
    memory.added_on_write["web"] = {"stamp": "é"}
    ran = await engine.run(
        await engine.plan(thing("web", {"size": 2}), thing("same"), title="grow")
    )
    run = engine.last_run
    assert (run.id, run.title, run.outcome, run.targets) == (ran.run.id, "grow", "ok", ["main"])
    (entry,) = run.entries
    assert (entry.target_ref, entry.identity) == (TargetRef("memory", "main"), "id of main")
    record = entry.record
    assert (record.action, record.address) == ("update", Address("main", "", "Thing", "", "web"))
    assert (record.before, record.after) == ({"size": 1}, {"size": 2, "stamp": "é"})
    assert record.undo_data == {"uid": "uid-1"}


async def test_a_run_with_nothing_to_write_leaves_no_record(engine, memory):
    memory.put("web", {})
    ran = await engine.apply(thing("web"))
    assert (ran.run.id, list(engine.history.runs())) == ("", [])


async def test_only_the_user_can_read_the_history(engine):
    ran = await engine.apply(thing("web"))
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (engine.folder, record_of(engine, ran))]
    assert modes == [0o700, 0o600]


async def test_the_record_is_on_disk_ahead_of_each_write(engine, memory):
    gate = memory.hold_write("db")
    db = thing("db")
    web = thing("web", {"db": reference("db", "uid")}, requires=[db])
    running = engine.run(await engine.plan(db, web))
    await gate.reached.wait()
    assert stages(engine.last_run) == {"db": WriteStage.SENT, "web": WriteStage.PLANNED}
    assert engine.last_run.outcome == "unfinished"
    assert has_unknown(engine.last_run.entries[1].record.after)
    gate.open()
    await running
    assert stages(engine.last_run) == {"db": WriteStage.WRITTEN, "web": WriteStage.WRITTEN}


async def test_written_text_is_not_read_back_as_unknown(engine):
    await engine.apply(thing("web", {"text": "(known after apply)"}))
    assert not has_unknown(engine.last_run.entries[0].record.after)


@pytest.mark.parametrize(
    ("error", "stage"),
    [
        (StateError("denied"), WriteStage.PLANNED),
        (WriteUnconfirmedError("no answer"), WriteStage.SENT),
    ],
)
async def test_a_failed_write_counts_as_not_made_only_if_it_was_rejected(
    engine, memory, error, stage
):
    memory.write_script["web"] = [error]
    await engine.apply(thing("web"))
    assert (stages(engine.last_run), engine.last_run.outcome) == ({"web": stage}, "failed")


async def test_a_runs_outcome_is_that_of_its_first_change_that_went_wrong(engine, memory):
    memory.hold_wait("slow")
    memory.wait_script["broken"] = [[Health.failed("crashes")]]
    await engine.apply(thing("fine"), thing("slow"), thing("broken"), timeout=0)
    assert engine.last_run.outcome == "timeout"


async def test_a_body_is_stored_once_however_many_stages_it_passes(engine):
    ran = await engine.apply(thing("web", {"text": "a long value"}))
    assert record_of(engine, ran).read_text().count("a long value") == 1


async def test_secrets_are_kept_in_memory_and_never_on_disk(engine, memory):
    memory.put("web", {"secret": "hunter1"})
    ran = await engine.apply(thing("web", {"secret": "hunter2"}))
    assert "hunter" not in record_of(engine, ran).read_text()
    assert engine.last_run.entries[0].record.after == {"secret": "(hidden, changed)"}
    assert engine.history.run(ran.run.id).entries[0].record.after == {"secret": "hunter2"}


async def test_a_list_whose_items_names_are_secret_is_masked_whole(engine):
    await engine.apply(thing("web", {"secret": [{"name": "admin", "password": "hunter2"}]}))
    assert engine.last_run.entries[0].secret_paths == (("secret",),)


async def test_nothing_is_written_if_the_record_cannot_be_started(engine, memory):
    engine.folder.write_text("a file in the folder's place")
    with pytest.raises(RefusedError, match="could not be recorded for undo"):
        await engine.apply(thing("web"))
    assert memory.writes == []


async def test_a_failing_disk_stops_new_writes_and_fails_none_that_was_made(engine, memory):
    gate = memory.hold_write("db")
    db = thing("db")
    running = engine.run(await engine.plan(db, thing("web", requires=[db])))
    await gate.reached.wait()
    break_disk(record_of(engine, running))
    gate.open()
    await running
    assert (running.outcomes, memory.writes) == ({"db": "ok", "web": "failed"}, ["create db"])
    assert "could not be recorded for undo" in running.results["web"].reason


async def test_a_last_line_that_a_crash_cut_short_is_ignored(engine):
    path = record_of(engine, await engine.apply(thing("web")))
    path.write_bytes(path.read_bytes()[:-5])
    assert stages(engine.last_run) == {"web": WriteStage.WRITTEN}
    assert engine.last_run.outcome == "unfinished"


def test_an_unreadable_record_is_listed_and_hides_no_other(engine):
    add_old_runs(engine, "001")
    (engine.folder / "002.jsonl").mkdir()
    assert [(run.id, run.damage) for run in engine.history.runs()] == [
        ("002", "it cannot be opened: Is a directory"),
        ("001", ""),
    ]


def test_a_run_is_found_by_the_end_of_its_id_if_that_is_unique(engine):
    add_old_runs(engine, "01a", "02a")
    assert engine.history.run("2a").id == "02a"
    for run_id in ("a", "3a", "02"):
        with pytest.raises(InputError, match=f"No single run '{run_id}'"):
            engine.history.run(run_id)


@pytest.mark.parametrize(
    ("limit", "value", "kept"),
    [
        ("MAX_RUNS", 3, ["003", "002"]),
        ("MAX_BYTES", 150, ["003", "002"]),
        ("MAX_BYTES", 1, ["003"]),
    ],
)
async def test_the_oldest_runs_make_room_for_a_new_one(engine, monkeypatch, limit, value, kept):
    monkeypatch.setattr(history, limit, value)
    add_old_runs(engine, "001", "002", "003")
    ran = await engine.apply(thing("web"))
    assert [run.id for run in engine.history.runs()] == [ran.run.id, *kept]
