import asyncio
import gc
import logging
import weakref

import pytest

from kconsole.model.errors import TargetError
from kconsole.tasks import keep_trying, reconnecting, start_task, wait_at_most


@pytest.fixture
def logged(caplog):
    """Return a function that lists the level and text of each line that tasks have logged."""
    caplog.set_level(logging.DEBUG, "kconsole.tasks")
    return lambda: [(r.levelname, r.message) for r in caplog.records if r.name == "kconsole.tasks"]


async def answer():
    return 42


async def fail(error):
    raise error


async def test_a_task_that_finishes_is_logged_only_for_debugging(logged):
    task = start_task(answer(), "count")
    await asyncio.wait([task])
    assert task.result() == 42
    assert logged() == [("DEBUG", "started count"), ("DEBUG", "finished count")]


async def test_a_cancelled_task_is_no_failure(logged):
    task = start_task(asyncio.Event().wait(), "watch")
    task.cancel()
    await asyncio.wait([task])
    assert logged() == [("DEBUG", "started watch"), ("DEBUG", "stopped watch")]


async def test_an_expected_failure_is_an_error_with_its_message(logged):
    await asyncio.wait([start_task(fail(TargetError("Cannot reach it.")), "watch")])
    assert logged()[1:] == [("ERROR", "The background task 'watch' failed. Cannot reach it.")]


async def test_a_bug_is_an_error_with_its_frames_and_without_its_message(logged):
    await asyncio.wait([start_task(fail(KeyError("hunter2")), "watch")])
    level, text = logged()[-1]
    assert level == "ERROR"
    assert text.startswith("The background task 'watch' failed. Unexpected KeyError:")
    assert "in fail" in text
    assert "hunter2" not in text


async def test_a_task_is_kept_alive_until_it_ends_and_no_longer():
    started = asyncio.Event()

    async def wait_for_ever():
        started.set()
        await asyncio.Event().wait()

    task = weakref.ref(start_task(wait_for_ever(), "watch"))
    await started.wait()
    gc.collect()
    assert task() is not None
    task().cancel()
    await asyncio.wait([task()])
    gc.collect()
    assert task() is None


async def test_a_wait_tells_whether_its_event_came():
    event = asyncio.Event()
    assert not await wait_at_most(event, 0)
    asyncio.get_running_loop().call_soon(event.set)
    assert await wait_at_most(event, 60)


async def test_a_cancel_that_comes_with_the_event_still_ends_the_wait():
    event = asyncio.Event()
    waiting = asyncio.create_task(wait_at_most(event, 60))
    await asyncio.sleep(0)
    event.set()
    await asyncio.sleep(0)
    was_waiting = waiting.cancel()
    await asyncio.wait([waiting])
    assert waiting.cancelled() is was_waiting


async def test_a_stream_that_fails_is_opened_again_until_it_ends():
    lost = TargetError("lost")
    attempts = iter([[1, lost], [lost], [2, 3]])

    async def connect():
        for item in next(attempts):
            if item is lost:
                raise lost
            yield item

    assert [each async for each in reconnecting(connect, 0)] == [1, lost, lost, 2, 3]


async def test_work_is_tried_again_after_our_errors_and_not_after_a_bug():
    lost, reported = TargetError("lost"), []
    errors = iter([lost, lost, KeyError("bug")])

    async def work():
        raise next(errors)

    with pytest.raises(KeyError):
        await keep_trying(work, reported.append, 0)
    assert reported == [lost, lost]
