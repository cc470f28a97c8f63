"""Lists the `:` commands. The prompt, its completion, the help and the palette read this table."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import KW_ONLY
from functools import partial

from textual.app import SystemCommand

from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.value_class import value_class
from kconsole.tui.commands.list_arguments import one_namespace, parse_list_arguments
from kconsole.tui.commands.navigator import Navigator
from kconsole.tui.components.dialogs import choose_context
from kconsole.tui.components.page import Page
from kconsole.tui.core.host import Host
from kconsole.tui.screens.browse import questions
from kconsole.workspace.answers import parse_subject


@value_class()
class Command:
    """One `:` command, with how the prompt, the help and the palette present it."""

    name: str
    run: Callable[[Navigator, str], Awaitable[None]]
    """Takes the text after the name, which may be empty. A KconsoleError becomes a toast."""
    _: KW_ONLY
    usage: str = ""
    """How the help spells it; empty to leave it out of the help."""
    help: str = ""
    aliases: tuple[str, ...] = ()
    arguments: Callable[[Navigator], Sequence[str]] = lambda _: ()
    """Returns the values to which Tab completes its argument."""
    hint: str = ""
    """Its word in the empty prompt; empty for none."""
    palette: str = ""
    """Its title in the palette; empty to leave it out."""
    yields_to_kind: bool = False
    """Whether a kind of the same name wins at the prompt. The palette still reaches it."""
    takes_contexts: bool = False
    """Whether `@CONTEXT` among its arguments switches to those contexts first."""
    from_palette: Callable[[Host], object] | None = None
    """What the palette does, where that is not to run it without an argument."""


_ASK_WHICH = "Ask which cluster?"


def _namespace_names(navigator: Navigator) -> list[str]:
    return [*navigator.app.kube_context.namespaces, "all"]


async def _namespaces(navigator: Navigator, namespace: str) -> None:
    """List the namespaces, or switch to the one that is named."""
    await navigator.open_kind("ns", namespace)


async def _contexts(navigator: Navigator, name: str) -> None:
    """List the kubeconfig's contexts, or switch to the one that is named."""
    from kconsole.tui.screens.pickers import ContextsScreen

    if name:
        await navigator.switch_context(name)
    else:
        await navigator.app.push_screen(ContextsScreen())


async def _history(navigator: Navigator, _: str) -> None:
    from kconsole.tui.screens.pickers import HistoryScreen

    await navigator.app.push_screen(HistoryScreen())


async def _problems(navigator: Navigator, namespace: str) -> None:
    """Run `:problems [NAMESPACE]`, which lists what is wrong; by default in all namespaces."""
    from kconsole.tui.screens.problems import ProblemsScreen  # Late, for a quick start.

    await navigator.app.push_screen(ProblemsScreen(one_namespace(namespace) or ""))


async def _changes(navigator: Navigator, namespace: str) -> None:
    """Run `:changes [NAMESPACE]`, which shows the timeline of recent changes."""
    from kconsole.tui.screens.changes import ChangesScreen  # Late, for a quick start.
    from kconsole.tui.screens.fleet_changes import FleetChangesScreen

    has_several_clusters = navigator.app.kube_context.fleet
    screen = FleetChangesScreen if has_several_clusters else ChangesScreen
    await navigator.app.push_screen(screen(_namespace_argument(navigator, namespace)))


async def _apps(navigator: Navigator, namespace: str) -> None:
    """Run `:apps [NAMESPACE]`, which lists Helm releases and kconsole's own apps."""
    from kconsole.tui.screens.apps import AppsScreen  # Late, for a quick start.

    clusters = navigator.app.kube_context.fleet  # Empty unless several are selected.
    await navigator.app.push_screen(AppsScreen(_namespace_argument(navigator, namespace), clusters))


async def _who_can(navigator: Navigator, argument: str) -> None:
    """Run `:who-can VERB RESOURCE [NAMESPACE]`, asking for the cluster if there are several."""
    verb, resource, rest = [*argument.split(maxsplit=2), "", "", ""][:3]
    if not resource:
        raise InputError("Give a verb and a resource, as in ':who-can delete secrets'.")
    scope = _namespace_argument(navigator, rest)
    if (context := await choose_context(navigator.app, _ASK_WHICH)) is not None:
        await questions.open_who_can(navigator.app, context, verb, resource, scope)


async def _rights(navigator: Navigator, argument: str) -> None:
    """Run `:rights SUBJECT [GROUP...]`, which lists what RBAC lets that subject do."""
    name, *groups = argument.split() or [""]
    groups = [each.removeprefix("group/") for each in groups]
    if (context := await choose_context(navigator.app, _ASK_WHICH)) is not None:
        subject = parse_subject(name, _default_namespace(navigator, context))
        await questions.open_rights(navigator.app, context, subject, groups)


