"""Makes calls to one AWS account and region, and turns botocore's failures into ours."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from difflib import get_close_matches
from typing import Any

from aiobotocore.config import AioConfig
from botocore import exceptions
from botocore.validate import ParamValidator

from kconsole.model.body import Body, dig
from kconsole.model.errors import ForbiddenError, StateError, TargetError
from kconsole.model.provider import LoginPrompt
from kconsole.model.unknown import Unknown
from kconsole.providers.aws.call_log import log_calls
from kconsole.providers.aws.credentials import AwsCredentials
from kconsole.providers.aws.newer_fields import notice_dropped_fields
from kconsole.providers.aws.write_gate import gate_writes

_NOT_FOUND_CODES = ("ResourceNotFoundException", "NoSuchEntity", "InvalidSubnetID.NotFound")
_ALREADY_EXISTS_CODES = (
    "EntityAlreadyExists",
    "InvalidSubnet.Conflict",
    "InvalidLaunchTemplateName.AlreadyExistsException",
)
THROTTLING_CODES = ("Throttling", "ThrottlingException", "RequestLimitExceeded")
"""IAM and EC2 send these with the status of a mistake or of an outage, and not with 429."""
_DENIED_CODES = ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation")
_BAD_CREDENTIALS_CODES = (
    "ExpiredToken",
    "ExpiredTokenException",
    "RequestExpired",
    "InvalidClientTokenId",
    "UnrecognizedClientException",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
    "AuthFailure",
)
_MAX_CONCURRENT_CALLS = 10
_MAX_MESSAGE_LENGTH = 400


class AwsError(TargetError):
    """AWS received one call and rejected it, with this error code and HTTP status."""

    def __init__(self, code: str, message: str, status: int) -> None:
        super().__init__(message)
        self.code = code
        self.status = status

    @property
    def is_not_found(self) -> bool:
        """Tell whether AWS says that the resource does not exist."""
        # EKS sometimes says so under its code for any mistake, where only the words tell.
        is_in_words = self.code == "ClientException" and "No cluster found" in str(self)
        return is_in_words or self.code in _NOT_FOUND_CODES


class AccessDeniedError(AwsError, ForbiddenError):
    """IAM does not allow the caller this call."""


class UnavailableError(AwsError):
    """AWS has answered, and the answer does not tell what a check wanted to know."""

    def __init__(self, why: str) -> None:
        """Make an AwsError with no error code or HTTP status, since no call was rejected."""
        super().__init__(code="", message=why, status=0)


class NoResponseError(TargetError):
    """A call was sent, and its response never came."""


class Account:
    """The botocore clients for one profile and region, each opened on first use."""

    def __init__(self, profile: str, region: str, timeout: float, login: LoginPrompt) -> None:
        """Resolve the profile and region. Nothing logs in or connects until the first call."""
        self._credentials = AwsCredentials(profile, region, login)
        self.profile, self.region = self._credentials.profile, self._credentials.region
        if not self.region:
            raise TargetError("No AWS region is set. Pass --region, or set one in the profile.")
        self._config = AioConfig(
            retries={"mode": "standard", "total_max_attempts": 6},
            connect_timeout=timeout,
            read_timeout=timeout,
        )
        self._session: Any = None
        self._caller_identity: Body = {}
        self._clients: dict[str, Any] = {}
        self._exit_stack = AsyncExitStack()
        self._client_creation_lock = asyncio.Lock()
        self._concurrency_limit = asyncio.Semaphore(_MAX_CONCURRENT_CALLS)

    async def close(self) -> None:
        self._clients.clear()
        await self._exit_stack.aclose()

    async def call(self, operation: str, **parameters: Any) -> Body:
        """Make one call, named as in eks.describe_addon, and return its response."""
        service, _, method = operation.partition(".")
        with self._translating_errors():
            async with self._concurrency_limit:
                return dict(await getattr(await self._client(service), method)(**parameters))

    async def find(self, operation: str, **parameters: Any) -> Body | None:
        """Make a call that reads; return None only if AWS says that the resource is not there."""
        try:
            return await self.call(operation, **parameters)
        except AwsError as error:
            if error.is_not_found:
                return None
            raise

    async def list_all(self, operation: str, key: str, **parameters: Any) -> list[Any]:
        """Make a paginated call, and return the items under `key` of every page."""
        service, _, method = operation.partition(".")
        with self._translating_errors():
            async with self._concurrency_limit:
                pages = (await self._client(service)).get_paginator(method).paginate(**parameters)
                return [item async for page in pages for item in page.get(key) or ()]

    async def caller(self) -> str:
        """Return the ARN of the user or session that makes the calls."""
        self._caller_identity = self._caller_identity or await self.call("sts.get_caller_identity")
        return str(self._caller_identity["Arn"])

    async def number(self) -> str:
        """Return the account's twelve-digit id, from the caller's ARN."""
        return (await self.caller()).split(":")[4]

    async def iam_arn(self, resource: str) -> str:
        """Build the ARN of something in this account's IAM, such as `role/NAME`."""
        partition = (await self.caller()).split(":")[1]
        return f"arn:{partition}:iam::{await self.number()}:{resource}"

    async def find_invalid_parameter(self, operation: str, **parameters: Any) -> str | None:
        """Check parameters against botocore's model, without a call; None if they fit it."""
        service, _, method = operation.partition(".")
        with self._translating_errors():
            meta = (await self._client(service)).meta
        shape = meta.service_model.operation_model(meta.method_to_api_mapping[method]).input_shape
        report: str = ParamValidator().validate(parameters, shape).generate_report()
        # botocore's wording for a value that should be a string means little to a YAML author.
        report = report.replace("valid types: <class 'str'>", "where text belongs: quote it")
        # Skip complaints about `Unknown` placeholders: their value, of any type, comes later.
        invalid = (each for each in report.splitlines() if repr(Unknown) not in each)
        return next(invalid, None) or next(misspelt_choices(parameters, shape), None)

    async def _client(self, service: str) -> Any:
        """Return the client for a service such as `eks`, logging in and opening it on first use."""
        async with self._client_creation_lock:
            if service not in self._clients:
                try:
                    self._session = self._session or await self._credentials.open_session()
                    client = self._session.client(service, config=self._config)
                    self._clients[service] = await self._exit_stack.enter_async_context(client)
                    # Hook the client to log its calls, to send no write once the run is stopped,
                    # and to note the fields of a reply that are newer than botocore.
                    log_calls(self._clients[service])
                    gate_writes(self._clients[service])
                    notice_dropped_fields(self._clients[service])
                except ValueError as error:
                    raise TargetError(f"AWS: {error}") from error
        return self._clients[service]

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Raise our own errors in place of botocore's."""
        profile = f"the AWS profile '{self.profile}'"
        try:
            yield
        except exceptions.ClientError as error:
            raise _translate_error_response(error, profile) from error
        except exceptions.ParamValidationError as error:
            raise StateError(" ".join(str(error).split())) from error
        except exceptions.RefreshWithMFAUnsupportedError as error:
            self._session = None  # So that the next call asks for another code.
            self._clients.clear()
            raise TargetError(f"The MFA session of {profile} has ended.") from error
        except exceptions.HTTPClientError as error:
            raise NoResponseError(f"AWS did not answer: {error}") from error
        except (exceptions.BotoCoreError, RuntimeError) as error:
            # RuntimeError is how botocore reports refreshed credentials that are still expired.
            raise self._credentials.explain(error) from error


