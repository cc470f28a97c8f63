"""Calls to one AWS account and region, with botocore's failures turned into ours."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from typing import Any

import aioboto3
from aiobotocore.config import AioConfig
from botocore import exceptions
from botocore.validate import ParamValidator

from kconsole.model.body import Body
from kconsole.model.errors import ForbiddenError, InputError, StateError, TargetError

_MISSING = ("ResourceNotFoundException", "NoSuchEntity", "InvalidSubnetID.NotFound")
_MADE_ALREADY = ("EntityAlreadyExists", "InvalidSubnet.Conflict")
_DENIED = ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation")
_BAD_CREDENTIALS = (
    "ExpiredToken",
    "ExpiredTokenException",
    "RequestExpired",
    "InvalidClientTokenId",
    "UnrecognizedClientException",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
    "AuthFailure",
)
_CALLS_AT_ONCE = 10


class AwsError(StateError, TargetError):
    """AWS's refusal of one call."""

    def __init__(self, code: str, message: str, status: int) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class AccessDeniedError(AwsError, ForbiddenError):
    pass


class UnansweredError(TargetError):
    """A call went out, and no answer came."""


class Account:
    def __init__(self, profile: str, region: str, timeout: float) -> None:
        try:
            self._session = aioboto3.Session(
                profile_name=profile or None, region_name=region or None
            )
            self.profile: str = self._session.profile_name
            self.region: str = self._session.region_name
        except exceptions.BotoCoreError as error:
            raise InputError(f"AWS: {error}") from error
        if not self.region:
            raise TargetError("No AWS region is set. Pass --region, or set one in the profile.")
        self._config = AioConfig(
            retries={"mode": "standard", "total_max_attempts": 6},
            connect_timeout=timeout,
            read_timeout=timeout,
        )
        self._clients: dict[str, Any] = {}
        self._exits = AsyncExitStack()
        self._opening = asyncio.Lock()
        self._slots = asyncio.Semaphore(_CALLS_AT_ONCE)

    async def close(self) -> None:
        self._clients.clear()
        await self._exits.aclose()

    async def call(self, action: str, **parameters: Any) -> Body:
        """One call, named as in eks.describe_addon."""
        service, _, operation = action.partition(".")
        with self._translating():
            async with self._slots:
                return dict(await getattr(await self._client(service), operation)(**parameters))

    async def find(self, action: str, **parameters: Any) -> Body | None:
        """The same, with None where AWS says in so many words that the resource does not exist."""
        try:
            return await self.call(action, **parameters)
        except AwsError as error:
            if error.code in _MISSING:
                return None
            raise

    async def all(self, action: str, key: str, **parameters: Any) -> list[Any]:
        """The items of every page."""
        service, _, operation = action.partition(".")
        with self._translating():
            async with self._slots:
                pages = (
                    (await self._client(service)).get_paginator(operation).paginate(**parameters)
                )
                return [item async for page in pages for item in page.get(key) or ()]

    async def validate(self, action: str, **parameters: Any) -> str:
        """What botocore's model of a call finds wrong with its parameters."""
        service, _, operation = action.partition(".")
        with self._translating():
            meta = (await self._client(service)).meta
        shape = meta.service_model.operation_model(
            meta.method_to_api_mapping[operation]
        ).input_shape
        report: str = ParamValidator().validate(parameters, shape).generate_report()
        return report.partition("\n")[0]

    async def _client(self, service: str) -> Any:
        async with self._opening:
            if service not in self._clients:
                try:
                    client = self._session.client(service, config=self._config)
                    self._clients[service] = await self._exits.enter_async_context(client)
                except ValueError as error:
                    raise TargetError(f"AWS: {error}") from error
        return self._clients[service]

    @contextmanager
    def _translating(self) -> Iterator[None]:
        whose = f"the AWS profile '{self.profile}'"
        try:
            yield
        except exceptions.ClientError as error:
            said = error.response.get("Error", {})
            code, message = (
                said.get("Code") or "",
                " ".join(str(said.get("Message") or "").split())[:400],
            )
            if code in _BAD_CREDENTIALS:
                raise TargetError(
                    f"The credentials of {whose} have expired or are not valid ({code}). "
                    "Log in again."
                ) from error
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            if code in _DENIED or status == 403:
                raise AccessDeniedError(
                    code, f"{error.operation_name} is denied to {whose}: {message}", status
                ) from error
            retried = error.response.get("ResponseMetadata", {}).get("RetryAttempts")
            if retried and code in _MADE_ALREADY:
                raise UnansweredError(
                    f"{error.operation_name} was sent again after no answer"
                ) from error
            raise AwsError(code, f"{error.operation_name}: {message} ({code})", status) from error
        except exceptions.ParamValidationError as error:
            raise StateError(" ".join(str(error).split())) from error
        except exceptions.NoCredentialsError as error:
            raise TargetError(
                f"No credentials were found for {whose}. Log in, or pass --profile."
            ) from error
        except exceptions.HTTPClientError as error:
            raise UnansweredError(f"AWS did not answer: {error}") from error
        except (exceptions.BotoCoreError, RuntimeError) as error:
            # RuntimeError is how botocore reports refreshed credentials that are still expired.
            raise TargetError(f"AWS, with {whose}: {' '.join(str(error).split())}") from error
