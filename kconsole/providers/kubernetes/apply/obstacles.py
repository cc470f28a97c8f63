"""Works out why the server refused a write, and which other planned changes would cure that."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from kconsole.model.body import Body, Step, dig, leaves
from kconsole.model.change import Action, Change, Obstacle
from kconsole.model.errors import TargetError
from kconsole.model.health import Readiness
from kconsole.model.quantity import parse_quantity
from kconsole.model.state import State
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.apply import rejections
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb, ref_of
from kconsole.providers.kubernetes.graph.relations import edges_from
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items, template_path
from kconsole.providers.kubernetes.objects.gvk import GroupKind, is_built_in
from kconsole.providers.kubernetes.scheduling.quota import quota_usage

_WEBHOOK_KINDS = (gvk.MUTATING_WEBHOOKS, gvk.VALIDATING_WEBHOOKS)
_POLICY_BINDING = GroupKind(gvk.ADMISSION_POLICY.group, "ValidatingAdmissionPolicyBinding")
_POD_SECURITY_LABEL = "pod-security.kubernetes.io/enforce"
_POD_SECURITY_LEVELS = {"baseline": 1, "restricted": 2}

_WEBHOOK_NAME = re.compile(r'(?:calling|admission) webhook "([^"]+)"')
_SERVICE_URL = re.compile(r'https://(?P<name>[^./"]+)\.(?P<namespace>[^./"]+)\.svc\b')
_POLICY_DENIAL = re.compile(r"ValidatingAdmissionPolicy '([^']+)'(?: with binding '([^']+)')?")
_QUOTA_NAME = re.compile(r"(?:exceeded|failed|status unknown for) quota: ([^,: ]+)")
_QUOTA_AMOUNTS = re.compile(r"requested: (\S+), used: (\S+), limited: (\S+)")
_LIMIT_RANGE_DENIAL = re.compile(
    r"usage per (Container|Pod|PersistentVolumeClaim)|limit to request ratio"
    r"|must be less than or equal to \S+ limit|failed quota: \S+ must specify"
)
_REFUSAL_PREFIX = re.compile(
    r'^\S+ "[^"]*" is (forbidden|invalid): |^admission webhook "[^"]*" denied'
)

_SETTLE_SECONDS = 5
"""Admission and RBAC read from caches, which lag behind a write."""
_QUOTA_SETTLE_SECONDS = 30
"""A quota is enforced by its status, which a controller has to update first."""


@value_class()
class Refusal:
    """The server's refusal of a state's write, with the live objects that it names."""

    state: State
    error: ApiError
    enforcers: tuple[Body, ...] = ()
    """The webhook's entry in its configuration; or the specs of the policy and its binding."""
    service: Body | None = None
    """The Service behind the webhook."""

    def obstacle(self) -> Obstacle:
        """Build the test of which other changes remove this refusal's cause.

        The result also says how long the refusal may outlast such a change. That is without limit
        for a webhook that is down, since it may still be starting.
        """
        lag_seconds: float = _SETTLE_SECONDS
        if rejections.is_webhook_down(self.error):
            lag_seconds = math.inf
        elif _QUOTA_NAME.search(str(self.error)):
            lag_seconds = _QUOTA_SETTLE_SECONDS
        cure_tests = list(_cure_tests_for(self.error))
        return Obstacle(lambda change: any(test(self, change) for test in cure_tests), lag_seconds)


class QuotaExcess(NamedTuple):
    """One resource of which a write asks for more than its quota has left."""

    resource: str
    requested: Decimal
    used: Decimal
    limit: Decimal


async def find_obstacle(cluster: Cluster, state: State, error: ApiError) -> Obstacle:
    """Build, from the server's refusal of a write, a test of which other changes would cure it.

    The webhook and its Service, or the admission policy and its binding, that the refusal names are
    read for that, where the user may.
    """
    enforcers: list[Body] = []
    service = None
    with suppress(TargetError):
        if webhook := _WEBHOOK_NAME.search(str(error)):
            for kind in _WEBHOOK_KINDS:
                api = await cluster.api(kind)
                for configuration in await cluster.objects(api, "") if api else ():
                    enforcers += _webhooks_named(configuration, webhook[1])
        elif policy := _POLICY_DENIAL.search(str(error)):
            for kind, name in zip(
                (gvk.ADMISSION_POLICY, _POLICY_BINDING), policy.groups(), strict=True
            ):
                body = (
                    await _read(cluster, ObjectRef(kind, namespace="", name=name)) if name else None
                )
                enforcers.append(dig(body, "spec", default={}))
    with suppress(TargetError):
        if ref := _webhook_service(Refusal(state, error, tuple(enforcers))):
            service = await _read(cluster, ref)
    return Refusal(state, error, tuple(enforcers), service).obstacle()


