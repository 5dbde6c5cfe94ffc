import html
import re
from fractions import Fraction

import pytest
from flint import arb
from jinja2 import DictLoader, UndefinedError

from tailcert.numerics.numerals import format_numeral, round_value_down, round_value_up
from tailcert.rendering.environment import create_environment
from tailcert.rendering.glyphs import convert_to_text, extract_characters
from tailcert.rendering.typesetting import FormulaError, build_placeholder, replace_placeholders, typeset_formula


def render_template(source, **values):
    name = "derivations/trial.html.j2"
    return create_environment(DictLoader({name: source})).get_template(name).render(values)


def extract_formulas(source, **values):
    matches = re.findall(r"<tex-\w+>(.*?)</tex", render_template(source, **values))
    return [html.unescape(latex) for latex in matches]


@pytest.mark.parametrize(
    ("source", "value", "expected"),
    [
        ("$e^<<x>>$", 12, "e^{12}"),
        ("$1 - <<x>>$", -3, "1 - {(-3)}"),
        ("$y = <<x>>$", -3, "y = {-3}"),
        ("$<<x>>^2$", Fraction(1, 3), r"{(\tfrac{1}{3})}^2"),
        ("$<<x>>^2$", -2, "{(-2)}^2"),
        ("$1/<<x>>$", 2e-9, r"1/{(2\times10^{-9})}"),
        ("$<<x>>$", Fraction(1, 10**300), "{10^{-300}}"),
        ("$<<x>>$", 1234, "{1234}"),
        ("$<<x>>$", 1234567, r"{1\,234\,567}"),
        ("$<<x|up(3)>>$", Fraction(1001, 3000), "{0.334}"),
        ("$<<x|down(3)>>$", Fraction(2003, 3000), "{0.667}"),
        ("$<<x|number(3)>>$", Fraction(2003, 3000), r"{0.667{\ldots}}"),
        ("$a^{{b}} {% c {# d$", 0, "a^{{b}} {% c {# d"),
    ],
)
def test_numbers_are_parenthesized_and_rounded_in_formulas(source, value, expected):
    assert extract_formulas(source, x=value) == [expected]


def test_balls_are_formatted_by_leading_digits():
    assert format_numeral(arb(2).log()) == "0.6931471805…"
    assert format_numeral(arb(1) / 10) == "0.1"
    assert format_numeral(arb(10) ** -1000000 * 3) == "3e−1,000,000"
    assert round_value_down(arb(1) / 10) < Fraction(1, 10) < round_value_up(arb(1) / 10)


def test_literals_are_typeset_and_values_are_escaped():
    source = r'{{ table(["$\beta_<<j>>$ <b>"], [[text]]) }}'
    assert extract_formulas(source, j=2, text="$x$") == [r"\beta_{2}"]
    page = render_template(source, j=2, text="$x$ <i>")
    assert "&lt;b&gt;" in page
    assert "$x$ &lt;i&gt;" in page


def test_comment_may_contain_quotes_and_dollar_signs():
    assert extract_formulas("{# it's $5 #}Don't pay $x$") == ["x"]


def test_undefined_name_raises():
    with pytest.raises(UndefinedError):
        render_template("$<<absent>>$")


@pytest.mark.parametrize("latex", [r"\foo", "a^b^c", "{a", r"\cancel{a}"])
def test_unsupported_latex_raises(latex):
    with pytest.raises(FormulaError):
        typeset_formula(latex)


def test_packaged_font_and_typesetter_share_glyph_ids():
    formula = typeset_formula(r"\mathbb{E} e^{\lambda 2} \le \sum \left(\frac{1}{3}\right)", True)
    assert extract_characters(formula) == "𝔼𝑒𝜆2≤∑(13)"


def test_only_baseline_formula_converts_to_text():
    assert convert_to_text(typeset_formula(r"n \le 12")) == "𝑛\u00a0≤\u00a012"
    assert [
        convert_to_text(typeset_formula(latex)) for latex in ("n^2", "n_2", r"\bar n", r"\sqrt 2", r"\tfrac12")
    ] == [""] * 5


def test_adjacent_punctuation_is_typeset_with_formula():
    assert (
        replace_placeholders(f"so ({build_placeholder('a<b')}), then", lambda formula: f"[{formula.text}]")
        == "so [(a < b),] then"
    )
