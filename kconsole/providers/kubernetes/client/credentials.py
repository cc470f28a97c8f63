"""Gets the token or certificate for a request, and renews those that expire."""

import asyncio
import base64
import json
import math
import time
from dataclasses import dataclass, field
from pathlib import Path

from kconsole.model.body import Body, dig
from kconsole.model.errors import InputError, KconsoleError, TargetError
from kconsole.model.masking import encode_base64
from kconsole.model.provider import LoginPrompt
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.exec_plugin import ExecPlugin
from kconsole.providers.kubernetes.client.kubeconfig import Context
from kconsole.providers.kubernetes.client.login_turns import LoginTurns
from kconsole.providers.kubernetes.client.transport import impersonation

_REREAD_FILE_SECONDS = 60
"""How long a token or certificate is used before its file, which may rotate, is read again."""
_FAILURE_SECONDS = 3
"""How long a failed login stands, so that a burst of requests does not ask for one each."""
_CLOCK_SKEW_SECONDS = 10
_CREDENTIAL_FILE_SETTINGS = ("tokenFile", "client-certificate", "client-key")
_STATIC_CREDENTIALS = (
    "token",
    "tokenFile",
    "username",
    "client-certificate",
    "client-certificate-data",
)


@dataclass(frozen=True, eq=False)
class Credential:
    """What proves who the user is, and the Unix time from which it should be renewed."""

    authorization: str = field(default="", repr=False)
    certificate: tuple[str, str] | None = field(default=None, repr=False)
    """A client certificate and its key, each as PEM in base64."""
    renew_at: float = math.inf


class Credentials:
    """The current credential of one kubeconfig user, shared by all requests."""

    def __init__(self, context: Context, login: LoginPrompt, turns: LoginTurns) -> None:
        self._turns = turns  # Keeps several contexts' exec plugins from prompting at once.
        self._context = context
        self._login = login
        self._cached: Credential | None = None
        self._recent_failure: tuple[float, KconsoleError] | None = None
        """The time until which a failed login's error is raised again, and that error."""
        self._must_reread_kubeconfig = False
        """Whether the user's settings have stopped working, so that newer ones are looked for."""
        self._renewals = SingleFlightCache()
        self._renewal_ended_at = 0.0

    def close(self) -> None:
        """Stop a login that is under way."""
        self._renewals.clear()  # Clearing this cache cancels its fetch in flight.

    async def get(self) -> Credential:
        """Return the credential, fetching a new one if it is due or was rejected.

        A login outlives the request that started it: the user may be typing a password.
        """
        if self._cached and time.time() < self._cached.renew_at:
            return self._cached
        if self._recent_failure:
            remembered_until, error = self._recent_failure
            if time.monotonic() < remembered_until:
                raise error
        # Requests share a renewal that is under way, but not one from before the last one ended.
        return await self._renewals.get("credential", self._renew, since=self._renewal_ended_at)

    def reject(self, credential: Credential) -> None:
        """Forget a credential that did not work, unless another request has already renewed it."""
        if self._cached is credential:
            # The next renewal reads the kubeconfig again, in case that has newer credentials.
            self._cached, self._must_reread_kubeconfig = None, True

    async def _renew(self) -> Credential:
        """Fetch and cache a credential. A failure is remembered for a moment, and raised."""
        try:
            # kubectl renews an auth-provider's token by writing it to the kubeconfig.
            if self._must_reread_kubeconfig or "auth-provider" in self._context.user:
                self._context = await asyncio.to_thread(_with_latest_user, self._context)
            self._cached, self._must_reread_kubeconfig = await self._fetch(), False
        except KconsoleError as error:
            self._recent_failure = (time.monotonic() + _FAILURE_SECONDS, error)
            self._must_reread_kubeconfig = True  # The user may mend it before the next try.
            raise
        finally:
            self._renewal_ended_at = time.monotonic()  # Later requests do not reuse this renewal.
        return self._cached

    async def _fetch(self) -> Credential:
        """Get a credential from the kubeconfig, which kubectl prefers, or else its exec plugin."""
        user = self._context.user
        if not self._context.server.startswith("https:"):
            return Credential()  # As in kubectl, no secret is sent in the clear.
        if "exec" not in user or any(key in user for key in _STATIC_CREDENTIALS):
            return await asyncio.to_thread(_stored_credential, self._context)
        answer = await ExecPlugin(self._context, self._login, self._turns).credential()
        renew_at = math.inf
        if answer.expires_at is not None:
            # Renew a minute early, but use a short-lived token for most of its life.
            life = answer.expires_at - time.time()
            renew_at = time.time() + max(life - 60, life * 0.8, 1)
        authorization = _bearer(answer.token) if answer.token else ""
        return Credential(authorization, answer.certificate, renew_at)


