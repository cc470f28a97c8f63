"""Proposes the edits that take a cluster, its node groups and its add-ons to the next version.

Each is a `State`: a resource's desired arguments, with the live ones as its `edit_base`.
"""

from kconsole.model import aws_kinds
from kconsole.model.body import Body
from kconsole.model.change import ExplainedState, Note
from kconsole.model.resource import Kind, Resource
from kconsole.model.state import EditBase, State, Syntax
from kconsole.providers.aws.eks import catalogue
from kconsole.providers.aws.findings import AccountReads


async def upgrade_states(cluster: Resource, reads: AccountReads) -> list[ExplainedState]:
    """Build the edits that upgrade a cluster, its node groups and its add-ons by one version.

    While a node group is behind the control plane, propose only what brings the rest up to that.
    Raise AwsError if a part cannot be read, since the plan would not be whole.
    """
    name, current = cluster.address.name, cluster.body["version"]
    groups = await reads.list_once(aws_kinds.NODEGROUP, name)
    with_custom_ami = [each["resource_id"] for each in groups if each["ami_type"] == "CUSTOM"]
    groups = [each for each in groups if each["resource_id"] not in with_custom_ami]
    is_catching_up = any(each["version"] != current for each in groups)
    target = current if is_catching_up else catalogue.next_minor(current)
    notes = [
        Note(f"the node group {each} has its own AMI: raise its launch template", warning=True)
        for each in with_custom_ami
    ]
    if is_catching_up:
        notes.append(Note(f"it stays on {current} until its node groups have caught up"))

    def edit(kind: Kind, live: Body, **changed: str) -> ExplainedState:
        """Build a state that edits a live resource, changing just these arguments."""
        resource_type = reads.types[kind.type]
        before = resource_type.arguments_of(live)
        edit_base = EditBase(before, resource_type.uid(live))
        return ExplainedState(State(kind.type, before | changed, Syntax.IDEM, edit_base=edit_base))

    states = [edit(aws_kinds.CLUSTER, cluster.live, version=target)._replace(notes=tuple(notes))]
    states += [edit(aws_kinds.NODEGROUP, each, version=target) for each in groups]
    for addon in await reads.list_once(aws_kinds.ADDON, name):
        fitting = await catalogue.addon_versions(reads.account, addon["resource_id"], target)
        if version := catalogue.version_to_move_to(
            addon["resource_id"], addon["addon_version"], fitting
        ):
            states.append(edit(aws_kinds.ADDON, addon, addon_version=version))
    return states
