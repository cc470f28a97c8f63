"""Calls moto within this process, so that it needs no port of its own."""

import asyncio
import json
import os
from functools import cache, partialmethod
from typing import Any

from aiohttp import web

from kconsole.model.body import Body

ACCOUNT = "123456789012"
REGION = "us-east-1"
CALLER = f"arn:aws:sts::{ACCOUNT}:user/moto"


class Moto:
    """moto's WSGI application, for IAM, EC2 and STS. Call `load` before anything else."""

    _client: Any

    def __init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()

    def load(self) -> None:
        """Import and configure moto, which blocks for seconds."""
        os.environ["MOTO_IAM_LOAD_MANAGED_POLICIES"] = "true"
        from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
        from werkzeug.test import Client

        _mend_moto()
        _cache_moto_introspection()
        self._client = Client(DomainDispatcherApplication(create_backend_app))

    def default_subnets(self) -> list[str]:
        """Return the ids of two subnets of the default VPC, in two zones."""
        return [subnet.id for subnet in _ec2(REGION).describe_subnets()[:2]]

    def zones_of(self, region: str, ids: list[str]) -> set[str]:
        """Return the availability zones of the subnets with these ids."""
        subnets = _ec2(region).describe_subnets()
        return {each.availability_zone for each in subnets if each.id in ids}

    def launch_template(self, region: str, wanted: Body) -> tuple[Body, Body] | None:
        """Look up the `launchTemplate` of an EKS call; None if it, or its version, does not exist.

        Return its id, name and version as EKS describes them, and that version's data.
        """
        for each in _ec2(region).launch_templates.values():
            number = wanted.get("version", str(each.default_version_number))
            for version in each.versions:
                is_named = wanted.get("id") == each.id or wanted.get("name") == each.name
                if is_named and str(version.number) == number:
                    return {"id": each.id, "name": each.name, "version": number}, version.data
        return None

    def add_role(self, name: str, service: str) -> str:
        """Make a role that an AWS service may assume, and return its ARN."""
        statement = {
            "Effect": "Allow",
            "Principal": {"Service": service},
            "Action": "sts:AssumeRole",
        }
        trust = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        role = _iam().create_role(
            name,
            trust,
            path="/",
            permissions_boundary=None,
            description="",
            tags=[],
            max_session_duration="3600",
        )
        return str(role.arn)

    def forget_roles(self) -> None:
        """Drop every IAM role, so that a test which lists them reads only its own."""
        _iam().roles.clear()

    async def handle(self, request: web.Request) -> web.Response:
        """Pass a request to moto, one at a time, and return its response."""
        data = await request.read()
        async with self._one_at_a_time:
            response = await asyncio.to_thread(
                self._client.open,
                request.raw_path,
                method=request.method,
                headers=list(request.headers.items()),
                data=data,
            )
        headers = {
            k: v for k, v in response.headers if k.lower() in ("content-type", "x-amzn-errortype")
        }
        return web.Response(status=response.status_code, body=response.get_data(), headers=headers)


def _iam() -> Any:
    """Return the object in which moto keeps the account's IAM resources."""
    from moto.iam.models import iam_backends

    return iam_backends[ACCOUNT]["aws"]


def _ec2(region: str) -> Any:
    """Return the object in which moto keeps a region's EC2 resources."""
    from moto.ec2.models import ec2_backends

    return ec2_backends[ACCOUNT][region]


def _mend_moto() -> None:
    """Make moto act as AWS does on OIDC providers' audiences and on launch templates' tags."""
    from moto.core.responses import EmptyResult
    from moto.ec2.models.launch_templates import LaunchTemplateBackend
    from moto.iam.responses import IamResponse

    def set_audience(self: Any, *, present: bool) -> Any:
        """Add the request's ClientID to an OIDC provider, or remove it: moto lacks both calls."""
        arn, audience = self._get_param("OpenIDConnectProviderArn"), self._get_param("ClientID")
        provider = self.backend.get_open_id_connect_provider(arn)
        others = [each for each in provider.client_id_list if each != audience]
        provider.client_id_list = [*others, audience] if present else others
        return EmptyResult()

    create = LaunchTemplateBackend.create_launch_template

    def create_launch_template(self: Any, name: str, text: str, data: Body, tags: Any) -> Any:
        """Keep a template's own tags out of its data, where moto would put them."""
        specs = data.get("TagSpecifications", ())
        data["TagSpecifications"] = [s for s in specs if s["ResourceType"] != "launch-template"]
        return create(self, name, text, data, tags)

    add, remove = (partialmethod(set_audience, present=each) for each in (True, False))
    for owner, name, method in (
        (IamResponse, "add_client_id_to_open_id_connect_provider", add),
        (IamResponse, "remove_client_id_from_open_id_connect_provider", remove),
        (LaunchTemplateBackend, "create_launch_template", create_launch_template),
    ):
        setattr(owner, name, method)


def _cache_moto_introspection() -> None:
    """Stop moto from listing its own folders and methods on each request, which is slow."""
    from moto import backends
    from moto.core import responses, utils

    modules = frozenset(backends.list_of_moto_modules())
    backends.list_of_moto_modules = lambda: modules
    vars(responses)["method_names_from_class"] = cache(utils.method_names_from_class)
