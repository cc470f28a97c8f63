"""Gives a chart's random values those that its release has, live or in its last revision."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence

from kconsole.model.body import Body, FieldPath, dig, leaves, map_text
from kconsole.model.chart import ReleasedObject
from kconsole.model.errors import InputError
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.relations import refs_from
from kconsole.providers.kubernetes.kinds.secrets import with_data_only
from kconsole.providers.kubernetes.marks.hooks import hook_events
from kconsole.providers.kubernetes.objects.gvk import Catalog, GroupKind
from kconsole.providers.kubernetes.release.generated_values import choice
from kconsole.providers.kubernetes.release.generated_values.choice import RandomizedObject
from kconsole.providers.kubernetes.release.generated_values.random_fields import NAME, random_fields
from kconsole.providers.kubernetes.release.history import AppHistory, with_namespace
from kconsole.providers.kubernetes.release.release_record import ReleaseRecord

_TemplatePosition = tuple[str, str, int]
"""An object's template, kind, and number among those. It identifies one with a random name."""


class KeptValues:
    """Puts a release's earlier passwords and certificates in place of newly rendered ones."""

    def __init__(self, cluster: Cluster, catalog: Catalog, history: AppHistory) -> None:
        self.secrets: set[str] = set()  # The random values that were put in, to be masked.
        self.notes: list[str] = []  # What the plan says of kept and renewed values.
        self._cluster = cluster
        self._catalog = catalog
        self._history = history
        # Each object as the latest of the recent revisions has it, in case it is no longer live.
        self._recorded_bodies = {
            self._ref(each.body): each.body
            for record in history.since_last_good
            for each in record.objects
        }

    async def applied_to(
        self, first: ReleaseRecord, second: ReleaseRecord, regenerate: Sequence[str]
    ) -> list[ReleasedObject]:
        """Return the first render's objects, with the release's earlier random values put back.

        The second render only shows which fields are random. `regenerate` names, as KIND/NAME, the
        objects that get new values. Values are put in twice: the first pass shows which ConfigMaps
        and Secrets change, and so which pods' checksums the second must renew.
        """
        objects, second_render = first.objects, dict(by_template_position(second.objects))
        second_bodies = [
            second_render.get(position, each).body
            for position, each in by_template_position(objects)
        ]
        objects, second_bodies = self._with_stable_names(objects, second_bodies)
        randomized = {
            number: RandomizedObject(each, fields)
            for number, (each, other) in enumerate(zip(objects, second_bodies, strict=True))
            if (fields := list(random_fields(each.body, other)))
        }
        self._mark_regenerated(list(randomized.values()), regenerate)
        await self._read_earlier_forms(list(randomized.values()))
        # Mark each value as kept from those earlier forms, or as new. Checking bcrypt is slow.
        await asyncio.to_thread(
            choice.decide, list(randomized.values()), self._changed_inputs(first)
        )
        first_pass = self._with_values(objects, randomized)
        rendered = {self._ref(each.body): each.body for each in first_pass}
        last_good = {self._ref(each.body): each.body for each in self._history.last_good_objects}
        for each in (each for each in randomized.values() if each.earlier):
            each.config_changes = await self._config_changes(each, rendered, last_good)
        self.notes += _notes(list(randomized.values()))
        return self._with_values(objects, randomized)

    async def _read_earlier_forms(self, randomized: Sequence[RandomizedObject]) -> None:
        """Set each object's `earlier` forms: the live one, then that of the recent revisions."""
        lives = await asyncio.gather(*(self._live(each.rendered.body) for each in randomized))
        for each, live in zip(randomized, lives, strict=True):
            recorded = self._recorded_bodies.get(self._ref(each.rendered.body))
            each.earlier = [body for body in (live, recorded) if body]

    def _with_values(
        self, objects: Sequence[ReleasedObject], randomized: dict[int, RandomizedObject]
    ) -> list[ReleasedObject]:
        """Return the objects with their kept or new random values, and collect those as secrets.

        `randomized` has the objects with random fields, by their index in `objects`. The number of
        the coming revision seeds new pod checksums, so that every plan of it has the same ones.
        """
        result = list(objects)
        for number, each in randomized.items():
            result[number], secrets = choice.with_chosen_values(
                each, revision=self._history.latest_number + 1
            )
            self.secrets |= secrets
        return result

    def _with_stable_names(
        self, objects: Sequence[ReleasedObject], second_bodies: Sequence[Body]
    ) -> tuple[list[ReleasedObject], list[Body]]:
        """Replace each random object name, wherever it appears in two renders, with a stable one.

        The arguments are the same objects in the first and second render. A name's random parts
        become those in the last revision, or else a hash of the app and the template.
        """
        recent = self._history.since_last_good
        last_revision = dict(by_template_position(recent[-1].objects if recent else ()))
        first_renames, second_renames = dict[str, str](), dict[str, str]()
        positioned = by_template_position(objects)
        for (position, each), second_body in zip(positioned, second_bodies, strict=True):
            for name in (f for f in random_fields(each.body, second_body) if f.path == NAME):
                digest = hashlib.sha256(repr((self._history.app, position)).encode()).hexdigest()
                parts = [digest[: len(random_part)] for random_part in name.text.parts]
                # A hook does not reuse its earlier name: Helm may have left that Job behind.
                if position in last_revision and not hook_events(each.body):
                    recorded = name.parts_in(last_revision[position].body) or ()
                    parts = [old or new for old, new in zip(recorded, parts, strict=False)] or parts
                stable_name = name.text.filled(parts)
                first_renames[dig(each.body, *NAME)] = stable_name
                second_renames[dig(second_body, *NAME)] = stable_name
        return (
            [each._replace(body=_renamed(each.body, first_renames)) for each in objects],
            [_renamed(body, second_renames) for body in second_bodies],
        )

    def _mark_regenerated(
        self, randomized: Sequence[RandomizedObject], wanted: Sequence[str]
    ) -> None:
        """Flag the objects that `--regenerate KIND/NAME` names, to get new random values."""
        for given in wanted:
            kind, _, name = given.partition("/")
            named = [g for g in randomized if str(dig(g.rendered.body, *NAME)) == name]
            chosen = [g for g in named if kind.lower() in self._names_of_kind(g.rendered.body)]
            if not chosen:
                those = join_truncated(list(map(str, randomized)), 20) or "none"
                raise InputError(
                    f"--regenerate {given}: the chart makes no random value for that. "
                    f"It does for: {those}. If the chart takes it as a value, set that instead."
                )
            for each in chosen:
                each.is_regenerated = True

    def _names_of_kind(self, body: Body) -> set[str]:
        """Return what a user may call an object's kind: its name, plural and short names."""
        api = self._catalog.find(kind := GroupKind.of(body))
        return {kind.kind.lower(), *((api.plural, *api.short_names) if api else ())}

    def _changed_inputs(self, record: ReleaseRecord) -> set[str]:
        """Collect, as text, the chart values of a render that the last deployed revision lacked.

        With no such revision, only the user's own values (`config`) count. Booleans and empty
        values never do. A removed value adds "", so that the set is not empty and kept certificates
        are still checked against the new host names.
        """

        def texts_by_path(document: Body) -> set[tuple[FieldPath, str]]:
            """Collect a revision's values and its chart's defaults, as text with their paths."""
            values = {"user": document.get("config"), "chart": dig(document, "chart", "values")}
            return {
                (path, str(value))
                for path, value in leaves(values)
                if value not in (None, "") and not isinstance(value, bool)
            }

        last = self._history.last_good_document
        old, new = texts_by_path(last), texts_by_path(record.document)
        from_user = {(path, text) for path, text in new if path[0] == "user"}
        changed = new - old if last else from_user
        return {text for _, text in changed} | ({""} if old - new else set())

    async def _config_changes(
        self,
        workload: RandomizedObject,
        rendered: dict[ObjectRef, Body],
        last_good: dict[ObjectRef, Body],
    ) -> bool:
        """Tell whether the release changes a ConfigMap or Secret that a workload's pods read.

        The `rendered` one is compared with the live one and with that of the `last_good` revision,
        since a failed run may have written it and not got to the workload. Keys that only the live
        one has are no change.
        """
        body = with_namespace(workload.rendered.body, self._history.app, self._catalog)
        for ref in rendered.keys() & set(refs_from(body, Verb.READS)):
            new, live = _content(rendered[ref]), _content(await self._live(rendered[ref]))
            is_live_already = new.items() <= live.items()
            if not is_live_already or _content(last_good.get(ref, rendered[ref])) != new:
                return True
        return False

    async def _live(self, body: Body) -> Body | None:
        """Read the live form of a rendered object; None if it does not exist.

        An error is raised, since taking it for absence would rotate the object's values.
        """
        kind, namespace, name = self._ref(body)
        api = self._catalog.find(kind)
        return await self._cluster.client.find(api.path(namespace, name)) if api and name else None

    def _ref(self, body: Body) -> ObjectRef:
        """Refer to a rendered object, in the namespace that it will be in."""
        return ObjectRef.of(with_namespace(body, self._history.app, self._catalog))


