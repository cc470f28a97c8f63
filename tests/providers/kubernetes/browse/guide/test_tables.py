"""Holds what the editor says of defaults and of immutable fields against a real server."""

import json

from kconsole.language.field_help import help_at
from kconsole.language.paths import destinations, matching
from kconsole.language.review import review
from kconsole.model.body import put
from kconsole.providers.kubernetes.browse.guide.mutability import FIXED
from kconsole.workspace.assistance import Assistant
from tests.support.objects import config_map, obj
from tests.support.running import draft_of

LABELS = {"app": "it"}
CONTAINER = {
    "name": "app",
    "image": "app",
    "ports": [{"containerPort": 80}],
    "env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
    "readinessProbe": {"httpGet": {"path": "/", "port": 80}},
}
POD = {
    "containers": [CONTAINER],
    "serviceAccountName": "default",
    "volumes": [
        {"name": "a", "configMap": {"name": "a"}},
        {"name": "b", "secret": {"secretName": "b"}},
    ],
}
PODS = {
    "selector": {"matchLabels": LABELS},
    "template": {"metadata": {"labels": LABELS}, "spec": POD},
}
JOB = {"template": {"spec": POD | {"restartPolicy": "Never"}}}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
OBJECTS = {
    "deploy": obj("apps/v1", "Deployment", "it", spec=PODS),
    "sts": obj("apps/v1", "StatefulSet", "it", spec=PODS | {"serviceName": "it"}),
    "ds": obj("apps/v1", "DaemonSet", "it", spec=PODS),
    "job": obj("batch/v1", "Job", "it", spec=JOB),
    "cj": obj(
        "batch/v1", "CronJob", "it", spec={"schedule": "0 0 29 2 *", "jobTemplate": {"spec": JOB}}
    ),
    "po": obj("v1", "Pod", "it", spec=POD),
    "svc": obj("v1", "Service", "it", spec={"type": "NodePort", "ports": [{"port": 80}]}),
    "pvc": obj("v1", "PersistentVolumeClaim", "it", spec=CLAIM),
    "cm": config_map("it", a="1") | {"immutable": True},
}
CHANGES = {
    "deploy": {"spec.replicas": 3, "spec.template.spec.dnsPolicy": "Default"},
    "sts": {
        "spec.serviceName": "other",
        "spec.podManagementPolicy": "Parallel",
        "spec.revisionHistoryLimit": 3,
    },
    "job": {
        "spec.parallelism": 2,
        "spec.backoffLimit": 1,
        "spec.completionMode": "Indexed",
        "spec.template.spec.dnsPolicy": "Default",
        "spec.podReplacementPolicy": "Failed",
    },
    "cj": {"spec.jobTemplate.spec.template.spec.dnsPolicy": "Default"},
    "po": {"spec.dnsPolicy": "Default"},
    "svc": {"spec.sessionAffinity": "ClientIP", "spec.clusterIP": "10.96.0.77"},
    "pvc": {"spec.volumeMode": "Block"},
    "cm": {"data.a": "2"},
}


async def opened(workspace, kind):
    draft = await draft_of(workspace, kind, "it")

    async def own_target(_):
        return draft.target

    assistant, lines = Assistant(own_target, ""), draft.text.split("\n")
    assistant.knowledge.ask_about(lines)
    await assistant.learn()
    await assistant.learn_owners(draft)
    return draft, lines, assistant.knowledge


async def test_what_is_folded_is_what_the_server_sets_and_what_is_called_fixed_is_refused(
    kubectl, workspace
):
    kubectl.wait("sa/default", "create")
    kubectl.create(*OBJECTS.values())
    for kind in OBJECTS:
        draft, lines, knowledge = await opened(workspace, kind)
        found = review(lines, knowledge)
        assert (found.mistakes, bool(found.default_rows)) == ([], kind != "cm"), kind
        bare = "\n".join(line for row, line in enumerate(lines) if row not in found.default_rows)
        (change,) = (await workspace.plan(draft.states(bare))).changes
        assert (change.error, change.writes) == ("", False), kind
        for path, value in CHANGES.get(kind, {}).items():
            row = matching(path, destinations(lines))[0].row
            body = put(draft.resources[0].body, tuple(path.split(".")), value)
            (change,) = (await workspace.plan(draft.states(json.dumps(body)))).changes
            assert bool(change.error) == (FIXED in help_at(lines, row, knowledge).facts), (
                kind,
                path,
                change.error,
            )
