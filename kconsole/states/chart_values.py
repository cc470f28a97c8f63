"""Reads the values that a user gives a chart, once, however often Helm then renders it."""

import json
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import field
from typing import Self

from kconsole.model.chart import ChartOptions
from kconsole.model.errors import InputError
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED
from kconsole.model.text import line_at
from kconsole.model.value_class import value_class
from kconsole.states import sops
from kconsole.states.chart_files import ChartFiles
from kconsole.states.folders import refuse_blank_or_lossy_yaml
from kconsole.yamlio.reader import MAX_BYTES, check_no_text_is_lost, decode_text

_MASK = re.compile(f"{re.escape(HIDDEN)}|{re.escape(HIDDEN_CHANGED)}")
_UNESCAPED_COMMA = re.compile(r"(?<!\\),")
_READING_A_PIPE = threading.Lock()
"""Renderings may run side by side, and two readers would each get a part of a pipe."""


@value_class()
class Values:
    """The values files and `--set` options that the user has given a chart."""

    options: ChartOptions
    texts: Mapping[str, str] = field(repr=False)
    """Whatever `tpl` could make a template of, by where it came from."""
    in_memory: Mapping[str, bytes] = field(repr=False)
    """The contents that Helm cannot read for itself, a pipe's or a decrypted file's, by name."""
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    """The values that were encrypted."""

    @classmethod
    def read(cls, options: ChartOptions, chart: ChartFiles) -> Self:
        """Read, decrypt and check the values files; raise InputError if Helm would misread one.

        Pipes and decrypted files are kept in memory. A missing file is passed over, since Helm
        reports that itself. `texts` gathers, by its origin, all that a chart's `tpl` could run as a
        template; `secrets` are the decrypted values, for masking.
        """
        check_no_text_is_lost(chart.text("values.yaml"), chart.name_of("values.yaml"))
        names = dict.fromkeys([*options.values, *(name for _, name in set_files(options))])
        in_memory = {name: _read_pipe(name, options.piped) for name in names if _is_pipe(name)}
        texts = {"--set": "\n".join(options.set_values + options.set_strings)}
        secrets: set[str] = set()
        for name in (each for each in names if each in in_memory or os.path.isfile(each)):
            data = in_memory[name] if name in in_memory else _read_once(name)
            if decrypted := sops.decrypt(data.decode(json.detect_encoding(data), "replace"), name):
                data = in_memory[name] = decrypted.data
                secrets |= decrypted.secrets
            if name in options.values:
                texts[name] = decode_text(data, name)
                refuse_blank_or_lossy_yaml(texts[name], name)
                _check_is_unmasked(texts[name], name)
            else:  # A --set-file need not be YAML.
                texts[name] = data.decode(errors="replace")
        return cls(options, texts, in_memory, frozenset(secrets))

    def arguments(self, path_for_bytes: Callable[[str, bytes], str]) -> Iterator[str]:
        """Yield Helm's options for the values.

        Helm cannot read a pipe or an encrypted file itself, so `path_for_bytes` is given its name
        and contents, and returns a path at which Helm can.
        """

        def path_of(name: str) -> str:
            return path_for_bytes(name, self.in_memory[name]) if name in self.in_memory else name

        yield from (f"--values={_as_one_file(path_of(name))}" for name in self.options.values)
        yield from (f"--set={value}" for value in self.options.set_values)
        yield from (f"--set-string={value}" for value in self.options.set_strings)
        yield from (f"--set-file={key}={path_of(name)}" for key, name in set_files(self.options))


def set_files(options: ChartOptions) -> Iterator[tuple[str, str]]:
    """Yield the key and the file of each `--set-file`."""
    pairs = (pair for each in options.set_files for pair in _UNESCAPED_COMMA.split(each))
    return (pair.partition("=")[::2] for pair in pairs)


def _as_one_file(path: str) -> str:
    """Quote a path for Helm's `--values`, which is a row of CSV, so that no comma splits it."""
    return '"' + path.replace('"', '""') + '"'


def _check_is_unmasked(text: str, name: str) -> None:
    """Raise InputError if values hold a mask such as "(hidden)", as printed values do."""
    if mask := _MASK.search(text):
        line = line_at(text, mask.start())
        raise InputError(
            f"{name}:{line}: {mask[0]} is a mask, and would be written in place of the secret. "
            "Print these values again with --show-secrets."
        )


def _is_pipe(name: str) -> bool:
    """Tell whether a name is standard input, a pipe or a device, which can be read only once."""
    is_special = os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name))
    return name == "-" or name.startswith("/dev/") or is_special


def _read_pipe(name: str, already_read: dict[str, bytes]) -> bytes:
    """Return a pipe's contents, from `already_read` after the first time, as it is then empty."""
    with _READING_A_PIPE:
        # A plain file under /dev, as in /dev/shm, can be read again, and may have been edited.
        if name not in already_read or os.path.isfile(name):
            already_read[name] = _read_once(name)
        return already_read[name]


def _read_once(name: str) -> bytes:
    """Read all of a file or pipe, `-` being standard input; raise InputError if that fails."""
    try:
        with open("/dev/stdin" if name == "-" else name, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{name}: it is larger than {MAX_BYTES // 2**20} MB")
    return data
