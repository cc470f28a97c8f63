"""Asks the targets that are in use what is wrong with them: once, or for as long as it is shown.

A fleet is several selected contexts. The check of pods' IAM roles needs both a cluster and AWS, and
so is listed as a target of its own, under a made-up provider.
"""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import NamedTuple

from kconsole.model.errors import KconsoleError
from kconsole.model.problem import ProblemReport, not_checked
from kconsole.model.state import TargetRef
from kconsole.tasks import keep_trying, start_task
from kconsole.workspace import identity
from kconsole.workspace.targets import Targets

_ONLY_CLUSTER = TargetRef()
_ROLES_PROVIDER = "identity"
"""Stands, among the providers, for what only a cluster and AWS together show."""
_ROLES_POLL_SECONDS = 60
_RETRY_SECONDS = 10
_LINGER_SECONDS = 120
"""How long a full check outlives its screen: people go back and forth between it and the lists."""


async def find_problems(targets: Targets, namespace: str) -> ProblemReport:
    """Check each selected cluster once, in one namespace or in all, and AWS if it is in use.

    Raise a KconsoleError if the one cluster cannot be read. In a fleet, the report says so.
    """

    async def check(target_ref: TargetRef) -> ProblemReport:
        """Check one cluster, one AWS account, or the IAM roles of one cluster's pods."""
        if target_ref.provider == _ROLES_PROVIDER:
            return (await _role_problems(targets, target_ref, namespace)).on(target_ref.context)
        scope = namespace if target_ref.provider == "k8s" else ""
        try:
            report = await (await targets.open(target_ref)).find_problems(scope)
        except KconsoleError as error:
            if target_ref == _ONLY_CLUSTER:
                raise
            report = _not_checked_report(target_ref, error)
        return report.on(_context_of(target_ref))

    reports = await asyncio.gather(*map(check, _all_in_use(targets)))
    # With AWS not in use, say of each EKS cluster that its pods' roles went unchecked.
    for context in () if targets.aws_in_use() else targets.each():
        if (one := targets.on(context)).eks_cluster():
            with suppress(KconsoleError):  # Nobody asked for this check, so it fails nothing.
                reports.append((await identity.unchecked_roles(one, namespace)).on(context))
    return ProblemReport.joined(reports)


async def _role_problems(targets: Targets, target_ref: TargetRef, scope: str) -> ProblemReport:
    """Check the IAM roles of a cluster's pods. A failure becomes a "not checked" warning."""
    try:
        return await identity.find_problems(targets.on(target_ref.context), scope)
    except KconsoleError as error:
        return ProblemReport([not_checked("", f"roles of pods: {error}")])


class _Scan(NamedTuple):
    """What is being watched for problems."""

    scope: str
    light: bool
    targets: tuple[TargetRef, ...]


