"""The fields that the server sets."""

from kconsole.providers.kubernetes.kinds.events import involved_uid, last_seen
from kconsole.providers.kubernetes.objects.fields import LAST_APPLIED, strip_server_fields
from kconsole.providers.kubernetes.objects.gvk import APIResource
from tests.support.objects import deployment, obj


def test_stripping_leaves_what_a_manifest_can_set():
    metadata = {"uid": "1", "generation": 2, "annotations": {LAST_APPLIED: "{}"}}
    live = deployment(metadata=metadata, pod={"serviceAccount": "bot"}) | {
        "status": {"replicas": 1}
    }
    api = APIResource("apps", "v1", "Deployment", "deployments", namespaced=True)
    assert strip_server_fields(live, api) == deployment(pod={"serviceAccountName": "bot"})


def test_a_status_that_is_no_subresource_is_content():
    live = obj("example.com/v1", "Kiln", "big", status={"heat": 9})
    api = APIResource("example.com", "v1", "Kiln", "kilns", namespaced=True, has_status=False)
    assert strip_server_fields(live, api) == live


def test_a_repeated_event_was_last_seen_at_the_end_of_its_series():
    event = {"involvedObject": {"uid": "1"}, "eventTime": "first", "lastTimestamp": None}
    assert (involved_uid(event), last_seen(event)) == ("1", "first")
    assert last_seen(event | {"series": {"lastObservedTime": "last"}}) == "last"
