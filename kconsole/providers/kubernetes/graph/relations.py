"""Says what refers to what. Order, a plan's notes, diagnosis and export all read this one graph.

A function for each kind turns a body into edges. A body may come from a file and be ill-formed:
a reference that is not text is no edge.
"""

from collections.abc import Callable, Iterator

from kconsole.model.body import Body, FieldPath, dig
from kconsole.providers.kubernetes.graph.edges import Edge, ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import (
    containers,
    items,
    pod_spec_path,
    template_path,
)
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.objects.selectors import label_selector


def edges_from(obj: Body, *verbs: Verb, source: ObjectRef | None = None) -> list[Edge]:
    """Return an object's edges with any of these verbs, or all of them.

    Give `source` for a body that does not say which object it is.
    """
    source = source or ObjectRef.of(obj)
    rules = [_owners, _pod_template, *filter(None, [RELATIONS.get(source.kind)])]
    edges = (edge for rule in rules for edge in rule(obj, source))
    return [edge for edge in edges if not verbs or edge.verb in verbs]


def refs_from(obj: Body, *verbs: Verb) -> list[ObjectRef]:
    """Return the single objects that an object's edges with these verbs point at."""
    return [edge.target for edge in edges_from(obj, *verbs) if isinstance(edge.target, ObjectRef)]


def pod_selector(obj: Body) -> str:
    """Return the label selector of a workload's or a Service's pods; empty if it has none."""
    is_workload = template_path(obj) is not None
    edges = _selected_pods(obj, ObjectRef.of(obj)) if is_workload else edges_from(obj, Verb.SELECTS)
    targets = (edge.target for edge in edges)
    return next((target.labels for target in targets if isinstance(target, Selector)), "")


def controller_of(obj: Body) -> ObjectRef | None:
    """Return the owner that manages an object; None if it has none."""
    edges = (edge for edge in _owners(obj, ObjectRef.of(obj)) if edge.verb is Verb.CONTROLLED_BY)
    return next((edge.target for edge in edges if isinstance(edge.target, ObjectRef)), None)


def workload_of(pod: Body) -> ObjectRef:
    """Return the workload that made a pod, looking past a ReplicaSet; a bare pod is its own."""
    owner = controller_of(pod) or ObjectRef.of(pod)
    labels = dig(pod, "metadata", "labels", default={})
    if owner.kind == gvk.REPLICA_SET and (suffix := labels.get("pod-template-hash")):
        return ObjectRef(gvk.DEPLOYMENT, owner.namespace, owner.name.removesuffix(f"-{suffix}"))
    if owner.kind == gvk.REPLICATION_CONTROLLER and (name := labels.get("deploymentconfig")):
        return ObjectRef(gvk.DEPLOYMENT_CONFIG, owner.namespace, name)
    return owner


def _edge(
    verb: Verb,
    kind: GroupKind,
    namespace: object,
    name: object,
    *,
    key_or_port: object = None,
    optional: object = False,
    cluster_filled: FieldPath = (),
) -> Iterator[Edge]:
    """Yield the edge to one object, or nothing where the body names none.

    `optional` means that the source works without the target. `cluster_filled` is the field that
    holds the reference, given only if the cluster may fill it in, so that an export can drop it.
    """
    if name and isinstance(name, str) and isinstance(namespace, str):
        target = ObjectRef(kind, namespace, name)
        yield Edge(verb, target, str(key_or_port or ""), bool(optional), cluster_filled)


