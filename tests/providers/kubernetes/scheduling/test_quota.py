"""What an object takes of a quota."""

import pytest

from kconsole.providers.kubernetes.scheduling.quota import quota_usage
from tests.support.objects import claim, job, obj, service

RESOURCES = {"resources": {"requests": {"cpu": "500m"}, "limits": {"cpu": "2"}}}
POD = obj("v1", "Pod", "p", spec={"containers": [RESOURCES, RESOURCES, {}]})


@pytest.mark.parametrize(
    ("body", "resource", "usage"),
    [
        (None, "pods", 0),
        (job(), "count/jobs.batch", 1),
        (claim(), "fast.storageclass.storage.k8s.io/requests.storage", 2**30),
        (service(), "services.nodeports", 0),
        (service(ports=[{"port": 1}, {"port": 2}], type="NodePort"), "services.nodeports", 2),
        (service(type="LoadBalancer"), "services.loadbalancers", 1),
        (POD, "pods", 1),
        (POD, "cpu", 1),
        (POD, "limits.cpu", 4),
    ],
)
def test_usage_follows_the_resources_own_unit(body, resource, usage):
    assert quota_usage(body, resource) == usage
