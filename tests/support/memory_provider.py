"""A provider that keeps its resources in a dict, for quick tests of the engine.

It has one kind, "thing", and imitates no real target. Three fields of a body have a meaning:
`name` outranks the state's name, `secret` holds a secret, and a change to `immutable` takes a
replace. Tests steer everything else through the provider's attributes, each by a thing's name.
"""

import asyncio
import itertools
from collections import defaultdict
from dataclasses import dataclass, replace

from kconsole.model.change import Action, Change
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.errors import StalePlanError, WriteUnconfirmedError
from kconsole.model.health import Health
from kconsole.model.provider import Dependencies
from kconsole.model.rebase import rebase_edit
from kconsole.model.result import Applied
from kconsole.model.state import Address, EditBase, Options, State, Syntax, TargetRef

# References recognise only the prefixes of the real providers.
THING = "aws.memory.thing"


def thing(name, body=None, *, requires=(), options=None, **fields):
    """Declare a thing. `requires` takes states, and `options` the arguments of Options."""
    return State(
        THING,
        body or {},
        name=name,
        requires=tuple(state.key for state in requires),
        options=Options(**{"references": True, **(options or {})}),
        **{"id": name, **fields},
    )


def patch(name, body, **fields):
    """Declare fields to set on a thing that exists, or that another state declares."""
    return thing(name, body, syntax=Syntax.ENV, **{"id": f"patch of {name}", **fields})


def reference(state_id, path):
    """Write a reference to a thing's field."""
    return f"${{{THING}:{state_id}:{path}}}"


class Gate:
    """Holds whatever reaches it, until the test opens it."""

    def __init__(self):
        self.reached = asyncio.Event()
        self._opened = asyncio.Event()

    def open(self):
        self._opened.set()

    async def hold(self):
        self.reached.set()
        await self._opened.wait()


@dataclass
class Stored:
    body: dict
    uid: str

    @property
    def live(self):
        """Return the body, with the fields that only the target sets."""
        return self.body | {"uid": self.uid, "status": {"fields": len(self.body)}}


class MemoryProvider:
    server = ""

    def __init__(self, label):
        self.label = label
        self.target_ref = TargetRef("memory", label)
        self.id = f"id of {label}"
        self.things = {}
        self._uids = itertools.count(1)

        self.writes = []
        """Each write that took effect, as "create web"."""
        self.waits = []
        """The name of each thing that was waited for."""
        self.planned = []
        """For each preview, the thing's name and those of the changes that come before it."""

        self.dependencies = defaultdict(Dependencies)
        self.resolve_errors = {}
        self.plan_errors = {}
        self.preview_fields = defaultdict(dict)
        """Fields of Change to set on a thing's previews."""
        self.review_fields = defaultdict(dict)
        """Fields of Change to set when the whole plan is reviewed."""
        self.write_script = defaultdict(list)
        """What each write meets in turn: a Gate, an exception, or None for nothing."""
        self.wait_script = defaultdict(list)
        """For each wait in turn, its Health values and Gates. With none left, it is ready."""
        self.added_on_write = defaultdict(dict)
        """Fields that a write gains, and that its preview lacked."""
        self.comments = defaultdict(tuple)
        self.written_in_parts = set()
        """Things of which one write changes only one field."""

    def put(self, name, body):
        """Create or overwrite a thing behind the engine's back."""
        uid = self.things[name].uid if name in self.things else f"uid-{next(self._uids)}"
        self.things[name] = Stored(body, uid)

    def hold_write(self, name):
        """Return a gate at which a thing's next write stays in flight."""
        self.write_script[name].append(gate := Gate())
        return gate

    def hold_wait(self, name, message="starting"):
        """Return a gate at which a thing stays progressing. Once it opens, the thing is ready."""
        self.wait_script[name].append([Health.progressing(message), gate := Gate(), Health.ready()])
        return gate

    @property
    def bodies(self):
        return {name: stored.body for name, stored in self.things.items()}

    @property
    def unused_scripts(self):
        """Name the things for which the test arranged something that never happened."""
        scripts = (*self.write_script.items(), *self.wait_script.items())
        return [name for name, left in scripts if left]

    async def identity(self):
        return self.id

    def ledgers(self, changes, release):
        return []

    async def hook_log(self, hook, plan):
        return ()

    def planner(self, states):
        return MemoryPlanner(self)

    async def apply(self, change):
        name = change.state.address.name
        scripted = self.write_script[name].pop(0) if self.write_script[name] else None
        if isinstance(scripted, Gate):
            await scripted.hold()
        elif isinstance(scripted, WriteUnconfirmedError):
            self._write(name, change)
            raise scripted
        elif scripted:
            raise scripted
        return self._write(name, change)

    def _write(self, name, change):
        as_previewed = None if change.action is Action.CREATE else Stored(change.before, change.uid)
        if self.things.get(name) != as_previewed:
            raise StalePlanError(f"{name} has changed")
        self.writes.append(f"{change.action} {name}")
        if change.action is Action.DELETE:
            del self.things[name]
            return Applied(None)
        body = change.after
        if name in self.written_in_parts:
            (field,) = change.differences[0].path
            body = change.before | {field: change.after[field]}
        self.put(name, body | self.added_on_write[name])
        stored = self.things[name]
        return Applied(stored.body, stored.live, self.comments[name], partial=body != change.after)

    async def wait(self, change, applied):
        name = change.state.address.name
        self.waits.append(name)
        for each in self.wait_script[name].pop(0) if self.wait_script[name] else [Health.ready()]:
            if isinstance(each, Gate):
                await each.hold()
            else:
                yield each

    async def current(self, change):
        stored = self.things.get(change.state.address.name)
        return stored and stored.live

    def undo_data(self, change, applied):
        return {"uid": applied.live["uid"] if applied and applied.live else change.uid}

    def reverse(self, record, unattended=False):
        return State(
            record.type,
            record.before or {},
            name=record.address.name,
            present=record.before is not None,
            edit_base=EditBase(record.after, record.undo_data["uid"], record.undo_data),
        )


