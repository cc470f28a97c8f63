"""What AWS is known to refuse is refused in the plan, and order follows what names what."""

import pytest

from kconsole.model.change import Change
from kconsole.model.consent import approvals_from
from kconsole.model.errors import RefusedError
from kconsole.model.state import State
from kconsole.model.write_gate import WriteStoppedError, gating_writes
from kconsole.providers.aws.eks import cluster_checks
from kconsole.providers.aws.findings import Findings
from tests.support.aws import DENIED, NEW, ROLE, TRUST, states
from tests.support.running import consenting, results_of

POLICY = "arn:aws:iam::aws:policy/AmazonEKSClusterPolicy"
AUTO_MODE = {
    "compute_config": {"enabled": True},
    "storage_config": {"blockStorage": {"enabled": True}},
    "kubernetes_network_config": {"elasticLoadBalancing": {"enabled": True}},
}


def keep_by(aws, what):
    if what == "node groups":
        aws.add_nodes()
    elif what == "Fargate profiles":
        aws.eks.create_fargate_profile(
            clusterName=aws.cluster, fargateProfileName="a", podExecutionRoleArn=ROLE
        )
    else:
        aws.finish(aws.eks.update_cluster_config(name=aws.cluster, deletionProtection=True))


@pytest.mark.parametrize("what", ["node groups", "Fargate profiles", "deletion protection"])
def test_c1_a_cluster_that_cannot_be_deleted_keeps_its_add_ons(what, kconsole, aws):
    aws.install()
    keep_by(aws, what)
    path = states(**aws.own(), coredns=aws.part("addon"))
    assert what in kconsole("delete", path, "--yes", code=1).err
    kconsole("delete", path, "--yes", "--skip-errors", code=1)
    assert aws.addon()["status"] == "ACTIVE"


async def test_c1_a_node_group_made_since_the_plan_stops_the_whole_run(workspace, aws):
    aws.install()
    path = states(**aws.own("absent"), coredns=aws.part("addon", "absent"))
    plan = await workspace.plan(await workspace.load([str(path)]))
    aws.add_nodes()
    with pytest.raises(RefusedError, match=r"Nothing was written.*node groups"):
        await results_of(workspace.run(plan, approvals_from(confirm_delete=[aws.cluster])))
    assert aws.addon()["status"] == "ACTIVE"


def test_a_check_that_is_unavailable_is_said_to_be_so(kconsole, aws):
    aws.fail(
        {
            "match": "fargate-profiles",
            "status": 404,
            "code": "UnknownOperationException",
            "times": 1,
        }
    )
    assert (
        "not checked: whether it has Fargate" in kconsole("plan", states(**aws.own("absent"))).out
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"access_config": {"authenticationMode": "API"}}, "one step at a time"),
        ({"compute_config": {"enabled": True}}, "all true, or all false"),
        (AUTO_MODE, "Auto Mode needs the authenticationMode"),
        ({"resources_vpc_config": {"endpointPublicAccess": False}}, "public or the private"),
        ({"resources_vpc_config": {"subnetIds": ["subnet-1"]}}, "two availability zones"),
        ({"upgrade_policy": {"supportType": "FOREVER"}}, "FOREVER"),
        ({"logging": {"clusterLogging": [{"types": ["audits"], "enabled": True}]}}, "mean 'audit'"),
        ({"resources_vpc_config": {"publicAccessCidrs": ["1.2.3.4"]}}, "not a CIDR block"),
    ],
    ids=range(8),
)
def test_an_update_of_a_cluster_that_eks_would_reject_is_refused(arguments, message, kconsole, aws):
    assert message in kconsole("plan", states(**aws.own(**arguments)), code=1).err


def test_a_clusters_subnets_are_in_two_zones(kconsole, aws):
    path = states(**aws.own(resources_vpc_config={"subnetIds": aws.new_subnets("a", "a")}))
    assert "these are in us-east-1a" in kconsole("plan", path, code=1).err


def test_c7_auto_mode_is_switched_as_one_and_an_undo_leaves_what_cannot_go_back(kconsole, aws):
    access = {
        "authenticationMode": "API_AND_CONFIG_MAP",
        "bootstrapClusterCreatorAdminPermissions": True,
    }
    path = states(**aws.own(**AUTO_MODE, access_config=access, deletion_protection=True))
    kconsole("apply", path, "--yes")
    assert aws.described()["storageConfig"] == AUTO_MODE["storage_config"]
    kconsole("plan", path, "--exit-code")
    assert "not undone: the authenticationMode" in consenting(kconsole, "undo", "--yes", code=1).out
    live = aws.described()
    assert (live["computeConfig"], live["deletionProtection"]) == ({"enabled": False}, False)


