"""Resource quantities."""

from decimal import Decimal

import pytest

from kconsole.model.quantity import format_amount, parse_quantity


@pytest.mark.parametrize(
    ("value", "number"),
    [
        ("500m", "0.5"),
        (0.5, "0.5"),
        ("1Gi", 2**30),
        ("1G", 10**9),
        ("1k", 1000),
        ("1e3", 1000),
        ("1E", 10**18),
        ("5n", "5e-9"),
    ],
)
def test_a_quantity_is_its_number(value, number):
    assert parse_quantity(value) == Decimal(number)


@pytest.mark.parametrize("value", ["", "1K", "1GB", "1 Gi", "Gi", None, True])
def test_anything_else_is_no_quantity(value):
    assert parse_quantity(value) is None


@pytest.mark.parametrize(
    ("resource", "amount", "written"),
    [
        ("limits.cpu", 0.25, "250m"),
        ("requests.hugepages-2Mi", 2**30, "1Gi"),
        ("gold.storageclass.storage.k8s.io/requests.storage", 2**40, "1Ti"),
        ("requests.ephemeral-storage", 2**20, "1Mi"),
        ("count/jobs.batch", 2048, "2048"),
        ("count/backups.storage.example", 2048, "2048"),
    ],
)
def test_a_quotas_amount_has_the_unit_of_its_resource(resource, amount, written):
    assert format_amount(resource, amount) == written
