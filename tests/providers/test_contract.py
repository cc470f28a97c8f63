"""What every provider must do, with the engine and the workspace none the wiser."""

from contextlib import aclosing
from dataclasses import dataclass

import pytest

from kconsole.engine.ordering import as_absent
from kconsole.model.change import Action
from kconsole.model.errors import RefusedError
from kconsole.model.resource import ConnectionState, Query
from kconsole.model.result import Outcome, Progress, Result
from kconsole.model.state import TargetRef
from kconsole.states.snapshots import Format
from kconsole.workspace.exporting import Export
from kconsole.workspace.kind_names import find_kind
from tests.support.aws import NEW, OLD
from tests.support.objects import deployment, file
from tests.support.running import draft_of, edit, results_of


@dataclass
class ProviderCase:
    """One resource of one provider, and three values that a field of it can take."""

    workspace: object
    kind: str
    scope: str
    name: str
    values: tuple[str, str, str]
    write_file: object

    async def plan(self, index, *, absent=False):
        """Plan the resource with one of its values, or its deletion."""
        states = await self.workspace.load([str(self.write_file(self.values[index]))])
        return await self.workspace.plan(as_absent(states) if absent else states)

    async def run(self, plan):
        (result,) = await results_of(self.workspace.run(plan))
        return result

    async def apply(self, index, *, absent=False):
        assert (await self.run(await self.plan(index, absent=absent))).ok

    async def live_index(self):
        """Return the index of the value that the live resource has."""
        text = (await draft_of(self.workspace, self.kind, self.name, self.scope)).text
        return next(index for index, value in enumerate(self.values) if value in text)


@pytest.fixture(params=["kubernetes", "aws"])
def provider_case(request, workspace, ns):
    if request.param == "kubernetes":
        return ProviderCase(
            workspace,
            "deploy",
            ns,
            "web",
            ("web:1", "web:2", "web:3"),
            lambda v: file(deployment(image=v)),
        )
    aws = request.getfixturevalue("aws")
    return ProviderCase(
        workspace,
        "addon",
        aws.cluster,
        "coredns",
        (OLD, "v1.12.1-eksbuild.2", NEW),
        lambda v: aws.file(addon_version=v),
    )


async def test_a_resource_is_created_updated_and_deleted(provider_case):
    for index, absent, action in (
        (0, False, Action.CREATE),
        (1, False, Action.UPDATE),
        (1, True, Action.DELETE),
    ):
        assert [
            (await provider_case.plan(index, absent=absent)).changes[0].action for _ in range(2)
        ] == [action] * 2
        events = [
            event
            async for event in provider_case.workspace.run(
                await provider_case.plan(index, absent=absent)
            ).events()
        ]
        assert [type(event) for event in events] == [Progress] * (len(events) - 1) + [Result]
        assert (events[-1].outcome, events[-1].health.readiness) == (Outcome.OK, "ready")
        assert (await provider_case.plan(index, absent=absent)).changes[0].action is Action.NONE


async def test_an_edit_is_written_and_undone(provider_case):
    await provider_case.apply(0)
    plan = await edit(
        provider_case.workspace,
        provider_case.kind,
        provider_case.name,
        *provider_case.values[:2],
        scope=provider_case.scope,
    )
    assert [(d.old, d.new) for d in plan.changes[0].differences] == [provider_case.values[:2]]
    await provider_case.run(plan)
    assert await provider_case.live_index() == 1
    await provider_case.run(await provider_case.workspace.plan_undo())
    assert await provider_case.live_index() == 0


async def test_a_create_and_a_delete_are_undone(provider_case):
    await provider_case.apply(0)
    assert (
        await provider_case.run(await provider_case.workspace.plan_undo())
    ).change.action is Action.DELETE
    await provider_case.run(await provider_case.workspace.plan_undo())
    assert await provider_case.live_index() == 0


async def test_a_stale_plan_and_a_stale_edit_overwrite_nothing(provider_case):
    await provider_case.apply(0)
    plan, draft = (
        await provider_case.plan(1),
        await draft_of(
            provider_case.workspace, provider_case.kind, provider_case.name, provider_case.scope
        ),
    )
    await provider_case.apply(2)
    assert "stale" in (await provider_case.run(plan)).reason
    with pytest.raises(RefusedError, match="later change"):
        provider_case.workspace.run(
            await provider_case.workspace.plan(
                draft.states(draft.text.replace(*provider_case.values[:2]))
            )
        )
    assert await provider_case.live_index() == 2


async def test_an_export_plans_as_no_change_and_restores(provider_case):
    await provider_case.apply(0)
    export = Export(provider_case.workspace.targets, Format.SLS)
    assert (
        await export.save(
            export.states(await export.queries([provider_case.kind], provider_case.scope)),
            "out.sls",
            overwrite=False,
        )
        == 1
    )
    assert not (
        await provider_case.workspace.plan(await provider_case.workspace.load(["out.sls"]))
    ).pending
    await provider_case.apply(0, absent=True)
    await provider_case.run(
        await provider_case.workspace.plan(await provider_case.workspace.load(["out.sls"]))
    )
    assert await provider_case.live_index() == 0


async def test_a_list_shows_a_resource_and_then_its_deletion(provider_case):
    kind = await find_kind(provider_case.workspace.targets, provider_case.kind)
    target = await provider_case.workspace.targets.open(TargetRef(kind.provider))
    await provider_case.apply(0)
    async with aclosing(target.watch(Query(kind, provider_case.scope))) as updates:
        first = await anext(updates)
        (row,) = first.rows
        assert (first.connection, row.address.name, len(row.cells), row.health.ok) == (
            ConnectionState.LIVE,
            provider_case.name,
            len(first.columns),
            True,
        )
        await provider_case.apply(0, absent=True)
        async for update in updates:
            if update.gone:
                break
    assert list(update.gone) == [row.address]
