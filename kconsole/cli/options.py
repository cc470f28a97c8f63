"""Defines the options that several commands share, and `Flags`, which holds their values."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from kconsole import log
from kconsole.model.chart import ChartOptions
from kconsole.model.consent import Approvals, approvals_from
from kconsole.model.selection import Selection
from kconsole.model.text import parse_age

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Flags(Selection, ChartOptions):
    """Every shared option's value; a command that lacks one gets its default."""

    show_secrets: bool = False
    debug: bool = False
    params: tuple[str, ...] = ()
    merge_type: tuple[str, ...] = ()
    output: str = "text"
    full: bool = False
    exit_code: bool = False
    force_conflicts: bool = False
    replace: bool = False
    confirm: tuple[str, ...] = ()
    confirm_replace: tuple[str, ...] = ()
    confirm_delete: tuple[str, ...] = ()
    confirm_upgrade: tuple[str, ...] = ()
    confirm_rollback: tuple[str, ...] = ()
    confirm_context: tuple[str, ...] = ()
    expect: str | None = None
    undo_on_failure: bool = False
    yes: bool = False
    test: bool = False
    no_wait: bool = False
    timeout: float | None = None
    settle: float | None = None
    skip_errors: bool = False

    @property
    def approvals(self) -> Approvals:
        """Return what the options approve. Raise InputError for a risk that does not exist."""
        return approvals_from(
            force_conflicts=self.force_conflicts,
            replace=self.replace,
            skip_errors=self.skip_errors,
            confirm=self.confirm,
            confirm_replace=self.confirm_replace,
            confirm_delete=self.confirm_delete,
            confirm_upgrade=self.confirm_upgrade,
            confirm_rollback=self.confirm_rollback,
            confirm_context=self.confirm_context,
        )


class _Duration(click.ParamType[float]):
    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        """Read seconds, or a duration such as 90s, 5m or 1h30m."""
        text = str(value).strip().lower()
        seconds = float(text) if re.fullmatch(r"\d+\.?\d*|\.\d+|inf", text) else parse_age(text)
        if seconds is None:
            self.fail(f"{value!r} is no duration. Write it as 90, 90s, 5m or 2h.", param, ctx)
        return seconds


DURATION = _Duration()


def time_ago(seconds: float | None) -> float:
    """Return the Unix time that --since names; 0 if it is not given."""
    return 0 if seconds is None else max(1, time.time() - seconds)


