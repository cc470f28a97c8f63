"""Defines aws.iam.open_id_connect_provider."""

import re
from collections.abc import Awaitable, Callable, Sequence

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig
from kconsole.model.consent import ConsentKind
from kconsole.model.errors import StateError
from kconsole.model.resource import Unreadable
from kconsole.model.state import Address, State
from kconsole.model.text import join_truncated
from kconsole.model.unknown import UNKNOWN, has_unknown
from kconsole.providers.aws import tags
from kconsole.providers.aws.arns import oidc_issuer
from kconsole.providers.aws.findings import Findings, Name
from kconsole.providers.aws.iam import trust
from kconsole.providers.aws.iam.roles import TRUST_POLICY
from kconsole.providers.aws.newer_fields import dropped_from
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWriter,
    Order,
    PendingCall,
    ResourceType,
    matching,
    read_each,
    sorted_texts,
    without_empty,
)


def _normalize_url(url: str) -> str:
    if not re.fullmatch(r"(https://)?\w[\w.-]*(/[^\s?#]*)?", url):
        raise ValueError("it is written as https://HOST/PATH")
    return f"https://{oidc_issuer(url)}"


def _normalize_thumbprints(given: list[object]) -> list[str]:
    texts = sorted_texts(given)
    if has_unknown(texts):
        return texts
    if not (0 < len(texts) <= 5 and all(re.fullmatch("[0-9a-fA-F]{40}", t) for t in texts)):
        raise ValueError("give one to five, of 40 hex digits each, or leave it out")
    return sorted(each.lower() for each in texts)


