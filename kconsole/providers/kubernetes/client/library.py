"""Imports kubernetes-asyncio's REST client without its 900 generated modules.

Its packages import everything when they are first touched. Here they are registered unrun, and each
runs when someone asks for a name that it lacks, so other users of the library notice nothing.
"""

import sys
from importlib.util import find_spec, module_from_spec
from typing import Any


def _register_unrun(name: str) -> None:
    """Put a package in sys.modules without running its __init__, until a name in it is missed."""
    spec = None if name in sys.modules else find_spec(name)
    if spec is None or (loader := spec.loader) is None:
        return
    package = sys.modules[name] = module_from_spec(spec)

    def run_on_miss(attribute: str) -> Any:
        """Run the package's __init__ after all, and return the attribute that was asked for."""
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = run_on_miss


_register_unrun("kubernetes_asyncio")
_register_unrun("kubernetes_asyncio.client")

from kubernetes_asyncio.client.rest import RESTClientObject  # noqa: E402 - only after the above

__all__ = ["RESTClientObject"]
