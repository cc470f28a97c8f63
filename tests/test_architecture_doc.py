"""The examples in docs/architecture.md work as they stand, each in the module that it names."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs/architecture.md").read_text()
KIND, READINESS, RELATIONS, ROW_ACTION = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
QUEUE = {
    "apiVersion": "example.com/v1",
    "kind": "Queue",
    "metadata": {"name": "jobs", "namespace": "shop", "generation": 1},
    "spec": {"shards": 2, "secretName": "login"},
    "status": {"observedGeneration": 1, "readyShards": 1},
}


@pytest.mark.parametrize(
    ("module", "example", "question", "answer"),
    [
        (
            "providers.kubernetes.status.judge",
            KIND + READINESS,
            f"health_of({QUEUE}).message",
            "waiting for shards",
        ),
        (
            "providers.kubernetes.graph.relations",
            KIND + RELATIONS,
            f"refs_from({QUEUE}, Verb.READS)[0].name",
            "login",
        ),
        (
            "tui.screens.browse.actions",
            ROW_ACTION,
            "__import__('kconsole.tui.help').tui.screens.browse.screen.BrowseScreen.BINDINGS",
            "id='copy_namespace'",
        ),
    ],
    ids=["readiness", "relations", "row action"],
)
def test_one_row_and_one_function_are_enough(module, example, question, answer):
    # In a process of its own, since an example changes its module's table.
    program = (
        f"import kconsole.{module} as m; exec({example!r} + {f'print({question})'!r}, vars(m))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert answer in done.stdout, done.stderr
