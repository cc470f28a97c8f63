"""aiohttp's import reads no certificates, and its default TLS still trusts the system's."""

import os
import subprocess
import sys

from kconsole.sandbox import certificates

PROGRAM = """
import asyncio, ssl, sys
from kconsole.workspace.aiohttp_import import import_after_aiohttp

original = ssl.SSLContext.set_default_verify_paths
import_after_aiohttp("aiohttp")
import aiohttp
assert ssl.SSLContext.set_default_verify_paths is original
assert not aiohttp.connector._SSL_CONTEXT_VERIFIED.get_ca_certs()

async def answer(reader, writer):
    await reader.readuntil(b"\\r\\n\\r\\n")
    writer.write(b"HTTP/1.1 204 No Content\\r\\n\\r\\n")
    writer.close()

async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.crt", "server.key")
    server = await asyncio.start_server(answer, "127.0.0.1", ssl=tls)
    async with aiohttp.ClientSession() as session:
        try:
            await session.get(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}")
            print("trusted")
        except aiohttp.ClientConnectorCertificateError:
            print("refused")

asyncio.run(main())
"""


def test_the_systems_certificates_are_read_at_the_first_connection(tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    certificates.issue(other, "ca")
    for name in ("ca", "server"):
        certificates.issue(tmp_path, name)

    def outcome(authority):
        env = os.environ | {"SSL_CERT_FILE": str(authority)}
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).strip()

    assert outcome(tmp_path / "ca.crt") == "trusted"
    assert outcome(other / "ca.crt") == "refused"
