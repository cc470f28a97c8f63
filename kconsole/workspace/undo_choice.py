"""Picks the run that a plain undo reverses, and asks where that may not be the one meant.

The history also has attempts that never came to a run; their `aim` is where they meant to write. A
bare undo names no run. A rollout is the runs of one plan for several clusters or apps. A target's
label is its name, and its identity is the id of the cluster or account.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from kconsole.engine.history import History
from kconsole.engine.records import PastChange, PastRun
from kconsole.model.change import Note, NoteOrConsent
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.errors import InputError, NoTargetError, RefusedError
from kconsole.model.state import TargetRef
from kconsole.model.text import age_since, join_truncated
from kconsole.workspace.targets import Targets

_NOTHING_WRITTEN = {
    "refused": "was stopped before it wrote anything",
    "unchanged": "changed nothing",
}


async def default_runs(
    history: History, targets: Targets, provider: str, namespace: str, context: str
) -> tuple[list[PastRun], list[NoteOrConsent]]:
    """Choose what an undo that names no run reverses, and say why that may not be what is meant.

    That is the last run and, if it was part of a rollout, the rollout's other runs on the same
    targets or on the selected contexts (`fleet`). `provider`, `namespace` and `context` each narrow
    the choice, unless empty.
    """
    last = await last_run(history.runs(), targets.on(context), provider, namespace)
    doubts = notes_on_later_runs(last, history.runs(), namespace, targets.selection.context)
    if not last.rollout:
        return [history.run(last.id)], doubts
    labels = {*targets.fleet, *last.targets}
    return within(history.runs_of(last.rollout), labels, namespace), doubts


async def last_run(
    runs: Iterable[PastRun], targets: Targets, only_provider: str, namespace: str
) -> PastRun:
    """Find the latest run that wrote to the selected target, and to the namespace if one is given.

    A target's label is not enough, since a recreated cluster may reuse it, so its identity must
    match too. Raise RefusedError rather than skip a run whose record is too damaged to tell.
    `targets.fleet` has the selected contexts, if there are several.
    """
    reused_label = ""
    for run in (each for each in runs if not each.aim):  # One with just an `aim` never ran.
        entries = _possible_writes(run)
        written_to = {
            (entry.target_ref.provider, entry.target, entry.identity)
            for entry in entries
            if only_provider in ("", entry.target_ref.provider)
        }
        if namespace and not _touches(run, entries, namespace):
            written_to = set()
        for provider, label, identity in sorted(written_to, reverse=True):
            is_unselected_cluster = provider == "k8s" and label not in targets.fleet
            if targets.fleet and is_unselected_cluster:
                continue
            on_context = targets.on(label) if label in targets.fleet else targets
            # For AWS, the selected target may be in the EKS context's region or the default one.
            for target_ref in dict.fromkeys((on_context.browsed(provider), TargetRef(provider))):
                with suppress(NoTargetError):
                    selected = await on_context.open(target_ref)
                    if selected.label == label:
                        if await selected.identity() == identity:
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


def may_concern(run: PastRun, context: str, namespace: str) -> bool:
    """Tell whether a run was, or may have been, for a context and a namespace; empty means any.

    An attempt that stopped before it ran has only an `aim`: where it meant to write. If that names
    no namespace, or if the record is damaged, the run may have been for any.
    """
    if context and run.targets and context not in run.targets:
        return False
    namespaces = run.aim.namespaces if run.aim else _namespaces(run.entries)
    is_unknown = run.damage or (run.aim and not namespaces)
    return bool(not namespace or is_unknown or namespace in {*namespaces, run.namespace})


def within(runs: Iterable[PastRun], targets: set[str], namespace: str) -> list[PastRun]:
    """Keep the runs that wrote only to these targets, and to the namespace if one is given."""
    return [
        run
        for run in runs
        if targets.issuperset(run.targets)
        and (not namespace or _touches(run, _possible_writes(run), namespace))
    ]


def notes_on_later_runs(
    chosen: PastRun, runs: Iterable[PastRun], namespace: str, context: str
) -> list[NoteOrConsent]:
    """Ask for consent if there is a later run or attempt than the one chosen for a plain undo.

    The user may have meant that one. If it was plainly for another namespace, it is only mentioned.
    `runs` has the latest first. An automatic run is the undo that a failed run starts by itself.
    """
    if chosen.is_automatic:
        text = (
            "the last run has failed and undone itself, so there may be nothing to undo. To write "
            f"it again, name its undo: kconsole undo {chosen.id}"
        )
        return [Consent(ConsentKind.EARLIER_RUN, text)]
    notes: list[NoteOrConsent] = []
    for run in takewhile(lambda run: run.id != chosen.id, runs):
        if run.rollout and run.rollout == chosen.rollout:  # They are runs of one plan.
            continue
        # A bare undo that wrote nothing meant the same run as this undo does.
        is_same_undo = run.is_bare_undo and not run.written
        if not _may_share_target(run, chosen, context) or is_same_undo:
            continue
        later = f"the later run {run.id} ({run.title})"
        namespaces = set(run.aim.namespaces) if run.aim else _namespaces(run.entries)
        is_elsewhere = namespace and namespaces and namespace not in {*namespaces, run.namespace}
        if is_elsewhere:  # Only the latest such run is mentioned.
            notes = notes or [Note(f"{later} did not touch the namespace '{namespace}', and stays")]
            continue
        if not run.written:
            why = _NOTHING_WRITTEN.get(run.outcome, "wrote nothing")
        elif namespace and not _touches(run, run.written, namespace):
            why = f"wrote nothing in the namespace '{namespace}'"
        else:  # It wrote to the same cluster or account, but under another name.
            why = f"was made through '{join_truncated(run.targets)}'"
        text = f"{later} {why}, so there may be nothing to undo. "
        text += f"If you mean the earlier one, name it: kconsole undo {chosen.id}"
        return [Consent(ConsentKind.EARLIER_RUN, text)]
    return notes


def notes_on(run: PastRun, namespace: str) -> Iterator[NoteOrConsent]:
    """Say which run is undone; ask consent if its record is damaged or it wrote beyond `-n`."""
    yield Note(
        f"this undoes the run {run.id} ({run.title}), of {age_since(run.time.timestamp())} ago"
    )
    if run.damage:
        text = f"the record of run {run.id} is damaged ({run.damage}), so this may not undo it all"
        yield Consent(ConsentKind.DAMAGED_RECORD, text)
    elif not run.finished:
        yield Note(f"run {run.id} broke off, or is still under way", warning=True)
    if namespace and (others := sorted(_namespaces(run.written) - {namespace})):
        text = (
            f"a run is undone whole, and this one wrote outside the namespace '{namespace}': "
            f"to {join_truncated(others)}"
        )
        yield Consent(ConsentKind.OTHER_NAMESPACES, text)


def _may_share_target(run: PastRun, chosen: PastRun, context: str) -> bool:
    """Tell whether a run may have been for a target of `chosen`; `context` is the selected one."""
    if run.aim:  # It never ran, so all that is known is the names of the targets it meant.
        return not run.targets or not {*chosen.targets, context}.isdisjoint(run.targets)
    # An `identity` is the id of a cluster or account, whatever its context is called.
    identities = {entry.identity for entry in chosen.entries}
    return not identities.isdisjoint(entry.identity for entry in run.entries)


def _possible_writes(run: PastRun) -> Sequence[PastChange]:
    """Return the changes that a run wrote; if its record is damaged, all that it planned."""
    return run.entries if run.damage else run.written


def _touches(run: PastRun, entries: Iterable[PastChange], namespace: str) -> bool:
    """Tell whether any of a run's changes is in a namespace. If none has one, go by its `-n`."""
    return namespace in (_namespaces(entries) or {run.namespace})


def _namespaces(entries: Iterable[PastChange]) -> set[str]:
    """Return the namespaces that these changes are in; a Namespace counts as in itself."""
    addresses = (entry.record.address for entry in entries if entry.target_ref.provider == "k8s")
    return {
        each.scope or each.name
        for each in addresses
        if each.scope or each.kind in ("Namespace", "Project")
    }
