"""boto3 on the sandbox's emulator: the other writer, and a witness."""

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
    def __init__(self):
        self.eks, self.iam, self.ec2 = map(boto3.Session().client, ("eks", "iam", "ec2"))
        self.cluster = self.new_cluster()

    def new_cluster(self, name=""):
        name = name or f"c{secrets.token_hex(4)}"
        self.eks.create_cluster(
            name=name, roleArn=ROLE, resourcesVpcConfig={"subnetIds": ["subnet-1"]}
        )
        return name

    def install(self, name="coredns", cluster="", **more):
        which = {"clusterName": cluster or self.cluster, "addonName": name}
        self.eks.create_addon(
            **which, **({"addonVersion": OLD} if name == "coredns" else {}) | more
        )
        self.eks.get_waiter("addon_active").wait(
            **which, WaiterConfig={"Delay": 0.05, "MaxAttempts": 2000}
        )

    def addon(self, name="coredns"):
        try:
            return self.eks.describe_addon(clusterName=self.cluster, addonName=name)["addon"]
        except self.eks.exceptions.ResourceNotFoundException:
            return None

    def file(self, function="present", **arguments):
        return states(
            coredns=(f"aws.eks.addon.{function}", {"cluster_name": self.cluster, **arguments})
        )

    def fail(self, *faults):
        signed = {"Authorization": f"Credential={os.environ['AWS_ACCESS_KEY_ID']}/"}
        request = urllib.request.Request(
            f"{os.environ['AWS_ENDPOINT_URL']}/sandbox/faults", json.dumps(faults).encode(), signed
        )
        urllib.request.urlopen(request).close()

    def clean_up(self):
        self.fail()
        for name in self.eks.list_clusters()["clusters"]:
            self.eks.delete_cluster(name=name)


def states(**by_id):
    declared = {
        i: {key: [{k: v} for k, v in arguments.items()]} for i, (key, arguments) in by_id.items()
    }
    return write("aws.sls", "#!yaml\n" + dump_yaml(declared))
