"""Lays out the answers of who-can, rights, reach and capacity, as tables and as JSON."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from kconsole.display.addresses import address_json
from kconsole.display.details import LinkedLine
from kconsole.display.lines import EMPTY_LINE, Line, TextStyle, hanging, line, table_lines
from kconsole.model.answers import (
    Answer,
    Footprint,
    Grant,
    Grouping,
    Hop,
    HopOutcome,
    Load,
    Permission,
    QuotaRoom,
    deciding_hop,
)
from kconsole.model.body import Body
from kconsole.model.quantity import format_amount
from kconsole.model.resource import Column, Importance
from kconsole.model.state import Address
from kconsole.model.text import join_truncated

NEARLY_FULL = 0.9
_GLYPHS = {
    HopOutcome.PASSES: ("●", TextStyle.GOOD),
    HopOutcome.CAVEAT: ("○", TextStyle.MUTED),
    HopOutcome.UNKNOWN: ("?", TextStyle.BUSY),
    HopOutcome.STOPS: ("✖", TextStyle.BAD),
}
_ESSENTIAL = Importance.ESSENTIAL


class AnswerRow(NamedTuple):
    """One row of an answer."""

    cells: tuple[str, ...]
    link: Address | None
    """The resource that it is about, or comes from."""
    warning: str = ""


class Sheet(NamedTuple):
    """An answer as a table. The first column names each row."""

    columns: Sequence[Column]
    entries: Sequence[AnswerRow]

    def lines(self) -> list[Line]:
        """Render the table as aligned text, without the columns that are empty in every row."""
        rows = [[column.title for column in self.columns], *(each.cells for each in self.entries)]
        filled = [n for n in range(len(self.columns)) if any(row[n] for row in rows[1:])]
        return table_lines([[row[n] for n in filled] for row in rows]) if filled else []


def caveat_lines(answer: Answer[Any]) -> list[Line]:
    """Say what could not be read for an answer, and what it leaves out by its nature."""
    return [
        *(line((f"Incomplete: {text}", TextStyle.BAD)) for text in answer.unread),
        *(line((text, TextStyle.MUTED)) for text in answer.notes),
    ]


def grant_sheet(grants: Sequence[Grant]) -> Sheet:
    """Tabulate who holds an RBAC permission, and through which binding and role."""
    columns = (Column("SUBJECT"), Column("KIND", _ESSENTIAL), Column("IN", _ESSENTIAL))
    return Sheet(
        (*columns, Column("BINDING", _ESSENTIAL), Column("ROLE")),
        [
            AnswerRow((g.subject.scoped_name, g.subject.kind, *_grant_cells(g)), link=g.binding)
            for g in grants
        ],
    )


def permission_sheet(permissions: Sequence[Permission]) -> Sheet:
    """Tabulate what an RBAC subject may do, and the binding and role behind each rule."""
    # IN is the namespace. AS names the group, where the subject has a right only as its member.
    columns = (Column("RESOURCE"), Column("NAMES", _ESSENTIAL), Column("VERBS", _ESSENTIAL))
    origin = (Column("IN", _ESSENTIAL), Column("BINDING", _ESSENTIAL), Column("ROLE"), Column("AS"))
    entries = [
        AnswerRow(
            (
                each.resource,
                ",".join(each.names),
                ",".join(each.verbs),
                *_grant_cells(each.grant),
                str(each.grant.subject) if each.is_by_group else "",
            ),
            link=each.grant.binding,
        )
        for each in _with_urls_folded(permissions)
    ]
    return Sheet((*columns, *origin), entries)


def _with_urls_folded(permissions: Sequence[Permission]) -> list[Permission]:
    """Merge the non-resource URLs that one `system:` binding grants into a single row."""
    groups: dict[object, list[Permission]] = defaultdict(list)
    for each in permissions:
        binding = each.grant.binding
        is_url = each.resource.startswith("/")
        is_system_url = is_url and binding and binding.name.startswith("system:")
        groups[(each.grant, each.verbs) if is_system_url else each].append(each)
    return [
        replace(alike[0], resource=join_truncated([each.resource for each in alike], most=1))
        for alike in groups.values()
    ]


def _grant_cells(grant: Grant) -> tuple[str, str, str]:
    """Return the cells for an RBAC grant's namespace, binding and role."""
    if grant.binding is None or grant.role is None:
        return "(cluster)", "(built in)", ""  # The group that needs no binding: system:masters.
    parts = f", from {join_truncated(grant.aggregated_from)}" if grant.aggregated_from else ""
    role = f"{grant.role.kind.lower()}/{grant.role.name}{parts}"
    return grant.scope or "(cluster)", grant.binding.name, role


