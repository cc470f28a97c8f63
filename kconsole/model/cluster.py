"""Declares what a Kubernetes cluster offers beyond any other target."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, TypeGuard

from kconsole.model.errors import InputError
from kconsole.model.explorer import Target

if TYPE_CHECKING:  # The console's first rows need none of these.
    from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
    from pathlib import Path

    from kconsole.model.answers import Answer, Footprint, Grant, Hop, Permission, Subject
    from kconsole.model.body import Body
    from kconsole.model.change import Change, ExplainedState, NoteOrConsent
    from kconsole.model.chart import Helm, ReleasedObject, Rendering
    from kconsole.model.identity import ServiceAccount
    from kconsole.model.logs import LogBatch, LogOptions
    from kconsole.model.pod_tools import Attachment, Copied, CopyProgress
    from kconsole.model.problem import Fix
    from kconsole.model.release import (
        AppListing,
        AppRevision,
        InstalledApp,
        InstalledChart,
        Release,
        ReleaseRequest,
    )
    from kconsole.model.resource import (
        ContainerRef,
        Kind,
        Relatives,
        Resource,
        TableUpdate,
        Variables,
    )
    from kconsole.model.state import Address, AppRef, State
    from kconsole.model.streams import Port, PortForwarder, Terminal
    from kconsole.model.timeline import RecentChange, Reconciler, Recordable, Records, Revision


def is_cluster(target: Target) -> TypeGuard[ClusterTarget]:
    return target.target_ref.provider == "k8s"


def as_cluster(target: Target, otherwise: str = "is no cluster") -> ClusterTarget:
    """Return a target that is a cluster. For AWS, raise InputError: its label, then `otherwise`."""
    if not is_cluster(target):
        raise InputError(f"{target.label} {otherwise}.")
    return target


class ClusterTarget(Target, Protocol):
    """One Kubernetes cluster. A `scope` is a namespace, and an empty one means all of them."""

    # Discovery, namespaces and rights

    async def version(self) -> str:
        """Return the server's version, for the header."""

    def discovery_warnings(self) -> Mapping[str, str]:
        """Map each reason why the last list of kinds is incomplete to the types that it hides."""

    async def check_scope(self, scope: str) -> None:
        """Raise TargetError if a namespace is known not to exist."""

    async def scopes_with(self, kind: Kind) -> Sequence[str]:
        """Name some namespaces that have resources of a kind, from one small request."""

    async def denied_verbs(self, kind: Kind, scope: str) -> frozenset[str]:
        """Return the verbs, and the actions such as `logs`, that are certain to be refused."""

    # One object and its relatives

    async def owner(self, resource: Resource) -> Address | None:
        """Return what owns a resource, or what an event is about; None if nothing does."""

    def watch_relatives(self, resource: Resource) -> AsyncGenerator[Relatives]:
        """Yield what a resource uses and what uses it, again whenever that changes."""

    def comparable(self, resource: Resource) -> Body:
        """Return a resource's body, less its place and whatever was allocated to it there."""

    def variables(self, resource: Resource, *, reveal: bool) -> Variables:
        """Return each container's variables; empty if the resource has no containers."""

    async def fix_states(self, fix: Fix) -> Sequence[State]:
        """Build a fix's states from the live resources; raise StateError if it is not needed."""

    # Logs, shells, ports and copies

    async def containers(self, resource: Resource) -> Sequence[ContainerRef]:
        """Return the containers of a pod, or of the pods behind a resource, the likeliest first."""

    def merged_logs(
        self, resources: Sequence[Resource], options: LogOptions
    ) -> AsyncGenerator[LogBatch]:
        """Follow the logs of all pods behind some resources, with no gap or repeat."""

    async def find_shell(self, container: ContainerRef) -> str:
        """Name the best shell that a container has; raise NoShellError if it has none."""

    async def run_shell(self, container: ContainerRef, shell: str, terminal: Terminal) -> int:
        """Run a shell on a terminal until it exits, and return its exit code."""

    def ports(self, resource: Resource) -> Sequence[Port]:
        """Return the ports that a resource declares."""

    def port_forwarder(self, resource: Resource, port: int) -> PortForwarder:
        """Prepare to forward connections to a port of a pod, a workload or a Service."""

    def watch_containers(self, pod: Resource) -> AsyncGenerator[TableUpdate]:
        """Yield a row for each of a pod's containers, all again whenever one changes."""

    def attachment(self, pod: Resource, container: str) -> Attachment:
        """Say how a container can be attached to."""

    async def attach(self, container: ContainerRef, how: Attachment, terminal: Terminal) -> None:
        """Join a terminal to a container's own process, until that or the terminal's input ends."""

    async def download(
        self, container: ContainerRef, path: str, folder: Path, progress: CopyProgress
    ) -> Copied:
        """Copy a file or a folder into a local folder, and overwrite nothing there."""

    async def may_exist(self, container: ContainerRef, path: str) -> bool:
        """Tell whether a container has a path; True if that cannot be found out."""

    async def upload(
        self, container: ContainerRef, path: Path, folder: str, progress: CopyProgress
    ) -> Copied:
        """Copy a local file or folder into a container's folder, over what has its name."""

    async def run_node_shell(self, container: ContainerRef, terminal: Terminal) -> int:
        """Run a shell on the node of a pod that the operation `node_shell` has made."""

    # Revisions and recorded changes

    async def revisions(self, resource: Resource) -> Sequence[Revision]:
        """Return a workload's revisions, the newest first; InputError for a kind that has none."""

    async def kept_changes(self, scope: str) -> Records:
        """Gather what the target itself keeps of changes in a namespace, or if empty, in all."""

    async def recorded(self) -> Records:
        """Return what `watch_problems` has seen in this process, and what `record` has stored."""

    def record(self, scope: str) -> AsyncGenerator[Sequence[Recordable]]:
        """Record to the disk for ever, and yield the entries once they are safe there.

        The first batch, which may be empty, comes when the recording has begun.
        """

    async def reverse_states(self, change: RecentChange) -> Sequence[ExplainedState]:
        """Build the states that take one change back, its own first; InputError if none can."""

    async def reconcilers_of(self, change: RecentChange) -> Sequence[Reconciler]:
        """Find the tools that would undo the reverse of a change."""

    # Questions that span many objects

    async def who_can(self, verb: str, resource: str, scope: str) -> Answer[Grant]:
        """List who may use a verb on RESOURCE[/SUBRESOURCE][/NAME], or on a URL's path."""

    async def rights_of(
        self, subject: Subject, groups: Sequence[str], scope: str
    ) -> Answer[Permission]:
        """List what a subject may do, itself and through its known groups and these."""

    async def reach(self, source: Resource, destination: Resource, port: str) -> Answer[Hop]:
        """Walk a connection to PORT[/PROTOCOL], hop by hop. No traffic is sent."""

    async def capacity(self, scope: str) -> Answer[Footprint]:
        """Add up what pods request and use, the worst mismatch or the fullest first."""

    async def kinds_in_use(self, kinds: Sequence[Kind], scope: str) -> Sequence[Kind]:
        """Return those of some kinds that have objects which the user may list."""

    # Apps and Helm releases

    async def release(self, request: ReleaseRequest) -> Release:
        """Read an app's inventory and revisions, to plan a release of it."""

    async def render(
        self, request: ReleaseRequest, helm: Helm
    ) -> tuple[Rendering, Sequence[ReleasedObject]]:
        """Render a chart as Helm would for this release, but keep the values it has generated."""

    async def app_revisions(self, request: ReleaseRequest) -> Sequence[AppRevision] | None:
        """Read an app's revisions, the newest first; None if there is no such app.

        Raise ForbiddenError if they may not be read.
        """

    async def missing_namespace(self, name: str) -> State | None:
        """Return the state that creates a namespace, or the selected one, if it is missing."""

    async def apps(self, scope: str, *, all_kinds: bool) -> AppListing:
        """List the apps in a namespace, or with an empty one, everywhere.

        Helm's record is never opened, so its members are found by their labels: among workloads
        and claims, or with `all_kinds`, among every kind.
        """

    async def apps_of(self, environment: str, namespaces: Collection[str]) -> Sequence[AppRef]:
        """List the apps that a project's environment has released.

        If not all namespaces may be listed, look in these.
        """

    async def chart_of(self, app: InstalledApp) -> InstalledChart:
        """Open a Helm release's latest record for its chart. It never raises."""

    # What EKS and IAM need to know of the cluster

    async def service_accounts(self, scope: str) -> Answer[ServiceAccount]:
        """List those of a namespace, or with an empty one all."""

    async def pods_running_as(self, account: Address) -> Sequence[Address] | None:
        """List the pods of a ServiceAccount that have not ended; None if that is forbidden."""

    async def service_account_of(self, resource: Resource) -> Answer[ServiceAccount]:
        """Read the one that a resource is, or that its pods run as; none for any other kind."""

    def planned_service_account(self, change: Change) -> ServiceAccount | None:
        """Return the ServiceAccount that a change leaves; None if it leaves none."""

    async def upgrade_notes(self, version: str) -> Sequence[NoteOrConsent]:
        """Report on budgets that allow no disruption, and on the APIs that any version removes."""
