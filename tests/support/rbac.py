"""Builds roles and bindings for tests."""

from tests.support.objects import obj

GROUP = "rbac.authorization.k8s.io"


def rule(verbs, resources, groups="", names=""):
    """Build a policy rule from words with commas between them."""
    if resources.startswith("/"):
        return {"verbs": verbs.split(","), "nonResourceURLs": resources.split(",")}
    named = {"resourceNames": names.split(",")} if names else {}
    lists = {"verbs": verbs, "resources": resources, "apiGroups": groups}
    return {field: text.split(",") for field, text in lists.items()} | named


def role(name, *rules, namespace="", labels=None, **more):
    """Build a Role, or with no namespace a ClusterRole."""
    metadata = ({"namespace": namespace} if namespace else {}) | {"labels": labels or {}}
    fields = {"rules": list(rules)} if rules else {}
    return obj(
        f"{GROUP}/v1", "Role" if namespace else "ClusterRole", name, metadata, **fields, **more
    )


def aggregating(name, label, labels=None):
    selectors = {"clusterRoleSelectors": [{"matchLabels": {label: "true"}}]}
    return role(name, labels=labels, aggregationRule=selectors)


def subject(text):
    """Build a subject from User/NAME, Group/NAME or ServiceAccount/[NAMESPACE/]NAME."""
    kind, *namespace, name = text.split("/")
    return {"kind": kind, "name": name} | ({"namespace": namespace[0]} if namespace else {})


def binding(name, granted, *subjects, namespace=""):
    """Build a RoleBinding, or with no namespace a ClusterRoleBinding, of a role's manifest."""
    return obj(
        f"{GROUP}/v1",
        "RoleBinding" if namespace else "ClusterRoleBinding",
        name,
        {"namespace": namespace} if namespace else {},
        roleRef={"apiGroup": GROUP, "kind": granted["kind"], "name": granted["metadata"]["name"]},
        subjects=list(map(subject, subjects)),
    )
