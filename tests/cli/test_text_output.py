"""The terminal and the Markdown use the terms and the number style of page one."""

import re

import pytest

from tailcert import api
from tailcert.cli.text_output import format_plan, format_result

GROUPED_SPEC = """\
variables: {x: {values: [0, 1]}}
mean: x
sampling: iid
delta: 0.05
side: upper
horizon: 20
groups: {column: site, values: ["a|*", b]}
"""


@pytest.fixture(scope="module")
def grouped_result():
    data = {"x": [0] * 40, "site": ["a|*", "b"] * 20}
    return api.evaluate(api.parse(GROUPED_SPEC), data, reviewed_by="Audit manager")


def test_candidates_have_display_names_and_four_digits_rounded_up():
    text = format_plan(api.solve(api.parse("increments: {range: [-1, 1]}\nhorizon: 100\ndelta: 0.05\nside: upper")))
    # sqrt(200 ln 20) = 24.4775
    assert re.search(r"^ +hoeffding +24\.48 +.*Hoeffding", text, re.MULTILINE)
    assert "Lower bound for any method" in text


def test_bound_on_solved_horizon_is_upper_bound():
    text = format_plan(api.solve(api.parse("increments: {range: [-1, 1]}\nthreshold: 20\ndelta: 0.05\nside: upper")))
    assert "Upper bound for any method" in text


def test_result_has_headline_groups_and_sign_off(grouped_result):
    text = format_result(grouped_result)
    assert text.splitlines()[0] == grouped_result.statement.headline
    # 1 - 0.025^(1/20) = 0.168433
    assert re.search(r"^ +a\|\* +20 .* 0\.1685$", text, re.MULTILINE)
    assert "Reviewed by: Audit manager" in text


def test_markdown_group_table_escapes_group_names(grouped_result):
    assert re.search(r"^\| a\\\|\\\* \| 20 \|.* 0\.1685 \|$", api.export(grouped_result, "md").decode(), re.MULTILINE)
