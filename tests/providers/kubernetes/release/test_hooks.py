"""When a release's hooks run, and which are cleaned up."""

from kconsole.model.body import put
from kconsole.model.change import Action
from kconsole.model.task import Rerun, RunPhase, Task, Turn
from kconsole.providers.kubernetes.release import hooks
from tests.support.changes import change_of, state_of, texts
from tests.support.objects import claim, config_map, job
from tests.support.tables import table


def hook(body, events, policy=""):
    annotations = {"helm.sh/hook": events, "helm.sh/hook-delete-policy": policy}
    return put(body, ("metadata", "annotations"), annotations)


@table(
    "events, run, expected",
    {
        "its event": ("pre-install", hooks.ON_INSTALL, [RunPhase.PRE_HOOKS]),
        "another event": ("pre-install", hooks.ON_UPGRADE, [hooks.NOT_DUE.reason]),
        "two events": (
            "pre-upgrade,post-upgrade",
            hooks.ON_UPGRADE,
            [RunPhase.PRE_HOOKS, RunPhase.POST_HOOKS],
        ),
        "an unfinished install": (
            "post-install",
            hooks.ON_UPGRADE_OF_UNFINISHED_INSTALL,
            [RunPhase.POST_HOOKS],
        ),
        "a test": ("test", hooks.ON_INSTALL, ["left out: an apply does not run a test hook"]),
        "a delete": ("post-delete", hooks.ON_DELETE, [RunPhase.POST_DELETE_HOOKS]),
    },
)
def test_a_job_runs_in_the_phases_of_its_events(events, run, expected):
    tasks = [state.task for state in hooks.arranged([state_of(hook(job(), events))], run)]
    assert [
        t.no_write_reason.reason if t.no_write_reason else t.turn.phase for t in tasks
    ] == expected


def test_a_hook_that_is_no_job_is_not_awaited():
    (state,) = hooks.arranged([state_of(hook(config_map(), "pre-install"))], hooks.ON_INSTALL)
    assert (state.task.is_hook, state.options.wait) == (True, False)


@table(
    "body, action, policy, expected",
    {
        "no policy": (job(), Action.CREATE, "", []),
        "a Job": (job(), Action.REPLACE, "hook-succeeded", ["deleted at the end if it succeeds"]),
        "either way": (
            config_map(),
            Action.CREATE,
            "hook-failed,hook-succeeded",
            ["deleted at the end if it succeeds or fails"],
        ),
        "what existed before": (config_map(), Action.UPDATE, "hook-succeeded", []),
        "what holds data": (claim(), Action.CREATE, "hook-succeeded", []),
    },
)
def test_clean_ups(body, action, policy, expected):
    change = change_of(None, hook(body, "pre-install", policy), action, task=Task(is_hook=True))
    assert [text for each in hooks.clean_ups([change]) for text in texts(each.notes)] == expected


def test_an_unchanged_job_runs_again_only_if_hooks_are_due():
    task = Task(Turn(RunPhase.PRE_HOOKS), is_hook=True, rerun=Rerun.ON_CHANGE)
    change = change_of(job(), job(), Action.NONE, task=task)
    assert [state.task.rerun for state in hooks.revised([change], due=True)] == [Rerun.NOW]
    assert [s.task.no_write_reason for s in hooks.revised([change], due=False)] == [hooks.NOT_DUE]
    assert texts(hooks.explained(change).notes) == ["a hook: it runs before the rest"]


def test_a_change_of_tools_labels_alone_is_no_release():
    marked = config_map(metadata={"labels": {"app.kubernetes.io/managed-by": "Helm"}})
    changed = change_of(config_map(), config_map(mode="fast"))
    assert not hooks.warrants_a_release([change_of(config_map(), marked)])
    assert hooks.warrants_a_release([changed])
    assert hooks.has_changed_in_place(changed)
