"""Opens the editor on live resources, or on a new one."""

from contextlib import aclosing, suppress
from functools import partial

from kconsole.display.lines import TextStyle, line
from kconsole.model.body import Body, same
from kconsole.model.errors import TargetError
from kconsole.model.explorer import Target
from kconsole.model.plan import Plan
from kconsole.model.state import Address, Syntax
from kconsole.model.text import join_truncated
from kconsole.tui.core.keys import key
from kconsole.tui.screens.edit import EditScreen
from kconsole.workspace.assistance import Assistant
from kconsole.workspace.editing import EDITOR, Draft
from kconsole.workspace.locating import target_of


class ResourceEditScreen(EditScreen):
    """Edits a live resource, or a new one from a template.

    Its draft holds the starting text, with the live `resources` behind it: none for a new one.
    """

    BINDINGS = [
        key(
            "switch_form",
            "ctrl+t",
            "switch_form",
            "SLS/manifest",
            "Switch between the manifest and the SLS form",
        ),
        key(
            "reveal_secret", "ctrl+r", "reveal_secret", "reveal", "Show a Secret's values, decoded"
        ),
    ]

    def __init__(self, draft: Draft) -> None:
        """Open the editor. A draft's `twins` are its namesakes on other clusters, edited alike."""
        addresses = [each.address for each in draft.resources]
        what = addresses[0] if len(addresses) == 1 else f"{len(addresses)} {draft.kind.plural}"
        title = f"Edit {what}" if addresses else f"New {draft.kind.name.lower()}"
        if twins := list(dict.fromkeys(twin.target.label for twin in draft.twins)):
            title += f" on {draft.target.label}, and alike on {join_truncated(twins)}"

        async def own_target(_: str) -> Target:
            """Give completion the draft's own cluster or account to read schemas and names from."""
            return draft.target

        super().__init__(
            title, draft.text, file_name=EDITOR, assistant=Assistant(own_target, scope="")
        )
        self._draft = draft
        # The header shows these clusters and namespaces.
        self.target_labels = list(dict.fromkeys((draft.target.label, *draft.bodies_by_target)))
        self.namespace_label = ",".join(dict.fromkeys(each.scope for each in addresses))

    @property
    def original_text(self) -> str:
        return self._draft.text

    async def plan(self, text: str) -> Plan:
        """Plan the resources as edited, under the page's title with a small first letter."""
        title = self._title[0].lower() + self._title[1:]
        return await self.app.workspace.plan(self._draft.edited_states(text), title)

    async def parse(self, text: str) -> None:
        """Raise InputError if the text does not parse as resources."""
        self._draft.states(text)

    def on_mount(self) -> None:
        """Watch the live objects, fold their defaults, and preview at once if the object is new."""
        for bodies in self._draft.bodies_by_target.values():
            self.spawn(partial(self._watch_resources, bodies))
        self.spawn(partial(self.guidance.fold_server_defaults, self._draft), block_keys=True)
        if self._draft.resources:
            self._diff.show([line(("No change", TextStyle.MUTED))])
            self._draft.target.planner([])  # Loads the planner now, and not at the first key.
        else:
            self._schedule_preview()
        if self.check_action("reveal_secret", ()):
            reveal = self.app.key_label("reveal_secret", default="ctrl+r")
            self.warn(f"values are withheld; {reveal} reveals them")

    def on_unmount(self) -> None:
        self.app.clear_notifications()  # Its toasts refer to lines of the closed text.

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer to reveal only while secrets are masked, and to switch syntax only among two."""
        draft = self._draft
        if action == "reveal_secret":
            return not draft.revealed and any(each.secret_paths for each in draft.resources)
        if action == "switch_form":
            return len(draft.target.syntaxes) > 1
        return super().check_action(action, parameters)

    def action_switch_form(self) -> None:
        """Rewrite the text from a manifest into Idem's SLS form, or back."""
        other = next(form for form in self._draft.target.syntaxes if form is not self._draft.syntax)
        self.spawn(partial(self._convert_text, other, reveal=self._draft.revealed), block_keys=True)

    def action_reveal_secret(self) -> None:
        self.spawn(partial(self._convert_text, self._draft.syntax, reveal=True), block_keys=True)

    async def _convert_text(self, form: Syntax, *, reveal: bool) -> None:
        """Rewrite the text, edits included, in another syntax or with its secrets revealed."""
        self._draft, text = await self._draft.convert(self.editor.whole_text, form, reveal=reveal)
        self.editor.set_text(text)
        self.refresh_bindings()
        if reveal:
            self.warn("")  # Clear the warning that values are withheld.
        await self.guidance.fold_server_defaults(self._draft)

    async def _watch_resources(self, as_opened: dict[Address, Body]) -> None:
        """Warn, and preview again, when someone else changes or deletes one cluster's resources.

        An event that is not `is_watched` says just that the watch is down.
        """
        last_bodies, first = dict(as_opened), next(iter(as_opened))
        where = f"on {first.target} " if len(self._draft.bodies_by_target) > 1 else ""
        with suppress(TargetError):
            target = await target_of(self.app.workspace.targets, first, usual=self._draft.target)
            async with aclosing(target.resource_events(list(last_bodies))) as events:
                async for event in events:
                    if event.is_watched and not same(event.body, last_bodies[event.address]):
                        last_bodies[event.address] = event.body or {}
                        which = f"{event.address.name} " if where or len(last_bodies) > 1 else ""
                        what = "changed" if event.body else "deleted"
                        self.warn(f"! {which}{where}{what} meanwhile; your text is kept")
                        self._schedule_preview()
