"""Two renders of a text show its random parts, and those are found again in the live text."""

import string

from hypothesis import given
from hypothesis import strategies as st

from kconsole.providers.kubernetes.release.generated_values.random_text import compare
from tests.support.tables import table


def pem(body):
    return f"-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----"


def kept(first, second, live):
    text = compare(first, second)
    parts = text.parts_in(live)
    return None if None in parts else text.filled(parts)


@table(
    "first, second, live, expected",
    {
        "all of it": ("k3Jd8s", "Zq01mx", "hunter2", "hunter2"),
        "in a URL": (
            "pg://app:k3Jd8s@db:5432",
            "pg://app:Zq01mx@db:5432",
            "pg://app:old123@db:5432",
            "pg://app:old123@db:5432",
        ),
        "in a URL whose host changes": (
            "pg://app:k3Jd8s@new:5432",
            "pg://app:Zq01mx@new:5432",
            "pg://app:old123@db:5432",
            "pg://app:old123@new:5432",
        ),
        "two in a file that gains a line": (
            "level: debug\nkey: k3Jd8s\nsalt: Yh72ba\n",
            "level: debug\nkey: Zq01mx\nsalt: Pp90wq\n",
            "key: oldkey\nsalt: oldsalt\n",
            "level: debug\nkey: oldkey\nsalt: oldsalt\n",
        ),
        "a certificate in a file": (
            f"ca: |\n{pem('AAAA+b')}\n",
            f"ca: |\n{pem('BB/BBc')}\n",
            f"ca: |\n{pem('OLD+/=')}\n",
            f"ca: |\n{pem('OLD+/=')}\n",
        ),
        "a uuid, whose dashes never differ": (
            "1b4e28ba-2fa1-41d2-883f-0016d3cca427",
            "6fa459ea-ee8a-4ca4-894e-db77e160355e",
            "886313e1-3b8a-4372-9b90-0c9aee199e5d",
            "886313e1-3b8a-4372-9b90-0c9aee199e5d",
        ),
        "a file that no longer has its place": (
            "key: k3Jd8s\n",
            "key: Zq01mx\n",
            "something: else\n",
            None,
        ),
    },
)
def test_the_live_value_takes_the_place_of_the_random_part(first, second, live, expected):
    assert kept(first, second, live) == expected


_RANDOM = st.text(string.ascii_letters + string.digits, min_size=8, max_size=24)


@given(st.lists(_RANDOM, min_size=6, max_size=6, unique=True))
def test_a_text_whose_fixed_part_is_unchanged_is_kept_whole(words):
    form = "user=app\npassword={}\nurl=https://app:{}@db/x\n"
    first, second, live = (form.format(*words[n : n + 2]) for n in (0, 2, 4))
    assert kept(first, second, live) == live
