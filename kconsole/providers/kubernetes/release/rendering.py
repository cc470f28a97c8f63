"""Renders a chart as Helm would for its release, with the values that it has generated kept."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from kconsole.model.body import Body, dig, leaves, put
from kconsole.model.chart import Helm, NotHelmsError, ReleasedObject, Rendering, UnknownKindsError
from kconsole.model.errors import InputError
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.kinds.secrets import annotate_secret_paths, paths_of_copies
from kconsole.providers.kubernetes.objects.gvk import (
    CRD,
    SECRET_API,
    APIResource,
    Catalog,
    GroupKind,
    apis_defined_by,
)
from kconsole.providers.kubernetes.release import helm_manifest
from kconsole.providers.kubernetes.release.generated_values.choice import checksums_in
from kconsole.providers.kubernetes.release.generated_values.kept_values import (
    KeptValues,
    by_template_position,
)
from kconsole.providers.kubernetes.release.helm_view import HelmView
from kconsole.providers.kubernetes.release.history import AppHistory
from kconsole.providers.kubernetes.release.release_record import ReleaseRecord, RevisionStatus
from kconsole.providers.kubernetes.release.running_objects import is_running

_RANDOM_FUNCTIONS = (
    *("randAlpha", "randAlphaNum", "randAscii", "randBytes", "randInt", "randNumeric", "shuffle"),
    *("genCA", "genCAWithKey", "genPrivateKey", "genSelfSignedCert", "genSelfSignedCertWithKey"),
    *("genSignedCert", "genSignedCertWithKey", "uuidv4", "htpasswd", "bcrypt", "encryptAES", "now"),
)
_MAX_TRIES = 4


async def render(
    cluster: Cluster,
    history: AppHistory,
    helm: Helm,
    version: Body,
    written_first: Sequence[Body] = (),
) -> tuple[Rendering, list[ReleasedObject]]:
    """Render a chart with the user's Helm, keeping the values that its release has generated.

    Helm talks to a local stand-in for the API server (`view`), and renders twice if the chart is
    random, so that passwords and the like can be found and given their earlier values. Secrets are
    collected for masking.

    Return the render and its objects, CRDs first. `version` is the server's. The chart is told of
    the kinds that CRDs among `written_first` define. Raise InputError if Helm is missing or fails.
    """
    served = await cluster.catalog()
    earlier = history.document_to_upgrade  # Helm's record of the revision to upgrade from.
    crds = await asyncio.to_thread(helm.crds, version["gitVersion"], earlier.get("config") or {})
    coming_crds = [] if helm.options.skip_crds else [crd.body for crd in crds]
    coming_crds += (body for body in written_first if GroupKind.of(body) == CRD)
    coming_apis = [api for crd in coming_crds for api in apis_defined_by(crd)]
    catalog = Catalog([*served.apis, *coming_apis], served.unreadable)
    view = HelmView(cluster.client, history.app, version, allows_lookup=_may_look_up(helm))
    view.offer(catalog.apis)
    # Lookups must not find a Secret that is to be regenerated, or its old values would stay.
    view.hidden = set(_urls_of_regenerated_secrets(helm.options.regenerate, history.app.namespace))
    async with view.served() as server:
        first, second = await _Renderer(cluster, catalog, history, helm, view, server).make()
    values = first.document.get("config") or {}
    generated = KeptValues(cluster, catalog, history)
    objects = first.objects
    is_random = second is not first
    if is_random or helm.options.regenerate:
        objects = await generated.applied_to(first, second, helm.options.regenerate)
    secrets = helm.secrets | history.secrets_in(replace(first, document={"config": values}))
    if secrets:
        objects = [_with_secret_fields_marked(each, secrets) for each in objects]
    document = first.document
    if objects is not first.objects:  # Helm's record must hold the objects as they are now.
        document = helm_manifest.with_objects(document, objects)
    rendering = Rendering(
        name=history.app.name,
        record=document,
        follows=history.latest_number,  # The revision that this one will come after.
        is_upgrade=view.release is not None,  # Helm upgrades if it was shown a release.
        secrets=frozenset({*secrets, *view.secrets_read, *generated.secrets}),
        # These are the paths, among the chart's values, of those from an encrypted file.
        secret_values=frozenset(at for at, each in leaves(values) if str(each) in helm.secrets),
        notes=(*generated.notes, *_notes(helm, earlier)),
        warnings=tuple(_warnings(helm, catalog)),
    )
    return rendering, [*crds, *objects]


class _Renderer:
    """Has Helm render a chart; twice if it is random, since only that shows where."""

    def __init__(
        self,
        cluster: Cluster,
        catalog: Catalog,
        history: AppHistory,
        helm: Helm,
        view: HelmView,
        server: str,
    ) -> None:
        """Take the stand-in API server that Helm talks to (`view`), and its URL (`server`)."""
        self._cluster = cluster
        self._catalog = catalog
        self._history = history
        self._helm = helm
        self._view = view
        self._server = server

    async def make(self) -> tuple[ReleaseRecord, ReleaseRecord]:
        """Render as an install or an upgrade, and return two renders that differ only where random.

        For a chart with nothing random, both are the same object. Helm upgrades if its stand-in API
        server (`_view`) shows a `release`, as it also does for an unrecorded app that is running.
        """
        history = self._history
        if history.is_installed:
            self._view.release = self._revision_to_upgrade()
        first, second = await self._render_twice()
        if not history.is_installed:
            bodies = [each.body for each in history.with_namespaces(first.objects, self._catalog)]
            if await is_running(self._cluster, history, bodies):
                self._view.release = self._revision_to_upgrade()
                first, second = await self._render_twice()
        # A lookup can hide that a pod checksum was random at the install, so check new ones.
        is_random = second is not first
        if is_random and self._view.allows_lookup and self._has_new_checksums(first):
            with suppress(InputError):  # A chart may well fail when its lookups find nothing.
                second = await self._with_install_checksums(second)
        return first, second

    def _has_new_checksums(self, record: ReleaseRecord) -> bool:
        """Tell whether this is an upgrade with pod checksums that no recent revision has."""

        def checksums_of(records: Sequence[ReleaseRecord]) -> set[str]:
            """Collect the checksum annotations of all pod templates in some revisions."""
            bodies = (each.body for revision in records for each in revision.objects)
            return {digest for body in bodies for digest in checksums_in(body).values()}

        is_upgrade = self._view.release is not None  # Helm was shown a release to upgrade.
        recent = self._history.since_last_good
        return is_upgrade and not checksums_of([record]) <= checksums_of(recent)

    async def _with_install_checksums(self, record: ReleaseRecord) -> ReleaseRecord:
        """Give a second render new values for the checksums that are random at an install.

        Some charts generate a password at install, and read it back by `lookup` afterwards. Their
        pods' checksum annotation is random at install, so it would change at the first upgrade and
        restart the pods for nothing. Making it differ between the two renders marks it as random,
        and so its live value is kept.
        """
        # Render twice as an install: Helm's stand-in server shows no release, and no lookup works.
        shown_release = self._view.release
        self._view.allows_lookup, self._view.release = False, None
        try:
            installs = await self._render_twice()
            one, other = (dict(by_template_position(each.objects)) for each in installs)
        finally:
            self._view.allows_lookup, self._view.release = True, shown_release
        objects = []
        for position, each in by_template_position(record.objects):
            body = each.body
            for path in checksums_in(body) if position in one and position in other else ():
                if (digest := dig(one[position].body, *path)) != dig(other[position].body, *path):
                    body = put(body, path, digest)
            objects.append(each._replace(body=body))
        return replace(record, document=helm_manifest.with_objects(record.document, objects))

    async def _render_twice(self) -> tuple[ReleaseRecord, ReleaseRecord]:
        """Render two times if the chart calls a random function; else return one render twice."""
        if self._helm.calls.keys().isdisjoint(_RANDOM_FUNCTIONS):
            return (only := await self._render_once()), only
        if "now" not in self._helm.calls:
            return await asyncio.gather(self._render_once(), self._render_once())
        first = await self._render_once()
        await asyncio.sleep(1 - time.time() % 1)  # A time may be written in whole seconds.
        return first, await self._render_once()

    async def _render_once(self) -> ReleaseRecord:
        """Run Helm's dry run, and return the record that it would store, with no number or status.

        The plan itself judges unknown kinds and other tools' objects. So if Helm stops at one, have
        its stand-in API server (`_view`) list the kind or show objects as Helm's, and try again.
        """
        for tries_left in reversed(range(_MAX_TRIES)):
            try:
                document = await asyncio.to_thread(
                    self._helm.dry_run, self._server, self._history.app.namespace
                )
                return ReleaseRecord(
                    self._history.app, is_helm=True, number=0, status="", document=document
                )
            except UnknownKindsError as error:
                if not tries_left:
                    raise
                self._view.offer(_made_up_apis(error.kinds))
            except NotHelmsError:
                if not tries_left:
                    raise
                self._view.marks_objects_as_helms = True
        raise AssertionError

    def _revision_to_upgrade(self) -> ReleaseRecord:
        """Build the revision that Helm is to upgrade from, marked as deployed.

        It takes the latest revision's number, so that the chart's `.Release.Revision` is the next.
        """
        history = self._history
        source = history.document_to_upgrade
        # Made-up chart metadata stands in where no revision has any.
        metadata = {"apiVersion": "v2", "name": history.app.name, "version": "0.0.0"}
        chart = {
            "metadata": dig(source, "chart", "metadata") or metadata,
            "values": dig(source, "chart", "values"),
        }
        document = {key: source.get(key) for key in ("config", "info", "apply_method")}
        document = {key: value for key, value in document.items() if value}
        document |= {"name": history.app.name, "namespace": history.app.namespace, "chart": chart}
        document |= {"version": history.latest_number, "manifest": self._servable_manifest()}
        return ReleaseRecord(
            history.app, is_helm=True, number=history.latest_number, status="", document=document
        ).with_status(RevisionStatus.DEPLOYED)

    def _servable_manifest(self) -> str:
        """Return the last good revision's manifest, to show Helm; empty if an API in it is gone.

        Showing it saves requests: Helm looks up each object that the old manifest lacks.
        """
        objects = self._history.last_good_objects
        served = {(api.api_version, api.kind) for api in self._catalog.apis}
        is_served = all((o.body.get("apiVersion"), o.body.get("kind")) in served for o in objects)
        return str(self._history.last_good_document.get("manifest", "")) if is_served else ""


def _may_look_up(helm: Helm) -> bool:
    """Tell whether `--allow-lookup` lets the chart read the cluster.

    Without that option, raise InputError if a template (`caller`) calls Helm's `lookup`.
    """
    caller = helm.calls.get("lookup")
    if caller and not helm.options.allow_lookup:
        raise InputError(
            f"{caller}: the chart calls lookup, which reads whatever you may, Secrets too. "
            "--allow-lookup lets it, as Helm does."
        )
    return helm.options.allow_lookup


def _urls_of_regenerated_secrets(regenerated: Sequence[str], namespace: str) -> Iterator[str]:
    """Yield the paths of the Secrets that are regenerated, whose values a lookup would keep."""
    for kind, _, name in (each.partition("/") for each in regenerated):
        if kind.lower() in ("secret", "secrets"):
            yield SECRET_API.path(namespace, name)


def _made_up_apis(kinds: Sequence[tuple[str, str]]) -> Iterator[APIResource]:
    """Make up an API for each (apiVersion, kind) that the server lacks, so that Helm goes on."""
    for api_version, kind in kinds:
        group, _, version = api_version.rpartition("/")
        yield APIResource(group, version, kind, f"{kind.lower()}s", namespaced=True)


def _with_secret_fields_marked(obj: ReleasedObject, secrets: frozenset[str]) -> ReleasedObject:
    """Annotate an object with the fields that hold any of these secrets, to keep them masked."""
    return obj._replace(body=annotate_secret_paths(obj.body, paths_of_copies(obj.body, secrets)))


def _notes(helm: Helm, earlier: Body) -> Iterator[str]:
    """Say when the values of the `earlier` revision are reused, or each render will differ."""
    options = helm.options
    if earlier.get("config") and not (options.gives_values or options.reset_values):
        yield "no values are given, so the release's own are used; --reset-values drops them"
    if "Revision" in helm.calls:
        yield "the chart uses .Release.Revision, so each apply may be a change"


def _warnings(helm: Helm, catalog: Catalog) -> Iterator[str]:
    """Warn if the chart depends on which APIs exist, and discovery was incomplete."""
    if catalog.unreadable and "APIVersions" in helm.calls:
        yield (
            f"the chart asks which APIs there are, and {', '.join(catalog.unreadable)} does "
            "not answer, so it may have left objects out"
        )
