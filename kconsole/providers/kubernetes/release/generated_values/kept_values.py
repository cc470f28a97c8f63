"""Gives a chart's random values those that its release has, live or in its last revision."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence

from kconsole.model.body import Body, dig, leaves, map_text
from kconsole.model.chart import ReleasedObject
from kconsole.model.errors import InputError
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.relations import ObjectRef, Verb, refs_from
from kconsole.providers.kubernetes.kinds.secrets import with_data_only
from kconsole.providers.kubernetes.marks.hooks import hook_events
from kconsole.providers.kubernetes.objects.gvk import Catalog, GroupKind
from kconsole.providers.kubernetes.release.generated_values import choice
from kconsole.providers.kubernetes.release.generated_values.choice import Generating
from kconsole.providers.kubernetes.release.generated_values.random_fields import NAME, random_fields
from kconsole.providers.kubernetes.release.past import Past, placed
from kconsole.providers.kubernetes.release.release_record import ReleaseRecord

_Place = tuple[str, str, int]
"""An object's template, its kind, and its number among those: what a random name leaves alike."""


class KeptValues:
    """Works on one render of one chart."""

    def __init__(self, cluster: Cluster, catalog: Catalog, past: Past) -> None:
        self.secrets: set[str] = set()
        self.notes: list[str] = []
        self._cluster = cluster
        self._catalog = catalog
        self._past = past
        self._recorded = {
            self._ref(each.body): each.body for record in past.current for each in record.objects
        }

    async def applied_to(
        self, first: ReleaseRecord, second: ReleaseRecord, regenerate: Sequence[str]
    ) -> list[ReleasedObject]:
        """Return the objects of the first of two renders, with the values that stay in place."""
        objects, again = first.objects, dict(by_place(second.objects))
        others = [again.get(place, each).body for place, each in by_place(objects)]
        objects, others = self._with_lasting_names(objects, others)
        generating = {
            number: Generating(each, fields)
            for number, (each, other) in enumerate(zip(objects, others, strict=True))
            if (fields := list(random_fields(each.body, other)))
        }
        self._mark_regenerated(list(generating.values()), regenerate)
        lives = await asyncio.gather(*(self._live(g.rendered.body) for g in generating.values()))
        for each, live in zip(generating.values(), lives, strict=True):
            each.earlier = list(
                filter(None, (live, self._recorded.get(self._ref(each.rendered.body))))
            )
        await asyncio.to_thread(choice.decide, list(generating.values()), self._changed(first))
        result = self._written(objects, generating)
        contents = {self._ref(each.body): each.body for each in result}
        released = {self._ref(each.body): each.body for each in self._past.last_good_objects}
        for each in (each for each in generating.values() if each.earlier):
            each.reads_change = await self._reads_change(each, contents, released)
        self.notes += _notes(list(generating.values()))
        return self._written(objects, generating)

    def _written(
        self, objects: Sequence[ReleasedObject], generating: dict[int, Generating]
    ) -> list[ReleasedObject]:
        result = list(objects)
        for number, each in generating.items():
            result[number], secrets = choice.written(each, self._past.number + 1)
            self.secrets |= secrets
        return result

    def _with_lasting_names(
        self, objects: Sequence[ReleasedObject], others: Sequence[Body]
    ) -> tuple[list[ReleasedObject], list[Body]]:
        """Put, wherever a random name stands in either render, one that every plan has."""
        earlier = dict(by_place(self._past.current[-1].objects if self._past.current else ()))
        renames: tuple[dict[str, str], dict[str, str]] = {}, {}
        for (place, each), other in zip(by_place(objects), others, strict=True):
            names = [dig(body, *NAME) for body in (each.body, other)]
            for field in (f for f in random_fields(each.body, other) if f.path == NAME):
                digest = hashlib.sha256(repr((self._past.app, place)).encode()).hexdigest()
                parts = [digest[: len(part)] for part in field.text.parts]
                # A hook's earlier name may be that of a Job which Helm has left behind.
                if place in earlier and not hook_events(each.body):
                    found = field.parts_in(earlier[place].body) or ()
                    parts = [old or new for old, new in zip(found, parts, strict=False)] or parts
                for own, name in zip(renames, names, strict=True):
                    own[name] = field.text.filled(parts)
        return (
            [each._replace(body=_renamed(each.body, renames[0])) for each in objects],
            [_renamed(body, renames[1]) for body in others],
        )

    def _mark_regenerated(self, generating: Sequence[Generating], wanted: Sequence[str]) -> None:
        for given in wanted:
            kind, _, name = given.partition("/")
            named = [g for g in generating if str(dig(g.rendered.body, *NAME)) == name]
            chosen = [g for g in named if kind.lower() in self._words_for(g.rendered.body)]
            if not chosen:
                those = join_truncated(list(map(str, generating)), 20) or "none"
                raise InputError(
                    f"--regenerate {given}: the chart makes no random value for that. "
                    f"It does for: {those}. If the chart takes it as a value, set that instead."
                )
            for each in chosen:
                each.is_regenerated = True

    def _words_for(self, body: Body) -> set[str]:
        api = self._catalog.find(kind := GroupKind.of(body))
        return {kind.kind.lower(), *((api.plural, *api.short_names) if api else ())}

    def _changed(self, record: ReleaseRecord) -> set[str]:
        """Collect the texts among a render's values that the last revision did not have."""
        last = self._past.last_good_document
        was, will = (
            {
                (path, str(value))
                for path, value in leaves([each.get("config"), dig(each, "chart", "values")])
                if value not in (None, "") and not isinstance(value, bool)
            }
            for each in (last, record.document)
        )
        changed = will - was if last else {each for each in will if each[0][0] == 0}
        return {text for _, text in changed} | ({""} if was - will else set())

    async def _reads_change(
        self, each: Generating, contents: dict[ObjectRef, Body], released: dict[ObjectRef, Body]
    ) -> bool:
        """Compare what an object's pods read with what is live, and with the last good revision.

        A failed run may have written that, and not got to the object.
        """
        body = placed(each.rendered.body, self._past.app, self._catalog)
        for ref in contents.keys() & set(refs_from(body, Verb.READS)):
            new, live = _content(contents[ref]), _content(await self._live(contents[ref]))
            if not new.items() <= live.items() or _content(released.get(ref, contents[ref])) != new:
                return True
        return False

    async def _live(self, body: Body) -> Body | None:
        """Read an object. An error must not pass for its absence: its values would rotate."""
        kind, namespace, name = self._ref(body)
        api = self._catalog.find(kind)
        return await self._cluster.client.find(api.path(namespace, name)) if api and name else None

    def _ref(self, body: Body) -> ObjectRef:
        return ObjectRef.of(placed(body, self._past.app, self._catalog))


