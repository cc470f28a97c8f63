"""Defines `kconsole apps`, which lists the apps and Helm's releases."""

import click

from kconsole.cli import options
from kconsole.cli.command import Command
from kconsole.cli.options import Flags


@click.command(cls=Command, shared_options=(options.TEXT_OR_JSON, *options.SEVERAL_CLUSTERS))
def apps(flags: Flags) -> int:
    """List the apps and Helm's releases, with their revisions and charts.

    It looks in all namespaces, unless -n names one. Exit 1 if some could not be read.
    """
    from kconsole.cli.printing import print_json, print_lines, print_message
    from kconsole.cli.session import open_session
    from kconsole.display.apps import app_lines, apps_json
    from kconsole.model.release import AppListing
    from kconsole.model.text import join_truncated
    from kconsole.workspace.fleet import ask_each
    from kconsole.workspace.releases import list_apps, with_charts
    from kconsole.workspace.targets import Targets

    with open_session(flags) as session:
        targets = session.workspace.targets
        targets.expand_selection()  # --context may be a list or a pattern.

        async def apps_in(cluster: Targets, context: str) -> AppListing:
            # `all_kinds` would search every kind for a release's objects, which are not printed.
            listing = await list_apps(cluster, flags.namespace, all_kinds=False, context=context)
            return listing._replace(apps=await with_charts(cluster, listing.apps))

        listings, failures = session.run_async(ask_each(targets, apps_in))
    found = [app for listing in listings.values() for app in listing.apps]
    found.sort(key=lambda app: (app.namespace, app.name))
    if flags.output == "json":
        print_json(apps_json(found))
    elif found or not failures:
        print_lines(app_lines(found))
    why_incomplete = {context: str(error) for context, error in failures.items()}
    for context, listing in listings.items():
        # Apps are recorded in ConfigMaps, and Helm's releases in Secrets.
        if kinds := [kind for kind in listing.unreadable if kind in ("ConfigMap", "Secret")]:
            why_incomplete[context] = f"Could not list: {join_truncated(kinds)}."
    for context, why in why_incomplete.items():
        print_message(f"Apps {f'of {context} ' if context else ''}may be missing. {why}")
    return 1 if why_incomplete else 0
