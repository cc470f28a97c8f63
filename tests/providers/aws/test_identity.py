"""From a pod to its role: in its details, among the problems, and in a plan."""

import asyncio
import json

import pytest

from kconsole.model.consent import ConsentKind
from kconsole.model.selection import Selection
from kconsole.workspace.workspace import Workspace
from tests.support.aws import DENIED, allowing, eks_context, policy_of, states, trust_of
from tests.support.console import opened
from tests.support.objects import deployment, file, obj

REGION = "--region", "us-east-1"


def account(name, role_arn=None):
    annotations = {"eks.amazonaws.com/role-arn": role_arn} if role_arn else {}
    return obj("v1", "ServiceAccount", name, {"annotations": annotations})


def running_as(name):
    workload = deployment(name)
    workload["spec"]["template"]["spec"]["serviceAccountName"] = name
    return workload


class Scene:
    """The sandbox's cluster, taken for the test's EKS cluster, which has an OIDC provider."""

    def __init__(self, aws, kubectl, ns):
        self._aws, self._ns = aws, ns
        self.kubeconfig = eks_context(kubectl, aws)
        self.options = "--kubeconfig", self.kubeconfig, "-n", ns
        url = aws.described()["identity"]["oidc"]["issuer"]
        self.issuer = url.removeprefix("https://")
        made = aws.iam.create_open_id_connect_provider(Url=url, ClientIDList=["sts.amazonaws.com"])
        self.provider = made["OpenIDConnectProviderArn"]

    def trust_for(self, name):
        subject = {f"{self.issuer}:sub": f"system:serviceaccount:{self._ns}:{name}"}
        return policy_of(
            {
                "Effect": "Allow",
                "Principal": {"Federated": self.provider},
                "Action": "sts:AssumeRoleWithWebIdentity",
                "Condition": {"StringEquals": subject},
            }
        )

    def associate(self, name, arn, **more):
        self._aws.eks.create_pod_identity_association(
            clusterName=self._aws.cluster,
            namespace=self._ns,
            serviceAccount=name,
            roleArn=arn,
            **more,
        )


@pytest.fixture
def scene(aws, kubectl, ns):
    return Scene(aws, kubectl, ns)


async def planned_in_a_fleet(scene, path):
    workspace = Workspace(Selection(str(scene.kubeconfig), "*"))
    workspace.targets.expand_selection()
    try:
        return await workspace.plan(await workspace.load([str(path)]))
    finally:
        await workspace.close()


def test_problems_finds_each_role_that_pods_cannot_get(scene, kconsole, aws, kubectl, ns):
    role, arn = aws.new_role(scene.trust_for("api"))
    for_nodes, nodes_arn = aws.new_role(trust_of("ec2"))
    kubectl.create(
        account("api", arn),
        account("jobs", arn),
        account("lost", f"{arn}-gone"),
        account("far", "arn:aws:iam::111122223333:role/far"),
        account("paired"),
        running_as("jobs"),
    )
    scene.associate("paired", nodes_arn)
    kubectl("rollout", "status", "deploy/jobs")

    def found(*options, code=3):
        ran = kconsole("problems", *scene.options, *options, "-o", "json", "--exit-code", code=code)
        return {each["message"]: each for each in json.loads(ran.out)}

    (only,) = found(code=0)  # AWS is not in use.
    assert only.startswith("Not checked: the IAM roles of ServiceAccounts")
    problems = found(*REGION)
    assert {message: each["severity"] for message, each in problems.items()} == {
        f"IAM role {role} does not admit {ns}/jobs: its trust policy wants sub StringEquals system:serviceaccount:{ns}:api": "error",
        f"IAM role {role}-gone does not exist": "warning",
        f"IAM role {for_nodes} does not admit {ns}/paired: its trust policy does not name pods.eks.amazonaws.com": "warning",
        f"Not checked: the role arn:aws:iam::111122223333:role/far of {ns}/far: it is in the account 111122223333": "warning",
    }
    in_a_fleet = found(*REGION, "--context", "*")
    assert in_a_fleet.keys() == problems.keys() and all(p["context"] for p in in_a_fleet.values())
    assert "jobs-" in json.dumps(next(iter(problems.values())))
    aws.iam.delete_open_id_connect_provider(OpenIDConnectProviderArn=scene.provider)
    assert any("IAM has no OIDC provider" in each for each in found(*REGION))
    aws.fail({"match": "GetRole", **DENIED})
    assert all(each.startswith("Not checked") for each in found(*REGION, code=1))


