"""Defines `kconsole env`, which lists, sets and removes a container's environment variables."""

from typing import TYPE_CHECKING

import click

from kconsole.cli import completion, options
from kconsole.cli.command import warn_of_no_effect
from kconsole.cli.options import Flags
from kconsole.cli.writing import WritingCommand
from kconsole.model.errors import InputError, StateError

if TYPE_CHECKING:
    from kconsole.cli.session import Session


@click.command(
    cls=WritingCommand,
    shared_options=(*options.OF_EVERY_WRITER, options.SETTLE, *options.ONE_CLUSTER),
    ignored_options=options.EKS_CONSENTS,
)
@click.argument("workload", metavar="KIND/NAME", shell_complete=completion.workloads_with_variables)
@click.argument("changes", nargs=-1, metavar="[KEY=VALUE]... [KEY-]...")
@click.option(
    "-c", "--container", default="", metavar="NAME", help="The container; by default the first."
)
def env(flags: Flags, workload: str, changes: tuple[str, ...], container: str) -> int:
    """Set or remove a workload's variables; with neither, list them."""
    from kconsole.cli.flow import preview_or_run
    from kconsole.cli.session import open_session
    from kconsole.model.state import State, Syntax

    kind, _, name = workload.partition("/")
    if not kind or not name:
        raise InputError(f"'{workload}' is not KIND/NAME, as in deploy/web.")
    to_set, to_remove = _parse_changes(changes)
    with open_session(flags) as session:
        if not changes:
            for_writes = (*options.WRITING, *options.CONSENTS, options.SETTLE, options.FULL)
            warn_of_no_effect(for_writes, "env with nothing to set")
            return _print_variables(session, kind, name, container)
        selector = {"kind": kind, "name": name, "container": container}
        # A state declares what should be so. One sets variables, and one with present=False removes
        # others. Syntax.ENV says that its body lists variables, and is no manifest.
        states = [
            State(
                "k8s.env",
                {**selector, "env_vars": variables},
                Syntax.ENV,
                present=present,
                id=workload,
                name=name,
            )
            for present, variables in ((True, to_set), (False, to_remove))
            if variables
        ]
        plan = session.plan(lambda: session.workspace.plan(states, f"env {workload}"))
        # `before` is None if the workload does not exist. Planning accepts the removal of variables
        # from a missing workload, but on the command line the name is likely a typo.
        if missing := [c for c in plan.changes if not c.error and c.before is None]:
            raise StateError(f"{missing[0].state} does not exist")
        return preview_or_run(session, plan)


def _parse_changes(changes: tuple[str, ...]) -> tuple[dict[str, str], dict[str, str]]:
    """Split KEY=VALUE and KEY- arguments into the variables to set and those to remove."""
    to_set, to_remove = {}, {}
    for change in changes:
        key, equals, value = change.partition("=")
        if key and equals:
            to_set[key] = value
        elif len(key) > 1 and key.endswith("-"):
            to_remove[key[:-1]] = ""
        else:
            raise InputError(f"'{key}' is neither KEY=VALUE nor KEY-.")
    if both := to_set.keys() & to_remove.keys():
        raise InputError(f"{min(both)} is both set and removed.")
    return to_set, to_remove


def _print_variables(session: "Session", kind: str, name: str, container: str) -> int:
    """Print the variables of the named container, or of the first. Return the exit code."""
    from kconsole.cli.printing import print_json, print_lines
    from kconsole.display.lines import line
    from kconsole.workspace.editing import variables_of

    by_container = session.run_async(
        variables_of(session.workspace.targets, kind, name, reveal=session.flags.show_secrets)
    )
    if container and container not in by_container:
        raise StateError(
            f"{kind}/{name} has no container '{container}'. It has: {', '.join(by_container)}."
        )
    variables = by_container[container or next(iter(by_container))]
    if session.flags.output == "json":
        print_json(variables)
    else:
        print_lines(
            line(f"{key}=" + value.replace("\n", "\\n")) for key, value in variables.items()
        )
    return 0