def test_c7_an_export_has_every_setting_or_names_it(kconsole, aws):
    settings = {
        "accessConfig": {"authenticationMode": "API"},
        "deletionProtection": True,
        "upgradePolicy": {"supportType": "STANDARD"},
        "computeConfig": {"enabled": True, "nodePools": ["system"], "nodeRoleArn": ROLE},
        "storageConfig": AUTO_MODE["storage_config"],
        "kubernetesNetworkConfig": AUTO_MODE["kubernetes_network_config"],
        "controlPlaneScalingConfig": {"tier": "tier-xl"},
        "kubeApiServerConfig": {"eventTtl": "30m"},
        "zonalShiftConfig": {"enabled": True},
        "remoteNetworkConfig": {"remoteNodeNetworks": [{"cidrs": ["10.9.0.0/16"]}]},
    }
    aws.cluster = aws.new_cluster(bootstrapSelfManagedAddons=False, **settings)
    aws.install("vpc-cni")
    aws.add_nodes(
        nodeRepairConfig={"enabled": True}, warmPoolConfig={"enabled": True, "minSize": 1}
    )
    before = aws.described()
    told = kconsole("describe", "aws.eks.*", "--out", "all.sls").err
    assert "cannot carry bootstrap_self_managed_addons" in told
    assert "nodegroup" not in told
    own, _ = aws.cluster, aws.clean_up()
    kconsole("apply", "all.sls", "--yes")
    aws.cluster = own
    assert (aws.nodes()["nodeRepairConfig"], aws.nodes()["warmPoolConfig"]["minSize"]) == (
        {"enabled": True},
        1,
    )
    assert {key: aws.described().get(key) for key in settings} == {
        key: before[key] for key in settings
    }


def test_a_subnet_that_is_in_use_is_not_deleted(kconsole, aws):
    used, other, plugged = aws.new_subnets("a", "b", "c")
    name = aws.new_cluster(resourcesVpcConfig={"subnetIds": [used, other]})
    aws.ec2.create_network_interface(SubnetId=plugged)

    def absent(subnet, **more):
        return states(a=("aws.ec2.subnet.absent", {"resource_id": subnet}), **more)

    assert "network interfaces: eni-" in kconsole("plan", absent(plugged), code=1).err
    assert f"in use by cluster {name}" in kconsole("plan", absent(used), code=1).err
    both = absent(used, **{name: ("aws.eks.cluster.absent", {})})
    assert list(consenting(kconsole, "apply", both, "--yes", "-o", "json").results) == [name, "a"]


def test_a_role_that_is_in_use_is_warned_of_and_one_that_stays_keeps_its_policies(kconsole, aws):
    name, arn = aws.new_role()
    aws.add_nodes(nodeRole=arn)
    aws.iam.attach_role_policy(RoleName=name, PolicyArn=POLICY)
    path = states(
        **{name: ("aws.iam.role.absent", {})},
        policy=("aws.iam.role_policy_attachment.absent", {"role_name": name, "policy_arn": POLICY}),
    )
    assert f"nodegroup {aws.cluster}/workers uses the role" in kconsole("plan", path).out
    aws.iam.attach_role_policy(RoleName=name, PolicyArn="arn:aws:iam::aws:policy/ReadOnlyAccess")
    kconsole("apply", path, "--yes", "--skip-errors", code=1)
    assert len(aws.iam.list_attached_role_policies(RoleName=name)["AttachedPolicies"]) == 2


@pytest.mark.parametrize("by_reference", [False, True])
@pytest.mark.parametrize("failing", ["CreateRole", "AttachRolePolicy"])
def test_c8_a_failed_role_or_policy_skips_only_what_names_the_role(
    failing, by_reference, kconsole, aws
):
    name = f"{aws.cluster}-dns"
    arn = (
        f"${{aws.iam.role:{name}:arn}}"
        if by_reference
        else f"arn:aws:iam::123456789012:role/{name}"
    )
    path = states(
        **{
            "vpc-cni": aws.part("addon"),
            name: ("aws.iam.role.present", {"assume_role_policy_document": TRUST}),
        },
        coredns=aws.part("addon", service_account_role_arn=arn),
        policy=(
            "aws.iam.role_policy_attachment.present",
            {"role_name": name, "policy_arn": POLICY},
        ),
    )
    aws.fail({"match": failing, **DENIED})
    results = kconsole("apply", path, "--yes", "--no-wait", "-o", "json", code=1).results
    assert (results["vpc-cni"]["outcome"], results["coredns"]["outcome"]) == ("ok", "skipped")


