import pytest

from kconsole.model.eks import EksClusterRef
from kconsole.providers.kubernetes.client.eks_context import eks_cluster_of
from kconsole.providers.kubernetes.client.kubeconfig import Context

ARN = "arn:aws:eks:eu-west-1:111122223333:cluster/prod"
SERVER = "https://abc.gr7.eu-west-1.eks.amazonaws.com"


def token(command, words, **environment):
    env = [{"name": name, "value": value} for name, value in environment.items()]
    return {"exec": {"command": command, "args": words.split(), "env": env}}


@pytest.mark.parametrize(
    ("name", "cluster_name", "user", "expected"),
    [
        (ARN, "", {}, ("prod", "eu-west-1", "111122223333", SERVER, "")),
        ("alias", ARN, {}, ("prod", "eu-west-1", "111122223333", SERVER, "")),
        ("me@x", "prod.eu-west-1.eksctl.io", {}, ("prod", "eu-west-1", "", SERVER, "")),
        (
            "a",
            "b",
            token("aws", "--region eu-west-1 eks get-token --cluster-name=prod", AWS_PROFILE="ops"),
            ("prod", "eu-west-1", "", SERVER, "ops"),
        ),
        (ARN, "b", token("aws", "eks get-token --cluster-name test"), ("test", "", "", SERVER, "")),
        (
            "a",
            "b",
            token("/bin/aws-iam-authenticator", "token -i prod"),
            ("prod", "", "", SERVER, ""),
        ),
        ("kind", "kind", token("other", "--cluster-name prod"), None),
    ],
)
def test_a_context_is_known_by_its_arn_or_its_token_command(name, cluster_name, user, expected):
    assert (
        eks_cluster_of(Context(name, {"server": SERVER}, user, cluster_name=cluster_name))
        == expected
    )


def test_a_namesake_elsewhere_is_another_cluster_and_a_tunnel_says_nothing():
    cluster = EksClusterRef("prod", "eu-west-1", "1", SERVER)
    assert cluster.may_be(EksClusterRef("prod", endpoint="https://127.0.0.1:6443"))
    for other in (
        {"region": "us-east-1"},
        {"account": "2"},
        {"endpoint": SERVER.replace("abc", "x")},
    ):
        assert not cluster.may_be(EksClusterRef("prod", **other))
