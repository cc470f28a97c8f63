"""What one run calls `sensitive` stays masked in later ones, whatever their files say."""

import json
import secrets
from contextlib import aclosing

import pytest

from kconsole.model import aws_kinds
from kconsole.model.masking import WITHHELD
from kconsole.model.resource import Query
from kconsole.settings import state_folder
from tests.support.aws import DENIED, ROLE, TRUST, allowing, states, trust_of
from tests.support.objects import write
from tests.support.running import draft_of, edit, results_of

MARK = "kconsole/secret-fields"
WORD = "plum-orchard"


class Role:
    """A role of the test's own, whose description is the secret."""

    def __init__(self, aws):
        self.name, self._iam = f"r{secrets.token_hex(4)}", aws.iam

    def file(self, **arguments):
        given = {"assume_role_policy_document": TRUST, "description": WORD} | arguments
        return states(**{self.name: ("aws.iam.role.present", given)})

    def block_in(self, snapshot):
        """Return this role's state, out of an export of all roles."""
        return next(block for block in snapshot.split("\n\n") if self.name in block)

    @property
    def live(self):
        return self._iam.get_role(RoleName=self.name)["Role"]

    @property
    def tags(self):
        return {each["Key"]: each["Value"] for each in self.live.get("Tags", ())}


@pytest.fixture
def role(aws):
    return Role(aws)


async def apply(workspace, path):
    results = await results_of(
        workspace.run(await workspace.plan(await workspace.load([str(path)])))
    )
    assert all(result.ok for result in results)


def history():
    return "".join(path.read_text() for path in state_folder().rglob("*.jsonl"))


@pytest.mark.parametrize("tags", [None, {}, {"team": "web"}])
def test_a_file_without_the_mark_neither_drifts_nor_unmasks(tags, kconsole, role):
    told = kconsole("apply", role.file(tags=tags, sensitive=["description"]), "--yes").text
    told += kconsole("plan", role.file(tags=tags), "--exit-code", "-o", "json").text
    told += kconsole("apply", role.file(tags=tags, max_session_duration=7200), "--yes").text
    told += kconsole("undo", "--yes", "-o", "json").text
    assert (role.live["MaxSessionDuration"], role.live["Description"]) == (3600, WORD)
    told += kconsole("apply", role.file(tags={"a": "b"}, description=f"{WORD}-2"), "--yes").text
    assert role.tags == {"a": "b", MARK: "description"}
    told += kconsole("describe", "aws.iam.role").text
    told += kconsole("delete", role.file(), "--yes", "-o", "json").text
    assert WORD not in told + history()


def test_a_later_mark_keeps_the_tags_and_outlasts_its_undo(kconsole, role):
    kconsole("apply", role.file(tags={"team": "web"}), "--yes")
    kconsole("apply", role.file(sensitive=["description"], max_session_duration=7200), "--yes")
    kconsole("undo", "--yes")
    assert role.tags == {"team": "web", MARK: "description"}
    assert (role.live["MaxSessionDuration"], role.live["Description"]) == (3600, WORD)


def test_a_secret_is_not_written_where_its_mark_cannot_be(kconsole, role, aws):
    kconsole("apply", role.file(description="public"), "--yes")
    aws.fail({"match": "TagRole", **DENIED})
    assert "TagRole" in kconsole("apply", role.file(sensitive=["description"]), "-y", code=1).text
    assert role.live["Description"] == "public"


def test_an_export_has_sensitive_in_place_of_the_tag_and_marks_a_copy(kconsole, role, aws):
    kconsole("apply", role.file(sensitive=["description"]), "--yes")
    exported = role.block_in(kconsole("describe", "aws.iam.role", "--show-secrets").out)
    assert MARK not in exported and "tags" not in exported
    aws.iam.delete_role(RoleName=role.name)
    assert WORD not in kconsole("apply", write("copy.sls", exported), "--yes").text
    assert (role.tags, role.live["Description"]) == ({MARK: "description"}, WORD)


def test_sensitive_tags_are_withheld_and_kept(kconsole, role):
    given = {"description": "public", "tags": {"token": WORD}}
    told = kconsole("apply", role.file(**given, sensitive=["tags"]), "--yes").text
    told += kconsole("plan", role.file(**given), "--exit-code", "-o", "json").text
    exported = role.block_in(kconsole("describe", "aws.iam.role").out)
    assert f"tags: {WITHHELD}" in exported
    told += kconsole("apply", write("edited.sls", exported.replace("public", "open")), "-y").text
    told += kconsole("undo", "--yes").text
    assert (role.tags, role.live["Description"]) == ({"token": WORD, MARK: "tags"}, "public")
    assert WORD not in told + exported + history()


