"""Names the AWS kinds, for loaders and screens that must not import the AWS libraries."""

from kconsole.model.resource import Kind

ADDON = Kind(
    "aws.eks.addon",
    "eks",
    "Addon",
    "addons",
    ("addons", "addon"),
    section="AWS",
    actions=frozenset({"image"}),
    action_words=(("image", "version"),),
    title="Add-ons",
    scope_title="CLUSTER",
)
CLUSTER = Kind(
    "aws.eks.cluster",
    "eks",
    "Cluster",
    "eksclusters",
    ("eksclusters", "ekscluster", "eks"),
    section="AWS",
    title="EKS clusters",
)
ROLE = Kind("aws.iam.role", "iam", "Role", "iamroles", ("iamroles", "iamrole"), title="IAM roles")
ATTACHMENT = Kind(
    "aws.iam.role_policy_attachment",
    "iam",
    "Attachment",
    "iamattachments",
    ("iamattachments",),
    title="Policy attachments",
    scope_title="ROLE",
)
SUBNET = Kind(
    "aws.ec2.subnet",
    "ec2",
    "Subnet",
    "ec2subnets",
    ("ec2subnets", "ec2subnet"),
    title="Subnets",
    scope_title="VPC",
)

KINDS = (ADDON, CLUSTER, ROLE, ATTACHMENT, SUBNET)
