"""The state that reverses a recorded change, built without a server."""

from kconsole.model.body import put
from kconsole.model.change import Action
from kconsole.model.provider import RecordedChange
from kconsole.model.result import Applied
from kconsole.model.task import Task
from kconsole.providers.kubernetes.apply import undo
from kconsole.providers.kubernetes.objects.gvk import CONFIG_MAP_API
from tests.support.changes import change_of
from tests.support.objects import claim, config_map, job, pod
from tests.support.tables import table

OLD, NEW = config_map(mode="slow"), config_map(mode="fast")


def stored(body, manager="kconsole", uid="1", version="7"):
    entry = {"manager": manager, "operation": "Apply", "fieldsV1": {"f:data": {"f:mode": {}}}}
    metadata = {"uid": uid, "resourceVersion": version, "managedFields": [entry]}
    return body | {"metadata": body["metadata"] | metadata}


def undone(before, after, action=None, *, unattended=False, **fields):
    change = change_of(before and stored(before, "helm"), after, action, **fields)
    data = undo.undo_data(change, Applied(after, after and stored(after)))
    record = RecordedChange("", change.state.address, before, after, data, change.action)
    return undo.reverse(record, unattended=unattended)


@table(
    "before, after, present, body",
    {
        "a create": (None, NEW, False, NEW),
        "an update": (OLD, NEW, True, OLD),
        "a delete": (OLD, None, True, OLD),
    },
)
def test_each_action_has_its_opposite(before, after, present, body):
    state = undone(before, after)
    assert (state.present, state.body, state.task.no_write_reason) == (present, body, None)
    assert not undo.reverses_replace(state)
    assert undo.reverses_replace(undone(OLD, NEW, Action.REPLACE))


@table(
    "before, after, task, why",
    {
        "a new claim": (None, claim(), Task(), "deleting it could lose data"),
        "a deleted Job": (job(), None, Task(), "it would run again"),
        "a hook": (None, NEW, Task(is_hook=True), "a hook's work cannot be reversed"),
    },
)
def test_what_an_unattended_undo_leaves(before, after, task, why):
    assert undone(before, after, unattended=True, task=task).task.no_write_reason.reason == why


def test_a_deleted_pod_is_left_to_its_controller():
    owner = {"kind": "ReplicaSet", "name": "web-5d", "controller": True}
    note = undo.why_not_recreated(undone(pod(metadata={"ownerReferences": [owner]}), None))
    assert note.text.startswith("not made again: replicaset web-5d controlled it")
    assert undo.why_not_recreated(undone(pod(), None)) is None


def test_ownership_goes_back_unless_someone_else_has_written():
    state = undone(OLD, NEW)
    owners = stored(OLD, "helm")["metadata"]["managedFields"]
    assert undo.ownership_patches(state, stored(NEW)) == ({"managedFields": owners},)
    assert undo.ownership_patches(state, stored(NEW, "argocd")) == ()


@table(
    "live, reasons",
    {
        "untouched": (stored(NEW), []),
        "made anew": (
            stored(NEW, uid="2"),
            ["this is another object, made under the same name since"],
        ),
        "edited": (
            stored(put(NEW, ("data", "mode"), "x"), version="8"),
            ["deletes a later change to data.mode"],
        ),
    },
)
def test_undoing_a_create_asks_before_it_deletes_later_work(live, reasons):
    consents = undo.consents_to_delete(undone(None, NEW), live, CONFIG_MAP_API)
    assert [consent.reason for consent in consents] == reasons