async def _reach(navigator: Navigator, argument: str) -> None:
    """Run `:reach SOURCE DESTINATION:PORT`, which checks what would stop that connection."""
    if len(ends := argument.split()) != 2:
        raise InputError("Give both ends, as in ':reach deploy/web svc/database:5432'.")
    if (context := await choose_context(navigator.app, _ASK_WHICH)) is not None:
        await questions.open_reach(
            navigator.app, context, ends[0], ends[1], _default_namespace(navigator, context)
        )


async def _capacity(navigator: Navigator, namespace: str) -> None:
    """Run `:capacity [NAMESPACE]`, which compares resource requests with use on one cluster."""
    scope = one_namespace(namespace) or ""  # Empty, the default, stands for all namespaces.
    if (context := await choose_context(navigator.app, _ASK_WHICH)) is not None:
        await questions.open_capacity(navigator.app, context, scope)


async def _compare(navigator: Navigator, argument: str) -> None:
    """Run `:compare [apps] [NAMESPACE]`, which shows the selected clusters side by side."""
    from kconsole.tui.screens.grid import AppGridScreen, GridScreen

    # Any `@A,B` in the command has already selected those clusters, which make up the `fleet`.
    if not navigator.app.kube_context.fleet:
        raise InputError("Say which clusters to compare, as in ':compare @staging,prod'.")
    first, _, rest = argument.partition(" ")
    screen, namespace = (AppGridScreen, rest) if first == "apps" else (GridScreen, argument)
    await navigator.app.push_screen(screen(_namespace_argument(navigator, namespace)))


def _namespace_argument(navigator: Navigator, argument: str) -> str:
    """Read a command's namespace: empty for 'all', and the current one if none is given."""
    scope = one_namespace(argument)  # None if none is given.
    return navigator.app.kube_context.namespace if scope is None else scope


def _default_namespace(navigator: Navigator, context: str) -> str:
    """Return the namespace of an object that is named without one."""
    app = navigator.app
    return app.kube_context.namespace or app.workspace.targets.on(context).context().namespace


async def _forwards(navigator: Navigator, _: str) -> None:
    from kconsole.tui.screens.forwards import ForwardsScreen

    await navigator.app.push_screen(ForwardsScreen())


async def _addons(navigator: Navigator, argument: str) -> None:
    """Run `:addons [CLUSTER]`, which lists EKS add-ons."""
    await navigator.open_kind("addons", argument)


async def _theme(navigator: Navigator, name: str) -> None:
    themes = navigator.app.palettes
    if name not in themes:
        raise InputError(f"The themes are {', '.join(themes)}.{did_you_mean(name, themes)}")
    navigator.app.theme = name


async def _help(navigator: Navigator, _: str) -> None:
    await navigator.app.run_action("help")


async def _quit(navigator: Navigator, _: str) -> None:
    await navigator.app.action_quit()


COMMANDS = (
    Command(
        "problems",
        _problems,
        usage=":problems",
        help="What is wrong now, in all namespaces or in the one named",
        arguments=_namespace_names,
        palette="Go to problems",
        takes_contexts=True,
        yields_to_kind=True,
    ),
    Command(
        "changes",
        _changes,
        usage=":changes",
        help="What anyone has changed lately, here, in the namespace named or in 'all'",
        arguments=_namespace_names,
        hint="changes",
        palette="Go to changes",
        takes_contexts=True,
        yields_to_kind=True,
    ),
    Command(
        "apps",
        _apps,
        usage=":apps",
        help="Apps and Helm's releases, here, in the namespace named or in 'all'",
        aliases=("helm", "releases"),
        arguments=_namespace_names,
        palette="Go to apps",
        yields_to_kind=True,
        takes_contexts=True,
    ),
    Command(
        "compare",
        _compare,
        usage=":compare [apps]",
        help="The workloads, or the apps, of the selected clusters side by side",
        arguments=lambda navigator: ["apps", *_namespace_names(navigator)],
        palette="Compare clusters",
        takes_contexts=True,
    ),
    Command(
        "capacity",
        _capacity,
        usage=":capacity",
        help="Requests beside use, quotas and nodes, in all namespaces or in the one named",
        aliases=("top",),
        arguments=_namespace_names,
        palette="Go to capacity",
        yields_to_kind=True,
    ),
    Command(
        "who-can",
        _who_can,
        usage=":who-can get sec",
        help="Who may do that, here, in the namespace named next or in 'all'",
    ),
    Command(
        "rights",
        _rights,
        usage=":rights sa/ci",
        help="What an account, user/NAME or group/NAME may do; a user's groups may follow",
        yields_to_kind=True,
    ),
    Command(
        "reach",
        _reach,
        usage=":reach A B:PORT",
        help="What stops a connection, as in deploy/web svc/database:5432",
    ),
    Command(
        "ns",
        _namespaces,
        usage=":ns  :ns shop",
        help="The namespaces; or switch to one",
        arguments=_namespace_names,
        hint="ns",
        palette="Go to ns",
    ),
    Command(
        "ctx",
        _contexts,
        usage=":ctx  :ctx prod",
        help="The contexts; or switch to one by a part of its name, or to several: eu,us or prod-*",
        aliases=("context", "contexts"),
        arguments=Navigator.context_names,
        hint="ctx",
        palette="Go to ctx",
    ),
    Command(
        "states",
        Navigator.open_states,
        usage=":states [PATH]",
        help="The states in your files",
        hint="states",
        palette="Go to states",
    ),
    Command(
        "environment",
        Navigator.open_environment,
        usage=":environment",
        help="The apps of the environment that -e has named",
        aliases=("env",),
        yields_to_kind=True,
    ),
    Command(
        "history",
        _history,
        usage=":history",
        help="Past runs, to undo any of them",
        aliases=("runs",),
        hint="history",
        palette="Go to history",
    ),
    Command(
        "pf",
        _forwards,
        usage=":pf",
        help="The open port forwards, to stop any of them",
        aliases=("forwards", "portforwards"),
        palette="Go to port forwards",
    ),
    Command("addons", _addons, usage=":addons", help="EKS add-ons", palette="Go to addons"),
    Command(
        "theme",
        _theme,
        usage=":theme light",
        help="Another theme",
        arguments=lambda navigator: list(navigator.app.palettes),
        palette="Theme",
        from_palette=Host.search_themes,
    ),
    Command("help", _help, aliases=("?",)),
    Command(
        "quit",
        _quit,
        usage=":q  ^c",
        help="Quit",
        aliases=("q", "q!", "exit"),
        hint="q",
        palette="Quit",
    ),
)
"""In the order of the help. Any other word is taken for the name of a kind."""

