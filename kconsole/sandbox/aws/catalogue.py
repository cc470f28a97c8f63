"""Lists what the emulator offers: real policies and add-ons, with made-up versions and schemas."""

from kconsole.model.body import Body

KUBERNETES = {
    **dict.fromkeys(("1.29", "1.30", "1.31"), "EXTENDED_SUPPORT"),
    **dict.fromkeys(("1.32", "1.33", "1.34"), "STANDARD_SUPPORT"),
}
DEFAULT_KUBERNETES = "1.33"
_EVERY_KUBERNETES = ("1.32", "1.33", "1.34")

_SERVICE_LINKED = ("BlockStorageCluster", "ClusterInsights", "ComputeCluster")
ACCESS_POLICIES = {
    f"arn:aws:eks::aws:cluster-access-policy/AmazonEKS{name}Policy": name in _SERVICE_LINKED
    for name in (
        *("Admin", "AdminView", "AutoNode", "ClusterAdmin", "Edit", "SecretReader", "View"),
        *_SERVICE_LINKED,
    )
}
"""Some of EKS's access policies by ARN, each with whether only service-linked roles may have it."""

VERSIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "coredns": {
        "v1.12.4-eksbuild.1": ("1.33", "1.34"),
        "v1.12.1-eksbuild.2": ("1.33", "1.34"),
        "v1.11.4-eksbuild.2": ("1.32", "1.33"),
    },
    "kube-proxy": {
        "v1.34.0-eksbuild.2": ("1.34",),
        "v1.33.3-eksbuild.4": ("1.33", "1.34"),
        "v1.32.6-eksbuild.8": ("1.32", "1.33"),
    },
    "vpc-cni": dict.fromkeys(
        ("v1.20.4-eksbuild.1", "v1.19.5-eksbuild.3", "v1.18.6-eksbuild.1"), _EVERY_KUBERNETES
    ),
    "aws-ebs-csi-driver": {
        "v1.51.0-eksbuild.1": _EVERY_KUBERNETES,
        "v1.48.0-eksbuild.2": _EVERY_KUBERNETES,
    },
    "eks-pod-identity-agent": {"v1.3.9-eksbuild.3": _EVERY_KUBERNETES},
}
"""Each add-on's versions, the newest first, with the Kubernetes versions that each fits."""

SCHEMA: Body = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "replicaCount": {"type": "integer", "minimum": 1},
        "corefile": {"type": "string"},
        "resources": {"type": "object"},
        **{
            name: {"type": "object", "additionalProperties": {"type": "string"}}
            for name in ("env", "nodeSelector", "podLabels")
        },
    },
}


def compatible_versions(name: str, kubernetes_version: str) -> list[str]:
    """List an add-on's versions that fit a Kubernetes version, the newest first; all for ""."""
    return [
        v
        for v, fits in VERSIONS.get(name, {}).items()
        if not kubernetes_version or kubernetes_version in fits
    ]


def describe_versions(name: str, kubernetes_version: str) -> Body:
    """Build an add-on's entry in DescribeAddonVersions. The newest that fits is the default."""

    def compatibility(version: str, cluster: str) -> Body:
        """Build the entry that says that an add-on's version fits a Kubernetes version."""
        return {
            "clusterVersion": cluster,
            "defaultVersion": version == compatible_versions(name, cluster)[0],
        }

    return {
        "addonName": name,
        "addonVersions": [
            {
                "addonVersion": version,
                "compatibilities": [
                    compatibility(version, cluster)
                    for cluster in VERSIONS[name][version]
                    if kubernetes_version in ("", cluster)
                ],
            }
            for version in compatible_versions(name, kubernetes_version)
        ],
    }
