"""Reads kubeconfig files as kubectl does, to find a context's cluster and user. Never writes."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from kconsole.model.body import Body, dig
from kconsole.model.errors import InputError, NoTargetError
from kconsole.model.value_class import value_class
from kconsole.yamlio.positions import line_of
from kconsole.yamlio.reader import decode_text, load_document

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_SETTING_TYPES: Mapping[str, Mapping[str, type]] = {
    "cluster": {
        **dict.fromkeys(("server", "proxy-url", "tls-server-name"), str),
        **dict.fromkeys(("certificate-authority", "certificate-authority-data"), str),
        **dict.fromkeys(("insecure-skip-tls-verify", "disable-compression"), bool),
        "extensions": list,
    },
    "user": {
        **dict.fromkeys(("token", "tokenFile", "username", "password", "as", "as-uid"), str),
        **dict.fromkeys(("client-certificate", "client-certificate-data"), str),
        **dict.fromkeys(("client-key", "client-key-data"), str),
        **dict.fromkeys(("as-groups", "extensions"), list),
        **dict.fromkeys(("exec", "auth-provider", "as-user-extra"), dict),
    },
    "context": {**dict.fromkeys(("cluster", "user", "namespace"), str), "extensions": list},
    "exec": {
        **dict.fromkeys(("apiVersion", "command", "installHint", "interactiveMode"), str),
        **dict.fromkeys(("args", "env"), list),
        "provideClusterInfo": bool,
    },
    "auth-provider": {"name": str, "config": dict},
}
_PATH_SETTINGS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_HARMLESS_IF_IGNORED = ("extensions", "installHint", "disable-compression")
_IMPERSONATION = re.compile(r"(act-)?as($|[-_])|impersonat", re.IGNORECASE)


@value_class()
class Context:
    """A kubeconfig context, with the settings of its cluster and its user filled in."""

    name: str
    cluster: Body = field(repr=False)
    user: Body = field(repr=False)
    namespace: str = "default"
    authority: bytes = field(default=b"", repr=False)
    """What the `certificate-authority` file held, so that a later one is not trusted unasked."""
    cluster_name: str = field(default="", compare=False)
    reread: "Callable[[], Context] | None" = field(default=None, repr=False, compare=False)
    """Returns the context of this name as the kubeconfig has it now; None if there is no file."""

    def impersonating(self, user: str, groups: Sequence[str]) -> "Context":
        """Return the context with kubectl's --as and --as-group in place of its own settings."""
        if groups and not (user or "as" in self.user):
            raise InputError("--as-group needs --as.")
        given = {key: value for key, value in (("as", user), ("as-groups", list(groups))) if value}
        reread = self.reread  # Reloads the context from its file, and must impersonate too.
        return replace(
            self,
            user=self.user | given,
            reread=reread and (lambda: reread().impersonating(user, groups)),
        )

    def has_cluster_of(self, other: "Context") -> bool:
        """Tell whether two contexts reach the same server, and trust the same authority for it."""
        settings = ("certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name")
        return (self.server, self.authority) == (other.server, other.authority) and all(
            self.cluster.get(key) == other.cluster.get(key) for key in settings
        )

    @property
    def server(self) -> str:
        """Return the API server's URL, with the scheme that client-go would assume."""
        server = str(self.cluster["server"]).partition("#")[0].partition("?")[0].rstrip("/")
        if "://" in server:
            return server
        secured = any("certificate" in k or "insecure" in k for k in (*self.cluster, *self.user))
        return f"{'https' if secured else 'http'}://{server}"


