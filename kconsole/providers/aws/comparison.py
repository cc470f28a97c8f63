"""Compares a state (one AWS resource as the user declares it) with the live resource.

A state that is `present` creates or updates; any other deletes. One that comes from the console or
an undo has an `edit_base`: the resource as the user saw it, or as the undone run left it. `Unknown`
is a placeholder for a value that is known only after an apply.
"""

from dataclasses import replace

from kconsole.model.body import Body, dig, format_paths, has_path, paths_where, put, same, without
from kconsole.model.change import Action, Change, Note, NoteKind
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.diff import differences
from kconsole.model.errors import StateError
from kconsole.model.health import Readiness
from kconsole.model.masking import HIDDEN
from kconsole.model.rebase import rebase_edit
from kconsole.model.state import EditBase, State
from kconsole.model.unknown import Unknown, has_unknown
from kconsole.providers.aws import secrets
from kconsole.providers.aws.findings import Findings
from kconsole.providers.aws.resource_type import Argument, AwsWrite, ResourceType
from kconsole.providers.aws.values import same_ignoring_empty, without_empty


async def compare(state: State, resource_type: ResourceType, live: Body | None) -> Change[AwsWrite]:
    """Decide whether a state creates, updates or deletes its resource."""
    before = resource_type.arguments_of(live) if live else None
    change = Change(
        state,
        secret_paths=secrets.find_secret_paths(before, state.body),
        before=before,
        after=before,
        uid=resource_type.uid(live),
        live=live,
        health=resource_type.health(live) if live else None,
        to_source_syntax=lambda body: {"name": state.name, **body},  # As a file would write it.
        attributes=resource_type.read_only,  # No state sets these, but results show them.
        write=AwsWrite(resource_type, options={}),  # What the apply needs; it has no options yet.
    )
    if state.present and before:
        return _plan_update(change, resource_type, before)
    if state.present:
        return await _plan_create(change, resource_type)
    if not before:
        # It is absent already. Name the address, in case the state has the wrong one.
        return change.with_notes(Note(f"looked for {state.address}"))
    return replace(
        change,
        action=Action.DELETE,
        after=None,
        destructive=resource_type.destructive,
        consents=_consents_to_delete(change, before),
    )


async def _plan_create(change: Change[AwsWrite], resource_type: ResourceType) -> Change[AwsWrite]:
    """Plan a resource that does not exist yet. Raise StateError if the state cannot make it.

    An edit never creates. The undo of a delete does, with a warning.
    """
    state, arguments = change.state, resource_type.arguments
    if state.is_edit:
        raise StateError(f"{state.source.at()}{state.address} does not exist")
    required = [name for name, argument in arguments.items() if argument.required]
    if lacking := [name for name in required if name not in without_empty(**state.body)]:
        raise StateError(f"{state.source.at()}a new {state.type} needs {' and '.join(lacking)}")
    after = without_empty(**{name: state.body[name] for name in arguments if name in state.body})
    if problem := await _find_invalid_parameter(resource_type, after):
        raise StateError(f"{state.source.at()}{problem}")
    if state.edit_base and state.edit_base.undo_data:  # Only an undo has this record.
        text = "only the settings shown come back, and nothing that a deleted AWS resource held"
        change = change.with_notes(Note(text, NoteKind.GENERAL, warning=True))
    return replace(change, action=Action.CREATE, after=after)


def _plan_update(
    change: Change[AwsWrite], resource_type: ResourceType, before: Body
) -> Change[AwsWrite]:
    """Plan the update of a resource that exists, whose live arguments are `before`.

    An edit or an undo is first merged with what has changed since its `edit_base`. Fields under
    `ignore_changes` keep their live value.
    """
    state, edit_base = change.state, change.state.edit_base
    if change.health and change.health.readiness is Readiness.TERMINATING:
        raise StateError(f"{state.source.at()}{state} is being deleted; wait until it is gone")
    desired = {
        name: value
        for name, value in state.body.items()
        if name in resource_type.arguments and name != "resource_id"  # No update changes AWS's id.
    }
    consents: list[Consent] = []
    if edit_base and edit_base.body:
        # Put the id back, so that the merge does not count it as removed.
        if "resource_id" in resource_type.arguments:
            desired["resource_id"] = edit_base.body.get("resource_id")
        desired, consents = _rebase_on_live(edit_base, desired, before, change.uid)
        # To remove an argument, AWS must be sent its `empty` value, which not every one has.
        for name in before.keys() - desired.keys():
            if (empty := resource_type.arguments[name].empty) is None:
                text = f"will not take effect: {name} is never removed"
                kind = NoteKind.INCOMPLETE if state.is_undo else NoteKind.INEFFECTIVE
                change = change.with_notes(Note(text, kind, warning=True))
            else:
                desired[name] = empty
    elif edit_base:  # Its author expected no resource.
        consents = [Consent(ConsentKind.FORCE, "it exists already")]
    for path in state.options.ignore_changes:
        desired = (
            put(desired, path, dig(before, *path))
            if has_path(before, path)
            else without(desired, path)
        )
    after = _merge_arguments(state, resource_type, before, desired)
    return replace(change, action=Action.UPDATE, after=after, consents=tuple(consents))


