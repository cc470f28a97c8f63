"""Policies, OIDC providers, Fargate profiles and launch templates."""

import base64
import json
from contextlib import aclosing
from pathlib import Path

import pytest

from kconsole.model import aws_kinds
from kconsole.model.resource import Kind, Query
from kconsole.model.state import TargetRef
from kconsole.settings import Settings, bundled
from kconsole.tui.screens.browse.actions import row_actions
from tests.support.aws import ROLE, TRUST, allowing, policy_of, states, trust_of
from tests.support.objects import write
from tests.support.running import consenting, edit, results_of

POLICY, INLINE, PROVIDER, TEMPLATE = (
    f"{kind.type}.present"
    for kind in (
        aws_kinds.POLICY,
        aws_kinds.ROLE_POLICY,
        aws_kinds.OIDC_PROVIDER,
        aws_kinds.LAUNCH_TEMPLATE,
    )
)


def test_the_sample_gives_the_ebs_add_on_a_role_converges_and_deletes_cleanly(kconsole, aws):
    vpc = aws.ec2.create_vpc(CidrBlock="172.31.0.0/16")["Vpc"]["VpcId"]
    folder = bundled("sample_states") / "eks-storage"
    sample = folder / "cluster.sls", "--params", folder / "params.yaml", "--params", "own.yaml"
    write("own.yaml", f"vpc_id: {vpc}")
    made = kconsole("apply", *sample, "--yes", "--timeout=30").out
    assert "17 created" in made and "no credentials" not in made and "not checked" not in made
    aws.cluster = "storage"
    issuer = aws.described()["identity"]["oidc"]["issuer"].removeprefix("https://")
    role = aws.iam.get_role(RoleName="storage-ebs")["Role"]
    (statement,) = role["AssumeRolePolicyDocument"]["Statement"]
    assert statement["Principal"]["Federated"].endswith(f":oidc-provider/{issuer}")
    assert statement["Condition"]["StringEquals"].keys() == {f"{issuer}:aud", f"{issuer}:sub"}
    assert aws.addon("aws-ebs-csi-driver")["serviceAccountRoleArn"] == role["Arn"]
    kconsole("plan", *sample, "--exit-code")

    wrong = write(
        "wrong.sls", (folder / "cluster.sls").read_text().replace("controller-sa", "node-sa")
    )
    assert (
        "aws-ebs-csi-driver uses the role, and no longer could"
        in kconsole("plan", wrong, *sample[1:]).out
    )

    deleted = kconsole("delete", *sample, "--yes", "--confirm-delete=cluster/storage")
    assert "17 deleted" in deleted.out
    left = kconsole("describe", "iampolicies,oidcproviders,launchtemplates,eks").out
    assert "storage" not in left and issuer not in left
    assert "a cluster that is not made yet" in kconsole("undo", "--test", code=None).out


def test_a_policy_gets_versions_within_iams_limit_and_comes_back_by_an_undo(kconsole, aws):
    name, (role, _) = aws.cluster, aws.new_role()
    arn = f"arn:aws:iam::123456789012:policy/team/{name}"
    attached = "aws.iam.role_policy_attachment.present", {"role_name": role, "policy_arn": arn}

    def policy(*actions, **more):
        return states(**{name: (POLICY, {"policy_document": allowing(*actions), **more})})

    assert "there is no IAM policy" in kconsole("plan", states(a=attached), code=1).err
    whole = {
        "a": attached,
        name: (POLICY, {"policy_document": allowing("a:A", "b:B"), "path": "/team/"}),
    }
    kconsole("apply", states(**whole), "--yes")
    kconsole("plan", policy("B:b", "a:A"), "--exit-code")
    for number in range(4):
        aws.iam.create_policy_version(
            PolicyArn=arn, PolicyDocument=json.dumps(allowing(f"a:V{number}"))
        )
    aws.fail(
        {
            "match": "CreatePolicyVersion",
            "status": 400,
            "code": "MalformedPolicyDocument",
            "times": 1,
        }
    )
    kconsole("apply", policy("c:C"), "--yes", code=1)
    assert len(aws.iam.list_policy_versions(PolicyArn=arn)["Versions"]) == 5
    told = kconsole("apply", policy("c:C", tags={"a": "1"}), "--yes").out
    assert "so v2 is deleted" in told and f"at once for role {role}" in told
    versions = aws.iam.list_policy_versions(PolicyArn=arn)["Versions"]
    assert [each["VersionId"] for each in versions] == ["v1", "v3", "v4", "v5", "v6"]
    kconsole("undo", "--yes")
    assert f"while role {role} has it" in kconsole("delete", policy("c:C"), "--yes", code=1).err
    assert "2 deleted" in kconsole("delete", states(**whole), "--yes").out
    kconsole("undo", "--yes")
    kconsole("plan", states(**whole), "--exit-code")
    unnamed = states(**{"a b": (POLICY, {"policy_document": allowing("a:A")})})
    assert "IAM takes a name" in kconsole("plan", unnamed, code=1).err
    too_long = policy(*(f"s3:Action{number}" for number in range(200)))
    assert "IAM takes 6144" in kconsole("plan", too_long, code=1).err


