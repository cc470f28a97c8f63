"""Defines what all EKS types share: statuses, health issues, updates and passing rejections."""

from collections.abc import Sequence

from kconsole.model.body import Body, dig
from kconsole.model.errors import BusyError
from kconsole.model.health import Health, Phase
from kconsole.model.problem import OwnSymptom, Severity
from kconsole.providers.aws.account import AccessDeniedError, AwsError
from kconsole.providers.aws.resource_type import ResourceType

_ROLE_PROPAGATION_SECONDS = 120
"""How long EKS may take to learn of a new IAM role."""


class EksResourceType(ResourceType):
    """A type whose live body has an EKS `status`, and `issues` from `format_issues`."""

    def describe_update_parameters(self, live: Body) -> Body:
        """Return the parameters by which DescribeUpdate finds a resource, without the id."""
        return {"name": live["name"]}

    def busy_status(self, live: Body) -> str | None:
        return live["status"] if live["status"] in ("CREATING", "UPDATING") else None

    def as_busy_error(self, error: AwsError) -> BusyError | None:
        if error.code == "ResourceInUseException":
            return BusyError(str(error))
        message = str(error).lower()
        role_is_unseen = "role" in message and ("does not exist" in message or "assumed" in message)
        if error.code == "InvalidParameterException" and role_is_unseen:
            return BusyError(str(error), _ROLE_PROPAGATION_SECONDS)
        return None

    def health(self, live: Body) -> Health:
        status = live["status"]
        message = f"{status}: {'; '.join(live['issues'])}" if live["issues"] else status
        if status == "ACTIVE":
            return Health.ready(message)
        if status.endswith("FAILED"):
            return Health.failed(message)
        # DEGRADED often mends itself, as when the first nodes join, so it is no reason to give up.
        return Health(Phase.TERMINATING if status == "DELETING" else Phase.PROGRESSING, message)

    def symptom(self, live: Body) -> OwnSymptom | None:
        is_down = live["status"] == "DEGRADED" or live["status"].endswith("FAILED")
        if not (is_down or live["issues"]):
            return None
        issues = f": {'; '.join(live['issues'])}" if live["issues"] else ""
        severity = Severity.ERROR if is_down else Severity.WARNING
        return OwnSymptom(severity, f"is {live['status']}{issues}")

    def health_issues(self, live: Body) -> Sequence[str]:
        return list(live["issues"])

    async def update_health(self, live: Body, update_id: str) -> Health | None:
        """Ask DescribeUpdate, since the status may still be ACTIVE just after an update begins."""
        try:
            response = await self.account.call(
                "eks.describe_update", **self.describe_update_parameters(live), updateId=update_id
            )
        except AccessDeniedError:
            return None
        update = response["update"]
        if update["status"] == "Successful":
            return None
        if update["status"] == "InProgress":
            return Health.progressing(self.health({**live, "status": "UPDATING"}).message)
        errors = [
            f"{error.get('errorCode')} ({error.get('errorMessage')})"
            for error in update.get("errors") or ()
        ]
        return Health.failed(
            f"the update ended as {update['status']}: {'; '.join(errors or live['issues'])}"
        )

    def deletion_health(self, live: Body) -> Health:
        if live["status"] == "DELETE_FAILED":
            return self.health(live)
        return Health(Phase.TERMINATING, live["status"])


def format_issues(described: Body) -> list[str]:
    """Return the health issues in an EKS description, each as its code and message."""
    issues = dig(described, "health", "issues", default=())
    return [f"{issue.get('code')} ({issue.get('message')})" for issue in issues]
