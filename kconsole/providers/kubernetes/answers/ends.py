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
class End:
    """Some pods that are spoken of together."""

    name: str
    pods: Sequence[Body] | None
    """Those that run or are about to; None if they may not be listed."""
    specs: Sequence[Body] = ()
    """The pods, or without any, the workload whose template stands for them."""
    endpoints: Sequence[Endpoint] = ()
    """One for each of `specs`."""


async def end_behind(reader: Reader, obj: Body) -> End:
    """Find a pod itself, or the pods of a workload or of a Service."""
    ref = ObjectRef.of(obj)
    pods: list[Body] | None = [obj] if ref.kind == gvk.POD else []
    if ref.kind != gvk.POD and (selector := pod_selector(obj)):
        pods = await reader.objects(gvk.POD, ref.namespace, labelSelector=selector)
    template = [obj] if pod_spec_path(obj) else []
    return await end_of(reader, str(reader.address(ref)), pods, template)


async def end_of(
    reader: Reader, name: str, pods: list[Body] | None, template: Sequence[Body] = ()
) -> End:
    """Group the live ones among some pods as one end of a connection; with none, their template."""
    pods = pods and [pod for pod in pods if not (has_finished(pod) or is_terminating(pod))]
    specs = pods or template
    endpoints = [
        Endpoint.of(each, await namespace_labels(reader, ObjectRef.of(each).namespace))
        for each in specs
    ]
    return End(name, pods, specs, endpoints)


async def namespace_labels(reader: Reader, name: str) -> Mapping[str, str] | None:
    """Return a namespace's labels; None if it may not be read."""
    found = await reader.named(ObjectRef(gvk.NAMESPACE, "", name), needed=False)
    return None if found is None else dig(found, 0, "metadata", "labels", default={})
