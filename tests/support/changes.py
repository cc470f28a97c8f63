"""Builds resolved Kubernetes states and their changes, for the rules that need no server."""

from kconsole.model.change import Action, Change
from kconsole.model.state import Address, State
from kconsole.providers.kubernetes.apply.requests import Write
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects.gvk import APIResource


def in_shop(body, **fields):
    """Put an object into the namespace `shop`, and add top-level fields such as its status."""
    return body | {"metadata": body["metadata"] | {"namespace": "shop"}} | fields


def state_of(body, **fields):
    kind, namespace, name = ObjectRef.of(body)
    return State("", body, address=Address("test", *kind, namespace, name), **fields)


def change_of(before, after, action=None, **state_fields):
    """Build the create, update or delete that leads from one body to another."""
    state = state_of(after or before, present=after is not None, **state_fields)
    usual = Action.CREATE if before is None else Action.UPDATE if after else Action.DELETE
    api = APIResource(state.address.group, "v1", state.address.kind, "", namespaced=True)
    return Change(state, action or usual, before, after, live=before, write=Write(api))


def texts(notes):
    return [note.text for note in notes]