def quota_excesses(error: ApiError) -> list[QuotaExcess]:
    """Parse the amounts in an "exceeded quota" refusal; empty for any other error."""
    match = _QUOTA_AMOUNTS.search(str(error))
    # A webhook's or policy's denial may be worded like a quota's, and does not count.
    if match is None or rejections.is_from_admission_rule(error):
        return []
    requested, used, limited = (
        {
            name: parse_quantity(amount) or Decimal(0)
            for name, _, amount in (pair.partition("=") for pair in group.split(","))
        }
        for group in match.groups()
    )
    zero = Decimal(0)
    return [
        QuotaExcess(name, amount, used.get(name, zero), limited.get(name, zero))
        for name, amount in requested.items()
    ]


async def _read(cluster: Cluster, ref: ObjectRef) -> Body | None:
    """Get an object; None if it does not exist, or its kind is not served."""
    api = await cluster.api(ref.kind)
    return await cluster.client.find(api.path(ref.namespace, ref.name)) if api else None


def _cure_tests_for(error: ApiError) -> Iterator[Callable[[Refusal, Change], bool]]:
    """Yield the tests of whether another change would remove the cause of this sort of refusal."""
    message = str(error)
    if rejections.is_webhook_down(error):
        yield from (_changes_webhook, _changes_backend, _relabels_namespace, _changes_definition)
    elif _WEBHOOK_NAME.search(message):
        yield from (_changes_webhook, _changes_backend, _relabels_namespace, _is_named_in_refusal)
    elif _POLICY_DENIAL.search(message):
        yield from (_changes_policy, _relabels_namespace)
    elif rejections.is_rbac_denial(error):
        yield _may_grant_rights
    elif rejections.is_missing_namespace(error):
        yield _creates_namespace
    elif 'serviceaccount "default" not found' in message:
        yield from (_creates_namespace, _is_named_in_refusal)
    elif "violates PodSecurity" in message:
        yield _relaxes_pod_security
    elif _QUOTA_NAME.search(message) or _LIMIT_RANGE_DENIAL.search(message):
        yield from (_raises_quota, _frees_quota, _changes_limit_range)
    elif "already allocated" in message:
        yield _frees_allocation
    elif "must support resize" in message:
        yield _allows_expansion
    else:
        if error.code in (403, 404):
            yield _is_named_in_refusal
        if error.code == 404 or rejections.is_invalid_body(error):
            yield _changes_definition


def _alters(change: Change, *path: Step) -> bool:
    """Tell whether a change writes another value at a path, or removes it."""
    return change.writes and dig(change.before, *path) != dig(change.after, *path)


def _webhooks_named(configuration: Body | None, name: str) -> list[Body]:
    return [webhook for webhook in items(configuration, "webhooks") if webhook.get("name") == name]


def _webhook_service(refusal: Refusal) -> ObjectRef | None:
    """Find the refusing webhook's Service in its clientConfig, or the error's URL; else None."""
    for enforcer in refusal.enforcers:
        if service := dig(enforcer, "clientConfig", "service"):
            return ObjectRef(gvk.SERVICE, service["namespace"], service["name"])
    url = _SERVICE_URL.search(str(refusal.error))
    return ObjectRef(gvk.SERVICE, namespace=url["namespace"], name=url["name"]) if url else None


def _changes_webhook(refusal: Refusal, change: Change) -> bool:
    """Tell whether a change adds, alters or removes the webhook that refused the write."""
    named = _WEBHOOK_NAME.search(str(refusal.error))
    if named is None or ref_of(change).kind not in _WEBHOOK_KINDS:
        return False
    return _webhooks_named(change.before, named[1]) != _webhooks_named(change.after, named[1])


