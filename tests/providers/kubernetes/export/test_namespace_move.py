"""Which fields follow an object into another namespace."""

from kconsole.providers.kubernetes.export.namespace_move import mentions, with_references_moved
from kconsole.providers.kubernetes.kinds.secrets import with_data_only
from tests.support.objects import config_map, secret
from tests.support.tables import table


@table(
    "build, is_moved",
    {
        "its own": (lambda ns: {"metadata": {"namespace": ns}}, True),
        "a subject's": (lambda ns: {"subjects": [{"name": "ci", "namespace": ns}]}, True),
        "an account's user": (lambda ns: {"name": f"system:serviceaccount:{ns}:ci"}, True),
        "a selector's": (lambda ns: {"key": "kubernetes.io/metadata.name", "values": [ns]}, True),
        "an injected CA": (lambda ns: {"cert-manager.io/inject-ca-from": f"{ns}/ca"}, True),
        "another system's": (lambda ns: {"vault": {"namespace": ns}}, False),
        "a plain label": (lambda ns: {"labels": {"namespace": ns}}, False),
        "a ConfigMap's value": (lambda ns: {"data": {"name": "x", "namespace": ns}}, False),
    },
)
def test_references(build, is_moved):
    assert with_references_moved(build("live"), "live", "copy") == build(
        "copy" if is_moved else "live"
    )


@table(
    "body, expected",
    {
        "a host": (config_map(db="db.live.svc:5432"), [("data", "db")]),
        "a setting": (config_map(WATCH_NAMESPACE="live"), [("data", "WATCH_NAMESPACE")]),
        "a Secret's": (with_data_only(secret(db="db.live")), [("data", "db")]),
        "the same word": (config_map(mode="live", site="www.live.example"), []),
    },
)
def test_mentions(body, expected):
    assert list(mentions(body, "live")) == expected
