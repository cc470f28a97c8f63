"""Defines `kconsole rollback`, which takes a workload or an app back to an earlier revision."""

import click

from kconsole.cli import completion, options
from kconsole.cli.command import warn_of_no_effect
from kconsole.cli.options import Flags
from kconsole.cli.writing import WritingCommand


@click.command(
    cls=WritingCommand,
    shared_options=(
        options.NO_PRUNE,
        *options.OF_EVERY_WRITER,
        options.SETTLE,
        *options.ONE_CLUSTER,
        *options.AWS,
    ),
    ignored_options=options.EKS_CONSENTS,
)
@click.argument(
    "workload",
    metavar="[KIND/NAME]",
    default="",
    shell_complete=completion.workloads_with_revisions,
)
@click.option(
    "--app",
    metavar="NAME",
    help="Roll back this app or Helm release.",
    shell_complete=completion.apps,
)
@click.option(
    "--to-revision",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="By default, the last one before this that ended well or, of a workload, still serves.",
)
def rollback(flags: Flags, workload: str, to_revision: int) -> int:
    """Roll back a Deployment, StatefulSet or DaemonSet, or an app, whoever changed it."""
    from kconsole.cli.flow import preview_or_run
    from kconsole.cli.session import open_session
    from kconsole.workspace.locating import locate
    from kconsole.workspace.rollback import plan_rollback

    if bool(workload) == (flags.app is not None):
        raise click.UsageError("Give either KIND/NAME or --app NAME.")
    with open_session(flags) as session:
        if (app := flags.app) is not None:
            plan = session.plan(
                lambda: session.workspace.plan_app_rollback(app, number=to_revision)
            )
            return preview_or_run(session, plan)
        warn_of_no_effect((options.NO_PRUNE, *options.AWS), "rollback without --app")
        address = session.run_async(locate(session.workspace.targets, workload))
        plan = session.plan(lambda: plan_rollback(session.workspace, address, to_revision or None))
        return preview_or_run(session, plan)
