"""What the console remembers of each context."""

import pytest

from kconsole import settings
from kconsole.workspace.places import Place, Places, Sort
from tests.support.objects import write


def stored():
    return settings.state_folder() / "places.json"


def test_two_consoles_keep_each_others_changes():
    one, other = Places(), Places()
    one.of("a", "https://a", "default").namespaces = ["shop"]
    other.of("b", "https://b", "default").namespaces = []
    other.keep_sort("pods", Sort("RESTARTS", descending=True))
    one.save()
    other.save()
    later = Places()
    assert later.of("a", "https://a", "default").namespaces == ["shop"]
    assert later.of("b", "https://b", "default").namespaces == []
    assert later.sort_of("pods") == Sort("RESTARTS", descending=True)


def test_a_place_yields_to_another_server_and_to_a_changed_kubeconfig():
    places = Places()
    place = places.of("a", "https://a", "default")
    place.namespaces, place.kind = ["shop"], "pods"
    places.save()
    assert Places().of("a", "https://other", "default").kind == ""
    moved = Places().of("a", "https://a", "data")
    assert (moved.namespaces, moved.kind) == (None, "pods")


def test_a_namespace_keeps_its_number_until_it_is_the_longest_unvisited():
    place = Place()
    for name in "abcad":
        place.visit_namespace(name, 3)
    assert place.numbered == ["a", "d", "c"]


def test_format_1_opens():
    place = '{"server": "s", "own_namespace": "n", "namespaces": ["a"], "kind": "k", "kinds": ["k"], "numbered": ["a"], "visited": ["a"]}'
    write(
        stored(),
        f'\ufeff{{"format": 1, "contexts": {{"c": {place}}},\r\n"sorts": {{"k": {{"by": "age", "descending": true}}}}}}',
    )
    assert Places().of("c", "s", "n") == Place("s", "n", ["a"], "k", ["k"], ["a"], ["a"])
    assert Places().sort_of("k") == Sort("age", descending=True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"format": 2, "contexts": 7}', "needs a later kconsole"),
        ('{"format": 1, "sorts": []}', "damaged"),
        ("{", "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left_alone(text, said):
    write(stored(), text)
    places = Places()
    assert said in places.problem and str(stored()) in places.problem
    places.of("a", "https://a", "default").kind = "pods"
    places.save()
    assert stored().read_text() == text
