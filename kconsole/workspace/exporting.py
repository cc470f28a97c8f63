"""Live resources to snapshots: which kinds a TYPE means, and where the text goes."""

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from kconsole.model import aws_kinds
from kconsole.model.body import fold_key
from kconsole.model.errors import InputError, TargetError, did_you_mean
from kconsole.model.explorer import HasDiscovery, Target
from kconsole.model.resource import Kind, Query, Resource, Unreadable
from kconsole.model.state import State, TargetRef
from kconsole.settings import atomic
from kconsole.states.snapshots import Format, Snapshot, file_name
from kconsole.workspace.targets import Targets


def names_aws(name: str) -> bool:
    """Whether a name can only be meant for AWS. Nothing else may start that provider."""
    return name.startswith("aws.") or any(name.lower() in kind.aliases for kind in aws_kinds.KINDS)


async def find_kind(targets: Targets, name: str) -> Kind:
    target = await targets.open(TargetRef("aws" if names_aws(name) else "k8s"))
    for refresh in (False, True):
        kinds = await target.kinds(refresh=refresh)
        for kind in kinds:
            if name.lower() in kind.aliases or fold_key(name) == fold_key(kind.type):
                return kind
    known = [word for kind in (*kinds, *aws_kinds.KINDS) for word in (kind.plural, kind.type)]
    if problems := _discovery_warnings(target):
        raise TargetError(f"No kind '{name}' was found. {' '.join(problems)}")
    raise InputError(f"'{target.label}' has no kind '{name}'.{did_you_mean(name, known)}")


def _discovery_warnings(target: Target) -> Sequence[str]:
    return target.discovery_warnings() if isinstance(target, HasDiscovery) else ()


@dataclass
class Export:
    """One snapshot in the making."""

    targets: Targets
    format: Format
    reveal: bool = field(default=False, kw_only=True)
    problems: list[str] = field(default_factory=list)
    """What could not be read. The rest is exported all the same."""

    async def queries(self, types: Sequence[str], scope: str = "", labels: str = "") -> list[Query]:
        found: dict[str, Query] = {}
        names = [name for each in types for name in each.split(",") if name]
        if not names:
            raise InputError("Name a type to describe, such as deploy or 'k8s.*'.")
        for name in names:
            if not set(name) & set("*?["):
                kind_name, _, only = name.partition("/")
                kind = await find_kind(self.targets, kind_name)
                if only and kind.provider != "k8s":
                    raise InputError(f"{kind.type} is described whole, not by name.")
                found[f"{kind.type}/{only}"] = Query(kind, scope, labels, name=only)
                continue
            target = await self.targets.open(TargetRef("aws" if names_aws(name) else "k8s"))
            kinds = [kind for kind in await target.kinds() if fnmatchcase(kind.type, name)]
            if not kinds:
                raise InputError(
                    f"No type matches '{name}'. Types look like k8s.apps.v1.deployment."
                )
            self.problems += _discovery_warnings(target)
            for kind in (each for each in kinds if not each.generated):
                # With a namespace, a pattern means that namespace and what is in it.
                if kind.scoped or not scope or kind.provider != "k8s":
                    found[f"{kind.type}/"] = Query(kind, scope, labels)
                elif kind.is_scope:
                    found[f"{kind.type}/"] = Query(kind, labels=labels, name=scope)
        return sorted(found.values(), key=lambda q: (not q.kind.is_scope, q.kind.type))

    async def states(self, queries: Sequence[Query]) -> AsyncGenerator[State]:
        for query in queries:
            target = await self.targets.open(TargetRef(query.kind.provider))
            try:
                async for found in target.list_for_export(query):
                    if isinstance(found, Unreadable):
                        self.problems.append(found.reason)
                    else:
                        yield await self.state(target, found)
            except TargetError as error:
                self.problems.append(f"{query.kind.type}: {error}")

    async def state(self, target: Target, resource: Resource) -> State:
        if self.format.syntax not in target.syntaxes:
            raise InputError(f"{resource.kind.type} has no manifest form. Export it as sls.")
        return await target.export(resource, self.format.syntax, reveal=self.reveal)

    async def write(self, states: AsyncIterable[State], out: Callable[[str], object]) -> int:
        snapshot = Snapshot(self.format)
        async for state in states:
            out(snapshot.add(state))
        out(snapshot.end())
        return snapshot.count

    async def save(self, states: AsyncIterable[State], path: str, *, overwrite: bool) -> int:
        """Write one file, or a folder with a file for each resource."""
        place = Path(path).expanduser()
        if not is_folder(path):
            _refuse_existing([place], overwrite)
            with atomic(place, overwrite=overwrite) as file:
                count = await self.write(states, file.write)
                if self.problems and (not count or place.exists()):
                    raise TargetError(f"{place} was not written: {' '.join(self.problems)}")
                return count
        texts = {}
        async for state in states:
            snapshot = Snapshot(self.format)
            texts[place / file_name(state, self.format)] = snapshot.add(state) + snapshot.end()
        _refuse_existing(list(texts), overwrite)
        for name, text in texts.items():
            with atomic(name, overwrite=overwrite) as file:
                file.write(text)
        return len(texts)


class ExistsError(InputError):
    pass


def is_folder(path: str) -> bool:
    place = Path(path).expanduser()
    return path.endswith("/") or place.is_dir() or not (place.suffix or place.exists())


def format_of(path: str) -> Format | None:
    suffix = Path(path).suffix.lower()
    return {
        ".yaml": Format.YAML,
        ".yml": Format.YAML,
        ".json": Format.JSON,
        ".sls": Format.SLS,
    }.get(suffix)


def _refuse_existing(paths: Sequence[Path], overwrite: bool) -> None:
    if not overwrite and (existing := next((path for path in paths if path.exists()), None)):
        raise ExistsError(f"{existing} exists already. To replace it, pass --overwrite.")
