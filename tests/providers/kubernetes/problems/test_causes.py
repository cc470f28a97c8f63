"""What is said of a fault: its cause in plain words, and one entry however far it spreads."""

import base64
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from kconsole.providers.kubernetes.objects import gvk
from tests.support import incidents
from tests.support.objects import claim, config_map, deployment, job, obj, service, workload
from tests.support.scans import (
    HOUR,
    MINUTE,
    NOW,
    ago,
    is_,
    node,
    owned,
    pod,
    problems,
    unschedulable,
    warning,
    with_metadata,
    with_status,
)
from tests.support.tables import table

DAY = 24 * HOUR
READY, UNREADY = is_("Ready", True), is_("Ready", False)
LISTED = (gvk.SERVICE, gvk.SECRET, gvk.PVC, gvk.PV)
PORT = {"ports": [{"containerPort": 9555}]}


def ended(code, lasted=30, since=5, **more):
    end = {"exitCode": code, "startedAt": ago(since + lasted), "finishedAt": ago(since)}
    return {"terminated": {"reason": "Error", **end, **more}}


def looping(code=143, lasted=30, since=5, restarts=2, **container):
    """Build a pod that is Ready, `since` seconds after its last end."""
    return pod(
        READY,
        spec={"container": container},
        ready=True,
        restartCount=restarts,
        state={"running": {"startedAt": ago(since)}},
        lastState=ended(code, lasted, since),
    )


def killed(probe, message, lasted=100, **container):
    return [
        looping(lasted=lasted, livenessProbe=probe, **PORT, **container),
        warning("solo", "Unhealthy", f"Liveness probe failed: {message}"),
        warning("solo", "Killing", "Container app failed liveness probe, will be restarted"),
    ]


def waits(reason, message=""):
    waiting = {"waiting": {"reason": reason, "message": message}}
    return pod(UNREADY, phase="Pending", state=waiting)


def app(name, state="ready", *, env=None, container=None, port=None, **spec):
    """Build a Deployment, its pod unless that is "none", and with a port its Service."""
    variables = [{"name": key, "value": value} for key, value in (env or {}).items()]
    made = deployment(name, container={"env": variables, **(container or {})}, **spec)
    its_pod = {
        "ready": pod(READY),
        "crash": pod(UNREADY, state=ended(1), restartCount=3),
        "pull": waits("ErrImagePull", "failed to authorize: 401 Unauthorized"),
        "unseen": pod(phase="Pending"),
        "pending": unschedulable(),
    }.get(state)
    things = [made, *([service(name, [{"port": port, "targetPort": port}])] if port else [])]
    if its_pod:
        its_pod = with_metadata(its_pod, name=f"{name}-1", labels={"app": name})
        things.append(owned(its_pod, made))
    return things


def behind_a_named_port(opened):
    """Build a workload whose Service leads from 80 to its port `http`, and a policy on it."""
    rule = {"podSelector": {}, "ingress": [{"ports": [{"port": opened}]}]}
    return [
        *app("web", container={"ports": [{"name": "http", "containerPort": 8080}]}),
        service("web", [{"port": 80, "targetPort": "http"}]),
        obj("networking.k8s.io/v1", "NetworkPolicy", "only", spec=rule),
    ]


def volume(name="pv", **spec):
    offered = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}
    return with_status(obj("v1", "PersistentVolume", name, spec=offered | spec), phase="Available")


def cordoned(name):
    return with_metadata(node(READY), name=name) | {"spec": {"unschedulable": True}}


def quota(resource, used, hard):
    return with_status(
        obj("v1", "ResourceQuota", "cap"), hard={resource: hard}, used={resource: used}
    )


def certificate(days_left):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=site.test")
    begins, ends = (datetime.fromtimestamp(NOW + d * DAY, UTC) for d in (days_left - 90, days_left))
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, begins, ends)
    hosts = x509.SubjectAlternativeName([x509.DNSName("*.test")])
    made = draft.add_extension(hosts, critical=False).sign(key, None)
    pem = base64.b64encode(made.public_bytes(serialization.Encoding.PEM)).decode()
    return obj("v1", "Secret", "tls", data={"tls.crt": pem})


def route(name, host="shop.test", **spec):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    rules = [{"host": host, "http": {"paths": [{"path": "/", "backend": backend}]}}]
    return obj("networking.k8s.io/v1", "Ingress", name, spec={"rules": rules, **spec})


