"""Offers the commands as Python functions, with the same results as their JSON."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any, Literal

from kconsole.display import plans, runs
from kconsole.display.lines import text_of
from kconsole.display.results import as_json
from kconsole.engine.digest import check_expected
from kconsole.model.chart import ChartOptions, values_files
from kconsole.model.consent import approvals_from
from kconsole.model.errors import InputError, TargetError
from kconsole.model.plan import Plan, Review
from kconsole.model.result import Result
from kconsole.model.selection import Selection
from kconsole.model.state import State
from kconsole.states import loading
from kconsole.states.chart_sources import ChartSources
from kconsole.states.snapshots import Format
from kconsole.workspace.attempts import attempt, note_plan
from kconsole.workspace.exporting import Export
from kconsole.workspace.workspace import Workspace

PathLike = str | os.PathLike[str]
_Params = PathLike | Mapping[str, Any]
Results = dict[str, dict[str, Any]]


class Planned:
    """What `plan` returns and `run` takes. As a string, it is the plan for people to read."""

    def __init__(self, workspace: Workspace, plan: Plan, review: Review, *, reveal: bool) -> None:
        self._review = review
        self._workspace = workspace
        self._plan = plan
        self._reveal = reveal

    @property
    def results(self) -> Results:
        """Return the results that `kconsole plan -o json` prints."""
        results = [Result.planned(change) for change in self._plan.changes]
        return as_json(results, self._review, reveal=self._reveal)

    @property
    def has_changes(self) -> bool:
        """Tell whether running it would write anything."""
        return bool(self._plan.pending)

    @property
    def digest(self) -> str:
        """Return the plan's fingerprint, by which `expect` and `--expect` run only this plan."""
        return self._review.digest

    @property
    def consents(self) -> list[str]:
        """Return the options, such as `--replace`, by which the user must still accept risks."""
        return self._review.options

    def __str__(self) -> str:
        lines = map(text_of, plans.plan_lines(self._plan, reveal=self._reveal))
        return "\n".join([*lines, plans.summary(self._plan)])


def load(
    *sources: PathLike | Mapping[str, Any] | list[Mapping[str, Any]],
    text: str | None = None,
    params: _Params | Sequence[_Params] = (),
    chart_version: str = "",
    repo: str = "",
    plain_http: bool = False,
) -> list[State]:
    """Load the states in files, folders, manifests as dicts, and a text, for passing to `plan`.

    A positional string is always a path, or a chart to pull.
    """
    paths, texts = [], {}
    listed = (each for given in sources for each in (given if isinstance(given, list) else [given]))
    for number, source in enumerate(listed, 1):
        if isinstance(source, Mapping):
            texts[f"<dict {number}>"] = _as_json(source, f"<dict {number}>")
        elif isinstance(source, str | os.PathLike):
            paths.append(os.fspath(source))
        else:
            raise InputError(f"load takes paths and dicts, not a {type(source).__name__}.")
    if text is not None:
        texts["<text>"] = text.removeprefix("\ufeff")
    given = [params] if isinstance(params, str | os.PathLike | Mapping) else params
    parameters = [
        json.loads(_as_json(each, "params")) if isinstance(each, Mapping) else os.fspath(each)
        for each in given
    ]
    charts = ChartSources(
        ChartOptions(chart_version=chart_version, repo=repo, plain_http=plain_http)
    )
    charts.check_options(paths)
    states = loading.load(paths, parameters, texts=texts, charts=charts)
    return loading.nonempty(states, [*paths, *texts])


async def plan(
    states: Sequence[State],
    *,
    absent: bool = False,
    into_namespace: str = "",
    strict: bool = False,
    app: str | None = None,
    prune: bool = True,
    adopt: bool = False,
    values: PathLike | Sequence[PathLike] = (),
    set: str | Sequence[str] = (),
    set_string: str | Sequence[str] = (),
    set_file: str | Sequence[str] = (),
    reuse_values: bool = False,
    reset_values: bool = False,
    regenerate: str | Sequence[str] = (),
    create_namespace: bool = False,
    skip_crds: bool = False,
    allow_lookup: bool = False,
    kubeconfig: PathLike = "",
    context: str = "",
    namespace: str = "",
    profile: str = "",
    region: str = "",
    trust_kubeconfig: PathLike | Sequence[PathLike] = (),
    show_secrets: bool = False,
) -> Planned:
    """Plan what the states would change, or with `absent` their deletion. Write nothing.

    The other arguments are the options of `kconsole plan`.
    """
    trusted = _as_strings(trust_kubeconfig)
    workspace = Workspace(
        Selection(
            os.fspath(kubeconfig),
            context,
            namespace,
            profile,
            region,
            trusted=trusted,
            into_namespace=into_namespace,
            strict=strict,
            app=app,
            no_prune=not prune,
            adopt=adopt,
            create_namespace=create_namespace,
        ),
        chart_options=ChartOptions(
            values_files(_as_strings(values)),
            _as_strings(set),
            _as_strings(set_string),
            _as_strings(set_file),
            reuse_values=reuse_values,
            reset_values=reset_values,
            skip_crds=skip_crds,
            allow_lookup=allow_lookup,
            regenerate=_as_strings(regenerate),
        ),
    )
    try:
        make_plan = workspace.plan_delete if absent else workspace.plan_files
        rendered = await workspace.as_selected(states)  # Renders charts, and applies the options.
        engine_plan = await make_plan(rendered, title="Python")
        review = await workspace.review(engine_plan)
        return Planned(workspace, engine_plan, review, reveal=show_secrets)
    finally:
        await workspace.close()


