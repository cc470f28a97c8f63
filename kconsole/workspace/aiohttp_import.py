"""Imports aiohttp without reading the system's certificates, a tenth of a short command's time.

aiohttp reads them at import into two default TLS contexts. kconsole's connections bring their own
contexts, so the defaults read them only if some other code in the process comes to use them.
"""

import ssl
import threading
from importlib import import_module
from typing import Any

_read_certificates = ssl.SSLContext.set_default_verify_paths
_importing = threading.Lock()


def import_after_aiohttp(module: str) -> None:
    """Import aiohttp without its slow read of the CA certificates, then a module that needs it."""
    importer = threading.current_thread()

    def read_unless_importing(context: ssl.SSLContext) -> None:
        # The patch is seen by every thread, and another's TLS context must get them at once.
        is_made_by_aiohttp = threading.current_thread() is importer
        (_read_on_first_use if is_made_by_aiohttp else _read_certificates)(context)

    with _importing:
        ssl.SSLContext.set_default_verify_paths = read_unless_importing  # type: ignore[method-assign,assignment]
        try:
            import_module("aiohttp")
        finally:
            ssl.SSLContext.set_default_verify_paths = _read_certificates  # type: ignore[method-assign]
    import_module(module)


def _read_on_first_use(context: ssl.SSLContext) -> None:
    """Make a context read the system's certificates just before its first connection."""

    def read_and_wrap(*arguments: Any, **options: Any) -> ssl.SSLObject:
        _read_certificates(context)
        vars(context).pop("wrap_bio", None)
        return context.wrap_bio(*arguments, **options)

    vars(context)["wrap_bio"] = read_and_wrap  # It is how asyncio starts TLS.
