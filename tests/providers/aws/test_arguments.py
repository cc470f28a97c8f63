"""A state's arguments are normalized without a call, and placeholders are told by their type."""

import re
from pathlib import Path

import pytest

from kconsole.model import aws_kinds
from kconsole.model.body import leaves
from kconsole.model.errors import StateError
from kconsole.model.references import expand
from kconsole.model.state import State, Syntax
from kconsole.model.unknown import UNKNOWN, Unknown
from kconsole.providers.aws.findings import AccountReads
from kconsole.providers.aws.planner import AwsPlanner
from kconsole.providers.aws.registry import load_resource_types

WORDS = "(known after apply)"
REFERENCE = "${aws.iam.role:other:arn}"
TYPES = load_resource_types(account=None)
IDENTITY = {
    "aws.eks.addon": {"cluster_name": "demo"},
    "aws.ec2.subnet": {"vpc_id": "vpc-1", "cidr_block": "10.0.0.0/24"},
}


async def resolve(state_type, **arguments):
    """Resolve a state whose references are all unknown, and return its body."""
    body = expand(IDENTITY.get(state_type, {}) | arguments, "aws", lambda _: UNKNOWN)
    state = State(state_type, body, Syntax.IDEM, name="example")
    return (await AwsPlanner(TYPES, AccountReads("aws", None, TYPES, None)).resolve(state)).body


def test_each_listed_kind_has_its_class():
    assert [each.kind for each in TYPES.values()] == list(aws_kinds.KINDS)


@pytest.mark.parametrize(("text", "unknowns"), [(REFERENCE, 1), (WORDS, 0)])
@pytest.mark.parametrize(
    ("state_type", "name", "value_with"),
    [
        ("aws.iam.role", "description", lambda text: text),
        ("aws.iam.role", "description", lambda text: f"for {text}"),
        ("aws.iam.role", "tags", lambda text: {"a": text, "own": WORDS}),
        ("aws.iam.role", "tags", lambda text: [{"Key": "a", "Value": text}]),
        (
            "aws.iam.role",
            "assume_role_policy_document",
            lambda text: {"Statement": {"Sid": WORDS, "Principal": {"AWS": [text]}}},
        ),
        (
            "aws.iam.role",
            "assume_role_policy_document",
            lambda text: f'{{"Statement": [{{"Principal": {{"AWS": "{text}"}}}}]}}',
        ),
        ("aws.eks.addon", "configuration_values", lambda text: {"a": text, "own": WORDS}),
        ("aws.eks.addon", "configuration_values", lambda text: f'{{"env": {{"A": "{text}"}}}}'),
        (
            "aws.eks.addon",
            "pod_identity_associations",
            lambda text: [{"service_account": WORDS, "role_arn": text}],
        ),
        ("aws.eks.cluster", "resources_vpc_config", lambda text: {"subnetIds": [text, "subnet-1"]}),
        (
            "aws.eks.cluster",
            "logging",
            lambda text: {"clusterLogging": [{"types": [text], "enabled": True}]},
        ),
    ],
)
async def test_only_a_reference_stays_unknown(state_type, name, value_with, text, unknowns):
    normalized = (await resolve(state_type, **{name: value_with(text)}))[name]
    assert sum(isinstance(leaf, Unknown) for _, leaf in leaves(normalized)) == unknowns


@pytest.mark.parametrize(
    ("state_type", "name", "message"),
    [
        ("aws.iam.role", "max_session_duration", "must be a whole number"),
        ("aws.iam.role", "assume_role_policy_document", "a policy is a map"),
        ("aws.eks.cluster", "version", "it is written as"),
        ("aws.ec2.subnet", "ipv6_cidr_block", "does not appear to be"),
    ],
)
async def test_only_a_reference_puts_off_a_check(state_type, name, message):
    assert (await resolve(state_type, **{name: REFERENCE}))[name] is UNKNOWN
    with pytest.raises(StateError, match=message):
        await resolve(state_type, **{name: WORDS})


@pytest.mark.parametrize(
    ("statement", "key"),
    [(None, "Statement"), ({"Effect": None}, "Effect"), ({"Principal": {"AWS": [None]}}, "AWS")],
)
async def test_an_empty_value_in_a_policy_is_named(statement, key):
    with pytest.raises(StateError, match=f"assume_role_policy_document: {key} has no value"):
        await resolve("aws.iam.role", assume_role_policy_document={"Statement": statement})


@pytest.mark.parametrize(("item", "cause"), [(None, "has no value"), ({"id": "a"}, "is a map")])
@pytest.mark.parametrize(
    ("state_type", "name", "value_with"),
    [
        ("aws.eks.cluster", "resources_vpc_config", lambda item: {"subnetIds": ["subnet-1", item]}),
        (
            "aws.eks.addon",
            "pod_identity_associations",
            lambda item: [{"service_account": item, "role_arn": REFERENCE}],
        ),
    ],
)
async def test_only_a_scalar_is_taken_as_text(state_type, name, value_with, item, cause):
    with pytest.raises(StateError, match=f"{name}: an item {cause}"):
        await resolve(state_type, **{name: value_with(item)})


async def test_disabling_a_subnets_local_interface_clears_its_index():
    body = await resolve("aws.ec2.subnet", disable_lni_at_device_index=True)
    assert body["enable_lni_at_device_index"] == ""
    assert "disable_lni_at_device_index" not in body


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"HostnameTyp": "ip-name"}, "expected a map of HostnameType"),
        ({"HostnameType": "ip"}, "HostnameType is one of ip-name, resource-name"),
        ({"EnableResourceNameDnsARecord": "yes"}, "ARecord must be true or false"),
    ],
)
async def test_a_subnets_dns_option_that_ec2_would_reject_is_refused(options, message):
    with pytest.raises(StateError, match=message):
        await resolve("aws.ec2.subnet", private_dns_name_options_on_launch=options)


async def test_a_subnets_dns_options_are_spelled_as_ec2_does():
    given = {"hostname_type": "ip-name", "EnableResourceNameDnsAAAARecord": REFERENCE}
    body = await resolve("aws.ec2.subnet", private_dns_name_options_on_launch=given)
    assert body["private_dns_name_options_on_launch"] == {
        "HostnameType": "ip-name",
        "EnableResourceNameDnsAAAARecord": UNKNOWN,
    }


def test_the_manual_lists_the_iam_action_of_every_call():
    root = Path(__file__).parents[3]
    source = "".join(path.read_text() for path in (root / "kconsole/providers/aws").rglob("*.py"))
    calls = set(re.findall(r'"(?:eks|iam|ec2|sts)\.([a-z]+_\w+)"', source))
    listed = set(re.findall(r"[`:]([A-Z]\w+)`", (root / "docs/aws.md").read_text()))
    assert len(calls) > 60
    assert {call.replace("_", "") for call in calls} - {each.lower() for each in listed} == set()


@pytest.mark.parametrize(
    ("state_type", "name"),
    [("aws.iam.role", "assume_role_policy_document"), ("aws.eks.addon", "configuration_values")],
)
@pytest.mark.parametrize("value", ["x", REFERENCE])
async def test_a_repeated_key_in_json_text_is_refused(state_type, name, value):
    text = f'{{"Statement": {{"Condition": {{"Twice": {{"a": "{value}"}}, "Twice": {{}}}}}}}}'
    with pytest.raises(StateError, match="Twice"):
        await resolve(state_type, **{name: text})


async def test_bad_json_is_refused_with_its_position():
    with pytest.raises(StateError, match="line 2, column 15"):
        await resolve("aws.iam.role", assume_role_policy_document='{\n "Statement": }')
