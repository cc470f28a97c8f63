"""Which cluster or account a route leads to. A provider is imported only when it is first used."""

import asyncio
import importlib
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from kconsole.model.errors import InputError, RefusedError
from kconsole.model.provider import Login, Target
from kconsole.model.selection import Selection
from kconsole.model.state import Route
from kconsole.providers.kubernetes.kubeconfig import Context, Kubeconfig

_LIBRARIES = {"k8s": "kubernetes_asyncio", "aws": "aioboto3"}


class UntrustedError(RefusedError):
    """A file names a kubeconfig, and loading one can start any program."""

    def __init__(self, at: str, kubeconfig: str) -> None:
        self.kubeconfig = kubeconfig
        self.question = f"{at}this names the kubeconfig {kubeconfig}, which can start programs."
        super().__init__(f"{self.question} To load it, pass --trust-kubeconfig {kubeconfig}")


class Targets:
    def __init__(self, selection: Selection, login: Login) -> None:
        self.selection = selection
        self.login = login
        self._switched_to = ""
        self._kubeconfig = cache(Kubeconfig)
        self._open: dict[Route, Target] = {}

    async def close(self) -> None:
        """Close every connection. A target that is used again opens new ones."""
        for target in set(self._open.values()):
            await target.close()

    def trust(self, kubeconfig: str) -> None:
        self.selection = replace(self.selection, trusted=(*self.selection.trusted, kubeconfig))

    def contexts(self) -> list[str]:
        return self._kubeconfig(self.selection.kubeconfig).contexts

    def context(self) -> Context:
        """The selected context. This reads files, and makes no request."""
        name = self._switched_to or self.selection.context
        return self._kubeconfig(self.selection.kubeconfig).context(name)

    def switch(self, context: str) -> None:
        """Select another context, for this process alone."""
        self._kubeconfig(self.selection.kubeconfig).context(context)
        self._switched_to = context

    async def open(self, route: Route = Route(), at: Callable[[], str] = str) -> Target:
        """A route's target. `at` says who asks for it, should that be refused."""
        route = self._pinned(route, at)
        if route not in self._open:
            await preload("aiohttp", _LIBRARIES[route.provider])
            target = self._open.get(route) or self._connect(route)
            self._open[route] = self._open.setdefault(target.route, target)
        return self._open[route]

    def get(self, route: Route) -> Target:
        """The target of a route that `open` has returned."""
        return self._open[route]

    def _pinned(self, route: Route, at: Callable[[], str]) -> Route:
        if route.provider != "k8s" or route in self._open:
            return route
        trusted = {os.path.realpath(os.path.expanduser(path)) for path in self.selection.trusted}
        if route.kubeconfig and route.kubeconfig not in trusted:
            raise UntrustedError(at(), route.kubeconfig)
        if not route.context and not route.kubeconfig:
            return replace(route, context=self.context().name)
        if route.context and self.selection.context not in ("", route.context):
            raise InputError(
                f"{at()}this is for the context '{route.context}', and --context is "
                f"'{self.selection.context}'"
            )
        kubeconfig = self._kubeconfig(route.kubeconfig or self.selection.kubeconfig)
        try:
            return replace(
                route, context=kubeconfig.context(route.context or self.selection.context).name
            )
        except InputError as error:
            raise InputError(f"{at()}{error}") from error

    def _connect(self, route: Route) -> Target:
        chosen = self.selection
        if route.provider == "aws":
            from kconsole.providers.aws.provider import Aws

            profile, _, region = route.context.rpartition("/")
            return Aws(chosen.profile or profile, chosen.region or region, chosen.request_timeout)
        from kconsole.providers.kubernetes.provider import Kubernetes

        context = self._kubeconfig(route.kubeconfig or chosen.kubeconfig).context(route.context)
        return Kubernetes(context, route, chosen.namespace, self.login, chosen.request_timeout)


async def preload(*libraries: str) -> None:
    """Import slow libraries while the console stays alive.

    Each gets a thread: aiohttp spends half its import reading certificates, which needs no GIL.
    """
    await asyncio.gather(*(asyncio.to_thread(importlib.import_module, each) for each in libraries))
