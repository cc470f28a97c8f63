"""RBAC rules and subjects are read as the authorizer reads them."""

import pytest

from kconsole.providers.kubernetes.kinds.rbac import Right, User, not_covered, rights_in


@pytest.mark.parametrize(
    ("held", "wanted", "covers"),
    [
        (Right("*", "*", "*"), Right("get", "apps", "deployments", "web"), True),
        (Right("get", "", "pods"), Right("*", "", "pods"), False),
        (Right("get", "", "pods"), Right("get", "", "pods/log"), False),
        (Right("get", "apps", "*/scale"), Right("get", "apps", "deployments/scale"), True),
        (Right("get", "", "pods", "web"), Right("get", "", "pods"), False),
        (Right("get", "", "*"), Right("get", "apps", "deployments"), False),
    ],
)
def test_wildcards_cover_and_names_narrow(held, wanted, covers):
    assert not_covered([wanted], [held]) == ([] if covers else [wanted])


def test_rules_are_spelt_out_as_rights_on_resources():
    rules = [
        {"verbs": ["get", "*"], "apiGroups": [""], "resources": ["pods"], "resourceNames": ["a"]},
        {"verbs": ["get"], "apiGroups": ["apps"], "resources": ["*"]},
        {"verbs": ["get"], "nonResourceURLs": ["/healthz"]},
    ]
    named = [str(right) for right in rights_in(rules)]
    assert named == ["get pods a", "do anything to pods a", "get all of apps"]


@pytest.mark.parametrize(
    ("subject", "matches"),
    [
        ({"kind": "ServiceAccount", "name": "ci"}, True),
        ({"kind": "ServiceAccount", "name": "ci", "namespace": "other"}, False),
        ({"kind": "User", "name": "system:serviceaccount:shop:ci"}, True),
        ({"kind": "Group", "name": "robots"}, True),
        ({"kind": "User", "name": "robots"}, False),
    ],
)
def test_a_binding_names_a_user_by_name_group_or_account(subject, matches):
    user = User("system:serviceaccount:shop:ci", frozenset({"robots"}))
    assert user.is_subject_of({"metadata": {"namespace": "shop"}, "subjects": [subject]}) is matches
