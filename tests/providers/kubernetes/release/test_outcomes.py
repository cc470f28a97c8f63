"""What an inventory learns from a run's results."""

from dataclasses import replace

from kconsole.model.health import Health
from kconsole.model.result import Outcome, Result
from kconsole.providers.kubernetes.release.outcomes import is_seen_gone, uid_after
from tests.support.changes import change_of
from tests.support.objects import config_map
from tests.support.tables import table

DELETE, CREATE = change_of(config_map(), None), change_of(None, config_map())
UPDATE = replace(change_of(config_map(), config_map(mode="fast")), uid="old")


@table(
    "result, is_gone",
    {
        "awaited": (Result(DELETE, Outcome.OK, health=Health.ready()), True),
        "not awaited": (Result(DELETE, Outcome.OK), False),
        "missing already": (Result(replace(DELETE, live=None), Outcome.OK), True),
        "failed": (Result(DELETE, Outcome.FAILED), False),
        "no delete": (Result(CREATE, Outcome.OK, health=Health.ready()), False),
    },
)
def test_a_member_is_forgotten_only_once_it_is_seen_gone(result, is_gone):
    assert is_seen_gone(result) is is_gone


@table(
    "result, uid",
    {
        "answered": (Result(CREATE, Outcome.OK, live={"metadata": {"uid": "new"}}), "new"),
        "a create with no answer": (Result(replace(CREATE, uid="old"), Outcome.FAILED), ""),
        "an update with no answer": (Result(UPDATE, Outcome.FAILED), "old"),
    },
)
def test_the_uid_after_a_run(result, uid):
    assert uid_after(result) == uid
