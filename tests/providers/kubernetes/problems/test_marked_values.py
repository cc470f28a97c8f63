"""What an object or its owner marks as secret is in no part of a problem."""

import json

from kconsole.providers.kubernetes.objects import gvk
from tests.support.incidents import reads, volume
from tests.support.objects import deployment, obj, service
from tests.support.scans import is_, owned, pod, problems, warning, with_metadata
from tests.support.tables import table

POD_SPEC = ["spec", "template", "spec"]
APP = [*POD_SPEC, "containers", {"name": "app"}]
UNREADY = is_("Ready", False)


def marks(*paths):
    return {"annotations": {"kconsole/secret-fields": json.dumps(paths)}}


def marked(field, name="web", **more):
    return deployment(name, metadata=marks([*APP, field]), **more)


def pulling(owner, image, message):
    waiting = {"waiting": {"reason": "ErrImagePull", "message": message}}
    body = pod(UNREADY, phase="Pending", spec={"container": {"image": image}}, state=waiting)
    return owned(with_metadata(body, name=f"{owner['metadata']['name']}-1"), owner)


IMAGE = "zebra.example.com:5000/zebra/app:zebra-1"
NO_HOST = (
    'Head "https://zebra.example.com:5000/v2/zebra/app/manifests/zebra-1":'
    " lookup zebra.example.com: no such host"
)
WEB, PLAIN = marked("image", image=IMAGE), deployment("plain", IMAGE)
PROBE = {"readinessProbe": {"httpGet": {"path": "/zebra", "port": 80}}}
PROBED = marked("readinessProbe", container=PROBE)
MOUNTING = deployment(pod=volume(configMap={"name": "new"}), metadata=marks([*POD_SPEC, "volumes"]))
URL = {"url": "http://zebras:8080/path"}

CASES = {
    "an image and its parts": ([WEB, pulling(WEB, IMAGE, NO_HOST)], "image (hidden)"),
    "an earlier template's image": ([WEB, pulling(WEB, "zebra:0", "not found")], "image (hidden)"),
    "a registry that others share": (
        [WEB, PLAIN, pulling(PLAIN, IMAGE, NO_HOST), pulling(WEB, IMAGE, NO_HOST)],
        "Registry (hidden, in web) serves no images",
    ),
    "a message that is cut within the value": (
        [WEB, pulling(WEB, IMAGE, f"{'x' * 50} {IMAGE} {'x' * 99} {IMAGE} {'x' * 165}")],
        "(hidden) … (hidden)",
    ),
    "a probe's path": (
        [
            PROBED,
            owned(pod(UNREADY, spec={"container": PROBE}, state={"running": {}}), PROBED),
            warning("solo", "Unhealthy", "Readiness probe failed: statuscode: 500"),
        ],
        "GET (hidden) on port 80 answers 500",
    ),
    "a misspelt ConfigMap": (
        [
            marked("envFrom", container=reads("configMap", "zebra")),
            obj("v1", "ConfigMap", "zebras"),
        ],
        "(hidden, in web) does not exist",
    ),
    "an earlier template's ConfigMap": (
        [
            MOUNTING,
            obj("v1", "ConfigMap", "new"),
            owned(
                pod(
                    is_("PodScheduled", True),
                    phase="Pending",
                    spec=volume(configMap={"name": "zebra"}),
                ),
                MOUNTING,
            ),
        ],
        "(hidden, in web) does not exist",
    ),
    "an address in a ConfigMap": (
        [
            deployment(container=reads("configMap", "urls")),
            obj("v1", "ConfigMap", "urls", marks(["data"]), data=URL),
            service("zebra", [{"port": 8080}], selector=None),
        ],
        "has (hidden) in url",
    ),
}


@table(("things", "expected"), CASES)
def test_a_problem_shows_nothing_of_a_marked_value(things, expected):
    [problem] = problems(*things, listed=[gvk.CONFIG_MAP, gvk.SERVICE])
    assert "zebr" not in repr(problem)
    assert expected in problem.message


def test_an_objects_own_name_and_other_objects_problems_stay_readable():
    shop = marked("image", "checkout", image="checkout:1")
    pods = (pulling(each, "checkout:1", "not found") for each in (shop, PLAIN))
    hidden, shown = problems(shop, PLAIN, *pods)
    assert hidden.cause.startswith("cannot pull")
    assert "checkout:1" not in repr(hidden)
    assert "checkout:1" in shown.message
