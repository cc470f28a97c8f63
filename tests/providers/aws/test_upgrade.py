"""An upgrade as one plan: its checks, its order, its rollback, and the console's way into it."""

import re

import pytest

from tests.support.aws import DENIED, NEW, OLD, eks_context, states
from tests.support.console import opened
from tests.support.objects import deployment, file, obj

PROXY_OLD, PROXY_NEW = "v1.33.3-eksbuild.4", "v1.34.0-eksbuild.2"


def upgrade(aws, version="1.34", **more):
    return states(**more, **aws.own(version=version))


def whole(aws, version, proxy):
    parts = {"kube-proxy": aws.part("addon", addon_version=proxy)}
    return upgrade(aws, version, **parts, workers=aws.part("nodegroup", version=version))


def ended(ran):
    return re.findall(r"^\S (cluster|nodegroup|addon) .* updated", ran.out, re.MULTILINE)


def test_the_order_is_control_plane_nodes_add_ons_and_a_rollback_goes_the_other_way(kconsole, aws):
    aws.add_nodes()
    aws.install("kube-proxy")
    ran = kconsole("apply", whole(aws, "1.34", PROXY_NEW), "--yes", "--no-wait")
    assert ended(ran) == ["cluster", "nodegroup", "addon"]
    for check in (
        "EKS offers 1.34",
        "ACTIVE",
        "3 of 3 upgrade insights passing (refreshed 2h",
        "no managed node group",
        "these add-ons fit",
        "each of its subnets",
    ):
        assert re.search(f"checked: .*{re.escape(check)}", ran.out), ran.out
    assert "not checked: removed APIs and disruption budgets" in ran.out
    assert "cannot be undone" not in ran.out
    kconsole("apply", "aws.sls", "--yes")

    stale = whole(aws, "1.33", PROXY_OLD)
    refused = kconsole("apply", stale, "--yes", "--force-conflicts", "--replace", code=1)
    assert f"--confirm-rollback {aws.cluster}" in refused.err
    assert aws.addon("kube-proxy")["addonVersion"] == PROXY_NEW
    assert "must go back to 1.33 before" in kconsole("plan", upgrade(aws, "1.33"), code=1).err
    aws.add_nodes("other")
    held = (
        whole(aws, "1.33", PROXY_OLD),
        "--yes",
        "--skip-errors",
        "--confirm-rollback",
        aws.cluster,
    )
    assert ended(kconsole("apply", *held, code=1)) == []
    aws.finish(
        aws.eks.update_nodegroup_version(
            clusterName=aws.cluster, nodegroupName="other", version="1.33"
        ),
        nodegroupName="other",
    )
    back = kconsole("undo", "--yes", "--confirm=earlier-run", "--confirm-rollback", aws.cluster)
    assert ended(back) == ["nodegroup", "addon", "cluster"]
    assert (aws.described()["version"], aws.nodes()["releaseVersion"]) == (
        "1.33",
        "1.33.0-20260101",
    )


def test_c4_a_rollback_needs_its_clusters_name_and_a_recent_upgrade(kconsole, aws):
    assert "within 7 days" in kconsole("plan", upgrade(aws, "1.32"), code=1).err
    aws.raise_to("1.34")
    kconsole("apply", upgrade(aws, "1.33"), "--yes", "--confirm-rollback", "other", code=1)
    kconsole("apply", "aws.sls", "--yes", "--confirm-rollback", aws.cluster)
    assert aws.described()["version"] == "1.33"


def test_c3_an_add_on_that_does_not_fit_is_an_error_if_pinned_and_else_a_warning(kconsole, aws):
    aws.install()
    advice = f"coredns {OLD} does not fit 1.34: move it to {NEW}"
    pinned = upgrade(aws, coredns=aws.part("addon", addon_version=OLD))
    assert f"{advice} (it is pinned at aws.sls:5)" in kconsole("plan", pinned, code=1).err
    assert advice in kconsole("plan", upgrade(aws)).out
    assert (
        advice
        not in kconsole("plan", upgrade(aws, coredns=aws.part("addon", addon_version=NEW))).out
    )


def test_c3_node_groups_that_lag_are_warned_of_and_beyond_three_minors_refused(kconsole, aws):
    aws.cluster = aws.new_cluster(version="1.30")
    aws.add_nodes()
    aws.raise_to("1.31")
    assert (
        "workers is on 1.30, and AWS wants it on 1.31" in kconsole("plan", upgrade(aws, "1.32")).out
    )
    aws.raise_to("1.32", "1.33")
    assert "more than 3 minor versions behind" in kconsole("plan", upgrade(aws), code=1).err


