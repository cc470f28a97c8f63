"""Reads the few logs that a search for causes has asked for, within bounds."""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects.gvk import POD_API
from kconsole.providers.kubernetes.status.causes.log import Finding, find_cause
from kconsole.providers.kubernetes.status.pod_log import (
    ContainerRun,
    as_shown,
    read_tail,
    secrets_of,
)

MAX_LOGS = 20
"""For one report. The pods of a workload share one."""
_LINES = 300
"""A Java error with its causes often has over a hundred."""
_SECONDS = 3
"""For all of them together: a node that is down never answers."""
_AT_ONCE = 8
_FRESH_SECONDS = 30
_RECENT_SECONDS = 600
"""Of a pod that is well, only errors as new as this count."""


class LogRequest(NamedTuple):
    pod: ObjectRef
    run: ContainerRun | None
    """None for the first container of a pod that is well."""


_Key = tuple[ObjectRef, str]
"""A workload, and a container's name."""


class Logs:
    """What logs have said, by workload. Asking for one that is missing has it read next time."""

    def __init__(self) -> None:
        self.findings: dict[_Key, Finding] = {}
        self._read_at: dict[_Key, float] = {}
        self._asked: dict[_Key, LogRequest] = {}
        self._forbidden: set[str] = set()
        """The namespaces whose logs may not be read."""

    def of(self, workload: ObjectRef, request: LogRequest) -> Finding | None:
        """Return what a log of a workload's pod says; None if it has not been read."""
        key = workload, request.run.name if request.run else ""
        self._asked.setdefault(key, request)
        return self.findings.get(key)

    async def read_asked(self, cluster: Cluster) -> bool:
        """Read the logs that were asked for, and forget the others. Tell whether any has news."""
        asked, self._asked = self._asked, {}
        self._read_at = {key: at for key, at in self._read_at.items() if key in asked}
        before = self.findings = {key: f for key, f in self.findings.items() if key in asked}
        self.findings, stale_from = dict(before), time.monotonic() - _FRESH_SECONDS
        due = [key for key in asked if key not in self._read_at or self._read_at[key] < stale_from]
        due.sort(key=lambda key: (key in self._read_at, asked[key].run is None))
        slots = asyncio.Semaphore(_AT_ONCE)

        async def read(key: _Key, request: LogRequest) -> None:
            """Read one log when a slot is free, unless its namespace has forbidden that before."""
            async with slots:
                self._read_at[key] = time.monotonic()
                if request.pod.namespace not in self._forbidden:
                    await self._read(cluster, key, request)

        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS):
                await asyncio.gather(*(read(key, asked[key]) for key in due[:MAX_LOGS]))
        return self.findings != before

    async def _read(self, cluster: Cluster, key: _Key, request: LogRequest) -> None:
        """Read a log's end, and keep the masked line that best says why its program fails."""
        try:
            pod = await cluster.client.find(POD_API.path(request.pod.namespace, request.pod.name))
            if pod is None:
                return
            run = request.run or ContainerRun(pod["spec"]["containers"][0]["name"])
            lines = await read_tail(
                cluster, pod, run, _LINES, 0 if request.run else _RECENT_SECONDS
            )
            if lines:
                finding = await asyncio.to_thread(find_cause, lines)
                shown = as_shown([finding.line], await secrets_of(cluster, pod))
                self.findings[key] = finding._replace(line=" ".join(shown))
        except ForbiddenError:
            self._forbidden.add(request.pod.namespace)
        except TargetError:
            return  # The problem stands without its log.
