"""Defines the options that several commands share, and `Flags`, which holds their values."""

import re
import time
from typing import Any

import click
from click import Option

from kconsole import log
from kconsole.cli import completion
from kconsole.model.chart import ChartOptions, values_files
from kconsole.model.consent import Approvals, approvals_from
from kconsole.model.selection import Selection
from kconsole.model.text import parse_age
from kconsole.model.value_class import value_class


@value_class()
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
    environment: str | None = None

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
    """Return the Unix time that many seconds ago. Only None gives 0, which means no limit."""
    return 0 if seconds is None else max(1, time.time() - seconds)


def _text(names: str, metavar: str, help: str, **more: Any) -> Option:
    """Define an option whose value is empty unless it is given. `names` is space-separated."""
    return Option(names.split(), default="", metavar=metavar, help=help, **more)


def _repeatable(names: str, metavar: str, help: str, **more: Any) -> Option:
    """Define an option whose values are gathered in a tuple. `names` is space-separated."""
    return Option(names.split(), multiple=True, metavar=metavar, help=help, **more)


def _flag(names: str, help: str) -> Option:
    """Define an option that takes no value. `names` is space-separated."""
    return Option(names.split(), is_flag=True, help=help)


def _output(*formats: str) -> Option:
    """Define -o, which chooses among formats; the first is the default."""
    choice, help = click.Choice(formats), "The form of the results."
    return Option(["-o", "--output"], type=choice, default=formats[0], help=help)


def _enable_debug_if_given(ctx: click.Context, _option: click.Parameter, given: bool) -> bool:
    """Turn the debug log on while the options are parsed, unless that is only to complete them."""
    if given and not ctx.resilient_parsing:
        log.enable_debug()
    return given


# Choosing a target, and talking to it.

KUBECONFIG = _text(
    "--kubeconfig",
    "PATH",
    "The kubeconfig, in place of $KUBECONFIG.",
    shell_complete=completion.files,
)
CONTEXT = _text(
    "--context", "NAME", "The kubeconfig's context.", shell_complete=completion.contexts
)
CONTEXTS = _text(
    "--context",
    "NAME",
    "The kubeconfig's context, or several: A,B or 'prod-*'.",
    shell_complete=completion.contexts,
)
NAMESPACE = _text("-n --namespace", "NAME", "The namespace.", shell_complete=completion.namespaces)
REQUESTS = (
    _text("--as as_user", "USER", "Impersonate this user."),
    _repeatable("--as-group as_groups", "GROUP", "With --as, a group; repeatable."),
    Option(
        ["--request-timeout"],
        type=click.FloatRange(0, min_open=True),
        default=30,
        metavar="SECONDS",
        help="How long a server may stay silent (30).",
    ),
    Option(
        ["--debug"],
        is_flag=True,
        callback=_enable_debug_if_given,
        help="Log each request, retry and decision; the console logs to a file.",
    ),
)
ONE_CLUSTER = (KUBECONFIG, CONTEXT, NAMESPACE, *REQUESTS)
SEVERAL_CLUSTERS = (KUBECONFIG, CONTEXTS, NAMESPACE, *REQUESTS)
AWS = (_text("--profile", "NAME", "The AWS profile."), _text("--region", "NAME", "The AWS region."))
READONLY = _flag("--readonly", "Refuse every write.")

# Reading files and charts.

ENVIRONMENT = Option(
    ["-e", "--environment"],
    metavar="NAME[,NAME]",
    help="In place of PATH, the apps of this environment in kconsole.toml.",
    shell_complete=completion.environments,
)
APP = Option(
    ["--app"],
    metavar="NAME",
    help="The files are this whole app: prune what has left them.",
    shell_complete=completion.apps,
)
TRUST_KUBECONFIG = _repeatable(
    "--trust-kubeconfig trusted",
    "PATH",
    "Load this kubeconfig if a file names it.",
    shell_complete=completion.files,
)
RESET_VALUES = _flag(
    "--reset-values", "Drop the release's values even if none are given, as in Helm."
)
FILES_OFFLINE = (
    _repeatable(
        "--params", "FILE", "Jinja parameters; repeatable.", shell_complete=completion.files
    ),
    _text(
        "--into-namespace",
        "NAME",
        "Put the files' one namespace into this one.",
        shell_complete=completion.namespaces,
    ),
    _text("--chart-version", "VERSION", "The version of a chart to pull."),
    _text("--repo", "URL", "The repository of a chart that is given by name."),
    _flag("--plain-http", "Pull charts from a registry without TLS."),
    _repeatable(
        "--values",
        "FILE",
        "A chart's values; repeatable.",
        shell_complete=completion.files,
        callback=lambda _ctx, _option, given: values_files(given),
    ),
    _repeatable("--set set_values", "KEY=VALUE", "One of a chart's values."),
    _repeatable("--set-string set_strings", "KEY=VALUE", "The same, as text."),
    _repeatable("--set-file set_files", "KEY=FILE", "The same, from a file."),
    _flag("--skip-crds", "Leave the CRDs in a chart's crds/ as they are."),
)
FILES = (
    *FILES_OFFLINE,
    _flag("--reuse-values", "Lay the given values over those of the release, as in Helm."),
    RESET_VALUES,
    _flag("--allow-lookup", "Let a chart read the cluster."),
    TRUST_KUBECONFIG,
)

