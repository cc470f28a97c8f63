"""Recognises the tool that deployed an object before kconsole, and the marks that it leaves."""

from kconsole.model.body import Body, FieldPath, dig, has_path, leaves, put
from kconsole.providers.kubernetes.objects.managed_fields import FieldManager, field_managers

_KAPP_LABEL = "kapp.k14s.io/app"
_TOOLS = {
    "helm-controller": "Flux",
    "kustomize-controller": "Flux",
    "helm": "Helm",
    "argocd": "Argo CD",
    "kapp": "kapp",
    "kluctl": "kluctl",
    "terraform": "Terraform",
    "hashicorp": "Terraform",
    "pulumi": "Pulumi",
}
"""What people call the tool behind a field manager, by how the manager's name begins."""
_MARKS = (
    "meta.helm.sh/",
    "app.kubernetes.io/managed-by",
    "kapp.k14s.io/",
    "kluctl.io/",
    "argocd.argoproj.io/",
    "kustomize.toolkit.fluxcd.io/",
    "helm.toolkit.fluxcd.io/",
)


def predecessors(live: Body, desired: Body) -> dict[str, str]:
    """Map the field managers that have deployed an object to the names of their tools.

    One that is not known by name counts if it owns most of what the file sets. A controller, which
    sets a field or two, does not.
    """
    found = {}
    for manager in field_managers(live):
        if manager.is_user_tool or manager.is_system or manager.key[2]:
            continue
        known = (tool for prefix, tool in _TOOLS.items() if manager.name.lower().startswith(prefix))
        if tool := next(known, manager.name if _owns_most_of(desired, manager) else ""):
            found[manager.name] = tool
    return found


def is_tool_mark(path: FieldPath) -> bool:
    """Tell whether a field is a label or annotation by which a tool knows its own objects."""
    return "metadata" in path and str(path[-1]).startswith(_MARKS)


def with_kapp_selector(desired: Body, live: Body) -> Body:
    """Keep the label that kapp adds to a workload's selector, which can never change."""
    selected = ("spec", "selector", "matchLabels", _KAPP_LABEL)
    label = dig(live, *selected)
    if label is None or not has_path(desired, selected[:-1]):
        return desired
    desired = put(desired, ("spec", "template", "metadata", "labels", _KAPP_LABEL), label)
    return dict(put(desired, selected, label))


def _owns_most_of(desired: Body, manager: FieldManager) -> bool:
    content = {k: v for k, v in desired.items() if k not in ("apiVersion", "kind", "metadata")}
    owned = [manager.owns(path) for path, _ in leaves(content)]
    return 2 * sum(owned) > len(owned)