def _with_latest_user(context: Context) -> Context:
    """Read a context again for its new credentials; refuse one that now means something else."""
    try:
        latest = context.reread() if context.reread else context
    except KconsoleError:
        return context  # A login may be rewriting the file just now.
    if not latest.has_cluster_of(context):
        change = "names another server or certificate authority"
    elif impersonation(latest.user) != impersonation(context.user):
        change = "has other impersonation settings"
    else:
        return latest
    raise TargetError(
        f"The context '{context.name}' now {change} in the kubeconfig. "
        f"To follow it, start again, or in the console type :ctx {context.name}"
    )


def _stored_credential(context: Context) -> Credential:
    """Read the credential in a kubeconfig user and its files, by kubectl's order of precedence."""
    user = context.user
    renew_at = (
        time.time() + _REREAD_FILE_SECONDS
        if any(key in user for key in _CREDENTIAL_FILE_SETTINGS)
        else math.inf
    )
    authorization = ""
    if "tokenFile" in user or "token" in user:
        authorization = _bearer(_token(user))
    elif "username" in user:
        authorization = "Basic " + encode_base64(f"{user['username']}:{user.get('password', '')}")
    elif "auth-provider" in user:
        token = str(dig(user, "auth-provider", "config", "id-token", default=""))
        authorization, renew_at = _bearer(token), min(renew_at, _usable_until(token))
        if renew_at <= time.time():
            # A refresh token may work only once, and kconsole never writes to the kubeconfig.
            raise TargetError(
                f"The OIDC id-token of '{context.name}' is missing or has expired. To renew it, "
                f"run any kubectl command, such as: kubectl --context {context.name} version"
            )
    return Credential(authorization, _client_certificate(context), renew_at)


def _token(user: Body) -> str:
    """Return the token in the user's token file, or if that cannot be read, the inline one."""
    if "tokenFile" in user:
        try:
            return Path(user["tokenFile"]).read_text(errors="replace")
        except OSError as error:
            if "token" not in user:
                raise TargetError(f"{user['tokenFile']}: {error.strerror}") from error
    return str(user["token"])


def _client_certificate(context: Context) -> tuple[str, str] | None:
    """Return the user's certificate and key in base64, inline or from files; None if none."""

    def data(name: str) -> str:
        """Return one kubeconfig setting in base64, from its file or its inline `-data` form."""
        if name not in context.user:
            return str(context.user.get(f"{name}-data", ""))
        try:
            return base64.b64encode(Path(context.user[name]).read_bytes()).decode()
        except OSError as error:
            raise InputError(
                f"Context '{context.name}' has an unusable certificate: "
                f"{context.user[name]}: {error.strerror}"
            ) from error

    certificate = data("client-certificate")
    return (certificate, data("client-key")) if certificate else None


def _usable_until(id_token: str) -> float:
    """Return the Unix time shortly before a JWT expires; 0 if it is not one that says when."""
    try:
        _, claims, _ = id_token.split(".")
        expiry = float(json.loads(base64.urlsafe_b64decode(f"{claims}=="))["exp"])
    except (ValueError, KeyError, TypeError):
        return 0
    return expiry - _CLOCK_SKEW_SECONDS


def _bearer(token: str) -> str:
    """Make a token into the value of an Authorization header."""
    if not token.strip().isprintable():
        raise TargetError("The token holds a line break or a control character.")
    return f"Bearer {token.strip()}"
