"""kconsole describe: live resources as states."""

import sys
from typing import Any

import click

from kconsole.cli import options
from kconsole.model.errors import InputError
from kconsole.model.text import pluralize


@click.command()
@click.argument("types", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    "form",
    type=click.Choice(["sls", "yaml", "json"]),
    help="Idem's form (the default), or manifests.",
)
@options.flag("-A", "--all-namespaces", help="All namespaces, which is the default without -n.")
@click.option(
    "-l", "--selector", default="", metavar="SELECTOR", help="Only those with these labels."
)
@click.option(
    "--out", type=click.Path(), help="A file, or a folder to hold a file for each resource."
)
@options.flag("--overwrite", help="Replace existing files.")
@options.common
def describe(
    types: tuple[str, ...],
    form: str | None,
    all_namespaces: bool,
    selector: str,
    out: str | None,
    overwrite: bool,
    **flags: Any,
) -> int:
    """Export live resources as states that can be applied again.

    A TYPE is a kubectl name (deploy, or deploy/web for one), a state type (aws.eks.addon) or a
    pattern ('k8s.*').
    """
    from kconsole.cli.session import say, session
    from kconsole.states.snapshots import Format
    from kconsole.workspace.exporting import Export, format_of

    implied = format_of(out) if out else None
    if form and implied and implied.syntax is not Format(form).syntax:
        raise InputError(f"{out} is no name for {form}: it would be read back as {implied}.")
    with session(options.Flags(**flags)) as here:
        export = Export(
            here.workspace.targets, Format(form or implied or "sls"), here.flags.show_secrets
        )
        scope = "" if all_namespaces else here.flags.namespace
        states = export.states(here.do(export.queries(types, scope, selector)))
        found = here.do(
            export.save(states, out, overwrite=overwrite)
            if out
            else export.write(states, sys.stdout.write)
        )
    for problem in export.problems:
        say(f"Not exported: {problem}")
    if not found and not export.problems:
        say(
            "Nothing to export. Objects that a controller makes, such as a workload's "
            "pods, are left out."
        )
    elif out:
        say(f"Wrote {pluralize(found, 'resource')} to {out}.")
    return 1 if export.problems else 0
