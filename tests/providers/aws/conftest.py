"""Lets the AWS tests do without a Kubernetes cluster."""

import pytest

from kconsole.model.selection import Selection
from kconsole.workspace.workspace import Workspace


@pytest.fixture
async def workspace(aws):
    opened = Workspace(Selection())
    yield opened
    await opened.close()