def _owners(obj: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow `ownerReferences`. They do not say if an owner is cluster-scoped, as a Node is."""
    for owner in items(obj, "metadata", "ownerReferences"):
        kind = GroupKind.of(owner)
        namespace = "" if kind == gvk.NODE else source.namespace
        verb = Verb.CONTROLLED_BY if owner.get("controller") else Verb.OWNED_BY
        yield from _edge(verb, kind, namespace, owner.get("name"))


def _pod_template(obj: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow what a pod spec names, in a Pod or in a workload of any kind, custom ones too."""
    path = pod_spec_path(obj)
    if path is None:
        return
    spec, namespace = dig(obj, *path), source.namespace
    account = dig(spec, "serviceAccountName") or "default"
    # Every namespace gets its default account, a moment after it is made.
    yield from _edge(
        Verb.RUNS_AS, gvk.SERVICE_ACCOUNT, namespace, account, optional=account == "default"
    )
    yield from _edge(
        Verb.HAS_CLASS, gvk.PRIORITY_CLASS, namespace="", name=dig(spec, "priorityClassName")
    )
    yield from _edge(
        Verb.HAS_CLASS, gvk.RUNTIME_CLASS, namespace="", name=dig(spec, "runtimeClassName")
    )
    for secret in items(spec, "imagePullSecrets"):
        yield from _edge(Verb.PULLS_WITH, gvk.SECRET, namespace, secret.get("name"), optional=True)
    for volume in items(spec, "volumes"):
        claim = dig(volume, "persistentVolumeClaim", "claimName")
        yield from _edge(Verb.MOUNTS, gvk.PVC, namespace, claim)
        for projection in (volume, *items(volume, "projected", "sources")):
            yield from _config_references(projection, namespace)
    for _, container in containers(obj):
        from_keys = [each["valueFrom"] for each in items(container, "env") if "valueFrom" in each]
        for holder in (*from_keys, *items(container, "envFrom")):
            yield from _config_references(holder, namespace)
    for claim in items(obj, "spec", "volumeClaimTemplates"):
        # A missing StorageClass counts against the claims, once they are made, not their template.
        yield from _class_and_volume(claim, optional=True)
    # A workload, unlike a bare pod, also selects its pods.
    if template_path(obj):
        yield from _selected_pods(obj, source)


_CONFIG_FIELDS = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), gvk.CONFIG_MAP),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), gvk.SECRET),
}


def _config_references(holder: object, namespace: str) -> Iterator[Edge]:
    """Follow a volume, a `valueFrom` or an `envFrom` entry to its ConfigMap or Secret."""
    for field, reference in holder.items() if isinstance(holder, dict) else ():
        if kind := _CONFIG_FIELDS.get(field):
            name = dig(reference, "name") or dig(reference, "secretName")
            # Kubernetes itself puts the root CA's ConfigMap into every namespace.
            optional = dig(reference, "optional") or name == "kube-root-ca.crt"
            # A volume lists its keys under `items`, whereas a `valueFrom` has one `key` itself.
            for key in (dig(each, "key") for each in items(reference, "items") or [reference]):
                yield from _edge(
                    Verb.READS, kind, namespace, name, key_or_port=key, optional=optional
                )


