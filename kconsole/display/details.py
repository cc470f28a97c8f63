"""Lays out a resource's details and its relatives, each line with the resource that it names."""

import time
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from kconsole.display.lines import EMPTY_LINE, Line, TextStyle, hanging, line
from kconsole.display.problems import entry_lines
from kconsole.display.row_health import row_health
from kconsole.model.problem import Problem, ProblemReport
from kconsole.model.resource import HEALTH_TITLE, Related, Relatives, Section
from kconsole.model.state import Address

LinkedLine = tuple[Line, Address | None]
_BLANK: LinkedLine = (EMPTY_LINE, None)
_MAX_CAUSES = 3
_MAX_COLUMN = 44


def details_lines(
    address: Address, problems: Sequence[Problem], sections: Sequence[Section]
) -> list[LinkedLine]:
    """Write the root causes of a resource's trouble, and then its sections.

    A cause's lines link to the first other resource that is involved in it.
    """
    lines: list[LinkedLine] = []
    for problem in problems[:_MAX_CAUSES]:
        others = (each for each in problem.resources if each != address)
        link = next(others, None)
        lines += [*((text, link) for text in entry_lines(problem)), _BLANK]
    # The health section is left out after a root cause, which it would only repeat.
    for section in (s for s in sections if s.facts and not (problems and s.title == HEALTH_TITLE)):
        lines += [(line((section.title, TextStyle.ACCENT)), None), *fact_lines(section), _BLANK]
    return lines


def relatives_lines(relatives: Relatives) -> list[LinkedLine]:
    """Draw a resource, the tree of what it uses, and the tree of what uses it."""
    root, report = relatives.itself.row.address, relatives.report
    lines = [_relative_line(relatives.itself, root, report)]
    for title, nodes in (("Uses", relatives.uses), ("Used by", relatives.used_by)):
        nothing = "  nothing" if report.is_whole else "  nothing that could be read"
        lines += [_BLANK, (line((title, TextStyle.ACCENT)), None)]
        lines += list(_tree_lines(nodes, root, report)) or [
            (line((nothing, TextStyle.MUTED)), None)
        ]
    # End with the warnings about what could not be read.
    for unchecked in (each for each in report.problems if each not in report.found):
        lines += [_BLANK, (line((unchecked.message, TextStyle.MUTED)), None)]
    return lines


def fact_lines(section: Section, *, arrows: bool = True) -> Iterator[LinkedLine]:
    """Align a section's facts in columns, of which the last wraps.

    With `arrows`, a fact that links to a resource starts with an arrow.
    """
    columns = zip_longest(*(fact.cells[:-1] for fact in section.facts), fillvalue="")
    widths = [min(max(map(len, column)), _MAX_COLUMN) for column in columns]
    for fact in section.facts:
        *first, last = fact.cells
        style = TextStyle.BAD if fact.warning else TextStyle.PLAIN
        lead = "".join(f"{cell:<{width}}  " for cell, width in zip(first, widths, strict=False))
        arrow = line(("› " if fact.link else "  ", TextStyle.ACCENT)) if arrows else ()
        # In a fact of two cells the first is a label, and so is dimmed.
        labels = line((lead, TextStyle.MUTED if len(first) == 1 and not fact.warning else style))
        yield hanging((*arrow, *labels), line((last, style))), fact.link


def _tree_lines(
    nodes: Sequence[Related], root: Address, report: ProblemReport, branches: str = ""
) -> Iterator[LinkedLine]:
    """Draw related resources and their children as a tree, each line after `branches`."""
    for node in nodes:
        is_last = node is nodes[-1]
        yield _relative_line(node, root, report, branches + ("└─ " if is_last else "├─ "))
        below = branches + ("   " if is_last else "│  ")
        yield from _tree_lines(node.children, root, report, below)
        if node.left_out:
            yield line((f"{below}and {node.left_out} more", TextStyle.MUTED)), None


def _relative_line(
    node: Related, root: Address, report: ProblemReport, branches: str = ""
) -> LinkedLine:
    """Draw one resource of the tree: its health, its relation, its name and what is wrong.

    `branches` is the tree's drawing before it, and is empty for the `root`.
    """
    address, health = node.row.address, row_health(node.row, report, time.time())
    glyph, style, message = health.glyph, health.style, health.message
    if not node.exists:
        glyph, style, message = "✖", TextStyle.BAD, "does not exist"
    for worst_problem in report.about(address)[:1] if node.exists else ():
        # Show the resource's own symptom: the root cause would repeat all along the tree.
        message = next((e.symptom for e in worst_problem.affects if e.address == address), message)
    name = address.name if address.scope in ("", root.scope) else address.scoped_name
    lead = line((branches, TextStyle.MUTED), (f"{glyph} ", style))
    text = line(
        (f"{node.relation} " if node.relation else "", TextStyle.MUTED),
        (f"{address.kind} {name}", TextStyle.PLAIN if branches else TextStyle.STRONG),
        (f"  {message}" if message else "", style),
    )
    return hanging(lead, text), address if node.exists else None
