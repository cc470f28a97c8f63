import os
from pathlib import Path

import pytest

from kconsole.states import loading
from kconsole.workspace import file_watch
from tests.support.objects import write


@pytest.mark.parametrize(
    ("change", "is_noticed", "walks"),
    [
        (lambda: None, False, 1),
        (lambda: write("app/a.yaml", "longer"), True, 2),
        (lambda: write("app/empty/new.yaml", ""), True, 2),
        (lambda: Path("app/a.yaml").unlink(), True, 2),
        (lambda: write("app/notes.txt", ""), False, 2),
    ],
)
def test_folders_are_walked_again_only_once_something_has_moved(change, is_noticed, walks):
    write("app/a.yaml", "a")
    Path("app/empty").mkdir()
    for folder in ("app", "app/empty"):
        os.utime(folder, (0, 0))  # The clock for files may not tick within this test.
    walked = []
    watch = file_watch.FileWatch(["app"], lambda: walked.append(1) or loading.inputs(["app"]))
    assert watch.has_changed()
    change()
    assert (watch.has_changed(), len(walked)) == (is_noticed, walks)
