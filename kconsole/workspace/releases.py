"""Decides what release some states are, and renders a chart for the cluster that it goes to.

An app is a named set of objects, as from `--app` or a Helm chart, and a release is one apply of it.
Until it is rendered, a chart is one placeholder state.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kconsole.model.change import Change
from kconsole.model.chart import ChartOptions
from kconsole.model.errors import InputError
from kconsole.model.release import (
    APP_NAME,
    AppListing,
    InstalledApp,
    Release,
    ReleaseRequest,
)
from kconsole.model.selection import Selection
from kconsole.model.state import State, Syntax, TargetRef
from kconsole.states.chart_sources import files_of
from kconsole.states.charts import Chart
from kconsole.states.programs import commit_of
from kconsole.workspace.namespaces import declares_namespace
from kconsole.workspace.targets import Targets

CHARTS_AT_ONCE = 8


def request_for(states: Sequence[State], selection: Selection) -> ReleaseRequest | None:
    """Describe the release of these states, by `--app` or their chart; None with neither."""
    # Only a release with `--app` prunes: it deletes the objects that have left the app's files.
    chart = next((state.chart for state in states if state.chart), None)
    if selection.app is not None:
        request = app_request(selection.app, selection.into_namespace)
        why_no_prune = "--no-prune" if selection.no_prune else ""
    elif chart:
        request = ReleaseRequest(chart.rendering.name, selection.into_namespace)
        why_no_prune = f"only --app {request.name} prunes"
    else:
        return None
    return replace(request, is_helm=chart is not None, why_no_prune=why_no_prune)


def app_request(name: str, namespace: str = "") -> ReleaseRequest:
    """Start the request for an app's release; raise InputError if the name cannot be an app's."""
    if not APP_NAME.fullmatch(name):
        raise InputError(
            f"'{name}' cannot be an app's name: use up to 63 lower-case letters, digits and dashes."
        )
    return ReleaseRequest(name, namespace)


async def with_commit(request: ReleaseRequest, states: Sequence[State]) -> ReleaseRequest:
    """Add to a request the git commit that is checked out where the states' files are."""
    file = next((state.source.file for state in states if state.source.file), "")
    return replace(request, commit=await asyncio.to_thread(commit_of, Path(file)))


async def open_release(
    request: ReleaseRequest, states: Sequence[State], targets: Targets
) -> Release:
    """Start an app's release in the cluster that its states are for; refuse several clusters."""
    in_clusters = [state for state in states if state.target_ref.provider == "k8s"]
    one_for_each = list({state.target_ref: state for state in in_clusters}.values())
    if len(one_for_each) > 1:
        raise InputError(
            f"{one_for_each[1].source.at()}an app lives in one cluster, and these are for several."
        )
    cluster = await targets.cluster(in_clusters[0].target_ref if in_clusters else TargetRef())
    return await cluster.release(request)


async def with_namespace_created(
    states: Sequence[State], targets: Targets, earlier: Sequence[Change] = ()
) -> list[State]:
    """Add the selected namespace if `--create-namespace` says so, and nothing else makes it.

    `earlier` are the writes that other apps' plans will have made by then.
    """
    selection = targets.selection
    if not selection.create_namespace:
        return list(states)
    # This is a state that creates the Namespace, or None if it exists or may not be read.
    missing = await (await targets.cluster()).missing_namespace(selection.into_namespace)
    known = [*states, *(change.state for change in earlier)]
    if missing and not declares_namespace(known, missing.body["metadata"]["name"]):
        return [missing, *states]
    return list(states)


async def with_chart_rendered(
    states: Sequence[State], targets: Targets, options: ChartOptions, earlier: Sequence[Change] = ()
) -> list[State]:
    """Replace a chart's placeholder with the states that it renders for the selected cluster.

    `earlier` are the writes that other apps' plans will have made by then.
    """
    selection = targets.selection
    if (chart := _chart_among(states, selection.app, options)) is None:
        return list(states)
    request = replace(
        app_request(chart.release_name, selection.into_namespace),
        is_helm=True,
        earlier=tuple(earlier),
    )
    rendering, objects = await (await targets.cluster()).render(request, chart)
    rendering = replace(rendering, notes=(*chart.notes, *rendering.notes))
    return _in_place_of_chart(states, chart.states(rendering, objects))


def with_chart_rendered_offline(
    states: Sequence[State], selection: Selection, options: ChartOptions
) -> list[State]:
    """Replace a chart's placeholder with the states that it renders with no cluster.

    It is rendered for the namespace of `--into-namespace`, or else of `-n`.
    """
    if not any(state.syntax is Syntax.CHART for state in states):
        return list(states)  # `--values` is no mistake here: a diff's other side may be a chart.
    chart = _chart_among(states, selection.app, options)
    assert chart
    return _in_place_of_chart(
        states, chart.offline(selection.into_namespace or selection.namespace)
    )


async def list_apps(
    targets: Targets, scope: str, *, all_kinds: bool, context: str = ""
) -> AppListing:
    """List the apps and Helm releases of one context among several, or of the selected one."""
    target = await targets.on(context).cluster()
    listing = await target.apps(scope, all_kinds=all_kinds)
    return listing._replace(apps=[replace(app, context=context) for app in listing.apps])


async def with_charts(targets: Targets, apps: Sequence[InstalledApp]) -> list[InstalledApp]:
    """Add each Helm release's chart. That reads a whole record for each, so it takes a while."""
    slots = asyncio.Semaphore(CHARTS_AT_ONCE)

    async def completed(app: InstalledApp) -> InstalledApp:
        """Read the chart's name and version, if the app is a Helm release."""
        target = await targets.on(app.context).cluster()
        async with slots:
            return replace(app, chart=await target.chart_of(app)) if app.is_helm else app

    return await asyncio.gather(*map(completed, apps))


def _chart_among(states: Sequence[State], app: str | None, options: ChartOptions) -> Chart | None:
    """Return the one chart that the states name. Raise for several, or for values without one."""
    files = [files_of(state) for state in states if state.syntax is Syntax.CHART]
    if len(files) > 1:
        names = " and ".join(each.location for each in files)
        raise InputError(f"{names} are charts, and each is a release of its own. Name one.")
    if not files:
        if options.gives_values or options.regenerate:
            raise InputError(
                "--values, --set and --regenerate are for a chart, and no path is one."
            )
        return None
    return Chart(files[0], files[0].chart_name if app is None else app_request(app).name, options)


def _in_place_of_chart(states: Sequence[State], rendered: Sequence[State]) -> list[State]:
    """Replace the state that stands for a chart with the rendered ones, which keep its warnings."""
    return [
        each
        for state in states
        for each in (
            [replace(made, warnings=(*state.warnings, *made.warnings)) for made in rendered]
            if state.syntax is Syntax.CHART
            else [state]
        )
    ]
