import json
import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kconsole.model import references
from kconsole.model.body import same
from kconsole.model.errors import InputError
from kconsole.model.state import Address, State, Syntax
from kconsole.states import shebang, templating
from kconsole.states.loading import load, load_text
from kconsole.states.snapshots import Format, Snapshot, file_name
from kconsole.yamlio.reader import MAX_BYTES, decode_text, load_documents
from kconsole.yamlio.writer import dump_yaml
from tests.support.objects import config_map, file, write
from tests.support.strategies import awkward_text, json_values

CM = "k8s.core.v1.config_map"


def loaded_names(*paths, params=()):
    return [s.id or s.body["metadata"]["name"] for s in load(list(map(str, paths)), params)]


def load_sls(text, *params):
    return load([str(write("main.sls", text))], params)


def test_a_folder_is_read_in_order_and_skips_hidden_and_other_files():
    file(config_map("b"), name="app/z/b.YML")
    write("app/a.json", json.dumps(config_map("a")))
    write("app/README.md", "text")
    write("app/.github/ci.yaml", "on: push")
    assert loaded_names("app", "app/a.json") == ["a", "b"]


def test_lists_of_every_form_give_their_items():
    typed = {"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "b"}}]}
    plain = {"apiVersion": "v1", "kind": "list", "items": [config_map("a")]}
    assert loaded_names(file(plain, typed, [config_map("c")], {})) == ["a", "b", "c"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.yaml",
            "---\n# c\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  k: |\n    ö\n---\n",
        ),
        ("a.json", json.dumps(config_map("a", k="ö\n"), indent="\t", ensure_ascii=False)),
        (
            "a.sls",
            f"#!jinja|yaml\n---\n{{{{ 'a' }}}}:\n  {CM}.present:\n  - data:\n      k: |\n        ö\n---\n",
        ),
    ],
    ids=["yaml", "json", "sls"],
)
def test_a_file_saved_on_windows_reads_the_same(name, text, encoding):
    Path(name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert [state.body["data"] for state in load([name])] == [{"k": "ö\n"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "apiVersion: v1\nkind: Pod\nmetadata: {generateName: a}",
            "a.yaml:3: the Pod has no metadata.name. generateName",
        ),
        ("apiVersion: v1\nKind: Pod", "a.yaml:2: the object has no kind. Is 'Kind'"),
        ("# c\njust words", "a.yaml:2: expected an object"),
    ],
)
def test_what_is_no_object_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        load([str(write("a.yaml", text))])


def test_a_manifest_never_passes_through_jinja():
    (state,) = load([str(file(config_map(t="{{ .Name }} ${k8s.core.v1.secret:a:b}")))])
    assert (state.body["data"]["t"], state.options.references) == (
        "{{ .Name }} ${k8s.core.v1.secret:a:b}",
        False,
    )


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("#!metalk8s_kubernetes", {}),
        ("#! metalk8s_kubernetes", {}),
        ("#!jinja | metalk8s_kubernetes", {"jinja": True}),
        ("#!jinja|metalk8s_kubernetes absent=False\r", {"jinja": True}),
        ("#!metalk8s_kubernetes?absent=True", {"absent": True}),
        (
            "#!metalk8s_kubernetes kubeconfig=/a%20b&context=a+b@c",
            {
                "kubeconfig": "/a b",
                "context": "a b@c",
                "literal_kubeconfig": "/a b",
                "literal_context": "a+b@c",
            },
        ),
    ],
)
def test_each_spelling_of_the_renderer(line, expected):
    assert shebang.parse(f"{line}\na: 1", "f") == shebang.Shebang(manifests=True, **expected)


@pytest.mark.parametrize(
    "line",
    [
        "#!py",
        "#!metalk8s_kubernetes absent=maybe",
        "#!metalk8s_kubernetes contxt=a",
        "#!metalk8s_kubernetes context=a absent=True",
    ],
)
def test_an_unclear_shebang_is_refused(line):
    with pytest.raises(InputError, match="f:1: "):
        shebang.parse(line, "f")


def test_requisites_of_every_form_are_linked():
    write("base.sls", f"base:\n  {CM}.present: []")
    states = load_sls(f"""
        META: {{name: x}}
        include: [base]
        a: {{{CM}.present: [require: [sls: base], require_in: [d]]}}
        b: {{{CM}: [present, require: [a]]}}
        "c:1": {{{CM}.present: [require: [{{{CM}: b}}]]}}
        d: {{{CM}.present: [data: {{k: "${{{CM}:c:1:data:k}}"}}]}}
        """)
    ids = {state.key: state.id for state in states}
    assert {s.id: [ids[key] for key in s.requires] for s in states} == {
        "base": [],
        "a": ["base"],
        "b": ["a"],
        "c:1": ["b"],
        "d": ["a", "c:1"],
    }