def _rebase_on_live(
    edit_base: EditBase, edited: Body, live: Body, live_uid: str
) -> tuple[Body, list[Consent]]:
    """Merge an edit three ways into the live arguments; ask to force where the two conflict."""
    # Empty, false and absent are the same to AWS, so take the live spelling of those.
    edited = edited | {k: v for k, v in live.items() if same_ignoring_empty(v, edited.get(k))}
    # Where the base has a placeholder, AWS has picked the value: that is no later change.
    base = edit_base.body or {}
    picked_by_aws = {k: live[k] for k, v in base.items() if isinstance(v, Unknown) and k in live}
    return rebase_edit(replace(edit_base, body=base | picked_by_aws), edited, live, live_uid)


async def adjust_update(findings: Findings, resource_type: ResourceType) -> None:
    """Let the resource's type adjust a planned update, and validate what is left.

    `findings` holds the planned change, with the arguments before and after it. An update that then
    changes nothing becomes no change, and needs no confirmation (`consents`).
    """
    await resource_type.adjust_planned_update(findings)
    before, after = findings.before, findings.after
    # A placeholder that equals the live text is still a change: its real value comes later.
    if same(after, before) and not has_unknown(after):
        findings.change = replace(findings.change, action=Action.NONE, consents=())
        return
    problem = await _find_invalid_parameter(resource_type, after)
    # What AWS itself returned may not fit botocore's model, and that is not the state's fault.
    if problem and not await _find_invalid_parameter(resource_type, before):
        findings.refuse(problem)


def _merge_arguments(
    state: State, resource_type: ResourceType, before: Body, desired: Body
) -> Body:
    """Lay the desired arguments over the live ones. Raise StateError if an immutable one differs.

    A map that may be given in part is merged by key. A value that means the same keeps its live
    spelling.
    """
    after = dict(before)
    for name, value in desired.items():
        argument = resource_type.arguments[name]
        merges = argument.merges and isinstance(value, dict)
        after[name] = {**before.get(name, {}), **value} if merges else value
        if name in before and _mean_the_same(argument, before[name], after[name]):
            after[name] = before[name]
        # Some immutable arguments may still be set once, on a resource that was made without them.
        immutable = argument.immutable and (name in before or not argument.can_be_added)
        differs = not same(without_empty(**after).get(name), before.get(name))
        if immutable and differs and not has_unknown(value):
            raise StateError(
                f"{state.source.at(name)}AWS cannot change the {name} of {state} in place. "
                "Delete it and make it again."
            )
    return without_empty(**after)


def _mean_the_same(argument: Argument, live: object, desired: object) -> bool:
    """Tell whether two values of an argument differ only in ways that AWS ignores."""
    return not has_unknown(desired) and same(argument.meaning(live), argument.meaning(desired))


async def _find_invalid_parameter(resource_type: ResourceType, body: Body) -> str | None:
    """Describe an unknown key or a wrong type, by botocore's model of the call that creates.

    Return None if there is none, or if a placeholder stands where something other than text goes.
    """
    for name, value in body.items():
        if isinstance(value, Unknown) and resource_type.arguments[name].type is not str:
            return None
    call = resource_type.create_call(body, {})  # It is only built, without options, and not sent.
    return await resource_type.account.find_invalid_parameter(call.operation, **call.parameters)


def _consents_to_delete(change: Change[AwsWrite], before: Body) -> tuple[Consent, ...]:
    """Ask for --force where the resource is no longer as the user saw it, or as a run left it.

    That earlier version is the state's `edit_base`, which an undo or a delete from the console has.
    `before` has the live arguments. A uid tells a resource from a later one of the same name.
    """
    edit_base = change.state.edit_base
    if edit_base and edit_base.uid not in ("", change.uid):
        reason = "this is another resource, made under the same name since"
        return (Consent(ConsentKind.FORCE, reason),)
    if not (edit_base and edit_base.body):
        return ()
    # A run that ended early recorded no uid, nor AWS's defaults. Old records lack some settings.
    base_is_complete = edit_base.uid and dig(edit_base.undo_data, "has_all_settings")
    if not base_is_complete:
        before = {name: value for name, value in before.items() if name in edit_base.body}
    changed = format_paths(
        each.path
        for each in differences(edit_base.body, before)
        # The history has only a mask for a sensitive value, which shows no change by anyone.
        if not (has_unknown(each.old) or paths_where(each.old, HIDDEN))
    )
    return (Consent(ConsentKind.FORCE, f"deletes a later change to {changed}"),) if changed else ()
