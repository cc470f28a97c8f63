"""Manages EKS managed node groups, each declared in a file as a `state`: aws.eks.nodegroup."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kconsole.model import aws_kinds
from kconsole.model.body import Body, dig, put, without
from kconsole.model.change import Action, Change
from kconsole.model.errors import InputError
from kconsole.model.resource import QuickEdit, Resource
from kconsole.model.state import Address, State
from kconsole.model.text import pluralize
from kconsole.model.unknown import UNKNOWN, known_text
from kconsole.providers.aws import tags
from kconsole.providers.aws.arns import ROLE_ARN
from kconsole.providers.aws.eks import launch_templates, order
from kconsole.providers.aws.eks.cluster_part import CLUSTER_NAME, ClusterPart
from kconsole.providers.aws.eks.descriptions import (
    camel_case_parameters,
    from_eks_description,
    with_keys_spelled_as,
)
from kconsole.providers.aws.eks.nodegroup_checks import (
    AMI_ARGUMENTS,
    DESIRED_SIZE,
    MAX_UNAVAILABLE_KEYS,
    VERSION_ARGUMENTS,
    check_max_unavailable,
    check_sizes,
    check_version,
    drop_versions_of_custom_ami,
    min_max_desired_sizes,
    seconds_to_replace,
    warn_of_node_replacement,
    warn_of_taints,
)
from kconsole.providers.aws.eks.resource_type import VERSION, EksResourceType, Update
from kconsole.providers.aws.eks.subnets import require_subnets_in_cluster_vpc, subnet_references
from kconsole.providers.aws.eks.version_checks import (
    check_budgets_and_removed_apis,
    minor_version_change,
)
from kconsole.providers.aws.findings import Findings, ResourceName, changed_arguments
from kconsole.providers.aws.iam import trust
from kconsole.providers.aws.iam.roles import check_role, role_references
from kconsole.providers.aws.resource_type import Argument, AwsWrite, AwsWriter, Order, PendingCall
from kconsole.providers.aws.values import (
    as_text,
    matching,
    sorted_texts,
    with_sorted_lists,
    without_empty,
)

_REPAIR_AND_WARM_POOL = ("node_repair_config", "warm_pool_config")
_EFFECTS = ("NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE")


def _normalize_taints(taints: list[Any]) -> list[Body]:
    """Sort taints, in EKS's spelling; raise ValueError for one without a key or an effect."""
    found = [with_keys_spelled_as(each, "key", "value", "effect") for each in taints]
    if any("key" not in each or each.get("effect") not in _EFFECTS for each in found):
        raise ValueError(
            f"each taint has a key, and an effect that is one of {', '.join(_EFFECTS)}"
        )
    texts = ({k: tags.scalar_text(v) for k, v in each.items() if v != ""} for each in found)
    return sorted(texts, key=lambda each: (each["key"], each["effect"]))


def _normalize_labels(labels: Body) -> Body:
    for key, value in labels.items():
        if not isinstance(value, str):
            raise ValueError(f"the value of {key} must be text, in quotes")
    return labels


def _normalize_update_config(config: Body) -> Body:
    found = with_keys_spelled_as(config, *MAX_UNAVAILABLE_KEYS, "updateStrategy")
    if found.keys() >= set(MAX_UNAVAILABLE_KEYS):
        raise ValueError(f"AWS takes {' or '.join(MAX_UNAVAILABLE_KEYS)}, not both")
    return found


def _normalize_template(template: Body) -> Body:
    """Spell a group's launch_template as EKS does; raise ValueError for $Latest or $Default."""
    found = {
        k: as_text(v) for k, v in with_keys_spelled_as(template, "id", "name", "version").items()
    }
    if found.get("version", "").startswith("$"):
        raise ValueError("give the version's number: AWS stores that, so each plan would differ")
    return found


def _normalize_remote_access(access: Body) -> Body:
    found = with_keys_spelled_as(access, "ec2SshKey", "sourceSecurityGroups")
    return without_empty(**with_sorted_lists(found))


