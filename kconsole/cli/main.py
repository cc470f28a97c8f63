"""The command line. Its modules import little at the top, so that --help is quick."""

import gc
import os
import sys

import click

from kconsole import __version__
from kconsole.cli.apply import apply, delete, plan
from kconsole.cli.console import console
from kconsole.cli.describe import describe
from kconsole.cli.diff import diff
from kconsole.cli.env import env
from kconsole.cli.history import history, undo
from kconsole.cli.sandbox import sandbox
from kconsole.model.errors import InputError, KconsoleError
from kconsole.model.text import escape_controls

_HABITS = {
    "--dry-run": "To see what would change, use 'kconsole plan', or --test.",
    "-f": "Paths need no option, as in: kconsole apply app/",
}


class _Commands(click.Group):
    """With no command, the arguments are the console's."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = (*self.commands, "-h", "--help", "--version")
        if not ctx.resilient_parsing and (not args or args[0] not in own):
            args = ["console", *args]
        return super().parse_args(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="kconsole %(version)s")
def kconsole() -> None:
    """Browse, edit, preview and apply Kubernetes and EKS resources.

    With no command, opens the console: kconsole [PATH...] [OPTIONS].
    Options follow the command, as in: kconsole apply app/ -n shop --yes
    """


for _command in (console, plan, apply, delete, describe, diff, env, history, undo, sandbox):
    kconsole.add_command(_command)


def main() -> None:
    # Bodies are large trees without cycles; collecting as often as the default does is wasted.
    gc.set_threshold(100_000, 20, 100)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    code = execute(sys.argv[1:])
    gc.freeze()  # Spares the last collection at exit.
    sys.exit(code)


def execute(arguments: list[str]) -> int:
    """Run a command, and return its exit code."""
    try:
        code: int = kconsole.main(arguments, prog_name="kconsole", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        if habit := _HABITS.get(getattr(error, "option_name", "")):
            click.echo(habit, err=True)
        return error.exit_code
    except KconsoleError as error:
        click.echo(escape_controls(str(error)), err=True)
        return 2 if isinstance(error, InputError) else 1
    except (KeyboardInterrupt, click.Abort):
        click.echo("Interrupted.", err=True)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return code
