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

    Raise a KconsoleError if the only selected cluster cannot be read. Any other failure becomes a
    warning in the report. In a fleet, `report.on` labels each problem with its context.
    """

    async def check(target_ref: TargetRef) -> ProblemReport:
        """Check one cluster, one AWS account, or the IAM roles of one cluster's pods."""
        if target_ref.provider == _ROLES_PROVIDER:
            return (await _role_problems(targets, target_ref, namespace)).on(target_ref.context)
        scope = namespace if target_ref.provider == "k8s" else ""  # AWS has no namespaces.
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
        # The warning is about no one resource, so its target's name is left empty.
        return ProblemReport([not_checked(target="", what=f"roles of pods: {error}")])


class _Scan(NamedTuple):
    """What is being watched for problems."""

    scope: str
    light: bool
    targets: tuple[TargetRef, ...]


class ProblemTracker:
    """Runs the console's one scan for problems.

    While the user has the problems screen open, it is a full scan, which lingers a while after they
    leave. Otherwise it is a `light` background scan, to count the problems in the namespace of the
    resource list that is shown. A scope is a namespace, or empty for all.
    """

    def __init__(self, targets: Targets, *, counts: bool) -> None:
        """Start with no scan. `counts` allows background scans, which the user did not ask for."""
        self.listeners: list[Callable[[], None]] = []
        """Each is called when the report or the state of the scan changes."""
        self._targets = targets
        self._may_scan_unasked = counts
        self._scan: _Scan | None = None
        self._task: asyncio.Task[None] | None = None
        self._linger_timer: asyncio.TimerHandle | None = None
        self._reports: dict[TargetRef, ProblemReport] = {}
        self._unanswered: set[TargetRef] = set()
        self._shown_list_scope: str | None = None
        """The shown list's namespace (empty for all); None until a list has drawn its rows."""

    @property
    def is_checking(self) -> bool:
        """Tell whether a target has yet to answer. Until then, the last scan's report stands in."""
        return bool(self._unanswered)

    @property
    def is_too_large(self) -> bool:
        """Tell whether the background scan gave up on the one selected cluster for its size."""
        # Giving up is the only way in which a cluster answers and leaves no report.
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

    def scan_covers(self, scope: str) -> bool:
        """Tell whether the running scan is of this namespace, or the user's full scan of all."""
        if self._scan is None:
            return False
        is_full_scan_of_all = not self._scan.light and not self._scan.scope
        return self._scan.scope == scope or is_full_scan_of_all

    def leave_scope(self, new_scope: str) -> None:
        """Stop a scan that nobody is looking at, unless it covers the next list's namespace."""
        self._shown_list_scope = None  # Nothing is counted until the next list has drawn its rows.
        if self._scan and not self._is_full_scan_shown and not self.scan_covers(new_scope):
            self._stop()
            # The reports stand in until the next background scan answers, if there will be one.
            if not self._scans_unasked:
                self._reports.clear()
            self._notify()

    def count(self, scope: str) -> None:
        """Scan a list's namespace (`scope`) in the background, to count its problems, if allowed.

        That scan is `light`: it reads no custom kinds and no logs. It does not replace a scan that
        the user is looking at, or one that already covers the namespace.
        """
        self._shown_list_scope = scope  # Where to count once a full scan has ended.
        if self._scans_unasked and not self._is_full_scan_shown and not self.scan_covers(scope):
            self._start(_Scan(scope, light=True, targets=_clusters(self._targets)))

    def check(self, scope: str) -> None:
        """Start the user's full scan of a namespace (empty for all), in place of any other."""
        # If the user has come back to a scan that was about to end, it simply goes on.
        self._cancel_linger_timer()
        scan = _Scan(scope, light=False, targets=_all_in_use(self._targets))
        if scan != self._scan:
            self._start(scan)

    def release(self) -> None:
        """Note that the user has left the screen of the full scan, which they had asked for.

        The scan runs on a while, in case they come back. But it ends at once if it does not cover
        the shown list's namespace, so that a background scan can count there.
        """
        if self._is_full_scan_shown:
            loop = asyncio.get_running_loop()
            self._linger_timer = loop.call_later(_LINGER_SECONDS, self._end_full_scan)
            if self._shown_list_scope is not None and not self.scan_covers(self._shown_list_scope):
                self._end_full_scan()

    def reset(self) -> None:
        """Stop scanning, and forget the problems and the list's namespace, as for a new context."""
        self._stop()
        self._reports, self._shown_list_scope = {}, None
        self._notify()

    async def close(self) -> None:
        """Stop scanning, let no background scan start again, and wait until the watches end."""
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
        return self._scan is not None and not self._scan.light and self._linger_timer is None

    def _end_full_scan(self) -> None:
        """Stop the scan that the user asked for, and go back to counting in the background."""
        self._stop()
        if not self._scans_unasked:
            self._reports.clear()  # No background scan may run, so they would go stale.
        elif self._shown_list_scope is not None:  # A list is shown, and this is its namespace.
            self.count(self._shown_list_scope)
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
        self._cancel_linger_timer()
        if self._task:
            self._task.cancel()
        self._scan, self._task, self._unanswered = None, None, set()

    def _cancel_linger_timer(self) -> None:
        """Cancel the timer that would end a full scan which the user has left."""
        if self._linger_timer:
            self._linger_timer.cancel()
        self._linger_timer = None

    async def _run(self, scan: _Scan) -> None:
        """Watch all of a scan's targets side by side."""
        async with asyncio.TaskGroup() as group:
            for target_ref in scan.targets:
                group.create_task(self._follow(target_ref, scan))

    async def _follow(self, target_ref: TargetRef, scan: _Scan) -> None:
        """Keep one target's report current, trying again after a failure.

        IAM roles cannot be watched, and are polled for ever. A watch ends by itself only if the
        cluster is too large for a background (`light`) scan. Storing None then drops its report.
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
            # A bug ends every target's watch, so mark each as not checked. The check of roles is no
            # cluster or account of its own, and its report is just dropped.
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
    """Make a report whose one problem, tied to no resource, is that a target was not checked."""
    what = "the cluster" if target_ref.provider == "k8s" else "AWS"
    return ProblemReport([not_checked(target="", what=f"{what}: {cause}")])
