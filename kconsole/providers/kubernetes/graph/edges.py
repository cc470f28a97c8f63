"""Defines the edges of the graph: references from one object to another, or to several."""

from enum import StrEnum
from typing import NamedTuple, Self

from kconsole.model.body import Body, FieldPath, dig
from kconsole.model.change import Change
from kconsole.model.state import Address
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.objects.gvk import GroupKind


class Verb(StrEnum):
    """What the source of an edge does to its target."""

    OWNED_BY = "is owned by"
    CONTROLLED_BY = "is controlled by"
    """The one owner that manages it."""
    SELECTS = "selects"
    TARGETS_PORT = "targets a port of"
    READS = "reads"
    PULLS_WITH = "pulls images with"
    MOUNTS = "mounts"
    BINDS = "binds"
    RESERVED_FOR = "is reserved for"
    HAS_CLASS = "has the class"
    RUNS_AS = "runs as"
    RUNS_ON = "runs on"
    GRANTS = "grants"
    GRANTS_TO = "grants to"
    TOKEN_FOR = "is a token for"
    HAS_TOKEN = "has the token"
    ROUTES_TO = "routes to"
    USES = "uses"
    """Names an object that may be written before or after it."""
    ATTACHES_TO = "attaches to"
    SCALES = "scales"
    LIMITS = "limits"
    DEFINES = "defines"
    OPERATES = "operates"
    """No body says this: `operators.py` works it out from rights."""
    CONTAINS = "contains"
    PRODUCES = "produces"
    DRAWS_ON = "draws on"
    """Names the issuer or the store from which a Secret is produced."""
    ADMITS = "admits traffic to"
    CALLS = "calls"
    """No body says this for certain: `calls.py` guesses it from addresses."""


class ObjectRef(NamedTuple):
    """One object, which need not exist."""

    kind: GroupKind
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Body) -> Self:
        """Refer to an object by its own kind and metadata."""
        namespace, name = (dig(obj, "metadata", key, default="") for key in ("namespace", "name"))
        return cls(GroupKind.of(obj), namespace, name)

    @classmethod
    def at(cls, address: Address) -> Self:
        """Refer to the object at an address."""
        return cls(GroupKind.at(address), address.scope, address.name)

    def __str__(self) -> str:
        scoped_name = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return f"{self.kind.kind} {scoped_name}"


@value_class()
class Selector:
    """Every object that matches. A workload counts as the pods that its template will make."""

    kind: GroupKind | None = None
    """None for every kind."""
    namespace: str = ""
    """Empty for every namespace."""
    labels: str = ""

    def __str__(self) -> str:
        what = f"every {self.kind.kind}" if self.kind else "everything"
        return f"{what} with {self.labels}" if self.labels else what


@value_class(slots=True)
class Edge:
    """One reference from an object to others."""

    verb: Verb
    target: ObjectRef | Selector
    key_or_port: str = ""
    """Empty where the whole target is meant."""
    optional: bool = False
    """Whether the source works without the target."""
    path: FieldPath = ()
    """The field that holds the reference, where a controller may be the one that fills it in."""


def ref_of(change: Change) -> ObjectRef:
    """Refer to the object that a planned change is about."""
    return ObjectRef.at(change.state.address)