def test_an_inline_policy_goes_before_its_role_and_an_export_says_if_it_lacks_it(kconsole, aws):
    role = aws.cluster

    def file(action):
        inline = {"role_name": role, "policy_document": json.dumps(allowing(action))}
        own = {role: ("aws.iam.role.present", {"assume_role_policy_document": TRUST})}
        return states(reads=(INLINE, inline), **own)

    for action in ("a:A", "b:B"):
        kconsole("apply", file(action), "--yes")
    kconsole("undo", "--yes")
    assert aws.iam.get_role_policy(RoleName=role, PolicyName="reads")["PolicyDocument"] == allowing(
        "a:A"
    )
    assert f"rolepolicy {role}/reads" in kconsole("describe", "iamroles").err
    assert role not in kconsole("describe", "iamroles,iamrolepolicies", "--out", "all.sls").err
    assert f"resource_id: {role}-reads" in Path("all.sls").read_text()
    kconsole("plan", "all.sls", "--exit-code")
    assert "2 deleted" in kconsole("delete", file("a:A"), "--yes").out


def test_a_provider_changes_in_place_and_asks_before_a_role_loses_it(kconsole, aws):
    def provider(*audiences, **more):
        given = {"url": f"https://{aws.cluster}.invalid/id/1", "client_id_list": list(audiences)}
        return states(a=(PROVIDER, given | more))

    arn = kconsole("apply", provider("a"), "--yes", "-o", "json").only["new_state"]["resource_id"]
    kconsole("apply", provider("b", "c", thumbprint_list=["A" * 40], tags={"a": "1"}), "--yes")
    live = aws.iam.get_open_id_connect_provider(OpenIDConnectProviderArn=arn)
    assert (live["ClientIDList"], live["ThumbprintList"]) == (["b", "c"], ["a" * 40])
    role, _ = aws.new_role(
        policy_of({"Effect": "Allow", "Principal": {"Federated": arn}, "Action": "sts:*"})
    )
    assert (
        f"{role} can no longer be assumed with tokens for c" in kconsole("plan", provider("b")).out
    )
    consenting(kconsole, "delete", "aws.sls", "--yes")
    kconsole("undo", "--yes")
    kconsole("plan", provider("b", "c", tags={"a": "1"}), "--exit-code")


def test_the_undo_of_a_run_finds_a_provider_whose_url_the_plan_did_not_know(kconsole, aws):
    aws.cluster += "-new"
    cluster = aws.own(role_arn=ROLE, resources_vpc_config={"subnetIds": aws.subnets})
    url = f"${{aws.eks.cluster:{aws.cluster}:identity:oidc:issuer}}"
    kconsole("apply", states(**cluster, oidc=(PROVIDER, {"url": url})), "--yes")
    issuer = aws.described()["identity"]["oidc"]["issuer"].removeprefix("https://")
    assert issuer in str(aws.iam.list_open_id_connect_providers())
    assert "2 deleted" in consenting(kconsole, "undo", "--yes").out
    assert issuer not in str(aws.iam.list_open_id_connect_providers())


