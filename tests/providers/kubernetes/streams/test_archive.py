"""What a container sends never leads outside the chosen folder."""

import io
import tarfile

import pytest

from kconsole.model.errors import TargetError
from kconsole.providers.kubernetes.streams.archive import pack, unpack
from tests.support.objects import write
from tests.support.tables import table


def archive(*members):
    """Build an archive of files by name, and of other members as (name, type, link)."""
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as tar:
        for member in members:
            info = tarfile.TarInfo(member if isinstance(member, str) else member[0])
            info.mode = 0o6777
            if isinstance(member, str):
                info.size = 4
            else:
                info.type, info.linkname = member[1:]
            tar.addfile(info, io.BytesIO(b"evil"))
    data.seek(0)
    return data


@table(
    "members",
    {
        "upwards": [["../victim"]],
        "upwards from within": [["logs/../../victim"]],
        "absolute": [["ROOT/victim"]],
        "beside what was asked for": [["sibling"]],
        "a longer name": [["logs2/x"]],
        "through a link to a folder": [[("logs/out", tarfile.SYMTYPE, "ROOT"), "logs/out/victim"]],
        "through a link to a file": [[("logs/out", tarfile.SYMTYPE, "../../victim"), "logs/out"]],
        "through a hard link": [[("logs/out", tarfile.LNKTYPE, "ROOT/victim"), "logs/out"]],
        "through a hard link upwards": [
            [("logs/out", tarfile.LNKTYPE, "logs/../../../victim"), "logs/out"]
        ],
        "a device": [[("logs/null", tarfile.CHRTYPE, "")]],
    },
)
def test_a_hostile_member_is_left_out(members, tmp_path):
    (members,) = members
    victim, folder = write("victim", "mine"), tmp_path / "chosen"
    folder.mkdir()
    rooted = (
        each.replace("ROOT", str(tmp_path))
        if isinstance(each, str)
        else (*each[:2], each[2].replace("ROOT", str(tmp_path)))
        for each in members
    )
    copied = unpack(archive("./logs/fine", *rooted), "logs", folder)
    assert len(copied.left_out) == 1
    assert victim.read_text() == "mine"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["chosen", "victim"]
    assert [each.name for each in folder.iterdir()] == ["logs"]
    assert not any(each.is_symlink() for each in folder.rglob("*"))
    assert (folder / "logs/fine").stat().st_mode & 0o7777 == 0o755


def test_nothing_is_overwritten_not_even_through_a_link(tmp_path):
    write("dump", "mine")
    (tmp_path / "dump.1").symlink_to("elsewhere")
    assert unpack(archive("dump"), "dump", tmp_path).path == str(tmp_path / "dump.2")
    assert (tmp_path / "dump").read_text() == "mine"
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize(
    "data", [archive("logs/a").read(514), b"not an archive" * 99, archive("other").read()]
)
def test_a_broken_or_empty_archive_leaves_nothing(data, tmp_path):
    with pytest.raises(TargetError):
        unpack(io.BytesIO(data), "logs", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_what_is_packed_names_no_local_owner_and_unpacks_alike(tmp_path):
    write("from/site/a/b.txt", "text")
    data = io.BytesIO()
    assert pack(tmp_path / "from/site", data)[:3] == ("site", 1, 4)
    with tarfile.open(fileobj=io.BytesIO(data.getvalue())) as tar:
        assert {(each.uid, each.uname) for each in tar} == {(0, "")}
    unpack(io.BytesIO(data.getvalue()), "site", tmp_path)
    assert (tmp_path / "site/a/b.txt").read_text() == "text"
