"""Which claims follow a StatefulSet's new claim template."""

from kconsole.model.body import dig
from kconsole.providers.kubernetes.kinds.stateful_sets import CLAIM_SIZE
from kconsole.providers.kubernetes.plan.impact.claim_growth import with_claim_growth
from tests.support.changes import change_of, in_shop, texts
from tests.support.objects import claim, workload
from tests.support.tables import table

LEFT = "the size of data-db-0 is left as it is: "


def sized(size, name="data", **spec):
    return claim(name, resources={"requests": {"storage": size}}, **spec)


def database(*templates):
    return in_shop(workload("StatefulSet", "db", "db:1", volumeClaimTemplates=list(templates)))


def claims(phase="Bound"):
    return [
        in_shop(sized("2Gi", name), status={"phase": phase}) for name in ("data-db-0", "data-x-0")
    ]


@table(
    "templates, given, sizes, expected",
    {
        "it grows": ([sized("3Gi")], {}, ["3Gi"], []),
        "it would shrink": ([sized("1Gi")], {}, [], [LEFT + "a claim cannot shrink"]),
        "it is pending": (
            [sized("3Gi")],
            {"claims": claims("Pending")},
            [],
            [LEFT + "only a bound claim can grow"],
        ),
        "it has a state": (
            [sized("3Gi")],
            {"declared": ["data-db-0"]},
            [],
            [LEFT + "a claim that the plan declares follows its own state"],
        ),
        "no right": ([sized("3Gi")], {"may_patch": False}, [], [LEFT + "you may not patch claims"]),
        "no template": ([], {}, [], ["the claims of the removed template stay: data-db-0"]),
        "another class": (
            [sized("2Gi", storageClassName="fast")],
            {},
            [],
            ["the change to spec.storageClassName does not reach existing claims: data-db-0"],
        ),
        "claims cannot be listed": (
            [sized("3Gi")],
            {"claims": None},
            [],
            ["its existing claims cannot be listed, and keep their old size and settings"],
        ),
    },
)
def test_growth(templates, given, sizes, expected):
    change = change_of(database(sized("2Gi")), database(*templates))
    grown = with_claim_growth(
        change, **{"claims": claims(), "declared": (), "may_patch": True} | given
    )
    assert [dig(state.body, *CLAIM_SIZE) for state in grown.implied] == sizes
    assert texts(grown.notes) == expected
