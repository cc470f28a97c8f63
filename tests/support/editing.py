"""A made-up kind for the editor's quick tests, and texts in which ▏ marks the cursor."""

from textwrap import dedent

from kconsole.language.knowledge import Knowledge
from kconsole.model.field_guide import DocumentType, NameQuery
from kconsole.providers.kubernetes.browse.guide import fields
from kconsole.providers.kubernetes.objects.gvk import CONFIG_MAP_API, APIResource
from kconsole.providers.kubernetes.objects.schema import Schema

CURSOR = "▏"
HEAD = "apiVersion: pottery.test/v1\nkind: Kiln\nmetadata: {name: first, namespace: shop}\n"
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def record(*required, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


def list_of(item):
    return {"type": "array", "items": item}


def map_of(value):
    return {"type": "object", "additionalProperties": value}


FIXED = {"x-kubernetes-validations": [{"rule": "self == oldSelf"}]}
AMOUNTS = map_of({"x-kubernetes-int-or-string": True})
COMMON = {"apiVersion": TEXT, "kind": TEXT}
COMMON["metadata"] = record(name=TEXT, namespace=TEXT, labels=map_of(TEXT))
KILN = record(
    **COMMON,
    spec=record(
        "heat",
        fuel={**TEXT, **FIXED, "enum": ["Gas", "Wood", "no"], "description": "What it burns."},
        heat={**NUMBER, "description": "In degrees."},
        isLit={"type": "boolean", "default": False},
        cooling=record(hours={**NUMBER, "default": 12}, fan={**TEXT, "default": "slow"})
        | {"default": {}},
        notes={**map_of(TEXT), "description": "Anything worth noting."},
        glazes=list_of(TEXT),
        resources=record(limits=AMOUNTS, requests=AMOUNTS),
        shelves=list_of(
            record(
                "pots",
                "name",
                name=TEXT,
                pots=NUMBER,
                defaultMode=NUMBER,
                secretKeyRef=record("name", "key", name=TEXT, key=TEXT),
            )
        ),
    ),
)
KILN_API = APIResource("pottery.test", "v1", "Kiln", "kilns", namespaced=True)
CONFIG_MAP = record(**COMMON, data=map_of(TEXT), binaryData=map_of(TEXT))


def knowledge():
    known = Knowledge()
    for api, node in ((KILN_API, KILN), (CONFIG_MAP_API, CONFIG_MAP)):
        for subject in (DocumentType("", api.api_version, api.kind), DocumentType(api.state_type)):
            known.roots[subject] = fields.of_kind(api, Schema(node), is_sls=bool(subject.type))
    known.roots[DocumentType()] = fields.of_any_manifest([KILN_API, CONFIG_MAP_API])
    known.names[NameQuery("k8s", "", "Secret", "shop")] = {"login": "", "tls": ""}
    known.names[NameQuery("k8s", "", "Secret", "shop", "login")] = {"password": "", "007": ""}
    return known


def split(text):
    """Return the lines of a text, and the selection that its one or two cursors mark."""
    lines, marks = dedent(text).split("\n"), []
    for row, line in enumerate(lines):
        while CURSOR in line:
            marks.append((row, line.index(CURSOR)))
            line = lines[row] = line.replace(CURSOR, "", 1)
    return lines, (marks[0], marks[-1]) if marks else None


def after(lines, edit):
    """Return the text after an edit, with its cursor marked."""
    row, column = edit.selection[1] if edit.selection else (0, 0)
    marked = edit if edit.selection else edit._replace(text=edit.text + CURSOR)
    lines = marked.applied_to(lines)
    if edit.selection:
        lines[row] = lines[row][:column] + CURSOR + lines[row][column:]
    return "\n".join(lines)


async def write_a_deployment(ui, *, secret, key, config_map):
    """From a list, write a probe, limits, a Secret's key and a volume. Return all that was typed.

    The keywords give the first letters of the names to pick.
    """
    out, new = "shift+tab", "enter"
    keys = (
        *("n", "ctrl+g", "'ima'", "enter"),
        *(new, "'rea'", "tab", "tab", "'80'", "tab", "'/ready'"),
        *(new, out, out, "'res'", "tab", "'l'", "tab", "'m'", "tab", "'256Mi'"),
        *(new, out, out, "'e'", "tab", "'PASSWORD'", new, "'vf'", "tab", "tab"),
        *(*secret, "tab", *key, "tab"),
        *(new, out, out, out, "'v'", "tab", "'conf'", "tab", "'/etc/app'"),
        *(new, out, out, "'v'", "tab", "'conf'", new, "'c'", "tab", *config_map, "tab"),
    )
    await ui.keys(*keys)
    return [each.strip("'") for each in keys if each.startswith("'")]
