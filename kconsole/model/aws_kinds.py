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
FARGATE_PROFILE = Kind(
    "aws.eks.fargate_profile",
    "eks",
    "FargateProfile",
    "eksfargateprofiles",
    ("eksfargateprofiles", "fargateprofiles", "fargateprofile", "fargate"),
    title="Fargate profiles",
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
POLICY = Kind(
    "aws.iam.policy",
    "iam",
    "Policy",
    "iampolicies",
    ("iampolicies", "iampolicy"),
    title="IAM policies",
)
ROLE_POLICY = Kind(
    "aws.iam.role_policy",
    "iam",
    "RolePolicy",
    "iamrolepolicies",
    ("iamrolepolicies", "iamrolepolicy"),
    title="Inline policies",
    scope_title="ROLE",
)
OIDC_PROVIDER = Kind(
    "aws.iam.open_id_connect_provider",
    "iam",
    "OidcProvider",
    "iamoidcproviders",
    ("iamoidcproviders", "oidcproviders", "oidcprovider"),
    title="OIDC providers",
)
LAUNCH_TEMPLATE = Kind(
    "aws.ec2.launch_template",
    "ec2",
    "LaunchTemplate",
    "ec2launchtemplates",
    ("ec2launchtemplates", "launchtemplates", "launchtemplate"),
    title="Launch templates",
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

CLUSTER_PARTS = (ADDON, NODEGROUP, ACCESS_ENTRY, POD_IDENTITY, FARGATE_PROFILE)
KINDS = (
    *CLUSTER_PARTS,
    CLUSTER,
    ROLE,
    ATTACHMENT,
    POLICY,
    ROLE_POLICY,
    OIDC_PROVIDER,
    SUBNET,
    LAUNCH_TEMPLATE,
)
