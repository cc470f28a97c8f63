"""Asks the server who the user is and what they may do. A review stores nothing."""

from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.kinds.rbac import Right, User, rights_in
from kconsole.providers.kubernetes.objects.fields import items

# A rules review must name a namespace. None can have this name, so only cluster-wide rules apply.
_IMPOSSIBLE_NAMESPACE = "no.namespace"


@value_class()
class Decision:
    """The answer to an access review."""

    allowed: bool
    reason: str
    """Where RBAC allows it, this names the first binding that does, and its role."""


class SelfReviews:
    """Sends each SelfSubject review once. Every method returns None if the server will not say."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._cache = SingleFlightCache()

    async def user(self) -> User | None:
        """Find out whom the server takes this client for."""
        info = dig(await self._review("authentication", "SelfSubjectReview", fields={}), "userInfo")
        if not info:
            return None
        arn = dig(info, "extra", "canonicalArn", 0) or dig(info, "extra", "arn", 0, default="")
        return User(info.get("username", ""), frozenset(info.get("groups", ())), arn)

    async def access(self, right: Right, namespace: str) -> Decision | None:
        """Ask whether the user has a right in a namespace, or with an empty one, everywhere."""
        resource, _, subresource = right.resource.partition("/")
        where = {"resource": resource, "subresource": subresource, "namespace": namespace}
        spec = {"resourceAttributes": right._asdict() | where}
        status = await self._review("authorization", "SelfSubjectAccessReview", {"spec": spec})
        return Decision(bool(status.get("allowed")), status.get("reason", "")) if status else None

    async def is_denied(self, right: Right, namespace: str) -> bool:
        """Tell whether the server says that the user lacks a right; False if it will not say."""
        decision = await self.access(right, namespace)
        return decision is not None and not decision.allowed

    async def rights(self, namespace: str) -> list[Right] | None:
        """List the user's rights in a namespace, or with none, cluster-wide. Some may repeat."""
        spec = {"namespace": namespace or _IMPOSSIBLE_NAMESPACE}
        status = await self._review("authorization", "SelfSubjectRulesReview", {"spec": spec})
        return list(rights_in(items(status, "resourceRules"))) if status else None

    async def _review(self, group: str, kind: str, fields: Body) -> Body:
        """Post a review and return its status; empty if that fails."""

        async def send() -> Body:
            version = f"{group}.k8s.io/v1"
            body = {"apiVersion": version, "kind": kind, **fields}
            try:
                path = f"/apis/{version}/{kind.lower()}s"
                response = await self._client.request("POST", path, body=body)
                return dict(dig(response.body(), "status", default={}))
            except TargetError:
                return {}

        return await self._cache.get((kind, repr(fields)), send)
