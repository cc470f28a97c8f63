"""Picks the run that a plain undo reverses, and warns where that may not be the one meant."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile

from kconsole.engine.records import Entry, PastRun
from kconsole.model.change import Note
from kconsole.model.errors import InputError, NoTargetError, RefusedError
from kconsole.model.state import TargetRef
from kconsole.model.text import join_truncated
from kconsole.workspace.targets import Targets


async def last_run(
    runs: Iterable[PastRun], targets: Targets, only_provider: str, namespace: str
) -> PastRun:
    """Find the latest run that wrote to the selected target, and to the namespace if one is given.

    The label is not enough: a cluster that was recreated may have its predecessor's name. A run
    whose damaged record leaves that open is never passed over: it is returned, or refused.
    """
    reused_label = ""
    for run in runs:
        entries = run.entries if run.damage else run.written
        written_to = {
            (entry.target_ref.provider, entry.target, entry.identity)
            for entry in entries
            if only_provider in ("", entry.target_ref.provider)
        }
        if namespace and not _touches(run, entries, namespace):
            written_to = set()
        for provider, label, identity in sorted(written_to, reverse=True):
            for target_ref in dict.fromkeys((targets.browsed(provider), TargetRef(provider))):
                with suppress(NoTargetError):
                    target = await targets.open(target_ref)
                    if target.label == label:
                        if await target.identity() == identity:
                            return run
                        reused_label = label
        if run.damage and (run.lost_changes or not run.entries):
            raise RefusedError(
                f"Run {run.id} may be the one to undo, and its record is damaged ({run.damage}). "
                "Name the run that you mean; 'kconsole history' lists them."
            )
    if reused_label:
        raise RefusedError(
            "The recorded runs were made on another cluster or account that was also "
            f"called '{reused_label}'."
        )
    where = f" that touched the namespace '{namespace}'" if namespace else ""
    raise InputError(f"There is no run on this target{where} to undo.")


def notes_on_passed_over(chosen: PastRun, runs: Iterable[PastRun], namespace: str) -> list[Note]:
    """Warn of a later run on the same cluster or account that `last_run` passed over, if any.

    One that was plainly meant for another namespace is mentioned, and needs no confirming.
    """
    identities = {entry.identity for entry in chosen.entries}
    notes: list[Note] = []
    for run in takewhile(lambda run: run.id != chosen.id, runs):
        if identities.isdisjoint(entry.identity for entry in run.entries):
            continue
        later = f"the later run {run.id} ({run.title})"
        scopes = _namespaces(run.entries)
        if namespace and not _touches(run, run.entries, namespace):
            why = f"did not touch the namespace '{namespace}'"
            if scopes and run.namespace != namespace:
                notes = notes or [Note(f"{later} {why}, and stays")]
                continue
        elif run.written and namespace and not _touches(run, run.written, namespace):
            why = f"wrote nothing in the namespace '{namespace}'"
        elif run.written:
            why = f"was made through '{join_truncated(run.targets)}'"
        else:
            why = "wrote nothing"
        text = f"{later} {why}, so this undoes the earlier run {chosen.id}"
        return [Note(text, warning=True, confirm="")]
    return notes


def warnings_about(run: PastRun, namespace: str) -> Iterator[Note]:
    """Warn if a run's record is not whole, or if the run reaches beyond the namespace given."""
    if run.damage:
        text = f"the record of run {run.id} is damaged ({run.damage}), so this may not undo it all"
        yield Note(text, warning=True, confirm="")
    elif not run.finished:
        yield Note(f"run {run.id} broke off, or is still under way", warning=True)
    if namespace and (others := sorted(_namespaces(run.written) - {namespace})):
        text = (
            f"a run is undone whole, and this one wrote outside the namespace '{namespace}': "
            f"to {join_truncated(others)}"
        )
        yield Note(text, warning=True, confirm="")


def _touches(run: PastRun, entries: Iterable[Entry], namespace: str) -> bool:
    """Tell whether changes concern a namespace; if they concern none, whether `-n` named it."""
    return namespace in (_namespaces(entries) or {run.namespace})


def _namespaces(entries: Iterable[Entry]) -> set[str]:
    """Return the Kubernetes namespaces that these changes are in, or are made to."""
    addresses = (entry.record.address for entry in entries if entry.target_ref.provider == "k8s")
    return {
        each.scope or each.name
        for each in addresses
        if each.scope or each.kind in ("Namespace", "Project")
    }
