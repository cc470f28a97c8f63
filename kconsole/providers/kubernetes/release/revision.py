"""Builds, compares and describes revisions: the stored records of an app's releases."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from kconsole.model.body import dig
from kconsole.model.change import Change
from kconsole.model.chart import ReleasedObject, Rendering
from kconsole.model.errors import InputError, StateError
from kconsole.model.release import AppRevision
from kconsole.model.state import Syntax
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.kinds import env
from kconsole.providers.kubernetes.kinds.secrets import annotate_secret_paths, with_data_only
from kconsole.providers.kubernetes.marks.hooks import hook_events
from kconsole.providers.kubernetes.objects.fields import parse_time
from kconsole.providers.kubernetes.objects.gvk import Catalog
from kconsole.providers.kubernetes.ownership.desired import with_live_secrets
from kconsole.providers.kubernetes.release.history import AppHistory
from kconsole.providers.kubernetes.release.release_record import ReleaseRecord, RevisionStatus


def objects_of(changes: Sequence[Change]) -> list[ReleasedObject]:
    """List the manifests that a revision of plain files stores, for a later rollback to it."""
    return [each for change in changes for each in _as_released(change)]


def _as_released(change: Change) -> Iterator[ReleasedObject]:
    """Yield the manifest that a revision stores for a change, if the app's files gave it.

    Secret placeholders and `env` patches are filled in, so that it can be applied by itself, and
    its secret fields are annotated, so that they stay masked.
    """
    state = change.state
    is_from_the_files = state.task.is_given  # Not added to the plan by kconsole itself.
    if not (state.options.app and state.present and is_from_the_files):
        return
    with suppress(StateError):  # Then the plan has an error, and the revision fails anyway.
        body = with_live_secrets(state, change.before)
        for patch in (each for each in state.patches if each.syntax is Syntax.ENV):
            body = env.apply_env_state(body, patch)
        marked = [path for each in (state, *state.patches) for path in each.options.marked_paths]
        body = annotate_secret_paths(body, marked, change.after)
        yield ReleasedObject(body, ignored=state.options.ignore_changes)


def has_other_hooks(new: ReleaseRecord, old: ReleaseRecord) -> bool:
    """Tell whether a hook that both revisions have differs between them.

    A hook that only one has does not count, since it may belong to the install alone.
    """
    old_hooks, new_hooks = (
        {ObjectRef.of(each.body): each.body for each in record.objects if hook_events(each.body)}
        for record in (old, new)
    )
    return any(old_hooks[ref] != new_hooks[ref] for ref in old_hooks.keys() & new_hooks.keys())


def described(record: ReleaseRecord, history: AppHistory, catalog: Catalog) -> AppRevision:
    """Describe a stored revision for the history of an app, with its objects and values."""
    document, (author, commit) = record.document, record.signature or ("", "")
    objects: list[ReleasedObject] | None = None
    with suppress(InputError):
        objects = history.with_namespaces(record.objects, catalog) if document else None
    secrets = history.secrets_in(record)
    # A rollback to this revision of a chart is planned as an upgrade that `follows` the latest one.
    rendering = Rendering(
        name=history.app.name,
        record=document,
        follows=history.latest_number,
        is_upgrade=True,
        secrets=secrets,
    )
    chart = dig(document, "chart", "metadata", default={})
    return AppRevision(
        number=record.number,
        outcome="damaged" if objects is None else _outcome(record),
        status=record.status,
        time=parse_time(
            dig(document, "info", "last_deployed") or record.metadata.get("creationTimestamp")
        ),
        description=record.description,
        author=author,
        commit=commit,
        chart=str(chart.get("name", "")),
        chart_version=str(chart.get("version", "")),
        app_version=str(chart.get("appVersion", "")),
        values=document.get("config") or {},
        # A Secret's `stringData` moves into its `data`, as on the server.
        objects=[each._replace(body=with_data_only(each.body)) for each in objects or ()],
        rendering=rendering if record.is_helm else None,
        notes=str(dig(document, "info", "notes", default="")),
    )


def _outcome(record: ReleaseRecord) -> str:
    """Sum up a revision's status for users: ok, unfinished, or else Helm's own word."""
    if record.is_pending or record.status == RevisionStatus.UNINSTALLING:
        return "unfinished"
    return "ok" if record.is_good else record.status
