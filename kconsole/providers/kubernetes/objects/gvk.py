"""Names kinds by group, version and kind (GVK), and the API resources that serve them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple, Self
from urllib.parse import quote

from kconsole.model.body import Body, dig, fold_key
from kconsole.model.state import Address
from kconsole.model.value_class import value_class


class GroupKind(NamedTuple):
    """A kind in any of its versions. Every table of what is particular to a kind has this key."""

    group: str
    """Empty for the core group."""
    kind: str

    @classmethod
    def of(cls, obj: Body) -> Self:
        """Read it from an object, or from a reference that has `apiVersion` and `kind`."""
        return cls(str(obj.get("apiVersion", "")).rpartition("/")[0], str(obj.get("kind", "")))

    @classmethod
    def at(cls, address: Address) -> Self:
        """Return the group and kind of the object at an address."""
        return cls(address.group, address.kind)


CONFIG_MAP = GroupKind(group="", kind="ConfigMap")
EVENT = GroupKind(group="", kind="Event")
LIMIT_RANGE = GroupKind(group="", kind="LimitRange")
NAMESPACE = GroupKind(group="", kind="Namespace")
NODE = GroupKind(group="", kind="Node")
POD = GroupKind(group="", kind="Pod")
PV = GroupKind(group="", kind="PersistentVolume")
PVC = GroupKind(group="", kind="PersistentVolumeClaim")
REPLICATION_CONTROLLER = GroupKind(group="", kind="ReplicationController")
RESOURCE_QUOTA = GroupKind(group="", kind="ResourceQuota")
SECRET = GroupKind(group="", kind="Secret")
SERVICE = GroupKind(group="", kind="Service")
SERVICE_ACCOUNT = GroupKind(group="", kind="ServiceAccount")
MUTATING_WEBHOOKS = GroupKind("admissionregistration.k8s.io", "MutatingWebhookConfiguration")
ADMISSION_POLICY = GroupKind("admissionregistration.k8s.io", "ValidatingAdmissionPolicy")
VALIDATING_WEBHOOKS = GroupKind("admissionregistration.k8s.io", "ValidatingWebhookConfiguration")
CRD = GroupKind("apiextensions.k8s.io", "CustomResourceDefinition")
API_SERVICE = GroupKind("apiregistration.k8s.io", "APIService")
CONTROLLER_REVISION = GroupKind("apps", "ControllerRevision")
DAEMON_SET = GroupKind("apps", "DaemonSet")
DEPLOYMENT = GroupKind("apps", "Deployment")
REPLICA_SET = GroupKind("apps", "ReplicaSet")
STATEFUL_SET = GroupKind("apps", "StatefulSet")
HPA = GroupKind("autoscaling", "HorizontalPodAutoscaler")
CRON_JOB = GroupKind("batch", "CronJob")
JOB = GroupKind("batch", "Job")
GATEWAY = GroupKind("gateway.networking.k8s.io", "Gateway")
GATEWAY_ROUTES = tuple(
    GroupKind(GATEWAY.group, f"{protocol}Route")
    for protocol in ("HTTP", "GRPC", "TLS", "TCP", "UDP")
)
LEASE = GroupKind("coordination.k8s.io", "Lease")
CSR = GroupKind("certificates.k8s.io", "CertificateSigningRequest")
FLOW_SCHEMA = GroupKind("flowcontrol.apiserver.k8s.io", "FlowSchema")
PRIORITY_LEVEL = GroupKind("flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration")
INGRESS = GroupKind("networking.k8s.io", "Ingress")
INGRESS_CLASS = GroupKind("networking.k8s.io", "IngressClass")
NETWORK_POLICY = GroupKind("networking.k8s.io", "NetworkPolicy")
SERVICE_CIDR = GroupKind("networking.k8s.io", "ServiceCIDR")
RUNTIME_CLASS = GroupKind("node.k8s.io", "RuntimeClass")
PDB = GroupKind("policy", "PodDisruptionBudget")
CLUSTER_ROLE = GroupKind("rbac.authorization.k8s.io", "ClusterRole")
CLUSTER_ROLE_BINDING = GroupKind("rbac.authorization.k8s.io", "ClusterRoleBinding")
ROLE = GroupKind("rbac.authorization.k8s.io", "Role")
ROLE_BINDING = GroupKind("rbac.authorization.k8s.io", "RoleBinding")
RESOURCE_CLAIM = GroupKind("resource.k8s.io", "ResourceClaim")
PRIORITY_CLASS = GroupKind("scheduling.k8s.io", "PriorityClass")
STORAGE_CLASS = GroupKind("storage.k8s.io", "StorageClass")
VOLUME_ATTACHMENT = GroupKind("storage.k8s.io", "VolumeAttachment")
# OpenShift's.
DEPLOYMENT_CONFIG = GroupKind("apps.openshift.io", "DeploymentConfig")
PROJECT = GroupKind("project.openshift.io", "Project")
PROJECT_REQUEST = GroupKind("project.openshift.io", "ProjectRequest")

NAMESPACES = (NAMESPACE, PROJECT)
ROLES = (ROLE, CLUSTER_ROLE)
BINDINGS = (ROLE_BINDING, CLUSTER_ROLE_BINDING)
RBAC = (*ROLES, *BINDINGS)
CALLED_BY_THE_SERVER = (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, API_SERVICE)

_IDEM_GROUP_NAMES = {"": "core", ROLE.group: "rbac"}
_WORD_STARTS = re.compile(r"(?<=[A-Z])(?=[A-Z][a-z])|(?<=[a-z\d])(?=[A-Z])")
_BUILT_IN_GROUPS = re.compile(
    r"[^.]*|(admissionregistration|apiextensions|apiregistration|authentication|authorization"
    r"|certificates|coordination|discovery|events|flowcontrol\.apiserver|internal\.apiserver|metrics"
    r"|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io"
)
"""The suffix alone does not tell: many CRDs have it, such as those of sparkoperator.k8s.io."""


def snake_case(name: str) -> str:
    """Convert a name to snake case as the tool Idem does: `clusterIPs` gives `cluster_i_ps`."""
    return _WORD_STARTS.sub("_", name).replace("-", "_").lower()


def state_type(group: str, version: str, kind: str) -> str:
    """Return the Idem state type of a kind, such as k8s.apps.v1.deployment."""
    idem_group = _IDEM_GROUP_NAMES.get(group, group.replace(".", "_"))
    return f"k8s.{idem_group}.{version}.{snake_case(kind)}"


def is_built_in(group: str) -> bool:
    """Tell whether an API group is compiled into Kubernetes, and not added by a CRD."""
    return bool(_BUILT_IN_GROUPS.fullmatch(group))


@value_class()
class APIResource:
    """One kind in one version, as discovery describes it."""

    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool
    has_status: bool = True
    """False for a custom resource with no status subresource: its status is ordinary content."""
    verbs: frozenset[str] = frozenset()
    short_names: tuple[str, ...] = ()
    has_scale: bool = False

    @cached_property
    def group_kind(self) -> GroupKind:
        return GroupKind(self.group, self.kind)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @cached_property
    def state_type(self) -> str:
        """Return its Idem state type, such as k8s.apps.v1.deployment."""
        return state_type(self.group, self.version, self.kind)

    @property
    def root(self) -> str:
        """Return the URL path of its group and version."""
        return f"/apis/{self.api_version}" if self.group else f"/api/{self.version}"

    def path(self, namespace: str = "", name: str = "") -> str:
        """Return the URL path of one object, or of a list; with no namespace, of all of them."""
        scope = ["namespaces", namespace] if self.namespaced and namespace else []
        parts = [*scope, self.plural, *([name] if name else [])]
        return "/".join([self.root, *(quote(part, safe=":") for part in parts)])


METRICS_GROUP = "metrics.k8s.io"
POD_METRICS_API = APIResource(METRICS_GROUP, "v1beta1", "PodMetrics", "pods", namespaced=True)
NODE_METRICS_API = APIResource(METRICS_GROUP, "v1beta1", "NodeMetrics", "nodes", namespaced=False)

# Every server has these, so they need no discovery.
POD_API = APIResource("", "v1", POD.kind, "pods", namespaced=True)
EVENT_API = APIResource("", "v1", EVENT.kind, "events", namespaced=True)
SECRET_API = APIResource("", "v1", SECRET.kind, "secrets", namespaced=True)
CONFIG_MAP_API = APIResource("", "v1", CONFIG_MAP.kind, "configmaps", namespaced=True)
NAMESPACE_API = APIResource("", "v1", NAMESPACE.kind, "namespaces", namespaced=False)
LEASE_API = APIResource(LEASE.group, "v1", LEASE.kind, "leases", namespaced=True)
PVC_API = APIResource("", "v1", PVC.kind, "persistentvolumeclaims", namespaced=True)
PV_API = APIResource("", "v1", PV.kind, "persistentvolumes", namespaced=False)
REPLICA_SET_API = APIResource("apps", "v1", REPLICA_SET.kind, "replicasets", namespaced=True)
CONTROLLER_REVISION_API = APIResource(
    "apps", "v1", CONTROLLER_REVISION.kind, "controllerrevisions", namespaced=True
)
NODE_API = APIResource("", "v1", NODE.kind, "nodes", namespaced=False)
JOB_API = APIResource(JOB.group, "v1", JOB.kind, "jobs", namespaced=True)
PDB_API = APIResource(PDB.group, "v1", PDB.kind, "poddisruptionbudgets", namespaced=True)
CRD_API = APIResource(CRD.group, "v1", CRD.kind, "customresourcedefinitions", namespaced=False)
STORAGE_CLASS_API = APIResource(
    STORAGE_CLASS.group, "v1", STORAGE_CLASS.kind, "storageclasses", namespaced=False
)


def apis_defined_by(crd: Body) -> Iterator[APIResource]:
    """Yield each version that a CRD serves. The CRD may come from a file, and be ill-formed."""
    spec = crd.get("spec")
    versions = dig(spec, "versions")
    for version in versions if isinstance(versions, list) else ():
        if dig(version, "served"):
            yield APIResource(
                str(dig(spec, "group")),
                str(dig(version, "name")),
                str(dig(spec, "names", "kind")),
                str(dig(spec, "names", "plural")),
                namespaced=dig(spec, "scope") == "Namespaced",
                has_status=dig(version, "subresources", "status") is not None,
            )


class Catalog:
    """What discovery said at one moment. Each group's preferred version comes first."""

    def __init__(self, apis: Iterable[APIResource], unreadable: Iterable[str] = ()) -> None:
        self.apis = list(apis)
        self.unreadable = sorted(unreadable)
        """The API versions that are registered but do not answer."""
        self._by_kind: dict[str, list[APIResource]] = defaultdict(list)
        for api in self.apis:
            self._by_kind[fold_key(api.kind)].append(api)

    def named(self, kind: str) -> list[APIResource]:
        """Return the kinds of this name, in any letter case, from every group and version."""
        return self._by_kind.get(fold_key(kind), [])

    def find(self, kind: GroupKind, version: str = "") -> APIResource | None:
        """Return a kind in this version, or in its preferred one; None if it is not served."""
        in_group = (api for api in self.named(kind.kind) if api.group == kind.group)
        return next((api for api in in_group if version in ("", api.version)), None)

    def preferred(self) -> list[APIResource]:
        """Return each kind once, in its preferred version."""
        first: dict[GroupKind, APIResource] = {}
        for api in self.apis:
            first.setdefault(api.group_kind, api)
        return list(first.values())