def grant_json(grant: Grant) -> Body:
    return {
        "subject": grant.subject._asdict(),
        "binding": grant.binding and address_json(grant.binding),
        "role": grant.role and address_json(grant.role),
        "aggregated_from": grant.aggregated_from,
    }


def permission_json(permission: Permission) -> Body:
    allowed = {
        "resource": permission.resource,
        "names": permission.names,
        "verbs": permission.verbs,
    }
    return allowed | grant_json(permission.grant)


def reach_lines(answer: Answer[Hop]) -> list[LinkedLine]:
    """Say whether a connection gets through, and then how each hop on its way fares.

    Each line comes with the resource that it is about, or with None.
    """
    width = max(len(hop.name) for hop in answer.entries)
    lines: list[LinkedLine] = [(_verdict(answer.entries), None), (EMPTY_LINE, None)]
    for hop in answer.entries:
        glyph, style = _GLYPHS[hop.outcome]
        lead = line((f"{glyph} ", style), (f"{hop.name:<{width}}  ", TextStyle.STRONG))
        lines.append((hanging(lead, line(hop.text)), hop.about))
    return [*lines, (EMPTY_LINE, None), *((each, None) for each in caveat_lines(answer))]


def _verdict(hops: Sequence[Hop]) -> Line:
    """Say which hop stops a connection or leaves it in doubt, or else that none does."""
    if (hop := deciding_hop(hops)) is None:
        return line(("Nothing that was checked stops it.", TextStyle.GOOD))
    lead = "Stopped at the" if hop.outcome is HopOutcome.STOPS else "Cannot tell, at the"
    return line((f"{lead} {hop.name}: ", _GLYPHS[hop.outcome][1]), hop.text)


def reach_json(answer: Answer[Hop]) -> Body:
    """Build the JSON of `kconsole reach`. Its `reachable` is null where that cannot be told."""

    def as_json(hop: Hop) -> Body:
        about = hop.about and address_json(hop.about)
        return {"hop": hop.name, "outcome": hop.outcome, "message": hop.text, "object": about}

    deciding = deciding_hop(answer.entries)
    stop = deciding if deciding and deciding.outcome is HopOutcome.STOPS else None
    return {
        "reachable": False if stop else None if deciding else True,
        "stopped_at": stop and as_json(stop),
        "hops": list(map(as_json, answer.entries)),
        "notes": [*answer.unread, *answer.notes],
    }


def capacity_sheet(footprints: Sequence[Footprint], grouping: Grouping) -> Sheet:
    """Tabulate CPU and memory by node, by namespace or by workload."""
    chosen = [each for each in footprints if each.grouping is grouping]
    return _node_sheet(chosen) if grouping is Grouping.NODE else _pod_sheet(chosen, grouping)


def _node_sheet(nodes: Sequence[Footprint]) -> Sheet:
    """Tabulate each node's pods, and how much of its CPU and memory is requested and used."""

    def cells(resource: str, load: Load) -> tuple[str, ...]:
        """Return the requested and the used share of a node's CPU or memory, and what is free."""
        allocatable = load.limit
        free = max(0, (allocatable or 0) - load.requested)
        shares = (_percentage(amount, allocatable) for amount in (load.requested, load.used))
        return (*shares, _amount(resource, free))

    titles = ("PODS", "CPU-REQ", "CPU-USED", "CPU-FREE", "MEM-REQ", "MEM-USED", "MEM-FREE")
    entries = [
        AnswerRow(
            (
                each.address.name,
                f"{each.pods}/{each.max_pods}",
                *cells("cpu", each.cpu),
                *cells("memory", each.memory),
                ",".join(each.taints),
            ),
            link=each.address,
            warning=f"{each.fullness:.0%} full" if each.fullness >= NEARLY_FULL else "",
        )
        for each in nodes
    ]
    # On a narrow screen, essential columns get their room first.
    figures = (Column(t, Importance.USEFUL if "FREE" in t else _ESSENTIAL) for t in titles)
    return Sheet((Column("NODE"), *figures, Column("TAINTS")), entries)


