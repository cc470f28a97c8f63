"""Finds the pods at each end of a connection, and those of the proxies and the DNS between them."""

from collections.abc import Mapping, Sequence

from kconsole.model.body import Body, dig
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.answers.reading import Reader
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.graph.relations import pod_selector
from kconsole.providers.kubernetes.kinds.network_policy import Endpoint
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import has_finished, is_terminating, pod_spec_path


@value_class()
class PodGroup:
    """Some pods that are spoken of together."""

    name: str
    pods: Sequence[Body] | None
    """Those that run or are about to; None if they may not be listed."""
    pods_or_template: Sequence[Body] = ()
    """The pods, or without any, the workload whose template stands for them."""
    endpoints: Sequence[Endpoint] = ()
    """One for each of `pods_or_template`."""


async def pod_group_behind(reader: Reader, obj: Body) -> PodGroup:
    """Group a pod by itself, or the pods that a workload or a Service selects."""
    ref = ObjectRef.of(obj)
    pods: list[Body] | None = [obj] if ref.kind == gvk.POD else []
    if ref.kind != gvk.POD and (selector := pod_selector(obj)):
        pods = await reader.objects(gvk.POD, ref.namespace, labelSelector=selector)
    # Where no pod runs, the object's pod spec stands for its pods.
    template = [obj] if pod_spec_path(obj) else []
    return await pod_group_of(reader, str(reader.address(ref)), pods, template)


async def pod_group_of(
    reader: Reader, name: str, pods: list[Body] | None, template: Sequence[Body] = ()
) -> PodGroup:
    """Group the live ones among `pods`, each with what a NetworkPolicy can match on.

    `pods` is None if they may not be listed. Without live pods, the workload in `template` stands
    for them.
    """
    pods = pods and [pod for pod in pods if not (has_finished(pod) or is_terminating(pod))]
    pods_or_template = pods or template
    endpoints = [
        Endpoint.of(each, await namespace_labels(reader, ObjectRef.of(each).namespace))
        for each in pods_or_template
    ]
    return PodGroup(name, pods, pods_or_template, endpoints)


async def namespace_labels(reader: Reader, name: str) -> Mapping[str, str] | None:
    """Return a namespace's labels; None if it may not be read."""
    found = await reader.get_as_list(
        ObjectRef(gvk.NAMESPACE, namespace="", name=name), report_forbidden=False
    )
    return None if found is None else dig(found, 0, "metadata", "labels", default={})
