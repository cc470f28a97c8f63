"""Points an object's references at another namespace, and finds the mentions that stay.

A body here is as its file has it: in either syntax, and perhaps ill-formed.
"""

import re
from collections.abc import Iterator
from typing import Any

from kconsole.model.body import Body, FieldPath, fold_key, leaves
from kconsole.model.masking import decode_base64
from kconsole.providers.kubernetes.objects.gvk import SECRET, GroupKind

_NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
_NAMESPACE_KEYS = frozenset(
    map(
        fold_key,
        (
            _NAMESPACE_NAME_LABEL,
            "namespaces",
            "matchNames",
            "secretNamespace",
            "endpointsNamespace",
            "meta.helm.sh/release-namespace",
        ),
    )
)
_NAMESPACE_SLASH_NAME_ANNOTATIONS = (
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
)
"""Annotations whose value is NAMESPACE/NAME."""
_KEYS_OF_A_REFERENCE = ("name", "kind", "selector")
"""Beside none of these, a `namespace` may be another system's, such as Vault's."""
_FREE_FORM_MAPS = ("labels", "annotations", "matchlabels", "nodeselector", "parameters")
_DATA_KEYS = ("data", "stringdata", "binarydata")


def with_references_moved(body: Body, old: str, new: str) -> Body:
    """Rewrite the fields that name the old namespace, an account in it, or its name label."""

    def names_namespace(holder: Body, key: str, parent: str) -> bool:
        """Tell whether a key of a map holds a namespace's name; `parent` is that map's own key."""
        if key == "values":  # Those of a label selector's matchExpressions.
            return holder.get("key") == _NAMESPACE_NAME_LABEL
        if key == "namespace" and parent not in _FREE_FORM_MAPS:
            # With no name, kind or selector beside it, it may be another system's, as Vault's.
            return parent == "metadata" or any(sign in holder for sign in _KEYS_OF_A_REFERENCE)
        # In labels, annotations and the like, a key with no prefix may mean anything.
        is_plain_label = parent in _FREE_FORM_MAPS and "/" not in key
        return fold_key(key) in _NAMESPACE_KEYS and not is_plain_label

    def moved_field(holder: Body, key: str, parent: str) -> Any:
        """Return a map's value for a key, with the old namespace replaced where it is meant."""
        value = holder[key]
        if fold_key(key) in _DATA_KEYS:  # A ConfigMap's or a Secret's data is never rewritten.
            return value
        if names_namespace(holder, key, parent):
            if isinstance(value, list):
                return [new if item == old else item for item in value]
            if value == old:
                return new
        if isinstance(value, str) and key in _NAMESPACE_SLASH_NAME_ANNOTATIONS:
            return re.sub(rf"^{re.escape(old)}/", f"{new}/", value)
        if isinstance(value, str) and key == "name":
            account = rf"^(system:serviceaccounts?:){re.escape(old)}(?=:|$)"
            return re.sub(account, rf"\g<1>{new}", value)
        return moved(value, fold_key(key))  # Folded, so that snake case matches camel case.

    def moved(node: Any, parent: str) -> Any:
        """Rewrite every map at or below a node; `parent` is the key that the node is under."""
        if isinstance(node, list):
            return [moved(item, parent) for item in node]
        if isinstance(node, dict):
            return {key: moved_field(node, key, parent) for key in node}
        return node

    return dict(moved(body, ""))


def mentions(obj: Body, namespace: str) -> Iterator[FieldPath]:
    """Yield the fields whose text seems to mean a namespace: a host name, a flag, a setting."""
    name = re.escape(namespace)
    in_text = re.compile(
        rf"[\w}}]\.{name}(\.(svc|pod)\b|(?![\w.-]))"  # web.NAME, or web.NAME.svc
        rf"|serviceaccounts?:{name}(?![\w-])"  # system:serviceaccount:NAME:web
        rf"|namespaces?\W{{1,6}}{name}(?![\w-])"  # --namespace=NAME, or namespace: "NAME"
        rf"|^{name}/[a-z0-9.-]+$",  # NAME/web
        re.IGNORECASE,
    )
    for path, value in leaves(obj):
        if not isinstance(value, str) or path == ("metadata", "name") or path[-1] == "image":
            continue
        is_encoded = path[0] == "data" and GroupKind.of(obj) == SECRET
        text = (decode_base64(value) or "") if is_encoded else value
        is_setting = text == namespace and any("namespace" in str(step).lower() for step in path)
        if is_setting or in_text.search(text):
            yield path