def test_fargate_profiles_come_and_go_one_at_a_time_and_before_their_cluster(kconsole, aws):
    private = aws.new_subnets("a", "b")
    elsewhere = aws.part(
        "fargate_profile",
        pod_execution_role_arn=ROLE,
        subnets=private,
        selectors=[{"namespace": "a"}],
    )
    assert "is not in its cluster's VPC" in kconsole("plan", states(a=elsewhere), code=1).err
    aws.cluster = aws.new_cluster(resourcesVpcConfig={"subnetIds": private})

    def profile(namespace, **more):
        given = {
            "pod_execution_role_arn": ROLE,
            "subnets": private,
            "selectors": [{"namespace": namespace}],
        }
        return aws.part("fargate_profile", **given | more)

    path = states(a=profile("a"), b=profile("b", tags={"a": "1"}))
    kconsole("apply", path, "--yes")
    kconsole("plan", path, "--exit-code")
    assert "cannot change the selectors" in kconsole("plan", states(a=profile("c")), code=1).err
    assert (
        "EKS stops its pods in a"
        in consenting(kconsole, "delete", states(a=profile("a")), "-y").out
    )
    kconsole("undo", "--yes")

    vpc = aws.ec2.describe_subnets(SubnetIds=private)["Subnets"][0]["VpcId"]
    table = aws.ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]
    gateway = aws.ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    aws.ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
    aws.ec2.associate_route_table(RouteTableId=table, SubnetId=private[1])
    assert "only private subnets" in kconsole("plan", states(c=profile("c")), code=1).err
    everything = states(**aws.own(), a=profile("a"), b=profile("b"))
    assert (
        "3 deleted" in kconsole("delete", everything, "--yes", "--confirm-delete", aws.cluster).out
    )


def with_template(aws, data, template=None, **group):
    name = aws.cluster
    given = {
        "subnets": aws.subnets,
        "node_role": ROLE,
        "launch_template": template or {"name": name},
    }
    own = {"name": name, "launch_template_data": data, "tags": {"a": "1"}}
    return states(workers=aws.part("nodegroup", **given | group), template=(TEMPLATE, own))


def test_a_group_takes_up_its_templates_new_version_unless_it_pins_one(kconsole, aws):
    def data(text):
        return {"UserData": base64.b64encode(text.encode()).decode(), "EbsOptimized": True}

    def version():
        return aws.nodes()["launchTemplate"]["version"]

    kconsole("apply", with_template(aws, data("a"), release_version="1.33.0-20250101"), "--yes")
    kconsole("plan", "aws.sls", "--exit-code")
    aws.raise_to("1.34")  # A new template leaves the group's own version as it is.
    assert "EKS replaces its 2 nodes" in kconsole("apply", with_template(aws, data("b")), "-y").out
    assert (version(), aws.nodes()["releaseVersion"]) == ("2", "1.33.0-20250101")
    kconsole("plan", "aws.sls", "--exit-code")
    kconsole("undo", "--yes")
    assert version() == "1"
    kconsole("plan", with_template(aws, data("a")), "--exit-code")  # Version 3 says the same.

    by_reference = {
        "id": "${aws.ec2.launch_template:template:resource_id}",
        "version": "${aws.ec2.launch_template:template:latest_version}",
    }
    kconsole("apply", with_template(aws, data("c"), by_reference), "--yes")
    assert version() == "4"
    kconsole("apply", with_template(aws, data("d"), {"name": aws.cluster, "version": 4}), "--yes")
    assert version() == "4"
    aws.raise_to("1.33")
    consenting(kconsole, "delete", "aws.sls", "--yes")
    kconsole("undo", "--yes")
    assert version() == "1"


def test_a_template_that_eks_would_not_take_is_refused_before_it_is_made(kconsole, aws):
    plain = {"EbsOptimized": True}
    for path, message in (
        (
            lambda: with_template(aws, {"IamInstanceProfile": {"Name": "a"}}),
            "sets IamInstanceProfile",
        ),
        (
            lambda: with_template(aws, {"InstanceType": "m5.large"}, instance_types=["a"]),
            "InstanceType too",
        ),
        (lambda: with_template(aws, {"ImageId": "ami-1"}, version="1.33"), "takes no version"),
        (
            lambda: with_template(aws, plain, {"name": "nothing"}),
            "no such launch template as 'nothing'",
        ),
        (
            lambda: with_template(aws, plain, {"name": aws.cluster, "version": 2}),
            "has no version 2",
        ),
        (
            lambda: with_template(aws, {"MetadataOptions": {"HttpTokens": "requierd"}}),
            "Did you mean 'required'?",
        ),
        (lambda: with_template(aws, {"UserData": "#!/bin/sh"}), "base64"),
        (lambda: with_template(aws, {"ImageID": "ami-1"}), "Unknown parameter"),
    ):
        assert message in kconsole("plan", path(), code=1).err


