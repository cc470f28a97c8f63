"""Answers a shell's request for completions, or kubectl's, with plain words and nothing else."""

import os
import re
import signal
from contextlib import suppress

import click
from click.shell_completion import (
    BashComplete,
    CompletionItem,
    FishComplete,
    ShellComplete,
    ZshComplete,
)

from kconsole.model.text import one_line

VARIABLE = "_KCONSOLE_COMPLETE"
_GIVE_UP_SECONDS = 5
_PLAIN_WORD = re.compile(r"[\w.@:/+,=-]+")
"""Bash puts a completion on the line unquoted, so anything else could be run or expanded."""
_BASH_WORD_BREAK = re.compile(r"[:=@]+")
_COBRA_OFFERS_FILES, _COBRA_OFFERS_NO_FILES = 0, 4


class _Completions(ShellComplete):
    """Finds the completions of a line in the same way for every shell."""

    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem[str]]:
        """Return what may take the place of the incomplete word; on any failure, nothing.

        After `--option=`, each completion gets that prefix. Only click's "plain" items are words to
        check; the others ask the shell itself to complete a file or a folder.
        """
        option = re.match(r"--[\w-]+=", incomplete)
        prefix = option[0] if option else ""
        with suppress(Exception):
            return [
                CompletionItem(prefix + item.value, item.type, one_line(item.help or ""))
                for item in self._of_command_or_console(args, incomplete)
                if item.type != "plain" or _can_complete(prefix + item.value, incomplete)
            ]
        return []

    def _of_command_or_console(self, args: list[str], typed: str) -> list[CompletionItem[str]]:
        """Complete a command's line. If it names no command, complete it as one for `console`.

        For the first word, the commands' names come first, and an option may be the group's own.
        """
        assert isinstance(self.cli, click.Group)
        if args and args[0] in self.cli.commands:
            return super().get_completions(args, typed)
        first_words = [] if args else super().get_completions([], typed)
        if first_words and not typed.startswith("-"):
            return first_words
        of_console = super().get_completions(["console", *args], typed)
        return list({item.value: item for item in (*first_words, *of_console)}.values())


class _Bash(_Completions, BashComplete):
    """Bash cuts a word such as an EKS ARN at : = and @, and replaces only the last piece."""

    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem[str]]:
        """Complete whole words, and return of each completion the part that bash will replace."""
        *words, whole_word = _rejoined([*args, incomplete])
        # Bash replaces an @ along with what follows it, and leaves : and = where they are.
        replaced = incomplete.lstrip(":=")
        follows_at_sign = whole_word.endswith(f"@{replaced}") and args and args[-1].endswith("@")
        if follows_at_sign:
            replaced = f"@{replaced}"
        kept_length = len(whole_word) - len(replaced)
        found = super().get_completions(words, whole_word)
        return [CompletionItem(item.value[kept_length:], item.type) for item in found]


class _Zsh(_Completions, ZshComplete):
    """Zsh needs nothing of its own."""


class _Fish(_Completions, FishComplete):
    """Fish gets Click's script, changed so that it does not cut staging,prod at the comma."""

    source_template = FishComplete.source_template.replace('split ","', 'split --max 1 ","')


def answer_shell(commands: click.Group, instruction: str) -> int:
    """Print the script for `SHELL_source`, or the completions for `SHELL_complete`.

    Return the exit code.
    """
    shell, _, request = instruction.partition("_")
    shell_class = {"bash": _Bash, "zsh": _Zsh, "fish": _Fish}.get(shell)
    if shell_class is None or request not in ("source", "complete"):
        click.echo(f"Set {VARIABLE} to bash_source, zsh_source or fish_source.", err=True)
        return 2
    completions = shell_class(commands, {}, "kconsole", VARIABLE)
    if request == "source":
        click.echo(completions.source(), nl=False)
    else:
        click.echo(completions.complete())
    return 0


def answer_kubectl(commands: click.Group, words: list[str]) -> None:
    """Print the completions of the last word, as kubectl wants them from a plugin.

    That is one on each line, with a tab before any description, and then a Cobra directive.
    """
    *args, typed = words or [""]
    found = _Completions(commands, {}, "kconsole", VARIABLE).get_completions(args, typed)
    plain = [item for item in found if item.type == "plain"]
    for item in plain:
        # After `--option=`, kubectl wants the value without that prefix.
        value = item.value.split("=", 1)[-1] if typed.startswith("--") else item.value
        click.echo(f"{value}\t{item.help}" if item.help else value)
    # An item that is not "plain" asks for file names, which the directive then lets the shell add.
    click.echo(f":{_COBRA_OFFERS_NO_FILES if plain == found else _COBRA_OFFERS_FILES}")


def _can_complete(word: str, typed: str) -> bool:
    """Tell whether a word continues the typed text, and is safe to put on a command line."""
    passes_for_an_option = word.startswith("-") and not typed
    return word.startswith(typed) and bool(_PLAIN_WORD.fullmatch(word)) and not passes_for_an_option


def _rejoined(pieces: list[str]) -> list[str]:
    """Join what bash has cut at : = and @. An empty piece, or an option, starts a new word."""
    words: list[str] = []
    follows_break = False
    for piece in pieces:
        is_break = bool(_BASH_WORD_BREAK.fullmatch(piece))
        if words and (is_break or (follows_break and piece[:1] not in ("", "-"))):
            words[-1] += piece
        else:
            words.append(piece)
        follows_break = is_break
    return words


def limit_time_and_drop_errors() -> None:
    """Keep this process from ever printing an error, or running for more than a few seconds.

    The user is in the middle of a line, and the command will report the same fault when it runs.
    The limit is a hard exit, since a blocked read of a pipe or a DNS lookup cannot be cancelled.
    """
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.alarm(_GIVE_UP_SECONDS)
