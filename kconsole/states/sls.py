"""Parses SLS, the state files of Idem and Salt: ids, types, arguments and what each requires."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kconsole.model import aws_kinds, references
from kconsole.model.body import Body
from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.state import MERGE_TYPES, Options, Source, State, Syntax, TargetRef
from kconsole.states import withheld
from kconsole.states.manifests import source_at
from kconsole.states.shebang import RENDERER
from kconsole.yamlio.spelling import as_values, as_written

ENV = "k8s.env"
AWS_TYPES = tuple(kind.type for kind in aws_kinds.KINDS)
ENGINE_ARGUMENTS = (
    "name",
    "require",
    "require_in",
    "timeout",
    "ignore_changes",
    "sensitive",
    "merge_type",
)
UNSUPPORTED = frozenset(
    [
        "names",
        "name_prefix",
        "recreate_on_update",
        "listen",
        "listen_in",
        "watch",
        "watch_in",
        "prereq",
        "prereq_in",
        "onchanges",
        "onchanges_in",
        "onchanges_any",
        "onfail",
        "onfail_in",
        "onfail_any",
        "onfail_all",
        "onfail_stop",
        "require_any",
        "arg_bind",
        "onlyif",
        "unless",
        "order",
    ]
)
_TYPES = ", ".join(("k8s.<group>.<version>.<kind>", ENV, *AWS_TYPES))
_KUBERNETES = re.compile(r"k8s\.[\w-]+\.\w+\.\w+")
_ENV_ARGUMENTS = ("kind", "namespace", "env_vars", "container")
_TEXT_ARGUMENTS = ("name", "require", "require_in")
_AWS_TEXT_ARGUMENTS = (
    *("policy", "policy_document", "assume_role_policy_document"),
    *("tags", "labels", "taints", "selectors", "launch_template", "remote_access"),
    *("access_policies", "kubernetes_groups", "pod_identity_associations"),
    *("client_id_list", "thumbprint_list"),
)
"""The maps and lists in which AWS takes every value as text."""
_TEXT_ARGUMENTS_BY_TYPE = {
    ENV: ("env_vars",),
    RENDERER: ("context",),
    **dict.fromkeys(AWS_TYPES, _AWS_TEXT_ARGUMENTS),
}
_ACTIONS = ("create", "update", "delete")
_DEFAULT_WAITER = {"delay": 15, "max_attempts": 40}


@dataclass
class SlsDeclaration:
    """A state whose requisites are still names, not yet resolved to other states."""

    state: State
    requisites: list[tuple[str, Any, Source]] = field(default_factory=list)
    """Each is `require` or `require_in`, what it names, and where."""


Expander = Callable[[State, str], Sequence[State]]
"""Turns a state of another tool's type, and its function, into ours."""


def declarations(
    document: Body, source: Source, expanders: Mapping[str, Expander]
) -> Iterator[SlsDeclaration]:
    """Yield the states of an SLS document, whose numbers still carry the text they were given as.

    `expanders` turn other tools' state types into ours. The caller handles `include`, and `META`
    holds only the author's notes.
    """
    for state_id, block in document.items():
        block_source = source_at(source, state_id)
        if state_id in ("extend", "exclude"):
            raise InputError(f"{block_source.at()}'{state_id}' is not supported")
        if state_id in ("META", "include"):
            continue
        if isinstance(block, str):  # The short form, `id: type.present`, has no arguments.
            block = {block: None}
        if not isinstance(block, dict) or not block:
            raise InputError(
                f"{block_source.at()}'{state_id}' must hold a state, "
                "such as k8s.core.v1.config_map.present"
            )
        for key, argument_list in block.items():
            if key != "META":
                yield from _declare(
                    state_id, key, argument_list, source_at(block_source, key), expanders
                )


