"""Recognises the marks by which kconsole and other tools are told never to delete an object."""

from kconsole.model.body import Body, dig

_KEEP_VALUES_BY_KEY = {
    "helm.sh/resource-policy": {"keep"},
    "kustomize.toolkit.fluxcd.io/prune": {"disabled"},
    "kapp.k14s.io/delete-strategy": {"orphan"},
    "argocd.argoproj.io/sync-options": {
        "delete=false",
        "prune=false",
        "delete=confirm",
        "prune=confirm",
    },
}
"""Other tools' annotations or labels, with the values that mean to keep the object."""
_KCONSOLE_KEEP = "kconsole/keep"


def keep_mark(obj: Body) -> str:
    """Name the annotation or label that marks an object to be kept; empty if it has none."""
    for field in ("annotations", "labels"):
        for key, value in dig(obj, "metadata", field, default={}).items():
            options = {option.strip().lower() for option in str(value).split(",")}
            is_other_tools_mark = bool(options & _KEEP_VALUES_BY_KEY.get(key, set()))
            is_own_mark = key == _KCONSOLE_KEEP and options != {"false"}
            if is_other_tools_mark or is_own_mark:
                return str(key)
    return ""
