"""Measures kconsole beside k9s and kubectl, interleaved, on an API server with no controllers."""

import argparse
import os
import platform
import sys
from pathlib import Path
from statistics import median

from benchmarks import (
    answers,
    charts,
    commands,
    consoles,
    editor,
    fleet,
    growth,
    logs,
    problems,
    recording,
)
from benchmarks.bench import Bench, Figure

PARTS = {
    "small": consoles.small_list,
    "plan": commands.plan,
    "apply": commands.apply,
    "chart": charts.upgrade,
    "preview": commands.preview,
    "editor": editor.editor,
    "large": consoles.large_list,
    "fleet": fleet.lists,
    "project": fleet.project,
    "export": commands.export,
    "scaling": commands.scaling,
    "growth": growth.growth,
    "problems": problems.problems,
    "answers": answers.answers,
    "references": problems.broken_references,
    "storm": consoles.storm,
    "recording": recording.busy_namespace,
    "logs": logs.flood,
}


def rounded(value: float) -> str:
    """Format a number to three significant digits."""
    return f"{float(f'{value:.3g}'):,g}"


def row(figure: Figure) -> str:
    """Format a figure's medians, ratio and verdict as a row of a Markdown table."""
    ours = median(figure.ours)
    other = median(figure.theirs) if figure.theirs else None
    measured = ours / other if other else ours
    unit = figure.unit if other is None else "x"
    theirs = f"{rounded(other)} {figure.unit} ({figure.peer})" if other else ""
    target = f"{figure.target:g}{unit}" if figure.target is not None else ""
    verdict = ""
    if figure.target is not None:
        verdict = "met" if measured <= figure.target else "**missed**"
    ratio = f"{measured:.2f}x" if other else ""
    cells = (figure.work, f"{rounded(ours)} {figure.unit}", theirs, ratio, target, verdict)
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks/run", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--rounds", type=int, default=5, help="how many runs give each median")
    arguments = parser.parse_args()
    sys.setswitchinterval(0.0002)  # The thread that makes load must not hold up the stopwatch.
    processor = next(
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if "name" in line
    )
    print(
        f"{os.cpu_count()} cores of{processor.partition(':')[2]}, Python "
        f"{platform.python_version()}\n"
    )
    print("| Work | kconsole | Compared with | Ratio | Target | |\n|---|---|---|---|---|---|")
    with Bench(arguments.rounds) as bench:
        for name in arguments.parts or PARTS:
            for figure in PARTS[name](bench):
                print(row(figure), flush=True)


main()
