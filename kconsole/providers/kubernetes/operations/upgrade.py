"""Asks a cluster's own API what would go wrong in an upgrade."""

import re

from kconsole.model.body import dig
from kconsole.model.change import Note, NoteOrConsent
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.errors import TargetError
from kconsole.model.text import join_truncated, version_numbers
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.objects import gvk

_DEPRECATED = re.compile(rb"^apiserver_requested_deprecated_apis\{(.*)\} 1", re.MULTILINE)
_MOST_NAMED = 10


async def upgrade_notes(cluster: Cluster, version: str) -> list[NoteOrConsent]:
    """Check for removed APIs still in use, and for budgets that block a drain.

    `version` is the Kubernetes version to come; if it is empty, only budgets are checked. A check
    that fails says so.
    """
    notes: list[NoteOrConsent] = []
    checks = [("removed APIs", _removed_apis)] if version else []
    for what, check in (*checks, ("disruption budgets", _budgets)):
        try:
            notes.append(await check(cluster, version))
        except TargetError as error:
            notes.append(Note(f"not checked: {what}: {error}", warning=True))
    return notes


async def _removed_apis(cluster: Cluster, version: str) -> NoteOrConsent:
    """Ask for consent if the server's metrics show calls to APIs that `version` removes."""
    metrics = (await cluster.client.request("GET", "/metrics", accept="text/plain")).raw
    if b"apiserver_" not in metrics:
        raise TargetError("the answer to /metrics is not the API server's")
    removed = set()
    for line in _DEPRECATED.findall(metrics):
        labels = dict(re.findall(r'(\w+)="([^"]*)"', line.decode(errors="replace")))
        gone_in = labels.get("removed_release")
        if gone_in and version_numbers(gone_in) <= version_numbers(version):
            api = f"{labels.get('group')}/{labels.get('version')}".lstrip("/")
            removed.add(f"{labels.get('resource')} in {api}")
    if removed:
        names = join_truncated(sorted(removed), _MOST_NAMED)
        return Consent(
            ConsentKind.INCOMPATIBLE_UPGRADE, f"still in use, and removed by {version}: {names}"
        )
    return Note(f"checked: since it started, one API server got no call that {version} removes")


async def _budgets(cluster: Cluster, _: str) -> NoteOrConsent:
    """Warn of the PodDisruptionBudgets that allow no eviction now, or say that there are none."""
    blocking = [
        f"{budget['metadata']['namespace']}/{budget['metadata']['name']}"
        for budget in await cluster.objects(gvk.PDB_API, "")
        if dig(budget, "status", "expectedPods") and not dig(budget, "status", "disruptionsAllowed")
    ]
    if blocking:
        names = join_truncated(blocking, _MOST_NAMED)
        text = f"a node group's update fails on a disruption budget that allows none: {names}"
        return Note(text, warning=True)
    return Note("checked: every disruption budget that has pods allows a disruption")
