"""Connects to the cluster or account that a TargetRef names, importing its provider on demand."""

import asyncio
import importlib
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from kconsole.model.errors import InputError, RefusedError
from kconsole.model.explorer import Target
from kconsole.model.provider import LoginPrompt
from kconsole.model.ready_when import ReadyWhenByKind
from kconsole.model.selection import Selection
from kconsole.model.state import TargetRef
from kconsole.providers.kubernetes.client.kubeconfig import Context, Kubeconfig

_LIBRARIES = {"k8s": "kubernetes_asyncio", "aws": "aioboto3"}


class UntrustedError(RefusedError):
    """A file names a kubeconfig, and loading one can start any program."""

    def __init__(self, at: str, kubeconfig: str) -> None:
        self.kubeconfig = kubeconfig
        self.question = f"{at}this names the kubeconfig {kubeconfig}, which can start programs."
        super().__init__(f"{self.question} To load it, pass --trust-kubeconfig {kubeconfig}")


class Targets:
    """The targets that this process has opened, and the selection that picks the default one."""

    def __init__(
        self, selection: Selection, login: LoginPrompt, ready_when: ReadyWhenByKind
    ) -> None:
        self.selection = selection
        self.login = login
        self._ready_when = ready_when
        self._switched_context = ""
        self._kubeconfig = cache(Kubeconfig)
        self._open: dict[TargetRef, Target] = {}

    async def close(self) -> None:
        """Close every connection. A target that is used again opens new ones."""
        for target in set(self._open.values()):
            await target.close()

    def trust(self, kubeconfig: str) -> None:
        """Allow state files to name this kubeconfig, for this process alone."""
        self.selection = replace(self.selection, trusted=(*self.selection.trusted, kubeconfig))

    def contexts(self) -> list[str]:
        return self._kubeconfig(self.selection.kubeconfig).contexts

    def context(self) -> Context:
        """Return the selected context. This reads files, and makes no request."""
        name = self._switched_context or self.selection.context
        return self._kubeconfig(self.selection.kubeconfig).context(name)

    def switch(self, context: str) -> None:
        """Select another context, for this process alone."""
        self._kubeconfig(self.selection.kubeconfig).context(context)
        self._switched_context = context

    async def open(
        self, target_ref: TargetRef = TargetRef(), at: Callable[[], str] = str
    ) -> Target:
        """Return a reference's target, connecting on first use.

        `at` returns the prefix for an error, such as the file and line that named the target.
        """
        target_ref = self._resolve(target_ref, at)
        if target_ref not in self._open:
            await preload("aiohttp", _LIBRARIES[target_ref.provider])
            target = self._open.get(target_ref) or self._connect(target_ref)
            self._open[target_ref] = self._open.setdefault(target.target_ref, target)
        return self._open[target_ref]

    def get(self, target_ref: TargetRef) -> Target:
        """Return a target that `open` has already returned."""
        return self._open[target_ref]

    def _resolve(self, target_ref: TargetRef, at: Callable[[], str]) -> TargetRef:
        """Fill in the context; refuse an untrusted kubeconfig, or a clash with --context."""
        if target_ref.provider != "k8s" or target_ref in self._open:
            return target_ref
        trusted = {os.path.realpath(os.path.expanduser(path)) for path in self.selection.trusted}
        if target_ref.kubeconfig and target_ref.kubeconfig not in trusted:
            raise UntrustedError(at(), target_ref.kubeconfig)
        if literal := target_ref.literal_context:
            known = self._kubeconfig(target_ref.kubeconfig or self.selection.kubeconfig).contexts
            name = literal if literal in known else target_ref.context
            target_ref = replace(target_ref, context=name, literal_context="")
        if not target_ref.context and not target_ref.kubeconfig:
            return replace(target_ref, context=self.context().name)
        if target_ref.context and self.selection.context not in ("", target_ref.context):
            raise InputError(
                f"{at()}this is for the context '{target_ref.context}', and --context is "
                f"'{self.selection.context}'"
            )
        kubeconfig = self._kubeconfig(target_ref.kubeconfig or self.selection.kubeconfig)
        try:
            return replace(
                target_ref,
                context=kubeconfig.context(target_ref.context or self.selection.context).name,
            )
        except InputError as error:
            raise InputError(f"{at()}{error}") from error

    def _connect(self, target_ref: TargetRef) -> Target:
        """Import a reference's provider, and build its target."""
        selection = self.selection
        if target_ref.provider == "aws":
            from kconsole.providers.aws.provider import Aws

            profile, _, region = target_ref.context.rpartition("/")
            return Aws(
                selection.profile or profile, selection.region or region, selection.request_timeout
            )
        from kconsole.providers.kubernetes.provider import Kubernetes

        context = self._kubeconfig(target_ref.kubeconfig or selection.kubeconfig).context(
            target_ref.context
        )
        return Kubernetes(
            context,
            target_ref,
            selection.namespace,
            self.login,
            selection.request_timeout,
            self._ready_when,
        )


async def preload(*libraries: str) -> None:
    """Import slow libraries off the event loop, so that the console keeps responding.

    Each gets a thread: aiohttp spends half its import reading certificates, which needs no GIL.
    """
    await asyncio.gather(*(asyncio.to_thread(importlib.import_module, each) for each in libraries))
