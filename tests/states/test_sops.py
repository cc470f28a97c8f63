"""Files that SOPS has encrypted are decrypted and masked, and ciphertext is never written."""

import os
import subprocess
from pathlib import Path

import pytest

from kconsole.model.chart import ChartOptions
from kconsole.model.errors import InputError
from kconsole.model.masking import decode_base64, encode_base64
from kconsole.states.chart_files import ChartFiles
from kconsole.states.charts import Chart
from kconsole.states.loading import load
from kconsole.workspace.files import FileText
from tests.support.objects import config_map, deployment, file, obj, secret, write
from tests.support.releases import chart
from tests.support.running import draft_of

PASSWORD = "tr0ub4dor&3"
CIPHERTEXT = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"
METADATA = {"sops": {"mac": CIPHERTEXT, "version": "3.13.1"}}
LOGIN = secret(password="{{ .Values.password }}")


@pytest.fixture
def encrypt(helm_home, sops_tools, monkeypatch, tmp_path_factory):
    """Give the user sops and a key, and return a function that encrypts a file in place."""
    key = tmp_path_factory.mktemp("age") / "key"
    monkeypatch.setenv("PATH", str(sops_tools), prepend=os.pathsep)
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(key))
    monkeypatch.setenv("SOPS_DISABLE_VERSION_CHECK", "1")
    subprocess.run(["age-keygen", "-o", key], check=True, capture_output=True)
    recipient = subprocess.check_output(["age-keygen", "-y", key], text=True).strip()

    def in_place(path, only=""):
        options = [f"--encrypted-regex={only}"] if only else []
        subprocess.run(["sops", "-e", "-i", f"--age={recipient}", *options, path], check=True)
        return str(path)

    return in_place


def render(*objects, **options):
    return Chart(ChartFiles(chart(*objects)), "shop", ChartOptions(**options)).offline("default")


def stored_files(*folders):
    found = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return "".join(path.read_text(errors="replace") for path in found)


def test_a_folders_encrypted_files_are_read_and_its_sops_config_is_not(encrypt):
    encrypt(file(secret(password=PASSWORD), config_map(a="b"), name="app/all.yaml"))
    encrypt(
        write("app/b.json", '{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "b"}}')
    )
    write("app/.sops.yaml", "creation_rules: []")
    bodies = [state.body for state in load(["app"])]
    assert bodies == [secret(password=PASSWORD), config_map(a="b"), obj("v1", "Secret", "b")]


def test_only_what_was_encrypted_is_marked(encrypt):
    text = f"""
        apiVersion: v1
        kind: ConfigMap
        metadata: {{name: settings}}
        data: {{pin: '42', host: db}}
        pins:
        # A comment, which sops makes an item of.
        - {PASSWORD}
    """
    (state,) = load([encrypt(write("app.yaml", text), only="^pin")])
    assert state.options.marked_paths == (("data", "pin"), ("pins", 0))


def test_an_error_gives_the_line_in_the_encrypted_file(encrypt):
    path = encrypt(file(secret(password=PASSWORD), {"apiVersion": "v1", "metadata": {}}), "Data$")
    line = Path(path).read_text().splitlines().index("---") + 2
    with pytest.raises(InputError, match=f"app.yaml:{line}: the object has no kind"):
        load([path])


@pytest.mark.parametrize("name", ["app.yaml", "app.sls"])
def test_a_manifest_is_written_decrypted_and_shown_masked(encrypt, kconsole_ns, kubectl, name):
    env = {"env": [{"name": "TOKEN", "value": PASSWORD}]}
    objects = (secret(password=PASSWORD), config_map(pin="8642"), deployment(container=env))
    path = encrypt(file(*objects, name=name))
    copy = file(config_map("copy", url=f"db://ann:{PASSWORD}@db"), name="copy.yaml")
    shown = kconsole_ns("plan", path, copy).text + kconsole_ns("plan", path, "-o", "json").text
    assert "db://ann:(hidden)@db" in shown
    shown += kconsole_ns("apply", path, copy, "--yes", "--no-wait").text
    assert decode_base64(kubectl.get("secret", "login")["data"]["password"]) == PASSWORD
    assert kubectl.get("configmap", "settings")["data"] == {"pin": "8642"}
    shown += kconsole_ns("history", "-o", "json").text + kconsole_ns("describe", "deploy").text
    shown += kconsole_ns("undo", "--test").text + stored_files(os.environ["XDG_STATE_HOME"])
    assert PASSWORD not in shown
    assert encode_base64(PASSWORD) not in shown
    assert "'8642'" not in shown
    assert '"8642"' not in shown
    kconsole_ns("plan", path, copy, "--exit-code")


