"""Parses a first line such as `#!jinja | metalk8s_kubernetes context=prod&absent=True`."""

import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, unquote_plus

from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.state import TargetRef
from kconsole.model.text import line_at
from kconsole.model.value_class import value_class
from kconsole.states.folders import STDIN

RENDERER = "metalk8s_kubernetes"
_RENDERERS = ("jinja", "yaml", "json", "replacements", RENDERER)
_OPTIONS = ("kubeconfig", "context", "absent")
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
_LINE = re.compile(r"\A\s*?#!(?!/|require\b|END\b)([^\r\n]*)")


@value_class()
class Shebang:
    """What a file's first line asks for: Jinja, plain manifests, and their cluster and presence."""

    jinja: bool = False
    manifests: bool = False
    kubeconfig: str = ""
    context: str = ""
    absent: bool = False
    literal_kubeconfig: str = ""
    literal_context: str = ""
    """These two keep each `+`, which in a query stands for a space."""

    def target_ref(self, file: Path | None) -> TargetRef:
        """Refer to the cluster that this line names, in the file that has it.

        A `+` means a space, as in a URL's query, unless a kubeconfig or context has the literal
        name.
        """
        spaced = cluster_named_in(file, self.kubeconfig, self.context)
        literal = cluster_named_in(file, self.literal_kubeconfig, self.literal_context)
        return replace(
            spaced,
            kubeconfig=(literal if os.path.exists(literal.kubeconfig) else spaced).kubeconfig,
            # Contexts are not known yet, so pass on both readings where they differ.
            literal_context="" if literal.context == spaced.context else literal.context,
        )


def cluster_named_in(file: Path | None, kubeconfig: str, context: str) -> TargetRef:
    """Refer to a cluster that a file names, with its kubeconfig taken relative to that file."""
    if "\0" in kubeconfig:
        raise InputError(f"{file or STDIN}: the kubeconfig is not a possible file name")
    folder = file.parent if file else Path()
    path = os.path.realpath(folder / os.path.expanduser(kubeconfig)) if kubeconfig else ""
    return TargetRef("k8s", context, path)


def parse(text: str, name: str) -> Shebang | None:
    """Parse a file's shebang; return None if it has none.

    It may follow blank lines, since missing `absent=True` would create what is to be deleted.
    Only `RENDERER`, metalk8s_kubernetes, takes options. They are a URL's query, where a `+` may
    mean a space or itself, so the `literal_` fields keep the second reading.
    """
    found = _LINE.match(text)
    if not found:
        return None
    at = f"{name}:{line_at(text, found.end())}: "
    renderers, options = [], {}
    for stage in found[1].split("|"):
        renderer, *query = re.split(r"[\s?]+", stage.strip(), maxsplit=1)
        if renderer not in _RENDERERS:
            hint = did_you_mean(renderer, _RENDERERS)
            raise InputError(f"{at}the renderer '{renderer}' is not supported.{hint}")
        if query and renderer != RENDERER:
            raise InputError(f"{at}the renderer '{renderer}' takes no options")
        renderers.append(renderer)
        options.update(_parse_options("".join(query), at))
    absent = _BOOLEANS.get(unquote(options.get("absent", "false")).lower())
    if absent is None:
        raise InputError(f"{at}absent must be True or False")
    kubeconfig, context = options.get("kubeconfig", ""), options.get("context", "")
    return Shebang(
        jinja="jinja" in renderers,
        manifests=RENDERER in renderers,
        kubeconfig=unquote_plus(kubeconfig),
        context=unquote_plus(context),
        absent=absent,
        literal_kubeconfig=unquote(kubeconfig),
        literal_context=unquote(context),
    )


def _parse_options(query: str, at: str) -> dict[str, str]:
    """Split `key=value&key=value`, leaving the values quoted. `at` is the prefix for errors."""
    options: dict[str, str] = {}
    for pair in filter(None, map(str.strip, query.split("&"))):
        key, _, value = pair.partition("=")
        if key not in _OPTIONS:
            raise InputError(f"{at}unknown option '{key}'.{did_you_mean(key, _OPTIONS)}")
        if key in options or not value or re.search(r"\s\w+=", value):
            raise InputError(f"{at}give '{key}' one value, and join options with &")
        options[key] = value
    return options
