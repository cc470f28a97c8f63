"""Emulates EKS's calls on access entries and pod identity associations."""

import time
import uuid

from kconsole.model.body import Body
from kconsole.sandbox.aws.catalogue import ACCESS_POLICIES
from kconsole.sandbox.aws.protocol import ServiceError, in_use, invalid_parameter, page
from kconsole.sandbox.aws.region import EmulatedCluster, Region, get_or_404, stored_fields

_SUMMARY = (
    "clusterName",
    "namespace",
    "serviceAccount",
    "associationArn",
    "associationId",
    "ownerArn",
)


class AccessCalls(Region):
    """EKS's calls on access. Each takes the call's parameters, and returns AWS's answer."""

    def create_access_entry(self, params: Body) -> Body:
        """Create an entry. For a node's type, EKS chooses the username and groups."""
        cluster, principal = self._cluster_with_access_entries(params), params["principalArn"]
        if principal in cluster.entries:
            raise in_use("The specified access entry resource is already in use on this cluster.")
        entry = {"type": "STANDARD", "username": principal, "tags": {}, **stored_fields(params)}
        if entry["type"] != "STANDARD":
            if params.keys() & {"username", "kubernetesGroups"}:
                raise invalid_parameter(
                    "Setting the username or groups is not allowed for this type"
                )
            entry |= {
                "username": "system:node:{{EC2PrivateDNSName}}",
                "kubernetesGroups": ["system:nodes"],
            }
        arn = self.arn("access-entry", params["clusterName"], str(uuid.uuid4()))
        cluster.entries[principal] = entry | {"accessEntryArn": arn, "createdAt": time.time()}
        cluster.policies[principal] = {}
        return self.describe_access_entry(params)

    def describe_access_entry(self, params: Body) -> Body:
        return {"accessEntry": self._entry(params)}

    def list_access_entries(self, params: Body) -> Body:
        return page(
            params, "accessEntries", sorted(self._cluster_with_access_entries(params).entries)
        )

    def update_access_entry(self, params: Body) -> Body:
        """Update an entry, resetting the username and groups if the call leaves them out."""
        self._entry(params).update(
            {"username": params["principalArn"], "kubernetesGroups": []} | stored_fields(params)
        )
        return self.describe_access_entry(params)

    def delete_access_entry(self, params: Body) -> Body:
        self.cluster_of(params).entries.pop(self._entry(params)["principalArn"])
        return {}

    def list_access_policies(self, params: Body) -> Body:
        policies = [{"name": arn.rpartition("/")[2], "arn": arn} for arn in sorted(ACCESS_POLICIES)]
        return page(params, "accessPolicies", policies)

    def associate_access_policy(self, params: Body) -> Body:
        """Give an entry a policy, unless EKS has none of that ARN, or keeps it for itself."""
        policies, arn = self._policies(params), params["policyArn"]
        if arn not in ACCESS_POLICIES:
            text = "The specified policyArn could not be found."
            raise ServiceError(404, "ResourceNotFoundException", text)
        if ACCESS_POLICIES[arn] and ":role/aws-service-role/" not in params["principalArn"]:
            raise invalid_parameter(
                "The specified policyArn can only be associated with service-linked roles."
            )
        policy = policies[arn] = {key: params[key] for key in ("policyArn", "accessScope")}
        return {"associatedAccessPolicy": policy}

    def disassociate_access_policy(self, params: Body) -> Body:
        policies = self._policies(params)
        policies.pop(get_or_404(policies, params["policyArn"], "policy")["policyArn"])
        return {}

    def list_associated_access_policies(self, params: Body) -> Body:
        return page(params, "associatedAccessPolicies", list(self._policies(params).values()))

    def create_pod_identity_association(self, params: Body) -> Body:
        """Create an association, unless the list call finds one for the same service account."""
        if self.list_pod_identity_associations(params)["associations"]:
            raise in_use("Association already exists")
        _check_session_policy(params)
        key = f"a-{uuid.uuid4().hex[:17]}"
        association = self.cluster_of(params).associations[key] = {
            "tags": {},
            **stored_fields(params),
            "associationId": key,
            "associationArn": self.arn("podidentityassociation", params["clusterName"], key),
            "createdAt": time.time(),
        }
        return {"association": association}

    def describe_pod_identity_association(self, params: Body) -> Body:
        return {
            "association": get_or_404(
                self.cluster_of(params).associations, params["associationId"], "association"
            )
        }

    def list_pod_identity_associations(self, params: Body) -> Body:
        summaries = [
            {key: each.get(key) for key in _SUMMARY}
            for each in self.cluster_of(params).associations.values()
            if all(
                params.get(key, each[key]) == each[key] for key in ("namespace", "serviceAccount")
            )
        ]
        return page(params, "associations", summaries)

    def update_pod_identity_association(self, params: Body) -> Body:
        """Update the stored association, which the describe call returns without copying."""
        answer = self.describe_pod_identity_association(params)
        _check_session_policy(answer["association"] | params)
        answer["association"].update(stored_fields(params))
        return answer

    def delete_pod_identity_association(self, params: Body) -> Body:
        answer = self.describe_pod_identity_association(params)
        del self.cluster_of(params).associations[params["associationId"]]
        return answer

    def _cluster_with_access_entries(self, params: Body) -> EmulatedCluster:
        """Return the cluster that a call names; refuse if it has only the aws-auth ConfigMap."""
        cluster = self.cluster_of(params)
        if cluster.described["accessConfig"]["authenticationMode"] == "CONFIG_MAP":
            text = (
                "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP]"
            )
            raise ServiceError(400, "InvalidRequestException", text)
        return cluster

    def _entry(self, params: Body) -> Body:
        """Return the access entry that a call names, or respond that there is none."""
        return get_or_404(
            self._cluster_with_access_entries(params).entries,
            params["principalArn"],
            "access entry",
        )

    def _policies(self, params: Body) -> dict[str, Body]:
        """Return the access policies, by ARN, of the access entry that a call names."""
        return self.cluster_of(params).policies[self._entry(params)["principalArn"]]


def _check_session_policy(association: Body) -> None:
    """Refuse a pod identity association that has both a session policy and session tags."""
    if association.get("policy") and not association.get("disableSessionTags"):
        raise invalid_parameter("When a policy is specified, disableSessionTags must be true.")
