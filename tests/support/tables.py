"""Runs a test once for each named row of a table."""

import pytest


def table(arguments, rows):
    """Parametrize a test from a map of each row's id to its values."""
    return pytest.mark.parametrize(arguments, list(rows.values()), ids=list(rows))
