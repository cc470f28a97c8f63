"""Node groups, access entries and pod identity associations."""

import json

import boto3
import pytest

from kconsole.settings import bundled
from tests.support.aws import ROLE, TRUST, states, trust_of
from tests.support.objects import write
from tests.support.running import consenting

VIEW, EDIT = (
    f"arn:aws:eks::aws:cluster-access-policy/AmazonEKS{x}Policy" for x in ("View", "Edit")
)
EVERYWHERE = {"type": "cluster"}
TAINT = {"key": "gpu", "value": "yes", "effect": "NO_SCHEDULE"}


@pytest.fixture
def aws(aws):
    aws.cluster = aws.new_cluster(accessConfig={"authenticationMode": "API"})
    return aws


def test_c10_the_sample_makes_upgrades_and_deletes_a_whole_cluster(kconsole_ns, aws, kubectl):
    vpc = aws.ec2.create_vpc(CidrBlock="172.31.0.0/16")["Vpc"]["VpcId"]
    folder = bundled("sample_states") / "eks"
    sample = folder / "cluster.sls", "--params", folder / "params.yaml", "--params", "own.yaml"
    write("own.yaml", f"vpc_id: {vpc}")
    plan = kconsole_ns("plan", *sample).out
    assert "18 to create" in plan
    assert "states go to sandbox, not to this new cluster" in plan
    kconsole_ns("apply", *sample, "--yes", "--timeout", "30")
    aws.cluster = "staging"
    assert (aws.addon()["status"], aws.nodes()["status"]) == ("ACTIVE", "ACTIVE")
    assert kubectl.get("cm/staging-facts")["data"]["cluster"] == aws.described()["arn"]
    kconsole_ns("plan", *sample, "--exit-code")

    kconsole_ns("describe", "aws.*", "--out", "all.sls")
    exported = json.loads(kconsole_ns("plan", "all.sls", "--exit-code", "-o", "json").out)
    assert len({key.partition("_|-")[0] for key in exported}) >= 8
    assert sum("access_entry" in key for key in exported) == 1  # Not the nodes' own.

    write(
        "own.yaml",
        f"vpc_id: {vpc}\nversion: '1.34'\naddon_versions: {{kube-proxy: v1.34.0-eksbuild.2}}",
    )
    assert "3 updated" in kconsole_ns("apply", *sample, "--yes").out
    assert (aws.described()["version"], aws.nodes()["version"]) == ("1.34", "1.34")
    kconsole_ns("plan", *sample, "--exit-code")

    assert "18 deleted" in consenting(kconsole_ns, "delete", *sample, "--yes").out
    assert "staging" not in kconsole_ns("describe", "aws.*").out

    kconsole_ns("undo", "--yes")  # The subnets come back with other ids.
    kconsole_ns("plan", *sample, "--exit-code")
    deleted = kconsole_ns("delete", *sample, "--yes", "--confirm-delete=cluster/staging")
    assert "uses the role" not in deleted.out


def test_a_node_group_is_made_changed_in_two_updates_and_undone(kconsole, aws):
    fixed = {"subnets": aws.subnets[::-1], "node_role": ROLE}
    path = states(workers=aws.part("nodegroup", **fixed, labels={"a": "1"}, taints=[TAINT]))
    with aws.outlasting_the_first_poll():
        assert "CREATING" in kconsole("apply", path, "-y").err
    made = aws.nodes()
    changed = {
        "labels": {"b": "true"},
        "taints": [{"key": "spot", "effect": "NO_EXECUTE"}],
        "update_config": {"max_unavailable_percentage": 50},
        "release_version": "1.33.9-20260505",
        "tags": {"team": "a"},
    }
    path = states(workers=aws.part("nodegroup", **fixed, **changed))
    assert "EKS replaces its 2 nodes" in kconsole("apply", path, "--yes").out
    kconsole("plan", path, "--exit-code")
    assert (aws.nodes()["labels"], aws.nodes()["updateConfig"]) == (
        {"b": "true"},
        {"maxUnavailablePercentage": 50},
    )
    assert "takes nodes back from 1.33.9-20260505" in kconsole("undo", "--yes", code=1).err
    kconsole("undo", "--yes", "--confirm-rollback", aws.cluster)
    assert aws.nodes() == made


def test_the_desired_size_belongs_to_an_autoscaler(kconsole, aws):
    aws.add_nodes(scalingConfig={"minSize": 1, "maxSize": 9, "desiredSize": 5})

    def sizes(low, high):
        scaling = {"minSize": low, "maxSize": high, "desiredSize": low}
        return states(workers=aws.part("nodegroup", scaling_config=scaling))

    kconsole("plan", sizes(1, 9), "--exit-code")
    kconsole("apply", sizes(2, 8), "--yes")
    assert aws.nodes()["scalingConfig"] == {"minSize": 2, "maxSize": 8, "desiredSize": 5}
    assert "EKS terminates 2 nodes" in kconsole("apply", sizes(2, 3), "--yes").out
    assert aws.nodes()["scalingConfig"]["desiredSize"] == 3


