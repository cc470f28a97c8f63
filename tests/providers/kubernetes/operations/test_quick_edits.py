import pytest

from kconsole.model.errors import InputError
from kconsole.providers.kubernetes.operations.quick_edits import QUICK_EDITS, scale
from tests.support.objects import deployment

BODY = {"metadata": {"name": "web", "labels": {"tier": "front"}}}


def metadata_after(action, typed):
    (edit,) = QUICK_EDITS[action](BODY)
    return edit.apply(BODY, typed)["metadata"]


def test_labels_and_annotations_are_written_as_for_kubectl():
    assert metadata_after("label", "a.io/b=1 tier- gone- c=")["labels"] == {"a.io/b": "1", "c": ""}
    assert metadata_after("label", "tier-") == {"name": "web"}
    assert metadata_after("annotate", "why='a=b, c-'")["annotations"] == {"why": "a=b, c-"}


@pytest.mark.parametrize("typed", ["", "tier", "=x", "a='b c'", "A.io/b=c", "a='b", "a=é", "-"])
def test_a_label_that_the_server_would_refuse_keeps_the_dialog_open(typed):
    with pytest.raises(InputError):
        metadata_after("label", typed)


def test_image_scale_and_restart_set_one_field_each():
    (image,), (replicas,) = QUICK_EDITS["image"](deployment()), scale(deployment())
    (restart,) = QUICK_EDITS["restart"](deployment())
    assert image.apply(deployment(), "web:2") == deployment(image="web:2")
    assert replicas.apply(deployment(), "3") == deployment(replicas=3)
    restarted = restart.apply(deployment(), "now")["spec"]["template"]["metadata"]["annotations"]
    assert restarted == {"kubectl.kubernetes.io/restartedAt": "now"}
    for edit, typed in ((image, "two words"), (replicas, "-1")):
        with pytest.raises(InputError):
            edit.apply(deployment(), typed)
