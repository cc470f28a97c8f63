"""Asks a server which kinds it offers."""

import asyncio
from collections.abc import Iterator

from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.providers.kubernetes.client.answers import ApiError, UnexpectedAnswerError
from kconsole.providers.kubernetes.client.rest import JSON, Client
from kconsole.providers.kubernetes.objects.gvk import APIResource, Catalog, is_built_in

_AGGREGATED = (
    f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,"
    f"{JSON};g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,{JSON}"
)


async def discover(client: Client) -> Catalog:
    """Read every served kind, by aggregated discovery where the server has it."""
    core, others = await asyncio.gather(
        client.get("/api", accept=_AGGREGATED), client.get("/apis", accept=_AGGREGATED)
    )
    if "items" not in others:
        return await _discover_one_by_one(client, others)
    if "items" not in core:
        raise UnexpectedAnswerError("a list of kinds")
    apis: list[APIResource] = []
    unreadable = []
    for group in (*core["items"], *others["items"]):
        name = dig(group, "metadata", "name", default="")
        for version in group.get("versions", ()):
            if version.get("freshness") == "Stale":
                unreadable.append(f"{name}/{version['version']}")
            apis += _aggregated_resources(name, version)
    return Catalog(apis, unreadable)


def _aggregated_resources(group: str, version: Body) -> Iterator[APIResource]:
    """Read the resources of one group version out of an aggregated discovery document."""
    for resource in version.get("resources", ()):
        if kind := dig(resource, "responseKind", "kind"):
            subresources = {each["subresource"] for each in resource.get("subresources", ())}
            yield APIResource(
                group,
                version["version"],
                kind,
                resource["resource"],
                namespaced=resource["scope"] == "Namespaced",
                # Only a custom resource without the subresource has `status` as ordinary content.
                has_status="status" in subresources or is_built_in(group),
                verbs=frozenset(resource.get("verbs") or ()),
                short_names=tuple(resource.get("shortNames") or ()),
                has_scale="scale" in subresources,
            )


async def _discover_one_by_one(client: Client, groups: Body) -> Catalog:
    """Ask each group version in turn, for a server or proxy that does not aggregate discovery."""
    if "groups" not in groups:
        raise TargetError(f"{client.context.server} is not a Kubernetes API server.")
    versions = [
        ("", "v1"),
        *((g["name"], v["version"]) for g in groups["groups"] for v in g["versions"]),
    ]
    unreadable = []

    async def read(group: str, version: str) -> list[APIResource]:
        """List one group version's resources. If that fails, note it as unreadable."""
        try:
            listed = await client.get(f"/apis/{group}/{version}" if group else f"/api/{version}")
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
                namespaced=resource["namespaced"],
                # Only a custom resource without the subresource has `status` as ordinary content.
                has_status=f"{name}/status" in resources or is_built_in(group),
                verbs=frozenset(resource.get("verbs") or ()),
                short_names=tuple(resource.get("shortNames") or ()),
                has_scale=f"{name}/scale" in resources,
            )
            for name, resource in resources.items()
            if "/" not in name
        ]

    found = await asyncio.gather(*(read(*each) for each in versions))
    return Catalog((api for apis in found for api in apis), unreadable)
