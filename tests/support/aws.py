"""Runs the sandbox's AWS emulator, and reaches it with boto3 to set up resources and to check on them."""

import json
import os
import secrets
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import boto3
import botocore.session
import pytest
from botocore.client import ClientCreator
from botocore.endpoint_provider import EndpointProvider
from botocore.errorfactory import ClientExceptionsFactory
from botocore.hooks import BaseEventHooks, EventAliaser
from botocore.httpsession import DEFAULT_CA_BUNDLE

from kconsole.providers.aws import provider
from kconsole.providers.aws.newer_fields import extend_models
from kconsole.yamlio.writer import dump_yaml
from tests.support.kubectl import kubeconfig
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
DENIED = {"status": 403, "code": "AccessDeniedException"}
_STEP_SECONDS = 0.03
"""The emulator takes up to three steps over a create, an update or a delete."""
_SERVE = f"""
import asyncio, gc, json, os, sys
gc.set_threshold(1_000_000, 20, 100)
from kconsole.sandbox.aws.emulator import serve

async def main():
    print(json.dumps(await serve({_STEP_SECONDS}, samples=False)), flush=True)
    await asyncio.to_thread(sys.stdin.read)
    os._exit(0)

asyncio.run(main())
"""


def trust_of(*services):
    """Build a trust policy for AWS services, such as `ec2`."""
    principal = {"Service": [f"{each}.amazonaws.com" for each in services]}
    return policy_of(
        {"Effect": "Allow", "Principal": principal, "Action": ["sts:AssumeRole", "sts:TagSession"]}
    )


def policy_of(*statements):
    return {"Version": "2012-10-17", "Statement": list(statements)}


def allowing(*actions):
    return policy_of(*({"Effect": "Allow", "Action": each, "Resource": "*"} for each in actions))


