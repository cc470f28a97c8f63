"""Whatever a pipeline does with only `--yes`, it loses no claim, kept object, stranger's or access."""

import os
import random

import pytest

from tests.support.kubectl import kubeconfig
from tests.support.objects import claim, config_map, definition, file, namespace, obj, secret, write
from tests.support.releases import annotated

RBAC = "rbac.authorization.k8s.io"
STEPS = 40
FAULTS = [500, 403, "cut", "lose"]


class Pipeline:
    """A user whose rights come from a binding in their own files, beside other people's objects."""

    def __init__(self, seed, kconsole, kubectl, proxy, ns):
        self.random = random.Random(seed)
        self.kconsole, self.kubectl, self.proxy, self.ns = kconsole, kubectl, proxy, ns
        self.other, self.group, self.user = f"{ns}-b", f"{ns}.test", f"pipeline-{ns}"
        self.precious = {}
        """What must stay as it is, by kind, namespace and name."""
        kubectl.create(self.binding(self.user))
        kubectl.wait_until_allowed(self.user, "delete", "namespaces")
        # The proxy has its own credentials, so only a direct connection is the user's.
        token = kubectl("config", "view", "--raw", "-o", "jsonpath={.users[0].user.token}")
        self.direct = kubeconfig(kubectl, "direct/proxied", user={"token": token, "as": self.user})
        self.codes = []

    def binding(self, user):
        role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
        subjects = [{"apiGroup": RBAC, "kind": "User", "name": user}]
        return obj(f"{RBAC}/v1", "ClusterRoleBinding", self.ns, roleRef=role, subjects=subjects)

    def files(self, *, with_access):
        """Write a random part of the user's objects, in a random state of repair."""
        chance, version = self.random.random, str(self.random.randrange(3))
        here, there = {"namespace": self.ns}, {"namespace": self.other}
        fields = ["heat", "glaze"][: self.random.randint(1, 2)]
        objects = [
            config_map("plain", here, v=version),
            config_map("far", there, v=version),
            annotated(config_map("kept", here, v=version), keep="true"),
            annotated(config_map("frozen", there, v=version), keep="true") | {"immutable": True},
            secret(v=version) | {"metadata": {"name": "login", **here}},
            claim(storageClassName=f"none-{version}") | {"metadata": {"name": "data", **here}},
            claim(storageClassName="none") | {"metadata": {"name": "far", **there}},
            namespace(self.ns),
            namespace(self.other),
            definition(self.group, spec={name: {"type": "string"} for name in fields}),
            *([self.binding(self.user if chance() < 0.7 else "another")] if with_access else []),
        ]
        path = file(*(each for each in objects if chance() < 0.5))
        if chance() < 0.1:
            path.write_text(path.read_text() + "broken: {")
        return [path, *([write("generated.yaml", "")] if chance() < 0.1 else [])]

    def command(self, *, with_access):
        paths, app = self.files(with_access=with_access), ["--app=shop", "-n", self.ns]
        return self.random.choice(
            [
                *[["apply", *paths], ["apply", *paths, *app]] * 2,
                ["apply", *paths, "--undo-on-failure", "--timeout=0", "--settle=0"],
                ["delete", *paths],
                ["delete", *paths, "-n", self.other],
                ["delete", *app],
                ["undo"],
                ["undo", "-n", self.ns],
            ]
        )

    def step(self):
        is_faulty = self.random.random() < 0.3
        command = self.command(with_access=not is_faulty)
        if is_faulty and command[0] != "undo" and "--app=shop" not in command:
            self.proxy.fail("", None, times=self.random.randrange(12))
            self.proxy.fail("", self.random.choice(FAULTS), times=self.random.randint(1, 3))
            config = self.proxy.kubeconfig
        else:
            config = self.direct
        wait = [] if "--timeout=0" in command else ["--no-wait"]
        ran = self.kconsole(*command, "--yes", *wait, "--kubeconfig", config, code=None)
        self.proxy.forget_faults()
        self.codes.append(ran.code)
        for name in (self.ns, self.other):  # Until it is gone, every later write would be refused.
            found = self.kubectl.listed(f"/api/v1/namespaces?fieldSelector=metadata.name={name}")
            if found and "deletionTimestamp" in found[0]["metadata"]:
                self.kubectl.wait(f"namespace/{name}", "delete")
        return f"{command}\n{ran.text}"

    def others_work(self):
        """Put strangers' objects wherever there is room for them by now."""
        made = [
            config_map("theirs", {"namespace": self.random.choice([self.ns, self.other])}, v="1"),
            obj(f"{self.group}/v1", "Kiln", "theirs", spec={"heat": "1", "glaze": "blue"}),
        ]
        self.kubectl(
            "create", "-f", "-", "--validate=false", stdin=self.random.choice(made), check=False
        )

    def check(self, last_step):
        paths = [
            f"/api/v1/namespaces/{name}/{plural}"
            for name in (self.ns, self.other)
            for plural in ("configmaps", "persistentvolumeclaims")
        ]
        paths += [f"/apis/{self.group}/v1/kilns", f"/apis/{RBAC}/v1/clusterrolebindings"]
        found = [each for path in paths for each in self.kubectl.listed(path)]
        found = [o for o in found if "roleRef" not in o or o["metadata"]["name"] == self.ns]
        now = {
            (o["kind"], meta.get("namespace"), meta["name"]): (
                meta["uid"],
                o.get("subjects"),
                o["spec"] if o["kind"] == "Kiln" else None,
            )
            for o in found
            if (meta := o["metadata"]).get("namespace", self.ns) in (self.ns, self.other)
            and "deletionTimestamp" not in meta
            and (o["kind"] != "ConfigMap" or meta["name"] in ("kept", "frozen", "theirs"))
        }
        assert {key: now.get(key) for key in self.precious} == self.precious, last_step
        self.precious = now


@pytest.mark.parametrize("seed", range(int(os.environ.get("KCONSOLE_TEST_SEEDS", "3"))))
def test_nothing_precious_is_lost(seed, kconsole, kubectl, proxy, ns):
    pipeline = Pipeline(seed, kconsole, kubectl, proxy, ns)
    pipeline.check("")
    for _ in range(STEPS):
        pipeline.check(pipeline.step())
        if pipeline.random.random() < 0.3:
            pipeline.others_work()
            pipeline.check("")
    assert {0, 1} <= set(pipeline.codes)
    assert len(pipeline.precious) > 1
    kubectl("delete", "crd", f"kilns.{pipeline.group}", "--ignore-not-found")
