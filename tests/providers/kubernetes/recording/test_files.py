"""A recording's files: what they cover after a kill or damage, and their bounds."""

import os
import time

import pytest

from kconsole.model.coverage import OPEN, Span, joined
from kconsole.model.state import Address
from kconsole.model.timeline import Observation, Sign
from kconsole.providers.kubernetes.recording import files, memory
from kconsole.providers.kubernetes.recording.files import RecordingReader, RecordingWriter

NOW = int(time.time()) - 10
SPAN = Span("", "ConfigMap", "configmaps", "", NOW)


def seen(second, **more):
    address = Address("server", "apps", "Deployment", "shop", "web")
    return Observation(NOW + second, address, Sign.CONTAINER_DIED, "x" * 100, **more)


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW + 10)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "recordings/cluster"


@pytest.fixture
def writer(folder):
    writer = RecordingWriter(folder)
    writer.append([], [(1, SPAN)], NOW)
    yield writer
    writer.close()


def read(folder):
    return RecordingReader(folder, "server").read()


def test_a_dead_recorder_covers_only_the_time_until_its_last_sign_of_life(writer, folder):
    writer.append([seen(1)], [], NOW + 2)
    assert joined(read(folder).spans) == [(NOW, OPEN)]
    writer.close()
    assert joined(read(folder).spans) == [(NOW, NOW + 2)]


def test_a_file_cut_at_any_byte_claims_no_time_whose_entry_it_lacks(writer, folder):
    for second in (1, 3):
        writer.append([seen(second)], [], NOW + second + 1)
    writer.close()
    (path,) = folder.iterdir()
    whole = path.read_bytes()
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        found = read(folder)
        until = max((span.end for span in found.spans), default=0)
        assert {NOW + s for s in (1, 3) if NOW + s <= until} <= {e.time for e in found.entries}
        assert found.caveats == []
    assert found.entries == [seen(1), seen(3)]


@pytest.mark.parametrize("damage", [b"\0\xff", b"[]", b'{"type":"change","time":1}'])
def test_a_damaged_line_is_a_gap_and_is_named(damage, writer, folder):
    for second in (1, 3, 5):
        writer.append([seen(second)], [], NOW + second + 1)
    writer.close()
    (path,) = folder.iterdir()
    lines = path.read_bytes().split(b"\n")
    lines[-5] = damage
    path.write_bytes(b"\n".join(lines))
    found = read(folder)
    assert found.entries == [seen(1), seen(5)]
    assert joined(found.spans) == [(NOW, NOW + 2), (NOW + 4, NOW + 6)]
    assert found.caveats == [f"{path} has 1 damaged line."]


def test_a_later_format_is_named_and_a_later_type_of_line_is_passed_over(writer, folder):
    (path,) = folder.iterdir()
    with path.open("a") as file:
        file.write('{"type":"rumour","time":1}\n')
    (folder / "z.jsonl").write_text('{"format":2}\nanything\n')
    assert read(folder).caveats == [f"{folder}/z.jsonl is from a later kconsole, and was not read."]


def test_the_oldest_files_go_and_so_does_the_claim_to_their_time(writer, folder, monkeypatch):
    monkeypatch.setattr(files, "FILE_BYTES", 1000)
    monkeypatch.setattr(files, "MAX_BYTES", 4000)
    for step in range(1, 41):
        writer.append([seen(step / 10)], [], NOW + step / 10)
    found = read(folder)
    ((start, end),) = joined(found.spans)
    assert sum(path.stat().st_size for path in folder.iterdir()) < 4500
    assert (start > NOW, end) == (True, OPEN)
    assert found.entries == [seen(n / 10) for n in range(1, 41) if NOW + n / 10 > start]


def test_an_end_that_is_learned_late_also_holds_for_the_file_before(writer, folder, monkeypatch):
    writer.append([], [], NOW + 5)
    monkeypatch.setattr(files, "FILE_BYTES", 1)
    writer.append([], [(1, SPAN._replace(end=NOW + 3))], NOW + 6)
    assert joined(read(folder).spans) == [(NOW, NOW + 3)]


def test_old_files_of_any_cluster_are_deleted(writer, folder):
    writer.close()
    (path,) = folder.iterdir()
    os.utime(path, (1, 1))
    other = RecordingWriter(folder.with_name("another"))
    other.append([], [], NOW)
    other.close()
    assert not path.exists()


def test_files_are_private_and_lack_lines_that_could_not_be_checked(writer, folder):
    writer.append([seen(1, quoted=("hunter22",), may_be_stored=False)], [], NOW + 1)
    (path,) = folder.iterdir()
    modes = [each.stat().st_mode & 0o777 for each in (folder.parent, folder, path)]
    assert (modes, read(folder).entries) == ([0o700, 0o700, 0o600], [seen(1)])


@pytest.mark.parametrize(("limit", "value"), [("MAX_ENTRIES", 2), ("MAX_BYTES", 25)])
def test_memory_drops_the_oldest_and_covers_only_what_is_left(limit, value, monkeypatch):
    monkeypatch.setattr(memory, limit, value)
    recording = memory.Recording()
    recording.open_span(SPAN)
    for second in range(1, 6):
        recording.add(seen(second, quoted=("ten bytes.",)))
    found = recording.records()
    assert [each.time - NOW for each in found.entries] == [4, 5]
    assert joined(found.spans) == [(NOW + 3, OPEN)]
