"""Defines `kconsole history` and `undo`, which list and reverse past runs."""

import click

from kconsole.cli import completion, options
from kconsole.cli.command import Command, warn_of_no_effect
from kconsole.cli.options import Flags
from kconsole.cli.writing import WritingCommand


@click.command(
    cls=Command, shared_options=(options.TEXT_OR_JSON, options.SHOW_SECRETS, *options.ONE_CLUSTER)
)
@click.option(
    "--app",
    metavar="NAME",
    help="List this app's revisions, from the cluster.",
    shell_complete=completion.apps,
)
@click.option(
    "--revision", type=click.IntRange(1), metavar="N", help="With --app, show this revision."
)
@click.option(
    "--show",
    type=click.Choice(["values", "notes", "objects", "diff"]),
    help="With --app, print only this part of a revision; by default, of the latest.",
)
@click.option(
    "--against",
    type=click.IntRange(1),
    metavar="N",
    help="With --app, compare with this revision, and not with the one before.",
)
def history(flags: Flags, revision: int | None, show: str | None, against: int | None) -> int:
    """List this machine's past runs, or an app's revisions, the latest first.

    --context and -n narrow the list of runs. Only with --app is a cluster asked.
    """
    from kconsole.cli.app_history import print_revision, print_revisions
    from kconsole.cli.printing import print_json, print_lines
    from kconsole.cli.session import open_session
    from kconsole.display.history import history_json, history_lines
    from kconsole.workspace.app_revisions import revisions_of
    from kconsole.workspace.undo_choice import may_concern

    is_one_revision = bool(revision or show or against)
    if is_one_revision and flags.app is None:
        raise click.UsageError("--revision, --show and --against need --app NAME.")
    if flags.output == "json" and (show or against):
        raise click.UsageError("--show and --against print text. With -o json, give --revision N.")
    with open_session(flags) as session:
        if flags.app is not None:
            revisions = session.run_async(revisions_of(session.workspace.targets, flags.app))
            if is_one_revision:
                print_revision(flags, revisions, revision, show, against)
            else:
                print_revisions(flags, revisions)
            return 0
        for_an_app = (options.KUBECONFIG, *options.REQUESTS, options.SHOW_SECRETS)
        warn_of_no_effect(for_an_app, "history without --app")
        all_runs = session.workspace.history.runs()
        runs = [run for run in all_runs if may_concern(run, flags.context, flags.namespace)]
    if flags.output == "json":
        print_json(history_json(runs))
    else:
        print_lines(history_lines(runs))
    return 0


@click.command(
    cls=WritingCommand,
    shared_options=(
        *options.OF_EVERY_WRITER,
        *options.EKS_CONSENTS,
        options.SETTLE,
        options.TRUST_KUBECONFIG,
        *options.ONE_CLUSTER,
        *options.AWS,
    ),
)
@click.argument("run_id", metavar="[RUN]", default="", shell_complete=completion.run_ids)
def undo(flags: Flags, run_id: str) -> int:
    """Plan and run the reverse of a run: by default, the last on this target and in -n."""
    from kconsole.cli.flow import preview_or_run
    from kconsole.cli.session import open_session

    with open_session(flags) as session:
        plan = session.plan(lambda: session.workspace.plan_undo(run_id, namespace=flags.namespace))
        return preview_or_run(session, plan)
