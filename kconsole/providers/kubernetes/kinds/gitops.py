"""Names the kinds of Argo CD and Flux that can be suspended, and tells whether one is."""

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.objects.gvk import GroupKind

APPLICATION = GroupKind("argoproj.io", "Application")
AUTOMATED = ("spec", "syncPolicy", "automated")
FLUX_KINDS = tuple(
    GroupKind(f"{group}.toolkit.fluxcd.io", kind)
    for group, kinds in {
        "kustomize": ("Kustomization",),
        "helm": ("HelmRelease",),
        "source": ("GitRepository", "OCIRepository", "HelmRepository", "HelmChart", "Bucket"),
        "image": ("ImageRepository", "ImageUpdateAutomation"),
        "notification": ("Receiver",),
    }.items()
    for kind in kinds
)


def syncs_by_itself(application: Body) -> bool:
    """Tell whether an Argo CD Application has automated sync, and that is not switched off."""
    automated = dig(application, *AUTOMATED)
    return automated is not None and dig(automated, "enabled") is not False