class ProblemTracker:
    """Runs the console's one scan for problems.

    It is a full scan while the user asks for one, and otherwise a light one, to count them. A scope
    is a namespace, or empty for all.
    """

    def __init__(self, targets: Targets, *, counts: bool) -> None:
        """Without `counts`, no light scan runs in the background to count a list's problems."""
        self.listeners: list[Callable[[], None]] = []
        """Each is called when the report or the state of the scan changes."""
        self._targets = targets
        self._may_scan_unasked = counts
        self._scan: _Scan | None = None
        self._task: asyncio.Task[None] | None = None
        self._full_scan_timer: asyncio.TimerHandle | None = None
        self._reports: dict[TargetRef, ProblemReport] = {}
        self._unanswered: set[TargetRef] = set()
        self._list_scope: str | None = None
        """The scope to count in; None until a list has drawn its rows."""

    @property
    def is_checking(self) -> bool:
        """Tell whether a target has yet to answer. Until then, the last scan's report stands in."""
        return bool(self._unanswered)

    @property
    def is_too_large(self) -> bool:
        """Tell whether the light scan gave up on a cluster for its size, and left no report."""
        has_given_up = not (
            self.is_checking or self._targets.fleet or _ONLY_CLUSTER in self._reports
        )
        return bool(self._scan) and has_given_up

    @property
    def awaited_contexts(self) -> list[str]:
        """Return the contexts of a fleet that have yet to answer."""
        return sorted(set(map(_context_of, self._unanswered)) - {""})

    def report(self, scope: str) -> ProblemReport:
        """Return what is known of a namespace, or with an empty one, of everything."""
        return ProblemReport.joined(self._reports.values()).within(scope)

    def leave_scope(self, new_scope: str) -> None:
        """Stop a scan that nobody is looking at, unless it covers the next list's namespace."""
        self._list_scope = None
        if self._scan and not self._is_full_scan_shown and not self._scan_covers(new_scope):
            self._stop()
            if not self._scans_unasked:
                self._reports.clear()
            self._notify()

    def count(self, scope: str) -> None:
        """Start the light scan that counts the problems of a list's scope, where that is allowed.

        A full scan that is on the screen, or any scan that covers the scope, is left running.
        """
        self._list_scope = scope
        if self._scans_unasked and not self._is_full_scan_shown and not self._scan_covers(scope):
            self._start(_Scan(scope, light=True, targets=_clusters(self._targets)))

    def check(self, scope: str) -> None:
        """Run a scope's full scan in place of any other, until the user leaves its screen."""
        self._cancel_full_scan_timer()
        scan = _Scan(scope, light=False, targets=_all_in_use(self._targets))
        if scan != self._scan:
            self._start(scan)

    def release(self) -> None:
        """Note that the user has left the full scan's screen.

        The scan runs on a while, in case they come back; unless it does not cover the list that is
        shown, whose light scan then takes over at once.
        """
        if self._is_full_scan_shown:
            loop = asyncio.get_running_loop()
            self._full_scan_timer = loop.call_later(_LINGER_SECONDS, self._end_full_scan)
            if self._list_scope is not None and not self._scan_covers(self._list_scope):
                self._end_full_scan()

    def reset(self) -> None:
        """Stop scanning and forget every problem, as when the context changes."""
        self._stop()
        self._reports, self._list_scope = {}, None
        self._notify()

    async def close(self) -> None:
        """Stop scanning, and wait until the watches have ended."""
        task, self._may_scan_unasked = self._task, False
        self._stop()
        if task:
            await asyncio.wait([task])

    @property
    def _scans_unasked(self) -> bool:
        """Tell whether to scan unasked. With several clusters, that would take too many watches."""
        return self._may_scan_unasked and not self._targets.fleet

    @property
    def _is_full_scan_shown(self) -> bool:
        """Tell whether a full scan is running, and the user has not left its screen."""
        return self._scan is not None and not self._scan.light and self._full_scan_timer is None

    def _scan_covers(self, scope: str) -> bool:
        """Tell whether the running scan is of this scope, or a full one of all namespaces."""
        scan = self._scan
        return scan is not None and (scan.scope == scope or not (scan.light or scan.scope))

    def _end_full_scan(self) -> None:
        """Stop the full scan, and go back to the light one if problems are counted unasked."""
        self._stop()
        if not self._scans_unasked:
            self._reports.clear()
        elif self._list_scope is not None:
            self.count(self._list_scope)
        self._notify()

    def _start(self, scan: _Scan) -> None:
        """Start a scan in place of any other. Its targets' last reports stay until they answer."""
        self._stop()
        self._scan, self._unanswered = scan, set(scan.targets)
        self._reports = {
            ref: each for ref, each in self._reports.items() if ref in self._unanswered
        }
        self._task = start_task(self._run(scan), "the scan for problems")
        self._notify()

    def _stop(self) -> None:
        self._cancel_full_scan_timer()
        if self._task:
            self._task.cancel()
        self._scan, self._task, self._unanswered = None, None, set()

    def _cancel_full_scan_timer(self) -> None:
        """Cancel the timer that would end a full scan which the user has left."""
        if self._full_scan_timer:
            self._full_scan_timer.cancel()
        self._full_scan_timer = None

    async def _run(self, scan: _Scan) -> None:
        """Watch all of a scan's targets side by side."""
        async with asyncio.TaskGroup() as group:
            for target_ref in scan.targets:
                group.create_task(self._follow(target_ref, scan))

    async def _follow(self, target_ref: TargetRef, scan: _Scan) -> None:
        """Keep one target's report current, trying again after a failure.

        IAM roles cannot be watched, and are polled for ever. A watch that ends by itself has found
        the cluster too large for a light scan, and its report is dropped.
        """
        while target_ref.provider == _ROLES_PROVIDER:
            self._store(target_ref, await _role_problems(self._targets, target_ref, scan.scope))
            await asyncio.sleep(_ROLES_POLL_SECONDS)

        async def store_reports() -> None:
            target = await self._targets.open(target_ref)
            async with aclosing(target.watch_problems(scan.scope, light=scan.light)) as reports:
                async for report in reports:
                    self._store(target_ref, report.within(scan.scope))
            self._store(target_ref, report=None)

        def store_error(error: KconsoleError) -> None:
            self._store(target_ref, _not_checked_report(target_ref, error))

        try:
            await keep_trying(store_reports, store_error, _RETRY_SECONDS)
        except Exception:
            # This ends the other targets' watches too.
            for each in scan.targets:
                stopped = _not_checked_report(each, "the scan has stopped")
                self._store(each, None if each.provider == _ROLES_PROVIDER else stopped)
            raise

    def _store(self, target_ref: TargetRef, report: ProblemReport | None) -> None:
        """Keep a target's latest report, or with None drop it, and tell the listeners."""
        self._unanswered.discard(target_ref)
        if report is None:
            self._reports.pop(target_ref, None)
        else:
            self._reports[target_ref] = report.on(_context_of(target_ref))
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()


def _clusters(targets: Targets) -> tuple[TargetRef, ...]:
    """Return a reference to each selected cluster."""
    return tuple(TargetRef("k8s", context) for context in targets.each())


def _all_in_use(targets: Targets) -> tuple[TargetRef, ...]:
    """List what a full scan checks: the clusters, and if AWS is in use, it and the pods' roles."""
    accounts = targets.aws_in_use()
    identities = (TargetRef(_ROLES_PROVIDER, context) for context in targets.each() if accounts)
    return (*_clusters(targets), *accounts, *identities)


def _context_of(target_ref: TargetRef) -> str:
    """Return the context by which to label a target's problems; empty for AWS or a lone cluster."""
    return "" if target_ref.provider == "aws" else target_ref.context


def _not_checked_report(target_ref: TargetRef, cause: KconsoleError | str) -> ProblemReport:
    """Make the report of a target that could not be checked."""
    what = "the cluster" if target_ref.provider == "k8s" else "AWS"
    return ProblemReport([not_checked("", f"{what}: {cause}")])
