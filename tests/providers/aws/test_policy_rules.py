"""The pure rules about policy documents: their meaning, their mistakes, and whom they trust."""

import pytest

from kconsole.providers.aws.iam import documents, identities, trust
from tests.support.aws import allowing, policy_of, trust_of

ISSUER = "oidc.eks.invalid/id/AB12"
PROVIDER = f"arn:aws:iam::123456789012:oidc-provider/{ISSUER}"
SUB, AUD, API = f"{ISSUER}:sub", f"{ISSUER}:aud", "system:serviceaccount:shop:api"
READ = {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::a"}


@pytest.mark.parametrize(
    ("left", "right", "is_same"),
    [
        (allowing("a:B", "c:D"), allowing("c:D", "a:B"), True),
        (allowing(["a:B", "c:D"]), allowing(["C:d", "a:B", "a:b"]), True),
        (allowing(["a:B", "A:b"]), allowing("a:B"), True),
        (policy_of(READ), policy_of(READ) | {"Statement": READ}, True),
        (
            policy_of(READ | {"Condition": {"Bool": {"aws:SecureTransport": True}}}),
            policy_of(READ | {"Condition": {"Bool": {"aws:securetransport": ["true"]}}}),
            True,
        ),
        (policy_of(READ), policy_of(READ | {"Resource": "arn:aws:s3:::A"}), False),
        (policy_of(READ), policy_of(READ | {"Effect": "Deny"}), False),
        (
            policy_of(READ | {"Condition": {"StringEquals": {"a": "b"}}}),
            policy_of(READ | {"Condition": {"StringEquals": {"a": "B"}}}),
            False,
        ),
    ],
)
def test_documents_are_compared_by_meaning(left, right, is_same):
    meanings = [documents.comparable_form(documents.normalize(each)) for each in (left, right)]
    assert (meanings[0] == meanings[1]) is is_same


@pytest.mark.parametrize(
    ("document", "mistake"),
    [
        (policy_of(READ), None),
        (policy_of(), "it has no statement"),
        (policy_of(READ) | {"Version": "2026-01-01"}, 'its Version is "2026-01-01"'),
        (policy_of(READ, READ | {"Effect": "allow"}), "statement 2 needs the Effect"),
        (policy_of({"Effect": "Allow", "Action": "a:B"}), "needs either Resource or NotResource"),
        (policy_of(READ | {"Actions": "a:B"}), "Did you mean 'Action'?"),
        (policy_of(READ | {"Principal": "*"}), "has a Principal"),
        (allowing("GetObject"), "not SERVICE:ACTION"),
        (policy_of(READ | {"Condition": {"aws:SourceIp": "::/0"}}), "has a Condition"),
        (policy_of(READ | {"Resource": ["*", "my-bucket"]}), "'my-bucket', which is neither"),
        (policy_of(READ | {"Condition": {"StringEqual": {"a": "b"}}}), "mean 'StringEquals'?"),
        (policy_of(READ | {"Condition": {"ForAnyValue:ArnLikeIfExists": {"a": "b"}}}), None),
        (policy_of(READ | {"Condition": {"Bool": {"a": "no"}}}), "write true or false"),
        (policy_of(READ | {"Condition": {"Bool": {"a": False}}}), None),
        (policy_of("text"), "is not a map"),
    ],
)
def test_what_iam_would_call_malformed_is_found(document, mistake):
    found = next(documents._mistakes(documents.normalize(document), "Resource"), None)
    assert found is None if mistake is None else mistake in found


@pytest.mark.parametrize(
    ("after", "takes_away"),
    [
        ([READ | {"Action": ["s3:GetObject", "s3:PutObject"], "Sid": "a"}], False),
        ([READ | {"Action": "s3:*", "Resource": "*"}], False),
        ([READ | {"Action": "s3:PutObject"}], True),
        ([READ | {"Condition": {"StringEquals": {"a": "b"}}}], True),
        ([READ, READ | {"Effect": "Deny"}], True),
    ],
)
def test_a_lost_allow_or_a_new_deny_takes_access_away(after, takes_away):
    assert documents.may_take_access_away(policy_of(READ), policy_of(*after)) is takes_away


@pytest.mark.parametrize(
    ("named", "why"),
    [
        ("ec2.amazonaws.com", ""),
        ("ec2.amazonaws.com.cn", ""),
        ("eks.amazonaws.com", "does not name ec2.amazonaws.com"),
    ],
)
def test_a_service_is_admitted_by_its_usual_name_or_by_its_name_in_china(named, why):
    document = policy_of(trust_of("ec2")["Statement"][0] | {"Principal": {"Service": named}})
    assert trust.why_not_admitted(document, trust.service_principal("ec2.amazonaws.com")) == why


def web(effect="Allow", **conditions):
    return {
        "Effect": effect,
        "Principal": {"Federated": PROVIDER},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": conditions,
    }


@pytest.mark.parametrize(
    ("statements", "why"),
    [
        ([web()], ""),
        ([web(StringEquals={SUB: API, AUD: "sts.amazonaws.com"})], ""),
        ([web(StringEquals={SUB: ["other", API]})], ""),
        ([web(StringLike={SUB: "system:serviceaccount:shop:*"})], ""),
        ([web(**{"ForAnyValue:StringLike": {SUB: "*:ap?"}})], ""),
        ([web(StringEquals={SUB: "other"}), web(StringEquals={SUB: API})], ""),
        ([web(IpAddress={"aws:SourceIp": "10.0.0.0/8"}, StringEquals={"aws:SourceVpc": "v"})], ""),
        ([web(), web("Deny", IpAddress={"aws:SourceIp": "10.0.0.0/8"})], ""),
        ([web() | {"Action": "STS:*"}], ""),
        (
            [web(StringEquals={SUB: "system:serviceaccount:shop:*"})],
            "wants sub StringEquals system",
        ),
        ([web(StringEquals={SUB: API.upper()})], "wants sub"),
        ([web(StringEquals={f"https://{SUB}": API})], "wants sub"),
        ([web(StringEquals={AUD: "other"})], "wants aud"),
        ([web(StringNotEquals={SUB: API})], "wants sub"),
        ([web(), web("Deny", StringLike={SUB: "*:shop:*"})], "denies it"),
        ([web() | {"Action": "sts:AssumeRole"}], "does not allow"),
        ([web() | {"Principal": {"Federated": f"{PROVIDER}0"}}], f"does not name {PROVIDER}"),
    ],
)
def test_a_service_accounts_token_is_kept_out_only_where_that_is_certain(statements, why):
    role = {"assume_role_policy_document": policy_of(*statements)}
    found = identities.why_no_web_identity(role, PROVIDER, "shop/api", "sts.amazonaws.com")
    assert found.startswith(why) and bool(found) == bool(why)


@pytest.mark.parametrize(
    ("changed", "no_tags", "why"),
    [
        ({}, False, ""),
        (
            {"Action": "sts:AssumeRole"},
            False,
            "does not allow pods.eks.amazonaws.com sts:TagSession",
        ),
        ({"Action": "sts:AssumeRole"}, True, ""),
        (
            {"Condition": {"StringEquals": {"aws:RequestTag/kubernetes-namespace": "shop"}}},
            False,
            "",
        ),
        (
            {"Condition": {"StringEquals": {"aws:RequestTag/kubernetes-namespace": "shop"}}},
            True,
            "wants",
        ),
        (
            {"Condition": {"StringEquals": {"aws:RequestTag/kubernetes-namespace": "bank"}}},
            False,
            "wants",
        ),
    ],
)
def test_pod_identity_needs_its_session_tags_allowed(changed, no_tags, why):
    document = policy_of(trust_of("pods.eks")["Statement"][0] | changed)
    caller = identities.pod_identity_caller({"namespace": "shop", "disable_session_tags": no_tags})
    found = trust.why_not_admitted(document, caller)
    assert found.startswith(why) and bool(found) == bool(why)


@pytest.mark.parametrize(
    ("old", "new", "is_narrowed"),
    [
        ("bucket/a", "bucket/?", False),
        ("bucket/?", "bucket/*", False),
        ("bucket/[ab]/x", "bucket/[ab]/*", False),
        ("bucket/a", "bucket/[ab]", True),
        ("bucket/*", "bucket/?", True),
    ],
)
def test_only_a_star_and_a_question_mark_widen_a_resource(old, new, is_narrowed):
    before, after = (
        {"Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": f"arn:aws:s3:::{each}"}]}
        for each in (old, new)
    )
    assert documents.may_take_access_away(before, after) == is_narrowed