class Nodegroup(ClusterPart, EksResourceType):
    """A managed node group."""

    kind = aws_kinds.NODEGROUP
    stage = 4
    is_checked_for_problems = True
    create_operation = "eks.CreateNodegroup"
    arguments = {
        "resource_id": Argument(immutable=True, help="The node group's name."),
        "cluster_name": CLUSTER_NAME,
        "subnets": Argument(list, required=True, immutable=True, normalize=sorted_texts),
        "node_role": Argument(
            required=True,
            immutable=True,
            normalize=matching(*ROLE_ARN),
            help="The ARN of the nodes' role.",
        ),
        "version": VERSION,
        "release_version": Argument(help="The AMI's release; by default, the latest."),
        "scaling_config": Argument(
            dict,
            merges=True,
            normalize=lambda given: with_keys_spelled_as(
                given, "minSize", "maxSize", "desiredSize"
            ),
            help="minSize, maxSize and desiredSize. A file sets the last only on a new group.",
        ),
        "instance_types": Argument(list, immutable=True),
        "ami_type": Argument(
            immutable=True,
            normalize=matching(r"(AL2|BOTTLEROCKET|WINDOWS|CUSTOM)\w*", "AL2023_x86_64_STANDARD"),
        ),
        "capacity_type": Argument(
            immutable=True,
            normalize=matching("ON_DEMAND|SPOT|CAPACITY_BLOCK", "ON_DEMAND or SPOT"),
            help="ON_DEMAND or SPOT.",
        ),
        "disk_size": Argument(int, immutable=True, help="In GiB."),
        "labels": Argument(dict, empty={}, normalize=_normalize_labels, help="The whole set."),
        "taints": Argument(
            list, empty=[], normalize=_normalize_taints, help="A key, a value and an effect each."
        ),
        "launch_template": Argument(
            dict, merges=True, normalize=_normalize_template, help="Its id or name, and version."
        ),
        "update_config": Argument(
            dict,
            merges=True,
            normalize=_normalize_update_config,
            help="How many nodes an update replaces at once.",
        ),
        "remote_access": Argument(dict, immutable=True, normalize=_normalize_remote_access),
        **dict.fromkeys(
            _REPAIR_AND_WARM_POOL, Argument(dict, merges=True, empty={"enabled": False})
        ),
        "tags": tags.TAGS,
    }
    write_only = {"client_request_token": Argument()}
    read_only = ("nodegroup_arn", "status")
    uid_attribute = arn_attribute = "nodegroup_arn"
    columns = ("version", "status", "nodes", "instances", "health")
    timeouts = {"create": 2400, "update": 7200, "delete": 2400}
    destructive = True
    list_interval = 10
    template = {
        "resource_id": "example",
        "cluster_name": "demo",
        "node_role": "arn:aws:iam::123456789012:role/nodes",
        "subnets": ["subnet-a", "subnet-b"],
        "scaling_config": {"minSize": 1, "maxSize": 3, "desiredSize": 2},
    }

    async def list_names(self, cluster: str) -> Iterable[str]:
        return await self.account.list_all("eks.list_nodegroups", "nodegroups", clusterName=cluster)

    async def read_named(self, cluster: str, name: str) -> Body | None:
        """Read a group's arguments, and its read-only ARN and status; None if it is absent."""
        found = await self.account.find(
            "eks.describe_nodegroup", clusterName=cluster, nodegroupName=name
        )
        if found is None:
            return None
        # Any other field is noted as one that an export loses, but AWS fills in those to `ignore`.
        known = (*self.arguments, *self.read_only)
        live = from_eks_description(
            found["nodegroup"], keep=known, ignore=("nodegroup_name", "resources")
        )
        return live | {"name": name, "resource_id": name}

    def referenced_resources(self, body: Body) -> Iterable[ResourceName]:
        yield from super().referenced_resources(body)
        yield from role_references(body.get("node_role"))
        yield from subnet_references(body.get("subnets"))
        # Its launch template may go by id or by name. One that is not known yet gives "".
        called = (known_text(dig(body, "launch_template", key)) for key in ("id", "name"))
        yield from (ResourceName(aws_kinds.LAUNCH_TEMPLATE, each) for each in called if each)

    def arguments_of(self, live: Body) -> Body:
        """Return a live group's arguments, less the versions if a custom AMI dictates those."""
        is_custom = live["ami_type"] == "CUSTOM"
        return super().arguments_of(live | dict.fromkeys(VERSION_ARGUMENTS) if is_custom else live)

    def order(self, state: State, live: Body | None) -> Order:
        """Add the dependency keys that order a node group against its cluster's add-ons."""
        return order.of_node_group(state, live, super().order(state, live))

    async def adjust_planned_update(self, findings: Findings) -> None:
        """Correct an update's template, versions and sizes to what AWS will make of them."""
        old_template = findings.before.get("launch_template")
        given_name = dig(findings.change.state.body, "launch_template", "name")
        if old_template and old_template.get("name") == given_name:
            # The name is the same, so keep the live id: an exported one may be stale.
            findings.set_after(put(findings.after, ("launch_template", "id"), old_template["id"]))
        await launch_templates.follow_latest_version(findings)
        if findings.before.get("ami_type") == "CUSTOM":
            drop_versions_of_custom_ami(findings)
        _keep_desired_size(findings)
        _drop_replaced_max_unavailable(findings)
        _leave_release_to_aws_on_upgrade(findings)

    async def check(self, findings: Findings) -> None:
        """Refuse a create or update that EKS would, and warn of what becomes of the nodes."""
        if findings.is_delete:
            return
        status = dig(findings.change.live, "status", default="")
        if status.endswith("FAILED") and changed_arguments(findings.change) - {"tags"}:
            findings.refuse(
                f"it is {status}, and EKS cannot update it. Delete it and make it again."
            )
        check_sizes(findings)
        check_max_unavailable(findings)
        if findings.is_create:
            # First settle, in the plan, which launch template and version the new group gets.
            findings.set_after(_template_named_only_by("name", findings.after))
            await launch_templates.follow_latest_version(findings)
            role, caller = findings.after["node_role"], trust.service_principal("ec2.amazonaws.com")
            await check_role(findings, role, assumed_by=caller, field="node_role")
            with findings.warn_if_cannot_check("its subnets"):
                await require_subnets_in_cluster_vpc(findings, await self.require_cluster(findings))
        await launch_templates.check(findings)
        warn_of_taints(findings)
        if findings.is_create or findings.changes_any(AMI_ARGUMENTS):
            with findings.warn_if_cannot_check("its version against the cluster's"):
                check_version(findings, await self.require_cluster(findings))
            warn_of_node_replacement(findings)

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Have the user confirm a delete, and check disruption budgets before nodes are replaced.

        If the plan deletes or upgrades the cluster too, the cluster's own review does that instead.
        """
        await super().review(findings, refused)
        if findings.is_delete:
            nodes = pluralize(dig(findings.before, *DESIRED_SIZE, default=0), "node")
            self.require_consent_unless_cluster_is_deleted(
                findings, f"EKS drains and terminates its {nodes}"
            )
            _refuse_if_others_are_degraded(findings)  # Those groups would have to take its pods.
        elif findings.before and findings.changes_any(AMI_ARGUMENTS):
            with findings.warn_if_cannot_check("disruption budgets"):
                name = findings.after["cluster_name"]
                change = findings.planned_change(aws_kinds.CLUSTER, name)
                is_upgraded = change and minor_version_change(change.before, change.after) > 0
                cluster = await findings.read_as_planned(aws_kinds.CLUSTER, name)
                if cluster and not is_upgraded:
                    # Without a `target` version to upgrade to, only the budgets are checked.
                    await check_budgets_and_removed_apis(findings, cluster, target="")

    def timeout(self, change: Change[AwsWrite]) -> float:
        """Return the seconds to wait, which for an update grow with the nodes to replace."""
        needed = seconds_to_replace(change.after or {}) if change.action is Action.UPDATE else 0
        return max(super().timeout(change), needed)

    def create_call(self, after: Body, options: Body) -> PendingCall:
        """Build the create call. `options` has the one `write_only` argument, a request token."""
        names = [name for name in (*self.arguments, *self.write_only) if name != "resource_id"]
        if after.get("ami_type") == "CUSTOM":  # The launch template has these.
            names = [n for n in names if n not in ("ami_type", "version", "release_version")]
        parameters = camel_case_parameters(after | options, names)
        return PendingCall(
            "eks.create_nodegroup", {"nodegroupName": after["resource_id"], **parameters}
        )

    def updates(self, before: Body, after: Body, changed: Body, options: Body) -> Iterator[Update]:
        """Yield an update of the group's settings, and then one of its AMI, each if needed."""
        identifier = {"clusterName": before["cluster_name"], "nodegroupName": before["resource_id"]}
        if config := {k: v for k, v in changed.items() if k not in (*AMI_ARGUMENTS, "tags")}:
            parameters = _config_parameters(before, config)
            yield Update(
                PendingCall("eks.update_nodegroup_config", identifier | parameters), config
            )
        if image := {name: changed[name] for name in AMI_ARGUMENTS if name in changed}:
            # Left out, the version would become the cluster's, and the release the latest.
            resent = {name: after[name] for name in VERSION_ARGUMENTS if name in after}
            parameters = camel_case_parameters(
                _template_named_only_by("id", resent | image), AMI_ARGUMENTS
            )
            yield Update(
                PendingCall("eks.update_nodegroup_version", identifier | parameters), image
            )

    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        await writer.call(
            "eks.delete_nodegroup",
            clusterName=live["cluster_name"],
            nodegroupName=live["resource_id"],
        )

    def describe_update_parameters(self, live: Body) -> Body:
        """Return the parameters by which EKS's DescribeUpdate names this node group."""
        return {"name": live["cluster_name"], "nodegroupName": live["resource_id"]}

    async def table_cells(self, live: Body) -> tuple[str, ...]:
        """Return the group's version, status, sizes, instance types and health issues."""
        low, high, size = min_max_desired_sizes(live)
        spot = " (spot)" if live["capacity_type"] == "SPOT" else ""
        instances = ",".join(live["instance_types"] or ()) + spot
        issues = "; ".join(live["issues"]) or "ok"
        return live["version"] or "", live["status"], f"{size} ({low}-{high})", instances, issues

    async def quick_edits(self, resource: Resource, action: str) -> Sequence[QuickEdit]:
        """Offer to scale the group."""

        def scaled(body: Body, text: str) -> Body:
            """Set desiredSize to the number that the user has typed."""
            if not text.strip().isdecimal():
                raise InputError(f"'{text}' is not a number of nodes.")
            return dict(put(body, DESIRED_SIZE, int(text)))

        return [QuickEdit("nodes", str(dig(resource.body, *DESIRED_SIZE, default="")), scaled)]


