"""Plans the apps of a project's environments, each just as a command for that app alone would.

The project file is kconsole.toml. A stage is one context of one environment; stages run in turn. A
part is the plan of one app in one stage, and its `needs` name the apps that go first.
"""

import asyncio
import shlex
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kconsole.model.change import Change, Note
from kconsole.model.errors import InputError, KconsoleError
from kconsole.model.plan import Part, Plan
from kconsole.model.state import Address, AppRef
from kconsole.model.task import RunPhase
from kconsole.model.value_class import value_class
from kconsole.states import loading
from kconsole.states.chart_sources import ChartSources
from kconsole.states.chart_values import set_files
from kconsole.states.project import App, Environment, find_project, read_project, split_names
from kconsole.workspace.parts import UNPLANNED, MakePart, UnplannedPart, plan_parts
from kconsole.workspace.workspace import Workspace


class EnvironmentContext(NamedTuple):
    """One context of one environment."""

    environment: Environment
    context: str


@value_class()
class Placed:
    """One app in one context, with its part of the plan and a workspace that has its options."""

    app: App
    part: Part
    """It has no plan yet."""
    workspace: Workspace
    """Has the app's options, and can reach no other cluster."""

    def workspace_after(self, earlier: Callable[[], Sequence[Change]]) -> Workspace:
        """Return the app's workspace, whose plans count on the writes that `earlier` returns."""
        narrowed = self.workspace.on(self.part.context)  # A copy; the original stays as it is.
        narrowed.earlier = earlier
        return narrowed


class ChosenApps:
    """The apps and contexts that `-e`, `--app` and `--context` choose from the project file.

    Making one reads and checks that file, and contacts nothing.
    """

    def __init__(
        self,
        workspace: Workspace,
        environments: str,
        params: Sequence[str] = (),
        contexts: str = "",
    ) -> None:
        """Take the texts of `-e` and `--context`, such as `A,B`, and the files of `--params`."""
        self._contexts = contexts
        self._workspace = workspace
        self.environments = environments
        self.params = params
        _refuse_replaced_options(workspace)
        project = read_project(find_project())
        self.path = project.path
        chosen = project.chosen(environments, workspace.targets.contexts())
        self.stages = self._stages_of(chosen)
        self.app_names = [app.name for app in chosen[0].apps]  # Each environment has the same apps.
        if (app_option := workspace.targets.selection.app) is not None:
            named = split_names(app_option, self.app_names, "app", self.path)
            self.app_names = [name for name in self.app_names if name in named]
        options = workspace.chart_options
        if (options.gives_values or options.regenerate) and len(self.app_names) > 1:
            raise InputError("--values, --set and --regenerate are for one chart: add --app NAME.")
        if len(self.stages) * len(self.app_names) > 1:
            _refuse_pipes([*params, *options.values, *(file for _key, file in set_files(options))])
        self._charts: dict[tuple[str, str], ChartSources] = {}
        """By path and version, so that every context gets the very same chart."""

    def read_again(self) -> "ChosenApps":
        """Make the same choice from the file as it is now."""
        return ChosenApps(self._workspace, self.environments, self.params, self._contexts)

    def placed(self, only: Collection[str] = ()) -> list[Placed]:
        """List each app on each chosen context, in order; with `only`, just the apps so named."""
        return [
            each
            for number, stage in enumerate(self.stages)
            for each in self._placed_in(number, stage, only or self.app_names)
        ]

    async def plan(self, command: str, only: Collection[str] = ()) -> Plan:
        """Plan every chosen app in every chosen context, as one plan with a part for each.

        With `only`, plan just the apps so named. Warn of apps that have left the project file.
        """
        title = f"{command} -e {self.environments}"
        placed = self.placed(only)
        planners = [
            UnplannedPart(each.part, self._plan_function_for(each, title)) for each in placed
        ]
        parts, removed_app_notes = await asyncio.gather(
            plan_parts(planners), self.notes_on_strays()
        )
        parts = _with_clashes_refused(_without_needless_waits(parts, placed))
        return Plan.joined(parts, title).with_notes(*removed_app_notes)

    async def notes_on_strays(self) -> list[Note]:
        """Warn of each app that is still on a chosen context, but has left the project file."""
        found = await asyncio.gather(*map(self._removed_apps_in, self.stages))
        return [Note(text, warning=True) for texts in found for text in texts]

    def _stages_of(self, environments: Sequence[Environment]) -> list[EnvironmentContext]:
        """List these environments' contexts in order; with `--context`, only those it names."""
        stages = [EnvironmentContext(e, context) for e in environments for context in e.contexts]
        if not self._contexts:
            return stages
        wanted = self._workspace.targets.matching(self._contexts)
        stages = [stage for stage in stages if stage.context in wanted]
        for unknown in set(wanted) - {stage.context for stage in stages}:
            raise InputError(f"{self.path} has no context '{unknown}' in '{self.environments}'.")
        return stages

    def _placed_in(
        self, number: int, stage: EnvironmentContext, names: Collection[str]
    ) -> list[Placed]:
        """List the named apps of one context, each with the apps that it must wait for.

        `stage` is that context with its environment, and `number` its turn in the run. With
        --create-namespace, an app also waits for the first in its namespace, which may make it.
        """
        placed: list[Placed] = []
        first_in_namespace: dict[str, str] = {}
        for app in (each for each in stage.environment.apps if each.name in names):
            needs = [name for name in app.needs if name in names]
            if self._workspace.targets.selection.create_namespace:
                first = first_in_namespace.setdefault(app.namespace, app.name)
                if first != app.name and first not in needs:
                    needs.append(first)
            # This is the app's share of the joint plan. Its own plan is filled in later.
            part = Part(UNPLANNED, stage.context, stage=number, name=app.name, needs=tuple(needs))
            placed.append(Placed(app, part, self._workspace_of(app, stage)))
        return placed

    def _workspace_of(self, app: App, stage: EnvironmentContext) -> Workspace:
        """Make a workspace for one app in one context, with its namespace, values and version."""
        # `on` makes a copy that can reach only this context. It then acts as if given `--app`.
        own = self._workspace.on(stage.context, app.namespace)
        own.targets.selection = replace(own.targets.selection, app=app.name)
        given = own.chart_options
        own.chart_options = replace(
            given, values=(*app.values, *given.values), chart_version=app.version
        )
        # Contexts share the fetched chart, so that each gets the very same one.
        own.charts = self._charts.setdefault(
            (app.path, app.version), ChartSources(own.chart_options)
        )
        own.environment = stage.environment.mark  # PROJECT/ENVIRONMENT, for the app's record.
        return own

    def _plan_function_for(self, placed: Placed, title: str) -> MakePart:
        """Return the function that loads and plans one app, given the writes before it."""

        async def make_plan(earlier: Sequence[Change]) -> Plan:
            workspace, paths = placed.workspace_after(lambda: earlier), [placed.app.path]
            states = loading.nonempty(await workspace.load(paths, self.params), paths)
            return await workspace.plan_files(states, f"{title} --app {placed.app.name}")

        return make_plan

    async def _removed_apps_in(self, stage: EnvironmentContext) -> list[str]:
        """Say, for each app in a context that has left the project file, how to remove it."""
        environment, targets = stage.environment, self._workspace.targets.on(stage.context)
        try:
            target, own = await targets.cluster(), targets.context()
            namespaces = {app.namespace or own.namespace for app in environment.apps}
            # An app's record in the cluster has the mark of the environment that released it.
            found = await target.apps_of(environment.mark, namespaces)
            # The environment's other contexts may be on this server, and their apps are found too.
            contexts = (targets.on(name).context() for name in environment.contexts)
            wanted = {
                AppRef(app.name, app.namespace or context.namespace)
                for context in filter(own.has_cluster_of, contexts)
                for app in environment.apps
            }
        except KconsoleError as error:
            return [f"{stage.context} was not searched for apps that have left the file: {error}"]
        return [
            f"the app {app.name} in the namespace {app.namespace} has left {self.path.name}, and "
            f"stays on {stage.context}. To remove it: "
            "kconsole delete "
            + shlex.join(["--app", app.name, "-n", app.namespace, "--context", stage.context])
            for app in sorted(set(found) - wanted)
        ]