def test_a_folder_loads_an_included_file_once_and_skips_params():
    write("app/lib/init.sls", f"include: [.more]\nlib: {CM}.present")
    write("app/lib/more.sls", f"more: {CM}.present")
    write("app/main.sls", f"include: [lib]\n{{{{ params.id }}}}: {CM}.present")
    write("app/one.sls", "id: first")
    write("app/two.yaml", "id: second")
    assert loaded_names("app", params=["app/one.sls", "app/two.yaml"]) == ["more", "lib", "second"]


def test_the_deadline_is_delay_times_attempts_and_update_falls_back():
    (state,) = load_sls(
        f"a: {{{CM}.present: [timeout: {{create: {{delay: 2, max_attempts: 5}}, delete: {{delay: 1}}}}]}}"
    )
    assert state.options.timeouts == {"create": 10, "update": 10, "none": 10, "delete": 40}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"a:\n  {CM}.present:\n  - names: [x]", "main.sls:3: 'names' is not supported"),
        (f"a:\n  {CM}.present:\n  - onlyif: x", "main.sls:3: 'onlyif' is not supported"),
        ("extend:\n  a: {}", "main.sls:1: 'extend' is not supported"),
        ("a:\n  exec.run: []", "main.sls:2: 'exec.run' is not supported"),
        ("a:\n  aws.ec2.vpc.present: []", "main.sls:2: 'aws.ec2.vpc.present' is not supported"),
        (
            "a:\n  metalk8s_kubernetes.object_updated: []",
            "main.sls:2: .*object_updated' is not supported",
        ),
        (
            "a:\n  metalk8s_kubernetes.object_present:\n  - name: salt://a.yaml",
            "main.sls:3: Salt's salt://",
        ),
        ("a: 1\n#!require:a", "main.sls:2: '#!require:' blocks"),
        ("\n\na: {{ hub.x() }}", "main.sls:1: Idem's hub"),
        ("a: 1\nb: {{ pillar.x }}", "main.sls:2: Salt's pillar"),
        (
            f"a:\n  {CM}.present:\n  - require:\n    - ghost",
            "main.sls:4: no state in this run has the id 'ghost'",
        ),
        (
            f"a:\n  {CM}.present:\n  - data:\n      k: ${{{CM}:ghost:x}}",
            "main.sls:4: .* names no state",
        ),
        ("include: [../outside]", "main.sls:1: cannot include"),
        ("a: '{{ .Labels.name }}'", "main.sls:1: Jinja: .*#!yaml"),
        ("a: 1\nb: {{ params.nope }}", "main.sls:2: Jinja: .*nope"),
        (
            f"{{% for n in range(9) %}}\nn{{{{ n }}}}: {CM}.present\n{{% endfor %}}\nz:\n  {CM}.present:\n  - order: 1",
            "main.sls:6: 'order'",
        ),
    ],
)
def test_what_cannot_run_is_refused_by_name_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        load_sls(text)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ range.__globals__ }}", "unsafe"),
        ("{% include '../outside.txt' %}", "within the given folders"),
        ("{% include 'link.txt' %}", "within the given folders"),
        ("{% include 'main.sls' %}", "too deeply"),
        ("{{ 'a' * 10**10 }}", "larger than"),
        ("{{ 9 ** (9 ** 9) }}", "runs longer"),
        ("a: 1\nb: {{ 5|round(-99999999) }}", "main.sls:2: Jinja: it runs longer"),
        ("{{ ([[1]] * 999999) | sum(start=[]) }}", "runs longer"),
        *(
            (
                f"{{% set n = namespace(s=[1]) %}}{{% for _ in range(99) %}}{{% set n.s = [n.s, n.s] %}}{{% endfor %}}{{{{ {use} }}}}",
                "runs longer",
            )
            for use in ("n.s", "n.s ~ 1", "n.s | tojson")
        ),
        ("{{ 'a'.ljust(10**10) }}", "larger than"),
        ("{{ 'a' | center(10**10) }}", "larger than"),
        ("{{ '%9999999999d' % 1 }}", "larger than"),
        ("{% for a in range(99999) %}{{ 'a' * 9999 }}{% endfor %}", "larger than"),
        (
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "runs longer",
        ),
    ],
)
def test_a_template_stays_in_its_sandbox(template, message, monkeypatch):
    if "runs longer" in message:
        monkeypatch.setattr(templating, "MAX_SECONDS", 0.1)
    outside = write("outside.txt", "a: 1").resolve()
    write("app/main.sls", template)
    os.symlink(outside, "app/link.txt")
    with pytest.raises(InputError, match=message):
        load(["app/main.sls"])


