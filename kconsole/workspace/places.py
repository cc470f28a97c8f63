"""Remembers where the user was in each context, and how they had each list sorted."""

import msgspec

from kconsole import settings
from kconsole.model.errors import InputError

FORMAT = 1
NUMBER_KEYS = 9
_MAX_CONTEXTS, _MAX_KINDS = 200, 12


class Sort(msgspec.Struct):
    by: str
    descending: bool = False


class Place(msgspec.Struct):
    """What the console remembers of one context: the last list, and recent kinds and namespaces."""

    server: str = ""
    """Many kubeconfigs call their context `default`."""
    own_namespace: str = ""
    """That of the kubeconfig at the time. If the user changes that, they want to go there."""
    namespaces: list[str] | None = None
    """Of the last list: empty for all, and None if there was no list yet."""
    kind: str = ""
    """The state type of the last list."""
    kinds: list[str] = []
    """The state types that were listed, the latest last."""
    numbered: list[str] = []
    """The namespaces that have got a number key by being visited. Each keeps its place."""
    visited: list[str] = []
    """The same, the latest last."""

    def visit_kind(self, kind: str) -> None:
        """Remember a kind as the last one listed, and among the recent ones."""
        self.kind = kind
        self.kinds = [*(each for each in self.kinds if each != kind), kind][-_MAX_KINDS:]

    def visit_namespace(self, name: str, keys: int) -> None:
        """Give a visited namespace a digit shortcut: a free one, or the least recently visited's.

        `keys` is how many shortcuts exist. `numbered` has the namespaces in the order of their
        keys, and `visited` has the same ones with the latest visit last.
        """
        self.numbered = self.numbered[:keys]
        if name not in self.numbered and len(self.numbered) < keys:
            self.numbered.append(name)
        elif name not in self.numbered and keys:
            recency = {each: rank for rank, each in enumerate(self.visited)}
            oldest = min(self.numbered, key=lambda each: recency.get(each, -1))
            self.numbered[self.numbered.index(oldest)] = name
        others = (each for each in self.visited if each != name)
        self.visited = [each for each in (*others, name) if each in self.numbered]


class _Header(msgspec.Struct):
    format: int


class _File(_Header):
    contexts: dict[str, Place] = {}
    """The latest last."""
    sorts: dict[str, Sort] = {}


class Places:
    """The file `places.json`. Several consoles may be open, so each writes only its own changes."""

    def __init__(self) -> None:
        self._path = settings.state_folder() / "places.json"
        self.problem = ""
        """Why nothing is remembered; empty if all is well."""
        self._changed_here = _File(FORMAT)  # Empty so far. `save` writes only these changes.
        try:
            self._remembered = self._read()
        except InputError as error:
            self._remembered, self.problem = (
                _File(FORMAT),
                f"{error} Nothing is remembered meanwhile.",
            )

    def of(self, context: str, server: str, own_namespace: str) -> Place:
        """Return what is remembered of a context. `save` stores any changes made to it.

        Start afresh if the context now points to another server. Forget the last list's namespaces
        if `own_namespace`, the context's namespace in the kubeconfig, has changed.
        """
        place = self._remembered.contexts.get(context)
        if place is None or place.server != server:
            place = Place(server)
        if place.own_namespace != own_namespace:
            place.own_namespace, place.namespaces = own_namespace, None
        self._remembered.contexts[context] = self._changed_here.contexts[context] = place
        return place

    def sort_of(self, view: str) -> Sort | None:
        """Return how the user last sorted a list; None if they never did."""
        return self._remembered.sorts.get(view)

    def keep_sort(self, view: str, sort: Sort) -> None:
        """Remember how a list is sorted, for now and among the changes that `save` will write."""
        self._remembered.sorts[view] = self._changed_here.sorts[view] = sort

    def save(self) -> None:
        """Merge this console's changes into the file. Raise InputError if that cannot be read."""
        if self.problem or self._changed_here == _File(FORMAT):
            return
        stored, own = self._read(), self._changed_here
        others = [(key, place) for key, place in stored.contexts.items() if key not in own.contexts]
        # The latest contexts come last, so the limit drops the oldest.
        contexts = dict([*others, *own.contexts.items()][-_MAX_CONTEXTS:])
        merged = _File(FORMAT, contexts, stored.sorts | own.sorts)
        if merged != stored:
            with settings.atomic(self._path) as file:
                file.write(msgspec.json.format(msgspec.json.encode(merged)).decode() + "\n")

    def _read(self) -> _File:
        """Read the file; empty if there is none. Raise InputError if it is damaged or too new."""
        try:
            text = self._path.read_text(encoding="utf-8-sig")
            if (number := msgspec.json.decode(text, type=_Header).format) != FORMAT:
                raise InputError(f"{self._path} has format {number}, which needs a later kconsole.")
            return msgspec.json.decode(text, type=_File)
        except FileNotFoundError:
            return _File(FORMAT)
        except OSError as error:
            raise InputError(f"{self._path}: {error.strerror}.") from error
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise InputError(f"{self._path} is damaged, so delete it: {error}.") from error