REJECTED = [
    ("nodegroup", {"launch_template": {"version": 2}}, "a group that has none"),
    ("nodegroup", {"instance_types": ["m7g.large"]}, "cannot change the instance_types"),
    ("nodegroup", {"version": "1.34"}, "cannot be newer than its cluster"),
    ("nodegroup", {"release_version": "1.32.1-20250101"}, "is not for 1.33"),
    ("nodegroup", {"scaling_config": {"minSize": 5, "maxSize": 3}}, "minSize ≤"),
    ("nodegroup", {"taints": [{"key": "a", "effect": "NoSchedule"}]}, "NO_SCHEDULE"),
    (
        "nodegroup",
        {"launch_template": {"id": "lt-1", "version": "$Latest"}},
        "version's number",
    ),
    ("access_entry", {"principal_arn": ROLE, "type": "STANDARD"}, "cannot change the type"),
    ("access_entry", {"principal_arn": ROLE, "kubernetes_groups": ["a"]}, "only an entry of"),
    (
        "access_entry",
        {"principal_arn": f"{ROLE}2", "kubernetes_groups": ["system:masters"]},
        "system:",
    ),
    (
        "access_entry",
        {"principal_arn": f"{ROLE}2", "access_policies": [{"policyArn": VIEW}]},
        "accessScope",
    ),
    (
        "access_entry",
        {
            "principal_arn": f"{ROLE}2",
            "access_policies": [
                {"policyArn": "arn:aws:iam::aws:policy/ReadOnlyAccess", "accessScope": EVERYWHERE}
            ],
        },
        "cluster-access-policy/NAME",
    ),
    ("pod_identity_association", {"namespace": "a"}, "needs service_account"),
    ("nodegroup", {"labels": {"version": 1.30}}, "in quotes"),
    (
        "nodegroup",
        {"update_config": {"maxUnavailable": 1, "maxUnavailablePercentage": 9}},
        "not both",
    ),
    ("nodegroup", {"node_role": "nodes"}, "arn:aws:iam::ACCOUNT"),
    ("nodegroup", {"capacity_type": "spot"}, "ON_DEMAND or SPOT"),
    ("access_entry", {"principal_arn": "bob"}, "arn:aws:iam::ACCOUNT"),
    ("nodegroup", {"resource_id": "new", "subnets": [], "node_role": ROLE}, "needs subnets"),
]


def test_what_eks_would_reject_is_refused(kconsole, aws):
    aws.add_nodes()
    for kind, arguments, message in REJECTED:
        assert message in kconsole("plan", states(workers=aws.part(kind, **arguments)), code=1).err


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("create-fails", "NodeCreationFailure"), ("update-fails", "PodEvictionFailure")],
)
def test_a_node_group_that_fails_gives_awss_reason(fault, reason, kconsole, aws):
    if fault == "update-fails":
        aws.add_nodes()
    wanted = {"subnets": aws.subnets, "node_role": ROLE, "release_version": "1.33.9-20260505"}
    path = states(workers=aws.part("nodegroup", **wanted, tags={"sandbox": fault}))
    assert reason in kconsole("apply", path, "--yes", code=1).text


def test_an_access_entry_has_just_its_policies_and_is_undone(kconsole, aws):
    which = {"clusterName": aws.cluster, "principalArn": "arn:aws:iam::111122223333:role/team/dev"}

    def entry(function="present", **arguments):
        return states(
            dev=aws.part("access_entry", function, principal_arn=which["principalArn"], **arguments)
        )

    def live():
        found = aws.eks.describe_access_entry(**which)["accessEntry"]
        policies = aws.eks.list_associated_access_policies(**which)["associatedAccessPolicies"]
        return found["username"], found["kubernetesGroups"], policies

    viewing = [{"policyArn": VIEW, "accessScope": EVERYWHERE}]
    editing = [{"policyArn": EDIT, "accessScope": {"type": "namespace", "namespaces": ["shop"]}}]
    kconsole("apply", entry(username="dev", kubernetes_groups=["a"], access_policies=viewing), "-y")
    ran = kconsole(
        "apply", entry(kubernetes_groups=[], access_policies=editing, tags={"a": "1"}), "-y"
    )
    assert (live(), "your own access" in ran.out) == (("dev", [], editing), False)
    kconsole("plan", "aws.sls", "--exit-code")
    kconsole("undo", "--yes")
    assert live() == ("dev", ["a"], viewing)
    kconsole("apply", entry("absent"), "--yes")
    assert aws.eks.list_access_entries(clusterName=aws.cluster)["accessEntries"] == []
    kconsole("undo", "--yes")
    assert live() == ("dev", ["a"], viewing)