@value_class()
class _Entry:
    """One named cluster, user or context, and where it stands in its file.

    `path_in_file` is its list, its index there, and its section, as in ("users", 2, "user").
    """

    fields: Any = field(repr=False)
    file: Path
    text: str = field(repr=False)
    path_in_file: tuple[str, int, str]

    def error(self, cause: str, *path: str) -> InputError:
        """Build an error that names the file and line of this entry, or of a field in it."""
        # The path starts with the number of the YAML document.
        line = line_of(self.text, (0, *self.path_in_file, *path))
        return InputError(f"{self.file}:{line}: {cause}")

    def validated(self, *path: str) -> Body:
        """Return the entry's settings, or those under a key such as `exec`, with absolute paths.

        Unknown keys are left out, as in kubectl, unless one looks like a misspelt or misplaced
        setting. Raise InputError for that, and for whatever else kubectl would refuse.
        """
        fields = self.fields[path[0]] if path else self.fields or {}
        _list, _index, section = self.path_in_file
        known = _SETTING_TYPES[path[0] if path else section]  # Each valid setting, with its type.
        if not isinstance(fields, dict):
            raise self.error(f"'{section}' must be a map")
        settings = {key: value for key, value in fields.items() if value not in (None, "")}
        for key in [key for key in settings if key not in known]:
            if hint := _likely_mistake(str(key), known):
                raise self.error(f"the setting '{key}' is not supported. {hint}", *path, key)
            del settings[key]
        for key, value in settings.items():
            if not isinstance(value, known[key]):
                raise self.error(f"'{key}' has a value of the wrong type", *path, key)
            # A path is relative to the kubeconfig file. A bare command is looked up in PATH.
            if key in _PATH_SETTINGS or (key == "command" and os.sep in str(value)):
                settings[key] = str(self.file.parent.absolute() / str(value))
            if key.endswith("-data") and key.removesuffix("-data") in settings:
                raise self.error(f"give '{key}' or '{key[:-5]}', not both", key)
        if contradiction := _contradiction(settings, is_plugin=path == ("exec",)):
            raise self.error(contradiction, *path)
        if "exec" in settings:
            settings["exec"] = self.validated("exec")
        if "auth-provider" in settings:
            settings["auth-provider"] = self.validated("auth-provider")
            if settings["auth-provider"].get("name") != "oidc":
                cause = "the only auth-provider that is supported is 'oidc'. Use an exec plugin."
                raise self.error(cause, "auth-provider")
        return settings


class Kubeconfig:
    """The merge of the user's kubeconfig files, in which the first to set something wins."""

    def __init__(self, path: str = "") -> None:
        self.current = ""
        self._path = path
        self._bytes_read: dict[Path, bytes] = {}
        self._entries: dict[tuple[str, str], _Entry] = {}
        listed = [Path(p) for p in os.environ.get("KUBECONFIG", "").split(os.pathsep) if p]
        self.files = [Path(path).expanduser()] if path else listed or [Path.home() / ".kube/config"]
        for file in self.files:
            if path or file.exists():
                self._read(file)

    def latest(self) -> "Kubeconfig":
        """Read the files again if any has changed, else return self. A pipe is read only once."""
        changed = any(
            _contents(file) != self._bytes_read.get(file, b"")
            for file in self.files
            if file.is_file() or not file.exists()
        )
        return Kubeconfig(self._path) if changed else self

    @property
    def contexts(self) -> list[str]:
        """Return the names of all contexts, sorted."""
        return sorted(name for section, name in self._entries if section == "context")

    def named_by(self, context: str) -> tuple[str, ...]:
        """Return the namespace, user and cluster that a context names, without checking them."""
        entry = self._entries["context", context].fields
        return tuple(str(dig(entry, key) or "") for key in ("namespace", "user", "cluster"))

    def context(self, name: str = "") -> Context:
        """Return the named context, else the current one, else that of the pod we run in."""
        name = name or self.current
        if (
            not self.contexts
            and (in_cluster := _in_cluster_context())
            and name in ("", in_cluster.name)
        ):
            return in_cluster
        if not self.contexts:
            looked = ", ".join(map(str, self.files))
            raise NoTargetError(f"No kubeconfig with a context was found (looked at {looked}).")
        if ("context", name) not in self._entries:
            problem = f"No context is named '{name}'" if name else "No context is current"
            raise InputError(f"{problem}. Choose with --context: {', '.join(self.contexts)}.")
        entry = self._entries["context", name]
        context = entry.validated()
        cluster = self._settings_named_by(entry, "cluster", context.get("cluster", ""))
        user = self._settings_named_by(entry, "user", context["user"]) if "user" in context else {}
        if "server" not in cluster:
            raise entry.error(f"the cluster of context '{name}' has no server")
        authority = cluster.get("certificate-authority")
        return Context(
            name,
            cluster,
            user,
            context.get("namespace", "default"),
            authority=_contents(Path(authority)) if authority else b"",
            cluster_name=context.get("cluster", ""),
            reread=lambda: self.latest().context(name),
        )

    def _settings_named_by(self, context: _Entry, section: str, name: str) -> Body:
        """Return the settings of the cluster or user that a context names."""
        if (section, name) not in self._entries:
            raise context.error(f"no {section} is named '{name}'", section)
        return self._entries[section, name].validated()

    def _read(self, file: Path) -> None:
        """Add a file's entries to those of the files before it."""
        try:
            self._bytes_read[file] = file.read_bytes()
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}") from error
        text = decode_text(self._bytes_read[file], str(file))
        config = load_document(text, str(file), last_key_wins=True) or {}
        try:
            self.current = self.current or str(config.get("current-context") or "")
            for section in ("cluster", "user", "context"):
                for number, item in enumerate(config.get(f"{section}s") or ()):
                    entry = _Entry(item.get(section), file, text, (f"{section}s", number, section))
                    first = self._entries.setdefault((section, str(item["name"])), entry)
                    if first.file == file and first.path_in_file != entry.path_in_file:
                        raise entry.error(f"a second {section} is named '{item['name']}'")
        except (AttributeError, KeyError, TypeError):
            raise InputError(
                f"{file}: not a kubeconfig, whose clusters, users and contexts are named lists"
            ) from None