def test_a_group_with_its_own_ami_is_exported_without_versions_and_holds_its_template(
    kconsole, aws
):
    kconsole("apply", with_template(aws, {"ImageId": "ami-1"}), "--yes")
    exported = kconsole("describe", "nodegroups").out
    assert "ami-1" not in exported and "1.33" not in exported
    older_export = {"version": "1.33", "release_version": "ami-1"}
    kconsole("apply", with_template(aws, {"ImageId": "ami-2"}, **older_export), "--yes")
    assert aws.nodes()["releaseVersion"] == "ami-2"
    kconsole("plan", "aws.sls", "--exit-code")
    assert "has an ImageId if" in kconsole("plan", with_template(aws, {"KeyName": "a"}), code=1).err
    other = states(workers=aws.part("nodegroup", launch_template={"name": "other"}))
    assert "only the version" in kconsole("plan", other, code=1).err
    alone = states(**{aws.cluster: ("aws.ec2.launch_template.absent", {})})
    assert "could start no node without it" in kconsole("plan", alone, code=1).err


async def test_each_is_listed_and_edited_in_the_console(workspace, aws):
    name, (role, _) = aws.cluster, aws.new_role()
    document = {"policy_document": allowing("s3:Before")}
    profile = {
        "pod_execution_role_arn": ROLE,
        "selectors": [{"namespace": "a"}],
        "tags": {"a": "Before"},
    }
    path = states(
        policy=(POLICY, {"name": name, **document}),
        inline=(INLINE, {"name": name, "role_name": role, **document}),
        provider=(PROVIDER, {"url": name, "client_id_list": ["Before"]}),
        template=(TEMPLATE, {"name": name, "launch_template_data": {"KeyName": "Before"}}),
        profile=aws.part("fargate_profile", name=name, **profile),
    )
    made = await workspace.plan(await workspace.load([str(path)]))
    assert [each.ok for each in await results_of(workspace.run(made))] == [True] * 5
    target = await workspace.targets.open(TargetRef("aws"))
    for state in (each.state for each in made.changes):
        kind = next(each for each in aws_kinds.KINDS if each.type == state.type)
        async with aclosing(target.watch(Query(kind))) as updates:
            assert state.address in [row.address for row in (await anext(updates)).rows]
        async with aclosing(target.details(await target.read(kind, state.address))) as details:
            shown = str([each.facts for each in await anext(details)])
        assert ("namespace: a" if kind is aws_kinds.FARGATE_PROFILE else "Before") in shown
        plan = await edit(
            workspace, kind.plural, name, "Before", "After", scope=state.address.scope
        )
        assert [each.ok for each in await results_of(workspace.run(plan))] == [True], kind


def test_a_policy_and_tags_reach_aws_as_they_were_written(kconsole, aws):
    text = f"""#!yaml
{aws.cluster}:
  aws.iam.policy.present:
    - tags: {{cost: 0123, v: 1.10, x: no, 010: true}}
    - policy_document:
        Version: "2012-10-17"
        Statement:
          Effect: Allow
          Action: s3:GetObject
          Resource: ["arn:aws:s3:::a/$${{aws:userid}}", "arn:aws:s3:::b/${{aws:userid}}", "arn:aws:s3:::c/$$${{x}}"]
          Condition: {{StringEquals: {{a: 012345670123, b: no, c: 1.10, d: true, e: 7}}}}
"""
    kconsole("apply", write("own.sls", text), "--yes")
    which = {"PolicyArn": f"arn:aws:iam::123456789012:policy/{aws.cluster}"}
    version = aws.iam.get_policy_version(**which, VersionId="v1")["PolicyVersion"]
    (statement,) = version["Document"]["Statement"]
    assert statement["Resource"] == [
        "arn:aws:s3:::a/${aws:userid}",
        "arn:aws:s3:::b/${aws:userid}",
        "arn:aws:s3:::c/$${x}",
    ]
    values = statement["Condition"]["StringEquals"].values()
    assert list(values) == ["012345670123", "no", "1.10", "true", "7"]
    tags = {each["Key"]: each["Value"] for each in aws.iam.get_policy(**which)["Policy"]["Tags"]}
    assert tags == {"cost": "0123", "v": "1.10", "x": "no", "010": "true"}
    kconsole("plan", write("export.sls", kconsole("describe", "iampolicies").out), "--exit-code")


