"""Turns what the user does by hand into states: an edit, a new object, a delete, a variable.

A state declares what one resource should be, as a manifest or in SLS, the YAML format of the tool
Idem. Its `edit_base` is the resource as the user saw it, for a three-way merge with the live one.
"""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Self

from kconsole.engine.planning import CONCURRENCY
from kconsole.model import references
from kconsole.model.body import Body, dig, same
from kconsole.model.errors import InputError, StateError
from kconsole.model.explorer import Target
from kconsole.model.rebase import rebase
from kconsole.model.resource import Kind, Resource, Variables
from kconsole.model.state import Address, EditBase, State, Syntax, TargetRef
from kconsole.model.value_class import value_class
from kconsole.states import loading
from kconsole.states.ciphertext import refuse_ciphertext
from kconsole.states.snapshots import Format, text_of
from kconsole.states.sops import CIPHERTEXT
from kconsole.workspace.kind_names import find_kind
from kconsole.workspace.targets import Targets
from kconsole.yamlio.writer import dump_yaml

EDITOR = "edit"
"""What messages call the editor's text, in place of a file's name."""
MOST_AT_ONCE = 200
"""How many resources one editor opens."""


@value_class()
class Draft:
    """The text that the editor opens with, and the live resources behind it; none for a new one.

    Its `twins` are drafts of the same objects in other clusters, which get the same edits unseen.
    """

    target: Target
    kind: Kind
    resources: tuple[Resource, ...]
    syntax: Syntax
    revealed: bool
    text: str = field(repr=False)
    twins: tuple["Draft", ...] = ()
    """Namesakes of its resources in other clusters. They get the same changes, and no text."""

    @classmethod
    async def of(cls, target: Target, *resources: Resource, reveal: bool = False) -> Self:
        """Make a draft of live resources, with secret values withheld unless `reveal` is set."""
        syntax = target.default_syntax
        states = [await target.editable(each, syntax, reveal=reveal) for each in resources]
        return cls(
            target, resources[0].kind, resources, syntax, revealed=reveal, text=_editor_text(states)
        )

    @classmethod
    async def across(cls, located: Sequence[tuple[Target, Resource]], *, reveal: bool) -> Self:
        """Make one draft of resources from several clusters.

        Where several have the same namespace and name, the text shows only the first. The others
        become `twins`: drafts that are not shown, and get the same edits.
        """
        first_by_name: dict[str, Resource] = {}
        twins = [
            await cls.of(target, each, reveal=reveal)
            for target, each in located
            if first_by_name.setdefault(each.address.scoped_name, each) is not each
        ]
        first_target, _ = located[0]
        draft = await cls.of(first_target, *first_by_name.values(), reveal=reveal)
        return replace(draft, twins=tuple(twins))

    @classmethod
    async def new(cls, target: Target, kind: Kind, scope: str) -> Self:
        """Make a draft of a new resource from its kind's template, which has no secrets to hide."""
        state = await target.template(kind, scope)
        return cls(
            target,
            kind,
            resources=(),
            syntax=state.syntax,
            revealed=True,
            text=_editor_text([state]),
        )

    def states(self, text: str) -> list[State]:
        """Parse an edited text into states. A resource that has left the text is left alone."""
        states = loading.load_text(text, EDITOR)
        if not states or (len(self.resources) == 1 and len(states) > 1):
            raise InputError(f"{EDITOR}:1: expected one object, and found {len(states)}")
        if not all(
            state.present and state.target_ref.provider == self.kind.provider for state in states
        ):
            raise InputError(f"{EDITOR}:1: an edit can only make or change {self.kind.plural}")
        if not CIPHERTEXT.search(self.text):  # SOPS text that was there already may stay.
            refuse_ciphertext(states)
        states = [replace(state, target_ref=self.target.target_ref) for state in states]
        if not self.resources:  # A new object: a base with no body says that none should exist.
            return [replace(state, edit_base=EditBase(body=None)) for state in states]
        return [
            replace(
                state,
                edit_base=EditBase(resource.body, resource.uid),
                address=resource.address,
                target_ref=self._target_ref_of(resource.address),
            )
            for state, resource in zip(states, self._resources_of(states), strict=True)
        ]

    def edited_states(self, text: str) -> list[State]:
        """Return the states that the user has changed, and the same changes for their twins.

        If nothing has changed, return the first state, so that there is a plan to show.
        """
        states = self.states(text)
        if len(self.resources) < 2 and not self.twins:
            return states
        unedited = {resource.address: state for state, resource in self._as_opened.values()}
        edited = [s for s in states if _differs(s, unedited[s.address])] or states[:1]
        for_twins = [
            twin._with_changes(unedited[state.address].body, state)
            for twin in self.twins
            for state in edited
            if twin.resources[0].address[1:] == state.address[1:]  # Equal in all but the cluster.
        ]
        return [*edited, *for_twins]

    async def convert(self, text: str, syntax: Syntax, *, reveal: bool) -> tuple[Self, str]:
        """Rewrite the editor's text in another syntax, or with secrets revealed.

        Return the unedited draft in that form, and the edited text in that form.
        """
        states = self.states(text)
        planner, live_at = self.target.planner(states), {r.address: r for r in self.resources}
        is_new_object = not self.resources
        # Resolving only puts a body in the API's form, so the first cluster can do it for all.
        first_cluster = "" if is_new_object else self.resources[0].address.target
        converted = []
        for state in states:
            address = state.address._replace(target=first_cluster)
            resolved = await planner.resolve(replace(state, address=address))
            if is_new_object and resolved.type != self.kind.type:
                raise InputError(f"{state.source.at()}only {self.kind.plural} can change form here")
            not_live_yet = Resource(self.kind, resolved.address, body={}, live={}, with_status={})
            resource = live_at.get(state.address, not_live_yet)
            edited = replace(resource, body=resolved.body, address=resolved.address)
            # What the user typed is theirs to see; the live values stay withheld unless revealed.
            converted.append(await self.target.editable(edited, syntax, reveal=reveal, typed=True))
        original = [await self.target.editable(r, syntax, reveal=reveal) for r in self.resources]
        twins = [(await each.convert(each.text, syntax, reveal=reveal))[0] for each in self.twins]
        draft = replace(
            self, syntax=syntax, revealed=reveal, text=_editor_text(original), twins=tuple(twins)
        )
        converted_text = _editor_text(converted)
        _refuse_to_unmask(states, converted_text)
        return draft, converted_text

    @property
    def resources_by_identity(self) -> dict[str, Resource]:
        """Map each object's SLS id, or else its NAMESPACE/NAME, to its live resource."""
        return {name: each for name, (_, each) in self._as_opened.items()} if self.resources else {}

    @property
    def bodies_by_target(self) -> dict[str, dict[Address, Body]]:
        """Group the bodies of its resources and its twins', as opened, by cluster or account."""
        grouped: dict[str, dict[Address, Body]] = {}
        for draft in (self, *self.twins):
            for each in draft.resources:
                grouped.setdefault(each.address.target, {})[each.address] = each.body
        return grouped

    @cached_property
    def _as_opened(self) -> dict[str, tuple[State, Resource]]:
        """Map each object's name in the text to its unedited state and its live resource."""
        pairs = zip(loading.load_text(self.text, EDITOR), self.resources, strict=True)
        return {_identity(state): (state, resource) for state, resource in pairs}

    def _target_ref_of(self, address: Address) -> TargetRef:
        """Return the draft's own target, unless the address is on another cluster."""
        own = self.target.target_ref
        is_elsewhere = own.provider == "k8s" and address.target != own.name
        return TargetRef("k8s", address.target) if is_elsewhere else own

    def _with_changes(self, opened: Body, edited: State) -> State:
        """Carry an edit over from another cluster's object to this draft's only resource.

        `opened` is that object's body before the edit, and the edit wins any conflict. The result
        has the edit's `options`, such as `sensitive`, and its `source` for errors to point to.
        """
        (unedited,) = self.states(self.text)
        merged, _conflicts = rebase(base=opened, mine=edited.body, theirs=unedited.body)
        return replace(unedited, body=merged, options=edited.options, source=edited.source)

    def _resources_of(self, states: Sequence[State]) -> Iterator[Resource]:
        """Yield the live resource behind each edited state; refuse an added or repeated object."""
        if len(self.resources) == 1:
            yield from self.resources
            return
        unmatched = dict(self._as_opened)
        for state in states:
            if (name := _identity(state)) not in unmatched:
                why = "is here twice" if name in self._as_opened else "is not one of those opened"
                raise InputError(
                    f"{state.source.at('metadata', 'name')}'{name}' {why}. "
                    "An edit neither adds nor renames."
                )
            _, resource = unmatched.pop(name)
            yield resource


