"""The guard in conftest.py that keeps sandboxes out of the tests which lack the cluster marker."""

import subprocess
import sys

import pytest

from kconsole.model.errors import KconsoleError
from kconsole.sandbox.sandbox import Sandbox

HINT = "only-for-tests-marked-cluster"


def test_an_unmarked_test_cannot_start_a_sandbox():
    with pytest.raises(KconsoleError, match=HINT), Sandbox():
        pass


def test_a_process_that_an_unmarked_test_starts_cannot_either():
    command = [sys.executable, "-m", "kconsole", "sandbox", "--empty", "--", "true"]
    refused = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (refused.returncode, HINT in refused.stderr) == (1, True)