def _contents(file: Path) -> bytes:
    """Read a file; empty if it cannot be read, which is reported where the file is needed."""
    with suppress(OSError):
        return file.read_bytes()
    return b""


def _likely_mistake(key: str, known: Mapping[str, type]) -> str:
    """Say what an unknown key was probably meant to be; empty if it can safely be ignored.

    `known` has the settings that are valid where the key stands.
    """

    def letters(name: str) -> str:
        return re.sub(r"[-_]", "", name).lower()

    spellings = {letters(name): name for name in known if name not in _HARMLESS_IF_IGNORED}
    if key == "id-token":  # Login tools keep this beside the credential that is used.
        return ""
    if closest := get_close_matches(letters(key), spellings, n=1, cutoff=0.8):
        return f"Did you mean '{spellings[closest[0]]}'?"
    if key in _SETTING_TYPES["user"] and key not in _HARMLESS_IF_IGNORED:
        return "It belongs directly under a user."
    if _IMPERSONATION.match(key):
        return "A user impersonates with as, as-groups, as-uid and as-user-extra."
    return ""


def _contradiction(given: Body, *, is_plugin: bool) -> str:
    """Say what kubectl would refuse in these settings; empty if nothing."""
    if given.get("insecure-skip-tls-verify") and any(
        key.startswith("certificate-") for key in given
    ):
        return "give a certificate authority or insecure-skip-tls-verify, not both"
    if "token" in given and given.keys() & {"username", "password"}:
        return "give a token or a username and password, not both"
    if given.keys() >= {"exec", "auth-provider"}:
        return "give exec or auth-provider, not both"
    if not all(isinstance(values, list) for values in given.get("as-user-extra", {}).values()):
        return "each entry of as-user-extra is a list"
    needed = ["command", "apiVersion"] if is_plugin else []
    if str(given.get("apiVersion")).endswith("/v1"):  # In v1beta1 the mode is optional.
        needed.append("interactiveMode")
    missing = [key for key in needed if key not in given]
    return f"exec needs {' and '.join(missing)}" if missing else ""


def _in_cluster_context() -> Context | None:
    """Build a context from the pod's service account; None outside a cluster."""
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not (host and port and (SERVICE_ACCOUNT / "token").is_file()):
        return None
    namespace = SERVICE_ACCOUNT / "namespace"
    return Context(
        "in-cluster",
        {
            "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
            "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt"),
        },
        {"tokenFile": str(SERVICE_ACCOUNT / "token")},
        os.environ.get("POD_NAMESPACE")
        or (namespace.read_text().strip() if namespace.is_file() else "default"),
    )
