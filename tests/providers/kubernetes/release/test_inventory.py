"""The stored form of an inventory, and the order of hooks."""

import base64
import random
import uuid

import pytest

from kconsole.model.errors import RefusedError
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.marks.hooks import fingerprint, in_turns, read_hook
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.release.inventory import (
    Inventory,
    LastRun,
    Member,
    from_config_map,
    to_config_map,
)
from tests.support.objects import config_map, job, secret
from tests.support.releases import annotated


def inventory_of(count, name_bytes):
    rng = random.Random(1)
    names = (f"service-{rng.randbytes(name_bytes).hex()}" for _ in range(count))
    refs = (ObjectRef(gvk.ROLE_BINDING, f"team-{n % 50}", name) for n, name in enumerate(names))
    return Inventory(
        "shop", "prod", {ref: Member(str(uuid.UUID(bytes=rng.randbytes(16)))) for ref in refs}
    )


def test_format_1_is_read_and_keys_that_are_added_later_are_ignored():
    stored = to_config_map(Inventory("shop", "prod"))
    stored["data"] = {
        "format": "1",
        "installed": "true",
        "lastRun": "failed",
        "hooks": "abc",
        "later": "x",
        "members": '["batch","Job","prod","m","u1",{"hook":true,"later":1}]\n["","Namespace","","prod",""]\n',
    }
    members = {
        ObjectRef(gvk.JOB, "prod", "m"): Member("u1", hook=True),
        ObjectRef(gvk.NAMESPACE, "", "prod"): Member(),
    }
    assert from_config_map(stored) == Inventory(
        "shop", "prod", members, installed=True, last_run=LastRun.FAILED, hooks="abc"
    )


def test_ten_thousand_members_with_long_names_fit_into_a_config_map():
    inventory = inventory_of(10_000, name_bytes=50)
    stored = to_config_map(inventory)
    assert (
        len(base64.b64decode(stored["binaryData"]["members.gz"])) + len(str(stored["data"])) < 2**20
    )
    assert from_config_map(stored) == inventory


def test_an_app_that_does_not_fit_is_refused():
    with pytest.raises(RefusedError, match="Split it"):
        to_config_map(inventory_of(10_000, name_bytes=120))


def test_hooks_take_turns_by_weight_and_jobs_singly_by_name():
    weights = [
        (job("b"), "0"),
        (job("a"), "x"),
        (config_map("z"), "0"),
        (secret(), "+0"),
        (job("c"), "-1"),
        (job("d"), "10"),
        (job("e"), "9"),
    ]
    hooks = [read_hook(annotated(each, weight=n), from_chart=True) for each, n in weights]
    assert in_turns(hooks) == [
        3,
        2,
        1,
        1,
        0,
        5,
        4,
    ]


def test_a_hash_in_the_inventory_says_nothing_of_a_secrets_values():
    assert (
        fingerprint([secret(a="1"), job()])
        == fingerprint([job(), secret(a="2")])
        != fingerprint([job()])
    )
