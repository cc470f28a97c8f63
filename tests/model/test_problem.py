"""Which problems belong to one namespace."""

import pytest

from kconsole.display.problems import count_by_kind
from kconsole.model.problem import Affected, Problem, ProblemReport, Severity
from kconsole.model.state import Address


@pytest.mark.parametrize(
    ("kind", "scope", "breaks_in", "stated", "shown_in"),
    [
        ("Pod", "shop", [], None, ["shop"]),
        ("Namespace", "", [], None, ["shop"]),
        ("Node", "", [], None, []),
        ("Node", "", ["prod"], None, ["prod"]),
        # In AWS, the scope `prod` is an EKS cluster.
        ("Addon", "prod", [], ("",), ["shop", "prod"]),
        ("Role", "", ["prod"], ("shop",), ["shop"]),
        ("Role", "", ["prod"], (), []),
    ],
)
def test_a_namespace_has_the_problems_that_may_touch_it(kind, scope, breaks_in, stated, shown_in):
    subject = Address("", "", kind, scope, "shop")
    affects = tuple(Affected(Address("", "", "Other", each, "a"), "", 1) for each in breaks_in)
    problem = Problem(Severity.ERROR, "Failed", "", subject, affects, stated_namespaces=stated)
    reports = {name: ProblemReport([problem]).within(name) for name in ("shop", "prod")}
    assert [name for name, report in reports.items() if report.problems] == shown_in
    assert all(("", kind) in count_by_kind(reports[name], name) for name in shown_in)