def test_a_version_that_is_not_offered_a_health_issue_and_full_subnets_are_refused(kconsole, aws):
    aws.cluster = aws.new_cluster(version="1.34")
    assert "EKS does not offer 1.35" in kconsole("plan", upgrade(aws, "1.35"), code=1).err
    aws.cluster = aws.new_cluster(tags={"sandbox": "unhealthy"})
    assert "health issue: Ec2SubnetNotFound" in kconsole("plan", upgrade(aws), code=1).err
    subnets = aws.new_subnets("a", "b", size=28)
    aws.cluster = aws.new_cluster(resourcesVpcConfig={"subnetIds": subnets})
    for subnet, code, message in zip(subnets, (0, 1), ("has 2", "its subnets have 4"), strict=True):
        for _ in range(9):
            aws.ec2.create_network_interface(SubnetId=subnet)
        assert message in kconsole("plan", upgrade(aws), code=code).text


def test_an_insight_that_is_an_error_needs_consent_before_the_upgrade_is_forced(kconsole, aws):
    aws.cluster = aws.new_cluster(tags={"sandbox": "insight-error"})
    planned = kconsole("plan", upgrade(aws), "-o", "json").only
    assert planned["consents"] == [f"--confirm-upgrade {aws.cluster}"]
    aws.fail({"match": "/insights", **DENIED})
    unforced = kconsole("apply", "aws.sls", "--yes", "--confirm-upgrade", aws.cluster, code=1)
    assert "InvalidStateException" in unforced.text
    aws.fail()
    kconsole("apply", "aws.sls", "--yes", "--confirm-upgrade", aws.cluster)
    assert aws.described()["version"] == "1.34"


@pytest.mark.parametrize(
    ("match", "check"),
    [
        ("cluster-versions", "whether EKS offers"),
        ("insights", "EKS's upgrade insights"),
        ("node-groups", "the node groups' versions"),
        ("supported-versions", "the add-ons against"),
        ("DescribeSubnets", "free addresses"),
    ],
)
def test_a_check_that_is_denied_is_said_to_be_so(match, check, kconsole, aws):
    aws.install("vpc-cni")
    aws.fail({"match": match, **DENIED})
    plan = kconsole("plan", upgrade(aws)).out
    assert (f"not checked: {check}" in plan, len(re.findall("(?<!not )checked:", plan))) == (
        True,
        5,
    )
    aws.fail()


def test_the_clusters_own_api_is_asked_only_if_it_is_the_selected_context(
    kconsole, aws, kubectl, ns
):
    budget = obj(
        "policy/v1", "PodDisruptionBudget", "web", spec={"minAvailable": 1, "selector": {}}
    )
    kubectl.create(deployment(), budget)
    kubectl("wait", "pdb/web", "--for=jsonpath={.status.expectedPods}=1")
    try:
        plan = kconsole("plan", upgrade(aws), "--kubeconfig", eks_context(kubectl, aws)).out
        assert re.search("budget that allows none: .*/", plan)
        assert "checked: since it started, one API server got no call that 1.34 removes" in plan
        aws.add_nodes()
        patch = states(workers=aws.part("nodegroup", release_version="1.33.9-20260505"))
        assert (
            "allows none" in kconsole("plan", patch, "--kubeconfig", eks_context(kubectl, aws)).out
        )
        elsewhere = eks_context(kubectl, aws, "eu-west-1")
        assert "is not this cluster" in kconsole("plan", "aws.sls", "--kubeconfig", elsewhere).out
    finally:
        kubectl("delete", "pdb/web")


async def test_one_key_proposes_the_whole_upgrade(aws, ns):
    aws.add_nodes()
    for name in ("coredns", "kube-proxy", "vpc-cni"):
        aws.install(name)
    async with opened(namespace=ns) as ui:
        await ui.go("eks", aws.cluster, "U upgrade")
        await ui.keys("U")
        await ui.until("4 to update", "a apply")
        await ui.keys("a")
        await ui.until("Done:")
    versions = aws.described()["version"], aws.nodes()["version"], aws.addon()["addonVersion"]
    assert (*versions, aws.addon("kube-proxy")["addonVersion"]) == ("1.34", "1.34", NEW, PROXY_NEW)


async def test_lists_open_on_the_contexts_cluster_and_region(aws, cluster, monkeypatch):
    aws.install()
    aws.add_nodes()
    aws.install("vpc-cni", aws.new_cluster())
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    async with opened(kubeconfig=eks_context(cluster, aws)) as ui:
        await ui.go("addons", "us-east-1", "coredns")
        assert "vpc-cni" not in ui.text
        await ui.keys("0")
        await ui.until("vpc-cni")
        await ui.go("nodegroups", "workers", "2 (1-2)")
        await ui.keys("s", "1", "enter")
        await ui.apply("EKS terminates 1 node")
        await ui.until("1 (1-2)")
        await ui.keys("u")
        await ui.apply("undo")
        await ui.until("2 (1-2)")
        await ui.keys("n")
        await ui.until(f"cluster_name: {aws.cluster}")


def test_a_change_to_an_add_ons_workload_is_said_to_belong_in_its_values(kconsole_ns, kubectl):
    kubectl("apply", "--server-side", "--field-manager=eks", "-f", file(deployment("coredns")))
    plan = kconsole_ns("env", "deploy/coredns", "A=1", "--test").out
    assert "the EKS add-on coredns manages it" in plan
    assert "the change belongs in the add-on's configuration_values" in plan
