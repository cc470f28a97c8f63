"""Turns a scan's root causes into the problems that people and scripts read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from kconsole.model.problem import NOT_CHECKED, Affected, Problem, ProblemReport, Severity
from kconsole.model.state import Address
from kconsole.model.text import join_truncated, one_line, shortened
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.problems.fields_at_fault import fields_at_fault
from kconsole.providers.kubernetes.problems.fixes import FixFinder
from kconsole.providers.kubernetes.problems.index import ScanIndex
from kconsole.providers.kubernetes.problems.marked_values import ProblemMask
from kconsole.providers.kubernetes.problems.root_cause import find_root_causes
from kconsole.providers.kubernetes.problems.roots import Root, Urgency
from kconsole.providers.kubernetes.problems.scanned import ScannedObjects, Unread

_OLD_SECONDS = 24 * 3600
_MAX_EVIDENCE = 12
_MAX_MESSAGE = 400
_MAX_NAMED = 8
_MAX_EVIDENCE_LINE = 2000
_PASSWORD_IN_URL = re.compile(r"(://[^/:@\s]*:)[^@/\s]+@")
_KIND_NEEDED_TO_JUDGE = {gvk.SERVICE: gvk.POD, gvk.INGRESS: gvk.SERVICE, gvk.CRON_JOB: gvk.JOB}
"""For each of these kinds, the one without whose list nothing can be said of it."""


def report_on(scanned: ScannedObjects, target: str, now: float) -> ProblemReport:
    """List a scan's problems, the most pressing first, and what it could not check.

    `target` names the cluster. The scan is judged by the server's clock, which is `clock_offset`
    seconds ahead of ours.
    """
    index = ScanIndex(scanned, now + scanned.clock_offset)
    roots = [root for root in find_root_causes(index) if _concerns(root, scanned.namespace)]
    roots.sort(key=lambda root: _rank(root, index))
    fixes = FixFinder(index)
    problems = [_as_problem(root, target, scanned.clock_offset, index, fixes) for root in roots]
    # A listed kind counts as checked only if what it is judged by was too, as pods for a Service.
    checked = frozenset(
        (*kind, namespace)
        for kind, namespace in scanned.lists
        if kind not in _KIND_NEEDED_TO_JUDGE
        or (_KIND_NEEDED_TO_JUDGE[kind], namespace) in scanned.lists
    )
    return ProblemReport([*problems, *_not_checked(scanned, target)], checked)


def _rank(root: Root, index: ScanIndex) -> tuple[bool, int, bool, int, ObjectRef]:
    """Return a sort key: errors first, then what is down now, is new, or breaks most workloads."""
    is_old = 0 < root.since < index.now - _OLD_SECONDS
    workloads_affected = len({index.workload_or_self(ref) for ref in root.affected})
    return (
        root.severity is not Severity.ERROR,
        -root.urgency,
        is_old,
        -workloads_affected,
        root.subject,
    )


def _message(root: Root, index: ScanIndex) -> str:
    """Return a root cause's message, with "2 of 5 pods" where only some of a workload's fail."""
    # Pods that have finished, or are being deleted, are not in use.
    pods = [each for each in index.controlled_by(root.subject) if each.vertex.is_in_use]
    unwell = sum(each.ref in root.affected for each in pods if each.ref.kind == gvk.POD)
    if root.symptom is None or not 0 < unwell < len(pods):
        return root.message
    # A symptom's facts end its sentence, in brackets: "(container app, 4 restarts)".
    facts = ", ".join(filter(None, (f"{unwell} of {len(pods)} pods", root.symptom.facts)))
    return f"{root.subject} {replace(root.symptom, facts=facts).sentence}"


def _concerns(root: Root, namespace: str) -> bool:
    """Tell whether a cause, which may be a node or a class, touches the namespace asked about."""
    if not namespace or root.subject == ObjectRef(gvk.NAMESPACE, namespace="", name=namespace):
        return True
    return any(ref.namespace == namespace for ref in (root.subject, *root.affected))


def _as_problem(
    root: Root, target: str, clock_offset: float, index: ScanIndex, fixes: FixFinder
) -> Problem:
    """Turn a root cause into a problem, with text fit to show, times by our clock, and any fix."""
    mask = ProblemMask(root, index)

    def address(ref: ObjectRef) -> Address:
        return Address(target, *ref.kind, ref.namespace, mask.ref(ref).name)

    def shown(text: str, limit: int = _MAX_MESSAGE) -> str:
        return _presentable(mask.text(text), limit)

    # `distance` counts the references between it and the cause. An origin's symptom is the one that
    # the message tells. `index.summaries` has every object that the scan listed.
    affected = [
        Affected(address(ref), shown(text), distance, is_origin, exists=ref in index.summaries)
        for ref, (text, distance, is_origin) in root.affected.items()
    ]
    references = (
        f"{source} {edge.verb} {edge.target}{f' ({edge.key_or_port})' if edge.key_or_port else ''}"
        for source, edge in root.broken_edges
    )
    evidence = list(dict.fromkeys((*root.evidence, *references)))[:_MAX_EVIDENCE]
    # What is one typo away from a secret gives it away.
    is_typo_secret = index.has_marks and mask.covers(fixes.misspelt_word(root))
    fix = None if is_typo_secret else fixes.fix(root)
    return Problem(
        root.severity,
        _presentable(root.reason),
        shown(_message(root, index)),
        address(root.subject),
        tuple(sorted(affected, key=lambda each: (each.distance, each.address))),
        root.since - clock_offset if root.since else 0,
        tuple(shown(line, _MAX_EVIDENCE_LINE) for line in evidence),
        is_down=root.urgency is Urgency.DOWN,
        log=shown(root.log),
        subject_exists=root.subject in index.summaries or root.subject_is_seen,
        named_by=root.named_by and address(root.named_by),  # Where a broken reference is written.
        suggestion="" if is_typo_secret else fixes.suggestion(root),  # What it may have meant.
        fix=fix and replace(fix, description=mask.text(fix.description), target=target),
        fields=fields_at_fault(root),
    )


def _presentable(text: str, limit: int = _MAX_MESSAGE) -> str:
    """Make a controller's text one short line, with no control code and no password in a URL."""
    return shortened(_PASSWORD_IN_URL.sub(r"\1(hidden)@", one_line(text)), limit)


