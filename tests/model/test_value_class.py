from dataclasses import field, replace

import pytest

from kconsole.model.value_class import value_class


@pytest.fixture(params=[False, True])
def login(request):
    @value_class(slots=request.param)
    class Login:
        user: str
        token: str = field(default="", repr=False)
        tries: int = field(default=0, compare=False)

    return Login


def test_instances_are_equal_and_hash_alike_by_their_compared_fields(login):
    assert {login("ann", "a", 1), login("ann", "a", 2)} == {login("ann", "a")}
    assert login("ann", "a") != replace(login("ann", "a"), token="b")


def test_a_field_without_repr_is_never_shown(login):
    assert repr(login("ann", "hunter2")).endswith("Login(user='ann', tries=0)")


def test_instances_of_two_classes_differ_even_without_fields():
    first, second = (value_class()(type(name, (), {})) for name in ("First", "Second"))
    assert first() == first()
    assert first() != second()