def test_standard_input_is_decrypted_and_an_earlier_value_stays_masked(encrypt, kconsole_ns):
    first, second = (
        Path(encrypt(file(config_map(key=value)), only="^data$")).read_text()
        for value in (PASSWORD, "another-one")
    )
    kconsole_ns("apply", "-", "--yes", stdin=first)
    shown = kconsole_ns("plan", "-", stdin=second).text
    assert "(hidden, changed)" in shown
    assert PASSWORD not in shown


def test_the_servers_refusal_does_not_quote_a_decrypted_value(encrypt, kconsole_ns):
    path = encrypt(file(config_map(metadata={"labels": {"key": PASSWORD}})), only="^key$")
    said = kconsole_ns("plan", path, code=1).text
    assert "metadata.labels" in said
    assert PASSWORD not in said


@pytest.mark.parametrize(
    "template",
    [
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {url: 'db:{{ params.key }}'}}",
        "a:\n  k8s.core.v1.config_map.present:\n  - metadata: {name: a}\n"
        "  - data: {url: 'db:{{ params.key }}'}",
    ],
    ids=["manifest", "state"],
)
def test_params_are_decrypted_and_masked(encrypt, kconsole_ns, kubectl, template):
    params = encrypt(write("params.yaml", f"key: {PASSWORD}"))
    shown = kconsole_ns("apply", write("app.sls", template), "--params", params, "--yes").text
    assert kubectl.get("configmap", "a")["data"] == {"url": f"db:{PASSWORD}"}
    assert PASSWORD not in shown + kconsole_ns("describe", "cm/a").text


@pytest.mark.usefixtures("each_helm")
def test_a_charts_values_are_written_decrypted_and_shown_masked(encrypt, kconsole_ns, kubectl):
    url = "db://ann:{{ .Values.password | urlquery }}@db"
    values = encrypt(write("secrets.yaml", f"password: {PASSWORD}"))
    given = (chart(LOGIN, config_map(url=url)), "--values", values)
    shown = kconsole_ns("plan", *given, "-o", "json").text
    shown += kconsole_ns("apply", *given, "--yes").text + kconsole_ns("history").text
    assert decode_base64(kubectl.get("secret", "login")["data"]["password"]) == PASSWORD
    assert "tr0ub4dor" in kubectl.get("configmap", "settings")["data"]["url"]
    assert "tr0ub4dor" not in shown + stored_files(".", os.environ["XDG_STATE_HOME"])


def test_decrypted_values_stay_masked_in_later_plans_and_revisions(encrypt, kconsole_ns, kubectl):
    values = encrypt(
        write("v.yaml", "licence: LIC-1111\npartner: PART-2222\ncert: |\n  LINE-3333\n  LINE-4444")
    )
    indented = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: all}\ndata:\n  all: |{{ dict `c` .Values.cert | toYaml | nindent 4 }}"
    given = (chart(config_map(licence="{{ .Values.licence }}"), text=indented), "--app=shop")
    shown = kconsole_ns("apply", *given, "--values", values, "--yes").text
    kubectl.helm("upgrade", "shop", "chart", "--reuse-values", "--set=level=2")
    chart(config_map(licence="{{ .Values.licence }}", partner="{{ .Values.partner }}"))
    shown += kconsole_ns("apply", *given, "--reuse-values", "--set=licence=other", "--yes").text
    shown += kconsole_ns("history", "--app=shop", "--revision=2", "-o", "json").text
    shown += kconsole_ns("rollback", "--app=shop", "--yes").text
    assert kubectl.get("cm/settings")["data"] == {"licence": "LIC-1111"}
    assert [word for word in ("LIC-1111", "PART-2222", "LINE-3333") if word in shown] == []


