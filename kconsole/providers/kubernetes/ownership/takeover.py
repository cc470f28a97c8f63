"""Decides whose fields a file may treat as its own, and recognises the tools that came before.

`plan/takeover.py` says and asks what follows from that.
"""

from typing import NamedTuple

from kconsole.model.body import MISSING, Body, FieldPath, dig, has_path, leaves, put
from kconsole.model.state import State
from kconsole.providers.kubernetes.ownership.managed_fields import (
    APPLY_MANAGER,
    DEPLOY_TOOLS,
    HELM_MANAGER,
    FieldManager,
    field_managers,
    managing_tool,
)

_KAPP_LABEL = "kapp.k14s.io/app"
_TOOL_BY_MANAGER_PREFIX = {
    **DEPLOY_TOOLS,
    "kapp": "kapp",
    "kluctl": "kluctl",
    "terraform": "Terraform",
    "hashicorp": "Terraform",
    "pulumi": "Pulumi",
}
"""What people call the tool behind a field manager, by how the manager's name begins."""
_TOOL_MARK_PREFIXES = (
    "meta.helm.sh/",
    "applyset.kubernetes.io/",
    "app.kubernetes.io/managed-by",
    "kapp.k14s.io/",
    "kluctl.io/",
    "argocd.argoproj.io/",
    "kustomize.toolkit.fluxcd.io/",
    "helm.toolkit.fluxcd.io/",
)


class Claim(NamedTuple):
    """How a file's write stands with those who have written its object before."""

    manager: str
    """The field manager under which it writes."""
    tool: str = ""
    """Another tool that keeps the object, and goes on doing so."""
    inherited: frozenset[str] = frozenset()
    """The other managers whose fields become the file's own."""


def manager_for(state: State) -> str:
    """Return the field manager that a state is applied as: Helm's for a chart, else kconsole's."""
    return HELM_MANAGER if state.chart else APPLY_MANAGER


def claim_on(live: Body, desired: Body, state: State) -> Claim:
    """Work out under which field manager a file writes, and whose fields it takes as its own.

    With `--adopt` it inherits the fields of the tools that deployed the object before. Without,
    the result's `tool` names any other tool, such as Argo CD, that goes on managing the object.
    """
    own = manager_for(state)
    # A chart writes as Helm. It then inherits from kconsole's own manager, if the object has that.
    inherited = {each.name for each in field_managers(live)} & ({APPLY_MANAGER} - {own})
    if state.options.adopt:
        return Claim(
            manager=own,
            tool="",
            inherited=frozenset({*inherited, *predecessors(live, desired, own)}),
        )
    return Claim(manager=own, tool=managing_tool(live, own), inherited=frozenset(inherited))


def predecessors(live: Body, desired: Body, own: str) -> dict[str, str]:
    """Map the other field managers that have deployed an object to the names of their tools.

    `own` is the manager that we write as. Tools that people run by hand, such as kubectl, do not
    count. An unknown manager counts if it owns most of what the file sets, as no controller would.
    """
    tools = {}
    for manager in field_managers(live):
        if manager.is_user_tool or manager.is_system or manager.subresource or manager.name == own:
            continue
        name = manager.name.lower()
        known = (tool for start, tool in _TOOL_BY_MANAGER_PREFIX.items() if name.startswith(start))
        if tool := next(known, manager.name if _owns_most_of(desired, manager) else ""):
            tools[manager.name] = tool
    return tools


def is_tool_mark(path: FieldPath) -> bool:
    """Tell whether a field is a label or annotation by which a tool knows its own objects."""
    return "metadata" in path and str(path[-1]).startswith(_TOOL_MARK_PREFIXES)


def holds_only_tool_marks(path: FieldPath, value: object) -> bool:
    """Tell whether a field is missing, or holds only tools' ownership labels and annotations."""
    return value is MISSING or all(is_tool_mark(each) for each, _ in leaves(value, path))


def with_kapp_selector(desired: Body, live: Body) -> Body:
    """Keep the label that kapp adds to a workload's selector, which can never change."""
    selected = ("spec", "selector", "matchLabels", _KAPP_LABEL)
    label = dig(live, *selected)
    if label is None or not has_path(desired, selected[:-1]):
        return desired
    desired = put(desired, ("spec", "template", "metadata", "labels", _KAPP_LABEL), label)
    return dict(put(desired, selected, label))


def _owns_most_of(desired: Body, manager: FieldManager) -> bool:
    """Tell whether a manager owns over half of the fields that a file sets, metadata aside."""
    content = {k: v for k, v in desired.items() if k not in ("apiVersion", "kind", "metadata")}
    owned = [manager.owns(path) for path, _ in leaves(content)]
    return 2 * sum(owned) > len(owned)