def test_an_export_restores_a_group_only_with_the_data_that_it_had(kconsole, aws):
    def export(name):
        return write(name, kconsole("describe", "launchtemplates,nodegroups").out)

    kconsole("apply", with_template(aws, {"KeyName": "a"}), "--yes")
    pin = {"name": aws.cluster, "version": 1}
    kconsole("apply", with_template(aws, {"KeyName": "b"}, pin), "--yes")
    held = export("held.sls")
    back = kconsole("plan", with_template(aws, {"KeyName": "a"})).out
    assert "1 to update" in back and "replace" not in back
    kconsole("apply", with_template(aws, {"KeyName": "b"}), "--yes")
    latest = export("latest.sls")
    consenting(kconsole, "delete", "aws.sls", "--yes")

    assert "do not hold that version" in kconsole("plan", held, code=1).err
    kconsole("apply", latest, "--yes")
    assert aws.nodes()["launchTemplate"]["version"] == "1"
    kconsole("plan", latest, "--exit-code")
    stale = {"name": aws.cluster, "resource_id": "lt-0123456789abcdef0"}
    consenting(kconsole, "delete", states(workers=aws.part("nodegroup")), "--yes")
    asked = kconsole("plan", states(old=("aws.ec2.launch_template.absent", stale))).out
    assert "1 to delete" in asked and "is in its place" in asked


def test_a_delete_promises_no_undo_that_needs_a_secret(kconsole, aws):
    own = {"launch_template_data": {"KeyName": "hunter2"}, "sensitive": ["launch_template_data"]}
    kconsole("apply", states(**{aws.cluster: (TEMPLATE, own)}), "--yes")
    shown = kconsole("delete", "aws.sls", "--yes").out
    assert "cannot be undone" in shown and "brings back" not in shown


def test_a_policy_that_turns_to_deny_names_who_uses_its_role(kconsole, aws):
    role, arn = aws.new_role()

    def inline(effect):
        document = policy_of({"Effect": effect, "Action": "sqs:*", "Resource": "*"})
        return states(
            own=(INLINE, {"role_name": role, "policy_document": document}),
            addon=aws.part("addon", resource_id="kube-proxy", service_account_role_arn=arn),
        )

    assert "lose access" not in kconsole("apply", inline("Allow"), "--yes").out
    shown = kconsole("apply", inline("Deny"), "--yes").out
    assert f"kube-proxy uses the role {role}, which may lose access" in shown


def test_a_new_boundary_names_who_uses_its_role(kconsole, aws):
    role, arn = aws.new_role()
    aws.install("kube-proxy", serviceAccountRoleArn=arn)

    def bounded_by(policy):
        return states(**{role: ("aws.iam.role.present", {"permissions_boundary": policy})})

    warning = f"kube-proxy uses the role {role}, which may lose access"
    added = bounded_by("arn:aws:iam::aws:policy/PowerUserAccess")
    assert warning in kconsole("apply", added, "--yes").out
    assert warning in kconsole("plan", bounded_by("arn:aws:iam::aws:policy/ReadOnlyAccess")).out
    assert "lose access" not in kconsole("plan", bounded_by("")).out


def test_a_boundary_must_exist_or_be_made_by_the_same_plan(kconsole, aws):
    name = aws.cluster

    def bounded_by(policy):
        given = {"assume_role_policy_document": TRUST, "permissions_boundary": policy}
        return "aws.iam.role.present", given

    own = f"arn:aws:iam::123456789012:policy/{name}"
    for missing in (own, "arn:aws:iam::aws:policy/ReadOnlyAcess"):
        refused = kconsole("plan", states(bounded=bounded_by(missing)), code=1)
        assert f"there is no IAM policy {missing}" in refused.err
    policy = {name: (POLICY, {"policy_document": allowing("s3:*")})}
    assert "2 created" in kconsole("apply", states(bounded=bounded_by(own), **policy), "--yes").out
    kconsole("delete", "aws.sls", "--yes")


