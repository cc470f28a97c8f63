"""Follows merged logs as the console does."""

import asyncio
from collections import defaultdict
from contextlib import aclosing, asynccontextmanager

from kconsole.model.logs import LogOptions
from kconsole.model.selection import Selection
from kconsole.workspace.locating import locate, read_at
from kconsole.workspace.workspace import Workspace


class Followed:
    def __init__(self):
        self.lines, self.notices, self.latest = defaultdict(list), defaultdict(list), None

    async def read(self, batches):
        async with aclosing(batches):
            async for self.latest in batches:
                for each in self.latest.lines:
                    kept = self.notices if each.is_notice else self.lines
                    kept[each.source.pod.name].append(each.text)

    async def until(self, holds):
        async with asyncio.timeout(120):
            while not (self.latest and holds()):
                await asyncio.sleep(0.05)

    def count(self):
        return sum(map(len, self.lines.values()))


@asynccontextmanager
async def following(name, namespace, kubeconfig="", **options):
    workspace, followed = Workspace(Selection(str(kubeconfig), namespace=namespace)), Followed()
    target, resource = await read_at(workspace.targets, await locate(workspace.targets, name))
    reading = asyncio.ensure_future(
        followed.read(target.merged_logs([resource], LogOptions(**options)))
    )
    try:
        yield followed
        assert not reading.done(), reading.exception()
    finally:
        reading.cancel()
        await asyncio.wait([reading])
        await workspace.close()