def by_template_position(
    objects: Sequence[ReleasedObject],
) -> Iterator[tuple[_TemplatePosition, ReleasedObject]]:
    """Pair each object with (template, kind, ordinal), which holds even if its name is random."""
    seen: Counter[tuple[str, str]] = Counter()
    for each in objects:
        key = each.source, str(dig(each.body, "kind"))
        seen[key] += 1
        yield (*key, seen[key]), each


def _renamed(body: Body, names: dict[str, str]) -> Body:
    """Replace each old name with its new one, in every text of an object."""

    def rename(text: str) -> str:
        """Replace every old name in one text."""
        for old, new in names.items():
            text = text.replace(old, new)
        return text

    return dict(map_text(body, rename)) if names else body


def _content(config: Body | None) -> dict[str, str]:
    """Return the keys and values of a ConfigMap or a Secret, as the server would store them."""
    whole = with_data_only(config or {})
    held = dig(whole, "data", default={}) | dig(whole, "binaryData", default={})
    return {key: str(value or "") for key, value in held.items()}


def _notes(randomized: Sequence[RandomizedObject]) -> Iterator[str]:
    """Say which existing objects keep their generated values, and which get new ones."""

    def names_holding(*, kept: bool) -> list[str]:
        """Name the existing objects with a kept value, or with a renewed one, bar checksums."""
        return [
            str(each)
            for each in randomized
            if each.earlier
            and any((v.kept_text is not None) == kept for v in each.values if not v.is_checksum)
        ]

    if keeping := names_holding(kept=True):
        yield f"generated values stay in {join_truncated(keeping)}; --regenerate KIND/NAME renews"
    if renewing := names_holding(kept=False):
        yield f"generated values are made anew in {join_truncated(renewing, 20)}"