# Planning and writing.

CREATE_NAMESPACE = _flag("--create-namespace", "Create the namespace if it is missing.")
NO_PRUNE = _flag("--no-prune", "List what has left the app, and keep it.")
PLANNING = (
    _repeatable(
        "--merge-type", "TYPE[,TYPE]", "Patch instead of apply: strategic-merge, merge, json."
    ),
    _flag("--strict", "Remove what people added to an object and its file lacks."),
    NO_PRUNE,
    _flag("--adopt", "Take objects over from another tool or app, for good."),
    CREATE_NAMESPACE,
    _repeatable(
        "--regenerate",
        "KIND/NAME",
        "Take a chart's new random values for this object.",
        shell_complete=completion.objects,
    ),
)
CONSENTS = (
    _flag("--force-conflicts", "Consent to overwrite what others have set."),
    _flag("--replace", "Consent to delete and recreate what cannot change in place."),
    _repeatable(
        "--confirm-replace",
        "[KIND/][NAMESPACE/]NAME",
        "The same for this claim, volume, namespace or CRD.",
    ),
    _repeatable(
        "--confirm-delete",
        "[KIND/][NAMESPACE/]NAME",
        "Consent to a delete that loses data or others' objects; app/NAME, most of an app.",
    ),
    _repeatable(
        "--confirm-context",
        "NAME",
        "Consent to write to this protected context.",
        shell_complete=completion.contexts,
    ),
    _repeatable(
        "--confirm",
        "RISK",
        "Consent to a risk that the plan names, as own-access.",
        shell_complete=completion.risks,
    ),
)
EKS_CONSENTS = (
    _repeatable(
        "--confirm-upgrade",
        "CLUSTER",
        "Consent to force this EKS cluster's version past a blocking insight.",
    ),
    _repeatable(
        "--confirm-rollback",
        "CLUSTER",
        "Consent to take this EKS cluster, or its nodes, back a version.",
    ),
)
WRITING = (
    _flag("-y --yes", "Do not ask. This gives no other consent."),
    _flag("--test", "Only plan."),
    _flag("--no-wait", "Do not wait for readiness."),
    Option(["--timeout"], type=DURATION, help="How long to wait for each state (10m)."),
    _flag("--skip-errors", "Leave out what has an error or cannot be undone; run the rest."),
    READONLY,
)
SETTLE = Option(
    ["--settle"],
    type=DURATION,
    help="How long all must stay well (0; 15s with --undo-on-failure, and between clusters).",
)
EXPECT = Option(["--expect"], metavar="DIGEST", help="Run only the plan with this digest.")
UNDO_ON_FAILURE = _flag("--undo-on-failure", "Reverse the run if a state fails or times out.")

# Printing.

TEXT_OR_JSON = _output("text", "json")
TEXT_JSON_OR_MARKDOWN = _output("text", "json", "markdown")
SHOW_SECRETS = _flag("--show-secrets", "Show secret values.")
FULL = _flag("--full", "Do not fold long diffs.")
EXIT_CODE = _flag("--exit-code", "Exit 3 if anything would change.")
SINCE = Option(["--since"], type=DURATION, help="Leave out what happened longer ago, as in 2h.")

OF_EVERY_WRITER = (TEXT_OR_JSON, FULL, SHOW_SECRETS, *WRITING, *CONSENTS)
ACCEPTED_EVERYWHERE = (*ONE_CLUSTER, *AWS, READONLY, SHOW_SECRETS)
"""What a script or an alias may give to every command, whether or not that has a use for it."""
