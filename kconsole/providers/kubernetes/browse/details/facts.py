"""Builds the rows of an object's details, and holds the objects around it that they mention."""

from collections.abc import Iterable, Iterator, Mapping

from kconsole.model.body import Body, dig
from kconsole.model.resource import Fact, Section
from kconsole.model.state import Address
from kconsole.model.text import age_since
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.kinds.certificates import Certificate
from kconsole.providers.kubernetes.kinds.events import last_seen, times_seen
from kconsole.providers.kubernetes.objects.fields import parse_time, time_in
from kconsole.providers.kubernetes.objects.gvk import GroupKind


@value_class()
class DescribedObject:
    """The object whose details are built."""

    body: Body
    """With its secret values masked."""
    address: Address
    pods: list[Body] | None = None
    """Those that it makes, selects, holds or is mounted by; None if they were not read."""
    value_sizes: Mapping[str, int] | None = None
    """For a Secret, the bytes under each key."""
    certificate: Certificate | None = None
    """For a Secret, the public facts of its `tls.crt`."""
    role_as_list: list[Body] | None = None
    """For a binding, its role: empty if that does not exist, and None if it was not read."""

    def address_of(self, ref: ObjectRef) -> Address:
        """Return the address of another object on the same cluster."""
        return Address(self.address.target, *ref.kind, ref.namespace, ref.name)

    def address_in_namespace(self, kind: GroupKind, name: object) -> Address:
        """Return the address of another object in the described object's namespace."""
        return self.address_of(ObjectRef(kind, self.address.scope, str(name)))

    def cluster_scoped_address(self, kind: GroupKind, name: object) -> Address:
        """Return the address of an object that has no namespace."""
        return self.address_of(ObjectRef(kind, namespace="", name=str(name)))

    def spec(self, *path: str) -> object:
        return dig(self.body, "spec", *path)

    def status(self, *path: str) -> object:
        return dig(self.body, "status", *path)


def fact(
    label: str, value: object, *, warning: bool = False, link: Address | None = None
) -> list[Fact]:
    """Make a labelled value's rows: one for each item of a list or a map, and none for no value."""
    if isinstance(value, dict):
        value = [f"{key}={each}" for key, each in value.items()]
    values = value if isinstance(value, list) else [value]
    texts = [_text(each) for each in values if each not in (None, "")]
    return [Fact(("" if n else label, text), warning, link) for n, text in enumerate(texts)]


def section(title: str, *facts: Iterable[Fact]) -> Section:
    """Join groups of rows under a title. A section with no rows is not shown."""
    return Section(title, [each for group in facts for each in group])


def joined(*parts: object, by: str = ", ") -> str:
    """Join the parts that have a value."""
    return by.join(str(part) for part in parts if part)


def inline_map(fields: object) -> str:
    """Write a map on one line: "cpu 100m, memory 64Mi"."""
    found = fields.items() if isinstance(fields, dict) else ()
    return ", ".join(f"{key} {value}" for key, value in found)


def ago(fields: object, key: str) -> str:
    """Write a field's time as "3m ago"; empty if it holds none."""
    age = age_since(time_in(fields, key)) if isinstance(fields, dict) else ""
    return f"{age} ago" if age else ""


def age_and_count(event: Body) -> str:
    """Write how long ago an Event was last seen and, if it has repeated, how often."""
    count = times_seen(event)
    return joined(age_since(parse_time(last_seen(event))), count > 1 and f"×{count}", by=" ")


def under_label(label: str, rows: Iterable[list[Fact]]) -> Iterator[Fact]:
    """Put one label before the first of several groups of unlabelled rows."""
    for number, row in enumerate(each for group in rows for each in group):
        yield row._replace(cells=("" if number else label, *row.cells[1:]))


def _text(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)
