"""How owners pass through a snapshot."""

import pytest

from kconsole.model.errors import StateError
from kconsole.providers.kubernetes.export.owners import (
    named_owners,
    with_owners_noted,
    with_owners_restored,
)
from tests.support.changes import state_of
from tests.support.objects import config_map

KILN = {"apiVersion": "example.com/v1", "kind": "Kiln", "name": "big"}


def test_owners_come_back_by_name_bar_the_controller():
    references = [KILN | {"uid": "1"}, KILN | {"name": "small", "uid": "2", "controller": True}]
    exported = with_owners_noted(config_map(), config_map(metadata={"ownerReferences": references}))
    restored = with_owners_restored(state_of(exported), exported)
    assert restored == config_map(metadata={"ownerReferences": [KILN]})
    assert named_owners(restored) == [KILN]


@pytest.mark.parametrize("text", ["big", "{}", '[{"name": "big"}]'])
def test_an_ill_formed_annotation_is_an_error(text):
    body = config_map(metadata={"annotations": {"kconsole/owners": text}})
    with pytest.raises(StateError, match="must be a JSON list of owners"):
        with_owners_restored(state_of(body), body)
