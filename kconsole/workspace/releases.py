"""Decides what release some states are, and renders a chart for the cluster that it goes to."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kconsole.model.errors import InputError
from kconsole.model.release import (
    AppListing,
    ChartTarget,
    HasApps,
    HasReleases,
    Release,
    ReleaseRequest,
)
from kconsole.model.selection import Selection
from kconsole.model.state import State, Syntax, TargetRef
from kconsole.states.chart_files import chart_name
from kconsole.states.charts import Chart
from kconsole.workspace.targets import Targets

_APP_NAME = re.compile(
    r"(?=.{1,63}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*"
)


def request_for(states: Sequence[State], selection: Selection) -> ReleaseRequest | None:
    """Describe the release that states from files are; None if they are of no app and no chart."""
    if selection.app is not None:
        return _app_request(selection)
    name = next((state.chart.release_name for state in states if state.chart), None)
    return ReleaseRequest(name, selection.into_namespace, is_app=False) if name else None


async def open_release(
    request: ReleaseRequest, states: Sequence[State], targets: Targets
) -> Release:
    """Read an app's inventory in the one cluster that its states name. Their targets are pinned."""
    in_clusters = [
        s for s in states if s.target_ref.provider == "k8s" and (request.is_app or s.chart)
    ]
    one_for_each = list({state.target_ref: state for state in in_clusters}.values())
    if len(one_for_each) > 1:
        raise InputError(
            f"{one_for_each[1].source.at()}an app lives in one cluster, and these are for several."
        )
    target = await targets.open(in_clusters[0].target_ref if in_clusters else TargetRef())
    assert isinstance(target, HasReleases)
    return await target.release(request)


async def with_chart_rendered(states: Sequence[State], targets: Targets) -> list[State]:
    """Put in place of a chart the states that it makes for the selected cluster."""
    selection = targets.selection
    if (chart := _chart_among(states, selection)) is None:
        return list(states)
    target = await targets.open()
    assert isinstance(target, HasReleases)
    chart = replace(chart, selection=replace(selection, context=target.label))
    request = ReleaseRequest(
        chart.release_name, selection.into_namespace, selection.app is not None
    )
    facts = await target.chart_target(request)
    rendered = await asyncio.to_thread(chart.render, facts)
    if not (request.is_app or facts.is_upgrade) and await target.runs_any_of(rendered):
        rendered = await asyncio.to_thread(chart.render, replace(facts, is_upgrade=True))
    return _in_place_of_chart(states, rendered)


def with_chart_rendered_offline(states: Sequence[State], selection: Selection) -> list[State]:
    """Do the same with no cluster, and so with Helm's own idea of its version and APIs."""
    if not any(state.syntax is Syntax.CHART for state in states):
        return list(states)  # The values may be for the other side of a comparison.
    chart = _chart_among(states, replace(selection, context=""))
    assert chart
    namespace = selection.into_namespace or selection.namespace
    return _in_place_of_chart(states, chart.render(ChartTarget(namespace)))


async def list_apps(targets: Targets, scope: str, *, all_kinds: bool) -> AppListing:
    """List the selected cluster's apps and Helm releases."""
    target = await targets.open()
    assert isinstance(target, HasApps)
    return await target.apps(scope, all_kinds=all_kinds)


def _app_request(selection: Selection) -> ReleaseRequest:
    name = selection.app or ""
    if not _APP_NAME.fullmatch(name):
        raise InputError(
            f"'{name}' cannot be an app's name: use up to 63 lower-case letters, digits and dashes."
        )
    return ReleaseRequest(name, selection.into_namespace, prune=not selection.no_prune)


def _chart_among(states: Sequence[State], selection: Selection) -> Chart | None:
    """Return the one chart that the states name. Raise for several, or for values without one."""
    files = [Path(state.source.file) for state in states if state.syntax is Syntax.CHART]
    if len(files) > 1:
        folders = " and ".join(str(file.parent) for file in files)
        raise InputError(f"{folders} are charts, and each is a release of its own. Name one.")
    if not files:
        if selection.values or selection.set_values or selection.set_strings or selection.set_files:
            raise InputError("--values and --set are for a chart, and no path is a chart's folder.")
        return None
    name = chart_name(files[0]) if selection.app is None else _app_request(selection).name
    return Chart(files[0], name, selection)


def _in_place_of_chart(states: Sequence[State], rendered: Sequence[State]) -> list[State]:
    return [
        each
        for state in states
        for each in (
            [replace(made, warnings=(*state.warnings, *made.warnings)) for made in rendered]
            if state.syntax is Syntax.CHART
            else [state]
        )
    ]
