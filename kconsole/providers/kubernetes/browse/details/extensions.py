"""Describes what extends a cluster: CRDs, webhooks, and the Gateway API's objects."""

from collections.abc import Iterator

from kconsole.model.body import Body, dig
from kconsole.model.resource import Fact
from kconsole.providers.kubernetes.browse.details.facts import (
    DescribedObject,
    fact,
    joined,
    under_label,
)
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.relations import refs_from
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import condition, items
from kconsole.providers.kubernetes.objects.selectors import label_selector


def definition_facts(crd: DescribedObject) -> Iterator[Fact]:
    yield from fact("Kind", f"{crd.spec('names', 'kind')}.{crd.spec('group')}")
    yield from fact(
        "Short names", joined(*dig(crd.body, "spec", "names", "shortNames", default=()))
    )
    yield from fact("Scope", crd.spec("scope"))
    versions = [
        joined(
            each.get("name"),
            "served" if each.get("served") else "not served",
            each.get("storage") and "stored",
            each.get("deprecated") and "deprecated",
            *(f"with {name}" for name in each.get("subresources") or ()),
        )
        for each in items(crd.body, "spec", "versions")
    ]
    yield from fact("Versions", versions)
    yield from fact(
        "Ever stored as", joined(*dig(crd.body, "status", "storedVersions", default=()))
    )
    yield from fact("Conversion", crd.spec("conversion", "strategy"))


def webhook_facts(configuration: DescribedObject) -> Iterator[Fact]:
    for webhook in items(configuration.body, "webhooks"):
        yield from fact("Webhook", webhook.get("name"))
        if service := dig(webhook, "clientConfig", "service"):
            ref = ObjectRef(gvk.SERVICE, service["namespace"], service["name"])
            text = f"{ref}:{service.get('port')}{service.get('path', '')}"
            yield from fact("  Calls", text, link=configuration.address_of(ref))
        yield from fact("  Calls", dig(webhook, "clientConfig", "url"))
        effect = "refused" if webhook.get("failurePolicy") == "Fail" else "let through"
        yield from fact(
            "  If silent", f"a write is {effect} after {webhook.get('timeoutSeconds')}s"
        )
        yield from fact("  On", [_webhook_rule(each) for each in items(webhook, "rules")])
        yield from fact("  Namespaces", label_selector(webhook.get("namespaceSelector")) or "all")
        yield from fact("  Objects", label_selector(webhook.get("objectSelector")))
        yield from fact(
            "  Only if", [c.get("expression") for c in items(webhook, "matchConditions")]
        )


def gateway_facts(gateway: DescribedObject) -> Iterator[Fact]:
    addresses = [each.get("value") for each in items(gateway.body, "status", "addresses")]
    yield from fact("Address", addresses or "none yet")
    yield from fact("Class", gateway.spec("gatewayClassName"))
    routes = {
        e.get("name"): e.get("attachedRoutes") for e in items(gateway.body, "status", "listeners")
    }
    listeners = [
        joined(
            f"{each.get('name')}: {each.get('protocol')} on port {each.get('port')}",
            each.get("hostname"),
            f"routes from {dig(each, 'allowedRoutes', 'namespaces', 'from', default='Same')}",
            each.get("name") in routes and f"{routes[each.get('name')]} attached",
        )
        for each in items(gateway.body, "spec", "listeners")
    ]
    yield from fact("Listeners", listeners)
    yield from _referenced_objects(gateway, "Certificates", Verb.READS)


def route_facts(route: DescribedObject) -> Iterator[Fact]:
    yield from fact("Hosts", route.spec("hostnames") or "any")
    yield from _referenced_objects(route, "Parents", Verb.ATTACHES_TO)
    for parent in items(route.body, "status", "parents"):
        for type in ("Accepted", "ResolvedRefs"):
            if (verdict := condition({"status": parent}, type)).get("status") == "False":
                why = joined(dig(parent, "parentRef", "name"), verdict.get("message"), by=": ")
                yield from fact(f"Not {type}", why, warning=True)
    yield from fact("Rules", [_route_rule(each) for each in items(route.body, "spec", "rules")])
    yield from _referenced_objects(route, "Backends", Verb.ROUTES_TO)


def _referenced_objects(subject: DescribedObject, label: str, verb: Verb) -> Iterator[Fact]:
    """List under one label, as links, the subject's references of one sort, such as ROUTES_TO."""
    refs = dict.fromkeys(refs_from(subject.body, verb))
    return under_label(
        label, (fact(label="", value=str(ref), link=subject.address_of(ref)) for ref in refs)
    )


def _webhook_rule(rule: Body) -> str:
    """Write a webhook's rule, as in "CREATE, UPDATE of pods (core)"."""
    groups = joined(*(each or "core" for each in rule.get("apiGroups", ())))
    return (
        f"{joined(*rule.get('operations', ()))} of {joined(*rule.get('resources', ()))} ({groups})"
    )


def _route_rule(rule: Body) -> str:
    """Write a route's rule as its matches, an arrow, and its filters and backends with weights."""
    matches = [
        joined(
            # An HTTPRoute's `method` is a text; a GRPCRoute's is a service and a method.
            isinstance(each.get("method"), str) and each["method"],
            dig(each, "path", "value"),
            joined(dig(each, "method", "service"), dig(each, "method", "method"), by="/"),
            *(f"{h.get('name')}={h.get('value')}" for h in items(each, "headers")),
            by=" ",
        )
        for each in items(rule, "matches")
    ]
    backends = items(rule, "backendRefs")
    targets = [
        f"{each.get('name')}:{each.get('port')}"
        + (len(backends) > 1) * f" ({each.get('weight', 1)})"
        for each in backends
    ]
    filters = [each.get("type") for each in items(rule, "filters")]
    return f"{joined(*matches, by=' or ') or 'all'} → {joined(*filters, *targets) or 'nothing'}"
