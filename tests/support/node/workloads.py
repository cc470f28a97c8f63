"""Small workloads for the real node, each with what `kconsole problems` must say of it."""

import re
from dataclasses import dataclass

IMAGE = "localhost/app:1"
NEXT_IMAGE = "localhost/app:2"
FOR_EVER = ["sleep", "86400"]


@dataclass(frozen=True)
class Workload:
    """Objects that go wrong in one way, or in none."""

    objects: list
    says: tuple[str, ...] = ()
    """Patterns that its first problem must match, in any letter case. Empty if it is healthy."""
    never_says: str = ""
    """A pattern for the wrong culprit."""

    def blames_wrongly(self, line):
        return bool(self.never_says and re.search(self.never_says, line, re.I))

    def mismatches(self, line):
        """Return what is wrong with a first problem, or with there being none; empty if nothing."""
        if not self.says:
            return [f"is healthy, but got: {line}"] if line else []
        wrong = [f"lacks /{each}/" for each in self.says if not re.search(each, line, re.I)]
        if self.blames_wrongly(line):
            wrong.append(f"has /{self.never_says}/")
        return [f"{line!r} {each}" for each in wrong]


def container(script=None, name="app", **fields):
    """Build a container that runs a shell script; without one, it sleeps."""
    command = ["sh", "-c", script] if script else FOR_EVER
    built = {"name": name, "image": IMAGE, "command": command} | fields
    return {key: value for key, value in built.items() if value is not None}


def template(name, app, **spec):
    # Every mount and every second of grace costs the emulated node time.
    lean = {"terminationGracePeriodSeconds": 1, "automountServiceAccountToken": False}
    return {"metadata": {"labels": {"app": name}}, "spec": lean | {"containers": [app]} | spec}


def pod(name, app, **spec):
    built = {"apiVersion": "v1", "kind": "Pod"} | template(name, app, **spec)
    built["metadata"]["name"] = name
    return built


def deployment(name, app, **spec):
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template(name, app, **spec)}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def job(name, app, **spec):
    spec = {"backoffLimit": 1, "template": template(name, app, **spec)}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


WORKLOADS: dict[str, Workload] = {}


def _add(first, *more, says=(), never_says=""):
    WORKLOADS[first["metadata"]["name"]] = Workload([first, *more], tuple(says), never_says)


def _exit(code):
    return rf"(exit\w*|code)\D{{0,12}}\b{code}\b"


_MEMORY = r"memory|OOM"
_NOT_THE_PROGRAM = rf"{_MEMORY}|probe|hook|init container"
_NOT_THE_KUBELET = rf"{_MEMORY}|\bcrashes\b"
_SERVE = "httpd -f -p 8080 -h /tmp"
_PATIENT = {"periodSeconds": 5, "timeoutSeconds": 10}
_GETS_404 = _PATIENT | {
    "httpGet": {"path": "/healthz", "port": 8080},
    "initialDelaySeconds": 5,
    "failureThreshold": 2,
}

# The program ends by itself.
_add(
    deployment(
        "crash", container("echo starting; echo FATAL: DATABASE_URL is not set >&2; exit 3")
    ),
    says=[_exit(3)],
    never_says=_NOT_THE_PROGRAM,
)
_add(
    deployment(
        "crash-late", container("echo connecting; sleep 8; echo FATAL: no database >&2; exit 1")
    ),
    says=[_exit(1)],
    never_says=_NOT_THE_PROGRAM,
)
_add(
    deployment(
        "read-only",
        container(
            command=["sh", "-ec", "echo 1 > /tmp/app.pid; sleep 86400"],
            securityContext={"readOnlyRootFilesystem": True},
        ),
    ),
    says=[_exit(1)],
    never_says=_NOT_THE_PROGRAM,
)
_add(
    deployment(
        "init-fails",
        container(),
        initContainers=[container("echo relation users does not exist; exit 2", "migrate")],
    ),
    says=["init container", "migrate", _exit(2)],
)
_add(
    job("job-fails", container("echo bucket not found; exit 4"), restartPolicy="Never"),
    says=[_exit(4)],
    never_says=_NOT_THE_PROGRAM,
)
# With OnFailure the Job deletes its pod when it gives up, and the exit code goes with it.
_add(
    job("job-on-failure", container("echo bucket not found; exit 4"), restartPolicy="OnFailure"),
    says=[rf"{_exit(4)}|backoff ?limit|gave up"],
    never_says=_NOT_THE_PROGRAM,
)

# The kubelet or the kernel kills it.
for _name, _on_term in (("liveness", "echo bye; exit 0"), ("liveness-exit1", "exit 1")):
    _add(
        deployment(
            _name,
            container(
                f"trap '{_on_term}' TERM; echo serving; {_SERVE} & wait", livenessProbe=_GETS_404
            ),
            terminationGracePeriodSeconds=20,
        ),
        says=["liveness probe"],
        never_says=_NOT_THE_KUBELET,
    )
