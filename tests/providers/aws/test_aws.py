"""The AWS provider, against the sandbox's emulators."""

import json
import logging
import os
import re
import secrets
from contextlib import aclosing
from itertools import takewhile
from pathlib import Path

import pytest

from kconsole.model import aws_kinds
from kconsole.model.errors import TargetError
from kconsole.model.resource import Query
from kconsole.model.result import Outcome
from kconsole.model.state import TargetRef
from tests.support.aws import DENIED, NEW, OLD, ROLE, TRUST, states
from tests.support.running import edit, results_of

PLACEHOLDER_WORDS = "(known after apply)"


def test_idems_own_export_plans_as_no_change(kconsole, aws, public_inputs):
    aws.new_cluster("demo")
    aws.install(
        cluster="demo",
        serviceAccountRoleArn="arn:aws:iam::000000000000:role/dns",
        tags={"Name": "dns"},
    )
    for name in ("describe-eks_addon.sls", "addon-present.sls"):
        kconsole("plan", public_inputs / "idem" / name, "--exit-code")


@pytest.mark.parametrize("tags", [{"a": 1}, [{"a": "1"}], [{"Key": "a", "Value": "1"}], None])
def test_other_spellings_and_read_only_fields_are_no_change(tags, kconsole, aws):
    aws.install(configurationValues='{"replicaCount": 3}', tags={"a": "1"})
    kconsole(
        "plan",
        aws.file(
            tags=tags,
            configuration_values="replicaCount:  3\n",
            resolve_conflicts="NONE",
            status="X",
            addon_arn="x",
        ),
        "--exit-code",
    )


def test_an_update_keeps_the_role_and_takes_tags_as_the_whole_set(kconsole, aws):
    aws.install(
        serviceAccountRoleArn=ROLE, tags={"a": "1", "b": "2"}, configurationValues="replicaCount: 3"
    )
    identities = [{"service_account": "dns", "role_arn": ROLE}]
    path = aws.file(
        addon_version=NEW,
        tags={"b": "3"},
        configuration_values={},
        pod_identity_associations=identities,
        resolve_conflicts="OVERWRITE",
    )
    assert (
        "OVERWRITE, which discards changes that were made in the cluster"
        in kconsole("apply", path, "--yes").out
    )
    live = aws.addon()
    assert (
        live["addonVersion"],
        live["serviceAccountRoleArn"],
        live["tags"],
        live["configurationValues"],
    ) == (NEW, ROLE, {"b": "3"}, "{}")
    kconsole("plan", path, "--exit-code")
    kconsole("undo", "--yes")
    live = aws.addon()
    assert (live["addonVersion"], live["tags"], live["podIdentityAssociations"]) == (
        OLD,
        {"a": "1", "b": "2"},
        [],
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"addon_version": "v9"},
            f"aws.sls:5: coredns has no version v9 that fits the cluster. These do: {NEW}",
        ),
        (
            {"resource_id": "kube-proxy", "addon_version": "v1.34.0-eksbuild.2"},
            "no version v1.34.0-eksbuild.2 that fits",
        ),
        ({"resource_id": "nothing"}, "AWS has no add-on 'nothing'"),
        (
            {"configuration_values": {"replicaCount": "two"}},
            "aws.sls:6: configuration_values.replicaCount: 'two' is not of type 'integer'",
        ),
        ({"configuration_values": "{"}, "broken YAML"),
        ({"adon_version": OLD}, "Did you mean 'addon_version'?"),
        ({"cluster_name": "nowhere"}, "there is no EKS cluster 'nowhere'"),
    ],
    ids=range(7),
)
def test_the_plan_checks_what_it_can(arguments, message, kconsole, aws):
    assert message in kconsole("plan", aws.file(**arguments), code=1).err


@pytest.mark.parametrize(
    ("match", "note"),
    [
        ("supported-versions", "version and values were not checked"),
        ("schemas", "values were not checked"),
    ],
)
def test_a_denied_look_up_is_noted_and_the_run_goes_on(match, note, kconsole, aws):
    aws.fail({"match": match, **DENIED})
    assert (
        note in kconsole("apply", aws.file(configuration_values={"replicaCount": 2}), "--yes").out
    )


