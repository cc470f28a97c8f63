"""The Secret that holds a revision, and what an app's revisions tell together."""

from dataclasses import replace

import pytest

from kconsole.model.chart import ReleasedObject
from kconsole.model.errors import InputError
from kconsole.model.state import AppRef, Options
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.release import helm_manifest, revision
from kconsole.providers.kubernetes.release.history import AppHistory
from kconsole.providers.kubernetes.release.inventory import Inventory
from kconsole.providers.kubernetes.release.release_record import (
    ReleaseRecord,
    RevisionStatus,
    following,
    plain_document,
)
from kconsole.yamlio import rendered
from kconsole.yamlio.writer import dump_yaml
from tests.support.changes import change_of, in_shop
from tests.support.objects import config_map, job, obj
from tests.support.tables import table

APP = AppRef("web", "shop")
CATALOG = gvk.Catalog([gvk.CONFIG_MAP_API, gvk.JOB_API])
PRE_INSTALL = {"annotations": {"helm.sh/hook": "pre-install"}}


def helm_record(settings=None, image="migrate:1"):
    hook = job(image=image) | {"metadata": {"name": "migrate", **PRE_INSTALL}}
    document = {
        "manifest": rendered.joined("web/settings.yaml", dump_yaml(settings or config_map())),
        "hooks": [{"path": "web/job.yaml", "manifest": dump_yaml(hook), "name": "migrate"}],
        "chart": {"metadata": {"name": "web", "version": "1.0.0"}},
    }
    return following(None, APP, document, is_helm=True).with_status(RevisionStatus.DEPLOYED)


def history_of(*records):
    return AppHistory(Inventory(*APP), is_helm=True, records=records)


def test_a_revision_reads_back_from_its_secret():
    objects = revision.objects_of([change_of(None, config_map(), options=Options(app=APP))])
    record = following(helm_record(), APP, plain_document(objects), is_helm=False)
    read = ReleaseRecord.of(
        record.signed(RevisionStatus.FAILED, "Upgrade failed", "ci", "abc").secret()
    )
    assert (read.name, read.status) == ("kconsole-app-web.v2", "failed")
    assert (read.description, read.signature) == ("Upgrade failed", ("ci", "abc"))
    assert read.objects == [ReleasedObject(config_map())]


def test_other_secrets_damaged_ones_and_newer_formats():
    assert ReleaseRecord.of(in_shop(obj("v1", "Secret", "login"))) is None
    damaged = ReleaseRecord.of(helm_record().secret() | {"data": {"release": "AAAA"}})
    assert damaged.document == {}
    with pytest.raises(InputError, match="newer kconsole"):
        _ = following(None, APP, {"format": 2}, is_helm=False).objects


def test_objects_and_hooks_are_compared_apart():
    record, other_hook = helm_record(), helm_record(image="migrate:2")
    assert record.has_the_objects_of(other_hook) and record.has_the_inputs_of(other_hook)
    assert revision.has_other_hooks(record, other_hook)
    assert not record.has_the_objects_of(helm_record(config_map(mode="fast")))


def test_changed_objects_are_written_back_into_helms_record():
    record = helm_record()
    settings, hook = record.objects
    changed = [settings._replace(body=config_map(mode="fast")), hook]
    document = helm_manifest.with_objects(record.document, changed)
    assert helm_manifest.objects_in(document) == changed
    assert document["hooks"] == record.document["hooks"]


@table(
    "statuses, current",
    {
        "none": ("", []),
        "deployed": ("superseded deployed", [2]),
        "failed since": ("superseded deployed failed pending-upgrade", [2, 3, 4]),
        "never deployed": ("failed failed", [1, 2]),
        "uninstalled": ("deployed uninstalled", []),
        "installed again": ("deployed uninstalled failed", [3]),
    },
)
def test_the_current_revisions(statuses, current):
    records = [
        ReleaseRecord(APP, is_helm=True, number=n, status=status)
        for n, status in enumerate(statuses.split(), 1)
    ]
    history = history_of(*records)
    assert [record.number for record in history.since_last_good] == current
    assert history.exists == bool(current)


def test_what_helm_has_released_are_members_bar_hooks():
    history = history_of(helm_record())
    assert history.is_installed
    assert list(map(str, history.members(CATALOG))) == ["ConfigMap shop/settings"]


def test_an_encrypted_number_is_a_secret_of_its_revision_as_a_text_is():
    values = {"account": 123456789012, "licence": "LIC-1111", "debug": True, "unset": None}
    record = replace(helm_record(), document={"config": values | {"replicas": 2}})
    inventory = Inventory(*APP, secret_values=frozenset((key,) for key in values))
    history = AppHistory(inventory, is_helm=True, records=[record])
    assert history.secrets_in() == {"123456789012", "LIC-1111"}


def test_a_stored_revision_is_described():
    record = helm_record()
    described = revision.described(record, history_of(record), CATALOG)
    assert (described.number, described.outcome, described.chart) == (1, "ok", "web")
    assert [each.body["metadata"]["namespace"] for each in described.objects] == ["shop", "shop"]
    assert (
        revision.described(replace(record, document={}), history_of(), CATALOG).outcome == "damaged"
    )
