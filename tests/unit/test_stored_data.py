"""What a release has stored opens in every later one. These records are never to be edited."""

import json

from kconsole.engine.history import History
from kconsole.model.change import Action
from kconsole.model.state import Route
from kconsole.providers.kubernetes import undoing
from kconsole.settings import state_folder
from tests.support.objects import write

HISTORY_FORMAT_1 = """
{"format":1,"time":"2026-12-25T17:00:00.123456+00:00","title":"apply app.yaml"}
{"n":0,"type":"k8s.core.v1.config_map","address":{"target":"https://127.0.0.1:6443","group":"","kind":"ConfigMap","scope":"shop","name":"settings"},"route":{"provider":"k8s","context":"prod","kubeconfig":""},"target":"prod","identity":"cluster-uid","stage":"planned","action":"update","before":{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings","namespace":"shop"},"data":{"mode":"old"}},"after":{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings","namespace":"shop"},"data":{"mode":"new"}},"masked":false,"memo":{"action":"update","version":"","last_applied":null,"uid":"object-uid","owners_before":[],"owners_after":[]}}
{"n":0,"stage":"sent"}
{"n":0,"stage":"written","memo":{"action":"update","version":"42","last_applied":null,"uid":"object-uid","owners_before":[],"owners_after":[]}}
{"n":0,"outcome":"ok"}
{"finished":true}
"""


def test_a_run_in_format_1_is_listed_and_can_be_reversed(kconsole):
    folder = write(state_folder() / "history/20261225-170000-123ab.jsonl", HISTORY_FORMAT_1).parent
    (listed,) = json.loads(kconsole("history", "-o", "json").out)
    assert (listed["title"], listed["targets"], listed["outcome"]) == (
        "apply app.yaml",
        ["prod"],
        "ok",
    )
    (entry,) = History(folder).run("123ab").entries
    assert (entry.route, entry.record.action) == (Route("k8s", "prod"), Action.UPDATE)
    state = undoing.reverse(entry.record)
    assert (state.body["data"], state.basis.uid) == ({"mode": "old"}, "object-uid")