def test_a_file_beyond_the_limit_is_refused():
    with open("big.yaml", "wb") as big:
        big.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        load(["big.yaml"])


@example({"a": "x\n\n"}, Format.SLS)
@given(st.dictionaries(awkward_text, json_values, max_size=4), st.sampled_from(Format))
def test_a_snapshot_loads_back_whatever_its_text(data, format):
    manifest = config_map("a") | {"data": data}
    body = {"data": data} if format is Format.SLS else manifest
    snapshot = Snapshot(format)
    state = State(CM, body, format.syntax, address=Address("", "", "ConfigMap", "n", "a"))
    first, second = load_text(
        snapshot.add(state) + snapshot.add(state) + snapshot.end(), f"a.{format}"
    )
    loaded = (
        references.expand(first.body, "k8s", None) if first.syntax is Syntax.IDEM else first.body
    )
    assert same(loaded, body)
    assert first.id != second.id or format is not Format.SLS


@pytest.mark.parametrize("name", ["..", "../../x", "/etc/x", "a\\b", ".hidden", "x" * 300, "a\0"])
def test_no_name_steers_an_export_out_of_its_folder(name):
    path = Path(file_name(State(CM, {}, address=Address("", "", "Role", name, name)), Format.YAML))
    assert len(path.parts) == 3
    assert all(not part.startswith(".") and len(part) < 255 for part in path.parts)


words = st.sampled_from(
    [
        *(
            "apiVersion",
            "kind",
            "metadata",
            "name",
            "items",
            "List",
            "v1",
            "include",
            "META",
            "require",
            "require_in",
            "sls",
        ),
        *(
            f"{CM}.present",
            CM,
            "present",
            "k8s.env.absent",
            "env_vars",
            "timeout",
            "create",
            "delay",
            "ignore_changes",
        ),
        *(
            "metalk8s_kubernetes.object_absent",
            "manifest",
            "wait",
            "kubeconfig",
            "merge_type",
            f"${{{CM}:name:a[*]}}",
        ),
    ]
)
documents = st.recursive(
    words | json_values,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=20,
)
declarations = st.dictionaries(
    words,
    st.dictionaries(
        words, st.lists(st.dictionaries(words, documents, max_size=2), max_size=4), max_size=1
    ),
    max_size=2,
)
fragments = st.lists(
    words
    | st.sampled_from([*" \n\t:-|&*!?=#'\"[]{}%,", "#!", "{{", "}}", "{%", "%}", "---", "jinja"])
    | st.text(max_size=3),
    max_size=25,
)


@settings(max_examples=600)
@given(
    (documents | declarations).map(dump_yaml) | fragments.map("".join),
    st.sampled_from(["a.yaml", "a.json", "a.sls"]),
    st.sampled_from(["", "#!", "#!metalk8s_kubernetes "]),
)
def test_any_text_gives_states_or_our_own_error(text, name, first):
    with suppress(InputError):
        assert all(isinstance(state, State) for state in load_text(first + text, name))


@given(st.binary(max_size=40))
def test_any_bytes_give_text_or_our_own_error(data):
    with suppress(InputError):
        assert isinstance(load_documents(decode_text(data, "f"), "f"), list)


@given(fragments.map("".join), json_values)
def test_any_reference_gives_a_value(text, node):
    body = {"a": f"${{{CM}:{text}}}{text}"}
    expanded = references.expand(
        body,
        "k8s",
        lambda reference: repr(references.look_up(node, references.parse_path(reference.rest))),
    )
    assert isinstance(expanded["a"], str)
    for provider in ("k8s", "aws"):
        assert references.expand(references.escape(body, provider), provider, None) == body


def test_another_tools_escape_stays_in_a_kubernetes_state_and_is_terraforms_in_one_for_aws():
    body = {"a": "$${VAR}"}
    assert references.expand(body, "k8s", None) == references.escape(body, "k8s") == body
    assert references.expand(body, "aws", None) == {"a": "${VAR}"}
