"""Reads the few logs that a search for causes has asked for, within bounds."""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects.gvk import POD_API
from kconsole.providers.kubernetes.status.causes.log import LogFinding, find_cause
from kconsole.providers.kubernetes.status.pod_log import (
    ContainerRun,
    masked_for_display,
    read_tail,
    secrets_of,
)

MAX_LOGS = 20
"""For one report. The pods of a workload share one."""
_LINES = 300
"""A Java error with its causes often has over a hundred."""
_TIMEOUT_SECONDS = 3
"""For all of them together: a node that is down never answers."""
_READS_AT_ONCE = 8
_FRESH_SECONDS = 30
_RECENT_SECONDS = 600
"""Of a pod that is well, only errors as new as this count."""


class LogRequest(NamedTuple):
    pod: ObjectRef
    run: ContainerRun | None
    """None for the first container of a pod that is well."""


_WorkloadAndContainer = tuple[ObjectRef, str]
"""A workload, and a container's name."""


class Logs:
    """What pods' logs have said about their failures, by workload and container name.

    A search for causes cannot wait for I/O. So it requests logs, and the next search finds them
    read. A finding is the line of a log that best says why its program fails.
    """

    def __init__(self) -> None:
        self.findings: dict[_WorkloadAndContainer, LogFinding] = {}
        self._read_at: dict[_WorkloadAndContainer, float] = {}
        self._requested: dict[_WorkloadAndContainer, LogRequest] = {}
        self._forbidden_namespaces: set[str] = set()

    def request(self, workload: ObjectRef, request: LogRequest) -> LogFinding | None:
        """Queue a pod's log to be read later, and return the last finding in it; None if none."""
        # A workload's pods share one read for each container. A healthy pod's request has no `run`,
        # and so names no container.
        key = workload, request.run.name if request.run else ""
        self._requested.setdefault(key, request)
        return self.findings.get(key)

    async def read_requested(self, cluster: Cluster) -> bool:
        """Read up to MAX_LOGS requested logs that are unread or stale, for as long as time allows.

        Forget those not requested since the last call. Return whether any finding has changed.
        """
        asked, self._requested = self._requested, {}
        self._read_at = {key: at for key, at in self._read_at.items() if key in asked}
        self.findings = {key: found for key, found in self.findings.items() if key in asked}
        findings_before = dict(self.findings)
        stale_from = time.monotonic() - _FRESH_SECONDS
        due = [key for key in asked if key not in self._read_at or self._read_at[key] < stale_from]
        # Unread logs go first, and then failing containers: only a healthy pod's has no `run`.
        due.sort(key=lambda key: (key in self._read_at, asked[key].run is None))
        slots = asyncio.Semaphore(_READS_AT_ONCE)

        async def read(key: _WorkloadAndContainer, request: LogRequest) -> None:
            """Read one log when a slot is free, unless its namespace has forbidden that before."""
            async with slots:
                self._read_at[key] = time.monotonic()
                if request.pod.namespace not in self._forbidden_namespaces:
                    await self._read(cluster, key, request)

        with suppress(TimeoutError):
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await asyncio.gather(*(read(key, asked[key]) for key in due[:MAX_LOGS]))
        return self.findings != findings_before

    async def _read(
        self, cluster: Cluster, key: _WorkloadAndContainer, request: LogRequest
    ) -> None:
        """Read a log's end, and keep the masked line that best says why its program fails."""
        try:
            pod = await cluster.client.find(POD_API.path(request.pod.namespace, request.pod.name))
            if pod is None:
                return
            # `run` names a failing container's present or previous run, read with no limit on age
            # (`seconds=0`). A healthy pod has none: read the recent lines of its first container.
            run = request.run or ContainerRun(pod["spec"]["containers"][0]["name"])
            lines = await read_tail(
                cluster, pod, run, _LINES, seconds=0 if request.run else _RECENT_SECONDS
            )
            if lines:
                finding = await asyncio.to_thread(find_cause, lines)
                shown = masked_for_display([finding.line], await secrets_of(cluster, pod))
                self.findings[key] = finding._replace(line=" ".join(shown))
            else:
                self.findings.pop(key, None)  # A program that has recovered may log nothing more.
        except ForbiddenError:
            self._forbidden_namespaces.add(request.pod.namespace)
        except TargetError:
            return  # The problem stands without its log.
