"""Snapshots of page one and of the derivation, which show every change of wording or of a number.

After an intended change, run `pytest tests/derivation_text --update-snapshots` and review the diff.
"""

import difflib
import math
import re
from pathlib import Path

import pytest

from tests.derivation_text.corpus import CASE_NAMES, render_case
from tests.derivation_text.printed import NUMBER_PATTERN, parse_decimal

SNAPSHOT_DIRECTORY = Path(__file__).with_name("snapshots")
TEMPLATE_DIRECTORY = Path(__file__).parents[2] / "templates"
LOWER_BOUND_TEMPLATES = sorted((TEMPLATE_DIRECTORY / "derivations" / "lower-bounds").iterdir())
SIGNIFICANT_DIGITS = 6
ROUNDED_PATTERN = re.compile(r"≈(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)")


def round_number(match):
    value = parse_decimal(match)
    is_long = "." in (match["mantissa"] or "") and len(value.as_tuple().digits) > SIGNIFICANT_DIGITS
    return f"≈{float(value):.{SIGNIFICANT_DIGITS}g}" if is_long or match["ellipsis"] else match[0]


def normalize_text(text):
    """Return `text` without hashes and versions, and with long decimals rounded and prefixed by ≈."""
    text = re.sub(r"\b[0-9a-f]{32,}\b", "<hash>", text)
    text = re.sub(r"tailcert \d+\.\d+[\w.+]*\w", "tailcert <version>", text)
    return NUMBER_PATTERN.sub(round_number, text)


def split_numbers(text):
    """Return `text` with a placeholder for each number, and a list of (value, is_rounded)."""
    numbers = []

    def replace_number(match):
        rounded = ROUNDED_PATTERN.fullmatch(match[0])
        value = float(rounded[1]) if rounded else parse_decimal(NUMBER_PATTERN.fullmatch(match[0]))
        numbers.append((value, bool(rounded)))
        return "#"

    pattern = re.compile(f"{ROUNDED_PATTERN.pattern}|{NUMBER_PATTERN.pattern}", re.VERBOSE)
    return pattern.sub(replace_number, text), numbers


def matches_snapshot(actual, expected):
    """Return whether the texts are equal, up to one unit in the last digit of a rounded number."""
    (actual_wording, actual_numbers), (expected_wording, expected_numbers) = map(split_numbers, (actual, expected))
    tolerance = 1.1 * 10 ** (1 - SIGNIFICANT_DIGITS)
    return actual_wording == expected_wording and all(
        math.isclose(left, right, rel_tol=tolerance) if left_rounded or right_rounded else left == right
        for (left, left_rounded), (right, right_rounded) in zip(actual_numbers, expected_numbers, strict=True)
    )


@pytest.mark.parametrize("case_name", CASE_NAMES)
def test_text_matches_snapshot(case_name, request):
    case, path = render_case(case_name), SNAPSHOT_DIRECTORY / f"{case_name}.txt"
    actual = normalize_text(f"# Page one\n{case.first_page}\n# Derivation\n{case.derivation}")
    expected = path.read_text("utf-8") if path.exists() else ""
    if matches_snapshot(actual, expected):
        return
    if not request.config.getoption("--update-snapshots"):
        diff = difflib.unified_diff(expected.splitlines(True), actual.splitlines(True), path.name, "actual", n=0)
        pytest.fail(f"{''.join(diff)}\nIf this is intended, run pytest with --update-snapshots.", pytrace=False)
    path.write_text(actual, "utf-8", newline="\n")


def test_every_snapshot_has_one_case(request):
    assert len(set(CASE_NAMES)) == len(CASE_NAMES)
    orphan_paths = [path for path in SNAPSHOT_DIRECTORY.glob("*.txt") if path.stem not in CASE_NAMES]
    while orphan_paths and request.config.getoption("--update-snapshots"):
        orphan_paths.pop().unlink()
    assert orphan_paths == []


def test_corpus_renders_every_derivation_template():
    paths = (TEMPLATE_DIRECTORY / "derivations").rglob("*.j2")
    template_names = {path.relative_to(TEMPLATE_DIRECTORY).as_posix() for path in paths}
    assert template_names
    missing = template_names.difference(*(render_case(name).template_names for name in CASE_NAMES))
    assert not missing, f"add a case to corpus.yaml for each of {sorted(missing)}"


@pytest.mark.parametrize("path", LOWER_BOUND_TEMPLATES, ids=lambda path: path.name)
def test_corpus_renders_every_branch_of_lower_bound_template(path):
    """Each literal of the template must be printed, so updating the snapshots cannot hide a lost branch."""
    source = re.sub(r"\{#.*?#\}", "", path.read_text("utf-8"), flags=re.DOTALL)
    fragments = re.split(r"\{%.*?%\}|\{\{.*?\}\}|\$\$.*?\$\$|\$.*?\$|<[^>]*>", source, flags=re.DOTALL)
    literals = {" ".join(fragment.split()).strip(" .,;:()") for fragment in fragments}
    template_name = path.relative_to(TEMPLATE_DIRECTORY).as_posix()
    cases = [case for case in map(render_case, CASE_NAMES) if template_name in case.template_names]
    text = " ".join(" ".join(case.derivation for case in cases).split())
    missing = sorted(literal for literal in literals if literal not in text)
    assert not missing, f"no case in corpus.yaml prints {missing}"


@pytest.mark.parametrize(
    ("actual", "expected", "is_match"),
    [
        ("x = 1.234564999…", "x = 1.234565001", True),
        ("at most 0.04999999991.", "at most 0.05.", True),
        (f"Digest {'a1' * 32}, tailcert 1.0.0.", f"Digest {'b2' * 32}, tailcert 2.1.0+abc.", True),
        ("x = 1.234564999", "x = 1.234664999", False),
        ("n = 1 000 000", "n = 1 000 001", False),
        ("x = −2.123456789", "x = 2.123456789", False),
        ("1.2345678 × 10^(−9)", "1.2345678 × 10^(−8)", False),
        ("at most 2", "at least 2", False),
    ],
)
def test_comparison_ignores_only_hashes_versions_and_last_digits(actual, expected, is_match):
    assert matches_snapshot(normalize_text(actual), normalize_text(expected)) == is_match
