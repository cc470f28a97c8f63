"""A snapshot says its format and what it lacks, and whoever reads it takes heed."""

import json
import shutil
from pathlib import Path

import pytest

from kconsole.model.errors import InputError
from kconsole.model.masking import WITHHELD
from kconsole.model.state import Address, State, Syntax, TargetRef
from kconsole.states.loading import load, load_text
from kconsole.states.snapshot_record import SnapshotPart, UnreadPart
from kconsole.states.snapshots import Format, Snapshot
from kconsole.yamlio.reader import load_document
from tests.support.objects import obj, write

RELEASED = Path(__file__).parents[1] / "released/04f051f"
TYPES = {"ConfigMap": "k8s.core.v1.config_map", "Secret": "k8s.core.v1.secret"}
NO_SECRETS = UnreadPart(TYPES["Secret"], "shop", reason="you may not list secrets")
each_format = pytest.mark.parametrize("format", Format)


def state(format, kind, name, value="YQ=="):
    body = obj("v1", kind, name, {"namespace": "shop"}, data={"a": value})
    if format is Format.SLS:
        del body["apiVersion"], body["kind"]
    return State(TYPES[kind], body, format.syntax, address=Address("", "", kind, "shop", name))


def snapshot(name, format, *objects, lacks=()):
    """Write a snapshot of objects such as "Secret/login", and return its path."""
    writer = Snapshot(format)
    pieces = [writer.add(state(format, *each.split("/"))) for each in objects]
    return write(f"{name}.{format}", "".join(pieces) + writer.end(lacks))


@pytest.mark.parametrize(
    ("part", "covers"),
    [
        (SnapshotPart("k8s.autoscaling.v1.horizontal_pod_autoscaler"), True),
        (SnapshotPart("k8s.*", "shop"), True),
        (SnapshotPart("k8s.*.v1.*"), False),
        (SnapshotPart("k8s.*", "other"), False),
        (SnapshotPart("k8s.*", name="other"), False),
        (SnapshotPart("k8s.other.v2.horizontal_pod_autoscaler"), False),
    ],
)
def test_a_part_covers_its_kind_in_any_version(part, covers):
    assert (
        part.covers(SnapshotPart("k8s.autoscaling.v2.horizontal_pod_autoscaler", "shop", "a"))
        is covers
    )


@each_format
def test_a_lack_is_a_warning_on_every_state_and_no_part_of_one(format):
    (loaded,) = load([str(snapshot("a", format, "ConfigMap/a", lacks=[NO_SECRETS]))])
    assert loaded.body == state(format, "ConfigMap", "a").body
    assert loaded.warnings == (
        f"a.{format} lacks what could not be read when it was exported: you may not list secrets",
    )


@each_format
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_lack_survives_other_line_ends(format, line_end):
    text = snapshot("a", format, "ConfigMap/a", lacks=[NO_SECRETS]).read_text()
    (loaded,) = load_text(text.replace("\n", line_end), f"a.{format}")
    assert "you may not list secrets" in loaded.warnings[0]


@each_format
@pytest.mark.parametrize(
    ("number", "message"), [("2", "has format 2.*Upgrade"), ('"x"', "is damaged")]
)
def test_a_newer_or_damaged_record_is_refused(format, number, message):
    text = snapshot("a", format, "ConfigMap/a").read_text()
    with pytest.raises(InputError, match=f"b.{format}.*{message}"):
        load_text(text.replace('"format": 1', f'"format": {number}'), f"b.{format}")


@each_format
def test_an_empty_snapshot_is_empty_on_purpose(format):
    paths = snapshot("a", format), snapshot("b", format, "ConfigMap/a")
    assert len(load(list(map(str, paths)))) == 1


@each_format
def test_diff_calls_nothing_added_or_removed_that_one_side_could_not_read(format, kconsole):
    whole = snapshot("whole", format, "ConfigMap/a", "Secret/login")
    partial = snapshot("partial", format, "ConfigMap/a", lacks=[NO_SECRETS])
    for sides in ((whole, partial), (partial, whole)):
        ran = kconsole("diff", *sides, "--exit-code", code=1)
        assert ran.out == "No differences in what could be compared.\n"
        assert "could not read them: secret shop/login" in ran.err
    kconsole("diff", partial, partial, code=1)
    more = snapshot("more", format, "ConfigMap/a", "ConfigMap/b", "Secret/login")
    results = kconsole("diff", more, partial, "--exit-code", "-o", "json", code=3).out
    assert [each["action"] for each in json.loads(results).values()] == ["none", "delete"]


def test_a_minor_lack_counts_only_where_it_hides_something(kconsole):
    lacks = [UnreadPart(TYPES["Secret"], minor=True)]
    partial = snapshot("partial", Format.YAML, "ConfigMap/a", lacks=lacks)
    assert kconsole("diff", partial, partial).text == "No differences.\n"
    kconsole("diff", snapshot("whole", Format.YAML, "ConfigMap/a", "Secret/b"), partial, code=1)


@pytest.mark.parametrize("suffix", ["sls", "yaml"])
def test_an_unnumbered_snapshot_opens_and_its_last_comment_is_heeded(suffix, kconsole):
    partial = Path(shutil.copy(RELEASED / f"snapshot.{suffix}", "."))
    assert [each.warnings for each in load([str(partial)])] == [()] * 3
    text = partial.read_text()
    partial.write_text(text + "# Not exported: k8s.apps.v1.deployment: forbidden\n")
    assert [len(each.warnings) for each in load([str(partial)])] == [1] * 3
    other = write(f"other.{suffix}", text.replace("settings", "renamed"))
    assert "1 added, 1 removed in what" in kconsole("diff", partial, other, code=1).out


@each_format
def test_the_guard_of_a_withheld_value_is_gone_once_loaded(format):
    withheld, writer = state(format, "ConfigMap", "a", WITHHELD), Snapshot(format)
    text = writer.add(withheld) + writer.end()
    assert "kconsole/secret values are withheld" in text
    assert load_text(text, f"a.{format}")[0].body == withheld.body


def test_an_aws_state_with_a_withheld_value_requires_what_only_kconsole_does_without():
    body = {"description": WITHHELD}
    role = State("aws.iam.role", body, Syntax.IDEM, id="a", target_ref=TargetRef("aws"))
    text = Snapshot(Format.SLS).add(role)
    assert "require" in load_document(text, "")["a"]["aws.iam.role.present"][-1]
    (loaded,) = load_text(text, "a.sls")
    assert (loaded.body, loaded.requires) == (body, ())
