"""Holds what the console knows of the kubeconfig context, or the fleet, that is selected."""

from dataclasses import dataclass, field

from kconsole.model.errors import did_you_mean
from kconsole.model.resource import Kind, Query
from kconsole.model.state import Address
from kconsole.workspace.places import NUMBER_KEYS, Place


@dataclass
class KubeContext:
    """The selected kubeconfig context, or several as a fleet, and what was learnt of it."""

    name: str
    """For a fleet, the names of all its contexts, joined."""
    namespace: str
    """The namespace in which lists open; empty for all."""
    kinds: list[Kind] = field(default_factory=list)
    """Empty until discovery has answered."""
    namespaces: list[str] = field(default_factory=list)
    """As last listed; empty if they have not been, or may not be."""
    several_scopes: tuple[str, ...] = ()
    """The namespaces that lists show side by side. `namespace` is then empty."""
    all_context_names: list[str] = field(default_factory=list)
    """Of the kubeconfig's contexts, from which the header must tell this one."""
    denied_verbs: dict[tuple[str, str, str], frozenset[str]] = field(default_factory=dict)
    """What the server has said it would refuse, by context, state type and namespace."""
    last_visit: Place = field(default_factory=Place)
    favourites: tuple[str, ...] = ()
    """The namespaces that the settings put on the first number keys."""
    kinds_in_use: set[str] | None = None
    """The state types that have objects; None until that is known."""
    fleet: tuple[str, ...] = ()
    """The contexts that are selected side by side; empty if one is selected."""

    @property
    def names(self) -> tuple[str, ...]:
        """Return every selected context."""
        return self.fleet or (self.name,)

    def fleet_context_of(self, address: Address) -> str:
        """Return a resource's context if several contexts are selected; empty if only one is."""
        return address.target if address.target in self.fleet else ""

    @property
    def numbered_namespaces(self) -> list[str]:
        """Return the namespaces on the number keys 1 to 9: the favourites, then those visited."""
        return list(dict.fromkeys((*self.favourites, *self.last_visit.numbered)))[:NUMBER_KEYS]

    def remember_list(self, query: Query) -> None:
        """Note a list's kind and namespaces, to open them when this context is next entered."""
        # A scope is a namespace; none means all. One that is known not to exist is not remembered.
        self.last_visit.visit_kind(query.kind.type)
        if query.kind.scoped and not self.unknown_namespace_hint(query.scope):
            self.last_visit.namespaces = list(query.several_scopes or filter(None, [query.scope]))

    def assign_number_key(self, namespace: str) -> None:
        """Give a namespace that the user has visited a number key."""
        if namespace and namespace not in self.favourites:
            self.last_visit.visit_namespace(
                namespace, keys=max(0, NUMBER_KEYS - len(self.favourites))
            )

    def query_for(self, kind: Kind) -> Query:
        """Build the query that lists a kind, in the current namespaces if it is namespaced."""
        if not kind.scoped:
            return Query(kind)
        # `namespace` names one, or `several_scopes` several; with neither, all are listed.
        return Query(kind, self.namespace, several_scopes=self.several_scopes)

    def unknown_namespace_hint(self, namespace: str) -> str:
        """Say that a namespace does not exist; empty if it does, or if that is not known."""
        if not namespace or not self.namespaces or namespace in self.namespaces:
            return ""
        return f"There is no such namespace.{did_you_mean(namespace, self.namespaces)}"
