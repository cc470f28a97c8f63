"""Options that several commands share, and what they amount to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from kconsole.model.selection import Selection

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Flags(Selection):
    """Every shared option's value; a command that lacks one gets its default."""

    show_secrets: bool = False
    params: tuple[str, ...] = ()
    merge_type: tuple[str, ...] = ()
    output: str = "text"
    full: bool = False
    exit_code: bool = False
    force_conflicts: bool = False
    replace: bool = False
    confirm_replace: tuple[str, ...] = ()
    confirm_context: tuple[str, ...] = ()
    yes: bool = False
    test: bool = False
    no_wait: bool = False
    timeout: float | None = None
    skip_errors: bool = False


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _text(*names: str, metavar: str, help: str) -> Callable[[F], F]:
    return click.option(*names, default="", metavar=metavar, help=help)


def _list(*names: str, metavar: str, help: str) -> Callable[[F], F]:
    return click.option(*names, multiple=True, metavar=metavar, help=help)


def flag(*names: str, help: str) -> Callable[[F], F]:
    return click.option(*names, is_flag=True, help=help)


common = _together(
    _text("--kubeconfig", metavar="PATH", help="The kubeconfig, in place of $KUBECONFIG."),
    _text("--context", metavar="NAME", help="The kubeconfig's context."),
    _text(
        "-n",
        "--namespace",
        metavar="NAME",
        help="The namespace; in files, of objects that name none.",
    ),
    _text("--profile", metavar="NAME", help="The AWS profile."),
    _text("--region", metavar="NAME", help="The AWS region."),
    click.option(
        "--request-timeout",
        type=click.FloatRange(0, min_open=True),
        default=30,
        metavar="SECONDS",
        help="How long a server may stay silent (30).",
    ),
    flag("--readonly", help="Refuse every write."),
    flag("--show-secrets", help="Show secret values."),
)
trust = _list(
    "--trust-kubeconfig", "trusted", metavar="PATH", help="Load this kubeconfig if a file names it."
)
reader = _together(_list("--params", metavar="FILE", help="Jinja parameters; repeatable."), trust)
output = click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
shown = _together(output, flag("--full", help="Do not fold long diffs."))
exit_code = flag("--exit-code", help="Exit 3 if anything would change.")
merge_type = _list(
    "--merge-type",
    metavar="TYPE[,TYPE]",
    help="Patch instead of apply: strategic-merge, merge, json.",
)
consents = _together(
    flag("--force-conflicts", help="Consent to overwrite what others have set."),
    flag("--replace", help="Consent to delete and recreate what cannot change in place."),
    _list(
        "--confirm-replace",
        metavar="NAME",
        help="The same for this claim, volume, namespace or CRD.",
    ),
)
writer = _together(
    flag("-y", "--yes", help="Do not ask. This gives no other consent."),
    flag("--test", help="Only plan."),
    flag("--no-wait", help="Do not wait for readiness."),
    click.option(
        "--timeout",
        type=click.FloatRange(0),
        metavar="SECONDS",
        help="How long to wait for each state (600).",
    ),
    flag("--skip-errors", help="Leave out the states that have errors, and run the rest."),
    _list("--confirm-context", metavar="NAME", help="Consent to write to this protected context."),
    shown,
)
paths = click.argument("paths", nargs=-1, required=True, type=click.Path(allow_dash=True))
