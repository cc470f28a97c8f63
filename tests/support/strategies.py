"""Generates values that tend to trip readers and writers."""

from hypothesis import strategies as st

awkward_text = st.one_of(
    st.text(),
    st.text("018_.-+eExobOXB:", max_size=5),
    st.sampled_from(
        [
            "y",
            "No",
            "null",
            "~",
            "=",
            "<<",
            "2024-01-01",
            "a\n\n",
            "\n a",
            "a \nb\n",
            "...",
            "\n...\n",
        ]
    ),
    st.lists(
        st.sampled_from(
            [
                "{{ a }}",
                "{%",
                "{#",
                "$",
                "${k8s.core.v1.secret:a:b}",
                "${A:0:3}",
                "\n",
                "#!require:a",
                " ",
                "\x85",
                "🚀",
                "\u202e",
            ]
        ),
        max_size=5,
    ).map("".join),
)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**53), 2**53)
    | st.sampled_from([0.5, 1e-7, 1.5e300])
    | awkward_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward_text, inner, max_size=3),
    max_leaves=10,
)
