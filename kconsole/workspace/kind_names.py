"""Resolves the name that someone has typed to a kind. A fleet is several selected contexts."""

from collections.abc import Mapping, Sequence
from functools import partial

from kconsole.model import aws_kinds
from kconsole.model.body import fold_key
from kconsole.model.cluster import is_cluster
from kconsole.model.errors import InputError, TargetError, did_you_mean
from kconsole.model.explorer import Target
from kconsole.model.resource import Kind
from kconsole.workspace.fleet import first_answer
from kconsole.workspace.targets import Targets


def is_aws_type(name: str) -> bool:
    """Tell whether a name means an AWS type, without having to load the AWS provider."""
    return name.startswith("aws.") or any(name.lower() in kind.aliases for kind in aws_kinds.KINDS)


async def find_kind(targets: Targets, name: str) -> Kind:
    """Resolve a kubectl name or a state type to its kind, refreshing discovery once on a miss.

    With several contexts selected (a fleet), any cluster that has the kind will do. Otherwise ask
    the cluster or AWS account whose lists the user is browsing.
    """
    if targets.fleet and not is_aws_type(name):
        return await first_answer(targets, partial(find_kind, name=name))
    target = await targets.open(targets.browsed("aws" if is_aws_type(name) else "k8s"))
    for refresh in (False, True):
        kinds = await target.kinds(refresh=refresh)
        for kind in kinds:
            if name.lower() in kind.aliases or fold_key(name) == fold_key(kind.type):
                return kind
    known = [word for kind in (*kinds, *aws_kinds.KINDS) for word in (kind.plural, kind.type)]
    if problems := discovery_warnings(target):
        raise TargetError(f"No kind '{name}' was found. {' '.join(problems)}")
    raise InputError(f"'{target.label}' has no kind '{name}'.{did_you_mean(name, known)}")


async def kinds_of(targets: Targets) -> Sequence[Kind]:
    """Return the selected cluster's kinds; in a fleet, those of the first to answer."""
    if targets.fleet:
        return await first_answer(targets, kinds_of)
    return await (await targets.open()).kinds()


def discovery_warnings(target: Target) -> Mapping[str, str]:
    """Map each reason why a cluster's list of kinds is incomplete to the types that it hides."""
    return target.discovery_warnings() if is_cluster(target) else {}
