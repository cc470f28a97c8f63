"""Serves real admission webhooks on loopback, which the API server reaches by URL."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.objects import obj

WRITES = ("CREATE", "UPDATE")
_PROBE = "webhook-probe"


def deny(message="not allowed", code=403, **status):
    """Build a webhook's refusal."""
    return {"allowed": False, "status": {"code": code, "message": message, **status}}


def warn(text):
    return {"warnings": [text]}


def mutate(pointer, value):
    """Build the answer that sets the field at a JSON pointer."""
    patch = json.dumps([{"op": "add", "path": pointer, "value": value}])
    return {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}


class Webhooks:
    """The webhooks of one test. Each sees only the test's namespace.

    A webhook is a function from an AdmissionReview's request to its response, or to None to allow
    it. One that raises ConnectionError is down: it hangs up without an answer.
    """

    def __init__(self, kubectl):
        self._kubectl = kubectl
        self._namespace = kubectl.namespace
        self._reviews = {}
        self._probed = set()

    def __enter__(self):
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                try:
                    response = answer(self.path[1:].partition("?")[0], review.pop("request"))
                except ConnectionError:
                    return
                body = json.dumps(review | {"response": response}).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                """Keep requests out of the output that tests capture."""

        folder = self._kubectl.box.folder
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "server.crt", folder / "server.key")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations"
        self._kubectl("delete", kinds, "-l", f"test={self._namespace}")
        self._server.shutdown()
        self._server.server_close()

    def configuration(self, review, resources, operations=WRITES, *, mutating=False):
        """Serve a webhook, and return the configuration that would register it."""
        name = f"hook{len(self._reviews)}.{self._namespace}.test"
        self._reviews[name] = review
        authority = (self._kubectl.box.folder / "ca.crt").read_bytes()
        any_group = {"apiGroups": ["*"], "apiVersions": ["*"]}
        webhook = {
            "name": name,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {
                "url": f"https://127.0.0.1:{self._server.server_port}/{name}",
                "caBundle": base64.b64encode(authority).decode(),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self._namespace}},
            "rules": [
                {**any_group, "operations": list(operations), "resources": [resources]},
                {**any_group, "operations": ["CREATE"], "resources": ["podtemplates"]},
            ],
        }
        kind = "MutatingWebhookConfiguration" if mutating else "ValidatingWebhookConfiguration"
        labels = {"labels": {"test": self._namespace}}
        return obj("admissionregistration.k8s.io/v1", kind, name, labels, webhooks=[webhook])

    def install(self, *arguments, **options):
        """Register a webhook, wait until the API server calls it, and return its configuration."""
        configuration = self.configuration(*arguments, **options)
        self._kubectl.apply(configuration)
        self.wait_until_called(configuration)
        return configuration

    def wait_until_called(self, configuration):
        """Dry-run a PodTemplate, which every webhook here matches, until this one has seen it."""
        template = {"spec": {"containers": [{"name": "app", "image": "app:1"}]}}
        probe = obj("v1", "PodTemplate", _PROBE, template=template)
        while configuration["metadata"]["name"] not in self._probed:
            self._kubectl("create", "--dry-run=server", "--validate=false", "-f", "-", stdin=probe)

    def _answer(self, name, request):
        allowed = {"uid": request["uid"], "allowed": True}
        if request.get("name") == _PROBE:
            self._probed.add(name)
            return allowed
        return allowed | (self._reviews[name](request) or {})
