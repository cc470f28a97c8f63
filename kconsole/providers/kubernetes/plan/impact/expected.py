"""Predicts, by convention, the objects that controllers will make for those in a plan."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from kconsole.model.body import Body, dig
from kconsole.model.unknown import UNKNOWN
from kconsole.providers.kubernetes.graph.edges import Edge, ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.graph.graph import Graph, Vertex
from kconsole.providers.kubernetes.graph.relations import refs_from
from kconsole.providers.kubernetes.kinds.stateful_sets import claim_templates
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items, pod_spec_path
from kconsole.providers.kubernetes.objects.gvk import is_built_in
from kconsole.providers.kubernetes.objects.selectors import required_labels

CONTROLLER_LABELS = re.compile(
    r"(statefulset|apps|batch)\.kubernetes\.io/|job-name|(pod-template|controller-revision)-hash"
)
"""Finds in a selector the labels that pods get from their controller, and no template has."""
_ASKS_FOR_CERTIFICATE = re.compile(r"cert-manager\.io/(cluster-)?issuer|kubernetes\.io/tls-acme")
_NAMES_A_SECRET = re.compile(r"secret-?name$", re.IGNORECASE)


class ExpectedObjects:
    """The Secrets, claims and pods that controllers will make, and so do not count as missing."""

    def __init__(self, objects: Iterable[Body]) -> None:
        """Collect what controllers will make for these objects.

        That is the Secrets that a Certificate or the like asks for, StatefulSets' claims (by name
        less the ordinal), and an operator's pods. Those get their custom object's name or labels,
        so that object is kept as if it were a pod, for selectors to match.
        """
        self._expected_secrets: set[ObjectRef] = set()
        self._claim_prefixes: set[tuple[str, str]] = set()
        self._custom_object_names: dict[str, set[str]] = defaultdict(set)
        self._custom_objects_as_pods = Graph()
        for obj in objects:
            ref = ObjectRef.of(obj)
            self._expected_secrets.update(
                ObjectRef(gvk.SECRET, ref.namespace, name) for name in _secrets_asked_for(obj)
            )
            for template in claim_templates(obj):
                self._claim_prefixes.add((ref.namespace, f"{template}-{ref.name}"))
            if _is_for_an_operator(obj):
                self._custom_object_names[ref.namespace].add(ref.name)
                if isinstance(labels := dig(obj, "metadata", "labels"), dict):
                    self._custom_objects_as_pods.add(Vertex(ref, pod_labels=labels))

    def covers(self, edge: Edge) -> bool:
        """Tell whether a controller will make a reference's target, so that it is not missing.

        One makes a StatefulSet's claims, the default ServiceAccount, an operator's pods, and a
        Secret that a Certificate or the like asks for. A target with a value that is unknown until
        the run gets the benefit of the doubt.
        """
        target = edge.target
        if UNKNOWN in f"{target} {edge.key_or_port}":
            return True
        if isinstance(target, Selector):
            return self._covers_pods(target)
        if target.kind == gvk.PVC:
            name_without_ordinal = target.name.rpartition("-")[0]
            return (target.namespace, name_without_ordinal) in self._claim_prefixes
        is_default_account = target.kind == gvk.SERVICE_ACCOUNT and target.name == "default"
        return is_default_account or target in self._expected_secrets

    def _covers_pods(self, selector: Selector) -> bool:
        """Tell whether a controller or an operator will probably make pods that match a selector.

        A controller adds labels that no template has, such as `job-name`. An operator copies its
        custom object's labels, or puts that object's name in a label with a prefix (`domain/key`).
        """
        names = self._custom_object_names[selector.namespace]
        return bool(
            CONTROLLER_LABELS.search(selector.labels)
            or self._custom_objects_as_pods.selected(selector)
            or any("/" in key and value in names for key, value in required_labels(selector.labels))
        )


def _is_for_an_operator(obj: Body) -> bool:
    """Tell whether an object is custom, and neither a workload nor part of the Gateway API."""
    group = ObjectRef.of(obj).kind.group
    return not (is_built_in(group) or group == gvk.GATEWAY.group or pod_spec_path(obj))


def _secrets_asked_for(obj: Body) -> Iterator[str]:
    """Yield the names of the Secrets that a controller will make for an object.

    That is an Ingress's TLS Secrets if it asks for a certificate, one that an annotation names, or
    that of a Certificate, an ExternalSecret, a SecretProviderClass or the like.
    """
    annotations = dig(obj, "metadata", "annotations")
    for key, value in annotations.items() if isinstance(annotations, dict) else ():
        if _ASKS_FOR_CERTIFICATE.fullmatch(str(key)):
            yield from (ref.name for ref in refs_from(obj, Verb.READS))
        elif _NAMES_A_SECRET.search(str(key)):
            yield str(value)
    if _is_for_an_operator(obj):
        spec = obj.get("spec")
        named = dig(spec, "secretName") or dig(spec, "target", "name")
        if named or "Secret" in str(obj.get("kind")):
            yield str(named or dig(obj, "metadata", "name"))
        for secret in items(spec, "secretObjects"):
            yield str(secret.get("secretName"))
