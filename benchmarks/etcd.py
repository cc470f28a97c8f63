"""Copies and deletes objects in the sandbox's etcd, many times faster than its API server could.

Only set-up does this. A copy has the bytes that the API server stored, under another name and uid.
"""

import json
import re
import subprocess
from base64 import b64decode
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from uuid import uuid4

from kconsole.sandbox.binaries import find_control_plane

_PUTS_IN_A_TRANSACTION = 128
"""The most that etcd allows."""
_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Etcd:
    """The store of the sandbox in a folder. A prefix looks like `deployments/NAMESPACE/NAME`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._etcdctl = find_control_plane(None, print) / "etcdctl"

    def copy(self, folders: Iterable[str], name: str, new_names: Iterable[str]) -> None:
        """Copy the objects whose names start with `name`, once for each new name of that length."""
        originals = [put for folder in folders for put in self._as_puts(f"{folder}/{name}")]
        assert originals, f"there is no {name} to copy"
        puts = (
            _UID.sub(str(uuid4()), put.replace(name, new_name))
            for new_name in new_names
            for put in originals
        )
        while batch := "".join(islice(puts, _PUTS_IN_A_TRANSACTION)):
            self._run("txn", stdin=f"\n{batch}\n\n")

    def delete(self, prefix: str) -> None:
        self._run("del", "--prefix", f"/registry/{prefix}")

    def _as_puts(self, prefix: str) -> list[str]:
        """Return, for each object under a prefix, the line of a transaction that would store it."""
        listed = json.loads(self._run("get", "--prefix", f"/registry/{prefix}", "-w", "json"))
        return [
            f'put {b64decode(each["key"]).decode()} "{_escaped(b64decode(each["value"]))}"\n'
            for each in listed.get("kvs", ())
        ]

    def _run(self, *arguments: str, stdin: str = "") -> str:
        command = [str(self._etcdctl), "--endpoints=unix://localhost:1", "--command-timeout=60s"]
        return subprocess.check_output(
            [*command, *arguments], input=stdin, text=True, cwd=self._folder, env={}
        )


def _escaped(value: bytes) -> str:
    """Write bytes as the inside of a string in Go."""
    return "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\x{b:02x}" for b in value)
