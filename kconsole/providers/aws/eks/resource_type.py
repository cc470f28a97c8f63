"""Defines what the EKS types that take their time share: statuses, health issues and updates."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

from kconsole.model.body import Body
from kconsole.model.health import Health, Readiness
from kconsole.model.problem import OwnSymptom, Severity
from kconsole.providers.aws import secrets, tags
from kconsole.providers.aws.account import AccessDeniedError
from kconsole.providers.aws.resource_type import Argument, AwsWriter, PendingCall, ResourceType
from kconsole.providers.aws.values import matching

VERSION = Argument(
    normalize=matching(r"\d+\.\d+", '"1.33"'), help="Kubernetes's version, such as '1.33'."
)


class Update(NamedTuple):
    """One call that starts an update."""

    call: PendingCall
    arguments: Body
    """The arguments that it changes, as they are afterwards."""


class EksResourceType(ResourceType):
    """A type whose live body has an EKS `status`, and `issues`."""

    arn_attribute: ClassVar[str]

    @abstractmethod
    def updates(self, before: Body, after: Body, changed: Body, options: Body) -> Iterable[Update]:
        """Split the `changed` arguments, except tags, into the calls that update them, in order."""

    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """Set the tags, and start the first update: a resource takes only one at a time.

        If more are needed, tell the writer that the change is `partial`, and what the resource will
        have after this part. The rest is planned again once this update has ended.
        """
        await tags.update_eks(writer, live[self.arn_attribute], live, changed)
        before = self.arguments_of(live)
        if updates := list(self.updates(before, writer.after, changed, options)):
            first = updates[0]
            await writer.call(first.call.operation, **first.call.parameters)
            if len(updates) > 1:
                writer.partial = True
                new_tags = {"tags": changed["tags"]} if "tags" in changed else {}
                writer.after = before | new_tags | first.arguments

    def describe_update_parameters(self, live: Body) -> Body:
        """Return the parameters that name a resource to DescribeUpdate, all but `updateId`."""
        return {"name": live["name"]}

    def busy_status(self, live: Body) -> str | None:
        """Return the status if it keeps an update from starting; otherwise None."""
        return live["status"] if live["status"] in ("CREATING", "UPDATING") else None

    def health(self, live: Body) -> Health:
        """Judge a resource by its EKS status, and quote its health issues."""
        status, issues = live["status"], self.health_issues(live)
        message = f"{status}: {'; '.join(issues)}" if issues else status
        if status == "ACTIVE":
            return Health.ready(message)
        if status.endswith("FAILED"):
            codes, is_create = live["issue_codes"], status == "CREATE_FAILED"
            return Health.failed(self.explain_failure(message, codes, is_create=is_create))
        # DEGRADED often mends itself, as when the first nodes join, so it is no reason to give up.
        return Health(
            Readiness.TERMINATING if status == "DELETING" else Readiness.PROGRESSING, message
        )

    def symptom(self, live: Body) -> OwnSymptom | None:
        """Report a resource that has failed, is DEGRADED or has health issues; else None."""
        is_down = live["status"] == "DEGRADED" or live["status"].endswith("FAILED")
        if not (is_down or live["issues"]):
            return None
        issues = f": {'; '.join(self.health_issues(live))}" if live["issues"] else ""
        severity = Severity.ERROR if is_down else Severity.WARNING
        return OwnSymptom(severity, f"is {live['status']}{issues}")

    def health_issues(self, live: Body) -> Sequence[str]:
        """Return EKS's health issues, with the resource's secret values cut out of them."""
        return [secrets.redacted(issue, live) for issue in live["issues"]]

    def is_no_worse_than(self, live: Body, earlier: Body) -> bool:
        """Tell whether a resource is idle, with its `earlier` status and no new issue."""
        is_as_it_was = live["status"] == earlier["status"] and not self.busy_status(live)
        return is_as_it_was and {*live["issue_codes"]} <= {*earlier["issue_codes"]}

    def explain_failure(self, message: str, codes: Sequence[str], *, is_create: bool) -> str:
        """Add to a failure's message what to do about these error codes."""
        return message

    async def update_health(self, live: Body, update_id: str) -> Health | None:
        """Judge an update by DescribeUpdate; None if that is denied.

        The resource's own status will not do: it may still be ACTIVE just after an update begins.
        """
        try:
            response = await self.account.call(
                "eks.describe_update", **self.describe_update_parameters(live), updateId=update_id
            )
        except AccessDeniedError:
            return None
        update = response["update"]
        if update["status"] == "Successful":
            return Health.ready()
        if update["status"] == "InProgress":
            return Health.progressing(self.health({**live, "status": "UPDATING"}).message)
        errors = update.get("errors") or ()
        texts = [f"{each.get('errorCode')} ({each.get('errorMessage')})" for each in errors]
        message = f"the update ended as {update['status']}: {'; '.join(texts or live['issues'])}"
        codes = [each.get("errorCode") for each in errors] or live["issue_codes"]
        return Health.failed(self.explain_failure(message, codes, is_create=False))

    def deletion_health(self, live: Body) -> Health:
        """Report a resource whose delete has been sent as terminating, or as failed if it has."""
        if live["status"] == "DELETE_FAILED":
            return self.health(live)
        return Health(Readiness.TERMINATING, live["status"])
