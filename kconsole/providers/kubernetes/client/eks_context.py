"""Recognises a kubeconfig context that leads to an EKS cluster. It makes no request."""

import re
from itertools import pairwise
from pathlib import PurePath

from kconsole.model.body import dig
from kconsole.model.eks import EksClusterRef
from kconsole.providers.kubernetes.client.kubeconfig import Context

_ARN = re.compile(r"arn:[\w-]+:eks:(?P<region>[\w-]+):(?P<account>\d+):cluster/(?P<name>[\w-]+)")
_EKSCTL = re.compile(r"(?P<name>[\w-]+)\.(?P<region>[\w-]+)\.eksctl\.io")


def eks_cluster_of(context: Context) -> EksClusterRef | None:
    """Identify a context's EKS cluster by its token command's arguments, or by its ARN or name.

    Return None if nothing shows that it leads to EKS.
    """
    names = (context.cluster_name, context.name)
    matches = (pattern.fullmatch(name) for name in names for pattern in (_ARN, _EKSCTL))
    cluster = next((match.groupdict() for match in matches if match), {})
    plugin = context.user.get("exec") or {}
    args = [part for word in plugin.get("args") or () for part in str(word).split("=", 1)]
    options = dict(pairwise(args))
    environment = {dig(each, "name"): dig(each, "value") for each in plugin.get("env") or ()}
    name = options.get("--cluster-name", "") if "get-token" in args else ""
    if PurePath(plugin.get("command", "")).name == "aws-iam-authenticator":
        name = options.get("-i") or options.get("--cluster-id", "")
    if name and name != cluster.get("name"):
        cluster = {"name": name}  # The token says which cluster it is; a name may be out of date.
    if not cluster:
        return None
    region = options.get("--region") or environment.get("AWS_REGION")
    return EksClusterRef(
        cluster["name"],
        cluster.get("region") or region or environment.get("AWS_DEFAULT_REGION") or "",
        cluster.get("account", ""),
        context.server,
        options.get("--profile") or environment.get("AWS_PROFILE") or "",
    )
