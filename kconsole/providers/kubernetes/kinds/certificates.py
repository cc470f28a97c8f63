"""Reads from an X.509 certificate whom it is for, who has signed it, and when it holds."""

import base64
from typing import NamedTuple

from kconsole.model.body import Body, dig


class Certificate(NamedTuple):
    """The public facts of a certificate."""

    subject: str
    issuer: str
    names: tuple[str, ...]
    """Its host names and addresses."""
    not_before: float
    not_after: float

    def covers(self, host: str) -> bool:
        """Tell whether one of its names is a host's. A wildcard stands for one label."""
        fitting = (host.lower(), f"*.{host.lower().partition('.')[2]}")
        return any(name.lower() in fitting for name in self.names)


def read_certificate(pem: str) -> Certificate | None:
    """Read the first certificate in a text; None if there is none that can be read."""
    from cryptography import x509  # Slow to import, and few commands meet a certificate.

    try:
        first = x509.load_pem_x509_certificates(pem.encode(errors="replace"))[0]
        names = tuple(
            str(name.value)
            for extension in first.extensions
            if isinstance(extension.value, x509.SubjectAlternativeName)
            for name in extension.value
        )
        return Certificate(
            first.subject.rfc4514_string(),
            first.issuer.rfc4514_string(),
            names,
            first.not_valid_before_utc.timestamp(),
            first.not_valid_after_utc.timestamp(),
        )
    except (ValueError, x509.InvalidVersion, x509.DuplicateExtension):
        return None


def certificate_in(secret: Body) -> Certificate | None:
    """Read the `tls.crt` of a Secret as the server returns it; None if it has none."""
    encoded = dig(secret, "data", "tls.crt")
    return read_certificate(base64.b64decode(encoded).decode(errors="replace")) if encoded else None