def test_masked_values_are_refused():
    with pytest.raises(InputError, match=r"shown.yaml:2: \(hidden\) is a mask"):
        render(LOGIN, values=(str(write("shown.yaml", "user: ann\npassword: (hidden)")),))


@pytest.mark.parametrize("name", ["key.pem", "app.env", "app.ini", "app.json", "app.yaml"])
def test_a_set_file_is_decrypted_in_each_format(encrypt, name):
    texts = {
        "ini": "[db]\nkey = {}\n",
        "json": '{{"key": "{}"}}',
        "yaml": "key: {}",
        "pem": "a\n{}",
    }
    path = encrypt(write(name, texts.get(name[4:], "KEY={}\n").format("hunter22")))
    template = "{{ regexFindAll `[a-z0-9]+` .Values.a -1 | join `-` }}"
    (state,) = render(config_map(text=template), set_files=(f"a={path}",))
    assert "hunter22" in state.body["data"]["text"]
    assert state.options.secret_paths == (("data", "text"),)


def test_helms_error_does_not_quote_a_decrypted_value(encrypt):
    values = encrypt(write("secrets.yaml", f"password: {PASSWORD}"))
    with pytest.raises(InputError, match=r"\(hidden\)") as caught:
        render(config_map(a="{{ fail .Values.password }}"), values=(values,))
    assert PASSWORD not in str(caught.value)


def test_params_are_masked_in_a_manifest_that_a_state_without_jinja_names(encrypt):
    params = encrypt(write("params.yaml", f"key: {PASSWORD}"))
    file(config_map(url="db:{{ params.key }}"), name="named.yaml")
    text = "#!yaml\na:\n  metalk8s_kubernetes.object_present:\n  - name: named.yaml"
    (state,) = load([str(write("app.sls", text))], [params])
    assert state.body["data"] == {"url": f"db:{PASSWORD}"}
    assert state.options.secret_paths == (("data", "url"),)


def test_each_values_file_between_commas_is_decrypted_and_masked(encrypt, kconsole):
    write("a,b.yaml", "host: db")
    encrypt(write("secrets.yaml", f"password: {PASSWORD}"))
    old = chart(config_map(), folder="old")
    new = chart(config_map(url="{{ .Values.password }}@{{ .Values.host }}"), folder="new")
    given = ("diff", old, new, "--values", '"a,b.yaml",secrets.yaml')
    assert f"{PASSWORD}@db" in kconsole(*given, "--show-secrets").out
    assert PASSWORD not in kconsole(*given).out


def test_a_comparison_masks_both_sides(encrypt, kconsole):
    old = encrypt(file(config_map(key=PASSWORD), name="old.yaml"))
    new = encrypt(file(config_map(key="another-one"), name="new.yaml"))
    shown = kconsole("diff", old, new).text
    assert "(hidden, changed)" in shown
    assert PASSWORD not in shown


def test_a_file_that_sops_cannot_decrypt_is_an_error_with_its_reason(encrypt, monkeypatch):
    path = encrypt(file(secret(password=PASSWORD)), only="Data$")
    write("changed.yaml", Path(path).read_text().replace("login", "other"))
    with pytest.raises(InputError, match=r"changed.yaml: 'sops --decrypt' failed:\nMAC mismatch"):
        load(["changed.yaml"])
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    with pytest.raises(InputError, match=r"app.yaml: 'sops --decrypt' failed:\n.*data key"):
        load([path])


def test_without_sops_an_encrypted_file_is_an_error(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=r"app\.yaml: it is encrypted with SOPS, and sops is not"):
        load([str(file(secret(password=CIPHERTEXT) | METADATA))])


