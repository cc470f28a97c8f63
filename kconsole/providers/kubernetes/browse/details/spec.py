"""Shows what an object asks for, where its kind has no description that says it all."""

from kconsole.model.body import without
from kconsole.model.resource import Fact, Section
from kconsole.model.text import pluralize
from kconsole.providers.kubernetes.browse.details.facts import DescribedObject, section
from kconsole.providers.kubernetes.objects.fields import template_path
from kconsole.yamlio.writer import dump_yaml

_MAX_LINES = 200
_MAX_WIDTH = 300
_SHOWN_ELSEWHERE = ("apiVersion", "kind", "metadata", "status")


def spec_section(subject: DescribedObject) -> Section:
    """Write the spec as YAML; for a kind that has none, such as a StorageClass, its own fields."""
    body = subject.body
    if template := template_path(body):
        body = without(body, (*template, "spec"), tidy=True)  # It has sections of its own.
    content = {key: value for key, value in body.items() if key not in _SHOWN_ELSEWHERE}
    if content.keys() == {"spec"}:
        content = content["spec"]
    lines = dump_yaml(content).splitlines() if content else []
    if (more := len(lines) - _MAX_LINES) > 0:
        lines[_MAX_LINES:] = [f"… and {pluralize(more, 'more line')}, in its YAML"]
    cut = (text if len(text) <= _MAX_WIDTH else f"{text[:_MAX_WIDTH]}…" for text in lines)
    return section("Spec", (Fact((text,)) for text in cut))
