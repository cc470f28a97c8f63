"""Connects to the cluster or account that a TargetRef names, importing its provider on demand."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Self

from kconsole.model.cluster import ClusterTarget, as_cluster
from kconsole.model.eks import EksClusterRef
from kconsole.model.errors import InputError, KconsoleError, RefusedError, did_you_mean
from kconsole.model.explorer import Target
from kconsole.model.provider import LoginPrompt
from kconsole.model.ready_when import ReadyWhenByKind
from kconsole.model.selection import Selection
from kconsole.model.state import Address, TargetRef
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.client.eks_context import eks_cluster_of
from kconsole.providers.kubernetes.client.kubeconfig import Context, Kubeconfig
from kconsole.providers.kubernetes.client.login_turns import LoginTurns
from kconsole.workspace.aiohttp_import import import_after_aiohttp

_SLOW_IMPORTS = {"k8s": "kconsole.providers.kubernetes.provider", "aws": "aioboto3"}
"""For each provider, the module that is imported in a thread, so that keys are still heard."""


class UntrustedError(RefusedError):
    """A file names a kubeconfig, and loading one can start any program."""

    def __init__(self, at: str, kubeconfig: str) -> None:
        """Word the refusal, and a `question` for a dialog. `at` is a prefix, such as FILE:LINE."""
        self.kubeconfig = kubeconfig
        self.question = f"{at}this names the kubeconfig {kubeconfig}, which can start programs."
        super().__init__(f"{self.question} To load it, pass --trust-kubeconfig {kubeconfig}")


class Targets:
    """The clusters and AWS accounts that this process has opened, and which is the default.

    The `selection` is the command line's options. A fleet is several contexts selected at once. A
    view is a copy of this object that can reach only one cluster. A `TargetRef` names a cluster or
    an account. Its empty fields mean the selected one, until resolving fills them in.
    """

    def __init__(
        self, selection: Selection, login: LoginPrompt, ready_when: ReadyWhenByKind
    ) -> None:
        """Start with no target open, from the options, a login prompt, and readiness rules."""
        self.selection = selection
        self.login = login
        self.lists_follow_context = False
        """Whether AWS's lists use the selected EKS context's region. Applying files never does."""
        self.fleet: tuple[str, ...] = ()
        """The contexts that are selected side by side, in order; empty if one is selected.

        With a fleet there is no default cluster, so whatever names none is refused.
        """
        self._ready_when = ready_when
        self._original_namespace = selection.namespace  # A view keeps this, whatever its own.
        self._login_turns = LoginTurns()  # Keeps two logins from prompting at once.
        self._is_view = False
        """Whether it can reach no other cluster than that of its selection."""
        self._switched_context = ""  # One chosen since the start; it outranks --context.
        self._kubeconfigs: dict[str, Kubeconfig] = {}
        """By path, as read at the last switch: another terminal's `use-context` is not followed."""
        self._open_targets: dict[TargetRef, Target] = {}
        self._connected_contexts: dict[TargetRef, Context] = {}
        self._superseded_targets: list[Target] = []
        """Targets whose context has changed since. Runs that began on one still use it."""

    async def close(self) -> None:
        """Close every connection. A target that is used again opens new ones."""
        for target in {*self._open_targets.values(), *self._superseded_targets}:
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

    def matching(self, text: str, *, by_part: bool = False) -> list[str]:
        """Return the contexts that `A,B` or a pattern names, in that order. An exact name wins.

        With `by_part`, a part of a name will do, if no other has it.
        """
        names, found = self.contexts(), []
        for part in [text] if text in names else filter(None, map(str.strip, text.split(","))):
            fitting = [part] if part in names else [n for n in names if fnmatchcase(n, part)]
            if by_part and not fitting:
                fitting = [name for name in names if part.lower() in name.lower()]
                if len(fitting) > 1:
                    raise InputError(f"'{part}' could be {join_truncated(fitting, 12)}.")
            if not fitting:
                verb = "matches" if _is_pattern(part) else "is named"
                advice = did_you_mean(part, names) or f" There are: {join_truncated(names, 12)}."
                raise InputError(f"No context {verb} '{part}'.{advice}")
            found += fitting
        if not found:
            raise InputError(f"'{text}' names no context.")
        return list(dict.fromkeys(found))

    def names_several(self, text: str) -> bool:
        """Tell whether a text is a list or a pattern, and is not one context's name."""
        return is_list_or_pattern(text) and text not in self.contexts()

    def expand_selection(self) -> None:
        """Select as a fleet the contexts of a --context that is a list or a pattern."""
        if self.names_several(self.selection.context):
            self.select_fleet(self.matching(self.selection.context))
            self.selection = replace(self.selection, context="")

    def on(self, context: str, namespace: str | None = None) -> Self:
        """Return a copy (a view) in which this context is selected, and no other can be reached.

        The view shares this object's connections, but not its fleet, nor a context that the user
        has switched to. `namespace` takes the place of `-n`. With no context, return this object.
        """
        if not context:
            return self
        view = copy(self)
        namespace = self.selection.namespace if namespace is None else namespace
        view.selection = replace(self.selection, context=context, namespace=namespace)
        view.fleet, view._switched_context, view._is_view = (), "", True
        return view

    def each(self) -> dict[str, Self]:
        """Map each selected context to a view of just that one. A lone one has an empty name."""
        return {name: self.on(name) for name in self.fleet or [""]}

    async def of(self, address: Address) -> Target:
        """Return the cluster that an address is on; the selected one, if it names none."""
        # A cluster from another kubeconfig is named "CONTEXT of KUBECONFIG", which is no context's
        # name, so look among the open ones first.
        known = (ref for ref in self._open_targets if ref.provider == "k8s" and not ref.namespace)
        named = next((ref for ref in known if ref.name == address.target), None)
        return await self.open(named or TargetRef("k8s", address.target))

    def context(self) -> Context:
        """Return the selected context. This reads files, and makes no request."""
        if self.fleet:
            raise InputError(
                f"This needs one cluster, and {join_truncated(self.fleet)} are selected. "
                "Choose one with :ctx."
            )
        name = self._switched_context or self.selection.context
        return self._kubeconfig(self.selection.kubeconfig).context(name)

    def eks_cluster(self) -> EksClusterRef | None:
        """Tell which EKS cluster the selected context is; None if it is none, or unreadable."""
        with suppress(KconsoleError):
            return eks_cluster_of(self.context())
        return None

    def browsed_eks_cluster(self) -> EksClusterRef | None:
        """Return the selected context's EKS cluster, if AWS's lists should follow it.

        The lists do not follow it if --profile or --region differs from the cluster's own.
        """
        cluster = self.eks_cluster() if self.lists_follow_context else None
        if not cluster:
            return None
        pairs = (self.selection.region, cluster.region), (self.selection.profile, cluster.profile)
        is_overridden = any(option and own and option != own for option, own in pairs)
        return None if is_overridden else cluster

    def browsed(self, provider: str) -> TargetRef:
        """Return the target that a provider's lists show; an empty context means the default."""
        # AWS's lists may follow the selected EKS cluster. Their context is its PROFILE/REGION.
        cluster = self.browsed_eks_cluster() if provider == "aws" else None
        return TargetRef(provider, f"{cluster.profile}/{cluster.region}" if cluster else "")

    def switch(self, context: str) -> None:
        """Select a context as the kubeconfig has it now, for this process alone.

        If its settings have changed it gets a new connection, so the caller must discard any plan
        that has not run.
        """
        # Raise for an unusable context, before anything has changed.
        self._kubeconfig(self.selection.kubeconfig).latest().context(context)
        self.select_fleet([context])  # Only to reload the kubeconfig and renew the connection.
        # Go back to a single context, whose login may prompt again after a failure.
        self.fleet, self._switched_context, self._login_turns.asks_once = (), context, False

    def select_fleet(self, contexts: Sequence[str]) -> None:
        """Select several contexts at once, as the kubeconfig has them now.

        One whose settings have changed gets a new connection; the old one is kept for runs that
        still use it. An unusable context fails only when it is used. A login that has failed does
        not prompt again (`asks_once`), so as not to hide the others' prompts.
        """
        kubeconfig = self._kubeconfig(self.selection.kubeconfig).latest()
        self._kubeconfigs[self.selection.kubeconfig] = kubeconfig
        self.fleet, self._login_turns.asks_once = tuple(contexts), True
        self._login_turns.failed_contexts.clear()
        for ref in [each for each in self._open_targets if each.provider == "k8s"]:
            if ref.context in contexts and not ref.kubeconfig:  # Not one of another kubeconfig.
                with suppress(KconsoleError):
                    if self._connected_contexts[ref] == kubeconfig.context(ref.context):
                        continue
                self._superseded_targets.append(self._open_targets.pop(ref))

    async def open(
        self, target_ref: TargetRef = TargetRef(), at: Callable[[], str] = str
    ) -> Target:
        """Return a reference's target, connecting on first use.

        `at` returns the prefix for an error, such as the file and line that named the target.
        """
        target_ref = self._resolve(target_ref, at)
        if target_ref not in self._open_targets:
            # Do the provider's slow imports in a thread, to keep the console responsive.
            await asyncio.to_thread(import_after_aiohttp, _SLOW_IMPORTS[target_ref.provider])
        return self._get_or_connect(target_ref)

    async def cluster(self, target_ref: TargetRef = TargetRef()) -> ClusterTarget:
        """Open a Kubernetes cluster; by default, the selected one."""
        return as_cluster(await self.open(target_ref))

    def get(self, target_ref: TargetRef) -> Target:
        """Return a target that `open` has already returned."""
        return self._open_targets[target_ref]

    def aws_in_use(self) -> list[TargetRef]:
        """Return the open AWS targets, or else the one that --profile or --region picks."""
        opened = {
            target: ref for ref, target in self._open_targets.items() if ref.provider == "aws"
        }
        if not opened and (self.selection.profile or self.selection.region):
            return [TargetRef("aws")]
        return list(opened.values())

    def pinned(self) -> Callable[[TargetRef], Target]:
        """Return a lookup of the targets that are open now, which a later switch does not alter."""
        return dict(self._open_targets).__getitem__

    async def _open_if_selected(self, cluster: EksClusterRef) -> ClusterTarget | None:
        """Open the selected context if it is this EKS cluster; else None. No other is tried."""
        selected = self.eks_cluster()
        return await self.cluster() if selected and selected.may_be(cluster) else None

    def _get_or_connect(self, target_ref: TargetRef) -> Target:
        """Return the target of a resolved reference, building it on first use."""
        if target_ref not in self._open_targets:
            target = self._connect(target_ref)
            # A target knows its full reference, as with AWS's default region filled in. If one is
            # already open under that, share it.
            self._open_targets[target_ref] = self._open_targets.setdefault(
                target.target_ref, target
            )
        return self._open_targets[target_ref]

    def _kubeconfig(self, path: str) -> Kubeconfig:
        """Return the kubeconfig at a path, reading it only once."""
        if path not in self._kubeconfigs:
            self._kubeconfigs[path] = Kubeconfig(path)
        return self._kubeconfigs[path]

    def _resolve(self, target_ref: TargetRef, at: Callable[[], str]) -> TargetRef:
        """Fill in the context; refuse an untrusted kubeconfig, or a clash with --context.

        `at` returns the prefix for an error, such as the file and line that named the target.
        """
        if target_ref.provider == "k8s" and self._is_view:
            return self._cluster_of_view(target_ref, at)
        if target_ref.provider != "k8s" or target_ref in self._open_targets:
            return target_ref
        trusted = {os.path.realpath(os.path.expanduser(path)) for path in self.selection.trusted}
        if target_ref.kubeconfig and target_ref.kubeconfig not in trusted:
            raise UntrustedError(at(), target_ref.kubeconfig)
        # A file's `#!` line writes a space in a context's name as `+`. `literal_context` keeps the
        # `+`, and wins if the kubeconfig really has that name.
        if literal := target_ref.literal_context:
            known = self._kubeconfig(target_ref.kubeconfig or self.selection.kubeconfig).contexts
            name = literal if literal in known else target_ref.context
            target_ref = replace(target_ref, context=name, literal_context="")
        if not target_ref.context and not target_ref.kubeconfig:
            return replace(target_ref, context=self.context().name)
        differs_from_option = self.selection.context not in ("", target_ref.context)
        if target_ref.context and differs_from_option and target_ref.context not in self.fleet:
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

    def _cluster_of_view(self, wanted: TargetRef, at: Callable[[], str]) -> TargetRef:
        """Return the one cluster that this copy is confined to; raise InputError for any other.

        `at` returns the prefix for that error. `literal_context` is another spelling of the wanted
        context. The result names a namespace only if this copy's differs from the original `-n`.
        """
        context, namespace = self.selection.context, self.selection.namespace
        is_other = wanted.context and context not in (wanted.context, wanted.literal_context)
        if wanted.kubeconfig or is_other:
            raise InputError(f"{at()}this is for '{wanted.name}', and not for '{context}'")
        is_default = namespace == self._original_namespace
        return TargetRef("k8s", context, namespace="" if is_default else namespace)

    def _connect(self, target_ref: TargetRef) -> Target:
        """Import a reference's provider, and build its target. AWS's context is PROFILE/REGION."""
        selection = self.selection
        if target_ref.provider == "aws":
            from kconsole.providers.aws.provider import Aws

            profile, _, region = target_ref.context.rpartition("/")
            return Aws(
                selection.profile or profile,
                selection.region or region,
                selection.request_timeout,
                self.login,
                self._open_if_selected,
            )
        return self._connect_cluster(target_ref)

    def _connect_cluster(self, target_ref: TargetRef) -> ClusterTarget:
        """Build a cluster's target. References that differ only in namespace share a connection."""
        from kconsole.providers.kubernetes.provider import Kubernetes

        selection = self.selection
        kubeconfig = self._kubeconfig(target_ref.kubeconfig or selection.kubeconfig)
        # Remember the settings, by which a later switch can tell that they have changed.
        context = self._connected_contexts[target_ref] = kubeconfig.context(target_ref.context)
        if target_ref.namespace:
            shared = self._get_or_connect(replace(target_ref, namespace=""))
            assert isinstance(shared, Kubernetes)
            return shared.in_namespace(target_ref.namespace)
        return Kubernetes(
            context.impersonating(selection.as_user, selection.as_groups),
            target_ref,
            self._original_namespace,
            self.login,
            selection.request_timeout,
            self._ready_when,
            self._login_turns,
        )


def is_list_or_pattern(text: str) -> bool:
    """Tell whether a text is spelt as several contexts, such as `A,B` or `prod-*`."""
    return "," in text or _is_pattern(text)


def _is_pattern(text: str) -> bool:
    return any(sign in text for sign in "*?[")
