"""Names the fields in which the fault behind a root cause is likely to lie."""

from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.graph.graph import EdgeFault
from kconsole.providers.kubernetes.problems.roots import Root
from kconsole.providers.kubernetes.status.symptom import Trouble

_BY_TROUBLE = {
    Trouble.PULL: ("image", "imagePullPolicy", "imagePullSecrets"),
    Trouble.MEMORY: ("memory",),
    Trouble.KILLED: ("livenessProbe", "startupProbe", "lifecycle", "ports"),
    Trouble.UNREADY: ("readinessProbe", "startupProbe", "ports"),
    Trouble.START: ("command", "securityContext", "volumes", "volumeMounts"),
    Trouble.UNSCHEDULED: ("schedulerName",),
    Trouble.UNSCHEDULABLE: (
        *("requests", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"),
    ),
    Trouble.EVICTED: ("ephemeral-storage", "sizeLimit"),
}
_BY_VERB = {
    Verb.READS: (
        *("configMap", "configMapRef", "configMapKeyRef"),
        *("secret", "secretRef", "secretKeyRef", "secretName"),
    ),
    Verb.PULLS_WITH: ("imagePullSecrets",),
    Verb.MOUNTS: ("claimName",),
    Verb.RUNS_AS: ("serviceAccountName",),
    Verb.SELECTS: ("selector",),
    Verb.TARGETS_PORT: ("targetPort", "ports"),
    Verb.ROUTES_TO: ("backend", "backendRefs", "defaultBackend", "ports"),
    Verb.HAS_CLASS: ("storageClassName", "ingressClassName", "priorityClassName"),
    Verb.GRANTS_TO: ("subjects",),
    Verb.SCALES: ("scaleTargetRef",),
}


def fields_at_fault(root: Root) -> tuple[str, ...]:
    """Name the manifest fields, keys and variables in which a root cause probably lies.

    They follow from the sort of its symptom (a failed pull points to `image`), from the sort of
    each broken reference and any missing key, and from the variable or key (`setting`) that holds a
    misspelt address. It is empty where any field could be to blame, as for a crash.
    """
    names = list(_BY_TROUBLE.get(root.symptom.trouble, ())) if root.symptom else []
    for _, edge in root.broken_edges:
        names += _BY_VERB.get(edge.verb, ())
        names += [edge.key_or_port] if root.reason == EdgeFault.KEY else []
    if root.misspelt_address:
        names.append(root.misspelt_address.setting)
    return tuple(dict.fromkeys(names))
