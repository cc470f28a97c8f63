"""The kinds that a server offers, and the names that they go by."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from kconsole.model.body import Body, dig, fold_key
from kconsole.model.errors import TargetError
from kconsole.providers.kubernetes.client.rest import JSON, ApiError, Client

_AGGREGATED = ",".join(
    [
        *(
            f"{JSON};g=apidiscovery.k8s.io;v={v};as=APIGroupDiscoveryList"
            for v in ("v2", "v2beta1")
        ),
        JSON,
    ]
)
_GROUP_SEGMENTS = {"": "core", "rbac.authorization.k8s.io": "rbac"}
_WORD_STARTS = re.compile(r"(?<=[A-Z])(?=[A-Z][a-z])|(?<=[a-z\d])(?=[A-Z])")
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
NAMESPACE = ("", "Namespace")
PVC = ("", "PersistentVolumeClaim")
_CUSTOM_K8S_GROUPS = re.compile(
    r"(gateway\.networking|.+\.storage|autoscaling|policy\.networking)\.k8s\.io"
)


def snake(name: str) -> str:
    """A name as Idem spells it, clusterIPs as cluster_i_ps included."""
    return _WORD_STARTS.sub("_", name).replace("-", "_").lower()


def state_type(group: str, version: str, kind: str) -> str:
    return f"k8s.{_GROUP_SEGMENTS.get(group, group.replace('.', '_'))}.{version}.{snake(kind)}"


def is_built_in(group: str) -> bool:
    return "." not in group or (
        group.endswith(".k8s.io") and not _CUSTOM_K8S_GROUPS.fullmatch(group)
    )


@dataclass(frozen=True)
class APIResource:
    """One kind in one version."""

    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool
    has_status: bool = True
    """False for a custom resource whose status is ordinary content."""
    verbs: frozenset[str] = frozenset()
    short_names: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str, str]:
        return self.group, self.kind

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @cached_property
    def type(self) -> str:
        return state_type(self.group, self.version, self.kind)

    @property
    def root(self) -> str:
        return f"/apis/{self.api_version}" if self.group else f"/api/{self.version}"

    def path(self, namespace: str = "", name: str = "") -> str:
        scope = ["namespaces", namespace] if self.namespaced and namespace else []
        parts = [*scope, self.plural, *([name] if name else [])]
        return "/".join([self.root, *(quote(part, safe=":") for part in parts)])


POD = APIResource("", "v1", "Pod", "pods", namespaced=True)
EVENT = APIResource("", "v1", "Event", "events", namespaced=True)


def defined_by(definition: Body) -> Iterator[APIResource]:
    """The versions that a CustomResourceDefinition would serve. It may be ill-formed."""
    spec = definition.get("spec")
    versions = dig(spec, "versions")
    for version in versions if isinstance(versions, list) else ():
        if dig(version, "served"):
            yield APIResource(
                str(dig(spec, "group")),
                str(dig(version, "name")),
                str(dig(spec, "names", "kind")),
                str(dig(spec, "names", "plural")),
                dig(spec, "scope") == "Namespaced",
                dig(version, "subresources", "status") is not None,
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
        """Every version of every group's kind of this name, in any spelling."""
        return self._by_kind.get(fold_key(kind), [])

    def find(self, group: str, kind: str, version: str = "") -> APIResource | None:
        found = (a for a in self.named(kind) if a.group == group and version in ("", a.version))
        return next(found, None)

    def preferred(self) -> list[APIResource]:
        first: dict[tuple[str, str], APIResource] = {}
        for api in self.apis:
            first.setdefault(api.key, api)
        return list(first.values())


async def discover(client: Client) -> Catalog:
    core, named = await asyncio.gather(
        *(client.get(p, accept=_AGGREGATED) for p in ("/api", "/apis"))
    )
    if "items" not in named:
        return await _discover_one_by_one(client, named)
    apis, unreadable = [], []
    for group in (*core.get("items", ()), *named["items"]):
        name = dig(group, "metadata", "name", default="")
        for version in group.get("versions", ()):
            if version.get("freshness") == "Stale":
                unreadable.append(f"{name}/{version['version']}")
            for resource in version.get("resources", ()):
                if kind := dig(resource, "responseKind", "kind"):
                    subresources = {s["subresource"] for s in resource.get("subresources", ())}
                    apis.append(
                        APIResource(
                            name,
                            version["version"],
                            kind,
                            resource["resource"],
                            resource["scope"] == "Namespaced",
                            "status" in subresources or is_built_in(name),
                            frozenset(resource.get("verbs") or ()),
                            tuple(resource.get("shortNames") or ()),
                        )
                    )
    return Catalog(apis, unreadable)


async def _discover_one_by_one(client: Client, groups: Body) -> Catalog:
    """For a server, or a proxy before it, that does not aggregate discovery."""
    if "groups" not in groups:
        raise TargetError(f"{client.context.server} is not a Kubernetes API server.")
    versions = [
        ("", "v1"),
        *((g["name"], v["version"]) for g in groups["groups"] for v in g["versions"]),
    ]
    unreadable = []

    async def read(group: str, version: str) -> list[APIResource]:
        try:
            listed = await client.get(APIResource(group, version, "", "", namespaced=False).root)
        except ApiError:
            unreadable.append(f"{group}/{version}")
            return []
        resources = {resource["name"]: resource for resource in listed.get("resources", ())}
        return [
            APIResource(
                group,
                version,
                resource["kind"],
                name,
                resource["namespaced"],
                f"{name}/status" in resources or is_built_in(group),
                frozenset(resource.get("verbs") or ()),
                tuple(resource.get("shortNames") or ()),
            )
            for name, resource in resources.items()
            if "/" not in name
        ]

    found = await asyncio.gather(*(read(*each) for each in versions))
    return Catalog((api for apis in found for api in apis), unreadable)
