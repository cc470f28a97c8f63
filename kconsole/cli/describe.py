"""Defines `kconsole describe`, which exports live resources as states."""

import sys

import click

from kconsole.cli import completion, options
from kconsole.cli.command import Command
from kconsole.cli.options import Flags
from kconsole.model.errors import InputError
from kconsole.model.text import pluralize


@click.command(
    cls=Command, shared_options=(options.SHOW_SECRETS, *options.ONE_CLUSTER, *options.AWS)
)
@click.argument("types", nargs=-1, required=True, shell_complete=completion.types)
@click.option(
    "-o",
    "--output",
    "format_name",
    type=click.Choice(["sls", "yaml", "json"]),
    help="Idem's form (the default), or manifests.",
)
@click.option(
    "-A", "--all-namespaces", is_flag=True, help="All namespaces, which is the default without -n."
)
@click.option(
    "-l", "--selector", default="", metavar="SELECTOR", help="Only those with these labels."
)
@click.option(
    "--out", type=click.Path(), help="A file, or a folder to hold a file for each resource."
)
@click.option(
    "--overwrite", is_flag=True, help="Replace an existing file, or the snapshot in a folder."
)
def describe(
    flags: Flags,
    *,
    types: tuple[str, ...],
    format_name: str | None,
    all_namespaces: bool,
    selector: str,
    out: str | None,
    overwrite: bool,
) -> int:
    """Export live resources as states that can be applied again.

    A TYPE is a kubectl name (deploy, or deploy/web for one), a state type (aws.eks.addon) or a
    pattern ('k8s.*').
    """
    from kconsole.cli.printing import print_message
    from kconsole.cli.session import open_session
    from kconsole.states.snapshots import Format
    from kconsole.workspace.exporting import Export, format_of

    by_suffix = format_of(out) if out else None
    if format_name and by_suffix and by_suffix.syntax is not Format(format_name).syntax:
        raise InputError(
            f"{out} is no name for {format_name}: it would be read back as {by_suffix}."
        )
    with open_session(flags) as session:
        export = Export(
            session.workspace.targets,
            Format(format_name or by_suffix or "sls"),
            reveal=flags.show_secrets,
        )
        namespace = "" if all_namespaces else flags.namespace
        states = export.states(session.run_async(export.queries(types, namespace, selector)))
        count = session.run_async(
            export.save(states, out, overwrite=overwrite)
            if out
            else export.write(states, sys.stdout.write)
        )
    for warning in dict.fromkeys(export.server_warnings):  # Each only once.
        print_message(f"The server warns: {warning}")
    for note in export.notes():
        print_message(note)
    for problem in export.problems:
        print_message(f"Not exported: {problem}")
    if not count and not export.problems:
        labelled = f" with the labels {selector}" if selector else ""
        print_message(
            f"Nothing to export{labelled}. Objects that a controller makes, such as a workload's "
            "pods, are left out."
        )
    elif out:
        print_message(f"Wrote {pluralize(count, 'resource')} to {out}.")
    return 1 if export.problems else 0
