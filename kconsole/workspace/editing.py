"""Changes made by hand, as states: an edited text, a new object, a delete, a quick change."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from kconsole.engine.planning import CONCURRENCY
from kconsole.model.body import Body, FieldPath
from kconsole.model.errors import InputError, StateError
from kconsole.model.explorer import HasVariables, Target
from kconsole.model.resource import Kind, Resource, Variables
from kconsole.model.state import Address, Baseline, State, Syntax, TargetRef
from kconsole.states import loading
from kconsole.states.snapshots import Format, text_of
from kconsole.workspace.exporting import find_kind
from kconsole.workspace.targets import Targets
from kconsole.yamlio.positions import path_at

EDITOR = "edit"
"""What messages call the editor's text, in place of a file's name."""


@dataclass(frozen=True)
class Draft:
    """The text of one resource, new or live, and what it was made from."""

    target: Target
    kind: Kind
    resource: Resource | None
    syntax: Syntax
    revealed: bool
    text: str = field(repr=False)

    @classmethod
    async def of(cls, target: Target, resource: Resource, *, reveal: bool = False) -> Self:
        form = target.syntaxes[0]
        state = await target.editable(resource, form, reveal=reveal)
        return cls(target, resource.kind, resource, form, reveal, _text(state))

    @classmethod
    async def new(cls, target: Target, kind: Kind, scope: str) -> Self:
        state = await target.template(kind, scope)
        return cls(target, kind, None, state.syntax, True, _text(state))

    def states(self, text: str) -> list[State]:
        """What a text asks for. A new resource's text may hold several."""
        states = loading.load_text(text, EDITOR)
        if not states or (self.resource and len(states) > 1):
            raise InputError(f"{EDITOR}:1: expected one object, and found {len(states)}")
        if not all(
            state.present and state.target_ref.provider == self.kind.provider for state in states
        ):
            raise InputError(f"{EDITOR}:1: an edit can only make or change {self.kind.plural}")
        if self.resource is None:
            return [
                replace(state, target_ref=self.target.target_ref, baseline=Baseline(None))
                for state in states
            ]
        baseline = Baseline(self.resource.body, self.resource.uid)
        return [
            replace(
                states[0],
                target_ref=self.target.target_ref,
                baseline=baseline,
                address=self.resource.address,
            )
        ]

    async def convert(self, text: str, form: Syntax, *, reveal: bool) -> tuple[Self, str]:
        """This draft and an edited text of it, in another form or with secrets revealed."""
        (state, *others) = self.states(text)
        if others:
            raise InputError(f"{EDITOR}:1: only one object at a time can change its form")
        resolved = await self.target.planner([state]).resolve(state)
        was = self.resource or Resource(self.kind, resolved.address, {}, {}, {})
        edited = replace(was, body=resolved.body, address=resolved.address)
        # What the user typed is theirs to see; the live values stay withheld unless revealed.
        shown = await self.target.editable(edited, form, reveal=reveal, typed=True)
        original = (
            _text(await self.target.editable(was, form, reveal=reveal)) if self.resource else ""
        )
        return replace(self, syntax=form, revealed=reveal, text=original), _text(shown)

    async def explain(self, text: str, line: int) -> tuple[FieldPath, str]:
        """The field on a line, and what the schema says of it."""
        path = path_at(text, line)[4 if self.syntax is Syntax.IDEM else 1 :]
        return path, await self.target.explain(self.kind, path)


def _text(state: State) -> str:
    return text_of(state, Format.SLS if state.syntax is Syntax.IDEM else Format.YAML)


def edit_of(target: Target, resource: Resource, body: Body) -> State:
    return _state(target, resource, body, Baseline(resource.body, resource.uid))


def delete_of(target: Target, resource: Resource, uid: str) -> State:
    """Deleting the instance that the user saw, which may not be the one that is there now."""
    return replace(
        _state(target, resource, resource.body, Baseline(None, uid or resource.uid)), present=False
    )


def env_of(
    target: Target, resource: Resource, container: str, changes: Mapping[str, str | None]
) -> list[State]:
    """States that set variables, and remove those whose value is None."""
    address = resource.address
    kind = f"{resource.kind.plural}.{address.group}".rstrip(".")
    about = {"kind": kind, "name": address.name, "namespace": address.scope, "container": container}
    parts = {
        present: {key: value for key, value in changes.items() if (value is not None) == present}
        for present in (True, False)
    }
    return [
        State(
            "k8s.env",
            {**about, "env_vars": part},
            Syntax.ENV,
            present,
            str(address),
            address.name,
            target.target_ref,
        )
        for present, part in parts.items()
        if part
    ]


def _state(target: Target, resource: Resource, body: Body, baseline: Baseline) -> State:
    address = resource.address
    return State(
        resource.kind.type,
        body,
        target.syntaxes[0],
        name=address.name,
        target_ref=target.target_ref,
        baseline=baseline,
        address=address,
    )


async def read_all(target: Target, kind: Kind, addresses: Sequence[Address]) -> list[Resource]:
    found: list[Resource | None] = []
    for start in range(0, len(addresses), CONCURRENCY):
        found += await asyncio.gather(
            *(target.read(kind, a) for a in addresses[start : start + CONCURRENCY])
        )
    if None in found:
        raise StateError(f"{addresses[found.index(None)]} does not exist")
    return [resource for resource in found if resource]


async def variables_of(targets: Targets, kind_name: str, name: str, *, reveal: bool) -> Variables:
    kind, target = await find_kind(targets, kind_name), await targets.open(TargetRef())
    scope = targets.selection.namespace or targets.context().namespace
    (resource,) = await read_all(target, kind, [Address("", kind.group, kind.name, scope, name)])
    if isinstance(target, HasVariables) and (
        variables := target.variables(resource, reveal=reveal)
    ):
        return variables
    raise StateError(f"{resource.address} has no pod template")
