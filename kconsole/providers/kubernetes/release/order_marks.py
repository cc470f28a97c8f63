"""Carries the annotations that order a delete from a live object to the state that prunes it."""

from kconsole.model.body import Body, dig, put
from kconsole.providers.kubernetes.marks import argo_cd, kapp
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind

DEPENDS_ON = "config.kubernetes.io/depends-on"
_CRD_PLACEHOLDERS = (("spec", "group"), ("spec", "names", "kind"))


def with_order_of(live: Body, body: Body) -> Body:
    """Copy from a live object to a body the annotations that order its delete.

    Those are `depends-on`, Argo CD's sync wave, and kapp's change groups and rules. A CRD's group
    and kind come too, since kapp's annotations may refer to them as {crd-group} and {crd-kind}.
    """
    for name in (DEPENDS_ON, argo_cd.WAVE, kapp.GROUP, kapp.RULE):
        # This finds the annotation NAME and each NAME.SUFFIX, whichever tool they are for.
        for key, text in kapp.written_annotations(live, name).items():
            body = put(body, ("metadata", "annotations", key), text)
    for path in _CRD_PLACEHOLDERS if live and GroupKind.of(live) == gvk.CRD else ():
        body = put(body, path, dig(live, *path))
    return body
