"""Each tool's mark for an object that must be kept."""

import pytest

from kconsole.providers.kubernetes.marks.keep_marks import keep_mark


@pytest.mark.parametrize(
    ("field", "key", "value", "is_mark"),
    [
        ("annotations", "kconsole/keep", "true", True),
        ("annotations", "kconsole/keep", "false", False),
        ("annotations", "helm.sh/resource-policy", "Keep", True),
        ("labels", "kustomize.toolkit.fluxcd.io/prune", "disabled", True),
        ("labels", "kustomize.toolkit.fluxcd.io/prune", "enabled", False),
        ("annotations", "kapp.k14s.io/delete-strategy", "orphan", True),
        ("annotations", "argocd.argoproj.io/sync-options", "Validate=false, Delete=false", True),
        ("annotations", "argocd.argoproj.io/sync-options", "Prune=confirm", True),
        ("annotations", "argocd.argoproj.io/sync-options", "Delete=confirm", True),
        ("annotations", "argocd.argoproj.io/sync-options", "Validate=false", False),
    ],
)
def test_a_mark_counts_only_with_the_value_that_means_keep(field, key, value, is_mark):
    assert keep_mark({"metadata": {field: {key: value}}}) == (key if is_mark else "")
