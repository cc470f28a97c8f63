"""kconsole env: a container's variables."""

from typing import TYPE_CHECKING, Any

import click

from kconsole.cli import options
from kconsole.model.errors import InputError, StateError

if TYPE_CHECKING:
    from kconsole.cli.session import Session


@click.command()
@click.argument("workload", metavar="KIND/NAME")
@click.argument("changes", nargs=-1, metavar="[KEY=VALUE]... [KEY-]...")
@click.option(
    "-c", "--container", default="", metavar="NAME", help="The container; by default the first."
)
@options.writer
@options.common
def env(workload: str, changes: tuple[str, ...], container: str, **flags: Any) -> int:
    """Set or remove a workload's variables; with neither, list them."""
    from kconsole.cli.flow import carry_out
    from kconsole.cli.session import session
    from kconsole.model.state import State, Syntax

    kind, _, name = workload.partition("/")
    if not kind or not name:
        raise InputError(f"'{workload}' is not KIND/NAME, as in deploy/web.")
    setting, removing = _parse(changes)
    with session(options.Flags(**flags)) as here:
        if not changes:
            return _list(here, kind, name, container)
        about = {"kind": kind, "name": name, "container": container}
        states = [
            State("k8s.env", {**about, "env_vars": variables}, Syntax.ENV, present, workload, name)
            for present, variables in ((True, setting), (False, removing))
            if variables
        ]
        plan = here.plan(lambda: here.workspace.plan(states, f"env {workload}"))
        # An absent state is content with a missing object; a person has more likely mistyped.
        if missing := [c for c in plan.changes if not c.error and c.before is None]:
            raise StateError(f"{missing[0].state} does not exist")
        return carry_out(here, plan)


def _parse(changes: tuple[str, ...]) -> tuple[dict[str, str], dict[str, str]]:
    setting, removing = {}, {}
    for change in changes:
        key, equals, value = change.partition("=")
        if key and equals:
            setting[key] = value
        elif len(key) > 1 and key.endswith("-"):
            removing[key[:-1]] = ""
        else:
            raise InputError(f"'{key}' is neither KEY=VALUE nor KEY-.")
    if both := setting.keys() & removing.keys():
        raise InputError(f"{min(both)} is both set and removed.")
    return setting, removing


def _list(here: "Session", kind: str, name: str, container: str) -> int:
    from kconsole.cli.printing import print_json, print_lines
    from kconsole.display.lines import line
    from kconsole.workspace.editing import variables_of

    by_container = here.do(
        variables_of(here.workspace.targets, kind, name, here.flags.show_secrets)
    )
    if container and container not in by_container:
        raise StateError(
            f"{kind}/{name} has no container '{container}'. It has: {', '.join(by_container)}."
        )
    variables = by_container[container or next(iter(by_container))]
    if here.flags.output == "json":
        print_json(variables)
    else:
        print_lines(
            line(f"{key}=" + value.replace("\n", "\\n")) for key, value in variables.items()
        )
    return 0