def _refuse_to_unmask(typed: Sequence[State], converted_text: str) -> None:
    """Raise InputError if rewriting the editor's text has lost a name under `sensitive`."""
    if not any(state.options.sensitive for state in typed):
        return
    for before, after in zip(typed, loading.load_text(converted_text, EDITOR), strict=True):
        if set(before.options.sensitive) - set(after.options.sensitive):
            raise InputError("That would drop `sensitive` from the text. Apply the edit first.")


def _differs(edited: State, opened: State) -> bool:
    """Tell whether the user has changed a state's body, or an option such as `sensitive`."""
    return not same(edited.body, opened.body) or edited.options != opened.options


def _identity(state: State) -> str:
    """Return a state's id in SLS, and the namespace and name of a manifest."""
    names = (dig(state.body, "metadata", key) for key in ("namespace", "name"))
    return state.id or "/".join(str(name) for name in names if name)


def _editor_text(states: Sequence[State]) -> str:
    """Write states as the editor's text: as SLS if they are in Idem's syntax, else as manifests."""
    ids = Counter(state.id for state in states)
    # Without an id of its own, a state in SLS goes by its address.
    states = [state if ids[state.id] == 1 else replace(state, id="") for state in states]
    is_sls = any(state.syntax is Syntax.IDEM for state in states)
    return text_of(states, Format.SLS if is_sls else Format.YAML)