def _combine(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Combine option decorators into one, which lists them in this order in --help."""

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _text_option(*names: str, metavar: str, help: str) -> Callable[[F], F]:
    return click.option(*names, default="", metavar=metavar, help=help)


def _repeatable_option(*names: str, metavar: str, help: str) -> Callable[[F], F]:
    return click.option(*names, multiple=True, metavar=metavar, help=help)


def flag(*names: str, help: str) -> Callable[[F], F]:
    """Define an option that takes no value."""
    return click.option(*names, is_flag=True, help=help)


def _enable_debug_if_given(_context: click.Context, _option: click.Parameter, given: Any) -> Any:
    """Turn the debug log on while the options are parsed, so that no command has to."""
    if given:
        log.enable_debug()
    return given


common = _combine(
    _text_option("--kubeconfig", metavar="PATH", help="The kubeconfig, in place of $KUBECONFIG."),
    _text_option("--context", metavar="NAME", help="The kubeconfig's context."),
    _text_option(
        "-n",
        "--namespace",
        metavar="NAME",
        help="The namespace. Plain files may name no other.",
    ),
    _text_option("--as", "as_user", metavar="USER", help="Impersonate this user."),
    _repeatable_option(
        "--as-group", "as_groups", metavar="GROUP", help="With --as, a group; repeatable."
    ),
    _text_option("--profile", metavar="NAME", help="The AWS profile."),
    _text_option("--region", metavar="NAME", help="The AWS region."),
    click.option(
        "--request-timeout",
        type=click.FloatRange(0, min_open=True),
        default=30,
        metavar="SECONDS",
        help="How long a server may stay silent (30).",
    ),
    flag("--readonly", help="Refuse every write."),
    flag("--show-secrets", help="Show secret values."),
    click.option(
        "--debug",
        is_flag=True,
        callback=_enable_debug_if_given,
        help="Log each request, retry and decision; the console logs to a file.",
    ),
)
trust = _repeatable_option(
    "--trust-kubeconfig", "trusted", metavar="PATH", help="Load this kubeconfig if a file names it."
)
reader = _combine(
    _repeatable_option("--params", metavar="FILE", help="Jinja parameters; repeatable."),
    trust,
    _text_option(
        "--into-namespace", metavar="NAME", help="Put the files' one namespace into this one."
    ),
    click.option(
        "--app", metavar="NAME", help="The files are this whole app: prune what has left them."
    ),
    _text_option("--chart-version", metavar="VERSION", help="The version of a chart to pull."),
    _text_option("--repo", metavar="URL", help="The repository of a chart that is given by name."),
    flag("--plain-http", help="Pull charts from a registry without TLS."),
    _repeatable_option("--values", metavar="FILE", help="A chart's values; repeatable."),
    _repeatable_option("--set", "set_values", metavar="KEY=VALUE", help="One of a chart's values."),
    _repeatable_option(
        "--set-string", "set_strings", metavar="KEY=VALUE", help="The same, as text."
    ),
    _repeatable_option(
        "--set-file", "set_files", metavar="KEY=FILE", help="The same, from a file."
    ),
    flag("--reuse-values", help="Lay the given values over those of the release, as in Helm."),
    flag("--reset-values", help="Drop the release's values even if none are given, as in Helm."),
    flag("--skip-crds", help="Leave the CRDs in a chart's crds/ as they are."),
    flag("--allow-lookup", help="Let a chart read the cluster."),
)
release = _combine(
    flag("--no-prune", help="List what has left the app, and keep it."),
    flag("--adopt", help="Take objects over from another tool or app, for good."),
    flag("--create-namespace", help="Create the namespace of -n if it is missing."),
    _repeatable_option(
        "--regenerate",
        metavar="KIND/NAME",
        help="Take a chart's new random values for this object.",
    ),
)
expect = click.option("--expect", metavar="DIGEST", help="Run only the plan with this digest.")
undo_on_failure = flag("--undo-on-failure", help="Reverse the run if a state fails or times out.")
strict = flag("--strict", help="Remove what people added to an object and its file lacks.")
output = click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
_full = flag("--full", help="Do not fold long diffs.")
output_with_markdown = click.option(
    "-o", "--output", type=click.Choice(["text", "json", "markdown"]), default="text"
)
plan_output = _combine(output_with_markdown, _full)
since = click.option("--since", type=DURATION, help="Leave out what happened longer ago, as in 2h.")
exit_code = flag("--exit-code", help="Exit 3 if anything would change.")
merge_type = _repeatable_option(
    "--merge-type",
    metavar="TYPE[,TYPE]",
    help="Patch instead of apply: strategic-merge, merge, json.",
)
consents = _combine(
    flag("--force-conflicts", help="Consent to overwrite what others have set."),
    flag("--replace", help="Consent to delete and recreate what cannot change in place."),
    _repeatable_option(
        "--confirm-replace",
        metavar="[NAMESPACE/]NAME",
        help="The same for this claim, volume, namespace or CRD.",
    ),
    _repeatable_option(
        "--confirm-delete",
        metavar="[KIND/][NAMESPACE/]NAME",
        help="Consent to a delete that loses data or others' objects; app/NAME, most of an app.",
    ),
    _repeatable_option(
        "--confirm-upgrade",
        metavar="CLUSTER",
        help="Consent to force this EKS cluster's version past a blocking insight.",
    ),
    _repeatable_option(
        "--confirm-rollback",
        metavar="CLUSTER",
        help="Consent to take this EKS cluster, or its nodes, back a version.",
    ),
    _repeatable_option(
        "--confirm-context", metavar="NAME", help="Consent to write to this protected context."
    ),
    _repeatable_option(
        "--confirm", metavar="RISK", help="Consent to a risk that the plan names, as own-access."
    ),
)
writer = _combine(
    flag("-y", "--yes", help="Do not ask. This gives no other consent."),
    flag("--test", help="Only plan."),
    flag("--no-wait", help="Do not wait for readiness."),
    click.option(
        "--timeout",
        type=DURATION,
        help="How long to wait for each state (10m).",
    ),
    click.option(
        "--settle",
        type=DURATION,
        help="How long all must stay well once it is ready (0, or 15s with --undo-on-failure).",
    ),
    flag("--skip-errors", help="Leave out what has an error or cannot be undone; run the rest."),
    consents,
    output,
    _full,
)
paths = click.argument("paths", nargs=-1, required=True, type=click.Path(allow_dash=True))
