"""Reads the end of a failed hook's log, as plain text and without secrets.

A hook is a Job or a Pod that is run before or after an apply, as Helm's hooks are.
"""

import asyncio
from collections.abc import Collection, Iterator, Sequence

from kconsole.model.body import Body
from kconsole.model.change import Change
from kconsole.model.errors import TargetError
from kconsole.model.masking import values_at
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.relations import pod_selector
from kconsole.providers.kubernetes.kinds.secrets import own_values, with_data_only
from kconsole.providers.kubernetes.marks.hooks import runs_to_an_end
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import is_owned_by, uid_of
from kconsole.providers.kubernetes.objects.gvk import POD_API, GroupKind
from kconsole.providers.kubernetes.status.container import containers_with_status
from kconsole.providers.kubernetes.status.pod_log import (
    ContainerRun,
    masked_for_display,
    read_tail,
    secrets_of,
)

_TAIL_LINES = 20
_TIMEOUT_SECONDS = 10


async def failed_hook_log(cluster: Cluster, hook: Body, plan: Sequence[Change]) -> list[str]:
    """Return each failed container's last lines under a heading, or why they cannot be read.

    The newest pod with a failed or running container is used; with none, the result is empty. The
    secret values that the plan holds, or that the pod is given, are masked.
    """
    if not runs_to_an_end(hook):
        return []
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            for pod in await _newest_pods_first(cluster, hook):
                if runs := runs_to_blame(pod):
                    secrets = {*_secrets_in(plan), *await secrets_of(cluster, pod)}
                    return [
                        line
                        for run in runs
                        for line in await _quoted_log(cluster, pod, run, secrets)
                    ]
    except TargetError as error:
        return [f"Its log cannot be read: {error}"]
    except TimeoutError:
        return [f"Its log cannot be read: no answer in {_TIMEOUT_SECONDS} s"]
    return []


def runs_to_blame(pod: Body) -> list[ContainerRun]:
    """List a pod's containers that have failed; without any, those that are still running."""
    containers = containers_with_status(pod)
    # One that has been restarted since it failed has the failure in its `--previous` log.
    failed = [
        ContainerRun(container.name, is_previous=not container.has_ended)
        for container in containers
        if container.last_termination.get("exitCode")
    ]
    return failed or [ContainerRun(each.name) for each in containers if each.is_running]


async def _newest_pods_first(cluster: Cluster, hook: Body) -> list[Body]:
    """List a hook's own pods, the newest first. A hook that is a Pod has only itself."""
    namespace, name = hook["metadata"]["namespace"], hook["metadata"]["name"]
    if GroupKind.of(hook) == gvk.POD:
        pod = await cluster.client.find(POD_API.path(namespace, name))
        return [pod] if pod and uid_of(pod) == uid_of(hook) else []
    pods = await cluster.objects(POD_API, namespace, {"labelSelector": pod_selector(hook)})
    own = (pod for pod in pods if is_owned_by(pod, uid_of(hook)))
    return sorted(own, key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)


def _secrets_in(plan: Sequence[Change]) -> Iterator[str]:
    """Yield every secret value that a plan holds, so that a log can be masked."""
    for change in plan:
        state = change.state
        yield from change.secrets
        yield from values_at(change.secret_paths, change.before, change.after)
        # An unchanged Secret has no before and after, so decode the values in its manifest.
        yield from own_values(GroupKind.at(state.address), with_data_only(state.body))
        # The secret values from which its Helm chart was rendered.
        yield from state.chart.rendering.secrets if state.chart else ()


async def _quoted_log(
    cluster: Cluster, pod: Body, run: ContainerRun, secrets: Collection[str]
) -> list[str]:
    """Return a heading and the masked end of one container's log, or why it cannot be read."""
    name = pod["metadata"]["name"]
    whose = f"The log of container {run.name} in pod {name}"
    try:
        lines = await read_tail(cluster, pod, run, _TAIL_LINES)
    except TargetError as error:
        return [f"{whose} cannot be read: {error}"]
    shown = masked_for_display(lines, secrets)
    return [f"{whose} {'ends with:' if shown else 'is empty.'}", *(f"  {line}" for line in shown)]