@pytest.mark.parametrize(
    "manifest",
    [
        secret(password=CIPHERTEXT),
        config_map(password=f"db://ann:{CIPHERTEXT}@db"),
        obj("v1", "Secret", "login", data={"password": encode_base64(CIPHERTEXT)}),
    ],
)
def test_ciphertext_without_its_sops_block_is_refused(manifest):
    with pytest.raises(InputError, match=r"app\.yaml:6: \w+\.password is SOPS ciphertext"):
        load([str(file(manifest))])


def test_params_without_their_sops_block_are_refused():
    with pytest.raises(InputError, match=r"params\.yaml:1: this value is SOPS ciphertext"):
        load([], [str(write("params.yaml", f"key: {CIPHERTEXT}"))])


def test_text_that_only_speaks_of_ciphertext_is_a_value():
    manifest = config_map(pattern="^ENC[AES256_GCM,data:.*")
    assert load([str(file(manifest))])[0].body == manifest


def test_a_resource_that_the_cluster_decrypts_stays_as_it_is():
    manifest = obj("isindir.github.com/v1alpha3", "SopsSecret", "a", spec={"a": CIPHERTEXT})
    assert load([str(file(manifest | METADATA))])[0].body == manifest | METADATA
    with pytest.raises(InputError, match="password is SOPS ciphertext"):
        load([str(file(manifest | METADATA, secret(password=CIPHERTEXT) | METADATA))])


@pytest.mark.usefixtures("helm_home")
@pytest.mark.parametrize("name", ["chart/values.yaml", "stripped.yaml"])
def test_ciphertext_in_values_is_refused_even_if_a_template_hashes_it(name):
    write(name, f"a: 1\npassword: {CIPHERTEXT}")
    values = (name,) if name == "stripped.yaml" else ()
    with pytest.raises(InputError, match=f"{name}:2: this value is SOPS ciphertext"):
        render(secret(hash="{{ sha256sum .Values.password }}"), values=values)


@pytest.mark.usefixtures("helm_home")
def test_a_chart_may_put_ciphertext_only_in_a_resource_that_is_made_for_it():
    write("chart/values.yaml", f"password: {CIPHERTEXT}")
    holder = obj("example.com/v1", "SopsSecret", "a", spec={"a": "{{ .Values.password }}"})
    assert render(holder)[0].body["spec"] == {"a": CIPHERTEXT}
    with pytest.raises(InputError, match=r"all.yaml \(Secret login\): .* from chart/values.yaml:1"):
        render(holder, LOGIN)


def test_a_charts_own_values_are_decrypted_when_they_are_given(encrypt):
    values = encrypt(write("chart/values.yaml", f"password: {PASSWORD}"))
    assert render(LOGIN, values=(values,))[0].body == secret(password=PASSWORD)


def test_ciphertext_does_not_pass_through_a_kustomization(encrypt):
    encrypt(file(secret(password=PASSWORD), name="a/login.yaml"), only="Data$")
    write("a/kustomization.yaml", "resources: [login.yaml]")
    with pytest.raises(InputError, match=r"a/login\.yaml: it is encrypted with SOPS"):
        load(["a"])
    write("b/login.env", f"KEY={CIPHERTEXT}")
    write("b/kustomization.yaml", "secretGenerator: [{name: a, envs: [login.env]}]")
    with pytest.raises(InputError, match=r"data\.KEY is SOPS ciphertext, from b/login\.env:1"):
        load(["b"])


async def test_ciphertext_cannot_be_pasted_into_a_live_object(workspace, kubectl):
    kubectl.create(config_map(key="before"))
    draft = await draft_of(workspace, "cm", "settings")
    with pytest.raises(InputError, match=r"data\.key is SOPS ciphertext"):
        draft.states(draft.text.replace("before", CIPHERTEXT))


def test_the_editor_neither_opens_nor_overwrites_an_encrypted_file():
    opened = FileText(file(secret(password=PASSWORD)))
    stored = file(secret(password=CIPHERTEXT) | METADATA).read_text()
    with pytest.raises(InputError, match="is encrypted with SOPS"):
        FileText(opened.path)
    with pytest.raises(InputError, match="is encrypted with SOPS"):
        opened.save(opened.text, over_changes=True)
    assert stored_files(".") == stored
