"""The region and the credentials, as the AWS CLI finds them."""

import os
import subprocess
import sys

import pytest

from tests.support.objects import write
from tests.support.terminal import on_terminal

MFA = """
    [profile keys]
    aws_access_key_id = {key}
    aws_secret_access_key = sandbox
    [profile work]
    role_arn = arn:aws:iam::123456789012:role/admin
    source_profile = keys
    mfa_serial = arn:aws:iam::123456789012:mfa/me
"""
SSO = """
    [profile work]
    sso_session = company
    sso_account_id = 123456789012
    sso_role_name = admin
    [sso-session company]
    sso_start_url = https://sso.invalid/start
    sso_region = us-east-1
"""
LOGIN = "[profile work]\nlogin_session = arn:aws:iam::123456789012:user/me"


@pytest.fixture
def configure(aws, monkeypatch, tmp_path):
    def with_config(text):
        path = write("config", text.format(key=os.environ["AWS_ACCESS_KEY_ID"]))
        monkeypatch.setenv("AWS_CONFIG_FILE", str(path.absolute()))
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("BOTO_CONFIG", os.devnull)

    return with_config


def test_c2_aws_region_outranks_the_default_region_and_the_profile(
    configure, kconsole, aws, monkeypatch
):
    configure("[default]\nregion = eu-west-1")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-2")
    path = aws.file()
    assert kconsole("plan", path, "-o", "json").only["target"] == "aws:default/us-east-1"
    elsewhere = kconsole("plan", path, "--region", "eu-west-3", code=1)
    assert "there is no EKS cluster" in elsewhere.err


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        (MFA, "needs an MFA code, and there is no terminal"),
        (SSO, "aws sso login --profile work"),
        (LOGIN, "aws configure export-credentials --profile work"),
    ],
    ids=["mfa", "sso", "login"],
)
def test_c5_a_login_that_is_missing_is_one_line_with_the_way_on(config, advice, configure, aws):
    configure(config)
    done = subprocess.run(
        [sys.executable, "-m", "kconsole", "plan", aws.file(), "--profile", "work"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        start_new_session=True,
        check=False,
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert advice in done.stderr


def test_c5_the_console_lends_its_terminal_for_an_mfa_code(configure, aws, cluster):
    configure(MFA)
    aws.install()
    with on_terminal("--profile", "work") as terminal:
        terminal.until("Deployments")
        terminal.type(":addons\r")
        terminal.until("Enter MFA code for arn:aws:iam::123456789012:mfa/me")
        terminal.type("123456\r")
        terminal.until("coredns")