class OidcProvider(ResourceType):
    """An issuer of tokens that IAM accepts, such as a cluster. It goes by its URL, less https://."""

    kind = aws_kinds.OIDC_PROVIDER
    create_operation = "iam.CreateOpenIDConnectProvider"
    arguments = {
        "resource_id": Argument(
            normalize=matching(
                r"arn:[\w-]+:iam::\d+:oidc-provider/\S+",
                "arn:aws:iam::ACCOUNT:oidc-provider/HOST/PATH",
            ),
            help="The provider's ARN, which follows from its URL.",
        ),
        "url": Argument(
            required=True,
            immutable=True,
            normalize=_normalize_url,
            help="For a cluster, ${aws.eks.cluster:ID:identity:oidc:issuer}.",
        ),
        "client_id_list": Argument(
            list, empty=[], normalize=sorted_texts, help="The audiences: sts.amazonaws.com for EKS."
        ),
        "thumbprint_list": Argument(
            list, normalize=_normalize_thumbprints, help="By default, IAM finds it."
        ),
        "tags": tags.TAGS,
    }
    read_only = ("arn", "issuer")
    uid_attribute = "created_at"
    may_be_named_late = True
    has_name = False
    grants_access = True
    stage = 3
    shown_in_details = {"client_id_list": "Audiences"}
    columns = ("audiences",)
    template = {"url": "https://oidc.example.com/id/1", "client_id_list": ["sts.amazonaws.com"]}
    list_interval = 120

    def scope_and_name(self, body: Body) -> tuple[str, str]:
        return "", UNKNOWN if has_unknown(body["url"]) else oidc_issuer(body["url"])

    def state_id(self, body: Body) -> str:
        return "oidc-" + self.scope_and_name(body)[1].replace("/", "-")

    async def identify(self, state: State) -> Body:
        given = state.body.get("url") or state.body.get("resource_id")
        if not given:
            return {"url": None}
        if has_unknown(given):
            return {"url": UNKNOWN, "resource_id": UNKNOWN}
        arn = await self._arn(oidc_issuer(given))
        if not state.present and given.startswith("arn:") and given != arn:
            raise StateError(f"{state.source.at('resource_id')}{given} is not of this account")
        return {"url": f"https://{oidc_issuer(given)}", "resource_id": arn}

    async def foreseen(self, state: State, read: Callable[[], Awaitable[Body | None]]) -> Body:
        return {"arn": state.body["resource_id"], "issuer": self.scope_and_name(state.body)[1]}

    async def read(self, address: Address) -> Body | None:
        if address.name.startswith("("):  # The state's id, which stands in for an unknown URL.
            return None
        return next(iter(await self._read_named(address.name)), None)

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        found = await self.account.call("iam.list_open_id_connect_providers")
        issuers = [oidc_issuer(each["Arn"]) for each in found.get("OpenIDConnectProviderList", ())]
        return await read_each(issuers, "provider", self._read_named)

    def order(self, state: State, live: Body | None) -> Order:
        return Order(provides=(Name(self.kind, state.address.name),))

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Ask before the roles that trust it stop admitting anyone: IAM itself does not mind."""
        kept = findings.after.get("client_id_list", [])
        lost = [each for each in findings.before.get("client_id_list", ()) if each not in kept]
        if findings.after and (has_unknown(kept) or not lost):
            return
        with findings.checking("which roles trust it"):
            roles = []
            for each in await self.account.list_all("iam.list_roles", "Roles"):
                change = findings.change_of(aws_kinds.ROLE, each["RoleName"])
                document = (
                    dig(change.after, TRUST_POLICY) if change else each["AssumeRolePolicyDocument"]
                )
                if findings.before["resource_id"] in trust.federated_principals(document):
                    roles.append(each["RoleName"])
            if roles:
                tokens = f"tokens for {join_truncated(lost)}" if findings.after else "its tokens"
                reason = f"the role {join_truncated(roles)} can no longer be assumed with {tokens}"
                findings.ask(ConsentKind.ROLE_IN_USE, reason)

    def create_call(self, after: Body, options: Body) -> PendingCall:
        parameters = without_empty(
            Url=after["url"],
            ClientIDList=after.get("client_id_list"),
            ThumbprintList=after.get("thumbprint_list"),
            Tags=tags.as_list(after.get("tags", {})),
        )
        return PendingCall("iam.create_open_id_connect_provider", parameters)

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        which = {"OpenIDConnectProviderArn": live["arn"]}
        old: list[str] = live["client_id_list"]
        new: list[str] = changed.get("client_id_list", old)
        for each in (each for each in new if each not in old):
            await writer.call(
                "iam.add_client_id_to_open_id_connect_provider", **which, ClientID=each
            )
        for each in (each for each in old if each not in new):
            await writer.call(
                "iam.remove_client_id_from_open_id_connect_provider", **which, ClientID=each
            )
        if thumbprints := changed.get("thumbprint_list"):
            await writer.call(
                "iam.update_open_id_connect_provider_thumbprint",
                **which,
                ThumbprintList=thumbprints,
            )
        await tags.update_iam(writer, "open_id_connect_provider", which, live, changed)

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call(
            "iam.delete_open_id_connect_provider", OpenIDConnectProviderArn=live["arn"]
        )

    async def cells(self, live: Body) -> tuple[str, ...]:
        return (",".join(live["client_id_list"]),)

    async def _arn(self, issuer: str) -> str:
        return await self.account.iam_arn(f"oidc-provider/{issuer}")

    async def _read_named(self, issuer: str) -> list[Body]:
        """Return the provider of this issuer as a list of one; empty if it does not exist."""
        arn = await self._arn(issuer)
        found = await self.account.find(
            "iam.get_open_id_connect_provider", OpenIDConnectProviderArn=arn
        )
        if found is None:
            return []
        return [
            {
                "resource_id": arn,
                "url": f"https://{issuer}",
                "client_id_list": found.get("ClientIDList") or [],
                "thumbprint_list": found.get("ThumbprintList"),
                "tags": found.get("Tags"),
                "arn": arn,
                "issuer": issuer,
                "created_at": str(found["CreateDate"]),
                "not_carried": dropped_from(found),
            }
        ]


RESOURCE_TYPE = OidcProvider