@pytest.mark.parametrize(
    ("fault", "action", "outcome", "reason"),
    [
        ("create-fails", "create", "failed", "CREATE_FAILED: InternalFailure"),
        ("conflict", "create", "failed", "ConfigurationConflict"),
        ("degraded", "create", "timeout", "DEGRADED: InsufficientNumberOfReplicas"),
        ("update-fails", "update", "failed", "the update ended as Failed"),
        ("conflict", "update", "failed", "ConfigurationConflict"),
        ("degraded", "update", "timeout", "DEGRADED"),
        ("delete-fails", "delete", "failed", "DELETE_FAILED"),
    ],
)
def test_each_way_to_fail_gives_awss_reason(fault, action, outcome, reason, kconsole, aws):
    if action != "create":
        aws.install(tags={"sandbox": fault} if action == "delete" else {"a": "b"})
    path = aws.file(
        addon_version=NEW,
        tags={"sandbox": fault},
        resolve_conflicts="NONE",
        timeout={action: {"delay": 0.1, "max_attempts": 15 if outcome == "timeout" else 300}},
    )
    entry = kconsole(
        "delete" if action == "delete" else "apply", path, "--yes", "-o", "json", code=1
    ).only
    assert (entry["outcome"], reason in entry["comment"][0]) == (outcome, True)


async def test_a_delete_by_someone_else_fails_the_wait(workspace, aws, monkeypatch):
    monkeypatch.setattr("kconsole.providers.aws.consistency.READ_LAG_SECONDS", 0)
    plan = await workspace.plan(await workspace.load([str(aws.file(tags={"sandbox": "degraded"}))]))
    async for event in workspace.run(plan).events():
        if "DEGRADED" in event.health.message:
            aws.eks.delete_addon(clusterName=aws.cluster, addonName="coredns")
    assert (event.outcome, event.reason) == (Outcome.FAILED, "someone else has deleted it")


def test_throttling_and_a_busy_add_on_are_waited_out(kconsole, aws):
    aws.install()
    aws.fail(
        {"match": "GET", "status": 429, "code": "ThrottlingException", "times": 2},
        {"match": "/update$", "status": 409, "code": "ResourceInUseException", "times": 2},
    )
    kconsole("apply", aws.file(addon_version=NEW), "--yes")
    assert (aws.addon()["addonVersion"], aws.addon()["status"]) == (NEW, "ACTIVE")


def test_an_update_is_awaited_without_the_right_to_describe_it(kconsole, aws):
    aws.install()
    aws.fail({"match": "/updates/", **DENIED})
    kconsole("apply", aws.file(addon_version=NEW), "--yes")
    assert aws.addon()["addonVersion"] == NEW


async def test_an_edit_preserves_unless_it_is_switched(workspace, aws):
    aws.install()
    plan = await edit(workspace, "addon", "coredns", OLD, NEW, scope=aws.cluster)
    assert plan.changes[0].write.options["resolve_conflicts"] == "PRESERVE"
    switched = await workspace.plan_with_next_option(plan, plan.changes[0].write_options[0])
    assert switched.changes[0].write.options["resolve_conflicts"] == "OVERWRITE"
    assert [result.ok for result in await results_of(workspace.run(switched))] == [True]


def test_describe_covers_all_pages_and_reports_an_unreadable_cluster(kconsole, aws):
    for name in ("coredns", "kube-proxy", "vpc-cni"):
        aws.install(name)
    aws.fail({"match": f"/clusters/{(denied_cluster := aws.new_cluster())}/", **DENIED})
    ran = kconsole("describe", "aws.eks.addon", code=1)
    assert [line for line in ran.out.splitlines() if line.startswith("c")] == [
        f"{aws.cluster}-{n}:" for n in ("coredns", "kube-proxy", "vpc-cni")
    ]
    assert f"cluster {denied_cluster}: ListAddons is denied" in ran.err


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ("denied", "is denied"),
        ("expired", "have expired"),
        ("missing", "No credentials were found"),
    ],
)
def test_a_credentials_problem_is_one_line_and_never_absent_or_empty(
    problem, message, kconsole, aws, monkeypatch
):
    with monkeypatch.context() as scoped:
        if problem == "missing":
            for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
                scoped.delenv(name)
            scoped.setenv("BOTO_CONFIG", "/dev/null")
        else:
            aws.fail(
                {"match": "", **DENIED}
                | ({"code": "ExpiredTokenException"} if problem == "expired" else {})
            )
        for command in (("plan", aws.file("absent")), ("describe", "addons")):
            ran = kconsole(*command, code=1)
            assert (message in ran.err, ran.err.count("\n"), "already absent" in ran.out) == (
                True,
                1,
                False,
            )


