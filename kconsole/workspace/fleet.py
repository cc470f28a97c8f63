"""Asks the clusters of a fleet side by side, so that none holds up or hides another.

A fleet is several contexts that are selected at once.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from kconsole.model.errors import KconsoleError, TargetError
from kconsole.workspace.targets import Targets

T = TypeVar("T")

_STRAGGLER_SECONDS = 2
"""How long the rest are waited for, once one cluster has answered that it has no such thing."""


async def ask_each(
    targets: Targets, ask: Callable[[Targets, str], Awaitable[T]]
) -> tuple[dict[str, T], dict[str, KconsoleError]]:
    """Return each context's answer, and each one's failure. Without a fleet, a failure is raised.

    `ask` is given the targets narrowed to one context, and that context's name. Without a fleet,
    the name is empty.
    """
    failures: dict[str, KconsoleError] = {}

    async def ask_one(context: str, view: Targets) -> list[tuple[str, T]]:
        """Return the context with its answer, in a list that is empty if it failed."""
        try:
            return [(context, await ask(view, context))]
        except KconsoleError as error:
            if not context:  # There is no fleet, and so no other cluster to answer.
                raise
            failures[context] = error
            return []

    answers = await asyncio.gather(*(ask_one(*each) for each in targets.each().items()))
    return dict(pair for found in answers for pair in found), failures


async def first_answer(targets: Targets, ask: Callable[[Targets], Awaitable[T]]) -> T:
    """Ask every selected cluster, and return the first answer; raise if none gives one.

    Once a cluster has been reached and has refused, the others get only a short while longer.
    """
    if not targets.fleet:
        return await ask(targets)
    tasks = [asyncio.ensure_future(ask(view)) for view in targets.each().values()]
    errors: list[KconsoleError] = []
    try:
        async with asyncio.timeout(None) as limit:
            for task in asyncio.as_completed(tasks):
                try:
                    return await task
                except TargetError as error:  # Unreachable, which says less than a refusal.
                    errors.append(error)
                except KconsoleError as error:
                    errors.insert(0, error)
                    limit.reschedule(asyncio.get_running_loop().time() + _STRAGGLER_SECONDS)
    except TimeoutError:
        pass
    finally:
        for each in tasks:
            each.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    raise errors[0]