def budget(name):
    return with_metadata(incidents.budget(), name=name)


def operated(group, kind, name, reason="", **spec):
    return with_status(
        obj(f"{group}/v1", kind, name, spec=spec), is_("Ready", not reason, reason=reason)
    )


WEB, DB = app("web", port=80), {"DB_HOST": "db", "DB_PORT": "5432"}
TRACING = {"OTLP": "collector.tracing.svc:4317"}
TLS_ROUTE = route("edge", tls=[{"secretName": "tls"}])
GRPC, REFUSED = {"grpc": {"port": 9555}}, "dial tcp 10.0.0.1:9555: connect: connection refused"
NO_DB = "dial tcp 10.96.0.7:5432: connect: connection refused"
DENY_ALL = obj("networking.k8s.io/v1", "NetworkPolicy", "deny", spec={"podSelector": {}})
UNLESS_OPEN = {"key": "open", "operator": "DoesNotExist"}
PENDING_CLAIM = with_status(claim(), phase="Pending")

SAYS = {
    "a probe on another port": (
        killed({"grpc": {"port": 8080}}, "timeout", readinessProbe=GRPC),
        "killed by its liveness probe: it asks port 8080, and the container listens on 9555",
    ),
    "a probe in another protocol": (
        killed({"httpGet": {"port": 9555}}, r'malformed HTTP response "\x00\x00\x06\x04"'),
        "it speaks HTTP to port 9555, a gRPC port",
    ),
    "a probe that comes too early": (
        killed(GRPC | {"initialDelaySeconds": 2, "failureThreshold": 1}, REFUSED, lasted=4),
        "gives up after 2 s, before it has started",
    ),
    "a static pod's probe": (
        [
            with_metadata(
                looping(livenessProbe=GRPC),
                annotations={"kubernetes.io/config.mirror": "hash"},
            ),
            warning("hash", "Unhealthy", "Liveness probe failed: context deadline exceeded"),
            warning("hash", "Killing", "Container app failed liveness probe, will be restarted"),
        ],
        "liveness probe",
    ),
    "a server that hangs later": (killed(GRPC, "context deadline exceeded"), "does not answer"),
    "a probe that a mesh has rewritten": (
        killed({"httpGet": {"port": 15020, "path": "/app-health/app/livez"}}, "timeout"),
        "port 15020 does not answer",
    ),
    "a crash long after a probe's kill": (
        [
            looping(1),
            warning("solo", "Killing", "Container app failed liveness probe", since=10 * MINUTE),
        ],
        "crashes with exit code 1",
    ),
    "a tag with 401 in its name": (
        [waits("ErrImagePull", 'failed to resolve "r.test/denied:401": not found')],
        "that image or tag does not exist",
    ),
    "a registry without a name": (
        [waits("ErrImagePull", "x: " * 200 + "lookup r.test on 10.0.0.2:53: no such host")],
        "the registry's name does not resolve",
    ),
    "an unknown long error": (
        [waits("CreateContainerError", "failed to: " * 100 + "the very cause")],
        "the very cause (container app)",
    ),
    "a request for 100 cores": (
        [node(READY), unschedulable(container={"resources": {"requests": {"cpu": "100"}}})],
        "node n1 is too small: it asks for 100 cpu, and the largest has 4",
    ),
    "requests for the whole pod": (
        [node(READY), unschedulable(resources={"requests": {"cpu": "5"}})],
        "it asks for 5 cpu",
    ),
    "a shortage that only the scheduler sees": (
        [
            node(READY),
            unschedulable("1 Insufficient cpu.", container={"resources": {"limits": {"cpu": "2"}}}),
        ],
        "it asks for 2 cpu, and 1 Insufficient cpu",
    ),
    "a claim that is too large": (
        [PENDING_CLAIM, volume(capacity={"storage": "500Mi"})],
        "pv is too small, with 500Mi of 1Gi",
    ),
    "a claim in another mode": (
        [PENDING_CLAIM, volume(accessModes=["ReadOnlyMany"])],
        "lacks the access mode ReadWriteOnce",
    ),
    "a claim with a selector": (
        [with_status(claim(selector={"matchLabels": {"disk": "ssd"}}), phase="Pending"), volume()],
        "does not match its selector disk=ssd",
    ),
    "a claim whose volume is taken": (
        [PENDING_CLAIM, volume(claimRef={"name": "other"})],
        "already bound to the claim other",
    ),
    "a quota and who holds it": (
        [
            pod(READY, spec={"nodeName": "n1", "container": {"resources": {"limits": {"cpu": 2}}}}),
            with_status(
                deployment("api"),
                is_(
                    "ReplicaFailure",
                    True,
                    message="exceeded quota: cap, requested: cpu=1, used: cpu=2, limited: cpu=2",
                ),
            ),
        ],
        "is full: 2 of 2 cpu are used, and 1 more is asked for (held by solo 2)",
    ),
    "a Job whose pods are gone": (
        [with_status(job(), is_("Failed", True, reason="BackoffLimitExceeded"))],
        "its pods are gone",
    ),
    "one pod of two": (
        [*app("web", "crash"), owned(pod(READY), deployment())],
        "(1 of 2 pods, container app, 3 restarts)",
    ),
}


