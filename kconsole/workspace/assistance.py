"""Fetches what an editor would like to know, each thing once, and does without what is refused."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from kconsole.language.knowledge import Knowledge
from kconsole.model.errors import KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.field_guide import DocumentType, FieldGuide, NameQuery
from kconsole.tasks import start_task
from kconsole.workspace.editing import Draft


class Assistant:
    """Fetches the schemas and names that one editor's completion and checks have asked for.

    The editor puts its wishes in `knowledge.wanted`. Schemas arrive in `knowledge.roots`, and lists
    of resource names in `knowledge.names`. A field guide is a provider's source of both.
    """

    def __init__(self, open_target: Callable[[str], Awaitable[Target]], scope: str) -> None:
        """Take a way to open a provider's cluster or account, and the default namespace."""
        self.knowledge = Knowledge()
        self._open_target = open_target
        self._default_namespace = scope
        self._guides: dict[str, FieldGuide] = {}
        self._fetches: dict[DocumentType | NameQuery, asyncio.Task[None]] = {}

    @property
    def has_questions(self) -> bool:
        """Tell whether the editor wants a schema or names that no fetch has begun for."""
        return bool(self.knowledge.wanted - self._fetches.keys())

    async def learn(self, patience: float | None = None) -> bool:
        """Fetch the schemas and names that the editor wants, and tell whether any have come.

        `patience` is the most seconds to wait. Slower fetches go on in the background.
        """
        known = self._fetched_count()
        for each in self.knowledge.wanted - self._fetches.keys():
            self._fetches[each] = start_task(self._fetch(each), "the editor's lookup")
        self.knowledge.wanted.clear()
        if pending := [task for task in self._fetches.values() if not task.done()]:
            await asyncio.wait(pending, timeout=patience)
        return self._fetched_count() > known

    def ask_again(self) -> None:
        """Forget the fetches that have ended, so that a failed one is tried when next wanted."""
        self._fetches = {key: task for key, task in self._fetches.items() if not task.done()}

    async def learn_owners(self, draft: Draft) -> None:
        """Find out who owns the fields of a draft's live resources."""
        with suppress(KconsoleError):
            guide = await self._guide(draft.kind.provider)
            self.knowledge.owners = {
                identity: await guide.ownership(resource.live)
                for identity, resource in draft.resources_by_identity.items()
            }

    def close(self) -> None:
        for task in self._fetches.values():
            task.cancel()

    def _fetched_count(self) -> int:
        """Count the schemas and the lists of names that have been fetched."""
        return len(self.knowledge.roots) + len(self.knowledge.names)

    async def _guide(self, provider: str) -> FieldGuide:
        """Return a provider's field guide: always the same, since it caches what it reads."""
        target = await self._open_target(provider)
        return self._guides.setdefault(provider, target.field_guide())

    async def _fetch(self, wanted: DocumentType | NameQuery) -> None:
        """Add a kind's schema, or a list of names, to the knowledge. A failure adds nothing."""
        with suppress(KconsoleError):
            guide = await self._guide(wanted.provider)
            if isinstance(wanted, DocumentType):
                self.knowledge.roots[wanted] = await guide.root(wanted)  # The schema's top field.
            else:
                scoped = wanted._replace(scope=wanted.scope or self._default_namespace)
                self.knowledge.names[wanted] = await guide.names(scoped)