def test_a_plan_warns_of_an_account_without_its_role_and_asks_before_one_loses_it(
    scene, kconsole, aws, kubectl, ns
):
    name = aws.cluster
    wanted = file(account("api", f"arn:aws:iam::123456789012:role/{name}"))

    def role(subject, function="present", **arguments):
        given = {"assume_role_policy_document": scene.trust_for(subject), **arguments}
        return states(**{name: (f"aws.iam.role.{function}", given)})

    assert (
        f"the role {name} does not exist" in kconsole("plan", wanted, *scene.options, *REGION).out
    )
    assert f"does not admit {ns}/api" in kconsole("plan", wanted, role("web"), *scene.options).out
    assert "credentials" not in kconsole("apply", wanted, role("api"), *scene.options, "--yes").out
    denial = {"Statement": {"Effect": "Deny", "Action": "s3:*", "Resource": "*"}}
    inline = states(
        own=("aws.iam.role_policy.present", {"role_name": name, "policy_document": denial})
    )
    warning = f"the ServiceAccount {ns}/api uses the role {name}, which may lose access"
    assert warning in kconsole("plan", inline, *scene.options).out
    bounded = {"permissions_boundary": "arn:aws:iam::aws:policy/ReadOnlyAccess"}
    assert warning in kconsole("plan", role("api", **bounded), *scene.options).out
    refused = kconsole("apply", role("web", **bounded), *scene.options, "--yes", code=1)
    assert "which will no longer admit it" in refused.text
    for command, subject in (("apply", "web"), ("delete", "api")):
        refused = kconsole(command, role(subject), *scene.options, "--yes", code=1)
        assert f"the ServiceAccount {ns}/api uses the role" in refused.text
    (removal,) = asyncio.run(planned_in_a_fleet(scene, role("api", "absent"))).changes
    assert [each.kind for each in removal.consents] == [ConsentKind.ROLE_IN_USE]
    assert "2 deleted" in kconsole("delete", wanted, role("api"), *scene.options, "--yes").out


async def test_details_show_the_role_and_its_policies_and_the_console_its_problem(
    scene, aws, kubectl, ns
):
    role, arn = aws.new_role(trust_of("pods.eks"))
    aws.iam.put_role_policy(
        RoleName=role, PolicyName="reads", PolicyDocument=json.dumps(allowing("s3:Get*"))
    )
    aws.iam.attach_role_policy(RoleName=role, PolicyArn="arn:aws:iam::aws:policy/ReadOnlyAccess")
    scene.associate(
        "api", arn, policy=json.dumps(allowing("s3:GetObject")), disableSessionTags=True
    )
    kubectl.create(account("api"), running_as("api"), account("lost", f"{arn}-gone"))
    async with opened(
        kubeconfig=scene.kubeconfig, namespace=ns, region="us-east-1", size=(140, 60)
    ) as ui:
        await ui.go("pods", "api-")
        await ui.keys("d")
        await ui.until(arn, "ReadOnlyAccess", "reads: allows s3:Get*", "allows s3:GetObject")
        await ui.go("problems")
        await ui.keys("/", f"'{role}'", "enter")  # Other tests' problems may fill the screen.
        await ui.until(f"{role}-gone")


async def test_the_problems_of_one_namespace_include_those_in_aws_that_may_touch_it(
    scene, aws, kubectl, ns
):
    aws.add_nodes()
    aws.install()
    aws.eks.tag_resource(resourceArn=aws.addon()["addonArn"], tags={"sandbox": "degraded"})
    aws.finish(
        aws.eks.update_addon(clusterName=aws.cluster, addonName="coredns"), addonName="coredns"
    )
    # The annotation outranks the association, whose problem thus affects no object in the cluster.
    kubectl.create(account("api", aws.new_role(scene.trust_for("api"))[1]))
    for_nodes, arn = aws.new_role(trust_of("ec2"))
    scene.associate("api", arn)
    async with opened(
        kubeconfig=scene.kubeconfig, namespace=ns, region="us-east-1", size=(160, 45)
    ) as ui:
        await ui.go(f"problems {ns}", "coredns", f"Addon in {aws.cluster}", for_nodes)