def _pod_sheet(footprints: Sequence[Footprint], grouping: Grouping) -> Sheet:
    """Tabulate requests beside measured use, for each workload or each namespace."""

    def cells(resource: str, load: Load) -> tuple[str, ...]:
        """Return what is requested, used, requested but idle, and used over the request."""
        measured = (load.used or 0, load.unused, load.unrequested)
        figures = ("" if load.used is None else _amount(resource, each) for each in measured)
        return (_amount(resource, load.requested), *figures)

    # On a narrow screen, essential columns get their room first.
    has_use = any(each.cpu.used is not None for each in footprints)
    importances = {
        "REQ": Importance.USEFUL if has_use else _ESSENTIAL,
        "USED": Importance.USEFUL,
        "IDLE": _ESSENTIAL,
        "OVER": _ESSENTIAL,
    }
    figures = [
        Column(f"{of}-{what}", importance)
        for of in ("CPU", "MEM")
        for what, importance in importances.items()
    ]
    entries = []
    for each in footprints:
        address = each.address
        name = f"{address.scope}/{address.kind.lower()}/{address.name}"
        nearly_full = [room for room in each.quotas if room.hard and room.share >= NEARLY_FULL]
        row = (
            name if grouping is Grouping.WORKLOAD else address.name,
            str(each.pods),
            *cells("cpu", each.cpu),
            *cells("memory", each.memory),
            ", ".join(map(_quota_left, each.quotas)),
        )
        warning = ", ".join(f"quota {r.quota}: {_quota_left(r)}" for r in nearly_full)
        entries.append(AnswerRow(row, link=address, warning=warning))
    quota = Column("QUOTA-LEFT", _ESSENTIAL, main=True)  # It takes the room that is left.
    return Sheet((Column(grouping.upper()), Column("PODS"), *figures, quota), entries)


def _quota_left(room: QuotaRoom) -> str:
    """Write what is left of one limit of a ResourceQuota, as in "pods 2 of 10"."""
    left, hard = (_amount(room.resource, amount) for amount in (room.left, room.hard))
    return f"{room.resource} {left} of {hard}"


def _amount(resource: str, amount: float) -> str:
    """Write an amount as a Kubernetes quantity: to 2 decimals, or below 1 to a millicore."""
    return format_amount(resource, round(amount, 2 if amount >= 1 else 3)) if amount else "0"


def _percentage(amount: float | None, whole: float | None) -> str:
    return f"{amount / whole:.0%}" if amount is not None and whole else ""


def footprint_json(footprint: Footprint) -> Body:
    """Build the JSON of the CPU and memory of one node, namespace or workload."""

    def load_json(load: Load) -> Body:
        """Give requests and use, with a node's allocatable, or else their mismatch.

        "idle" is requested but not used, and "over" is used beyond requests. Both need a
        measurement.
        """
        figures: Body = {"requested": load.requested, "used": load.used}
        if footprint.grouping is Grouping.NODE:
            figures["allocatable"] = load.limit
        else:
            gaps = {"idle": load.unused, "over": load.unrequested}
            figures |= dict.fromkeys(gaps) if load.used is None else gaps
        return {key: each and round(each, 6) for key, each in figures.items()}

    extra_fields: dict[Grouping, Body] = {
        Grouping.NODE: {"max_pods": footprint.max_pods, "taints": footprint.taints},
        Grouping.NAMESPACE: {"quotas": [r._asdict() | {"left": r.left} for r in footprint.quotas]},
    }
    return {
        "level": footprint.grouping,
        **address_json(footprint.address),
        "pods": footprint.pods,
        "cpu": load_json(footprint.cpu),
        "memory": load_json(footprint.memory),
        **extra_fields.get(footprint.grouping, {}),
    }
