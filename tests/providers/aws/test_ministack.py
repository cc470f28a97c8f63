"""A cluster's parts on ministack: an emulator that nobody here wrote, and so a second opinion."""

import json
import socket
import subprocess
import time
from pathlib import Path

import boto3
import pytest

from tests.support import programs
from tests.support.aws import allowing, states, trust_of

MINISTACK = "ministack==1.5.33"
VIEW = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"


@pytest.fixture
def ministack(aws_clients, monkeypatch, tmp_path):
    """Run it without its extras, which drive Docker. It pins another botocore than ours."""
    program = programs.python_with(MINISTACK).with_name("ministack")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # By default it listens everywhere, opens more ports, and removes Docker's containers.
    confined = {
        "BIND_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "DOCKER_HOST": f"unix://{tmp_path}/missing",
        "AWS_EC2_METADATA_DISABLED": "true",
        "HOME": str(tmp_path),
        "TMPDIR": str(tmp_path),
    }
    for name, value in (
        ("ENDPOINT_URL", f"http://127.0.0.1:{port}"),
        *((key, "test") for key in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")),
        *((key, "us-east-1") for key in ("REGION", "DEFAULT_REGION")),
    ):
        monkeypatch.setenv(f"AWS_{name}", value)
    with subprocess.Popen([program], env=confined) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield boto3.Session()
        finally:
            server.terminate()


def test_each_part_is_created_changed_exported_and_deleted(ministack, kconsole):
    vpc = ministack.client("ec2").create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnets = [f"${{aws.ec2.subnet:{zone}:resource_id}}" for zone in "ab"]
    role, here = "${aws.iam.role:all:arn}", {"cluster_name": "demo", "tags": {"a": "1"}}
    viewing = [{"policyArn": VIEW, "accessScope": {"type": "namespace", "namespaces": ["shop"]}}]
    cluster = {
        "role_arn": role,
        "resources_vpc_config": {"subnetIds": subnets},
        "access_config": {"authenticationMode": "API"},
    }
    issuer = "https://oidc.invalid/id/1"  # Its clusters' own are http, which IAM does not take.

    def declared(action):
        document = {"policy_document": allowing(action)}
        return {
            "a": (
                "ec2.subnet",
                {"vpc_id": vpc, "cidr_block": "10.0.0.0/24", "availability_zone": "us-east-1a"},
            ),
            "b": (
                "ec2.subnet",
                {"vpc_id": vpc, "cidr_block": "10.0.1.0/24", "availability_zone": "us-east-1b"},
            ),
            "all": (
                "iam.role",
                {"assume_role_policy_document": trust_of("eks", "ec2", "pods.eks")},
            ),
            "managed": ("iam.policy", document),
            "attached": (
                "iam.role_policy_attachment",
                {"role_name": "all", "policy_arn": "${aws.iam.policy:managed:arn}"},
            ),
            "inline": ("iam.role_policy", {"role_name": "all", **document}),
            "demo": ("eks.cluster", cluster),
            "oidc": (
                "iam.open_id_connect_provider",
                {"url": issuer, "client_id_list": ["sts.amazonaws.com"]},
            ),
            "template": ("ec2.launch_template", {"launch_template_data": {"KeyName": action}}),
            "nodes": (
                "eks.nodegroup",
                here | {"subnets": subnets, "node_role": role, "labels": {"a": "b"}},
            ),
            "dev": (
                "eks.access_entry",
                here
                | {
                    "principal_arn": "arn:aws:iam::111122223333:role/team/dev",
                    "access_policies": viewing,
                },
            ),
            "pods": (
                "eks.pod_identity_association",
                here | {"namespace": "a", "service_account": "b", "role_arn": role},
            ),
        }

    for action, outcome in (("s3:First", "12 created"), ("s3:Second", "3 updated")):
        path = states(
            **{k: (f"aws.{kind}.present", given) for k, (kind, given) in declared(action).items()}
        )
        assert outcome in kconsole("apply", path, "--yes").out
        kconsole("plan", path, "--exit-code")
    types = {f"aws.{kind}" for kind, _ in declared("").values()}
    kconsole("describe", ",".join(types), "--out", "all.sls")
    exported = json.loads(kconsole("plan", "all.sls", "--exit-code", "-o", "json").out)
    assert {key.partition("_|-")[0] for key in exported} == types
    assert VIEW in Path("all.sls").read_text()
    deleted = kconsole("delete", path, "--yes", "--confirm-delete=cluster/demo").out
    assert "12 deleted" in deleted and "not checked: whether it has Fargate" in deleted
    assert ministack.client("eks").list_clusters()["clusters"] == []
