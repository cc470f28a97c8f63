"""Finds the objects that a controller's message blames, where no edge leads to them."""

import re
from collections.abc import Iterator

from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.graph import Break, Lack
from kconsole.providers.kubernetes.objects.relations import ObjectRef
from kconsole.providers.kubernetes.problems.index import SurveyIndex
from kconsole.providers.kubernetes.problems.placement import Demand
from kconsole.providers.kubernetes.problems.symptom import Symptom

_METRICS_API = ObjectRef(gvk.API_SERVICE, "", "v1beta1.metrics.k8s.io")
_QUOTA = re.compile(r"(?:exceeded|failed) quota: ([a-z0-9.-]+)[,:] *(.*)")
_WEBHOOK = re.compile(r'failed calling webhook "([^"]+)"')
_UNDISCOVERED_API = re.compile(r"([a-z0-9.-]+)/(v\d\w*): (?:stale GroupVersion|the server is)")
_NOT_FOUND = re.compile(r'\b(configmap|secret|serviceaccount|storageclass)\S* "([^"]+)" not found')
_NO_KEY = re.compile(r"couldn't find key (\S+) in (ConfigMap|Secret) \S+/(\S+)")
_REFUSED_PULL = re.compile(
    r"unauthori[sz]ed|authenticat|authoriz|denied|forbidden|credentials|\b40[13]\b", re.IGNORECASE
)
_KINDS = {
    kind.kind.lower(): kind
    for kind in (gvk.CONFIG_MAP, gvk.SECRET, gvk.SERVICE_ACCOUNT, gvk.STORAGE_CLASS)
}


def is_refused_pull(symptom: Symptom) -> bool:
    """Tell whether a registry refused a pull for want of credentials."""
    return _REFUSED_PULL.search(symptom.detail) is not None


def suspects_named(symptom: Symptom, index: SurveyIndex) -> Iterator[ObjectRef]:
    """Yield the webhooks, APIs and nodes whose own trouble would explain a symptom's message."""
    message = symptom.detail
    if webhook := _WEBHOOK.search(message):
        yield from index.configurations_of(webhook[1])
    for group, version in _UNDISCOVERED_API.findall(message):
        yield ObjectRef(gvk.API_SERVICE, "", f"{version}.{group}")
    if "pods.metrics.k8s.io" in message:
        yield _METRICS_API
    if isinstance(symptom.placement, Demand) and "taint" in message:
        yield from index.unwell_nodes_for(symptom.placement)


def breaks_named(symptom: Symptom, namespace: str, index: SurveyIndex) -> Iterator[Break]:
    """Yield what a message says is missing, if its kind could not be read to check that."""
    if missing := _NOT_FOUND.search(symptom.detail):
        kind = _KINDS[missing[1]]
        ref = ObjectRef(kind, "" if kind == gvk.STORAGE_CLASS else namespace, missing[2])
        if not index.graph.has_listed(kind, ref.namespace):
            yield Break(Lack.OBJECT, ref, f"{ref} does not exist")
    if keyless := _NO_KEY.search(symptom.detail):
        ref = ObjectRef(_KINDS[keyless[2].lower()], namespace, keyless[3])
        vertex = index.graph.vertices.get(ref)
        keys_are_unknown = vertex is not None and vertex.parts is None
        if keys_are_unknown or not index.graph.has_listed(ref.kind, namespace):
            yield Break(Lack.KEY, ref, f"{ref} has no key {keyless[1]}")


def shared_cause_named(
    symptom: Symptom, namespace: str, index: SurveyIndex
) -> tuple[ObjectRef, str] | None:
    """Return a cause with no symptom of its own, such as a full quota, and a message; or None."""
    if quota := _QUOTA.search(symptom.detail):
        ref = ObjectRef(gvk.RESOURCE_QUOTA, namespace, quota[1])
        return ref, f"{ref} refused the last try: {quota[2]}"
    is_missing = _METRICS_API not in index.summaries and index.graph.has_listed(gvk.API_SERVICE, "")
    if is_missing and "pods.metrics.k8s.io" in symptom.detail:
        return _METRICS_API, f"{_METRICS_API} does not exist, so there are no metrics of pods"
    if index.has_no_nodes and symptom.detail.startswith("no nodes available"):
        return ObjectRef(gvk.NODE, "", ""), "The cluster has no nodes"
    return None