_add(
    deployment(
        "startup",
        container(
            f"echo warming up; sleep 600; exec {_SERVE}",
            startupProbe=_PATIENT | {"tcpSocket": {"port": 8080}, "failureThreshold": 3},
        ),
    ),
    says=["startup probe"],
    never_says=f"{_NOT_THE_KUBELET}|liveness",
)
_add(
    deployment(
        "post-start",
        container(
            lifecycle={
                "postStart": {"exec": {"command": ["sh", "-c", "echo cannot register; exit 7"]}}
            }
        ),
    ),
    says=["postStart hook"],
    never_says=_NOT_THE_KUBELET,
)
_add(
    deployment(
        "oom",
        container(
            "echo loading cache; sleep 3; exec dd if=/dev/zero of=/dev/null bs=64M",
            resources={"limits": {"memory": "24Mi"}},
        ),
    ),
    says=["memory", "24Mi"],
)
_add(
    deployment(
        "evicted",
        container(
            "dd if=/dev/zero of=/tmp/cache bs=1M count=8; exec sleep 86400",
            resources={"limits": {"ephemeral-storage": "2Mi"}},
        ),
    ),
    says=[r"(?<!/)\bevict\w*\b(?![-/])", "ephemeral"],
    never_says=_MEMORY,
)

# It runs, and never becomes ready.
_add(
    deployment(
        "readiness",
        container(
            f"echo ok > /tmp/index.html; echo serving; exec {_SERVE}",
            ports=[{"containerPort": 8080}],
            readinessProbe={"httpGet": {"port": 8081}, "timeoutSeconds": 10},
        ),
    ),
    says=["readiness probe", "8081|refused"],
)

# It never starts.
_add(
    deployment("no-executable", container(command=["gunicorn", "app:main"])),
    says=["gunicorn", "not found|no such|not in|missing"],
)
_add(
    deployment("non-root", container(securityContext={"runAsNonRoot": True})),
    says=["runAsNonRoot"],
)
_add(
    deployment(
        "image-never", container(command=None, image="localhost/app:9", imagePullPolicy="Never")
    ),
    says=["localhost/app:9", r"(?<!-)\bNever\b"],
)
# The registry is a closed port of the guest itself.
_add(
    deployment("image-pull", container(command=None, image="localhost:1/shop/web:1.0")),
    says=["shop/web:1.0", "refused"],
)
_add(
    deployment(
        "host-path",
        container(volumeMounts=[{"name": "data", "mountPath": "/data"}]),
        volumes=[{"name": "data", "hostPath": {"path": "/mnt/data", "type": "Directory"}}],
    ),
    says=["/mnt/data"],
)
_add(
    deployment(
        "missing-secret",
        container(volumeMounts=[{"name": "tls", "mountPath": "/tls"}]),
        volumes=[{"name": "tls", "secret": {"secretName": "tls"}}],
    ),
    says=[r"Secret\W+(\S+/)?tls", "not exist|not found"],
)
_LEVEL = {"configMapKeyRef": {"name": "settings", "key": "LOG_LEVL"}}
_add(
    deployment("missing-key", container(env=[{"name": "LEVEL", "valueFrom": _LEVEL}])),
    {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "settings"},
        "data": {"LOG_LEVEL": "info"},
    },
    says=["settings", "LOG_LEVL"],
)
_add(
    deployment("too-large", container(resources={"requests": {"memory": "64Gi"}})),
    says=["memory", "64Gi"],
)

# Healthy.
_add(
    deployment(
        "healthy",
        container(
            f"echo ok > /tmp/index.html; sleep 3; exec {_SERVE}",
            ports=[{"containerPort": 8080, "name": "http"}],
            readinessProbe={"httpGet": {"port": "http"}, "timeoutSeconds": 20},
        ),
        initContainers=[
            container("echo set up", "setup"),
            container("echo proxy up; exec sleep 86400", "proxy", restartPolicy="Always"),
        ],
    )
)
_add(deployment("no-shell", container(command=None, image="localhost/noshell:1")))
# Once the Job has succeeded, its sidecar is killed, and exits 137.
_add(
    job(
        "job-sidecar-ok",
        container("echo done"),
        restartPolicy="Never",
        initContainers=[container(name="proxy", restartPolicy="Always")],
    )
)
# When it is deleted, its preStop hook fails, and it ignores SIGTERM for ten minutes.
_add(
    deployment(
        "slow-stop",
        container(lifecycle={"preStop": {"exec": {"command": ["false"]}}}),
        terminationGracePeriodSeconds=600,
    )
)
_add(
    pod(
        "odd-logs",
        container(r"""
            printf 'long-%020000d-end\n' 1
            printf 'progress 10%%\rprogress 50%%\rprogress 100%%\n'
            printf 'windows line\r\n'
            printf 'latin1 caf\351 nul\000byte \346\227\245\346\234\254\n'
            printf '\033[1;31mred\033[0m \033[2K\033[1Gerased\n'
            printf '\tat com.example.Main(Main.java:1)\n\n'
            echo same; echo same; echo same
            echo on-stderr >&2
            while [ ! -e /tmp/die ]; do i=$((i+1)); echo tick $i; sleep 3; done
            printf 'dying words without a newline'; exit 5
        """),
    )
)
