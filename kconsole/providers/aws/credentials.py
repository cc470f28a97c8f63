"""Finds the region and the credentials as the AWS CLI does, and asks for an MFA code."""

import asyncio
import logging
import os
import shlex
import sys
from collections.abc import Iterator
from typing import Any

import aioboto3
from botocore import exceptions

from kconsole.model.body import Body
from kconsole.model.errors import InputError, TargetError
from kconsole.model.provider import LoginPrompt
from kconsole.model.text import escape_controls, one_line
from kconsole.providers.aws.newer_fields import extend_models

_MAX_MFA_ATTEMPTS = 3

# They log a failed refresh with its traceback, and then raise it too.
for _library in ("botocore", "aiobotocore"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class _MfaCodeNeededError(Exception):
    """botocore wants an MFA code, and would block the event loop to ask. Holds its question."""


class AwsCredentials:
    """One profile and region. It opens sessions whose credentials have been fetched."""

    def __init__(self, profile: str, region: str, login: LoginPrompt) -> None:
        """Read the AWS config files for the profile and region. No credentials are fetched yet."""
        # botocore knows only AWS_DEFAULT_REGION, which AWS_REGION outranks in the AWS CLI.
        self._session_arguments = {
            "profile_name": profile or None,
            "region_name": region or os.environ.get("AWS_REGION") or None,
        }
        try:
            session = aioboto3.Session(**self._session_arguments)
            self.profile: str = session.profile_name
            self.region: str = session.region_name
        except exceptions.BotoCoreError as error:
            raise InputError(f"AWS: {error}") from error
        self._profiles: dict[str, Body] = session._session.full_config["profiles"]
        self._unused_session: Any = session  # The first login takes it, to save making another.
        self._login = login
        self._mfa_codes: dict[str, str] = {}
        """What the user has answered, by botocore's question."""
        self._rejected_mfa_codes = 0  # After too many, the user is not asked again.

    async def open_session(self) -> Any:
        """Return a session, after asking for each MFA code that its profiles need.

        botocore's own prompt would block the event loop, so ours raises instead. We then ask the
        user, and try again with a new session.
        """
        self._mfa_codes.clear()
        while True:
            session = self._unused_session or aioboto3.Session(**self._session_arguments)
            self._unused_session = None
            providers = session._session.get_component("credential_provider")
            providers.get_provider("assume-role")._prompter = self._answer_mfa_prompt
            extend_models(session._session)  # Teach botocore the API fields that are newer than it.
            try:
                if credentials := await session.get_credentials():
                    await credentials.get_frozen_credentials()  # This makes botocore fetch them.
                return session
            except _MfaCodeNeededError as question:
                self._mfa_codes[str(question)] = await self._ask_for_mfa_code(str(question))
            except exceptions.ClientError as error:
                self._rejected_mfa_codes += bool(self._mfa_codes)  # If one was given, blame it.
                raise self.explain(error) from error

    def explain(self, error: Exception) -> TargetError:
        """Turn a botocore error into ours, which says how to log in if that is what is missing."""
        profile = f"the AWS profile '{self.profile}'"
        lacks_credentials = isinstance(
            error, exceptions.NoCredentialsError | exceptions.InvalidConfigError
        )
        if lacks_credentials and any("login_session" in each for each in self._profile_chain()):
            return TargetError(
                f"{profile.replace('the', 'The', 1)} comes from 'aws login', which this version "
                f"of botocore cannot read. {self._export_advice()}"
            )
        if isinstance(error, exceptions.NoCredentialsError):
            return TargetError(
                f"No credentials were found for {profile}. Log in, or pass --profile."
            )
        if isinstance(error, exceptions.SSOError | exceptions.TokenRetrievalError):
            return TargetError(
                f"The SSO login of {profile} is missing or has expired. Run: "
                f"aws sso login --profile {shlex.quote(self.profile)}"
            )
        return TargetError(f"AWS, with {profile}: {one_line(str(error))}")

    def _answer_mfa_prompt(self, question: str) -> str:
        """Answer botocore's MFA prompt with the user's code; raise if there is none yet."""
        if question not in self._mfa_codes:
            raise _MfaCodeNeededError(question)
        return self._mfa_codes[question]

    async def _ask_for_mfa_code(self, question: str) -> str:
        """Ask for an MFA code on the terminal. Fail without a terminal, or after three tries."""
        needs = f"The AWS profile '{self.profile}' needs an MFA code"
        if self._login.terminal is None:
            raise TargetError(
                f"{needs}, and there is no terminal to ask on. {self._export_advice()}"
            )
        if self._rejected_mfa_codes < _MAX_MFA_ATTEMPTS:
            async with self._login.terminal():
                print(escape_controls(question), end="", file=sys.stderr, flush=True)
                if code := await _read_line():
                    return code
        self._rejected_mfa_codes = _MAX_MFA_ATTEMPTS  # Never ask again, as each poll would.
        raise TargetError(f"{needs}, and got none that AWS accepts. Start again to give one.")

    def _profile_chain(self) -> Iterator[Body]:
        """Yield the settings of the profile, and of each that it takes its credentials from."""
        unseen, name = dict(self._profiles), self.profile
        while settings := unseen.pop(name, None):
            yield settings
            name = settings.get("source_profile", "")

    def _export_advice(self) -> str:
        """Tell the user how to hand over the profile's credentials from the AWS CLI."""
        export = f"aws configure export-credentials --profile {shlex.quote(self.profile)}"
        return f'Run eval "$({export} --format env)", and leave --profile out.'


async def _read_line() -> str:
    """Read a line from the terminal, in a way that ctrl+c can cancel."""
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    return os.read(sys.stdin.fileno(), 1024).decode(errors="replace").strip()
