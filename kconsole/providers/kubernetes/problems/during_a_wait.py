"""Explains why a wait for an object to become ready is stuck, as `kconsole problems` would."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from kconsole.model.errors import TargetError
from kconsole.model.health import Health, Readiness
from kconsole.model.problem import ProblemReport, Severity
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.problems.scan import Scanner
from kconsole.tasks import start_task

_RESCAN_SECONDS = 10
"""Between two scans of a namespace, however many waits are stuck there."""


class RootCauses:
    """Scans the namespaces of stuck waits in the background, so that no wait is held up."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._reports: dict[str, tuple[float, ProblemReport]] = {}
        """By namespace, the monotonic time of the last scan and its report."""
        self._scans: dict[str, asyncio.Task[None]] = {}

    def add_to(self, health: Health, address: Address) -> Health:
        """Add to the health of the object at `address` its root cause and log line, if known yet.

        A health that already suggests a fix is left as it is. `health.cause` is the resource to
        look at, such as a pod that cannot start. Where the object is itself the root cause (the
        problem's `subject`), the scan's diagnosis replaces a message of mere progress.
        """
        problems = self._report_and_rescan(address.scope).about(health.cause or address)
        problem = next((each for each in problems if each.severity is Severity.ERROR), None)
        if problem is None or health.suggested_fix:
            return health
        message = health.message
        if problem.subject != address:
            message = f"{message.rstrip('.')}. Root cause: {problem.message}"
        elif health.cause and health.readiness is Readiness.PROGRESSING:
            whose = "" if health.cause == address else f"pod {health.cause.name}: "
            message = f"{whose}{problem.reason}: {problem.cause}"
        return replace(health, message=f"{message}. Log: {problem.log}" if problem.log else message)

    async def close(self) -> None:
        for scan in self._scans.values():
            scan.cancel()
        await asyncio.gather(*self._scans.values(), return_exceptions=True)

    def _report_and_rescan(self, namespace: str) -> ProblemReport:
        """Return the last report unless it is old, and start the next scan if that is due."""
        made_at, report = self._reports.get(namespace, (None, ProblemReport()))
        age = time.monotonic() - made_at if made_at else _RESCAN_SECONDS
        is_scanning = namespace in self._scans and not self._scans[namespace].done()
        if age >= _RESCAN_SECONDS and not is_scanning:
            self._scans[namespace] = start_task(self._scan(namespace), "the search for a cause")
        return report if age < 2 * _RESCAN_SECONDS else ProblemReport()

    async def _scan(self, namespace: str) -> None:
        """Scan a namespace, and keep the report and its time. A failure gives an empty report."""
        report = ProblemReport()
        with suppress(TargetError):
            report = await Scanner(self._cluster, namespace).scan_if_small()
        self._reports[namespace] = time.monotonic(), report