async def test_the_list_details_and_editor_mask_it_and_an_edit_keeps_it(workspace, role):
    await apply(workspace, role.file(sensitive=["description"]))
    draft = await draft_of(workspace, "aws.iam.role", role.name, "")
    async with aclosing(draft.target.watch(Query(aws_kinds.ROLE))) as updates:
        (row,) = (each for each in (await anext(updates)).rows if each.address.name == role.name)
    async with aclosing(draft.target.details(*draft.resources)) as details:
        sections = await anext(details)
    assert row.cells == ("/", "(hidden)")
    assert "(hidden)" in str(sections) and WORD not in str(sections)
    assert f"description: {WITHHELD}" in draft.text and "tags" not in draft.text
    _, revealed = await draft.convert(draft.text, draft.syntax, reveal=True)
    assert revealed == draft.text.replace(WITHHELD, WORD)

    plan = await edit(workspace, "aws.iam.role", role.name, "3600", "7200", scope="")
    assert [each.path for each in plan.changes[0].differences] == [("max_session_duration",)]
    assert [result.ok for result in await results_of(workspace.run(plan))] == [True]
    assert (role.tags, role.live["Description"]) == ({MARK: "description"}, WORD)


def test_a_refusal_does_not_quote_what_only_the_live_mark_calls_secret(kconsole, aws):
    marked = aws.file(configuration_values={"replicaCount": 2}, sensitive=["configuration_values"])
    kconsole("apply", marked, "--yes")
    refused = kconsole("plan", aws.file(configuration_values={"replicaCount": WORD}), code=1)
    assert "is not of type 'integer'" in refused.err and WORD not in refused.text


def test_a_refusal_does_not_quote_a_roles_secret_trust_policy(role, kconsole, aws):
    trust = trust_of("pods.eks")
    trust["Statement"][0]["Condition"] = {
        "StringEquals": {"aws:RequestTag/kubernetes-namespace": WORD}
    }
    marked = role.file(assume_role_policy_document=trust, sensitive=["assume_role_policy_document"])
    kconsole("apply", marked, "--yes")
    given = {"namespace": "shop", "service_account": "web", "role_arn": role.live["Arn"]}
    refused = kconsole("plan", states(a=aws.part("pod_identity_association", **given)), code=1)
    assert f"EKS cannot use the role {role.name}" in refused.err and WORD not in refused.text


def test_what_names_a_resource_is_said_not_to_be_secret(kconsole, aws):
    name, _ = aws.new_role()
    given = {"role_name": name, "policy_arn": "arn:aws:iam::aws:policy/AmazonEKSClusterPolicy"}
    function = "aws.iam.role_policy_attachment.present"
    planned = kconsole("plan", states(a=(function, given | {"sensitive": ["policy_arn"]})))
    assert "policy_arn says which resource this is, so it cannot be kept secret" in planned.out


def test_a_type_without_tags_says_that_it_cannot_keep_a_secret(kconsole, aws):
    given = {"role_name": aws.new_role()[0], "policy_document": allowing(f"s3:{WORD}")}
    path = states(a=("aws.iam.role_policy.present", given | {"sensitive": ["policy_document"]}))
    told = kconsole("apply", path, "--yes").text
    assert "it has no tags to mark" in told and WORD not in told + history()
    kconsole("plan", path, "--exit-code")


@pytest.mark.parametrize(
    "kind", ["cluster", "nodegroup", "addon", "access_entry", "pod_identity_association", "subnet"]
)
def test_an_export_with_every_argument_withheld_plans_as_no_change(kind, kconsole, aws):
    cluster = aws.cluster = aws.new_cluster(accessConfig={"authenticationMode": "API"})
    identities = [{"serviceAccount": "dns", "roleArn": ROLE}]
    policy = {"policyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"}
    vpc = aws.ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
    function, given = {
        "cluster": aws.own(resource_id=cluster)[cluster],
        "nodegroup": aws.part(kind, subnets=aws.subnets, node_role=ROLE, labels={"a": "b"}),
        "addon": aws.part(kind, resource_id="coredns", pod_identity_associations=identities),
        "access_entry": aws.part(
            kind,
            principal_arn=ROLE,
            access_policies=[policy | {"accessScope": {"type": "cluster"}}],
        ),
        "pod_identity_association": aws.part(
            kind, namespace="shop", service_account="web", role_arn=ROLE
        ),
        "subnet": ("aws.ec2.subnet.present", {"vpc_id": vpc, "cidr_block": "10.9.1.0/24"}),
    }[kind]
    given["tags"] = {"token": WORD}
    kconsole("apply", states(it=(function, given)), "--yes")
    live = kconsole("plan", states(it=(function, given)), "-o", "json").only["new_state"]
    every = [name for name in live if name != "name"]
    # Some of them are what AWS reports, and no argument.
    marked = states(it=(function, given | {"sensitive": every}))
    kconsole("apply", marked, "--yes", "--confirm=unmasked")

    exported = kconsole("describe", function.removesuffix(".present")).out
    assert f"tags: {WITHHELD}" in exported and WORD not in exported
    planned = kconsole("plan", write("exported.sls", exported), "--exit-code", "-o", "json").out
    assert all(each["action"] == "none" for each in json.loads(planned).values())
    assert WORD not in planned
