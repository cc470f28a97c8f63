"""The editor's help for AWS arguments."""

from kconsole.language.completion import complete
from kconsole.language.field_help import help_at
from kconsole.language.review import review
from kconsole.model import aws_kinds
from kconsole.model.field_guide import DocumentType
from kconsole.model.state import TargetRef
from kconsole.workspace.assistance import Assistant
from kconsole.workspace.editing import Draft
from tests.support.editing import split

GROUP = "workers:\n  aws.eks.nodegroup.present:\n  - "


async def test_arguments_are_completed_explained_and_checked(aws, workspace):
    target = await workspace.targets.open(TargetRef("aws"))
    assistant = Assistant(lambda provider: workspace.targets.open(TargetRef(provider)), "")
    known = assistant.knowledge

    async def offered(text):
        lines, (cursor, _) = split(GROUP + text)
        while not (found := complete(lines, cursor, known)) and await assistant.learn():
            continue
        return [each.label for each in found]

    assert (await offered("▏"))[:3] == ["cluster_name", "subnets", "node_role"]
    assert await offered("capacity_type: S▏") == ["SPOT"]
    assert await offered("scaling_config:\n      m▏") == ["minSize", "maxSize"]
    assert await offered("taints:\n    - effect: NO_E▏") == ["NO_EXECUTE", "NO_SCHEDULE"]
    assert all(each.startswith("subnet-") for each in await offered("subnets:\n    - ▏") or [""])
    help = help_at(f"{GROUP}disk_size: 1".split("\n"), 2, known)
    assert "cannot change in place" in help.facts and "root device disk size" in help.description
    found = review(f"{GROUP}disksize: 1\n  - capacity_type: spot".split("\n"), known).mistakes
    assert [each.fix.text for each in found] == ["disk_size", "SPOT"]
    for kind in aws_kinds.KINDS:
        lines = (await Draft.new(target, kind, "")).text.split("\n")
        known.ask_about(lines)
        await assistant.learn()
        assert known.roots[DocumentType(kind.type)].fields and not review(lines, known).mistakes, (
            kind
        )
