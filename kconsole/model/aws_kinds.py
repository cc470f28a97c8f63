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
    actions=frozenset({"upgrade"}),
    title="EKS clusters",
)
NODEGROUP = Kind(
    "aws.eks.nodegroup",
    "eks",
    "Nodegroup",
    "eksnodegroups",
    ("eksnodegroups", "eksnodegroup", "nodegroups", "nodegroup"),
    section="AWS",
    actions=frozenset({"scale"}),
    title="Node groups",
    scope_title="CLUSTER",
)
ACCESS_ENTRY = Kind(
    "aws.eks.access_entry",
    "eks",
    "AccessEntry",
    "eksaccessentries",
    ("eksaccessentries", "eksaccessentry", "accessentries", "accessentry"),
    title="Access entries",
    scope_title="CLUSTER",
)
POD_IDENTITY = Kind(
    "aws.eks.pod_identity_association",
    "eks",
    "PodIdentity",
    "ekspodidentities",
    ("ekspodidentities", "podidentities", "podidentity", "podidentityassociations"),
    title="Pod identities",
    scope_title="CLUSTER",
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

CLUSTER_PARTS = (ADDON, NODEGROUP, ACCESS_ENTRY, POD_IDENTITY)
KINDS = (*CLUSTER_PARTS, CLUSTER, ROLE, ATTACHMENT, SUBNET)