def test_c9_an_association_that_is_gone_blocks_nothing(kconsole, aws):
    identity = {"serviceAccount": "dns", "roleArn": ROLE}
    aws.install(podIdentityAssociations=[identity])
    key = aws.addon()["podIdentityAssociations"][0].rpartition("/")[2]
    aws.eks.delete_pod_identity_association(clusterName=aws.cluster, associationId=key)
    assert (
        "1 updated" in kconsole("apply", aws.file(pod_identity_associations=[identity]), "-y").out
    )


@pytest.mark.parametrize(
    "text", ['{"replicaCount": 2, "replicaCount": 3}', "replicaCount: 2\nreplicaCount: 3"]
)
def test_c9_the_last_of_a_repeated_key_in_live_values_counts(text, kconsole, aws):
    aws.install(configurationValues=text)
    kconsole("plan", aws.file(configuration_values={"replicaCount": 3}), "--exit-code")


def test_c10_results_have_the_arn_and_the_status_after_the_wait(kconsole, aws):
    entry = kconsole("apply", aws.file(addon_version=NEW), "--yes", "-o", "json").only
    expected = {"addon_arn": aws.addon()["addonArn"], "status": "ACTIVE"}
    assert expected.items() <= entry["new_state"].items()
    again = kconsole("plan", "aws.sls", "-o", "json").only
    assert (again["changes"], again["old_state"]) == ({}, entry["new_state"])


def test_ignore_changes_leaves_an_argument_as_it_is(kconsole, aws):
    aws.install()
    kconsole("plan", aws.file(addon_version=NEW, ignore_changes=["addon_version"]), "--exit-code")


@pytest.mark.parametrize(
    ("old", "new", "risk"),
    [
        ({"endpointPrivateAccess": True}, {"endpointPublicAccess": False}, "endpoint-access"),
        ({"endpointPrivateAccess": True}, {"endpointPrivateAccess": False}, "endpoint-access"),
        (
            {"publicAccessCidrs": ["203.0.113.0/24"]},
            {"publicAccessCidrs": ["203.0.113.0/25"]},
            "endpoint-access",
        ),
        ({"publicAccessCidrs": ["203.0.113.0/25"]}, {"publicAccessCidrs": ["203.0.113.0/24"]}, ""),
    ],
)
def test_closing_an_endpoint_needs_consent(old, new, risk, kconsole, aws):
    aws.finish(aws.eks.update_cluster_config(name=aws.cluster, resourcesVpcConfig=old))
    planned = kconsole("plan", states(**aws.own(resources_vpc_config=new)), "-o", "json").only
    assert planned["consents"] == ([f"--confirm {risk}"] if risk else [])


def test_ending_one_of_auto_modes_pools_needs_consent():
    def cluster(*pools):
        return {
            "compute_config": {"enabled": True, "nodePools": list(pools)},
            "kubernetes_network_config": {"elasticLoadBalancing": {"enabled": True}},
            "storage_config": {"blockStorage": {"enabled": True}},
            "access_config": {"authenticationMode": "API"},
        }

    def asked(before, after):
        findings = Findings(Change(State("", {}), before=before, after=after), None, ())
        cluster_checks._check_auto_mode(findings)
        return [str(consent) for consent in findings.change.consents]

    assert asked(cluster("system"), cluster("system", "general-purpose")) == []
    assert asked(cluster("system", "general-purpose"), cluster("system")) == [
        "needs consent (auto-mode): EKS drains and terminates the nodes of the pool general-purpose"
    ]


async def test_no_call_that_writes_is_made_once_its_gate_is_shut(workspace, aws):
    async def shut(_):
        raise WriteStoppedError("the run was interrupted")

    path = states(coredns=aws.part("addon"))
    (change,) = (await workspace.plan(await workspace.load([str(path)]))).pending
    with gating_writes(shut), pytest.raises(WriteStoppedError):
        await workspace.targets.get(change.state.target_ref).apply(change)
    assert aws.eks.list_addons(clusterName=aws.cluster)["addons"] == []
