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
    """Return a target as a cluster. For AWS, raise InputError with `otherwise` as the reason."""
    if not is_cluster(target):
        raise InputError(f"{target.label} {otherwise}.")
    return target


class ClusterTarget(Target, Protocol):
    """One Kubernetes cluster. A `scope` is a namespace, and an empty one means all of them."""

    # Discovery, namespaces and rights

    async def version(self) -> str:
        """Return the server's version, for the header."""

    def discovery_warnings(self) -> Mapping[str, str]:
        """Map the warning on each API that failed discovery to its types, such as `k8s.apps.*`."""

    async def check_scope(self, scope: str) -> None:
        """Raise TargetError if a namespace is known not to exist."""

    async def scopes_with(self, kind: Kind) -> Sequence[str]:
        """Name some namespaces that have resources of a kind, from one small request."""

    async def denied_verbs(self, kind: Kind, scope: str) -> frozenset[str]:
        """Return the verbs, and actions such as `logs`, surely denied in the namespace `scope`."""

    # One object and its relatives

    async def owner(self, resource: Resource) -> Address | None:
        """Return what owns a resource, or what an event is about; None if nothing does."""

    def watch_relatives(self, resource: Resource) -> AsyncGenerator[Relatives]:
        """Yield what a resource uses and what uses it, again whenever that changes."""

    def comparable(self, resource: Resource) -> Body:
        """Return a body for comparing across clusters: without its location or allocated values."""

    def variables(self, resource: Resource, *, reveal: bool) -> Variables:
        """Return each container's variables; empty if the resource has no containers."""

    async def fix_states(self, fix: Fix) -> Sequence[State]:
        """Build the states that carry out a problem's known remedy, from the live resources.

        Raise StateError if it is no longer needed.
        """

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
        """Read a container's `stdin`, `tty` and `stdinOnce`, which decide how to attach to it."""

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
        """Copy a local file or folder into a container's folder, overwriting any of that name."""

    async def run_node_shell(self, container: ContainerRef, terminal: Terminal) -> int:
        """Run a shell on a node, through the pod that was made for that; return its exit code."""

    # Revisions and recorded changes

    async def revisions(self, resource: Resource) -> Sequence[Revision]:
        """Return a workload's revisions, the newest first; InputError for a kind that has none."""

    async def kept_changes(self, scope: str) -> Records:
        """Infer the past changes in the namespace `scope` from old ReplicaSets and the like."""

    async def recorded(self) -> Records:
        """Return the changes to objects that this process's watches saw, or that are on disk."""

    def record(self, scope: str) -> AsyncGenerator[Sequence[Recordable]]:
        """Store the changes in the namespace `scope` on disk, yielding each batch, until cancelled.

        The first batch, which may be empty, comes when the recording has begun.
        """

    async def reverse_states(self, change: RecentChange) -> Sequence[ExplainedState]:
        """Build the states that take one change back; raise InputError if that is impossible.

        The state of the changed resource comes first.
        """

    async def reconcilers_of(self, change: RecentChange) -> Sequence[Reconciler]:
        """Find the tools, such as Argo CD or Flux, that would redo a change if it were reversed."""

    # Questions that span many objects

    async def who_can(self, verb: str, resource: str, scope: str) -> Answer[Grant]:
        """List who may use a verb on a URL's path or on RESOURCE[/SUBRESOURCE][/NAME]."""
        # `scope` is a namespace, or empty for all.

    async def rights_of(
        self, subject: Subject, groups: Sequence[str], scope: str
    ) -> Answer[Permission]:
        """List what an RBAC subject may do, itself and through its implied groups and `groups`."""
        # `scope` is a namespace, or empty for all.

    async def reach(self, source: Resource, destination: Resource, port: str) -> Answer[Hop]:
        """Check from the objects alone whether `source` can connect to `destination`, hop by hop.

        `port` is PORT[/PROTOCOL]. No traffic is sent.
        """

    async def capacity(self, scope: str) -> Answer[Footprint]:
        """Add up what pods request and use, by node, by namespace and by workload.

        The fullest come first, or those whose requests and use differ most. `scope` is a namespace,
        or empty for all.
        """

    async def kinds_in_use(self, kinds: Sequence[Kind], scope: str) -> Sequence[Kind]:
        """Pick the kinds of which the user can list objects in the namespace `scope` (or all)."""

    # Apps and Helm releases

    async def release(self, request: ReleaseRequest) -> Release:
        """Read what the cluster has recorded of an app; return the planner of its next release."""

    async def render(
        self, request: ReleaseRequest, helm: Helm
    ) -> tuple[Rendering, Sequence[ReleasedObject]]:
        """Render a chart as Helm would for this release, keeping its earlier random values.

        Return what concerns the release as a whole, and the rendered objects.
        """

    async def app_revisions(self, request: ReleaseRequest) -> Sequence[AppRevision] | None:
        """Read an app's revisions, the newest first; None if there is no such app.

        Raise ForbiddenError if they may not be read.
        """

    async def missing_namespace(self, name: str) -> State | None:
        """Return a state that creates a namespace; None if it exists or may not be read."""
        # An empty `name` means the selected namespace.

    async def apps(self, scope: str, *, all_kinds: bool) -> AppListing:
        """List the apps and Helm releases in a namespace, or with an empty one, everywhere.

        Helm's release Secrets are not decoded, so a release's objects are found by their labels:
        among workloads and PersistentVolumeClaims, or with `all_kinds`, among every kind.
        """

    async def apps_of(self, environment: str, namespaces: Collection[str]) -> Sequence[AppRef]:
        """List the apps that were installed from one environment of a kconsole.toml project.

        If the user may not list all namespaces, look only in `namespaces`.
        """

    async def chart_of(self, app: InstalledApp) -> InstalledChart:
        """Read a Helm release's chart name and version from its latest Secret. It never raises."""

    # What EKS and IAM need to know of the cluster

    async def service_accounts(self, scope: str) -> Answer[ServiceAccount]:
        """List the ServiceAccounts of a namespace, or with an empty one, of all."""

    async def pods_running_as(self, account: Address) -> Sequence[Address] | None:
        """List the pods of a ServiceAccount that have not ended; None if that is forbidden."""

    async def service_account_of(self, resource: Resource) -> Answer[ServiceAccount]:
        """Read the ServiceAccount that a resource is or runs its pods as; else answer with none."""

    def planned_service_account(self, change: Change) -> ServiceAccount | None:
        """Return a change's resource as it will be, if that is a ServiceAccount; else None."""

    async def upgrade_notes(self, version: str) -> Sequence[NoteOrConsent]:
        """Warn of what would hinder an upgrade to a Kubernetes version.

        That is a PodDisruptionBudget that blocks a drain, and unless `version` is empty, the use of
        an API that is being removed.
        """
