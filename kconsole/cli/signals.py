"""Lets a long command end in good order when it is told to stop."""

import asyncio
import signal
from collections.abc import Callable


def call_on_stop_signals(stop: Callable[[], object]) -> None:
    """Have the event loop call `stop` on SIGINT, SIGTERM and, unless under nohup, SIGHUP."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    for number in numbers:
        asyncio.get_running_loop().add_signal_handler(number, stop)
