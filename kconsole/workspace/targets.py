"""Connects to the cluster or account that a TargetRef names, importing its provider on demand."""

import asyncio
import importlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from kconsole.model.eks import EksCluster, HasUpgradeChecks
from kconsole.model.errors import InputError, KconsoleError, RefusedError
from kconsole.model.explorer import Target
from kconsole.model.provider import LoginPrompt
from kconsole.model.ready_when import ReadyWhenByKind
from kconsole.model.selection import Selection
from kconsole.model.state import TargetRef
from kconsole.providers.kubernetes.client.eks_context import eks_cluster_of
from kconsole.providers.kubernetes.client.kubeconfig import Context, Kubeconfig

_SLOW_IMPORTS = {"k8s": "kconsole.providers.kubernetes.status.judge", "aws": "aioboto3"}
"""For each provider, as much as can be imported while another thread imports aiohttp."""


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
        self.lists_follow_context = False
        """Whether AWS is browsed in the region of an EKS context. Files never go by that."""
        self._ready_when = ready_when
        self._switched_context = ""
        self._kubeconfigs: dict[str, Kubeconfig] = {}
        """By path, as read at the last switch: another terminal's `use-context` is not followed."""
        self._open: dict[TargetRef, Target] = {}
        self._connected_contexts: dict[TargetRef, Context] = {}
        self._replaced: list[Target] = []
        """Targets whose context has changed since. Runs that began on one still use it."""

    async def close(self) -> None:
        """Close every connection. A target that is used again opens new ones."""
        for target in {*self._open.values(), *self._replaced}:
            await target.close()

    def trust(self, kubeconfig: str) -> None:
        """Allow state files to name this kubeconfig, for this process alone."""
        self.selection = replace(self.selection, trusted=(*self.selection.trusted, kubeconfig))

    def contexts(self) -> list[str]:
        """Return the names of the contexts that the kubeconfig has now."""
        return self._kubeconfig(self.selection.kubeconfig).latest().contexts

    def context_cells(self) -> dict[str, tuple[str, ...]]:
        """Map the name of each context to the namespace, user and cluster that it names."""
        kubeconfig = self._kubeconfig(self.selection.kubeconfig).latest()
        return {name: kubeconfig.named_by(name) for name in kubeconfig.contexts}

    def context(self) -> Context:
        """Return the selected context. This reads files, and makes no request."""
        name = self._switched_context or self.selection.context
        return self._kubeconfig(self.selection.kubeconfig).context(name)

    def eks_cluster(self) -> EksCluster | None:
        """Tell which EKS cluster the selected context is; None if it is none, or unreadable."""
        with suppress(KconsoleError):
            return eks_cluster_of(self.context())
        return None

    def browsed_eks_cluster(self) -> EksCluster | None:
        """Return the cluster that AWS's lists open on, unless the options lead elsewhere."""
        cluster, chosen = self.lists_follow_context and self.eks_cluster(), self.selection
        if not cluster:
            return None
        pairs = (chosen.region, cluster.region), (chosen.profile, cluster.profile)
        return cluster if all(ours == its for ours, its in pairs if ours and its) else None

    def browsed(self, provider: str) -> TargetRef:
        """Return the target whose resources are listed for a provider."""
        cluster = self.browsed_eks_cluster() if provider == "aws" else None
        return TargetRef(provider, f"{cluster.profile}/{cluster.region}" if cluster else "")

    def switch(self, context: str) -> None:
        """Select a context as the kubeconfig has it now, for this process alone.

        If its settings have changed, it gets a new connection, so discard plans that have not run.
        """
        kubeconfig = self._kubeconfig(self.selection.kubeconfig).latest()
        latest, target_ref = kubeconfig.context(context), TargetRef("k8s", context)
        self._kubeconfigs[self.selection.kubeconfig] = kubeconfig
        self._switched_context = context
        if target_ref in self._open and self._connected_contexts.get(target_ref) != latest:
            self._replaced.append(self._open.pop(target_ref))

    async def open(
        self, target_ref: TargetRef = TargetRef(), at: Callable[[], str] = str
    ) -> Target:
        """Return a reference's target, connecting on first use.

        `at` returns the prefix for an error, such as the file and line that named the target.
        """
        target_ref = self._resolve(target_ref, at)
        if target_ref not in self._open:
            await _preload("aiohttp", _SLOW_IMPORTS[target_ref.provider])
            target = self._open.get(target_ref) or self._connect(target_ref)
            self._open[target_ref] = self._open.setdefault(target.target_ref, target)
        return self._open[target_ref]

    def get(self, target_ref: TargetRef) -> Target:
        """Return a target that `open` has already returned."""
        return self._open[target_ref]

    def aws_in_use(self) -> list[TargetRef]:
        """Return the open AWS targets, or else the one that --profile or --region picks."""
        opened = {target: ref for ref, target in self._open.items() if ref.provider == "aws"}
        if not opened and (self.selection.profile or self.selection.region):
            return [TargetRef("aws")]
        return list(opened.values())

    def pinned(self) -> Callable[[TargetRef], Target]:
        """Return a `get` that keeps the present targets, whatever a later switch connects to."""
        return dict(self._open).__getitem__

    async def _api_of(self, cluster: EksCluster) -> HasUpgradeChecks | None:
        """Open the selected context if it is this EKS cluster. No other is ever tried."""
        selected = self.eks_cluster()
        target = await self.open() if selected and selected.may_be(cluster) else None
        return target if isinstance(target, HasUpgradeChecks) else None

    def _kubeconfig(self, path: str) -> Kubeconfig:
        if path not in self._kubeconfigs:
            self._kubeconfigs[path] = Kubeconfig(path)
        return self._kubeconfigs[path]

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
                selection.profile or profile,
                selection.region or region,
                selection.request_timeout,
                self.login,
                self._api_of,
            )
        from kconsole.providers.kubernetes.provider import Kubernetes

        context = self._kubeconfig(target_ref.kubeconfig or selection.kubeconfig).context(
            target_ref.context
        )
        target = Kubernetes(
            context.impersonating(selection.as_user, selection.as_groups),
            target_ref,
            selection.namespace,
            self.login,
            selection.request_timeout,
            self._ready_when,
        )
        self._connected_contexts[target_ref] = context
        return target


async def _preload(*libraries: str) -> None:
    """Import slow libraries off the event loop, so that the console keeps responding.

    Each gets a thread: aiohttp spends half its import reading certificates, which needs no GIL.
    """
    await asyncio.gather(*(asyncio.to_thread(importlib.import_module, each) for each in libraries))
