"""Opens connections for a context: TLS by kubernetes-asyncio, the proxy as kubectl picks it."""

import base64
import ipaddress
import os
import ssl
import tempfile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import aiohttp
from yarl import URL

from kconsole.model.body import Body
from kconsole.model.errors import InputError
from kconsole.providers.kubernetes.client.kubeconfig import Context
from kconsole.providers.kubernetes.client.library import RESTClientObject

_PEM_SETTINGS = ("certificate-authority", "client-certificate", "client-key")


async def open_pool(context: Context, certificate: tuple[str, str] | None) -> aiohttp.ClientSession:
    """Open a connection pool with a context's TLS settings, and a client certificate and key."""
    user = dict(
        zip(("client-certificate-data", "client-key-data"), certificate or (), strict=False)
    )
    settings = dict(context.cluster)
    if context.authority:
        settings["certificate-authority-data"] = base64.b64encode(context.authority)
    try:
        # The ssl module reads keys only from files, so they are written and soon deleted.
        with tempfile.TemporaryDirectory(prefix="kconsole-") as folder:
            files = _as_files(settings | user, Path(folder))
            files = files if context.server.startswith("https:") else {}
            # The library's own Configuration would import urllib3, which nothing here uses.
            configuration = SimpleNamespace(
                ssl_ca_cert=files.get("certificate-authority"),
                cert_file=files.get("client-certificate"),
                key_file=files.get("client-key"),
                verify_ssl=not settings.get("insecure-skip-tls-verify"),
                # Python 3.13's strict X.509 rules reject the CAs of older EKS clusters.
                disable_strict_ssl_verification=True,
                # Proxies and names are chosen per request, and ~/.netrc has no say in who we are.
                **dict.fromkeys(("tls_server_name", "proxy", "proxy_headers")),
                trust_env=False,
            )
            pool: aiohttp.ClientSession = RESTClientObject(configuration, maxsize=0).pool_manager
            # kubectl trusts a given authority as it is, root or not; Python does only from 3.13.
            # The library takes no TLS context, and aiohttp has no public way to the one it holds.
            tls: ssl.SSLContext = pool.connector._ssl  # type: ignore[union-attr]
            tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            return pool
    except (ssl.SSLError, OSError, ValueError) as error:
        raise InputError(
            f"Context '{context.name}' has an unusable certificate: {error}"
        ) from error


def _as_files(fields: Body, folder: Path) -> Body:
    """Write each inline certificate or key to a file, and return settings that name those."""
    fields = dict(fields)
    for name in _PEM_SETTINGS:
        if data := fields.pop(f"{name}-data", None):
            (folder / name).write_bytes(base64.b64decode(data))
            fields[name] = str(folder / name)
    return fields


def impersonation(user: Body) -> list[tuple[str, str]]:
    """Return the Impersonate-* headers for a kubeconfig user's `as` settings."""
    headers = [("Impersonate-Group", str(group)) for group in user.get("as-groups", ())]
    for key, values in user.get("as-user-extra", {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", str(value)) for value in values]
    if "as-uid" in user:
        headers.append(("Impersonate-Uid", user["as-uid"]))
    if "as" in user:
        headers.append(("Impersonate-User", user["as"]))
    elif headers:
        raise InputError("The kubeconfig impersonates a group, a uid or extras without 'as'.")
    return headers


def proxy_for(context: Context) -> str | None:
    """Return the URL of the proxy for a context's server; None to connect directly."""
    try:
        server = URL(context.server)
        proxy = context.cluster.get("proxy-url") or _from_environment(server)
        if proxy and URL(proxy).scheme not in ("http", "https"):
            raise InputError(f"A {URL(proxy).scheme} proxy is not supported, only HTTP and HTTPS.")
    except ValueError as error:
        raise InputError(
            f"Context '{context.name}' has an unusable server or proxy URL."
        ) from error
    return proxy or None


def _from_environment(server: URL) -> str:
    """Return HTTPS_PROXY or HTTP_PROXY, unless the server is on loopback or in NO_PROXY."""

    def variable(name: str) -> str:
        return os.environ.get(name.upper()) or os.environ.get(name, "")

    proxy = variable(f"{server.scheme}_proxy")
    exempt = ["localhost", "127.0.0.0/8", "::1", *variable("no_proxy").lower().split(",")]
    if not proxy or any(_exempts(entry.strip(), server) for entry in exempt):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, server: URL) -> bool:
    """Tell whether one entry of NO_PROXY, a domain or a CIDR range, covers the server."""
    host = server.host or ""
    entry = entry.removesuffix(f":{server.port}")
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        domain = entry.removeprefix("*")
        suffix = domain if domain.startswith(".") else f".{domain}"
        return entry == "*" or (bool(entry) and (host == domain or host.endswith(suffix)))