def _declare(
    state_id: str, key: str, argument_list: Any, source: Source, expanders: Mapping[str, Expander]
) -> Iterator[SlsDeclaration]:
    """Yield the states under one `type.function` key of an SLS file, with their requisites.

    It is one state, unless the type is another tool's, whose expander may make several. An export
    that withholds secrets adds an annotation or a requisite to stop other tools; that is dropped.
    """
    arguments, function = _parse_arguments(argument_list, source)
    if function:  # The key is just the type, and `- present` or `- absent` is among the arguments.
        state_type = key
    else:
        state_type, _, function = key.rpartition(".")
    arguments = {
        name: _with_scalars_resolved(state_type, name, value) for name, value in arguments.items()
    }
    if unsupported := next((name for name in arguments if name in UNSUPPORTED), None):
        raise InputError(f"{source.at(unsupported)}'{unsupported}' is not supported")
    name = arguments.get("name", state_id)
    if not isinstance(name, str | int) or isinstance(name, bool):
        raise InputError(f"{source.at('name')}name must be text")
    state = State(
        state_type,
        withheld.without_guard({k: v for k, v in arguments.items() if k not in ENGINE_ARGUMENTS}),
        Syntax.IDEM,
        present=function.endswith("present"),
        id=state_id,
        name=str(name),
        target_ref=TargetRef("aws" if state_type in AWS_TYPES else "k8s"),
        source=source,
        options=_parse_options(arguments, source),
    )
    requisites = [
        (keyword, target, source_at(source, keyword, number))
        for keyword in ("require", "require_in")
        for number, target in enumerate(_as_list(arguments.get(keyword)))
        if target != withheld.REQUISITE
    ]
    if state_type in expanders:
        states = expanders[state_type](state, function)
    elif not _is_known_type(state_type):
        raise InputError(f"{source.at()}'{key}' is not supported. The types are {_TYPES}.")
    elif function not in ("present", "absent"):
        raise InputError(f"{source.at()}'{key}' is not supported: a state is present or absent")
    else:
        states = [_env_state(state) if state_type == ENV else state]
    yield from (SlsDeclaration(each, requisites) for each in states)


def _with_scalars_resolved(state_type: str, name: str, value: Any) -> Any:
    """Settle whether an argument's unquoted scalars are text, or else numbers and booleans.

    So far `1.10` is both the number 1.1 and the text "1.10". It becomes text in an argument that
    takes only text. It stays both in a MetalK8s state's `defaults`, which a Jinja template reads.
    """
    if name in (*_TEXT_ARGUMENTS, *_TEXT_ARGUMENTS_BY_TYPE.get(state_type, ())):
        return as_written(value)
    is_for_a_template = (state_type, name) == (RENDERER, "defaults")
    return value if is_for_a_template else as_values(value)


def _is_known_type(state_type: str) -> bool:
    return state_type in (ENV, *AWS_TYPES) or bool(_KUBERNETES.fullmatch(state_type))


def _parse_arguments(argument_list: Any, source: Source) -> tuple[Body, str]:
    """Merge a state's `- name: value` items. Also return its `- present` or `- absent`, if any."""
    arguments: Body = {}
    function = ""
    for number, item in enumerate(_as_list(argument_list)):
        if isinstance(item, str) and not function and item.endswith(("present", "absent")):
            function = item
        elif not isinstance(item, dict):
            raise InputError(f"{source.at(number)}an argument is written as '- name: value'")
        elif repeated := next((name for name in item if name in arguments), None):
            raise InputError(f"{source.at(number)}'{repeated}' is given twice")
        else:
            arguments.update(item)
    return arguments, function


