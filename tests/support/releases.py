"""Releases apps from tests, and reads what a cluster keeps of them."""

import json
import re

from kconsole.providers.kubernetes.marks.app_marks import PART_OF
from kconsole.providers.kubernetes.release.inventory import from_config_map
from tests.support.objects import config_map, file, secret, write


class App:
    """The app `shop`, in the test's own namespace."""

    def __init__(self, kconsole_ns, kubectl, name="shop"):
        self.name = name
        self._kconsole = kconsole_ns
        self._kubectl = kubectl

    def plan(self, *objects, options=(), code=0):
        path = file(*objects, name=f"{self.name}.yaml")
        return self._kconsole("plan", path, "--app", self.name, *options, code=code)

    def apply(self, *objects, options=(), code=0):
        path = file(*objects, name=f"{self.name}.yaml")
        return self._kconsole("apply", path, "--app", self.name, "-y", *options, code=code)

    def delete(self, *options, code=0):
        return self._kconsole("delete", "--app", self.name, "-y", *options, code=code)

    @property
    def inventory(self):
        found = self._kubectl.get("configmap", f"kconsole-app-{self.name}")
        return found and from_config_map(found)

    @property
    def members(self):
        """Map the names in the inventory to their uids."""
        return {ref.name: member.uid for ref, member in self.inventory.members.items()}


def annotated(obj, **annotations):
    """Add annotations, by the short names that these tests use."""
    names = {
        "hook": "helm.sh/hook",
        "weight": "helm.sh/hook-weight",
        "policy": "helm.sh/hook-delete-policy",
        "rerun": "kconsole/rerun",
        "keep": "kconsole/keep",
        "depends_on": "config.kubernetes.io/depends-on",
        "argo": "argocd.argoproj.io/hook",
        "argo_policy": "argocd.argoproj.io/hook-delete-policy",
        "wave": "argocd.argoproj.io/sync-wave",
        "group": "kapp.k14s.io/change-group",
        "rule": "kapp.k14s.io/change-rule",
        "second_rule": "kapp.k14s.io/change-rule.second",
    }
    added = {names[key]: value for key, value in annotations.items()}
    metadata = obj["metadata"]
    return obj | {"metadata": metadata | {"annotations": metadata.get("annotations", {}) | added}}


def written(proxy, method="PATCH"):
    """Return the names of the objects written so far, in order."""
    found = (re.match(rf"(?!.*dry){method} [^?]*/([^/?]+)(\?|$)", line) for line in proxy.seen)
    return [each[1] for each in found if each]


def uid(kubectl, *resource):
    found = kubectl.get(*resource)
    return found and found["metadata"]["uid"]


def label_of(kubectl, *resource):
    return kubectl.get(*resource)["metadata"].get("labels", {}).get(PART_OF)


PASSWORDS = ("first-hunter22", "second-hunter33", "in-the-url", "held-by-a-secret")


def release_twice_with_helm(kubectl):
    """Let Helm install the release `shop`, and upgrade its chart, its mode and its password."""
    folder = chart(
        config_map(mode="{{ .Values.mode }}", login="user=app pw {{ .Values.db.password }}"),
        secret(password="{{ .Values.db.password }}", seed="{{ .Values.seed }}"),
    )
    write(f"{folder}/templates/NOTES.txt", "[bold]Log in[/] \x1b[31mwith {{ .Values.db.password }}")
    for version, mode, password in (
        ("1.0.0", "fast", PASSWORDS[0]),
        ("1.1.0", "slow", PASSWORDS[1]),
    ):
        write(
            f"{folder}/Chart.yaml",
            f"apiVersion: v2\nname: store\nversion: {version}\nappVersion: v7",
        )
        values = f"mode={mode},db.password={password},seed={PASSWORDS[3]}"
        url = f"queue=amqp://app:{PASSWORDS[2]}@queue"
        kubectl.helm("upgrade", "--install", "shop", folder, "--set", values, "--set", url)


def damage_record(kubectl, number):
    kubectl.patch(f"secret/sh.helm.release.v1.shop.v{number}", {"stringData": {"release": "junk"}})


def chart(*objects, folder="chart", name="shop", **files):
    """Write a chart with one template of these objects, and further templates by their stems."""
    write(f"{folder}/Chart.yaml", f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
    write(f"{folder}/templates/all.yaml", "\n---\n".join(map(json.dumps, objects)))
    for stem, text in files.items():
        write(f"{folder}/templates/{stem}.yaml", text)
    return folder
