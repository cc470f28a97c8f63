import pytest

from kconsole.model.state import Address
from kconsole.providers.kubernetes.browse.details.data import quota_facts
from kconsole.providers.kubernetes.browse.details.facts import DescribedObject


@pytest.mark.parametrize(
    ("used", "is_full"), [("512Mi", False), ("1Gi", True), ("1024Mi", True), ("3Gi", True)]
)
def test_a_quota_is_marked_once_it_is_reached(used, is_full):
    quota = {"status": {"hard": {"memory": "1Gi"}, "used": {"memory": used}}}
    (row,) = quota_facts(DescribedObject(quota, Address("", "", "ResourceQuota", "shop", "all")))
    assert row.warning is is_full
