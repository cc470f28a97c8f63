"""Builds NetworkPolicies and certificates for tests, and runs an analyser that nobody here wrote."""

import re
import subprocess
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support import programs
from tests.support.objects import file, obj

ANALYSER = "network-config-analyzer==2.1.0"


def policy(name="only", app=None, namespace=None, **spec):
    """Build a policy on the pods of an app, or on all, for the sides that have a list of rules."""
    sides = [side.capitalize() for side in ("ingress", "egress") if side in spec]
    selector = {"matchLabels": {"app": app}} if app else {}
    spec = {"podSelector": selector, "policyTypes": sides, **spec}
    metadata = {"namespace": namespace} if namespace else {}
    return obj("networking.k8s.io/v1", "NetworkPolicy", name, metadata, spec=spec)


def pods_of(app):
    return {"podSelector": {"matchLabels": {"app": app}}}


def tls_secret(name, *hosts, days=90):
    """Build a Secret with a self-signed certificate that ends in so many days."""
    key, end = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC) + timedelta(days, -60)
    own = x509.Name.from_rfc4514_string(f"CN={hosts[0]}")
    certificate = (
        x509.CertificateBuilder(own, own, key.public_key(), 1, end - timedelta(100), end)
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, hosts)), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = certificate.public_bytes(serialization.Encoding.PEM).decode()
    data = {"tls.crt": pem, "tls.key": "the-private-key"}
    return obj("v1", "Secret", name, type="kubernetes.io/tls", stringData=data)


def install_analyser():
    """Give the analyser an environment of its own, once, since it pins its dependencies."""
    return programs.python_with(ANALYSER)


def connections(python, objects):
    """Return a function that tells whether, by the analyser, one bare pod may dial another."""
    path = file(*objects, name="analysed.yaml")
    # With no programs on its path, it cannot turn to a cluster through kubectl.
    printed = subprocess.run(
        [python, "-m", "nca", "--connectivity", "-r", path, "-o", "txt_no_fw_rules"],
        env={"PATH": ""},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert "unique endpoints" in printed, printed
    found = re.findall(r"^(\S+)\[Pod\] => (\S+)\[Pod\] : (.*)$", printed, re.MULTILINE)

    def may_dial(source, destination, port, protocol):
        texts = (text for start, end, text in found if (start, end) == (source, destination))
        return any(_includes(text, port, protocol) for text in texts)

    return may_dial


def _includes(text, port, protocol):
    if text == "All connections":
        return True
    cubes = re.findall(r"\{protocols:(all but )?([A-Z, ]+?)(?:,dst_ports:([\d,-]+))?\}", text)
    assert len(cubes) == text.count("{") > 0, text
    return any(
        (protocol in re.findall(r"\w+", protocols)) != bool(negated)
        and any(
            int(span.split("-")[0]) <= port <= int(span.split("-")[-1])
            for span in (ports or "1-65535").split(",")
        )
        for negated, protocols, ports in cubes
    )