class MemoryPlanner:
    def __init__(self, provider):
        self._provider = provider

    async def resolve(self, state):
        if error := self._provider.resolve_errors.get(state.name):
            raise error
        name = state.body.get("name", state.name)
        return replace(state, address=Address(self._provider.label, "", "Thing", "", name))

    async def dependencies(self, states):
        return [self._provider.dependencies[state.address.name] for state in states]

    def outputs(self, state):
        return {"name": state.address.name} | state.body

    def secret_paths(self, state):
        return [("secret",)] if "secret" in state.body else []

    async def plan(self, state, upstream):
        provider, name = self._provider, state.address.name
        provider.planned.append((name, [change.state.name for change in upstream]))
        if error := provider.plan_errors.get(name):
            raise error
        stored = provider.things.get(name)
        before = stored and stored.body
        after, consents = _wanted(state, stored)
        action = _action(before, after)
        if action is Action.REPLACE:
            consents.append(Consent(ConsentKind.REPLACE, "immutable cannot change"))
        has_secret = "secret" in (before or {}) | (after or {})
        change = Change(
            state,
            action,
            before,
            after,
            consents=tuple(consents),
            uid=stored.uid if stored else "",
            secret_paths=(("secret",),) if has_secret else (),
            live=stored and stored.live,
        )
        return replace(change, **provider.preview_fields[name])

    async def impact_check(self, changes):
        return None

    async def review(self, changes, plan):
        fields = self._provider.review_fields
        return [replace(change, **fields[change.state.address.name]) for change in changes]


def _wanted(state, stored):
    """Return the body that a state and its patches ask for, and the consents that it needs."""
    if not state.present:
        return None, []
    body, consents = state.body, []
    if stored and state.is_edit:
        body, consents = rebase_edit(state.edit_base, body, stored.body, stored.uid)
    elif stored and state.is_patch:
        body = stored.body | body
    for each in state.patches:
        body = body | each.body
    return body, consents


def _action(before, after):
    if before == after:
        return Action.NONE
    if before is None:
        return Action.CREATE
    if after is None:
        return Action.DELETE
    return Action.UPDATE if before.get("immutable") == after.get("immutable") else Action.REPLACE