async def run(
    plan: Planned,
    *,
    wait: bool = True,
    timeout: float | None = None,  # noqa: ASYNC109 - released; it bounds each wait, not the call
    settle: float | None = None,
    force_conflicts: bool = False,
    replace: bool = False,
    confirm: Sequence[str] = (),
    confirm_replace: Sequence[str] = (),
    confirm_delete: Sequence[str] = (),
    confirm_upgrade: Sequence[str] = (),
    confirm_rollback: Sequence[str] = (),
    confirm_context: Sequence[str] = (),
    expect: str | None = None,
    undo_on_failure: bool = False,
    progress: Callable[[str], object] | None = None,
) -> Results:
    """Run a plan and wait until all is ready; return the results, as `-o json` prints them.

    The arguments are `kconsole apply`'s options. A plan raises instead if it has an error, or a
    risk that no argument accepts. Even then, the history records the attempt and where it would
    have written.
    """
    workspace = plan._workspace
    with attempt(workspace.history, plan._plan.title, workspace.targets.selection):
        note_plan(workspace.history, plan._plan)
        approvals = approvals_from(
            force_conflicts=force_conflicts,
            replace=replace,
            confirm=_as_strings(confirm),
            confirm_replace=_as_strings(confirm_replace),
            confirm_delete=_as_strings(confirm_delete),
            confirm_upgrade=_as_strings(confirm_upgrade),
            confirm_rollback=_as_strings(confirm_rollback),
            confirm_context=_as_strings(confirm_context),
        )
        check_expected(plan.digest, expect)
        running = workspace.run(
            plan._plan,
            approvals,
            wait=wait,
            timeout=timeout,
            settle=settle,
            undo_on_failure=undo_on_failure,
        )
        try:
            async with aclosing(running.events()) as events:
                async for event in events:
                    if progress:
                        progress(text_of(runs.event_line(event.change, event, bar=False)))
        finally:
            await workspace.close()
    review = Review(plan.digest, consents={}, notes=running.plan.note_texts)
    return as_json(running.results, review, reveal=plan._reveal)


async def describe(
    *types: str,
    output: Literal["sls", "yaml", "json"] = "sls",
    selector: str = "",
    kubeconfig: PathLike = "",
    context: str = "",
    namespace: str = "",
    profile: str = "",
    region: str = "",
    show_secrets: bool = False,
) -> str:
    """Export live resources as text that can be applied again. Raise if a type cannot be read."""
    if output not in list(Format):
        raise InputError(f"The output is one of {', '.join(Format)}, not '{output}'.")
    workspace = Workspace(Selection(os.fspath(kubeconfig), context, namespace, profile, region))
    export = Export(workspace.targets, Format(output), reveal=show_secrets)
    pieces: list[str] = []
    try:
        await export.write(
            export.states(await export.queries(types, namespace, selector)), pieces.append
        )
    finally:
        await workspace.close()
    if export.problems:
        raise TargetError("\n".join(export.problems))
    return "".join(pieces)


def _as_json(value: Mapping[str, Any], name: str) -> str:
    """Write a dict as JSON, so that it is checked, and copied, just as a file's content is."""
    try:
        return json.dumps(dict(value), indent=1, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{name}: {error}") from error


def _as_strings(given: PathLike | Sequence[PathLike]) -> tuple[str, ...]:
    """Turn one value or several into a tuple; a lone string is not split into its letters."""
    values = [given] if isinstance(given, str | os.PathLike | Mapping) else list(given)
    for wrong in (each for each in values if not isinstance(each, str | os.PathLike)):
        raise InputError(
            f"Expected a text or a path, or a list of them, not a {type(wrong).__name__}."
        )
    return tuple(os.fspath(each) for each in values)
