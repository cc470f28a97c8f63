"""Measures kconsole beside k9s and kubectl, interleaved, on an API server with no controllers."""

import argparse
import os
import platform
import sys
import time
import traceback
from collections.abc import Sequence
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
    pods,
    problems,
    storm,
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
    "chain": growth.chain,
    "storm": storm.storm,
    "pods": pods.many_pods,
    "prune": problems.prune,
    "problems": problems.problems,
    "answers": answers.answers,
    "references": problems.broken_references,
    "logs": logs.flood,
}
ON_THEIR_OWN_CLUSTER = ("problems", "answers", "references", "logs")
"""They read every namespace, or need controllers. All other parts share one cluster."""


def rounded(value: float) -> str:
    """Format a number to three significant digits."""
    return f"{float(f'{value:.3g}'):,g}"


def row(figure: Figure) -> str:
    """Format a figure's medians, ratio and verdict as a row of a Markdown table."""
    ours = median(figure.ours)
    other = median(figure.theirs) if figure.theirs else None
    measured = ours / other if other else ours
    unit = f" {figure.unit}" if other is None else "x"
    theirs = f"{rounded(other)} {figure.unit} ({figure.peer})" if other else ""
    target = f"{figure.target:g}{unit}" if figure.target is not None else ""
    verdict = ""
    if figure.target is not None:
        verdict = "met" if measured <= figure.target else "**missed**"
    ratio = f"{measured:.2f}x" if other else ""
    cells = (figure.work, f"{rounded(ours)} {figure.unit}", theirs, ratio, target, verdict)
    return f"| {' | '.join(cells)} |"


def run_on_one_cluster(names: Sequence[str], rounds: int) -> list[str]:
    """Run some parts and print their rows. Return the names of those that failed."""
    finished = []
    try:
        with Bench(rounds, runs_pods="logs" in names) as bench:
            finished += (name for name in names if run_part(name, bench))
    except Exception:  # noqa: BLE001 - the other clusters' parts still run
        traceback.print_exc()
    return [name for name in names if name not in finished]


def run_part(name: str, bench: Bench) -> bool:
    """Print a part's rows as they come, and its time to standard error. Tell whether it ended."""
    started = time.monotonic()
    try:
        for figure in PARTS[name](bench):
            print(row(figure), flush=True)
    except Exception:  # noqa: BLE001 - the other parts still run
        traceback.print_exc()
        return False
    finally:
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return True


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks/run", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--rounds", type=int, default=5, help="how many runs give each median")
    arguments = parser.parse_args()
    names = arguments.parts or list(PARTS)
    if unknown := [name for name in names if name not in PARTS]:
        parser.error(f"there is no part '{unknown[0]}'")
    sys.setswitchinterval(0.0002)  # The thread that makes load must not hold up the stopwatch.
    processor = next(
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if "name" in line
    )
    print(
        f"{os.cpu_count()} cores of{processor.partition(':')[2]}, Python "
        f"{platform.python_version()}\n"
    )
    print("| Work | kconsole | Compared with | Ratio | Target | |\n|---|---|---|---|---|---|")
    shared = [name for name in names if name not in ON_THEIR_OWN_CLUSTER]
    groups = filter(None, (shared, *([name] for name in names if name not in shared)))
    failed = [name for group in groups for name in run_on_one_cluster(group, arguments.rounds)]
    if failed:
        sys.exit(f"Parts that failed: {' '.join(failed)}")


main()
