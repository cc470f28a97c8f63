"""Holds the EKS resources of one region, and the passing of time for them."""

import asyncio
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from kconsole.model.body import Body
from kconsole.sandbox.aws.moto_backend import ACCOUNT, Moto
from kconsole.sandbox.aws.protocol import ServiceError, in_use, not_found, page

_TRANSITIONAL = ("CREATING", "UPDATING", "DELETING")


@dataclass
class EmulatedCluster:
    """A cluster's description, and those of what is in it, each by its name or id."""

    described: Body
    is_bare: bool
    """Whether it was made without the default network and DNS, so that their order matters."""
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


def pick(known: dict[str, Body], name: str, what: str) -> Body:
    """Return a description, or respond that there is none."""
    if name not in known:
        raise not_found(f"{what} {name}")
    return known[name]


def settings(given: Body, *but: str) -> Body:
    """Return a call's parameters, bar those that its resource's description does not have."""
    return {k: v for k, v in given.items() if k not in ("clientRequestToken", *but)}


class Region:
    """What every group of calls shares. `delay` is the seconds of one step."""

    def __init__(self, name: str, delay: float, moto: Moto) -> None:
        self.moto = moto
        self.name = name
        self.clusters: dict[str, EmulatedCluster] = {}
        self._delay = delay
        self._pending: dict[Callable[[], None], asyncio.TimerHandle] = {}
        """The timer of each change of status that is scheduled."""

    def arn(self, *parts: str) -> str:
        return f"arn:aws:eks:{self.name}:{ACCOUNT}:{'/'.join(parts)}"

    def cluster(self, given: Body) -> EmulatedCluster:
        """Return the cluster that a call names, or respond that there is none."""
        name = given.get("clusterName") or given["name"]
        if name not in self.clusters:
            raise not_found(f"cluster {name}")
        return self.clusters[name]

    def after_steps(self, steps: int, transition: Callable[[], object]) -> None:
        """Schedule a resource's change of status, for when so many steps of time have passed."""

        def run_once() -> None:
            self._pending.pop(run_once).cancel()
            transition()

        loop = asyncio.get_running_loop()
        self._pending[run_once] = loop.call_later(steps * self._delay, run_once)

    def fast_forward(self) -> None:
        """Make every scheduled change of status now, in the order in which they are due."""
        for transition in sorted(self._pending, key=lambda each: self._pending[each].when()):
            transition()

    def check_idle(self, cluster: EmulatedCluster, described: Body) -> None:
        if id(described) in cluster.updating or described["status"] in _TRANSITIONAL:
            raise in_use(f"It is {described['status']}, or has an update in progress.")

    def start_update(
        self,
        cluster: EmulatedCluster,
        described: Body,
        kind: str,
        finish: Callable[[], object],
        issue: Body | None = None,
    ) -> Body:
        """Record an update of a resource. It ends after three steps, by calling `finish`."""
        self.check_idle(cluster, described)
        update: Body = {"id": str(uuid.uuid4()), "type": kind, "status": "InProgress"}
        update |= {"createdAt": time.time(), "errors": []}
        owner = described.get("addonName") or described.get("nodegroupName", "")
        cluster.updates[update["id"]] = owner, update
        cluster.updating.add(id(described))
        was_degraded = described["status"] == "DEGRADED"

        def end() -> None:
            cluster.updating.remove(id(described))
            described["status"] = "DEGRADED" if was_degraded else "ACTIVE"
            finish()
            update["status"] = "Failed" if issue else "Successful"
            if issue:
                # An update's error codes do not include InternalFailure.
                code = issue["code"].replace("InternalFailure", "Unknown")
                update["errors"] = [{"errorCode": code, "errorMessage": issue["message"]}]

        # For a moment it still reads as it did, which fools a waiter that looks only there.
        self.after_steps(1, lambda: described.update(status="UPDATING"))
        self.after_steps(3, end)
        return {"update": update}

    def describe_update(self, given: Body) -> Body:
        return {"update": pick(self._updates_of(given), given["updateId"], "update")}

    def list_updates(self, given: Body) -> Body:
        return page(given, "updateIds", list(self._updates_of(given)))

    def tag_resource(self, given: Body) -> Body:
        self.list_tags_for_resource(given)["tags"].update(given["tags"])
        return {}

    def untag_resource(self, given: Body) -> Body:
        tags = self.list_tags_for_resource(given)["tags"]
        for key in given["tagKeys"]:
            tags.pop(key, None)
        return {}

    def list_tags_for_resource(self, given: Body) -> Body:
        for described in self._descriptions():
            keys = (
                "arn",
                "addonArn",
                "nodegroupArn",
                "accessEntryArn",
                "associationArn",
                "fargateProfileArn",
            )
            if given["resourceArn"] in map(described.get, keys):
                return {"tags": described["tags"]}
        raise ServiceError(404, "NotFoundException", "No such resource.")

    def _updates_of(self, given: Body) -> dict[str, Body]:
        owner = given.get("addonName") or given.get("nodegroupName", "")
        updates = self.cluster(given).updates
        return {key: update for key, (whose, update) in updates.items() if whose == owner}

    def _descriptions(self) -> Iterator[Body]:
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
