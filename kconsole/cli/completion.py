"""Finds what Tab offers for an option or an argument. Every command imports it, so it is light.

`shells.py` drops what does not start with the typed text, and keeps any failure off the screen.
"""

from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, TypeAlias

from click import Context, Parameter

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from kconsole.model.resource import Kind
    from kconsole.workspace.targets import Targets

Completer: TypeAlias = Callable[[Context, Parameter, str], list[str]]
Lookup: TypeAlias = Callable[["Targets", str], Awaitable[list[str]]]
"""Asks one cluster for the words that may complete a typed text."""

_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")
_RBAC_VERBS = ("bind", "escalate", "impersonate")
_MOST_RUNS = 20


def files(_ctx: Context, _parameter: Parameter, typed: str) -> list["CompletionItem[str]"]:
    """Leave it to the shell to offer files."""
    from click.shell_completion import CompletionItem

    return [CompletionItem(typed, type="file")]


def verbs(_ctx: Context, _parameter: Parameter, _typed: str) -> list[str]:
    """Offer the usual verbs of RBAC rules."""
    return [*_VERBS, *_RBAC_VERBS]


def risks(_ctx: Context, _parameter: Parameter, _typed: str) -> list[str]:
    """Offer the risks that --confirm takes."""
    from kconsole.model.consent import ConsentKind

    return sorted(str(kind) for kind in ConsentKind if kind.is_risk)


def contexts(ctx: Context, _parameter: Parameter, typed: str) -> list[str]:
    """Offer the kubeconfig's contexts."""
    from kconsole.cli.completion_clusters import targets_on_the_line

    return _as_next_in_list(typed, targets_on_the_line(ctx).contexts())


def environments(_ctx: Context, _parameter: Parameter, typed: str) -> list[str]:
    """Offer the environments of the project file."""
    from kconsole.states.project import find_project, read_project

    return _as_next_in_list(typed, read_project(find_project()).environments)


def run_ids(ctx: Context, _parameter: Parameter, typed: str) -> list["CompletionItem[str]"]:
    """Offer the latest runs that wrote, on the --context and in the -n typed, with their titles.

    A run that was one of several, across apps or clusters, also offers their shared `rollout` id.
    """
    from itertools import islice

    from click.shell_completion import CompletionItem

    from kconsole.workspace.attempts import open_history
    from kconsole.workspace.undo_choice import may_concern

    context, namespace = ctx.params.get("context") or "", ctx.params.get("namespace") or ""
    titles = (
        (run_id, run.title)
        for run in open_history().runs()
        if run.written and may_concern(run, context, namespace)
        for run_id in (run.id, run.rollout)
        if run_id and run_id.startswith(typed)
    )
    latest = dict(islice(titles, _MOST_RUNS))
    return [CompletionItem(run_id, help=title) for run_id, title in latest.items()]


def apps(ctx: Context, parameter: Parameter, typed: str) -> list[str]:
    """Offer the apps and Helm releases in the namespace; after -e, those of the project file."""
    if (chosen := ctx.params.get("environment")) is None:
        return _installed_apps(ctx, parameter, typed)
    from kconsole.states.project import find_project, read_project

    # -e may list several environments, and the first one gives the apps.
    environment = read_project(find_project()).environments[chosen.split(",")[0]]
    return _as_next_in_list(typed, (app.name for app in environment.apps))


def types(ctx: Context, parameter: Parameter, typed: str) -> list[str]:
    """Offer the cluster's and AWS's kinds, or KIND/NAME, as the last item of a comma list."""
    from kconsole.model.aws_kinds import KINDS

    last = typed.rpartition(",")[2]
    of_cluster = [] if last.startswith("aws.") else kinds_or_objects(ctx, parameter, last)
    return _as_next_in_list(typed, [*of_cluster, *_one_name_each(KINDS, last)])


def _from_clusters(lookup: Lookup) -> Completer:
    """Make a lookup into a completer that asks the clusters which the line so far selects."""

    def complete(ctx: Context, _parameter: Parameter, typed: str) -> list[str]:
        from kconsole.cli.completion_clusters import ask_selected_clusters

        return ask_selected_clusters(ctx, lambda cluster: lookup(cluster, typed))

    return complete


@_from_clusters
async def _installed_apps(cluster: "Targets", _typed: str) -> list[str]:
    """Offer the apps and Helm releases in the namespace of -n, or else of the context."""
    from kconsole.workspace.releases import list_apps

    namespace = cluster.selection.namespace or cluster.context().namespace
    # Only names are needed, so do not search every kind for the releases' members.
    return [app.name for app in (await list_apps(cluster, namespace, all_kinds=False)).apps]


@_from_clusters
async def namespaces(cluster: "Targets", _typed: str) -> list[str]:
    """Offer the cluster's namespaces."""
    return await _object_names(cluster, "namespaces")