def _translate_error_response(error: exceptions.ClientError, profile: str) -> TargetError:
    """Choose our error for a response. Bad credentials concern the account, not the one call."""
    code = dig(error.response, "Error", "Code", default="")
    message = " ".join(str(dig(error.response, "Error", "Message", default="")).split())[
        :_MAX_MESSAGE_LENGTH
    ]
    status = dig(error.response, "ResponseMetadata", "HTTPStatusCode", default=0)
    operation = error.operation_name
    if code in _BAD_CREDENTIALS_CODES:
        return TargetError(
            f"The credentials of {profile} have expired or are not valid ({code}). Log in again."
        )
    if code in _DENIED_CODES or status == 403:
        return AccessDeniedError(code, f"{operation} is denied to {profile}: {message}", status)
    if code in _ALREADY_EXISTS_CODES and dig(error.response, "ResponseMetadata", "RetryAttempts"):
        # botocore has retried, so its first, unanswered attempt may have created the resource.
        return NoResponseError(f"{operation} was sent again after no answer")
    return AwsError(code, f"{operation}: {message} ({code})", status)


def misspelt_choices(value: Any, shape: Any, name: str = "") -> Iterator[str]:
    """Describe each value, at any depth, that looks like a typo of an enum in botocore's `shape`.

    AWS adds enum values over time, so only a near miss of about the same length counts as a typo.
    A value with a digit, such as a new version, never does.
    """
    if isinstance(value, dict) and shape.type_name == "structure":
        for key in (key for key in value if key in shape.members):
            yield from misspelt_choices(value[key], shape.members[key], key)
    elif isinstance(value, list) and shape.type_name == "list":
        for item in value:
            yield from misspelt_choices(item, shape.member, name)
    elif type(value) is str and shape.type_name == "string" and value not in shape.enum:
        if any(map(str.isdigit, value)):
            return
        choices = {each.lower(): each for each in shape.enum if abs(len(each) - len(value)) < 2}
        for near in get_close_matches(value.lower(), choices, n=1, cutoff=0.8):
            yield f"{name} cannot be '{value}'. Did you mean '{choices[near]}'?"