def role_of_self_managed_nodes(aws):
    role, arn = aws.new_role(trust_of("ec2"))
    cluster = aws.new_cluster(accessConfig={"authenticationMode": "API"})
    aws.eks.create_access_entry(clusterName=cluster, principalArn=arn, type="EC2_LINUX")
    return role


def role_of_auto_mode_nodes(aws):
    role, arn = aws.new_role(trust_of("ec2"))
    aws.new_cluster(
        computeConfig={"enabled": True, "nodePools": ["system"], "nodeRoleArn": arn},
        storageConfig={"blockStorage": {"enabled": True}},
        kubernetesNetworkConfig={"elasticLoadBalancing": {"enabled": True}},
        bootstrapSelfManagedAddons=False,
    )
    return role


def target_role_of_a_pod_identity(aws):
    first = {"Effect": "Allow", "Principal": {"AWS": ROLE}, "Action": "sts:AssumeRole"}
    role, arn = aws.new_role(policy_of(first))
    aws.eks.create_pod_identity_association(
        clusterName=aws.cluster, namespace="a", serviceAccount="b", roleArn=ROLE, targetRoleArn=arn
    )
    return role


def test_the_role_of_self_managed_nodes_loses_a_policy_only_if_that_is_confirmed(kconsole, aws):
    role = role_of_self_managed_nodes(aws)
    aws.iam.put_role_policy(
        RoleName=role, PolicyName="pulls", PolicyDocument=json.dumps(allowing("ecr:*"))
    )
    removal = states(pulls=("aws.iam.role_policy.absent", {"role_name": role}))
    assert "uses the role, which loses" in kconsole("apply", removal, "--yes", code=1).text
    assert "1 deleted" in kconsole("apply", removal, "--yes", "--confirm=role-in-use").out


@pytest.mark.parametrize(
    "used_role",
    [role_of_self_managed_nodes, role_of_auto_mode_nodes, target_role_of_a_pod_identity],
)
def test_a_trust_policy_shuts_out_a_user_only_if_that_is_confirmed(used_role, kconsole, aws):
    role = used_role(aws)
    old = aws.iam.get_role(RoleName=role)["Role"]["AssumeRolePolicyDocument"]["Statement"]

    def trusting(*statements):
        given = {"assume_role_policy_document": policy_of(*statements)}
        return states(**{role: ("aws.iam.role.present", given)})

    other = trust_of("lambda")["Statement"]
    kconsole("apply", trusting(*old, *other), "--yes")
    assert "no longer could" in kconsole("apply", trusting(*other), "--yes", code=1).text


def test_an_export_leaves_out_the_templates_of_eks_and_karpenter(kconsole, aws):
    for key in ("team", "eks:nodegroup-name", "karpenter.k8s.aws/cluster", "eks:eks-cluster-name"):
        aws.ec2.create_launch_template(
            LaunchTemplateName=f"{aws.cluster}-{key.replace(':', '-')}",
            LaunchTemplateData={"InstanceType": "t3.small"},
            TagSpecifications=[
                {"ResourceType": "launch-template", "Tags": [{"Key": key, "Value": "a"}]}
            ],
        )
    exported = kconsole("describe", "launchtemplates").out
    assert exported.count(f"{aws.cluster}-") == exported.count(f"{aws.cluster}-team") > 0


def test_a_delete_asks_before_it_takes_a_subnet_in_place_of_one_that_is_gone(kconsole, aws):
    where = {"vpc_id": aws.ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]}
    where["cidr_block"] = "10.9.1.0/24"
    aws.ec2.create_subnet(VpcId=where["vpc_id"], CidrBlock=where["cidr_block"])
    path = states(old=("aws.ec2.subnet.present", where | {"resource_id": "subnet-0123abcd"}))
    assert "is in its place" in kconsole("delete", path, "--yes", code=1).text


def test_related_resources_are_not_offered_for_aws():
    related = row_actions(Settings())["related"]
    assert not any(map(related.applies_to, aws_kinds.KINDS))
    assert related.applies_to(Kind("k8s.core.v1.pod", "", "Pod", "pods"))