def _changes_backend(refusal: Refusal, change: Change) -> bool:
    """Tell whether a change is to the refusing webhook's Service, or a workload that it selects.

    A webhook that is down may be cured by any write, or by a workload that is still starting. One
    that denied the request needs a new pod spec.
    """
    service, ref = _webhook_service(refusal), ref_of(change)
    if service is None or change.after is None or ref.namespace != service.namespace:
        return False
    if ref == service:
        return _alters(change, "spec")
    pod_path = () if ref.kind == gvk.POD else template_path(change.after)
    if pod_path is None:
        return False
    labels = dig(change.after, *pod_path, "metadata", "labels", default={})
    # Where the Service cannot be read, any workload in its namespace may be the one.
    selector = dig(refusal.service, "spec", "selector", default={})
    if any(dig(labels, key) != value for key, value in selector.items()):
        return False
    if rejections.is_webhook_down(refusal.error):
        is_starting = change.health is not None and change.health.readiness is Readiness.PROGRESSING
        return change.writes or is_starting
    return _alters(change, *pod_path, "spec")


def _relabels_namespace(refusal: Refusal, change: Change) -> bool:
    """Tell whether a change sets a label by which the webhook or policy selects the namespace.

    `refusal.enforcers` has the refusing webhook's entry, or the specs of the policy and binding.
    """
    if ref_of(change) != ObjectRef(gvk.NAMESPACE, namespace="", name=refusal.state.address.scope):
        return False
    keys = []
    for enforcer in refusal.enforcers:
        for holder in (enforcer, enforcer.get("matchConstraints"), enforcer.get("matchResources")):
            selector = dig(holder, "namespaceSelector")
            keys += dig(selector, "matchLabels", default=())
            keys += (term["key"] for term in items(selector, "matchExpressions"))
    return any(_alters(change, "metadata", "labels", key) for key in keys)


def _changes_policy(refusal: Refusal, change: Change) -> bool:
    """Tell whether a change is to the refusing policy, its binding or its parameters."""
    named, ref = _POLICY_DENIAL.search(str(refusal.error)), ref_of(change)
    assert named
    policy, binding = named[1], named[2]
    if (ref.kind, ref.name) in ((gvk.ADMISSION_POLICY, policy), (_POLICY_BINDING, binding)):
        return _alters(change, "spec")
    # The enforcers are the specs of the policy, with paramKind, and of its binding, with paramRef.
    specs = {key: value for enforcer in refusal.enforcers for key, value in enforcer.items()}
    # A paramRef with no namespace means the refused object's. With no name, any name may match.
    namespace = dig(specs, "paramRef", "namespace") or refusal.state.address.scope
    return (
        change.writes
        and ref.kind == GroupKind.of(specs.get("paramKind", {}))
        and ref.name == dig(specs, "paramRef", "name", default=ref.name)
        and ref.namespace in ("", namespace)
    )


def _may_grant_rights(refusal: Refusal, change: Change) -> bool:
    """Tell whether a change writes a role or binding that applies where the write was refused.

    It must have passed its own dry run (`verified`), which shows that the user may make it.
    """
    ref = ref_of(change)
    return (
        ref.kind in gvk.RBAC
        and ref.namespace in ("", refusal.state.address.scope)
        and change.writes
        and change.verified
        and change.after is not None
    )


def _creates_namespace(refusal: Refusal, change: Change) -> bool:
    """Tell whether a change creates the namespace of the refused object."""
    address = change.state.address
    return (
        address.name == refusal.state.address.scope
        and GroupKind.at(address) in gvk.NAMESPACES
        and change.action in (Action.CREATE, Action.REPLACE)
    )


def _relaxes_pod_security(refusal: Refusal, change: Change) -> bool:
    """Tell whether a change lowers the namespace's Pod Security level, or changes its version."""
    if ref_of(change) != ObjectRef(gvk.NAMESPACE, namespace="", name=refusal.state.address.scope):
        return False
    # A stricter level has a higher number. "privileged", or no label, is 0.
    was, will = (
        _POD_SECURITY_LEVELS.get(str(dig(body, "metadata", "labels", _POD_SECURITY_LABEL)), 0)
        for body in (change.before, change.after)
    )
    return will < was or _alters(change, "metadata", "labels", f"{_POD_SECURITY_LABEL}-version")


