"""Builds the states that act on one live object, pinned to the instance that was read."""

from typing import Any

from kconsole.model.body import Body
from kconsole.model.change import ExplainedState, NoteOrConsent
from kconsole.model.resource import Resource
from kconsole.model.state import EditBase, Options, Removal, State
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.objects.fields import strip_server_fields, uid_of
from kconsole.providers.kubernetes.objects.gvk import APIResource


def edit(resource: Resource, body: Body, *notes: NoteOrConsent, **options: Any) -> ExplainedState:
    """Build the state that changes a live object to this body, with notes for its plan.

    The state keeps the object as it was read (`edit_base`), so that only the fields which differ
    from that are written. The keywords are fields of `Options`, such as `wait`.
    """
    state = State(
        resource.kind.type,
        body,
        name=resource.address.name,
        options=Options(**options),
        edit_base=EditBase(resource.body, resource.uid),
        address=resource.address,
    )
    return ExplainedState(state, notes)


def remove(
    cluster: Cluster,
    api: APIResource,
    obj: Body,
    how: Removal = Removal.DELETE,
    *,
    after: tuple[int, ...] = (),
) -> State:
    """Build the state that deletes or evicts a live object, pinned to its uid.

    It runs once the states whose keys are in `after` are ready.
    """
    return State(
        api.state_type,
        strip_server_fields(obj, api),
        present=False,
        name=obj["metadata"]["name"],
        options=Options(removal=how),
        edit_base=EditBase(body=None, uid=uid_of(obj)),  # Only the uid must still be the same.
        requires=after,
        address=cluster.address_of(api, obj),
    )
