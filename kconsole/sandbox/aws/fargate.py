"""Emulates EKS's calls on Fargate profiles, of which a cluster makes or deletes one at a time."""

import time
import uuid

from kconsole.model.body import Body
from kconsole.sandbox.aws.protocol import in_use, page
from kconsole.sandbox.aws.region import Region, get_or_404, stored_fields


class FargateCalls(Region):
    """EKS's calls on Fargate. Each takes the call's parameters, and returns AWS's answer."""

    def create_fargate_profile(self, params: Body) -> Body:
        """Store a profile as CREATING, and make it ACTIVE after twice the emulator's delay."""
        profiles, name = self._profiles_unless_busy(params), params["fargateProfileName"]
        if name in profiles:
            raise in_use("A Fargate Profile already exists with this name in this cluster.")
        profile = profiles[name] = {
            "subnets": self.cluster_of(params).described["resourcesVpcConfig"]["subnetIds"],
            "tags": {},
            **stored_fields(params),
            "fargateProfileArn": self.arn(
                "fargateprofile", params["clusterName"], name, str(uuid.uuid4())
            ),
            "status": "CREATING",
            "createdAt": time.time(),
        }
        self.schedule(lambda: profile.update(status="ACTIVE"), time_steps=2)
        return {"fargateProfile": profile}

    def describe_fargate_profile(self, params: Body) -> Body:
        profiles = self.cluster_of(params).fargate_profiles
        return {
            "fargateProfile": get_or_404(profiles, params["fargateProfileName"], "Fargate profile")
        }

    def list_fargate_profiles(self, params: Body) -> Body:
        return page(params, "fargateProfileNames", sorted(self.cluster_of(params).fargate_profiles))

    def delete_fargate_profile(self, params: Body) -> Body:
        """Mark the stored profile DELETING, and remove it after twice the emulator's delay."""
        answer = self.describe_fargate_profile(params)  # It holds the stored profile, not a copy.
        profiles = self._profiles_unless_busy(params)
        answer["fargateProfile"]["status"] = "DELETING"
        self.schedule(lambda: profiles.pop(params["fargateProfileName"]), time_steps=2)
        return answer

    def _profiles_unless_busy(self, params: Body) -> dict[str, Body]:
        """Return a cluster's profiles by name; refuse while one is being created or deleted."""
        profiles = self.cluster_of(params).fargate_profiles
        for name, each in profiles.items():
            if each["status"] != "ACTIVE":
                raise in_use(f"The cluster has Fargate profile {name} in status {each['status']}")
        return profiles
