"""Warns of what a copy in another namespace shares with its original, or takes from it.

A copy is a manifest that `--into-namespace` moves from the namespace `move.old` to `move.new`. A
consent is a risk that the user must accept before the change may run.
"""

from collections.abc import Iterator
from dataclasses import replace

from kconsole.model.body import dig, format_paths
from kconsole.model.change import Action, Change, Note, NoteOrConsent
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.state import NamespaceMove
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.export.namespace_move import mentions
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.gvk import GroupKind


def with_copy_warnings(change: Change) -> Change:
    """Add the warnings of `--into-namespace` to a change; leave it alone if nothing is moved."""
    move = change.state.options.move
    if move is None or move.old == move.new:
        return change
    claim = dig(change.before, "spec", "claimRef", default={})
    is_volume = GroupKind.at(change.state.address) == gvk.PV
    if is_volume and change.writes and claim and claim.get("namespace") != move.new:
        # Ask first (`--force`): a volume that loses its claim is reclaimed, which may erase it.
        reason = f"takes the volume from the claim {claim.get('namespace')}/{claim.get('name')}"
        change = replace(change, consents=(*change.consents, Consent(ConsentKind.FORCE, reason)))
    return change.with_notes(
        *_conflicts_with_original(change, move), *_unmoved_mentions(change, move)
    )


def _conflicts_with_original(change: Change, move: NamespaceMove) -> Iterator[NoteOrConsent]:
    """Warn where a copy in another namespace competes with its original.

    It would overwrite an existing cluster-scoped object, or ask for the same volume or host.
    """
    address, body = change.state.address, change.state.body
    kind = GroupKind.at(address)
    is_cluster_scoped = not address.scope and kind not in gvk.NAMESPACES
    if is_cluster_scoped and change.before:
        if change.writes:
            text = f"cluster-scoped, so there is only one: {move.old or 'the original'} loses it"
            yield Consent(ConsentKind.ORIGINAL, f"{text} as it is now")
    elif change.action is not Action.CREATE:
        return
    elif kind == gvk.PVC and (volume := dig(body, "spec", "volumeName")):
        text = f"asks for the original's own volume {volume}, which is not copied"
        yield Note(text, warning=True)
    elif kind == gvk.INGRESS:
        hosts = [str(rule.get("host", "every host")) for rule in items(body, "spec", "rules")]
        text = f"may take the original's traffic for {join_truncated(hosts) or 'every host'}"
        yield Note(text, warning=True)


def _unmoved_mentions(change: Change, move: NamespaceMove) -> Iterator[Note]:
    """Warn of text in a copy that still names the old namespace, such as a host name."""
    state = change.state
    if move.old and state.present and (paths := list(mentions(state.body, move.old))):
        text = f"text that names {move.old} is not rewritten: {format_paths(paths)}"
        yield Note(text, warning=True)