def _not_checked(scanned: ScannedObjects, target: str) -> Iterator[Problem]:
    """Yield one warning for each reason why something could not be read."""
    unreadable = dict(scanned.unreadable)
    # A namespace that may not exist is reported too, so that a typo does not look healthy.
    if doubt := _doubt_about_namespace(scanned):
        unreadable[str(ObjectRef(gvk.NAMESPACE, namespace="", name=scanned.namespace))] = Unread(
            doubt
        )
    by_reason: dict[str, list[str]] = defaultdict(list)
    for resource, unread in sorted(unreadable.items()):
        by_reason[unread.why].append(resource)
    for why, resources in sorted(by_reason.items()):
        # Only a few are named, so those in which an error could lie unseen go first.
        resources.sort(key=lambda name: not unreadable[name].may_hide_errors)
        named = join_truncated(sorted(resources[:_MAX_NAMED]) + resources[_MAX_NAMED:], _MAX_NAMED)
        yield Problem(
            Severity.WARNING,
            NOT_CHECKED,
            _presentable(f"Not checked, since {why}: {named}"),
            Address(target, "", "", "", ""),  # It is about no one object.
            evidence=tuple(sorted(resources)),
            subject_exists=False,
            may_hide_errors=unreadable[resources[0]].may_hide_errors,
        )


def _doubt_about_namespace(scanned: ScannedObjects) -> str:
    """Say why the namespace asked about may be a typo; empty if it is known to exist."""
    if not scanned.namespace:
        return ""
    if (namespaces := scanned.lists.get((gvk.NAMESPACE, ""))) is not None:
        exists = ObjectRef(gvk.NAMESPACE, namespace="", name=scanned.namespace) in namespaces
        return "" if exists else "it does not exist"
    # The lists of a missing namespace succeed, empty. A real one has at least a ServiceAccount.
    has_objects = any(found for (_, scope), found in scanned.lists.items() if scope)
    return "" if has_objects else "it shows no object, and so may not exist"
