"""Asks which port to forward, and opens it."""

from kconsole.model.cluster import as_cluster
from kconsole.model.errors import KconsoleError
from kconsole.tui.components.dialogs import InputDialog
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.workspace.forwards import HOST, Forward, parse_ports

_FIRST_UNPRIVILEGED = 1024


async def forward_port(selection: RowSelection) -> None:
    """Ask for LOCAL:REMOTE and forward that port. If that fails, say why and ask again."""
    app, resource = selection.app, await selection.read_cursor_row()
    target = as_cluster(selection.target, otherwise="has no ports to forward")
    ports = target.ports(resource)
    remote = ports[0].number if ports else 8080
    # Suggest a local port that needs no root: 8080 for 80.
    typed = f"{remote + 8000 * (remote < _FIRST_UNPRIVILEGED)}:{remote}"
    named = ", ".join(f"{each.number} {each.name}".strip() for each in ports)
    detail = f"Its ports: {named}." if ports else "It declares no port."
    question = f"Forward a port to {resource.address}"
    while answers := await app.ask(
        InputDialog(question, {"LOCAL:REMOTE": typed}, lambda a: parse_ports(a[0]), detail)
    ):
        local, remote = parse_ports(typed := answers[0])
        forward = Forward(
            target.label, resource.address, remote, target.port_forwarder(resource, remote)
        )
        try:
            await app.forwards.start(forward, local)
        except KconsoleError as error:
            detail = str(error)
        else:
            app.update_headers()
            app.show_toast(
                f"{HOST}:{forward.local} leads to {resource.address}. :pf lists forwards."
            )
            return
