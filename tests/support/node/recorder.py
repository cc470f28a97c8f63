"""Records what a real kubelet and the controllers write about each workload.

`recordings.py` describes the files. Run it with `scripts/test-node --record [WORKLOAD...]`.
"""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from copy import copy
from queue import Empty, SimpleQueue

from kconsole.model.body import dig
from tests.support import programs
from tests.support.kubectl import Kubectl
from tests.support.node.machine import NAME, real_node
from tests.support.node.recordings import FOLDER, container_statuses, difference
from tests.support.node.workloads import WORKLOADS

_AT_ONCE = 4
_RESTARTS = 3
_QUIET_SECONDS = 30
_LONGEST_SECONDS = 330
_LOG_LINES = 10
_COLLECTIONS = (
    "api/v1/pods",
    "api/v1/events",
    "api/v1/configmaps",
    "apis/apps/v1/deployments",
    "apis/apps/v1/replicasets",
    "apis/batch/v1/jobs",
)


def record_all(kubectl, names):
    """Record workloads, a few at a time, each in a namespace of its name."""
    node = kubectl.get("node", NAME)
    del node["metadata"]["managedFields"]
    (FOLDER / "node.json").write_text(json.dumps(node, indent=1) + "\n")
    queues = {name: SimpleQueue() for name in names}
    with ExitStack() as watches, ThreadPoolExecutor(_AT_ONCE) as pool:
        for collection in _COLLECTIONS:
            watches.enter_context(_watching(kubectl, collection, queues))
        for name in pool.map(lambda name: _Recorder(kubectl, name).run(queues[name]), names):
            print(f"recorded {name}", flush=True)


@contextmanager
def _watching(kubectl, collection, queues):
    """Put each change to a collection, with its time, in the queue of its namespace."""

    def read():
        for line in watch.stdout:
            change = json.loads(line)
            metadata = change["object"]["metadata"]
            if metadata["namespace"] in queues and metadata["name"] != "kube-root-ca.crt":
                queues[metadata["namespace"]].put((time.time(), change))

    command = [kubectl.tools / "kubectl", f"--kubeconfig={kubectl.box.kubeconfig}", "get", "--raw"]
    path = f"/{collection}?watch=1&resourceVersion=0&timeoutSeconds=7200"
    with subprocess.Popen([*command, path], stdout=subprocess.PIPE) as watch:
        reader = threading.Thread(target=read)
        reader.start()
        try:
            yield
        finally:
            watch.kill()
            reader.join()


class _Recorder:
    def __init__(self, kubectl, name):
        self.kubectl, self.name = copy(kubectl), name
        self.kubectl.namespace = name
        self.objects, self.logs, self.lines = {}, {}, []
        self.began = self.last_change = time.time()

    def run(self, changes):
        self.kubectl("create", "namespace", self.name)
        self.kubectl("wait", "serviceaccount/default", "--for=create")
        self.kubectl.create(*WORKLOADS[self.name].objects)
        while not self._has_shown_all():
            self._take(changes, seconds=3)
        self._read_logs()
        self._take(changes, seconds=2)
        if self.name == "slow-stop":
            self.kubectl("delete", "deployment", self.name, "--cascade=foreground", "--wait=false")
            self._take(changes, seconds=15)
        self.kubectl.stop_pods()
        lines = [{"began": round(self.began, 1)}, *sorted(self.lines, key=lambda line: line["at"])]
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        (FOLDER / f"{self.name}.jsonl").write_text(text)
        return self.name

    def _of_kind(self, kind):
        return [each for each in self.objects.values() if each["kind"] == kind]

    def _has_shown_all(self):
        pods = self._of_kind("Pod")
        statuses = [status for pod in pods for status in container_statuses(pod)]
        if time.time() - self.began > _LONGEST_SECONDS:
            return True
        if self.name == "evicted":
            return sum(pod["status"]["phase"] == "Failed" for pod in pods) >= 2
        if restarted := [status for status in statuses if status["restartCount"]]:
            if restarted[0]["restartCount"] > _RESTARTS:
                return True
            backs_off = dig(restarted[0], "state", "waiting", "reason") == "CrashLoopBackOff"
            return backs_off and restarted[0]["restartCount"] == _RESTARTS
        return time.time() - self.last_change > _QUIET_SECONDS

    def _take(self, changes, seconds):
        """Note the changes that come for some seconds, and the logs after each change to a pod."""
        deadline = time.time() + seconds
        while True:
            try:
                when, change = changes.get(timeout=max(0, deadline - time.time()))
            except Empty:
                return
            now = change["object"]
            for bookkeeping in ("managedFields", "resourceVersion"):
                del now["metadata"][bookkeeping]
            key = f"{now['kind']}/{now['metadata']['name']}"
            if now["kind"] != "Event" or key not in self.objects:
                self.last_change = when
            if patch := difference(self.objects.get(key, {}), now):
                self._note(when, object=key, patch=patch)
            self.objects[key] = now
            if change["type"] == "DELETED":
                self._note(when, object=key, patch=None)
                del self.objects[key]
            elif now["kind"] == "Pod":
                self._read_logs()

    def _read_logs(self):
        for pod in self._of_kind("Pod"):
            for status in container_statuses(pod):
                if "containerID" in status:
                    self._read_log(pod["metadata"]["name"], status["name"], previous=False)
                if status["restartCount"] or dig(status, "lastState", "terminated"):
                    self._read_log(pod["metadata"]["name"], status["name"], previous=True)

    def _read_log(self, pod, container, *, previous):
        arguments = ("logs", pod, "-c", container, f"--previous={previous}", f"--tail={_LOG_LINES}")
        process = self.kubectl.run(*arguments)
        found = (
            {"error": process.stderr.strip()} if process.returncode else {"text": process.stdout}
        )
        if self.logs.get((pod, container, previous)) != found:
            self.logs[pod, container, previous] = found
            self._note(time.time(), log=f"{pod}/{container}", previous=previous, **found)

    def _note(self, when, **fields):
        self.lines.append({"at": round(when - self.began, 1), **fields})


if __name__ == "__main__":
    tools = programs.kubectl_and_helm()
    with real_node(tools) as running:
        record_all(Kubectl(tools, running.sandbox), sys.argv[1:] or list(WORKLOADS))
