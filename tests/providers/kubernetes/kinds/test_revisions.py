"""The pod templates that a workload has had, and which pods have which."""

from kconsole.providers.kubernetes.kinds.revisions import kept_templates, split_pods
from tests.support.objects import deployment, obj, pod

OWNER = {"ownerReferences": [{"uid": "web", "controller": True}]}


def web(image):
    return deployment(image=image, metadata={"uid": "web"})


def replica_set(suffix, image, number, earlier=""):
    annotations = {
        "deployment.kubernetes.io/revision": number,
        "deployment.kubernetes.io/revision-history": earlier,
    }
    template = web(image)["spec"]["template"]
    template["metadata"]["labels"]["pod-template-hash"] = suffix
    return obj(
        "apps/v1",
        "ReplicaSet",
        f"web-{suffix}",
        OWNER | {"annotations": annotations},
        spec={"template": template},
    )


REVISIONS = kept_templates(
    web("web:1"),
    [replica_set("a", "web:1", "3", "1"), replica_set("b", "web:2", "2"), deployment("other")],
)


def test_revisions_are_in_order_and_a_rollback_keeps_the_earlier_number():
    assert [each.numbers for each in REVISIONS] == [[2], [1, 3]]
    assert REVISIONS[0].restored_in(web("web:1")) == web("web:2")


def test_pods_are_split_by_their_template():
    new, old = (pod(each, metadata={"labels": {"pod-template-hash": each}}) for each in "ab")
    assert split_pods(web("web:1"), REVISIONS, [old, new]) == ([new], [old])


def test_a_controller_revision_holds_its_template_as_a_patch():
    data = {"spec": {"template": web("web:1")["spec"]["template"] | {"$patch": "replace"}}}
    holder = obj("apps/v1", "ControllerRevision", "web-c", OWNER, revision=4, data=data)
    (revision,) = kept_templates(web("web:1"), [holder])
    assert revision.number == 4
    assert revision.is_template_of(web("web:1"))
