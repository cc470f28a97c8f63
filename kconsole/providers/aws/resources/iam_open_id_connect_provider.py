"""Manages IAM OIDC providers, each a `state` in a file: aws.iam.open_id_connect_provider."""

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
from kconsole.providers.aws.findings import Findings, ResourceName
from kconsole.providers.aws.iam import trust
from kconsole.providers.aws.iam.roles import TRUST_POLICY
from kconsole.providers.aws.newer_fields import fields_unknown_to_botocore
from kconsole.providers.aws.resource_type import (
    Argument,
    AwsWriter,
    Order,
    PendingCall,
    ResourceType,
)
from kconsole.providers.aws.values import matching, sorted_texts, without_empty


def _normalize_url(url: str) -> str:
    if not re.fullmatch(r"(https://)?\w[\w.-]*(/[^\s?#]*)?", url):
        raise ValueError("it is written as https://HOST/PATH")
    return f"https://{oidc_issuer(url)}"


def _normalize_thumbprints(given: list[object]) -> list[str]:
    """Sort thumbprints, in lower case; raise ValueError if IAM would refuse them."""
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
    name_may_be_unknown = True
    has_name = False
    grants_access = True
    stage = 3
    shown_in_details = {"client_id_list": "Audiences"}
    columns = ("audiences",)
    template = {"url": "https://oidc.example.com/id/1", "client_id_list": ["sts.amazonaws.com"]}
    list_interval = 120

    def scope_and_name(self, body: Body) -> tuple[str, str]:
        """Return no parent, and the issuer; a placeholder while the URL is not known yet."""
        return "", UNKNOWN if has_unknown(body["url"]) else oidc_issuer(body["url"])

    def default_state_id(self, body: Body) -> str:
        """Label the provider in an exported file by its issuer."""
        return "oidc-" + self.scope_and_name(body)[1].replace("/", "-")

    async def identifying_arguments(self, state: State) -> Body:
        """Work out a provider's URL and ARN from whichever of the two the state gives."""
        given = state.body.get("url") or state.body.get("resource_id")
        if not given:
            return {"url": None}
        if has_unknown(given):
            return {"url": UNKNOWN, "resource_id": UNKNOWN}
        arn = await self._arn(oidc_issuer(given))
        # Never let a delete of another account's ARN hit this account's provider.
        if not state.present and given.startswith("arn:") and given != arn:
            raise StateError(f"{state.source.at('resource_id')}{given} is not of this account")
        return {"url": f"https://{oidc_issuer(given)}", "resource_id": arn}

    async def attributes_known_before_plan(
        self, state: State, read: Callable[[], Awaitable[Body | None]]
    ) -> Body:
        """Return the ARN and issuer, which follow from the URL, for other states to refer to."""
        return {"arn": state.body["resource_id"], "issuer": self.scope_and_name(state.body)[1]}

    async def read(self, address: Address) -> Body | None:
        """Read a provider; None if it is absent. `not_carried` names settings with no argument."""
        # While the URL is not known yet, the name is a label in parentheses, and no issuer.
        if (issuer := address.name).startswith("("):
            return None
        arn = await self._arn(issuer)
        found = await self.account.find(
            "iam.get_open_id_connect_provider", OpenIDConnectProviderArn=arn
        )
        if found is None:
            return None
        return {
            "resource_id": arn,
            "url": f"https://{issuer}",
            "client_id_list": found.get("ClientIDList") or [],
            "thumbprint_list": found.get("ThumbprintList"),
            "tags": found.get("Tags"),
            "arn": arn,
            "issuer": issuer,
            "created_at": str(found["CreateDate"]),
            "not_carried": fields_unknown_to_botocore(found),
        }

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        found = await self.account.call("iam.list_open_id_connect_providers")
        issuers = [oidc_issuer(each["Arn"]) for each in found.get("OpenIDConnectProviderList", ())]
        return await self.read_by_names(issuers, noun="provider")

    def order(self, state: State, live: Body | None) -> Order:
        """Provide the issuer as a dependency key, for the roles that trust it to wait on."""
        return Order(provides=(ResourceName(self.kind, state.address.name),))

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Ask before a delete, or the loss of an audience, locks pods out of their roles."""
        audiences = findings.after.get("client_id_list", [])
        lost = [each for each in findings.before.get("client_id_list", ()) if each not in audiences]
        if not findings.is_delete and (has_unknown(audiences) or not lost):
            return
        with findings.warn_if_cannot_check("which roles trust it"):
            roles = []
            for each in await self.account.list_all("iam.list_roles", "Roles"):
                change = findings.planned_change(aws_kinds.ROLE, each["RoleName"])
                document = (
                    dig(change.after, TRUST_POLICY) if change else each["AssumeRolePolicyDocument"]
                )
                if findings.before["resource_id"] in trust.federated_principals(document):
                    roles.append(each["RoleName"])
            if roles:
                tokens = f"tokens for {join_truncated(lost)}" if findings.after else "its tokens"
                reason = f"the role {join_truncated(roles)} can no longer be assumed with {tokens}"
                findings.require_consent(ConsentKind.ROLE_IN_USE, reason)

    def create_call(self, after: Body, options: Body) -> PendingCall:
        parameters = without_empty(
            Url=after["url"],
            ClientIDList=after.get("client_id_list"),
            ThumbprintList=after.get("thumbprint_list"),
            Tags=tags.as_list(after.get("tags", {})),
        )
        return PendingCall("iam.create_open_id_connect_provider", parameters)

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """Add audiences, then remove the old ones, and set the thumbprints and the tags."""
        identifier = {"OpenIDConnectProviderArn": live["arn"]}
        old: list[str] = live["client_id_list"]
        new: list[str] = changed.get("client_id_list", old)
        for each in (each for each in new if each not in old):
            await writer.call(
                "iam.add_client_id_to_open_id_connect_provider", **identifier, ClientID=each
            )
        for each in (each for each in old if each not in new):
            await writer.call(
                "iam.remove_client_id_from_open_id_connect_provider", **identifier, ClientID=each
            )
        if thumbprints := changed.get("thumbprint_list"):
            await writer.call(
                "iam.update_open_id_connect_provider_thumbprint",
                **identifier,
                ThumbprintList=thumbprints,
            )
        await tags.update_iam(writer, "open_id_connect_provider", identifier, live, changed)

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call(
            "iam.delete_open_id_connect_provider", OpenIDConnectProviderArn=live["arn"]
        )

    async def table_cells(self, live: Body) -> tuple[str, ...]:
        return (",".join(live["client_id_list"]),)

    async def _arn(self, issuer: str) -> str:
        return await self.account.iam_arn(f"oidc-provider/{issuer}")


RESOURCE_TYPE = OidcProvider
