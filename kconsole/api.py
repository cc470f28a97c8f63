"""Offers the commands as Python functions, with the same results as their JSON."""

import os
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import Any, Literal

from kconsole.display import plans, runs
from kconsole.display.lines import text_of
from kconsole.display.results import as_json
from kconsole.engine.guard import Approvals
from kconsole.engine.ordering import as_absent
from kconsole.model.errors import InputError, TargetError
from kconsole.model.plan import Plan
from kconsole.model.result import Result
from kconsole.model.selection import Selection
from kconsole.model.state import State
from kconsole.states import loading
from kconsole.states.snapshots import Format
from kconsole.workspace.exporting import Export
from kconsole.workspace.workspace import Workspace

PathLike = str | os.PathLike[str]
Results = dict[str, dict[str, Any]]


class Planned:
    """What `plan` returns and `run` takes. As a string, it is the plan for people to read."""

    def __init__(self, workspace: Workspace, plan: Plan, *, reveal: bool) -> None:
        self._workspace = workspace
        self._plan = plan
        self._reveal = reveal

    @property
    def results(self) -> Results:
        """Return the results that `kconsole plan -o json` prints."""
        return as_json(
            [Result.planned(change) for change in self._plan.changes], reveal=self._reveal
        )

    def __str__(self) -> str:
        lines = map(text_of, plans.plan_lines(self._plan, reveal=self._reveal))
        return "\n".join([*lines, plans.summary(self._plan)])


def load(*paths: PathLike, params: PathLike | Sequence[PathLike] = ()) -> list[State]:
    """Load the states in files and folders. They are only for passing to `plan`."""
    return loading.load_nonempty(_as_strings(paths), _as_strings(params))


async def plan(
    states: Sequence[State],
    *,
    absent: bool = False,
    into_namespace: str = "",
    strict: bool = False,
    kubeconfig: PathLike = "",
    context: str = "",
    namespace: str = "",
    profile: str = "",
    region: str = "",
    trust_kubeconfig: PathLike | Sequence[PathLike] = (),
    show_secrets: bool = False,
) -> Planned:
    """Plan what the states would change, or with `absent` their deletion. Write nothing."""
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
        )
    )
    try:
        states = workspace.as_selected(states)
        engine_plan = await workspace.plan(as_absent(states) if absent else states, "Python")
        return Planned(workspace, engine_plan, reveal=show_secrets)
    finally:
        await workspace.close()


async def run(
    plan: Planned,
    *,
    wait: bool = True,
    timeout: float | None = None,  # noqa: ASYNC109 - released; it bounds each wait, not the call
    force_conflicts: bool = False,
    replace: bool = False,
    confirm_replace: Sequence[str] = (),
    confirm_context: Sequence[str] = (),
    progress: Callable[[str], object] | None = None,
) -> Results:
    """Run a plan and wait. A plan with an error, or without a consent, raises instead."""
    approvals = Approvals(
        force=force_conflicts,
        replace=replace,
        names=frozenset(_as_strings(confirm_replace)),
        contexts=frozenset(_as_strings(confirm_context)),
    )
    running = plan._workspace.run(plan._plan, approvals, wait=wait, timeout=timeout)
    try:
        async with aclosing(running.events()) as events:
            async for event in events:
                if progress:
                    progress(text_of(runs.event_line(event.change, event, bar=False)))
    finally:
        await plan._workspace.close()
    return as_json(running.results, reveal=plan._reveal)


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


def _as_strings(given: PathLike | Sequence[PathLike]) -> tuple[str, ...]:
    """Turn one value or several into a tuple; a lone string is not split into its letters."""
    values = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(os.fspath(each) for each in values)
