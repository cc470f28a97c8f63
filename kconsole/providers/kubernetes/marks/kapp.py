"""Reads kapp's change groups and change rules, and says what they put before what."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from kconsole.model.body import Body, dig
from kconsole.model.state import State
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind

GROUP = "kapp.k14s.io/change-group"
RULE = "kapp.k14s.io/change-rule"

_RULE = re.compile(r"(upsert|delete) +(after|before) +(upserting|deleting) +(\S+)")
_RULE_FORM = "upsert|delete after|before upserting|deleting GROUP"
_PLACEHOLDER = re.compile(r"\{(.+?)\}")


def ordered_pairs(states: Sequence[State]) -> Iterator[tuple[State, State]]:
    """Yield (first, then) for each two states that a kapp change rule puts in order.

    A rule reads like "upsert after deleting GROUP". A `present` state is upserted, any other
    deleted.
    """
    members: dict[tuple[str, bool], list[State]] = defaultdict(list)
    for state in states:
        for _, group in _expanded_annotations(state, GROUP):
            members[group, state.present].append(state)
    for state in states:
        rules = (_RULE.fullmatch(text) for _, text in _expanded_annotations(state, RULE))
        for action, order, their_action, group in (rule.groups() for rule in rules if rule):
            if state.present != (action == "upsert"):
                continue  # The rule is for an action that this state does not take.
            for other in members[group, their_action == "upserting"]:
                if other is not state:
                    yield (other, state) if order == "after" else (state, other)


def mistakes(state: State) -> Iterator[tuple[str, str]]:
    """Yield each of kapp's change groups and rules that is ill-formed, with what is wrong."""
    groups, rules = _expanded_annotations(state, GROUP), _expanded_annotations(state, RULE)
    for annotation, text in (*groups, *rules):
        if unknown_placeholder := _PLACEHOLDER.search(text):
            known = ", ".join(f"{{{name}}}" for name in _placeholders(state))
            yield annotation, f"{unknown_placeholder[0]} is not one of the placeholders {known}"
        elif annotation.startswith(RULE) and not _RULE.fullmatch(text):
            yield annotation, f"'{text}' is not '{_RULE_FORM}'"
        elif annotation.startswith(GROUP) and len(text.split()) != 1:
            yield annotation, f"'{text}' is not one word"


def written_annotations(body: Body, name: str) -> dict[str, str]:
    """Return the annotation of this name, and those that add a dot and a suffix to it."""
    annotations = dig(body, "metadata", "annotations")
    pairs = annotations.items() if isinstance(annotations, dict) else ()
    return {key: str(text) for key, text in pairs if f"{key}.".startswith(f"{name}.")}


def _expanded_annotations(state: State, name: str) -> Iterator[tuple[str, str]]:
    """Yield each annotation of this name, with the placeholders that are known filled in."""

    def value(match: re.Match[str]) -> str:
        """Return a placeholder's value; an unknown one stays as it is written."""
        return _placeholders(state).get(match[1], match[0])

    for annotation, text in written_annotations(state.body, name).items():
        yield annotation, _PLACEHOLDER.sub(value, text.strip())


def _placeholders(state: State) -> dict[str, str]:
    """Return what each of kapp's placeholders, such as {name}, stands for in an object."""
    address = state.address
    crd = state.body if GroupKind.at(address) == gvk.CRD else {}
    return {
        "api-group": address.group,
        "kind": address.kind,
        "name": address.name,
        "namespace": address.scope,
        "crd-kind": str(dig(crd, "spec", "names", "kind", default="")),
        "crd-group": str(dig(crd, "spec", "group", default="")),
    }
