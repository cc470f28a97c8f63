"""What add-ons and clusters share: statuses, health issues and updates."""

from kconsole.model.body import Body
from kconsole.model.health import Health, Phase
from kconsole.providers.aws.account import AccessDeniedError, Account


def health(live: Body) -> Health:
    status = live["status"]
    told = ": ".join(filter(None, [status, "; ".join(live["issues"])]))
    if status == "ACTIVE":
        return Health.ready(told)
    if status.endswith("FAILED"):
        return Health.failed(told)
    # DEGRADED often mends itself, as when the first nodes join, so it is no reason to give up.
    return Health(Phase.TERMINATING if status == "DELETING" else Phase.PROGRESSING, told)


def issues(described: Body) -> list[str]:
    found = (described.get("health") or {}).get("issues") or ()
    return [f"{issue.get('code')} ({issue.get('message')})" for issue in found]


async def update_health(account: Account, live: Body, **which: str) -> Health | None:
    """Just after an update begins, the status may still be ACTIVE: only its own record tells."""
    try:
        update = (await account.call("eks.describe_update", **which))["update"]
    except AccessDeniedError:
        return None
    if update["status"] == "Successful":
        return None
    if update["status"] == "InProgress":
        return Health.progressing(health({**live, "status": "UPDATING"}).message)
    errors = [f"{e.get('errorCode')} ({e.get('errorMessage')})" for e in update.get("errors") or ()]
    return Health.failed(
        f"the update ended as {update['status']}: {'; '.join(errors or live['issues'])}"
    )
