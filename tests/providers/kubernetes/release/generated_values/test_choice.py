"""Which of a chart's random values are kept."""

import hashlib

import pytest

from kconsole.model.body import put
from kconsole.model.chart import ReleasedObject
from kconsole.model.errors import RefusedError
from kconsole.providers.kubernetes.kinds.secrets import with_data_only
from kconsole.providers.kubernetes.release.generated_values.choice import (
    RandomizedObject,
    checksums_in,
    decide,
    with_chosen_values,
)
from kconsole.providers.kubernetes.release.generated_values.random_fields import random_fields
from tests.support.network import tls_secret
from tests.support.objects import config_map, deployment, secret
from tests.support.tables import table

FRESH, OTHER, LIVE = "freshAAAA1111", "otherBBBB2222", "livedCCCC3333"


def randomized(build, earlier=None, fresh=FRESH, other=OTHER, **fields):
    """Render an object twice, by calling `build` with two random values."""
    random = list(random_fields(build(fresh), build(other)))
    return RandomizedObject(
        ReleasedObject(build(fresh)), random, [earlier] if earlier else [], **fields
    )


def chosen(*objects, changed_inputs=()):
    decide(objects, changed_inputs)
    return [with_chosen_values(each, 2)[0].body for each in objects]


def login(password):
    return with_data_only(secret(password=password))


def url(password):
    return config_map(url=f"postgres://app:{password}@db")


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


@table(
    "earlier, is_regenerated, password",
    {
        "an install": (None, False, FRESH),
        "an upgrade": (login(LIVE), False, LIVE),
        "a revision in plain text": (secret(password=LIVE), False, LIVE),
        "--regenerate": (login(LIVE), True, FRESH),
    },
)
def test_a_password_and_its_copies_go_together(earlier, is_regenerated, password):
    objects = randomized(login, earlier, is_regenerated=is_regenerated), randomized(url)
    assert chosen(*objects) == [login(password), url(password)]


def test_a_new_hash_of_a_kept_password_is_refused():
    digest = randomized(lambda password: config_map(digest=sha256(password)))
    with pytest.raises(RefusedError, match="would not match the live values of secret/login"):
        chosen(randomized(login, login(LIVE)), digest)


def test_a_value_that_cannot_be_found_in_the_live_text_is_refused():
    with pytest.raises(RefusedError, match="--regenerate configmap/settings"):
        chosen(randomized(url, config_map(url="something else")))


def test_a_certificate_is_kept_unless_its_names_have_changed():
    live, same_names = tls_secret("tls", "a.example"), tls_secret("tls", "a.example")
    renamed = [tls_secret("tls", "b.example") for _ in range(2)]
    assert chosen(randomized(dict, live, same_names, live), changed_inputs=["x"]) == [live]
    with pytest.raises(RefusedError, match="for other names"):
        chosen(randomized(dict, live, *renamed), changed_inputs=["b.example"])


def test_a_checksum_changes_only_with_what_its_pods_read():
    def web(password):
        path = ("spec", "template", "metadata", "annotations", "checksum")
        return put(deployment(), path, sha256(password))

    assert chosen(randomized(web, web(LIVE))) == [web(LIVE)]
    one, other = (
        chosen(randomized(web, web(LIVE), fresh, config_changes=True))[0]
        for fresh in (FRESH, "again")
    )
    assert checksums_in(one) == checksums_in(other) != checksums_in(web(LIVE))
