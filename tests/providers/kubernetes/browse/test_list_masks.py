"""A list shows no value that the details of its objects would mask."""

import json
from contextlib import aclosing

from kconsole.model.resource import Query
from kconsole.workspace.kind_names import find_kind
from tests.support.objects import definition, job, obj


def marks(*paths):
    return {"annotations": {"kconsole/secret-fields": json.dumps(paths)}}


async def first_row(updates, matches=bool):
    async with aclosing(updates):
        async for update in updates:
            for row in filter(matches, update.rows):
                return row
    raise AssertionError("the watch ended")


async def listed(workspace, name, scope, matches=bool):
    target, kind = await workspace.targets.open(), await find_kind(workspace.targets, name)
    return await first_row(target.watch(Query(kind, scope)), matches)


def start_job_of_marked_cron_job(kubectl, field, template):
    path = ["spec", "jobTemplate", "spec", "template", "spec", *field]
    spec = {"schedule": "@yearly", "suspend": True, "jobTemplate": {"spec": template["spec"]}}
    kubectl.create(obj("batch/v1", "CronJob", "nightly", marks(path), spec=spec))
    kubectl("create", "job", "once", "--from=cronjob/nightly")


async def test_an_image_that_an_owner_marks_shows_in_no_row(workspace, kubectl, ns):
    field = ["containers", {"name": "app"}, "image"]
    start_job_of_marked_cron_job(kubectl, field, job(image="hunter2:bad"))
    assert "(hidden)" in (await listed(workspace, "jobs", ns)).cells
    row = await listed(workspace, "pods", ns, lambda row: "ImagePullBackOff" in row.cells)
    assert "(hidden)" in str(row) and "hunter2" not in str(row)
    target = await workspace.targets.cluster()
    pod = await target.read(await find_kind(workspace.targets, "pods"), row.address)
    container = await first_row(target.watch_containers(pod))
    assert "(hidden)" in container.cells and "hunter2" not in str(container)


async def test_a_pods_node_is_masked_if_its_owner_names_and_marks_it(workspace, kubectl, ns):
    template, node = job(), kubectl.get("nodes")["items"][0]["metadata"]["name"]
    template["spec"]["template"]["spec"]["nodeName"] = node
    start_job_of_marked_cron_job(kubectl, ["nodeName"], template)
    row = await listed(workspace, "pods", ns)
    assert "(hidden)" in row.cells and node not in row.cells


async def test_a_crds_column_masks_a_value_of_any_length(workspace, kubectl, ns):
    spec = {"pin": "123", "key": "hunter2" * 50, "mode": "fast"}
    columns = [{"name": name, "type": "string", "jsonPath": f".spec.{name}"} for name in spec]
    kubectl.create(definition(f"{ns}.test", additionalPrinterColumns=columns))
    kubectl.wait(f"crd/kilns.{ns}.test", "condition=Established")
    marked = marks(["spec", "pin"], ["spec", "key"])
    kubectl.create(obj(f"{ns}.test/v1", "Kiln", "first", marked, spec=spec))
    row = await listed(workspace, f"kilns.{ns}.test", ns)
    assert row.cells == ("(hidden)", "(hidden)", "fast")