def test_a_role_is_compared_parsed_updated_in_place_or_refused(kconsole, aws):
    name = f"r{secrets.token_hex(4)}"
    aws.iam.create_role(
        RoleName=name, AssumeRolePolicyDocument=json.dumps(TRUST), Tags=[{"Key": "a", "Value": "1"}]
    )

    def role(**arguments):
        return states(
            **{
                name: (
                    "aws.iam.role.present",
                    {"assume_role_policy_document": json.dumps(TRUST, indent=4), **arguments},
                )
            }
        )

    kconsole("plan", role(), "--exit-code")
    assert "AWS cannot change the path" in kconsole("plan", role(path="/other/"), code=1).err
    kconsole("apply", role(description="mine", max_session_duration=7200, tags={"b": "2"}), "--yes")
    live = aws.iam.get_role(RoleName=name)["Role"]
    assert (live["Description"], live["MaxSessionDuration"], live["Tags"]) == (
        "mine",
        7200,
        [{"Key": "b", "Value": "2"}],
    )
    aws.iam.attach_role_policy(RoleName=name, PolicyArn="arn:aws:iam::aws:policy/ReadOnlyAccess")
    assert "AWS will refuse" in kconsole("delete", "aws.sls", "--yes", code=1).err
    absent = states(**{name: ("aws.iam.role.absent", {"detach_role_policies": True})})
    inline = {
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Deny", "Action": "*", "Resource": "*"}],
    }
    aws.iam.put_role_policy(RoleName=name, PolicyName="own", PolicyDocument=json.dumps(inline))
    assert "inline policies" in kconsole("apply", absent, "--yes", code=1).err
    aws.iam.delete_role_policy(RoleName=name, PolicyName="own")
    kconsole("apply", absent, "--yes")