@_from_clusters
async def kinds_or_objects(cluster: "Targets", typed: str) -> list[str]:
    """Offer the cluster's kinds, and after KIND/, its objects' names."""
    if "/" in typed:
        return await _as_kind_and_name(cluster, typed)
    return _one_name_each(await (await cluster.open()).kinds(), typed)


@_from_clusters
async def objects(cluster: "Targets", typed: str) -> list[str]:
    """Offer any object, as KIND/NAME."""
    return await _as_kind_and_name(cluster, typed)


@_from_clusters
async def workloads_with_variables(cluster: "Targets", typed: str) -> list[str]:
    """Offer the workloads whose environment variables can be set, as KIND/NAME."""
    return await _as_kind_and_name(cluster, typed, with_action="env")


@_from_clusters
async def workloads_with_revisions(cluster: "Targets", typed: str) -> list[str]:
    """Offer the workloads that can be rolled back, as KIND/NAME."""
    return await _as_kind_and_name(cluster, typed, with_action="revisions")


@_from_clusters
async def endpoints(cluster: "Targets", typed: str) -> list[str]:
    """Offer the sources and destinations for `kconsole reach`, as [NAMESPACE/]KIND/NAME."""
    return await _as_namespaced_path(cluster, typed, with_action="reach")


@_from_clusters
async def subjects(cluster: "Targets", typed: str) -> list[str]:
    """Offer ServiceAccounts, as [NAMESPACE/]KIND/NAME. A cluster lists no users or groups."""
    return await _as_namespaced_path(cluster, typed, with_action="rights")


async def _as_namespaced_path(cluster: "Targets", typed: str, with_action: str) -> list[str]:
    """Complete [NAMESPACE/]KIND/NAME, for the kinds that support the console's `with_action`.

    The first segment may be a namespace or a kind, so both are offered until that is clear.
    """
    from contextlib import suppress

    from kconsole.model.errors import KconsoleError

    namespace_names: list[str] = []
    with suppress(KconsoleError):  # Many who may list workloads may not list namespaces.
        namespace_names = await _object_names(cluster, "namespaces")
    first, slash, rest = typed.partition("/")
    if not slash:
        as_namespace = [name for name in namespace_names if name.startswith(typed)]
        as_kind = await _as_kind_and_name(cluster, typed, with_action)
        if as_kind or len(as_namespace) != 1:
            return [*as_kind, *(f"{name}/" for name in as_namespace)]
        first = as_namespace[0]  # Go on at once, since a shell would put a space after NAMESPACE/.
    elif first not in namespace_names and "/" not in rest:  # So `first` is a kind.
        return await _as_kind_and_name(cluster, typed, with_action)
    in_namespace = cluster.on(cluster.context().name, namespace=first)
    return [f"{first}/{word}" for word in await _as_kind_and_name(in_namespace, rest, with_action)]


async def _as_kind_and_name(cluster: "Targets", typed: str, with_action: str = "") -> list[str]:
    """Complete KIND/NAME; with `with_action`, only for kinds that support that console action."""
    kind_name, slash, _ = typed.partition("/")
    if not slash:
        kinds = await (await cluster.open()).kinds()
        fitting = _one_name_each((k for k in kinds if with_action in ("", *k.actions)), typed)
        if len(fitting) != 1:
            return [f"{name}/" for name in fitting]
        kind_name = fitting[0]  # Go on at once, since a shell would put a space after KIND/.
    names = await _object_names(cluster, kind_name)
    # With no objects, still complete as far as KIND/.
    return [f"{kind_name}/{name}" for name in names or [""]]


async def _object_names(cluster: "Targets", kind_name: str) -> list[str]:
    """List the names of a kind's objects, in the namespace of -n or else of the context."""
    from kconsole.model.field_guide import NameQuery

    target = await cluster.open()
    for kind in await target.kinds():
        if kind_name.lower() in (*kind.aliases, kind.type):
            # The field guide is the editor's source of completions, object names among them.
            query = NameQuery("k8s", kind.group, kind.name, scope=cluster.selection.namespace)
            return list(map(str, await target.field_guide().names(query)))
    return []


def _one_name_each(kinds: Iterable["Kind"], typed: str) -> list[str]:
    """Return for each kind the first of its names that starts with the typed text.

    A name that several kinds share counts only for the first of them.
    """
    owners: dict[str, Kind] = {}
    for kind in kinds:
        for name in (*kind.aliases, kind.type):
            owners.setdefault(name, kind)
    chosen: dict[str, str] = {}
    for name, kind in owners.items():
        if name.startswith(typed):
            chosen.setdefault(kind.type, name)
    return list(chosen.values())


def _as_next_in_list(typed: str, names: Iterable[str]) -> list[str]:
    """Offer each name as the next item of a typed list such as `a,b,`, unless already listed."""
    earlier, comma, _ = typed.rpartition(",")
    return [f"{earlier}{comma}{name}" for name in names if name not in earlier.split(",")]
