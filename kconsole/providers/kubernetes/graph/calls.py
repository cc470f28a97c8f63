"""Finds the addresses that a workload is given, and guesses which Services they are of."""

import base64
import re
from collections.abc import Callable, Container, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from kconsole.model.body import Body
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.graph import Vertex
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import containers, items
from kconsole.providers.kubernetes.objects.gvk import GroupKind

_HOST = r"[a-z][a-z0-9_-]{0,62}(?:\.[a-z0-9][a-z0-9-]{0,62}){0,6}"
_ADDRESS = re.compile(
    rf"\b(?P<scheme>[a-z][a-z0-9+]{{1,15}}):///?(?:[^\s/@]{{0,200}}@)?(?P<host>{_HOST})"
    r"(?::(?P<port>\d{2,5}))?(?![\w.$:{@-])"
    rf"|(?<![\w./:$-])(?P<bare>{_HOST}):(?P<its_port>\d{{2,5}})(?![\w.:@-])"
    rf"|(?<![\w./:@$-])(?P<qualified>{_HOST}\.svc)(?![\w-])"
)
_NAMES_A_HOST = re.compile(r"(.*?)(HOST(NAME)?|ADDR(ESS)?|SERVER|ENDPOINT)$", re.IGNORECASE)
_NEVER_DIALLED_SETTING = re.compile(
    r"IMAGE|NO_?PROXY|ALLOWED|ORIGIN|LISTEN|BIND|ADVERTISE", re.IGNORECASE
)
"""Finds the settings whose addresses nobody dials."""
_DEFAULT_PORTS = {"http": 80, "https": 443}
_SCHEMES_WITHOUT_HOST = ("file", "unix", "s3", "gs", "sqlite", "classpath", "spiffe")
"""Schemes after which a path or a bucket follows."""
_LONGEST_VALUE = 16_384
_MAX_ADDRESSES_IN_A_VALUE = 20


class CalledAddress(NamedTuple):
    """An address in a setting. Where host and port have a setting each, it is one half."""

    host: str
    """Empty for a port alone."""
    port: int | None
    setting: str
    """The name of its variable or key; empty for an argument."""
    is_in_config_file: bool = False
    """If so, it may well be an example or a comment."""
    name_prefix: str | None = None
    """What the names of both halves start with, as DB_HOST and DB_PORT do with DB_."""

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host


class ServiceCall(NamedTuple):
    """A guess, from an address in its settings, that a workload connects to a Service.

    The Service need not exist. `holder` is where the address is written: the workload itself, a
    ConfigMap or a Secret. A setting is an environment variable, or a key of one of those two.
    """

    service: ObjectRef
    address: CalledAddress
    holder: ObjectRef
    port_written_in: tuple[ObjectRef, str] | None = None
    """The holder and the setting of its port, where that is written apart."""

    def at_port_setting(self) -> "ServiceCall":
        """Return the call as if it were written in the setting that holds its port.

        A host from a Secret is replaced by the Service's name, so that it stays secret.
        """
        if self.port_written_in is None:
            return self
        holder, setting = self.port_written_in
        host = self.service.name if self.is_secret else self.address.host
        return ServiceCall(self.service, self.address._replace(host=host, setting=setting), holder)

    @property
    def is_secret(self) -> bool:
        """Tell whether the address is written in a Secret, and so must not be shown."""
        return self.holder.kind == gvk.SECRET

    @property
    def is_qualified(self) -> bool:
        """Tell whether its host can only be a Service's."""
        return "svc" in self.address.host.split(".")

    @property
    def where(self) -> str:
        """Say where the address is written."""
        if self.holder.kind in (gvk.CONFIG_MAP, gvk.SECRET):
            return f"{self.address.setting} in {self.holder.kind.kind} {self.holder.name}"
        return self.address.setting or "an argument"


def addresses_in(obj: Body) -> tuple[CalledAddress, ...]:
    """Find the addresses in a ConfigMap, a Secret, or a pod's variables and arguments."""
    kind, data = GroupKind.of(obj), obj.get("data") or {}
    if kind == gvk.SECRET:
        short = {key: text for key, text in data.items() if len(text) < _LONGEST_VALUE}
        data = {key: base64.b64decode(text).decode(errors="replace") for key, text in short.items()}
    if kind in (gvk.CONFIG_MAP, gvk.SECRET):
        return tuple(_addresses(data))
    found: list[CalledAddress] = []
    for _, container in containers(obj):
        variables = {str(each.get("name")): each.get("value") for each in items(container, "env")}
        words = (container.get(field) for field in ("command", "args"))
        arguments = " ".join(str(w) for each in words if isinstance(each, list) for w in each)
        # The arguments count as one more setting, which has no name.
        found += _addresses({**variables, "": arguments})
    return tuple(found)