_BY_NAME = {name: command for command in COMMANDS for name in (command.name, *command.aliases)}
_KIND_EXAMPLE = "deploy shop"


async def execute(navigator: Navigator, text: str, *, is_typed: bool) -> None:
    """Run the `:` command that the first word names, or else list the kind that it names.

    Only in text that the user typed are aliases expanded, and may a kind win over a command of the
    same name. A page that the command opens starts the header's breadcrumbs anew.
    """
    app = navigator.app
    first, _, rest = text.strip().removeprefix(":").partition(" ")
    expanded = app.workspace.settings.aliases.get(first.lower(), first) if is_typed else first
    name, _, argument = (part.strip() for part in f"{expanded} {rest}".partition(" "))
    command, kinds, earlier_pages = _BY_NAME.get(name), app.kube_context.kinds, app.screen_stack
    is_kind = is_typed and any(name in (kind.plural, *kind.aliases) for kind in kinds)
    if command and not (command.yields_to_kind and is_kind):
        # An `@CONTEXT` argument switches to those clusters first, and is not passed on.
        if command.takes_contexts and (contexts := parse_list_arguments(argument).context):
            if not await navigator.switch_context(contexts):
                return
            argument = " ".join(word for word in argument.split() if not word.startswith("@"))
        await command.run(navigator, argument)
        if isinstance(page := app.screen, Page) and page not in earlier_pages:
            page.starts_breadcrumbs = True
            page.update_header()
    else:
        await navigator.open_kind(name, argument)


def completions(navigator: Navigator, text: str) -> list[str]:
    """Complete a command's or kind's name, or after a space its argument; the best comes first."""
    name, space, argument = text.lstrip().partition(" ")
    if not name:
        return []
    if not space:
        kinds = navigator.app.kube_context.kinds
        names = [
            *navigator.app.workspace.settings.aliases,
            *(kind.plural for kind in kinds),
            *(command.name for command in COMMANDS),
            # Leave out the long forms with an API group, such as deploy.apps.
            *(alias for kind in kinds for alias in kind.aliases if "." not in alias),
        ]
        return [each for each in dict.fromkeys(names) if each.startswith(name.lower())]
    command = _BY_NAME.get(name)
    values = command.arguments(navigator) if command else _namespace_names(navigator)
    matches = [value for value in values if argument in value]
    matches.sort(key=lambda value: not value.startswith(argument))
    return [f"{name} {value}" for value in matches]


def prompt_hint() -> str:
    """Return the examples that the empty prompt shows."""
    return ", ".join([_KIND_EXAMPLE, *(command.hint for command in COMMANDS if command.hint)])


def usages() -> dict[str, str]:
    """Return what the help says of each command, by how it is typed."""
    return {
        f":{_KIND_EXAMPLE}": "A kind by any of its names, in a namespace or in 'all'",
        ":po a,b /web": "In several namespaces, and filtered",
        ":po app=web @ctx": "By label, and in another context, or in several: @eu,us or @prod-*",
        **{command.usage: command.help for command in COMMANDS if command.usage},
    }


def palette_entries(app: Host) -> Iterator[SystemCommand]:
    """Yield an entry for each command with a `palette` title, showing how else to type it."""
    for command in (each for each in COMMANDS if each.palette):
        choose: Callable[[], object]
        if command.from_palette:  # It has an action of its own there, in place of a plain run.
            choose = partial(command.from_palette, app)
        else:
            choose = partial(app.run_command, command.name)
        yield SystemCommand(command.palette, f":{command.hint or command.name}", choose)