def _as_list(value: Any) -> list[Any]:
    """Wrap a lone value in a list; None gives an empty one."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _parse_options(arguments: Body, source: Source) -> Options:
    """Read the arguments that are meant for the engine, not for the resource."""

    def names_in(name: str) -> tuple[str, ...]:
        """Return the field names that an argument lists; raise InputError if it is no such list."""
        values = _as_list(arguments.get(name))
        if not all(isinstance(value, str) and references.parse_path(value) for value in values):
            raise InputError(f"{source.at(name)}{name} must be a list of names")
        return tuple(values)

    deadlines, intervals = _parse_timeouts(
        arguments.get("timeout") or {}, source_at(source, "timeout")
    )
    return Options(
        deadlines,
        intervals,
        ignore_changes=tuple(map(references.parse_path, names_in("ignore_changes"))),
        sensitive=names_in("sensitive"),
        merge_types=merge_types(names_in("merge_type"), source_at(source, "merge_type")),
        references=True,  # In SLS, ${type:id:path} refers to another state.
    )


def merge_types(names: Sequence[str], source: Source = Source()) -> tuple[str, ...]:
    """Split and check merge types, which may be joined by commas."""
    split = tuple(part.strip() for name in names for part in name.split(","))
    if unknown := [name for name in split if name not in MERGE_TYPES]:
        raise InputError(
            f"{source.at()}unknown merge type '{unknown[0]}'. Choose from {', '.join(MERGE_TYPES)}."
        )
    return split


def _parse_timeouts(timeout: Any, source: Source) -> tuple[dict[str, float], dict[str, float]]:
    """Turn Idem's waiter settings into each action's deadline and polling interval, in seconds.

    "update" falls back on "create". "none", for an unchanged resource, falls back on "update".
    """
    if not isinstance(timeout, dict):
        raise InputError(
            f"{source.at()}timeout is written as {{create: {{delay: 15, max_attempts: 40}}}}"
        )
    deadlines, intervals = {}, {}
    for action, given in timeout.items():
        if action not in _ACTIONS:
            raise InputError(
                f"{source.at(action)}timeout takes create, update and delete, not '{action}'"
            )
        waiter = (_DEFAULT_WAITER | given) if isinstance(given, dict) else {}
        has_valid_numbers = all(type(n) in (int, float) and 0 <= n < 1e9 for n in waiter.values())
        if waiter.keys() != _DEFAULT_WAITER.keys() or not has_valid_numbers:
            raise InputError(
                f"{source.at(action)}timeout.{action} takes the numbers delay and max_attempts"
            )
        deadlines[action] = float(waiter["delay"] * waiter["max_attempts"])
        intervals[action] = float(waiter["delay"])
    for by_action in (deadlines, intervals):
        for action, fallback in (("update", "create"), ("none", "update")):
            if fallback in by_action:
                by_action.setdefault(action, by_action[fallback])
    return deadlines, intervals


def _env_state(state: State) -> State:
    """Check the arguments of a `k8s.env` state, which sets or removes a workload's variables."""
    body, at = state.body, state.source.at
    for name, value in body.items():
        if name not in _ENV_ARGUMENTS:
            raise InputError(
                f"{at(name)}unknown argument '{name}'.{did_you_mean(name, _ENV_ARGUMENTS)}"
            )
        if name != "env_vars" and not isinstance(value, str):
            raise InputError(f"{at(name)}{name} must be text")
    variables = body.get("env_vars")
    if not state.present and isinstance(variables, list):  # Names suffice to remove variables.
        variables = dict.fromkeys(map(str, variables))
    if not isinstance(variables, dict) or any(
        isinstance(v, dict | list) for v in variables.values()
    ):
        raise InputError(f"{at('env_vars')}env_vars must map names to plain values")
    if "kind" not in body:
        raise InputError(f"{at()}{ENV} needs a kind, such as deployment")
    return replace(
        state, syntax=Syntax.ENV, body={**body, "name": state.name, "env_vars": variables}
    )


def resolve_requisites(
    declared: Sequence[SlsDeclaration], modules: Mapping[str, Sequence[int]]
) -> list[State]:
    """Return the states, with `requires` filled from their requisites and `${...}` references.

    A requisite is an entry of `require` or `require_in`. `requires` holds keys, the states' unique
    numbers. `modules` has the keys of each file's states, for the requisite `sls: NAME`.
    """
    by_id: dict[str, list[State]] = defaultdict(list)
    by_name: dict[str, list[State]] = defaultdict(list)
    for each in declared:
        by_id[each.state.id].append(each.state)
        by_name[each.state.name].append(each.state)
    requires: dict[int, set[int]] = defaultdict(set)

    def keys_named_by(target: Any, source: Source) -> Iterator[int]:
        """Yield the keys of the states that one requisite names; raise if it names none."""
        # A requisite is a bare id, `TYPE: IDS`, or `sls: FILES`. The type "id" matches any state.
        pairs = target.items() if isinstance(target, dict) else [("id", target)]
        for state_type, name in ((t, str(n)) for t, names in pairs for n in _as_list(names)):
            # As in Idem, a requisite may give a state's name in place of its id.
            found = [
                state.key
                for index in (by_id, by_name)
                for state in index.get(name, ())
                if state_type in ("id", state.type)
            ]
            if state_type == "sls" and name in modules:
                found = list(modules[name])
            elif not found:
                what = "state" if state_type == "id" else state_type
                hint = did_you_mean(name, modules if state_type == "sls" else by_id.keys() - {name})
                raise InputError(f"{source.at()}no {what} in this run has the id '{name}'.{hint}")
            # A match by id wins over matches by name.
            in_ids = {state.key for state in by_id.get(name, ())}.intersection(found)
            yield from in_ids or found

    for each in declared:
        key = each.state.key
        for keyword, target, source in each.requisites:
            for other in keys_named_by(target, source):
                prerequisite, dependent = (other, key) if keyword == "require" else (key, other)
                requires[dependent].add(prerequisite)
        if not each.state.options.references:
            continue
        for path, reference in references.find(each.state.body):
            # An id may itself hold colons, so each way to split `id:path` is tried.
            found = (
                state
                for state_id, _ in reference.readings()
                for state in by_id.get(state_id, ())
                if state.type == reference.type
            )
            if (referent := next(found, None)) is None:
                at = each.state.source.at(*path)
                raise InputError(
                    f"{at}{reference} names no state of this run; the form is ${{type:id:path}}"
                )
            requires[key].add(referent.key)
    return [
        replace(each.state, requires=tuple(sorted(requires[each.state.key]))) for each in declared
    ]
