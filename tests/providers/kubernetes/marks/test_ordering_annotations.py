"""How Helm's, Argo CD's and kapp's annotations for hooks and order are read."""

from kconsole.model.state import Address, State
from kconsole.providers.kubernetes.marks import argo_cd, kapp
from kconsole.providers.kubernetes.marks.hooks import in_turns, read_hook
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.plan.order.waves import in_waves
from kconsole.providers.kubernetes.release.order_marks import with_order_of
from tests.support.objects import config_map, definition, deployment, job, namespace
from tests.support.releases import annotated
from tests.support.tables import table


def state(body, *, present=True, **annotations):
    address = Address("", *GroupKind.of(body), "shop", body["metadata"]["name"])
    return State("", annotated(body, **annotations), present=present, address=address)


@table(
    "from_chart, expected",
    {"a chart": (True, (("post-install",), 1, {False})), "a file": (False, (("Sync",), 2, {True}))},
)
def test_a_hook_with_both_tools_marks_goes_by_one_of_them(from_chart, expected):
    body = annotated(job(), hook="post-install", weight="1", policy="hook-failed")
    body = annotated(body, argo="Sync", wave="2", argo_policy="HookSucceeded")
    hook = read_hook(body, from_chart=from_chart)
    assert (hook.events, hook.weight, hook.deleted_after) == expected


@table(
    "events, is_left_out",
    {
        **{each: (each, True) for each in ("Skip", "SyncFail", "PreDelete", "PostDelete")},
        "one of several": ("PostDelete, PostSync", False),
        "no hook": ("", False),
    },
)
def test_an_argo_hook_of_any_kind_is_applied_only_for_a_sync(events, is_left_out):
    hook = read_hook(annotated(config_map(), argo=events), from_chart=True)
    assert hook.is_never_applied is is_left_out


@table(
    "marks, turns",
    {"Helm's": ({"hook": "pre-install"}, [1, 0]), "Argo CD's": ({"argo": "PreSync"}, [0, 0])},
)
def test_jobs_of_one_weight_run_singly_only_under_helm(marks, turns):
    hooks = [read_hook(annotated(job(name), **marks), from_chart=False) for name in "ba"]
    assert in_turns(hooks) == turns


@table(
    "marks, message",
    {
        "a wave": ({"wave": "1.5"}, "'1.5' is not a whole number"),
        "a hook": ({"argo": "presync"}, "Did you mean 'PreSync'?"),
        "a policy": ({"argo": "Sync", "argo_policy": "HookSucceded"}, "mean 'HookSucceeded'?"),
        "a rule": ({"second_rule": "upsert after db"}, "'upsert after db' is not 'upsert|delete"),
        "a group": ({"group": "my db"}, "'my db' is not one word"),
        "a placeholder": ({"group": "db-{nmae}"}, "{nmae} is not one of the placeholders"),
    },
)
def test_an_annotation_that_cannot_be_read_is_explained(marks, message):
    wrong = state(job(), **marks)
    ((_, why),) = [*argo_cd.mistakes(wrong.body), *kapp.mistakes(wrong)]
    assert message in why


@table(
    "rule, present, pairs",
    {
        "after": ("upsert after upserting g", (True, True), ["ba"]),
        "before": ("upsert before upserting g", (True, True), ["ab"]),
        "deletes": ("delete before deleting g", (False, False), ["ab"]),
        "a write and a delete": ("upsert after deleting g", (True, False), ["ba"]),
        "not its action": ("delete before upserting g", (True, True), []),
        "not their action": ("upsert after deleting g", (True, True), []),
        "an empty group": ("upsert after upserting h", (True, True), []),
    },
)
def test_a_change_rule_orders_the_actions_that_it_names(rule, present, pairs):
    a = state(job("a"), present=present[0], rule=rule, group="g")
    b = state(job("b"), present=present[1], group="g")
    found = kapp.ordered_pairs([a, b])
    assert [first.address.name + then.address.name for first, then in found] == pairs


def test_placeholders_are_filled_in_for_a_prune_too():
    live = annotated(definition("example.com"), group="{crd-group}/{crd-kind}.{namespace}")
    bare = {key: live[key] for key in ("apiVersion", "kind")} | {"metadata": {"name": "kilns"}}
    crd = state(with_order_of(live, bare), present=False)
    user = state(job("Kiln"), present=False, rule="delete before deleting example.com/{name}.shop")
    assert list(kapp.ordered_pairs([crd, user])) == [(user, crd)]


@table("present, waves", {"writes": (True, [0, -1, 2]), "deletes": (False, [1, 1, -2])})
def test_deletes_go_in_reverse_and_a_namespace_with_the_last(present, waves):
    states = [
        state(namespace("shop"), present=present),
        state(config_map(), present=present, wave="-1"),
        state(deployment(), present=present, wave="2"),
    ]
    assert [each.task.turn.wave for each in in_waves(states)] == waves
