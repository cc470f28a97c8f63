"""Reads from the sandbox's toy site, through a forwarded port."""

import socket
import time


def fetch(port, path="/", pause=0):
    """Return the body of an answer, which is read with a pause after each 256 kB."""
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        connection.settimeout(60)
        connection.connect(("127.0.0.1", port))
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: toy\r\n\r\n".encode())
        answer, parts = connection.makefile("rb"), []
        while part := answer.read(2**18):
            parts.append(part)
            time.sleep(pause)
    return b"".join(parts).partition(b"\r\n\r\n")[2]