def _raises_quota(refusal: Refusal, change: Change) -> bool:
    """Tell whether a change to the refusing quota makes room for the write, or rescopes it."""
    named = _QUOTA_NAME.search(str(refusal.error))
    scope = refusal.state.address.scope
    if named is None or ref_of(change) != ObjectRef(gvk.RESOURCE_QUOTA, scope, named[1]):
        return False
    if _alters(change, "spec", "scopes") or _alters(change, "spec", "scopeSelector"):
        return True
    for excess in quota_excesses(refusal.error):
        limit = parse_quantity(dig(change.after, "spec", "hard", excess.resource))
        if limit is not None and limit < excess.used + excess.requested:
            return False
    return _alters(change, "spec")


def _frees_quota(refusal: Refusal, change: Change) -> bool:
    """Tell whether a change gives back some of each resource that the refusing quota lacks.

    An object of another kind counts only if a pod was refused, and it is a workload being deleted.
    """
    refused, ref = ObjectRef.at(refusal.state.address), ref_of(change)
    excesses = quota_excesses(refusal.error)
    if not excesses or not change.writes or ref.namespace != refused.namespace:
        return False
    if ref.kind != refused.kind:
        has_pods = template_path(change.before or {}) is not None
        return refused.kind == gvk.POD and has_pods and change.action is Action.DELETE
    # The create of a replace has the room that its delete leaves.
    after = None if ref == refused and change.action is Action.REPLACE else change.after
    return all(
        quota_usage(change.before, excess.resource) > quota_usage(after, excess.resource)
        for excess in excesses
    )


def _changes_limit_range(refusal: Refusal, change: Change) -> bool:
    """Tell whether a change is to a LimitRange in the namespace, if limits caused the refusal."""
    ref = ref_of(change)
    return (
        (ref.kind, ref.namespace) == (gvk.LIMIT_RANGE, refusal.state.address.scope)
        and _LIMIT_RANGE_DENIAL.search(str(refusal.error)) is not None
        and _alters(change, "spec")
    )


def _frees_allocation(refusal: Refusal, change: Change) -> bool:
    """Tell whether a Service gives up a node port or a cluster IP that the refusal names."""
    if ref_of(change).kind != gvk.SERVICE or not change.writes:
        return False
    was, will = (
        {
            str(value)
            for path, value in leaves(dig(body, "spec"))
            if path[-1:] in (("nodePort",), ("healthCheckNodePort",)) or "clusterIPs" in path
        }
        for body in (change.before, change.after)
    )
    if change.action is Action.REPLACE:
        will = set()  # Its delete releases them all, whatever its create then asks for.
    return not (was - will).isdisjoint(rejections.taken_allocations(refusal.error))


def _allows_expansion(refusal: Refusal, change: Change) -> bool:
    """Tell whether a change sets allowVolumeExpansion on the refused claim's StorageClass."""
    ref = ref_of(change)
    # If the refused write names no class, any StorageClass may be the one.
    named = dig(refusal.state.body, "spec", "storageClassName", default=ref.name)
    return ref == ObjectRef(gvk.STORAGE_CLASS, namespace="", name=named) and _alters(
        change, "allowVolumeExpansion"
    )


def _changes_definition(refusal: Refusal, change: Change) -> bool:
    """Tell whether a change is to the spec of the CRD that defines the refused object's kind."""
    if ref_of(change).kind != gvk.CRD or change.after is None or not _alters(change, "spec"):
        return False
    defined = (edge.target.kind for edge in edges_from(change.after, Verb.DEFINES))
    return GroupKind.at(refusal.state.address) in defined


def _is_named_in_refusal(refusal: Refusal, change: Change) -> bool:
    """Tell whether the refusal's message names a change's object, such as a missing account.

    The message must have the object's name and its kind, with or without "Cluster". A namespace,
    which most messages name, counts only if its metadata changes.
    """
    refused, ref = ObjectRef.at(refusal.state.address), ref_of(change)
    if not change.writes or ref == refused or ref.name not in str(refusal.error):
        return False
    words = {
        word.rstrip(".:")
        for word in re.findall(r"[\w.:-]+", _REFUSAL_PREFIX.sub("", str(refusal.error)).lower())
    }
    if ref.name.lower() not in words or ref.namespace not in ("", refused.namespace, *words):
        return False
    if ref.kind in gvk.NAMESPACES and not _alters(change, "metadata"):
        return False
    # A name alone may be chance. A policy engine names its own objects without their kind, though.
    kind = ref.kind.kind.lower().removeprefix("cluster")
    may_be_policy = not is_built_in(ref.kind.group) and ref.name != refused.name
    return may_be_policy or any(word.removeprefix("cluster").startswith(kind) for word in words)
