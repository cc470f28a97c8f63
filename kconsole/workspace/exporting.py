"""Exports live resources: resolves type names to kinds, lists them, and writes the snapshot."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from kconsole.model.errors import InputError, KconsoleError, TargetError
from kconsole.model.explorer import Target
from kconsole.model.resource import (
    Caveat,
    Exported,
    Kind,
    Query,
    Resource,
    TargetWarning,
    Unreadable,
)
from kconsole.model.state import Address, State, TargetRef
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.objects.selectors import check_label_selector
from kconsole.settings import atomic
from kconsole.states.snapshot_record import SelectedPart, SnapshotPart, SnapshotRecord, UnreadPart
from kconsole.states.snapshots import Format, Snapshot
from kconsole.workspace.kind_names import discovery_warnings, find_kind, is_aws_type
from kconsole.workspace.snapshot_folder import SnapshotFolder
from kconsole.workspace.targets import Targets

_MOST_NAMED = 20
_BROKEN_OFF = "\n@ The export broke off here. This line keeps the part above from being applied.\n"


def _part_of(query: Query) -> SnapshotPart:
    """Return the type, namespace and name that a query lists; no namespace if cluster-scoped."""
    kind = query.kind
    return SnapshotPart(kind.type, query.scope if kind.scoped else "", query.name)


class Caveats:
    """Gathers warnings of what a snapshot cannot bring back, while its resources stream past.

    Some always hold. Others are needs: they say that an exported resource depends on another (the
    warning's `subject`), and hold only if that one is not exported too.
    """

    def __init__(self) -> None:
        self._unconditional: list[Caveat] = []  # Warnings that always hold.
        self._needs: dict[Caveat, None] = {}  # Warnings that hold unless their subject is exported.
        self._exported: set[str] = set()  # The names of the resources exported so far.

    def add(self, found: Caveat | Exported) -> None:
        """Collect a warning, or an exported resource's warnings and the resources that it needs."""
        if isinstance(found, Caveat):
            self._unconditional.append(found)
        else:
            self._unconditional += found.caveats
            self._needs.update(dict.fromkeys(found.needs))
            self._exported.add(found.subject)  # Others' need of this one is now met.

    def lines(self) -> list[str]:
        """Write a sentence for each warning, naming the first few resources that it is about.

        A warning that the snapshot needs some other resource is dropped if that was exported too.
        """
        unmet = (need for need in self._needs if need.subject not in self._exported)
        subjects: dict[str, list[str]] = {}
        for text, subject in (*self._unconditional, *unmet):
            subjects.setdefault(text, []).append(subject)
        return [
            f"{text}: {join_truncated(names, _MOST_NAMED)}." for text, names in subjects.items()
        ]


@dataclass
class Export:
    """One export of live resources to a snapshot: `queries`, `states`, then `write` or `save`.

    `sought` gathers the types, namespaces and names that it looks for, and `unread` those of them
    that could not be read. `problems` are the failures among the latter.
    """

    targets: Targets
    format: Format
    reveal: bool = field(default=False, kw_only=True)
    sought: list[SnapshotPart] = field(default_factory=list)
    """What it looks for. A folder's earlier file is stale only if it is among these."""
    narrowed: list[Query] = field(default_factory=list)
    """The whole lists of which it may take only a part, as by a label selector or a filter."""
    selected: list[SelectedPart] = field(default_factory=list)
    """What a label selector narrows, for the snapshot's record."""
    unread: list[UnreadPart] = field(default_factory=list)
    """What could not be read. The rest is exported all the same."""
    removed: list[Path] = field(default_factory=list)
    """The files of resources that are gone, which saving a folder has removed."""
    server_warnings: list[str] = field(default_factory=list)
    """What the target said about what was read, such as that its API is deprecated."""
    caveats: Caveats = field(default_factory=Caveats)
    _exported: set[Address] = field(default_factory=set)
    """Kept only if a list is `narrowed`, to tell what that has left out."""

    @property
    def problems(self) -> list[str]:
        """List why reads failed, except `minor` ones, which are of kinds that controllers make."""
        return [lack.reason for lack in self.unread if not lack.minor]

    async def queries(self, types: Sequence[str], scope: str = "", labels: str = "") -> list[Query]:
        """Resolve names, KIND/NAME and patterns to the lists to fetch, with Namespaces first.

        Record in `sought` what is looked for, since only its files may later be removed from a
        folder as stale. Raise TargetError if the namespace does not exist.
        """
        check_label_selector(labels)
        found: dict[str, Query] = {}  # By TYPE/NAME, so that nothing is listed twice.
        names = [name for each in types for name in each.split(",") if name]
        if not names:
            raise InputError("Name a type to describe, such as deploy or 'k8s.*'.")
        for name in names:
            is_pattern = any(sign in name for sign in "*?[")
            if not is_pattern:
                kind_name, _, object_name = name.partition("/")
                kind = await find_kind(self.targets, kind_name)
                if object_name and kind.provider != "k8s":
                    raise InputError(f"{kind.type} is described whole, not by name.")
                found[f"{kind.type}/{object_name}"] = Query(kind, scope, labels, name=object_name)
                continue
            kinds = await self._kinds_matching(name)
            # Record the pattern itself, which also covers a kind whose CRD has been deleted.
            self.sought.append(SnapshotPart(name, "" if is_aws_type(name) else scope))
            for kind in kinds:
                # With a namespace (`scope`), a pattern means that Namespace and what is in it.
                if kind.scoped or not scope or kind.provider != "k8s":
                    found.setdefault(f"{kind.type}/", Query(kind, scope, labels, from_pattern=True))
                elif kind.is_scope:  # The kind Namespace itself.
                    found[f"{kind.type}/"] = Query(
                        kind, labels=labels, name=scope, from_pattern=True
                    )
        self.sought += map(_part_of, found.values())
        self.narrowed += (replace(query, labels="") for query in found.values() if query.labels)
        self.note_selector(labels, self.sought)
        if scope and any(query.kind.scoped for query in found.values()):
            cluster = await self.targets.cluster()
            await cluster.check_scope(scope)
        return sorted(found.values(), key=lambda query: (not query.kind.is_scope, query.kind.type))

    def note_selector(self, selector: str, parts: Sequence[SnapshotPart]) -> None:
        """Record that a label selector, unless it is empty, narrows these types and namespaces."""
        for part in parts if selector else ():
            # A pattern stands for all its kinds, which keeps the record short.
            if not any(each.covers(part) for each in self.selected):
                self.selected.append(SelectedPart(part.type, part.namespace, selector=selector))

    async def _kinds_matching(self, pattern: str) -> list[Kind]:
        """Return the kinds whose type fits a glob; add to `unread` the APIs that do not answer."""
        target = await self.targets.open(TargetRef("aws" if is_aws_type(pattern) else "k8s"))
        kinds = [kind for kind in await target.kinds() if fnmatchcase(kind.type, pattern)]
        if not kinds:
            raise InputError(
                f"No type matches '{pattern}'. Types look like k8s.apps.v1.deployment."
            )
        undiscovered = discovery_warnings(target).items()
        self.unread += (UnreadPart(types, reason=reason) for reason, types in undiscovered)
        return kinds

    async def states(self, queries: Sequence[Query]) -> AsyncGenerator[State]:
        """Yield the state of each listed resource; add what cannot be read to `unread`.

        Raise TargetError if a list breaks off, since nobody could tell what is missing from it.
        """
        for query in queries:
            has_yielded = False
            target = await self.targets.open(TargetRef(query.kind.provider))
            try:
                async for found in target.list_for_export(query):
                    if isinstance(found, Unreadable):
                        self._add_unread(query, found)
                    elif isinstance(found, TargetWarning):
                        self.server_warnings.append(found.text)
                    elif isinstance(found, Caveat):
                        self.caveats.add(found)
                    else:
                        yield await self.state(target, found)
                        has_yielded = True
            except TargetError as error:
                if has_yielded:
                    raise TargetError(
                        f"The list of {query.kind.plural} broke off: {error}"
                    ) from error
                self._add_unread(query, Unreadable(f"{query.kind.type}: {error}"))

    def _add_unread(self, query: Query, unreadable: Unreadable) -> None:
        """Note what a query could not read. A `minor` failure does not fail the export."""
        part = _part_of(query)
        self.unread.append(
            UnreadPart(part.type, part.namespace, part.name, unreadable.reason, unreadable.minor)
        )

    async def state(self, target: Target, resource: Resource) -> State:
        """Convert a live resource to a state, and collect warnings of what it cannot restore."""
        if self.format.syntax not in target.syntaxes:
            raise InputError(f"{resource.kind.type} has no manifest form. Export it as sls.")
        exported = await target.export(resource, self.format.syntax, reveal=self.reveal)
        self.caveats.add(exported)
        if self.narrowed:
            self._exported.add(resource.address)
        return exported.state

    async def write(self, states: AsyncIterable[State], write_text: Callable[[str], object]) -> int:
        """Stream the snapshot's text to a function, and return the number of states.

        If that breaks off, end with a line that is no YAML, so that the part cannot be applied.
        """
        snapshot = Snapshot(self.format, selected=self.selected)
        try:
            async for state in states:
                write_text(snapshot.add(state))
        except (KconsoleError, asyncio.CancelledError):
            if snapshot.count:
                write_text(_BROKEN_OFF)
            raise
        write_text(snapshot.end(self.unread))  # Its end records what could not be read.
        return snapshot.count

    async def save(self, states: AsyncIterable[State], path: str, *, overwrite: bool) -> int:
        """Write one file, or a folder with a file for each resource; return how many resources.

        After a failure to read, a file is written only if it is new and not empty.
        """
        destination = _expand_home(path)
        if is_folder(path):
            return await self._save_folder(states, destination, overwrite=overwrite)
        if not overwrite:
            _check_none_exists([destination])
        with atomic(destination, overwrite=overwrite) as file:
            count = await self.write(states, file.write)
            if self.problems and (not count or destination.exists()):
                raise self._not_written(destination)
            return count

    async def _save_folder(
        self, states: AsyncIterable[State], path: Path, *, overwrite: bool
    ) -> int:
        """Write a file for each state, and return how many.

        With `overwrite`, this replaces the folder's snapshot, and removes the files of resources
        that are gone. Without it, it may only add other resources.
        """
        folder = SnapshotFolder(path, self.format, self.selected)
        async for state in states:
            folder.add(state)
        count = len(folder.files)
        if self.problems and not count:
            raise self._not_written(path)
        # If a selector matches nothing, no other file is there to record it.
        if self.unread or (self.selected and not count):
            folder.add_lacks(self.unread)  # One more file, which lists what could not be read.
        earlier = folder.earlier_files()
        gone = await self._stale_files(earlier)
        if overwrite:
            folder.check_replaceable(earlier, gone, self.unread)
        else:
            _check_none_exists([*folder.files, *gone])
        folder.write(list(earlier) if overwrite else [], overwrite=overwrite)
        self.removed = gone
        return count

    async def _stale_files(self, earlier: Mapping[Path, SnapshotRecord]) -> list[Path]:
        """Pick the earlier files that this export replaces, or whose resource it found gone.

        A resource that a selector or a filter left out is not gone, so its file is not stale.
        """
        looked_for = {
            file: record.holds
            for file, record in earlier.items()
            if record.holds and any(part.covers(record.holds) for part in self.sought)
        }
        for query in self.narrowed:
            whole_list = _part_of(query)
            in_doubt = {file: each for file, each in looked_for.items() if whole_list.covers(each)}
            left_out = await self._not_exported(query) if in_doubt else set()
            for file, each in in_doubt.items():
                if (each.namespace, each.name) in left_out:
                    del looked_for[file]
        return list(looked_for)

    async def _not_exported(self, query: Query) -> set[tuple[str, str]]:
        """List a query afresh; return the namespace and name of each resource not exported."""
        target = await self.targets.open(TargetRef(query.kind.provider))
        left_out = set()
        async for found in target.list_for_export(query):
            if isinstance(found, Unreadable):
                raise TargetError(f"Cannot tell which {query.kind.plural} are gone: {found.reason}")
            if isinstance(found, Resource) and found.address not in self._exported:
                left_out.add((found.address.scope, found.address.name))
        return left_out

    def _not_written(self, destination: Path) -> TargetError:
        """Build the error for a destination that is left as it was, since reading failed."""
        return TargetError(f"{destination} was not written: {' '.join(self.problems)}")

    def notes(self) -> list[str]:
        """Say what the snapshot cannot bring back, and which files were removed for it."""
        removed = join_truncated(list(map(str, self.removed)), _MOST_NAMED)
        return [
            *self.caveats.lines(),
            *([f"Removed, as no longer exported: {removed}."] if removed else []),
        ]


class ExistsError(InputError):
    """An export would replace a file, and the user has not agreed to that."""


def save_text(path: str, text: str, *, overwrite: bool) -> None:
    """Write a file whole or not at all; raise ExistsError if it may not replace the one there."""
    destination = _expand_home(path)
    if not overwrite:
        _check_none_exists([destination])
    with atomic(destination, overwrite=overwrite) as file:
        file.write(text)


def _expand_home(path: str) -> Path:
    return Path(path).expanduser()


def is_folder(path: str) -> bool:
    """Tell whether a destination means a folder: it is one, ends in /, or is new with no suffix."""
    destination = _expand_home(path)
    return (
        path.endswith("/")
        or destination.is_dir()
        or not (destination.suffix or destination.exists())
    )


def format_of(path: str) -> Format | None:
    """Return the format that a file's suffix implies; None if it implies none."""
    suffix = Path(path).suffix.lower()
    return {
        ".yaml": Format.YAML,
        ".yml": Format.YAML,
        ".json": Format.JSON,
        ".sls": Format.SLS,
    }.get(suffix)


def _check_none_exists(paths: Sequence[Path]) -> None:
    """Raise ExistsError if any of these files exists."""
    if existing := next((path for path in paths if path.exists()), None):
        raise ExistsError(f"{existing} exists already. To replace it, pass --overwrite.")