def calls_of(
    workload: Vertex,
    addresses_of: Callable[[ObjectRef], tuple[CalledAddress, ...]],
    services: Container[ObjectRef],
) -> list[ServiceCall]:
    """List the Services that a workload may call, by the addresses in it and in its configuration.

    A host and a port in separate settings are paired by their prefix, as DB_HOST and DB_PORT are,
    or without one by the object that holds both. `services` are those that exist, which decides
    whether `a.b` is a Service or a site.
    """
    own = addresses_of(workload.ref)
    addresses = [(workload.ref, each) for each in own]  # Each is paired with what holds it.
    overridden = {each.setting for each in own}  # A pod's own variable wins over one that it reads.
    for edge in workload.edges:
        # It reads one key of a ConfigMap or Secret, or all if `key_or_port` is empty.
        if edge.verb is Verb.READS and isinstance(edge.target, ObjectRef):
            read = (
                each for each in addresses_of(edge.target) if edge.key_or_port in ("", each.setting)
            )
            addresses += [(edge.target, each) for each in read if each.setting not in overridden]
    # An address with no host is a port. A pod's own plain PORT is what it listens on: skip that.
    ports = {
        each.name_prefix or holder: (holder, each)
        for holder, each in addresses
        if not each.host and (each.name_prefix or holder != workload.ref)
    }
    calls = []
    for holder, address in dict.fromkeys(addresses):
        if service := _service_at(address.host, workload.ref.namespace, services):
            call = ServiceCall(service, address, holder)
            # Only a host in a setting of its own has a prefix, which is "" for a plain HOST.
            port_setting = ports.get(address.name_prefix or holder)
            if address.name_prefix is not None and port_setting:
                port_holder, port = port_setting
                address = address._replace(port=port.port)
                call = ServiceCall(service, address, holder, (port_holder, port.setting))
            calls.append(call)
    return calls


def with_address_corrected(value: str, host: str, wrong: str, right: str) -> str:
    """Replace a wrong name or port in a setting's value, only in the addresses that have `host`.

    A URL's scheme, login and path are left alone, though they often hold the same word. Where
    the wrong port is only implied by the scheme, the right one is added.
    """
    word = re.compile(rf"(?<![\w-]){re.escape(wrong)}(?![\w-])")
    if value in (host, wrong):  # The host or the port has a setting of its own.
        return word.sub(right, value, count=1)

    def corrected(address: re.Match[str]) -> str:
        """Correct one match of an address from its host onwards, unless it has another host."""
        group = next(name for name in ("host", "bare", "qualified") if address[name])
        if address[group] != host:
            return address[0]
        scheme_and_login = value[address.start() : address.start(group)]
        host_and_port = value[address.start(group) : address.end()]
        if wrong.isdecimal() and not (address["port"] or address["its_port"]):
            is_implied = _DEFAULT_PORTS.get(address["scheme"]) == int(wrong)
            return f"{address[0]}:{right}" if is_implied else address[0]
        return scheme_and_login + word.sub(right, host_and_port, count=1)

    return _ADDRESS.sub(corrected, value)


def _addresses(settings: Mapping[str, object]) -> Iterator[CalledAddress]:
    """Yield the hosts and ports in some variables or config keys, going by names and URL shapes.

    A host and a port in settings of their own, as DB_HOST and DB_PORT, are yielded apart, each with
    the prefix by which they can be paired.
    """
    for name, value in settings.items():
        if not (value and isinstance(value, str)) or len(value) > _LONGEST_VALUE:
            continue
        if _NEVER_DIALLED_SETTING.search(name):
            continue
        if (named := _NAMES_A_HOST.match(name)) and re.fullmatch(_HOST, value):
            yield CalledAddress(host=value, port=None, setting=name, name_prefix=named[1])
        elif name.lower().endswith("port") and re.fullmatch(r"[0-9]{2,5}", value):
            yield CalledAddress(
                host="", port=int(value), setting=name, name_prefix=name[: -len("port")]
            )
        elif ":" in value or ".svc" in value:
            for match in islice(_ADDRESS.finditer(value), _MAX_ADDRESSES_IN_A_VALUE):
                # The three forms are scheme://host[:port], a bare host:port, and a name in .svc.
                host = match["host"] or match["bare"] or match["qualified"]
                port = int(match["port"] or match["its_port"] or 0)
                port = port or _DEFAULT_PORTS.get(match["scheme"], 0)
                if match["scheme"] not in _SCHEMES_WITHOUT_HOST:
                    yield CalledAddress(
                        host, port or None, name, is_in_config_file="\n" in value.strip()
                    )


def _service_at(host: str, namespace: str, services: Container[ObjectRef]) -> ObjectRef | None:
    """Resolve a host as the cluster's DNS would; None if it is plainly no Service's."""
    labels = host.split(".")
    if "svc" in labels[2:]:
        name, namespace = labels[: labels.index("svc", 2)][-2:]
        return ObjectRef(gvk.SERVICE, namespace, name)
    if len(labels) == 1:
        return None if host in ("", "localhost") else ObjectRef(gvk.SERVICE, namespace, host)
    # SERVICE.NAMESPACE, or a StatefulSet's POD.SERVICE and POD.SERVICE.NAMESPACE.
    guesses = (
        ObjectRef(gvk.SERVICE, labels[-1], labels[-2]),
        ObjectRef(gvk.SERVICE, namespace, labels[-1]),
    )
    return next((each for each in guesses if len(labels) <= 3 and each in services), None)
