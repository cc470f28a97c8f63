"""Emulates EKS's calls on access entries and pod identity associations."""

import time
import uuid

from kconsole.model.body import Body
from kconsole.sandbox.aws.protocol import ServiceError, in_use, invalid, page
from kconsole.sandbox.aws.region import EmulatedCluster, Region, pick, settings

_SUMMARY = (
    "clusterName",
    "namespace",
    "serviceAccount",
    "associationArn",
    "associationId",
    "ownerArn",
)


class AccessCalls(Region):
    def create_access_entry(self, given: Body) -> Body:
        cluster, principal = self._with_entries(given), given["principalArn"]
        if principal in cluster.entries:
            raise in_use("The specified access entry resource is already in use on this cluster.")
        entry = {"type": "STANDARD", "username": principal, "tags": {}, **settings(given)}
        if entry["type"] != "STANDARD":
            if given.keys() & {"username", "kubernetesGroups"}:
                raise invalid("Setting the username or groups is not allowed for this type")
            entry |= {
                "username": "system:node:{{EC2PrivateDNSName}}",
                "kubernetesGroups": ["system:nodes"],
            }
        arn = self.arn("access-entry", given["clusterName"], str(uuid.uuid4()))
        cluster.entries[principal] = entry | {"accessEntryArn": arn, "createdAt": time.time()}
        cluster.policies[principal] = {}
        return self.describe_access_entry(given)

    def describe_access_entry(self, given: Body) -> Body:
        return {"accessEntry": self._entry(given)}

    def list_access_entries(self, given: Body) -> Body:
        return page(given, "accessEntries", sorted(self._with_entries(given).entries))

    def update_access_entry(self, given: Body) -> Body:
        self._entry(given).update(
            {"username": given["principalArn"], "kubernetesGroups": []} | settings(given)
        )
        return self.describe_access_entry(given)

    def delete_access_entry(self, given: Body) -> Body:
        self.cluster(given).entries.pop(self._entry(given)["principalArn"])
        return {}

    def associate_access_policy(self, given: Body) -> Body:
        policy = {key: given[key] for key in ("policyArn", "accessScope")}
        self._policies(given)[given["policyArn"]] = policy
        return {"associatedAccessPolicy": policy}

    def disassociate_access_policy(self, given: Body) -> Body:
        policies = self._policies(given)
        policies.pop(pick(policies, given["policyArn"], "policy")["policyArn"])
        return {}

    def list_associated_access_policies(self, given: Body) -> Body:
        return page(given, "associatedAccessPolicies", list(self._policies(given).values()))

    def create_pod_identity_association(self, given: Body) -> Body:
        if self.list_pod_identity_associations(given)["associations"]:
            raise in_use("Association already exists")
        _check_policy(given)
        key = f"a-{uuid.uuid4().hex[:17]}"
        association = self.cluster(given).associations[key] = {
            "tags": {},
            **settings(given),
            "associationId": key,
            "associationArn": self.arn("podidentityassociation", given["clusterName"], key),
            "createdAt": time.time(),
        }
        return {"association": association}

    def describe_pod_identity_association(self, given: Body) -> Body:
        return {
            "association": pick(
                self.cluster(given).associations, given["associationId"], "association"
            )
        }

    def list_pod_identity_associations(self, given: Body) -> Body:
        summaries = [
            {key: each.get(key) for key in _SUMMARY}
            for each in self.cluster(given).associations.values()
            if all(
                given.get(key, each[key]) == each[key] for key in ("namespace", "serviceAccount")
            )
        ]
        return page(given, "associations", summaries)

    def update_pod_identity_association(self, given: Body) -> Body:
        answer = self.describe_pod_identity_association(given)
        _check_policy(answer["association"] | given)
        answer["association"].update(settings(given))
        return answer

    def delete_pod_identity_association(self, given: Body) -> Body:
        answer = self.describe_pod_identity_association(given)
        del self.cluster(given).associations[given["associationId"]]
        return answer

    def _with_entries(self, given: Body) -> EmulatedCluster:
        cluster = self.cluster(given)
        if cluster.described["accessConfig"]["authenticationMode"] == "CONFIG_MAP":
            text = (
                "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP]"
            )
            raise ServiceError(400, "InvalidRequestException", text)
        return cluster

    def _entry(self, given: Body) -> Body:
        return pick(self._with_entries(given).entries, given["principalArn"], "access entry")

    def _policies(self, given: Body) -> dict[str, Body]:
        return self.cluster(given).policies[self._entry(given)["principalArn"]]


def _check_policy(association: Body) -> None:
    if association.get("policy") and not association.get("disableSessionTags"):
        raise invalid("When a policy is specified, disableSessionTags must be true.")
