"""What a copy in another namespace shares with its original."""

from kconsole.model.state import NamespaceMove, Options
from kconsole.providers.kubernetes.plan.impact.copies import with_copy_warnings
from tests.support.changes import change_of, in_shop, texts
from tests.support.objects import claim, config_map, obj
from tests.support.tables import table

VOLUME = obj(
    "v1", "PersistentVolume", "disk", spec={"claimRef": {"namespace": "live", "name": "data"}}
)
INGRESS = obj("networking.k8s.io/v1", "Ingress", "web", spec={"rules": [{"host": "a.example"}]})


@table(
    "before, after, expected",
    {
        "nothing shared": (None, in_shop(config_map(mode="live")), []),
        "a host name": (
            None,
            in_shop(config_map(db="db.live.svc")),
            ["text that names live is not rewritten: data.db"],
        ),
        "a named volume": (
            None,
            in_shop(claim(volumeName="disk")),
            ["asks for the original's own volume disk, which is not copied"],
        ),
        "a host": (None, in_shop(INGRESS), ["may take the original's traffic for a.example"]),
        "a bound volume": (
            VOLUME,
            VOLUME | {"spec": {}},
            [
                "takes the volume from the claim live/data",
                "cluster-scoped, so there is only one: live loses it as it is now",
            ],
        ),
    },
)
def test_warnings(before, after, expected):
    moved = change_of(before, after, options=Options(move=NamespaceMove("live", "shop")))
    change = with_copy_warnings(moved)
    assert [*texts(change.notes), *(each.reason for each in change.consents)] == expected
