"""Holds the EKS resources of one region, and the passing of time for them."""

import asyncio
import math
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from kconsole.model.body import Body
from kconsole.sandbox.aws.moto_backend import ACCOUNT, Moto
from kconsole.sandbox.aws.protocol import ServiceError, in_use, not_found, page

_TRANSITIONAL = ("CREATING", "UPDATING", "DELETING")
_ARN_KEYS = (
    "arn",
    "addonArn",
    "nodegroupArn",
    "accessEntryArn",
    "associationArn",
    "fargateProfileArn",
)


@dataclass
class EmulatedCluster:
    """A cluster's description, and those of what is in it, each by its name or id."""

    described: Body
    has_default_addons: bool
    """Whether it was made with a network and DNS, without which the order of add-ons matters."""
    addons: dict[str, Body] = field(default_factory=dict)
    overwritten: set[str] = field(default_factory=set)
    """The add-ons whose changes in the cluster have been discarded, so that none conflicts."""
    node_groups: dict[str, Body] = field(default_factory=dict)
    entries: dict[str, Body] = field(default_factory=dict)
    policies: dict[str, dict[str, Body]] = field(default_factory=dict)
    associations: dict[str, Body] = field(default_factory=dict)
    fargate_profiles: dict[str, Body] = field(default_factory=dict)
    updates: dict[str, tuple[str, Body]] = field(default_factory=dict)
    """Each with the name of its add-on or node group; empty for the cluster's own."""
    updating: set[int] = field(default_factory=set)
    """The `id` of each description with an update under way, whatever its status says."""


def get_or_404(known: dict[str, Body], name: str, what: str) -> Body:
    """Return a description, or respond that there is none."""
    if name not in known:
        raise not_found(f"{what} {name}")
    return known[name]


def stored_fields(params: Body, *, excluding: str = "") -> Body:
    """Return the parameters of a call that EKS stores in the resource's description."""
    return {k: v for k, v in params.items() if k not in ("clientRequestToken", excluding)}


def _addon_or_group_name(body: Body) -> str:
    """Return the add-on or node group that a call or a description names; empty for neither."""
    return str(body.get("addonName") or body.get("nodegroupName", ""))


class Region:
    """One region's clusters, and what all calls share. `delay` is the seconds of one step."""

    def __init__(self, name: str, delay: float, moto: Moto) -> None:
        self.moto = moto
        self.name = name
        self.clusters: dict[str, EmulatedCluster] = {}
        self._delay = delay
        self._is_clock_stopped = False
        self._timer_by_transition: dict[Callable[[], None], asyncio.TimerHandle] = {}

    def arn(self, *parts: str) -> str:
        return f"arn:aws:eks:{self.name}:{ACCOUNT}:{'/'.join(parts)}"

    def cluster_of(self, params: Body) -> EmulatedCluster:
        """Return the cluster that a call names, or respond that there is none."""
        name = params.get("clusterName") or params["name"]
        if name not in self.clusters:
            raise not_found(f"cluster {name}")
        return self.clusters[name]

    def schedule(self, transition: Callable[[], object], *, time_steps: int) -> None:
        """Schedule a resource's change of status, for when so many steps of time have passed."""

        def run_once() -> None:
            self._timer_by_transition.pop(run_once).cancel()
            transition()

        seconds = math.inf if self._is_clock_stopped else time_steps * self._delay
        loop = asyncio.get_running_loop()
        self._timer_by_transition[run_once] = loop.call_later(seconds, run_once)

    def stop_clock(self) -> None:
        """Hold back the changes of status that are scheduled from now on, until `fast_forward`."""
        self._is_clock_stopped = True

    def fast_forward(self) -> None:
        """Make every scheduled change of status now, in the order in which they are due."""
        self._is_clock_stopped = False
        timers = self._timer_by_transition
        for transition in sorted(timers, key=lambda each: timers[each].when()):
            transition()

    def check_idle(self, cluster: EmulatedCluster, described: Body) -> None:
        """Refuse a call on a resource that is being created, updated or deleted.

        `cluster.updating` has the Python `id` of each description whose update has begun, which its
        status may not show yet.
        """
        if id(described) in cluster.updating or described["status"] in _TRANSITIONAL:
            raise in_use(f"It is {described['status']}, or has an update in progress.")

    def start_update(
        self,
        cluster: EmulatedCluster,
        described: Body,
        update_type: str,
        finish: Callable[[], object],
        issue: Body | None = None,
    ) -> Body:
        """Start an update of the resource `described`, and return the answer to the call.

        It ends after three steps of time, by calling `finish`: as Failed if there is an `issue`.
        """
        self.check_idle(cluster, described)
        update: Body = {"id": str(uuid.uuid4()), "type": update_type, "status": "InProgress"}
        update |= {"createdAt": time.time(), "errors": []}
        # Keep it with the name of its add-on or node group, by which later calls look it up.
        cluster.updates[update["id"]] = _addon_or_group_name(described), update
        cluster.updating.add(id(described))  # Other updates are refused until this one ends.
        was_degraded = described["status"] == "DEGRADED"

        def set_status(status: str) -> None:
            """Set the resource's status, unless its delete has begun during the update."""
            if described["status"] != "DELETING":
                described["status"] = status

        def end() -> None:
            """Put the resource at rest, apply the update, and record whether that has failed."""
            cluster.updating.remove(id(described))
            set_status("DEGRADED" if was_degraded else "ACTIVE")
            finish()
            update["status"] = "Failed" if issue else "Successful"
            if issue:
                # An update's error codes do not include InternalFailure.
                code = issue["code"].replace("InternalFailure", "Unknown")
                update["errors"] = [{"errorCode": code, "errorMessage": issue["message"]}]

        # As in EKS, it stays ACTIVE for a moment, which fools a waiter that reads only the status.
        self.schedule(lambda: set_status("UPDATING"), time_steps=1)
        self.schedule(end, time_steps=3)
        return {"update": update}

    def describe_update(self, params: Body) -> Body:
        return {"update": get_or_404(self._updates_of(params), params["updateId"], "update")}

    def list_updates(self, params: Body) -> Body:
        return page(params, "updateIds", list(self._updates_of(params)))

    def tag_resource(self, params: Body) -> Body:
        """Add tags in place, in the stored dict that `list_tags_for_resource` returns."""
        self.list_tags_for_resource(params)["tags"].update(params["tags"])
        return {}

    def untag_resource(self, params: Body) -> Body:
        """Remove tags in place, in the stored dict that `list_tags_for_resource` returns."""
        tags = self.list_tags_for_resource(params)["tags"]
        for key in params["tagKeys"]:
            tags.pop(key, None)
        return {}

    def list_tags_for_resource(self, params: Body) -> Body:
        """Return the stored tags, and not a copy, of the resource with the call's ARN."""
        for described in self._descriptions():
            if params["resourceArn"] in map(described.get, _ARN_KEYS):
                return {"tags": described["tags"]}
        raise ServiceError(404, "NotFoundException", "No such resource.")

    def _updates_of(self, params: Body) -> dict[str, Body]:
        """Return, by id, the updates of the add-on, node group or cluster that a call names."""
        updates = self.cluster_of(params).updates
        return {
            key: update
            for key, (owner, update) in updates.items()
            if owner == _addon_or_group_name(params)
        }

    def _descriptions(self) -> Iterator[Body]:
        """Yield the description of every cluster, and of everything in each."""
        for each in self.clusters.values():
            yield each.described
            for parts in (
                each.addons,
                each.node_groups,
                each.entries,
                each.associations,
                each.fargate_profiles,
            ):
                yield from parts.values()