def _refuse_replaced_options(workspace: Workspace) -> None:
    """Raise InputError for an option that the project file replaces, such as `-n`."""
    selection, options = workspace.targets.selection, workspace.chart_options
    given = {
        "-n": selection.namespace,
        "--into-namespace": selection.into_namespace,
        "--chart-version": options.chart_version,
        "--repo": options.repo,
    }
    if option := next((name for name, value in given.items() if value), ""):
        raise InputError(f"With --environment, the project file takes the place of {option}.")


def _refuse_pipes(files: Sequence[str]) -> None:
    """Raise InputError if a file is a pipe, which all but its first reader would find empty."""
    for file in files:
        with suppress(OSError):  # Loading reports a file that cannot be reached.
            if Path("/dev/stdin" if file == "-" else file).is_fifo():
                raise InputError(
                    f"'{file}' is a pipe, and can be read only once, but each app on each context "
                    "needs it. Give a file, or choose one of each with --app and --context."
                )


def _without_needless_waits(parts: Sequence[Part], placed: Sequence[Placed]) -> list[Part]:
    """Drop the waits that were added in case another app has to create a shared namespace.

    Such a wait stays if that app does create it. The `needs` of the project file always stay.
    """
    # A change in the phase APP_NAMESPACE creates the app's namespace.
    namespace_creators = {
        (part.stage, part.name)
        for part in parts
        if any(c.state.run_phase is RunPhase.APP_NAMESPACE for c in part.plan.pending)
    }
    return [
        replace(
            part,
            needs=tuple(
                name
                for name in part.needs
                if name in each.app.needs or (part.stage, name) in namespace_creators
            ),
        )
        for part, each in zip(parts, placed, strict=True)
    ]


def _with_clashes_refused(parts: Sequence[Part]) -> list[Part]:
    """Give an error to each write of an object that an earlier app writes too.

    The later app's preview would be wrong once the earlier has written. CRDs from a chart's `crds/`
    folder are exempt, since charts often share them.
    """
    writers: dict[Address, Part] = {}

    def checked(part: Part, change: Change) -> Change:
        """Note which app first writes a change's object, and fail the change if another does."""
        state = change.state
        if not change.writes or (state.chart and state.chart.is_crd):
            return change
        first = writers.setdefault(state.address, part)
        # Only Kubernetes objects belong to an app, so two apps may write the same AWS resource.
        if first is part or state.target_ref.provider != "k8s":
            return change
        error = (
            f"{state.source.at()}the app '{first.name}' writes {state} too, and an object belongs "
            "to one app. To move it, release the two one at a time, with --app."
        )
        return replace(change, error=error)

    return [
        replace(p, plan=replace(p.plan, changes=tuple(checked(p, c) for c in p.plan.changes)))
        for p in parts
    ]