def _selected_pods(obj: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow an object's `spec.selector` to the pods in its namespace, if it has one."""
    if labels := label_selector(dig(obj, "spec", "selector")):
        yield Edge(Verb.SELECTS, Selector(gvk.POD, source.namespace, labels))


def _class_and_volume(
    claim: Body, cluster_filled: FieldPath = (), *, optional: bool
) -> Iterator[Edge]:
    """Follow a claim, or the template of one, to its StorageClass and its volume.

    `optional` says whether the class may be missing. `cluster_filled` is the field that names the
    volume, given only if the cluster may have filled it in.
    """
    name, volume = dig(claim, "spec", "storageClassName"), dig(claim, "spec", "volumeName")
    yield from _edge(Verb.HAS_CLASS, gvk.STORAGE_CLASS, namespace="", name=name, optional=optional)
    yield from _edge(Verb.BINDS, gvk.PV, namespace="", name=volume, cluster_filled=cluster_filled)


def _pod(pod: Body, _: ObjectRef) -> Iterator[Edge]:
    """Follow a pod to its node."""
    path = ("spec", "nodeName")
    node = dig(pod, *path)
    yield from _edge(Verb.RUNS_ON, gvk.NODE, namespace="", name=node, cluster_filled=path)


def _pvc(claim: Body, _: ObjectRef) -> Iterator[Edge]:
    """Follow a claim to its volume, and to its StorageClass, which it needs only to get one."""
    has_volume = bool(dig(claim, "spec", "volumeName"))
    yield from _class_and_volume(claim, cluster_filled=("spec", "volumeName"), optional=has_volume)


def _pv(volume: Body, _: ObjectRef) -> Iterator[Edge]:
    """Follow a volume to its StorageClass, and to the claim that it is reserved for."""
    path = ("spec", "claimRef")
    namespace, name = (dig(volume, *path, key) for key in ("namespace", "name"))
    yield from _class_and_volume(volume, optional=True)  # A volume works without its class.
    yield from _edge(Verb.RESERVED_FOR, gvk.PVC, namespace, name, cluster_filled=path)


def _secret(secret: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow a token Secret to its ServiceAccount."""
    account = dig(secret, "metadata", "annotations", "kubernetes.io/service-account.name")
    yield from _edge(Verb.TOKEN_FOR, gvk.SERVICE_ACCOUNT, source.namespace, account)


def _service_account(account: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow a ServiceAccount to its token Secrets and its image pull Secrets."""
    for secret in items(account, "secrets"):
        name = secret.get("name")
        yield from _edge(
            Verb.HAS_TOKEN, gvk.SECRET, source.namespace, name, cluster_filled=("secrets",)
        )
    for secret in items(account, "imagePullSecrets"):
        yield from _edge(Verb.USES, gvk.SECRET, source.namespace, secret.get("name"))


def _role_binding(binding: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow a binding to its role, and to the ServiceAccounts among its subjects."""
    name = dig(binding, "roleRef", "name")
    if dig(binding, "roleRef", "kind") == gvk.ROLE.kind:
        yield from _edge(Verb.GRANTS, gvk.ROLE, source.namespace, name)
    else:
        yield from _edge(Verb.GRANTS, gvk.CLUSTER_ROLE, namespace="", name=name)
    for subject in items(binding, "subjects"):
        if subject.get("kind") == gvk.SERVICE_ACCOUNT.kind:
            namespace = subject.get("namespace") or source.namespace
            yield from _edge(Verb.GRANTS_TO, gvk.SERVICE_ACCOUNT, namespace, subject.get("name"))


_SCALABLE = (gvk.DEPLOYMENT, gvk.STATEFUL_SET, gvk.REPLICA_SET, gvk.DEPLOYMENT_CONFIG)


def _autoscaler(autoscaler: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow a HorizontalPodAutoscaler to the workload that it scales."""
    target = dig(autoscaler, "spec", "scaleTargetRef")
    if isinstance(target, dict):
        kind = GroupKind.of(target)
        if kind.group in ("", "extensions"):  # Older manifests give no group, or the former one.
            kind = next((known for known in _SCALABLE if known.kind == kind.kind), kind)
        yield from _edge(Verb.SCALES, kind, source.namespace, target.get("name"))


def _service(service: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow a Service to its pods, and to each port that they must declare."""
    if dig(service, "spec", "type") == "ExternalName":
        return
    ports = items(service, "spec", "ports")
    for selects in _selected_pods(service, source):
        yield selects
        for port in ports:
            target = str(port.get("targetPort") or port.get("port") or "")
            # Pods must declare a named port. A number works undeclared, so it is expected of them
            # only if it is the Service's only port, which pods usually do declare.
            optional = target.isdecimal() and len(ports) > 1
            yield Edge(Verb.TARGETS_PORT, selects.target, target, optional)


def _ingress(ingress: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow an Ingress to its backend Services, its TLS Secrets and its class."""
    paths = (p for rule in items(ingress, "spec", "rules") for p in items(rule, "http", "paths"))
    for backend in (dig(ingress, "spec", "defaultBackend"), *(p.get("backend") for p in paths)):
        name, port = dig(backend, "service", "name"), dig(backend, "service", "port")
        key_or_port = dig(port, "number") or dig(port, "name")
        if key_or_port != "use-annotation":  # An action of the AWS Load Balancer Controller.
            yield from _edge(
                Verb.ROUTES_TO, gvk.SERVICE, source.namespace, name, key_or_port=key_or_port
            )
    for tls in items(ingress, "spec", "tls"):
        yield from _edge(Verb.READS, gvk.SECRET, source.namespace, tls.get("secretName"))
    yield from _edge(
        Verb.USES, gvk.INGRESS_CLASS, namespace="", name=dig(ingress, "spec", "ingressClassName")
    )


def _gateway(gateway: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow a Gateway to its listeners' certificates."""
    for listener in items(gateway, "spec", "listeners"):
        for certificate in items(listener, "tls", "certificateRefs"):
            yield from _gateway_reference(Verb.READS, certificate, gvk.SECRET, source)


def _gateway_route(route: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow a Gateway API route to its Gateways and its backends."""
    for parent in items(route, "spec", "parentRefs"):
        yield from _gateway_reference(Verb.ATTACHES_TO, parent, gvk.GATEWAY, source)
    for rule in items(route, "spec", "rules"):
        for backend in items(rule, "backendRefs"):
            yield from _gateway_reference(Verb.ROUTES_TO, backend, gvk.SERVICE, source)


def _gateway_reference(
    verb: Verb, reference: Body, default: GroupKind, source: ObjectRef
) -> Iterator[Edge]:
    """Follow a Gateway API reference, whose group, kind and namespace all have defaults."""
    group, kind = reference.get("group", default.group), reference.get("kind", default.kind)
    namespace, name = reference.get("namespace") or source.namespace, reference.get("name")
    port = reference.get("port") if verb is Verb.ROUTES_TO else None
    yield from _edge(verb, GroupKind(str(group), str(kind)), namespace, name, key_or_port=port)


def _service_backend(service: object) -> Iterator[Edge]:
    """Follow the `service` of a webhook or an APIService."""
    namespace, name, port = (dig(service, key) for key in ("namespace", "name", "port"))
    yield from _edge(Verb.ROUTES_TO, gvk.SERVICE, namespace, name, key_or_port=port or 443)


def _webhooks(configuration: Body, _: ObjectRef) -> Iterator[Edge]:
    """Follow a webhook configuration to the Services that it calls."""
    for webhook in items(configuration, "webhooks"):
        yield from _service_backend(dig(webhook, "clientConfig", "service"))


def _api_service(api_service: Body, _: ObjectRef) -> Iterator[Edge]:
    yield from _service_backend(dig(api_service, "spec", "service"))


def _quota(_: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow a ResourceQuota or a LimitRange to the pods of its namespace."""
    yield Edge(Verb.LIMITS, Selector(gvk.POD, source.namespace))


def _namespace(_: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow a namespace to everything in it."""
    yield Edge(Verb.CONTAINS, Selector(namespace=source.name))


def _crd(crd: Body, _: ObjectRef) -> Iterator[Edge]:
    """Follow a CRD to every object of the kind that it defines."""
    group, kind = dig(crd, "spec", "group"), dig(crd, "spec", "names", "kind")
    if isinstance(group, str) and isinstance(kind, str):
        yield Edge(Verb.DEFINES, Selector(GroupKind(group, kind)))


def _network_policy(policy: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow a NetworkPolicy to the pods that it applies to."""
    labels = label_selector(dig(policy, "spec", "podSelector"))
    yield Edge(Verb.ADMITS, Selector(gvk.POD, source.namespace, labels))


def _produced_secret(
    source: ObjectRef, name: object, issuer_or_store: object = None, default_kind: str = ""
) -> Iterator[Edge]:
    """Follow an operator's object to the Secret that it makes, and to its issuer or store."""
    yield from _edge(Verb.PRODUCES, gvk.SECRET, source.namespace, name or source.name)
    kind = str(dig(issuer_or_store, "kind") or default_kind)
    group = str(dig(issuer_or_store, "group") or source.kind.group)
    namespace = "" if "Cluster" in kind else source.namespace  # As for a ClusterIssuer.
    yield from _edge(Verb.DRAWS_ON, GroupKind(group, kind), namespace, dig(issuer_or_store, "name"))


def _certificate(obj: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow a cert-manager Certificate to its Secret and its issuer."""
    name, issuer = (dig(obj, "spec", field) for field in ("secretName", "issuerRef"))
    return _produced_secret(source, name, issuer, default_kind="Issuer")


def _external_secret(obj: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow an ExternalSecret to the Secret that it makes, and to its store."""
    name, store = dig(obj, "spec", "target", "name"), dig(obj, "spec", "secretStoreRef")
    return _produced_secret(source, name, store, default_kind="SecretStore")


def _sealed_secret(_: Body, source: ObjectRef) -> Iterator[Edge]:
    """Follow a SealedSecret to the Secret of the same name."""
    return _produced_secret(source, source.name)


RELATIONS: dict[GroupKind, Callable[[Body, ObjectRef], Iterator[Edge]]] = {
    gvk.POD: _pod,
    gvk.SERVICE: _service,
    gvk.INGRESS: _ingress,
    gvk.GATEWAY: _gateway,
    **dict.fromkeys(gvk.GATEWAY_ROUTES, _gateway_route),
    gvk.PDB: _selected_pods,
    gvk.PVC: _pvc,
    gvk.PV: _pv,
    gvk.SECRET: _secret,
    gvk.SERVICE_ACCOUNT: _service_account,
    gvk.ROLE_BINDING: _role_binding,
    gvk.CLUSTER_ROLE_BINDING: _role_binding,
    gvk.HPA: _autoscaler,
    gvk.MUTATING_WEBHOOKS: _webhooks,
    gvk.VALIDATING_WEBHOOKS: _webhooks,
    gvk.API_SERVICE: _api_service,
    gvk.RESOURCE_QUOTA: _quota,
    gvk.LIMIT_RANGE: _quota,
    gvk.NAMESPACE: _namespace,
    gvk.PROJECT: _namespace,
    gvk.CRD: _crd,
    gvk.NETWORK_POLICY: _network_policy,
    GroupKind("cert-manager.io", "Certificate"): _certificate,
    GroupKind("external-secrets.io", "ExternalSecret"): _external_secret,
    GroupKind("bitnami.com", "SealedSecret"): _sealed_secret,
}
"""The edges of each kind, beyond its owners and its pod template, which any kind may have."""
