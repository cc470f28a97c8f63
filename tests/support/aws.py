"""Reaches the sandbox's AWS emulator with boto3, to set up resources and to check on them."""

import json
import os
import secrets
import urllib.request

import boto3

from kconsole.yamlio.writer import dump_yaml
from tests.support.objects import write

OLD, NEW = "v1.11.4-eksbuild.2", "v1.12.4-eksbuild.1"
ROLE = "arn:aws:iam::123456789012:role/dns"
TRUST = {
    "Version": "2012-10-17",
    "Statement": [
        {
            "Effect": "Allow",
            "Principal": {"Service": ["eks.amazonaws.com"]},
            "Action": "sts:AssumeRole",
        }
    ],
}


class Aws:
    """boto3 clients, and an EKS cluster of the test's own."""

    def __init__(self):
        self.eks, self.iam, self.ec2 = map(boto3.Session().client, ("eks", "iam", "ec2"))
        self.cluster = self.new_cluster()

    def new_cluster(self, name=""):
        name = name or f"c{secrets.token_hex(4)}"
        self.eks.create_cluster(
            name=name, roleArn=ROLE, resourcesVpcConfig={"subnetIds": ["subnet-1"]}
        )
        return name

    def install(self, name="coredns", cluster="", **parameters):
        """Create an add-on, and wait until it is active."""
        addon = {"clusterName": cluster or self.cluster, "addonName": name}
        self.eks.create_addon(
            **addon, **({"addonVersion": OLD} if name == "coredns" else {}) | parameters
        )
        self.eks.get_waiter("addon_active").wait(
            **addon, WaiterConfig={"Delay": 0.05, "MaxAttempts": 2000}
        )

    def addon(self, name="coredns"):
        """Describe an add-on of the test's cluster; None if it does not exist."""
        try:
            return self.eks.describe_addon(clusterName=self.cluster, addonName=name)["addon"]
        except self.eks.exceptions.ResourceNotFoundException:
            return None

    def file(self, function="present", **arguments):
        """Write a state file for the cluster's coredns add-on, and return its path."""
        return states(
            coredns=(f"aws.eks.addon.{function}", {"cluster_name": self.cluster, **arguments})
        )

    def fail(self, *faults):
        """Replace the emulator's faults. Fail the test if one of the earlier ones never fired."""
        signed = {"Authorization": f"Credential={os.environ['AWS_ACCESS_KEY_ID']}/"}
        request = urllib.request.Request(
            f"{os.environ['AWS_ENDPOINT_URL']}/sandbox/faults", json.dumps(faults).encode(), signed
        )
        with urllib.request.urlopen(request) as response:
            unfired = json.load(response)["unfired"]
        assert not unfired, f"these faults never fired: {unfired}"

    def clean_up(self):
        """Check and clear the faults, and delete every cluster."""
        try:
            self.fail()
        finally:
            for name in self.eks.list_clusters()["clusters"]:
                self.eks.delete_cluster(name=name)


def states(**by_id):
    """Write aws.sls from `id=(function, arguments)` pairs, and return its path."""
    declared = {
        state_id: {function: [{k: v} for k, v in arguments.items()]}
        for state_id, (function, arguments) in by_id.items()
    }
    return write("aws.sls", "#!yaml\n" + dump_yaml(declared))