def by_place(objects: Sequence[ReleasedObject]) -> Iterator[tuple[_Place, ReleasedObject]]:
    seen: Counter[tuple[str, str]] = Counter()
    for each in objects:
        key = each.source, str(dig(each.body, "kind"))
        seen[key] += 1
        yield (*key, seen[key]), each


def _renamed(body: Body, names: dict[str, str]) -> Body:
    def rename(text: str) -> str:
        for old, new in names.items():
            text = text.replace(old, new)
        return text

    return dict(map_text(body, rename)) if names else body


def _content(config: Body | None) -> dict[str, str]:
    whole = with_data_only(config or {})
    held = dig(whole, "data", default={}) | dig(whole, "binaryData", default={})
    return {key: str(value or "") for key, value in held.items()}


def _notes(generating: Sequence[Generating]) -> Iterator[str]:
    def holding(*, kept: bool) -> list[str]:
        return [
            str(each)
            for each in generating
            if each.earlier
            and any((v.kept is not None) == kept for v in each.values if not v.is_checksum)
        ]

    if keeping := holding(kept=True):
        yield f"generated values stay in {join_truncated(keeping)}; --regenerate KIND/NAME renews"
    if renewing := holding(kept=False):
        yield f"generated values are made anew in {join_truncated(renewing, 20)}"