def test_a_plan_warns_before_it_removes_the_callers_own_access(kconsole, aws):
    caller = boto3.Session().client("sts").get_caller_identity()["Arn"]
    aws.eks.create_access_entry(
        clusterName=aws.cluster, principalArn=caller, kubernetesGroups=["a"]
    )

    def plan(function="present", **arguments):
        return kconsole(
            "plan", states(me=aws.part("access_entry", function, principal_arn=caller, **arguments))
        ).out

    assert "removes your own access" in plan("absent")
    assert "may take rights from your own access" in plan(kubernetes_groups=["b"])
    assert "your own access" not in plan(kubernetes_groups=["a", "b"])
    aws.cluster = aws.new_cluster(accessConfig={"authenticationMode": "API_AND_CONFIG_MAP"})
    closing = states(**aws.own(access_config={"authenticationMode": "API"}))
    assert "removes your own access" in kconsole("plan", closing).out


def test_an_access_entry_needs_a_cluster_that_takes_them(kconsole, aws):
    aws.cluster = aws.new_cluster()
    entry = aws.part("access_entry", principal_arn=ROLE)
    assert "takes no access entries" in kconsole("plan", states(dev=entry), code=1).err
    opened = aws.own(access_config={"authenticationMode": "API_AND_CONFIG_MAP"})
    assert "1 created" in kconsole("apply", states(dev=entry, **opened), "--yes").out


def test_a_pod_identity_is_known_by_its_account_and_an_add_ons_own_is_left_to_that(kconsole, aws):
    def identity(account="backup", function="present", **arguments):
        where = {"namespace": "kube-system", "service_account": account}
        return states(a=aws.part("pod_identity_association", function, **where, **arguments))

    aws.install(podIdentityAssociations=[{"serviceAccount": "dns", "roleArn": ROLE}])
    first, second, third = (aws.new_role(trust_of("pods.eks"))[1] for _ in range(3))
    made = kconsole("apply", identity(role_arn=first), "--yes")
    assert "without the add-on eks-pod-identity-agent" in made.out
    kconsole("apply", identity(role_arn=second, target_role_arn=third), "--yes")
    kconsole("undo", "--yes")
    exported = kconsole("describe", "podidentities").out
    assert (exported.count("role_arn:"), f"role_arn: {first}" in exported) == (1, True)
    assert "the add-on coredns owns it" in kconsole("plan", identity("dns", "absent"), code=1).err
    assert "1 deleted" in kconsole("apply", identity(function="absent"), "--yes").out


def test_an_access_entry_may_take_its_principal_from_a_role_in_the_same_file(kconsole, aws):
    role = {"resource_id": aws.cluster, "path": "/team/", "assume_role_policy_document": TRUST}
    entry = aws.part("access_entry", principal_arn="${aws.iam.role:role:arn}")
    path = states(entry=entry, role=("aws.iam.role.present", role))
    kconsole("apply", path, "--yes")
    listed = aws.eks.list_access_entries(clusterName=aws.cluster)["accessEntries"]
    assert listed == [f"arn:aws:iam::123456789012:role/team/{aws.cluster}"]
    kconsole("plan", path, "--exit-code")
    assert "2 deleted" in kconsole("delete", path, "--yes").out


def test_a_new_clusters_creator_is_asked_and_its_undo_asks_only_for_the_cluster(kconsole, aws):
    caller = boto3.Session().client("sts").get_caller_identity()["Arn"]
    aws.cluster += "-new"
    cluster = aws.own(
        role_arn=ROLE,
        resources_vpc_config={"subnetIds": aws.subnets},
        access_config={"authenticationMode": "API"},
    )
    viewing = [{"policyArn": VIEW, "accessScope": EVERYWHERE}]
    path = states(
        **cluster, me=aws.part("access_entry", principal_arn=caller, access_policies=viewing)
    )
    assert (
        "may take rights from your own access" in consenting(kconsole, "apply", path, "--yes").out
    )
    assert "2 deleted" in kconsole("undo", "--yes", "--confirm-delete", aws.cluster).out


def test_an_old_node_group_goes_only_once_its_successor_is_ready(kconsole, aws):
    aws.add_nodes("old")
    new = aws.part(
        "nodegroup", subnets=aws.subnets, node_role=ROLE, tags={"sandbox": "create-fails"}
    )
    path = states(old=aws.part("nodegroup", "absent"), new=new, **{"vpc-cni": aws.part("addon")})
    kconsole("apply", path, "--yes", code=1)
    assert aws.nodes("old")["status"] == "ACTIVE"
    mending = states(
        new=new, **{"vpc-cni": aws.part("addon", configuration_values={"env": {"A": "1"}})}
    )
    assert (
        kconsole("apply", mending, "-y", "-o", "json", code=1).results["vpc-cni"]["outcome"] == "ok"
    )
