"""Why an object that has left its app's files is not deleted."""

from kconsole.model.body import put
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.marks.app_marks import as_member
from kconsole.providers.kubernetes.release import prune_rules
from kconsole.providers.kubernetes.release.inventory import Member
from tests.support.changes import in_shop, state_of
from tests.support.objects import config_map, definition, deployment, namespace, obj, service
from tests.support.tables import table

SETTINGS = as_member(in_shop(config_map(metadata={"uid": "1"})), "ours")
READER = in_shop(deployment(container={"envFrom": [{"configMapRef": {"name": "settings"}}]}))
OWNER = {"apiVersion": "example.com/v1", "kind": "Kiln", "name": "big", "controller": True}


def with_metadata(field, value):
    return put(SETTINGS, ("metadata", field), value)


@table(
    "live, member, why",
    {
        "still a member": (SETTINGS, Member("1"), ""),
        "made anew": (SETTINGS, Member("2"), "this is another object, made under the same name"),
        "no label": (with_metadata("labels", {}), Member("1"), "it no longer has the app's label"),
        "another's label": (as_member(SETTINGS, "theirs"), Member("1"), "another app has taken it"),
        "adopted": (
            with_metadata("ownerReferences", [OWNER]),
            Member("1"),
            "Kiln big controls it now",
        ),
        "marked": (
            with_metadata("annotations", {"kconsole/keep": "true"}),
            Member("1"),
            "it is marked to be kept (kconsole/keep)",
        ),
        "a chart's CRD": (
            SETTINGS,
            Member("1", shared=True),
            "other releases may use a CRD from crds/",
        ),
    },
)
def test_what_is_no_longer_a_member(live, member, why):
    assert prune_rules.why_no_longer_a_member(live, member, "ours") == why


@table(
    "states, why",
    {
        "whole": ([state_of(SETTINGS)], ""),
        "empty": ([], "the files hold no states"),
        "an error": ([state_of(SETTINGS, error="bad")], "a state has an error"),
        "a skipped file": (
            [state_of(SETTINGS, warnings=("skipped",))],
            "not all of the files were read",
        ),
    },
)
def test_files_that_may_be_incomplete_prune_nothing(states, why):
    assert prune_rules.is_partial(states) == why


def test_settings_stay_for_a_reader_that_stays():
    web = ObjectRef.of(READER)
    readers = [prune_rules.Reader(web, web)]
    assert prune_rules.is_still_read(readers, ()) == "it is still read by deployment web"
    assert prune_rules.is_still_read(readers, [web]) == ""


def test_what_holds_or_owns_something_that_stays_is_kept():
    kiln = in_shop(obj("example.com/v1", "Kiln", "big", {"ownerReferences": [{"uid": "1"}]}))
    refs = [ObjectRef.of(kiln)]
    assert prune_rules.holds_a_member(namespace("shop"), refs) == "it holds kiln big"
    assert prune_rules.holds_a_member(namespace("lab"), refs) == ""
    assert prune_rules.holds_a_member(definition("example.com"), refs) == "it holds kiln big"
    assert prune_rules.owns_any(SETTINGS, [kiln]) == "it owns kiln big, marked to be kept"
    assert prune_rules.holds_what_people_made([READER], ()) == "it holds deployment web"
    assert prune_rules.holds_what_people_made([READER], [ObjectRef.of(READER)]) == ""


def test_an_object_may_serve_in_place_of_one_of_its_kind():
    assert prune_rules.serves_in_place_of(deployment("old"), ObjectRef.of(READER))
    assert not prune_rules.serves_in_place_of(service(), ObjectRef.of(READER))


@table(
    "pruned, members, is_most", {"few": (3, 3, False), "half": (4, 8, False), "most": (4, 7, True)}
)
def test_most_of_an_app(pruned, members, is_most):
    assert bool(prune_rules.is_most_of_the_app(pruned, members)) is is_most
