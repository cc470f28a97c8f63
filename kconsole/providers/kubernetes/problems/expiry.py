"""Judges a certificate by its dates."""

from dataclasses import replace
from datetime import UTC, datetime

from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.kinds.certificates import Certificate
from kconsole.providers.kubernetes.status.symptom import Symptom

_LONGEST_NOTICE_SECONDS = 30 * 86400


def expiry(certificate: Certificate) -> Symptom:
    """Return a warning for the end of a certificate's life, which then becomes an error.

    Issuers renew with a third of the life left, so with a sixth left a renewal is overdue.
    """
    end = certificate.not_after
    notice = min(_LONGEST_NOTICE_SECONDS, (end - certificate.not_before) / 6)
    names = join_truncated(certificate.names) or certificate.subject
    date = f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M} UTC"
    expired = Symptom(
        "CertificateExpired", f"has a certificate that expired on {date}", facts=names, since=end
    )
    soon = Symptom("CertificateExpiring", f"has a certificate that expires on {date}", facts=names)
    # The warning shows from `notice` before the end, and the error then takes its place. The
    # `facts` of each are shown with its text, to say which certificate is meant.
    return replace(soon.as_warning(), shows_from=end - notice, shows_until=end, replaced_by=expired)