@table("things, words", SAYS)
def test_the_cause_is_said_in_plain_words(things, words):
    (problem,) = problems(*things, listed=LISTED)
    assert words in problem.message


ENTRIES = {
    "between two crashes, and Ready": ([looping()], {}, "error solo CrashLoopBackOff"),
    "steady since": ([looping(since=2 * MINUTE)], {}, ""),
    "restarted after days": ([looping(lasted=DAY)], {}, ""),
    "a dead database and its clients": (
        [*app("db", "crash", port=5432), *app("a", "crash", env=DB), *app("b", "crash", env=DB)],
        {"a": NO_DB},
        "error db CrashLoopBackOff: a b db",
    ),
    "a client with an error of its own": (
        [*app("db", "crash", port=5432), *app("a", "crash", env=DB)],
        {"a": "panic: index out of range"},
        "error db CrashLoopBackOff: db, error a CrashLoopBackOff",
    ),
    "a client that is well but logs errors": (
        [*app("db", "crash", port=5432), *app("a", env=DB), *app("b", env=DB)],
        {"a": f"error: {NO_DB}"},
        "error db CrashLoopBackOff: a db",
    ),
    "a database out of connections": (
        [*app("db", port=5432), *app("a", "crash", env=DB)],
        {"a": "FATAL: sorry, too many clients already"},
        "error db TooManyConnections: a",
    ),
    "a database at zero": (
        [*app("db", "none", port=5432, replicas=0), *app("a", "crash", env=DB)],
        {},
        "error db ScaledToZero: a",
    ),
    "at zero, with a caller that is well": (
        [*app("db", "none", port=5432, replicas=0), *app("a", env=DB)],
        {},
        "warning db ScaledToZero",
    ),
    "at zero, and uncalled": (app("db", "none", port=5432, replicas=0), {}, ""),
    "just scaled to zero": (
        [*app("db", "none", port=5432, replicas=0), warning("db", "ScalingReplicaSet", "to 0")],
        {},
        "warning db ScaledToZero",
    ),
    "at zero behind an Ingress": (
        [*app("web", "none", port=80, replicas=0), route("edge")],
        {},
        "error web ScaledToZero: edge web",
    ),
    "an optional address": (app("a", env={"AI_ADDR": "assistant:80"}), {}, ""),
    "an address outside": (app("a", "ready", env={"URL": "https://api.example.com"}), {}, ""),
    "an address that does not resolve": (
        app("a", env={"AI_ADDR": "assistant:80"}),
        {"a": "error: lookup assistant on 10.96.0.10:53: no such host"},
        "error a WrongAddress",
    ),
    "a crash beside an optional address": (
        app("a", "crash", env={"AI_ADDR": "assistant:80"}),
        {},
        "error a CrashLoopBackOff",
    ),
    "a near miss": ([*WEB, *app("a", env={"URL": "http://webb"})], {}, "warning a WrongAddress"),
    "plainly this cluster's": (
        app("a", env={"URL": "http://pay.bank.svc.cluster.local"}),
        {},
        "warning a WrongAddress",
    ),
    "a port that the Service lacks": (
        [*app("db", port=5432), *app("a", "crash", env=DB | {"DB_PORT": "5433"})],
        {},
        "error a WrongAddress",
    ),
    "a port that overrides a ConfigMap's": (
        [
            *app("db", port=5432),
            config_map(**DB),
            *app(
                "a",
                "crash",
                env={"DB_PORT": "54"},
                container=incidents.reads("configMap", "settings"),
            ),
        ],
        {},
        "error a WrongAddress",
    ),
    "a dead address with which others do well": (
        [*app("a", "crash", env=TRACING), *app("b", env=TRACING)],
        {},
        "error a CrashLoopBackOff, warning a WrongAddress, warning b WrongAddress",
    ),
    "an address in a ConfigMap": (
        [
            *WEB,
            config_map(url="http://web:81"),
            *app("a", "crash", container=incidents.reads("configMap", "settings")),
        ],
        {},
        "error settings WrongAddress: a",
    ),
    "an example in a file": (
        [
            *WEB,
            config_map(conf="# try\n# http://web:81"),
            *app("a", container=incidents.reads("configMap", "settings")),
        ],
        {},
        "",
    ),
    "a policy in the way": (
        [*app("db", port=5432), *app("a", "crash", env=DB), DENY_ALL],
        {"a": "dial tcp 10.96.0.7:5432: i/o timeout"},
        "error deny Denied: a",
    ),
    "a policy in the way of only some of a Service's pods": (
        [
            *app("db", port=5432),
            with_metadata(pod(READY), name="standby", labels={"app": "db", "open": "yes"}),
            *app("a", "crash", env=DB),
            DENY_ALL | {"spec": {"podSelector": {"matchExpressions": [UNLESS_OPEN]}}},
        ],
        {"a": "dial tcp 10.96.0.7:5432: i/o timeout"},
        "error a CrashLoopBackOff",
    ),
    "one that opens the Service's port, and not the pod's named one": (
        [*behind_a_named_port(80), *app("a", "crash", env={"URL": "http://web"})],
        {},
        "error only Denied: a",
    ),
    "one that opens it by its name": (
        [*behind_a_named_port("http"), *app("a", "crash", env={"URL": "http://web"})],
        {},
        "error a CrashLoopBackOff",
    ),
    "pods that declare only their metrics' port": (
        app("web", port=80, container={"ports": [{"name": "metrics", "containerPort": 9090}]}),
        {},
        "",
    ),
    "a certificate for another host": (
        [*WEB, route("edge", tls=[{"secretName": "tls", "hosts": ["a.eu.test"]}]), certificate(20)],
        {},
        "warning edge WrongCertificate",
    ),
    "one for any host of that domain": (
        [*WEB, route("edge", tls=[{"secretName": "tls", "hosts": ["Shop.test"]}]), certificate(20)],
        {},
        "",
    ),
    "a policy that troubles nobody": ([*app("db", port=5432), *app("a", env=DB), DENY_ALL], {}, ""),
    "UDP for a probed port": (
        [
            *app("web", container={"readinessProbe": GRPC}),
            service(ports=[{"port": 9555, "protocol": "UDP"}]),
        ],
        {},
        "error web WrongProtocol",
    ),
    "UDP for a probed port that serves both": (
        [
            *app(
                "web",
                container={
                    "readinessProbe": {"tcpSocket": {"port": 53}},
                    "ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}],
                },
            ),
            service(ports=[{"port": 53, "protocol": "UDP"}]),
        ],
        {},
        "",
    ),
    "UDP for statistics": (
        [*app("web", container=PORT), service(ports=[{"port": 9555, "protocol": "UDP"}])],
        {},
        "",
    ),
    "one registry": (
        [*app("a", "pull"), *app("b", "pull")],
        {},
        "error docker.io ErrImagePull: a b",
    ),
    "no scheduler": (
        [*app("a", "unseen"), *app("b", "unseen")],
        {},
        "error default-scheduler Pending: a b",
    ),
    "every node cordoned": (
        [cordoned("n1"), cordoned("n2"), *app("a", "pending"), *app("b", "pending")],
        {},
        "error n2 Cordoned: a b",
    ),
    "a cordon that troubles nobody": ([cordoned("n1"), *WEB], {}, ""),
    "a full quota and a missing Service": (
        [quota("services", "3", "3"), route("edge")],
        {},
        "error cap QuotaFull: edge",
    ),
    "a store behind a missing Secret": (
        [
            operated("external-secrets.io", "SecretStore", "vault", "InvalidConfig"),
            operated(
                "external-secrets.io",
                "ExternalSecret",
                "pw",
                "SyncError",
                secretStoreRef={"name": "vault"},
            ),
            *app("a", container=incidents.reads("secret", "pw")),
        ],
        {},
        "error vault InvalidConfig: a pw",
    ),
    "a certificate in its prime": ([*WEB, TLS_ROUTE, certificate(20)], {}, ""),
    "one that ends soon": (
        [*WEB, TLS_ROUTE, certificate(5)],
        {},
        "warning tls CertificateExpiring",
    ),
    "one that has ended": (
        [*WEB, TLS_ROUTE, certificate(-1)],
        {},
        "error tls CertificateExpired: edge",
    ),
    "one whose renewal fails": (
        [
            *(*WEB, TLS_ROUTE, certificate(-1)),
            operated("cert-manager.io", "Certificate", "site", "Failed", secretName="tls"),
        ],
        {},
        "error site Failed: edge tls",
    ),
    "a misspelt class": (
        [
            *WEB,
            route("edge", ingressClassName="ngnix"),
            obj("networking.k8s.io/v1", "IngressClass", "nginx"),
        ],
        {},
        "error edge MissingClass",
    ),
    "two routes for one path": ([*WEB, route("a"), route("b")], {}, "warning a RouteConflict"),
    "two routes for two hosts": ([*WEB, route("a"), route("b", "b.test")], {}, ""),
    "two budgets": ([*WEB, budget("a"), budget("b")], {}, "warning b OverlappingBudgets"),
    "a load balancer that never comes": (
        [*app("web"), service(type="LoadBalancer")],
        {},
        "warning web NoAddress",
    ),
    "an autoscaler at its maximum": (
        [
            with_status(
                incidents.autoscaler(),
                is_("ScalingActive", True),
                is_("ScalingLimited", True, reason="TooManyReplicas"),
                desiredReplicas=3,
            )
        ],
        {},
        "warning web TooManyReplicas",
    ),
    "a schedule that is none": (
        [incidents.cron_job("a:1"), warning("nightly", "InvalidSchedule", "time difference")],
        {},
        "error nightly InvalidSchedule",
    ),
    "a claim that cannot grow": (
        [
            with_status(
                claim(),
                is_("ControllerResizeError", True),
                phase="Bound",
                capacity={"storage": "1G"},
            )
        ],
        {},
        "warning data ControllerResizeError",
    ),
    "an agent's condition": (
        [node(READY, is_("StorageReady", False, reason="IODelays"), is_("SysctlChanged", True))],
        {},
        "error n1 IODelays",
    ),
    "old noise comes last": (
        [
            with_status(job("a"), is_("Failed", True, 9 * DAY, reason="DeadlineExceeded")),
            *app("b", container=incidents.reads("secret", "gone")),
            *app("z", "crash"),
        ],
        {},
        "error z CrashLoopBackOff, error gone Missing: b, error a DeadlineExceeded",
    ),
}


