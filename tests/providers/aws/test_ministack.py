"""A cluster's parts on ministack: an emulator that nobody here wrote, and so a second opinion."""

import json
import os
import socket
import subprocess
from pathlib import Path

import boto3
import pytest

from tests.support.aws import states

ROLE = "arn:aws:iam::111122223333:role/"
VIEW = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"


@pytest.fixture
def eks(monkeypatch, tmp_path):
    if "KCONSOLE_TEST_MINISTACK" not in os.environ:
        pytest.skip("KCONSOLE_TEST_MINISTACK does not name ministack's program")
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
    with subprocess.Popen([os.environ["KCONSOLE_TEST_MINISTACK"]], env=confined) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
            yield boto3.Session().client("eks")
        finally:
            server.terminate()


def test_each_part_is_created_exported_and_deleted(eks, kconsole):
    subnets, here = ["subnet-1", "subnet-2"], {"cluster_name": "demo"}
    network = {"subnetIds": subnets}
    policies = [{"policyArn": VIEW, "accessScope": {"type": "namespace", "namespaces": ["shop"]}}]
    parts = {
        "nodegroup": {"subnets": subnets, "node_role": f"{ROLE}nodes", "labels": {"a": "b"}},
        "access_entry": {"principal_arn": f"{ROLE}team/dev", "access_policies": policies},
        "pod_identity_association": {
            "namespace": "a",
            "service_account": "b",
            "role_arn": f"{ROLE}c",
        },
    }
    cluster = {
        "role_arn": f"{ROLE}eks",
        "resources_vpc_config": network,
        "access_config": {"authenticationMode": "API"},
    }
    path = states(
        demo=("aws.eks.cluster.present", cluster),
        **{
            kind: (f"aws.eks.{kind}.present", here | given | {"tags": {"a": "1"}})
            for kind, given in parts.items()
        },
    )
    assert "4 created" in kconsole("apply", path, "--yes").out
    kconsole("plan", path, "--exit-code")
    kconsole("describe", "aws.eks.*", "--out", "all.sls")
    exported = json.loads(kconsole("plan", "all.sls", "--exit-code", "-o", "json").out)
    assert {key.partition("_|-")[0] for key in exported} == {
        f"aws.eks.{k}" for k in (*parts, "cluster")
    }
    assert VIEW in Path("all.sls").read_text()
    deleted = kconsole("delete", path, "--yes").out
    assert ("4 deleted" in deleted, "not checked: whether it has Fargate" in deleted) == (
        True,
        True,
    )
    assert eks.list_clusters()["clusters"] == []