@contextmanager
def running_emulator():
    """Yield the variables that lead to an emulator, which ends when its input does."""
    with subprocess.Popen(
        [sys.executable, "-c", _SERVE], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        yield json.loads(server.stdout.readline()) | {"NO_PROXY": "127.0.0.1"}


@contextmanager
def quick_aws_clients(folder):
    """Spare each command the work that botocore repeats, and the pauses that suit the real AWS.

    All sessions share what follows from botocore's models alone, and trust one certificate and not
    a whole bundle. Credentials, configuration, event handlers and connections stay their own.
    """
    loader = extend_models(botocore.session.Session()).get_component("data_loader")
    end, bundle = "-----END CERTIFICATE-----\n", folder / "one.pem"
    bundle.write_text(Path(DEFAULT_CA_BUNDLE).read_text().partition(end)[0] + end)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_CA_BUNDLE", str(bundle))
        patch.setattr("botocore.session.create_loader", lambda _: loader)
        for owner, method in (
            (ClientCreator, "_load_service_model"),
            (ClientCreator, "_create_methods"),
            (ClientCreator, "_create_name_mapping"),
            (ClientExceptionsFactory, "_create_client_exceptions"),
            (EventAliaser, "_alias_event_name"),
            (BaseEventHooks, "_verify_accept_kwargs"),
        ):
            patch.setattr(owner, method, _shared_by_instances(getattr(owner, method)))
        patch.setattr("botocore.regions.EndpointProvider", _endpoint_provider)
        patch.setattr("botocore.useragent.UserAgentString.to_string", lambda _: "tests")
        patch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
        patch.setattr("kconsole.providers.aws.provider._FIRST_POLL_SECONDS", 3 * _STEP_SECONDS)
        yield


_ENDPOINT_PROVIDERS = {}


def _endpoint_provider(ruleset_data, partition_data):
    """Parse a service's endpoint rules once, and hold on to them so that their id stays theirs."""
    if (key := id(ruleset_data)) not in _ENDPOINT_PROVIDERS:
        _ENDPOINT_PROVIDERS[key] = EndpointProvider(ruleset_data, partition_data), ruleset_data
    return _ENDPOINT_PROVIDERS[key][0]


def _shared_by_instances(method):
    """Cache a method's results by its arguments, whichever instance is asked."""
    results = {}

    def cached(self, *arguments):
        # Of a bound method only its function counts, so that no client is kept alive.
        key = tuple(getattr(each, "__func__", each) for each in arguments)
        if key not in results:
            results[key] = method(self, *arguments)
        return results[key]

    return cached


@cache
def _prepared(endpoint):
    """Make the clients and find two subnets, once for each emulator."""
    eks, iam, ec2 = map(boto3.Session().client, ("eks", "iam", "ec2"))
    default = ec2.describe_subnets(Filters=[{"Name": "default-for-az", "Values": ["true"]}])
    return eks, iam, ec2, tuple(each["SubnetId"] for each in default["Subnets"][:2])


class Aws:
    """boto3 clients, and a `ROLE` and an EKS cluster of the test's own."""

    def __init__(self):
        self.eks, self.iam, self.ec2, subnets = _prepared(os.environ["AWS_ENDPOINT_URL"])
        self.subnets = list(subnets)
        _tell_emulator("forget-roles")
        trust = trust_of("eks", "ec2", "pods.eks", "eks-fargate-pods")
        self.iam.create_role(
            RoleName=ROLE.rpartition("/")[2], AssumeRolePolicyDocument=json.dumps(trust)
        )
        self.cluster = self.new_cluster()

    def new_cluster(self, name="", **parameters):
        name = name or f"c{secrets.token_hex(4)}"
        network = {"subnetIds": self.subnets}
        self.eks.create_cluster(
            name=name, **{"roleArn": ROLE, "resourcesVpcConfig": network} | parameters
        )
        return name

    def new_role(self, trust=TRUST):
        """Create an IAM role, and return its name and its ARN."""
        name = f"r{secrets.token_hex(4)}"
        return name, self.iam.create_role(
            RoleName=name, AssumeRolePolicyDocument=json.dumps(trust)
        )["Role"]["Arn"]

    def new_subnets(self, *zones, size=24):
        vpc = self.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        return [
            self.ec2.create_subnet(
                VpcId=vpc, CidrBlock=f"10.0.{n}.0/{size}", AvailabilityZone=f"us-east-1{zone}"
            )["Subnet"]["SubnetId"]
            for n, zone in enumerate(zones)
        ]

    def add_nodes(self, name="workers", **parameters):
        """Create a node group in the test's cluster, and make it active at once."""
        group = {"clusterName": self.cluster, "nodegroupName": name}
        self.eks.create_nodegroup(
            **group, **{"subnets": self.subnets, "nodeRole": ROLE} | parameters
        )
        _tell_emulator("fast-forward")
        assert self.nodes(name)["status"] == "ACTIVE"

    def nodes(self, name="workers"):
        return self.eks.describe_nodegroup(clusterName=self.cluster, nodegroupName=name)[
            "nodegroup"
        ]

    def described(self):
        return self.eks.describe_cluster(name=self.cluster)["cluster"]

    def finish(self, started, **owner):
        """End at once an update that a call has started in the test's cluster."""
        update = {"name": self.cluster, "updateId": started["update"]["id"], **owner}
        _tell_emulator("fast-forward")
        assert self.eks.describe_update(**update)["update"]["status"] != "InProgress"

    @contextmanager
    def outlasting_the_first_poll(self):
        """Keep a write under way until its wait has looked at it, however slow the machine is."""
        read_health = provider._read_health

        async def read_then_finish(*arguments):
            health = await read_health(*arguments)
            _tell_emulator("fast-forward")
            return health

        _tell_emulator("stop-clock")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(provider, "_read_health", read_then_finish)
            yield

    def raise_to(self, *versions):
        for version in versions:
            self.finish(self.eks.update_cluster_version(name=self.cluster, version=version))

    def own(self, function="present", **arguments):
        """Declare the test's cluster, for `states`."""
        return {self.cluster: (f"aws.eks.cluster.{function}", arguments)}

    def part(self, kind, function="present", **arguments):
        """Declare something in the test's cluster, as a value for `states`."""
        return f"aws.eks.{kind}.{function}", {"cluster_name": self.cluster, **arguments}

    def install(self, name="coredns", cluster="", **parameters):
        """Create an add-on, and make it active at once."""
        addon = {"clusterName": cluster or self.cluster, "addonName": name}
        self.eks.create_addon(
            **addon, **({"addonVersion": OLD} if name == "coredns" else {}) | parameters
        )
        _tell_emulator("fast-forward")
        assert self.eks.describe_addon(**addon)["addon"]["status"] == "ACTIVE"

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
        unfired = _tell_emulator("faults", faults)["unfired"]
        assert not unfired, f"these faults never fired: {unfired}"

    def clean_up(self):
        """Check and clear the faults, and forget every cluster."""
        try:
            self.fail()
        finally:
            _tell_emulator("forget-clusters")


def _tell_emulator(path, body=None):
    signed = {"Authorization": f"Credential={os.environ['AWS_ACCESS_KEY_ID']}/"}
    url = f"{os.environ['AWS_ENDPOINT_URL']}/sandbox/{path}"
    request = urllib.request.Request(url, json.dumps(body).encode(), signed)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def states(**by_id):
    """Write aws.sls from `id=(function, arguments)` pairs, and return its path."""
    declared = {
        state_id: {function: [{k: v} for k, v in arguments.items()]}
        for state_id, (function, arguments) in by_id.items()
    }
    return write("aws.sls", "#!yaml\n" + dump_yaml(declared))


def eks_context(cluster, aws, region="us-east-1"):
    """Write a kubeconfig that names the sandbox's API server as EKS names a cluster."""
    path = kubeconfig(cluster, "eks")
    name = f"arn:aws:eks:{region}:123456789012:cluster/{aws.cluster}"
    path.write_text(path.read_text().replace('"eks"', f'"{name}"'))
    return str(path)
