"""Makes a fleet of contexts on one server, each with a proxy that shows what went through it."""

import json
import re
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.proxy import FaultyProxy

_FOR_EVER = 10**9


class Fleet:
    def __init__(self, proxies):
        self.proxies = proxies

    def kill(self, name, effect="cut"):
        """Have a context's server drop every request, or with 'stall', never answer."""
        self.proxies[name].fail(".", effect, _FOR_EVER)
        self.proxies[name].cut_streams()

    def revive(self, name):
        self.proxies[name].forget_faults()

    def use_token_of(self, kubeconfig):
        """Have every context reach the server as the user of this kubeconfig."""
        for proxy in self.proxies.values():
            proxy.token = json.loads(Path(kubeconfig).read_text())["users"][0]["user"]["token"]

    def writes(self, name):
        """Return the real writes that came through a context, each as 'METHOD path'."""
        lines = (each for each in self.proxies[name].seen if not each.startswith("GET "))
        return [each.partition("?")[0] for each in lines if not re.search("reviews| dry$", each)]

    @property
    def written_to(self):
        return [name for name in self.proxies if self.writes(name)]


@contextmanager
def fleet_of(kubectl, monkeypatch, namespaces):
    """Point the environment at contexts with these default namespaces. The first is current."""
    with ExitStack() as stack:
        proxies, clusters = {}, []
        for name in namespaces:
            proxies[name] = stack.enter_context(FaultyProxy(kubectl))
            stack.callback(proxies[name].forget_faults)
            own = json.loads(Path(proxies[name].kubeconfig).read_text())
            clusters.append(own["clusters"][0] | {"name": name})
        config = {
            "current-context": next(iter(namespaces)),
            "clusters": clusters,
            "contexts": [
                {"name": name, "context": {"cluster": name, "namespace": namespace}}
                for name, namespace in namespaces.items()
            ],
        }
        Path("fleet").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(Path("fleet").absolute()))
        yield Fleet(proxies)