def _keep_desired_size(findings: Findings) -> None:
    """Keep the live desiredSize, which an autoscaler may own, whatever a file says.

    It changes only by an edit or an undo, or to stay within a new minSize and maxSize.
    """
    if (size := dig(findings.before, *DESIRED_SIZE)) is None:
        return
    if not findings.change.state.is_edit and findings.changes(*DESIRED_SIZE):
        findings.set_after(put(findings.after, DESIRED_SIZE, size))
        findings.note(f"desiredSize stays {size}: a file sets it only on a new group")
    low, high, desired = min_max_desired_sizes(findings.after)
    if desired == size and low is not None and high is not None and not low <= size <= high:
        findings.set_after(put(findings.after, DESIRED_SIZE, min(max(size, low), high)))
        findings.warn("desiredSize has to move too, since AWS wants it within the range")


def _drop_replaced_max_unavailable(findings: Findings) -> None:
    """Drop the old maxUnavailable if an update sets the percentage, or the other way round."""
    count_and_percentage = [("update_config", key) for key in MAX_UNAVAILABLE_KEYS]
    unchanged = [path for path in count_and_percentage if not findings.changes(*path)]
    if len(unchanged) == 1:  # The other has changed, and AWS holds only one of the two.
        findings.set_after(without(findings.after, unchanged[0]))