def edit_of(target: Target, resource: Resource, body: Body) -> State:
    """Make the state that edits a live resource to this body, merged with any later changes."""
    as_the_user_saw_it = EditBase(resource.body, resource.uid)
    return _state_for(target, resource, body, as_the_user_saw_it)


def delete_of(target: Target, resource: Resource, uid: str) -> State:
    """Make the state that deletes a resource, pinned to the UID that the user saw listed."""
    seen_by_uid_only = EditBase(body=None, uid=uid or resource.uid)
    return replace(_state_for(target, resource, resource.body, seen_by_uid_only), present=False)


def env_of(
    target: Target, resource: Resource, container: str, changes: Mapping[str, str | None]
) -> list[State]:
    """Make the states that set a container's variables, and remove those whose value is None."""
    address = resource.address
    kind = f"{resource.kind.plural}.{address.group}".rstrip(".")
    selector = {
        "kind": kind,
        "name": address.name,
        "namespace": address.scope,
        "container": container,
    }
    # One state that is `present` sets variables, and one that is absent removes the others.
    variables_by_presence = {
        present: {key: value for key, value in changes.items() if (value is not None) == present}
        for present in (True, False)
    }
    return [
        State(
            "k8s.env",
            {**selector, "env_vars": variables},
            Syntax.ENV,
            present=present,
            id=str(address),
            name=address.name,
            target_ref=target.target_ref,
            address=address,
        )
        for present, variables in variables_by_presence.items()
        if variables
    ]


def env_text(states: Sequence[State]) -> str:
    """Write states that set or remove environment variables as an SLS file; empty for none."""
    blocks = {}
    for number, state in enumerate(states, 1):
        function = "present" if state.present else "absent"
        body = references.escape(state.body, state.target_ref.provider)  # Keep ${...} as text.
        arguments = [{key: value} for key, value in body.items()]
        blocks[f"{state.id}-{number}"] = {f"{state.type}.{function}": arguments}
    # The first line keeps Jinja away from values that hold braces.
    return f"#!yaml\n{dump_yaml(blocks)}" if blocks else ""


def _state_for(target: Target, resource: Resource, body: Body, edit_base: EditBase) -> State:
    """Make a state that gives a live resource this body."""
    address = resource.address
    return State(
        resource.kind.type,
        body,
        syntax=target.default_syntax,
        name=address.name,
        target_ref=target.target_ref,
        edit_base=edit_base,
        address=address,
    )


async def read_all(target: Target, kind: Kind, addresses: Sequence[Address]) -> list[Resource]:
    """Fetch the resources at these addresses; raise StateError if one does not exist."""
    found: list[Resource | None] = []
    for start in range(0, len(addresses), CONCURRENCY):
        found += await asyncio.gather(
            *(target.read(kind, each) for each in addresses[start : start + CONCURRENCY])
        )
    if None in found:
        raise StateError(f"{addresses[found.index(None)]} does not exist")
    return [resource for resource in found if resource]


async def variables_of(targets: Targets, kind_name: str, name: str, *, reveal: bool) -> Variables:
    """Fetch the environment variables of a workload in the selected namespace, by container."""
    kind, target = await find_kind(targets, kind_name), await targets.cluster()
    scope = targets.selection.namespace or targets.context().namespace
    # The address needs no cluster (its first field), since `target` is the one that is read.
    (resource,) = await read_all(target, kind, [Address("", kind.group, kind.name, scope, name)])
    if variables := target.variables(resource, reveal=reveal):  # `reveal` unmasks secrets.
        return variables
    raise StateError(f"{resource.address} has no pod template")