def test_a_subnet_is_found_by_vpc_and_block(kconsole, aws):
    vpc = aws.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    desired = {"vpc_id": vpc, "cidr_block": "10.0.1.0/24", "availability_zone": "us-east-1a"}
    for public in (True, False):
        entry = kconsole(
            "apply",
            states(
                a=(
                    "aws.ec2.subnet.present",
                    desired | {"map_public_ip_on_launch": public, "tags": {"p": public}},
                )
            ),
            "--yes",
            "-o",
            "json",
        ).only
        (live,) = aws.ec2.describe_subnets(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["Subnets"]
        assert (live["MapPublicIpOnLaunch"], live["SubnetId"]) == (
            public,
            entry["new_state"]["resource_id"],
        )
    for change in (
        {"availability_zone": "us-east-1b"},
        {"resource_id": live["SubnetId"], "cidr_block": "10.0.2.0/24"},
    ):
        assert (
            "AWS cannot change"
            in kconsole("plan", states(a=("aws.ec2.subnet.present", desired | change)), code=1).err
        )
    assert (
        "1 deleted"
        in kconsole(
            "apply", states(a=("aws.ec2.subnet.absent", {"resource_id": live["SubnetId"]})), "--yes"
        ).out
    )
    assert "already absent" in kconsole("plan", "aws.sls").out


def test_a_cluster_takes_its_updates_one_at_a_time(kconsole, aws):
    def cluster(**arguments):
        return states(**{aws.cluster: ("aws.eks.cluster.present", arguments)})

    assert "in quotes" in kconsole("plan", cluster(version=1.3), code=1).err
    assert "one minor version at a time" in kconsole("plan", cluster(version="1.35"), code=1).err
    assert (
        "cannot change the role_arn" in kconsole("plan", cluster(role_arn=f"{ROLE}2"), code=1).err
    )
    assert (
        "Unknown parameter"
        in kconsole(
            "plan", cluster(resources_vpc_config={"endpoint_public_access": False}), code=1
        ).err
    )
    assert (
        "cannot change"
        in kconsole(
            "plan", cluster(kubernetes_network_config={"serviceIpv4Cidr": "10.9.0.0/16"}), code=1
        ).err
    )
    logging = {"clusterLogging": [{"types": ["audit"], "enabled": True}]}
    kconsole(
        "apply",
        cluster(
            version="1.34",
            logging=logging,
            resources_vpc_config={"endpointPrivateAccess": True},
            tags={"a": "1"},
        ),
        "--yes",
    )
    kconsole("plan", "aws.sls", "--exit-code")
    assert aws.eks.describe_cluster(name=aws.cluster)["cluster"]["version"] == "1.34"


async def plan_of(workspace, path):
    return await workspace.plan(await workspace.load([str(path)]))


async def test_deleting_a_cluster_is_destructive(workspace, aws):
    plan = await plan_of(workspace, states(**{aws.cluster: ("aws.eks.cluster.absent", {})}))
    assert [change.destructive for change in plan.changes] == [True]


@pytest.mark.parametrize("fault", [DENIED, {"status": 400, "code": "InvalidRequestException"}])
async def test_a_rejected_call_fails_only_its_state(fault, workspace, aws):
    aws.fail({"match": "/addons/coredns", **fault})
    addon = ("aws.eks.addon.present", {"cluster_name": aws.cluster})
    plan = await plan_of(workspace, states(**{"coredns": addon, "vpc-cni": addon}))
    failed = {change.state.name: bool(change.error) for change in plan.changes}
    assert failed == {"coredns": True, "vpc-cni": False}


async def test_a_rejected_call_is_a_problem_of_a_list_and_not_its_end(workspace, aws):
    aws.install()
    aws.fail({"match": f"/clusters/{(denied_cluster := aws.new_cluster())}/", **DENIED})
    target = await workspace.targets.open(TargetRef("aws"))
    async with aclosing(target.watch(Query(aws_kinds.ADDON))) as updates:
        update = await anext(updates)
    assert [row.address.scope for row in update.rows] == [aws.cluster]
    assert update.problem.startswith(f"cluster {denied_cluster}: ListAddons is denied")


async def test_an_unreachable_account_fails_the_plan_and_logs_its_retries(
    workspace, aws, dead_port, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG, "kconsole")
    with monkeypatch.context() as scoped:
        scoped.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{dead_port}")
        with pytest.raises(TargetError, match="Could not connect"):
            await plan_of(workspace, aws.file())
    assert re.search(
        r"eks.DescribeAddon EndpointConnectionError in \d+ ms \(retry 5\)", caplog.text
    )


async def test_the_log_has_each_call_and_retry_and_nothing_that_they_hold(workspace, aws, caplog):
    caplog.set_level(logging.DEBUG, "kconsole")
    aws.fail({"match": "POST .*/addons$", "status": 429, "code": "ThrottlingException", "times": 1})
    plan = await plan_of(workspace, aws.file(configuration_values={"corefile": "hunter2"}))
    assert [result.ok for result in await results_of(workspace.run(plan))] == [True]
    records = [each for each in caplog.records if each.name.startswith("kconsole.providers.aws")]
    assert {record.levelno for record in records} == {logging.DEBUG}
    assert {re.sub(r"\d+ ms", "N ms", record.getMessage()) for record in records} >= {
        "eks.DescribeAddon 404 ResourceNotFoundException in N ms",
        "eks.DescribeAddonVersions 200 in N ms",
        "eks.CreateAddon 429 ThrottlingException in N ms",
        "eks.CreateAddon 200 in N ms (retry 1)",
    }
    for private in ("hunter2", "told to refuse", os.environ["AWS_ACCESS_KEY_ID"]):
        assert private not in caplog.text


def test_a_fault_that_never_fired_fails_the_test(aws):
    aws.fail({"match": "/nowhere", **DENIED})
    with pytest.raises(AssertionError, match=r"never fired.*/nowhere"):
        aws.fail()


def test_a_users_own_words_for_a_placeholder_are_written_and_checked(kconsole, aws):
    name = f"r{secrets.token_hex(4)}"
    role = {"assume_role_policy_document": TRUST, "description": PLACEHOLDER_WORDS}
    kconsole("apply", states(**{name: ("aws.iam.role.present", role)}), "--yes")
    assert aws.iam.get_role(RoleName=name)["Role"]["Description"] == PLACEHOLDER_WORDS
    ran = kconsole("plan", aws.file(addon_version=PLACEHOLDER_WORDS), code=1)
    assert f"has no version {PLACEHOLDER_WORDS}" in ran.err


def test_values_that_embed_an_unknown_reference_are_checked_once_it_is_known(kconsole, aws):
    name = f"r{secrets.token_hex(4)}"
    # As an integer, replicaCount would reject the placeholder.
    values = f'{{"replicaCount": ${{aws.iam.role:{name}:max_session_duration}}}}'
    path = states(
        **{name: ("aws.iam.role.present", {"assume_role_policy_document": TRUST})},
        coredns=(
            "aws.eks.addon.present",
            {"cluster_name": aws.cluster, "configuration_values": values},
        ),
    )
    assert f"replicaCount: {PLACEHOLDER_WORDS}" in kconsole("apply", path, "--yes").out
    assert json.loads(aws.addon()["configurationValues"]) == {"replicaCount": 3600}


def test_a_crashed_runs_placeholder_for_an_id_does_not_hide_the_subnet_from_undo(kconsole, aws):
    vpc = aws.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnet = ("aws.ec2.subnet.present", {"vpc_id": vpc, "cidr_block": "10.0.1.0/24"})
    kconsole("apply", states(a=subnet), "--yes")
    (record,) = Path(os.environ["XDG_STATE_HOME"]).rglob("*.jsonl")
    lines = record.read_text().splitlines(keepends=True)
    until_crash = "".join(takewhile(lambda line: json.loads(line).get("stage") != "written", lines))
    assert f'"resource_id":"{PLACEHOLDER_WORDS}"' in until_crash
    record.write_text(until_crash)
    kconsole("undo", "--yes")
    assert aws.ec2.describe_subnets(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["Subnets"] == []
