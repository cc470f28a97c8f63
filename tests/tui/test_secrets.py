"""One marker, planted as a Secret's value, shows nowhere unless it is asked for."""

import asyncio
import base64
from pathlib import Path

from kconsole import settings
from tests.support.console import opened
from tests.support.objects import config_map, file, secret, write

MARKER = "Zq7marker9Xk"


def encodings():
    # Inside a longer base64 text it may start at any of three offsets.
    shifted = (base64.b64encode(b"x" * n + MARKER.encode()).decode()[4:-4] for n in range(3))
    return [MARKER, *shifted]


def test_no_command_screen_or_file_shows_it(kconsole_ns, kubectl, ns, caplog):
    caplog.set_level("DEBUG")
    kubectl.apply(secret(key=MARKER))
    outputs = []
    Path("in").mkdir()
    changed = file(secret(key=f"{MARKER}2", more=MARKER), name="in/changed.yaml")
    copied = write(
        "in/copied.sls",
        f"""
        login: {{k8s.core.v1.secret.present: [string_data: {{key: {MARKER}}}]}}
        copy: {{k8s.core.v1.config_map.present: [data: {{url: "db://${{k8s.core.v1.secret:login:data:key}}"}}]}}
        """,
    )
    broken = [
        file(secret(key=MARKER) | {"type": "other"}, name="in/immutable.yaml"),
        file(secret(key=MARKER) | {"dta": {}}, name="in/unknown.yaml"),
        file(
            secret("tls", key=MARKER)
            | {
                "type": "kubernetes.io/dockerconfigjson",
                "stringData": {".dockerconfigjson": MARKER},
            },
            name="in/invalid.yaml",
        ),
        file(secret() | {"data": {"key": f"{MARKER}!"}}, name="in/base64.yaml"),
        file(secret(key=[MARKER]), name="in/type.yaml"),
        file(secret() | {"stringData": MARKER}, name="in/shape.yaml"),
        write("in/syntax.yaml", f'stringData: {{key: "{MARKER}}}'),
        write(
            "in/label.sls",
            copied.read_text()
            .replace("data: {url", "metadata: {labels: {url")
            .replace('key}"}', 'key}"} }'),
        ),
    ]
    for path in (*broken, copied, changed):
        for more in ((), ("--merge-type", "merge"), ("--merge-type", "json")):
            for output in ("text", "json"):
                outputs.append(kconsole_ns("plan", path, "-o", output, *more, code=None).text)
    outputs += [
        kconsole_ns("apply", copied, "--yes").text,
        kconsole_ns("describe", "cm", "--out", "copy.yaml").text,
    ]
    kconsole_ns("plan", "copy.yaml", "--exit-code")
    outputs.append(
        kconsole_ns("plan", file(config_map("copy", url="plain"), name="in/plain.yaml")).text
    )
    for command in (
        ("apply", copied),
        ("apply", changed, "-o", "json"),
        ("undo",),
        ("apply", broken[0], "--replace"),
        ("delete", copied),
        ("undo",),
    ):
        outputs.append(kconsole_ns(*command, "--yes", code=None).text)
    kubectl.apply(secret(key=MARKER))
    for form in ("sls", "yaml", "json"):
        outputs += [
            kconsole_ns("describe", "k8s.*", "-o", form).text,
            kconsole_ns("describe", "secret", "--out", f"out.{form}").text,
        ]
    outputs += [
        kconsole_ns("history", "-o", "json").text,
        kconsole_ns("diff", changed, "out.yaml").text,
        kconsole_ns("diff", broken[3], changed, "-o", "json").text,
    ]

    async def drive():
        async with opened(changed, namespace=ns, size=(160, 45), debug_log=True) as ui:
            await ui.until("drifted")
            for keys, shown in ((("enter",), "data.more"), (("escape", "p"), "a apply")):
                await ui.keys(*keys)
                await ui.until(shown)
            await ui.go("secrets", " bytes")
            for key, shown in (("y", "x reveal"), ("d", "Summary"), ("e", "No change")):
                await ui.keys(key)
                await ui.until(shown)
                await ui.keys("escape")
            await ui.keys("e", "'typo: 1'", "enter")
            await ui.until("unknown field 'typo'")
            await ui.keys("ctrl+t")
            await ui.until("string_data")
            await ui.keys("escape", "y", "ctrl+s", "enter")
            await ui.until("Secret values are withheld")
            await ui.keys("ctrl+d")
            await ui.apply()
            await ui.keys("u")
            await ui.apply("would create")
            await ui.go("history", "undo delete")
            await ui.keys("enter")
            await ui.until("key: (hidden)")
            return ui.seen

    outputs += asyncio.run(drive())
    written = [
        p
        for folder in (Path(), settings.state_folder())
        for p in folder.rglob("*")
        if p.is_file() and p.parts[0] != "in"
    ]
    assert len(written) > 8
    everything = [*outputs, caplog.text, *(path.read_text() for path in written)]
    assert [text for text in everything if any(form in text for form in encodings())] == []
    assert any(
        form in kconsole_ns("describe", "secret", "--show-secrets").out for form in encodings()
    )


async def test_a_hint_names_the_key_to_which_the_settings_have_moved_it(kubectl, ns):
    write(settings.settings_file(), '[keys]\nreveal_secret = "f9"\nfold_defaults = "f10"')
    kubectl.apply(secret("login", key=MARKER))
    async with opened(namespace=ns, view="secrets") as ui:
        await ui.until(" bytes")
        await ui.keys("e")
        await ui.until("f9 reveals them")
