"""Emulates EKS's calls on Fargate profiles, of which a cluster makes or deletes one at a time."""

import time
import uuid

from kconsole.model.body import Body
from kconsole.sandbox.aws.protocol import in_use, page
from kconsole.sandbox.aws.region import Region, pick, settings


class FargateCalls(Region):
    def create_fargate_profile(self, given: Body) -> Body:
        profiles, name = self._profiles_at_rest(given), given["fargateProfileName"]
        if name in profiles:
            raise in_use("A Fargate Profile already exists with this name in this cluster.")
        profile = profiles[name] = {
            "subnets": self.cluster(given).described["resourcesVpcConfig"]["subnetIds"],
            "tags": {},
            **settings(given),
            "fargateProfileArn": self.arn(
                "fargateprofile", given["clusterName"], name, str(uuid.uuid4())
            ),
            "status": "CREATING",
            "createdAt": time.time(),
        }
        self.after_steps(2, lambda: profile.update(status="ACTIVE"))
        return {"fargateProfile": profile}

    def describe_fargate_profile(self, given: Body) -> Body:
        profiles = self.cluster(given).fargate_profiles
        return {"fargateProfile": pick(profiles, given["fargateProfileName"], "Fargate profile")}

    def list_fargate_profiles(self, given: Body) -> Body:
        return page(given, "fargateProfileNames", sorted(self.cluster(given).fargate_profiles))

    def delete_fargate_profile(self, given: Body) -> Body:
        answer, profiles = self.describe_fargate_profile(given), self._profiles_at_rest(given)
        answer["fargateProfile"]["status"] = "DELETING"
        self.after_steps(2, lambda: profiles.pop(given["fargateProfileName"]))
        return answer

    def _profiles_at_rest(self, given: Body) -> dict[str, Body]:
        profiles = self.cluster(given).fargate_profiles
        for name, each in profiles.items():
            if each["status"] != "ACTIVE":
                raise in_use(f"The cluster has Fargate profile {name} in status {each['status']}")
        return profiles
