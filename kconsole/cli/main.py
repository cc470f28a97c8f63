"""Assembles the commands, and turns their errors into messages and exit codes."""

import gc
import os
import sys

import click

from kconsole import __version__, log
from kconsole.cli.answers import capacity, reach, rights, who_can
from kconsole.cli.apply import apply, delete, plan
from kconsole.cli.apps import apps
from kconsole.cli.changes import changes, record
from kconsole.cli.console import console
from kconsole.cli.describe import describe
from kconsole.cli.diff import diff
from kconsole.cli.env import env
from kconsole.cli.history import history, undo
from kconsole.cli.problems import problems
from kconsole.cli.rollback import rollback
from kconsole.cli.sandbox import sandbox
from kconsole.cli.streams import open_standard_streams
from kconsole.cli.writing import record_if_meant_to_write
from kconsole.model.crash import crash_report
from kconsole.model.errors import InputError, KconsoleError
from kconsole.model.text import escape_controls

_HINTS_FOR_KUBECTL_OPTIONS = {
    "--dry-run": "To see what would change, use 'kconsole plan', or --test.",
    **dict.fromkeys(
        ("-y", "--yes"), "Options follow the command, as in: kconsole apply app/ --yes"
    ),
    "-f": "Paths need no option, as in: kconsole apply app/. A chart's values take --values.",
}


class _ConsoleByDefault(click.Group):
    """A group that gives its arguments to `console` when they start with no command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse a command line, with `console` put first unless it starts with a command."""
        first_words = (*self.commands, "-h", "--help", "--version")
        is_completing = ctx.resilient_parsing
        if not is_completing and (not args or args[0] not in first_words):
            args = ["console", *args]
        return super().parse_args(ctx, args)


@click.group(cls=_ConsoleByDefault, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="kconsole %(version)s")
def kconsole() -> None:
    """Browse, edit, preview and apply Kubernetes and EKS resources.

    With no command, opens the console: kconsole [PATH...] [OPTIONS].
    Options follow the command, as in: kconsole apply app/ -n shop --yes
    """


for _command in (
    console,
    plan,
    apply,
    delete,
    describe,
    diff,
    env,
    problems,
    changes,
    record,
    who_can,
    rights,
    reach,
    capacity,
    apps,
    history,
    undo,
    rollback,
    sandbox,
):
    kconsole.add_command(_command)


def main() -> None:
    """Run the command line and exit. Report a crash without its message, which may hold secrets."""
    # Kubernetes objects are large trees without cycles, so frequent garbage collection is wasted.
    # A page of 500 pods must stay below the threshold, or each page is walked just to be freed.
    gc.set_threshold(500_000, 20, 100)
    output = open_standard_streams()
    # A shell sets this variable to ask for completions, or for the script that installs them.
    if instruction := os.environ.get("_KCONSOLE_COMPLETE"):
        from kconsole.cli import shells

        if instruction.endswith("_complete"):
            shells.limit_time_and_drop_errors()
        code = shells.answer_shell(kconsole, instruction)
        gc.freeze()  # Spares the last collection at exit.
        sys.exit(code)
    try:
        code = execute(sys.argv[1:])
    except (Exception, BaseExceptionGroup) as error:  # noqa: BLE001 - Python's report quotes messages
        click.echo(crash_report(error), err=True)
        code = 1
    sys.stdout.flush()
    # A reader that leaves early, as `head` does, has all that it wanted.
    if output.error and not isinstance(output.error, BrokenPipeError):
        has_succeeded = code in (0, 3)  # 3 is an answer, such as "changes are pending".
        ended = "ran to its end, but" if has_succeeded else "did not succeed, and"
        click.echo(f"The command {ended} its output was lost: {output.error.strerror}.", err=True)
        code = 1 if has_succeeded else code
    gc.freeze()  # Spares the last collection at exit.
    sys.exit(code)


def complete_for_kubectl() -> None:
    """Be `kubectl_complete-kconsole`, which kubectl runs for Tab after `kubectl kconsole`."""
    from kconsole.cli import shells

    gc.disable()  # The process is too brief to need garbage collection.
    shells.limit_time_and_drop_errors()
    shells.answer_kubectl(kconsole, sys.argv[1:])
    gc.freeze()  # Spares the last collection at exit.


def execute(arguments: list[str]) -> int:
    """Run a command and return its exit code. Print an expected error, and raise any other.

    The code is 2 for bad input, 1 for any other failure, and 130 after Ctrl+C.
    """
    try:
        with log.logging_to(log.stderr_handler()):
            code: int = kconsole.main(arguments, prog_name="kconsole", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        if isinstance(error, click.UsageError):
            record_if_meant_to_write(error, arguments)
        if hint := _HINTS_FOR_KUBECTL_OPTIONS.get(getattr(error, "option_name", "")):
            click.echo(hint, err=True)
        return error.exit_code
    except KconsoleError as error:
        click.echo(escape_controls(str(error)), err=True)
        return 2 if isinstance(error, InputError) else 1
    except (KeyboardInterrupt, click.Abort):
        click.echo("Interrupted.", err=True)
        return 130
    return code