@table("things, logs, expected", ENTRIES)
def test_one_fault_is_one_entry_and_what_is_normal_is_none(things, logs, expected):
    def entry(problem):
        names = {each.address.name for each in problem.affects if each.address.kind != "Pod"}
        affects = f": {' '.join(sorted(names))}" if names else ""
        return f"{problem.severity} {problem.subject.name} {problem.reason}{affects}"

    assert ", ".join(map(entry, problems(*things, logs=logs, listed=LISTED))) == expected


def test_a_problem_is_as_old_as_its_root_and_not_as_what_it_breaks():
    down = node(is_("Ready", "Unknown", 40))
    (problem,) = problems(down, pod(UNREADY, spec={"nodeName": "n1"}))
    assert problem.since == NOW - 40 and problem.affects


def test_an_address_from_a_secret_is_followed_and_never_shown():
    url = base64.b64encode(b"postgres://app:hunter2@hidden-host.data.svc:5432/x").decode()
    client = app("a", "crash", container=incidents.reads("secret", "login"))
    (problem,) = problems(obj("v1", "Secret", "login", data={"url": url}), *client, listed=LISTED)
    assert problem.message == "Secret login has an address in url, but no Service has that name"
    assert "hidden-host" not in repr(problem) and "hunter2" not in repr(problem)


def test_two_containers_on_one_port_are_named():
    crashing = pod(UNREADY, spec={"container": PORT}, state=ended(1), restartCount=2)
    crashing["spec"]["containers"].append({"name": "proxy", **PORT})
    (problem,) = problems(crashing, workload("DaemonSet", "other", "a:1"))
    assert "container proxy has the same port, 9555" in problem.message