def _leave_release_to_aws_on_upgrade(findings: Findings) -> None:
    """Plan the AMI release as unknown if the version changes, unless the user has named one."""
    state = findings.change.state
    # A file or an undo names a release on purpose. An edit of the live group always holds one.
    is_pinned = "release_version" in state.body and (state.is_undo or not state.is_edit)
    only_version_changes = findings.changes("version") and not findings.changes("release_version")
    if only_version_changes and not is_pinned and "release_version" in findings.before:
        findings.set_after(findings.after | {"release_version": UNKNOWN})


def _template_named_only_by(key: str, body: Body) -> Body:
    """Name a launch template by just its `id` or its `name`: AWS tells both, and takes only one."""
    if not dig(body, "launch_template", key):
        return body
    return dict(without(body, ("launch_template", "name" if key == "id" else "id")))


def _refuse_if_others_are_degraded(findings: Findings) -> None:
    """Refuse a node group's delete while the plan updates a DEGRADED one in the same cluster.

    The pods would go there, and the run does not wait for that group to heal.
    """
    cluster = findings.change.state.address.scope
    for address, other in findings.other_changes.items():
        is_sibling = (address.kind, address.scope) == (aws_kinds.NODEGROUP.name, cluster)
        if is_sibling and other.action is Action.UPDATE and dig(other.live, "status") == "DEGRADED":
            findings.refuse(
                f"its pods would go to {address.name}, which is DEGRADED: mend that first"
            )


def _config_parameters(before: Body, changed: Body) -> Body:
    """Build UpdateNodegroupConfig's parameters from just what differs.

    Unchanged sizes are left out, so as not to overwrite the desiredSize that an autoscaler sets.
    """
    after = before | changed
    sizes, old_sizes = (body.get("scaling_config", {}) for body in (after, before))
    labels, old_labels = (body.get("labels", {}) for body in (after, before))
    taints, old_taints = (body.get("taints", []) for body in (after, before))
    kept = {(each["key"], each["effect"]) for each in taints}
    return without_empty(
        scalingConfig={key: size for key, size in sizes.items() if size != old_sizes.get(key)},
        **camel_case_parameters(changed, ("update_config", *_REPAIR_AND_WARM_POOL)),
        labels=without_empty(
            addOrUpdateLabels={k: v for k, v in labels.items() if v != old_labels.get(k)},
            removeLabels=[key for key in old_labels if key not in labels],
        ),
        taints=without_empty(
            addOrUpdateTaints=[each for each in taints if each not in old_taints],
            removeTaints=[each for each in old_taints if (each["key"], each["effect"]) not in kept],
        ),
    )


RESOURCE_TYPE = Nodegroup
