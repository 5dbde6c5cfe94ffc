import random
from fractions import Fraction as F

import pytest
import yaml

from tailcert.errors import Problem, Refusal
from tailcert.expressions.tree import Formula, Number
from tailcert.resources import get_resource_directory
from tailcert.spec.canonical_form import canonicalize_spec
from tailcert.spec.distribution import TableDistribution
from tailcert.spec.load import parse_spec, read_spec
from tests.spec.helpers import collect_problems, load_spec

SUM_SPEC = "increments:\n  range: [-1, 1]\nhorizon: 10\n"


@pytest.fixture(params=["libyaml", "pure-python"])
def yaml_backend(request, monkeypatch):
    if request.param == "pure-python":
        monkeypatch.delattr(yaml, "CBaseLoader", raising=False)


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("horizon: 1e3", "horizon", 1000),
        ("horizon: 010", "horizon", 10),
        ("horizon: Unlimited", "horizon", "unlimited"),
        ("horizon: .inf", "horizon", "unlimited"),
        ("parameters: {n: 2 * m, m: 5}\nhorizon: n", "horizon", 10),
        ("delta: '5%'", "delta", F(1, 20)),
        ("delta:\t0.05\u00a0", "delta", F(1, 20)),
        ("title: a\t b\t# comment", "title", "a\t b"),
        ("title: a\t\n  b", "title", "a b"),
        ("looks: [1,\t2]\t", "looks", (1, 2)),
        ("delta: 1e-300", "delta", F(1, 10**300)),
        ("parameters: ~", "parameters", {}),
        ("delta: null", "delta", None),
        ("sampling: Without replacement", "sampling", "without-replacement"),
        ("sampling: i.i.d.", "sampling", "iid"),
        ("method: Freedman_Closed_Form", "method", "freedman-closed-form"),
        ("looks: [100,200,300]", "looks", (100, 200, 300)),
        ("looks: [10, 20, # 1,000 is too many\n  30]", "looks", (10, 20, 30)),
        ("report_at: 13", "report_at", (13,)),
        ("title: no", "title", "no"),
        ("title: 故障：监测，（一）", "title", "故障：监测，（一）"),
        ("---\ntitle: a\n---\n", "title", "a"),
        ("document: {date: 2027-01-02, reviewed_by: }", "document", {"date": "2027-01-02", "reviewed_by": ""}),
        ("document:\n  exclusions: [a, b]", "document", {"exclusions": "- a\n- b"}),
    ],
)
@pytest.mark.usefixtures("yaml_backend")
def test_parse_spec_normalizes_values(text, key, value):
    assert getattr(load_spec(text), key) == value


@pytest.mark.usefixtures("yaml_backend")
def test_parse_spec_reads_variables():
    variables = load_spec(
        """
variables:
  on: &gate {values: [1, 0, 1.0], predictable: Yes}
  y: {<<: *gate, predictable: off, labels: {no: 0, 010: 1}}
  Z: {range: [−inf, +.Inf], distribution: {1: 1/4, -1/3: 75%}}
"""
    ).variables
    assert (variables["on"].values, variables["on"].predictable) == ((0, 1), True)
    assert (variables["y"].values, variables["y"].predictable) == ((0, 1), False)
    assert variables["y"].labels == {"no": 0, "010": 1}
    assert variables["Z"].range == (None, None)
    assert variables["Z"].distribution == TableDistribution(
        ((F(-1, 3), Formula("75%", Number(F(3, 4)))), (1, Formula("1/4", Number(F(1, 4)))))
    )


def test_parse_spec_accepts_long_lists():
    sizes = ", ".join(f"1/{n}" for n in range(1, 10_001))
    assert load_spec(f"function:\n  sensitivity: [{sizes}]").function.sensitivity[-1] == F(1, 10_000)
    blocks = "".join(f"  - steps: 1\n    range: [-{n}, {n}]\n" for n in range(5000))
    assert load_spec(f"increments:\n{blocks}").increments[-1].range == (-4999, 4999)


@pytest.mark.parametrize(
    ("text", "code", "line", "column", "fragment"),
    [
        ("", "invalid", 1, 1, "empty"),
        ("# nothing\n", "invalid", 1, 1, "empty"),
        ("id,X\n1,0\n", "invalid", 1, 1, "not a spec"),
        (SUM_SPEC + "horizon: 20", "syntax", 4, 1, "also on line 3"),
        (SUM_SPEC + "---\ndelta: 0.1", "syntax", 4, 1, "one spec"),
        ("increments:\n  range: [-1, 1\nhorizon: 10", "syntax", 2, 10, "Close this bracket"),
        ('title: "open\nhorizon: 10', "syntax", 1, 8, "Close this quote"),
        ("title: Audit: 2027", "syntax", 1, 13, "quotes"),
        ("title: !!python/name:os.system x", "syntax", 1, 8, "tag"),
        ("title: *bold", "syntax", 1, 8, "quotes"),
        ("```yaml\n" + SUM_SPEC, "syntax", 1, 1, "code fence"),
        ("[a]: 1", "syntax", 1, 1, "key"),
        ("increments:\n\trange: [0, 1]", "syntax", 2, 1, "tabs"),
        ("increments:\n\u3000range: [0, 1]", "syntax", 2, 1, "U+3000"),
        ("increments:\n\u00a0\u00a0range: [0, 1]", "syntax", 2, 1, "U+00A0"),
        (SUM_SPEC + "delta:\u00a00.05", "syntax", 4, 7, "U+00A0"),
        (SUM_SPEC + "delta：0.05", "syntax", 4, 6, "full-width"),
        (SUM_SPEC + "delta:0.05", "syntax", 4, 6, "no space"),
        ("title：监测\n" + SUM_SPEC, "syntax", 1, 6, "full-width"),
        ("increments:\n  range：[0, 1]", "syntax", 2, 8, "full-width"),
        ("increments:\n  range: [0，1]", "syntax", 2, 12, "full-width"),
        ("increments:\n  range: 【0, 1】", "syntax", 2, 10, "full-width"),
        ("delta: ５％", "syntax", 1, 8, "full-width"),
        ("side: “upper”", "syntax", 1, 7, "typographic"),
        ("claim: {below:0.05}", "syntax", 1, 14, "no space"),
        ("variables: {X: {distribution: {0:0.5,1:0.5}}}", "syntax", 1, 33, "no space"),
        ("parameters: {e: max(1,2)}", "syntax", 1, 17, "quotes"),
        ("variables: {I: {rule: Y[k-1]}}", "syntax", 1, 16, "quotes"),
        ("title: a\x00b", "syntax", 1, 9, "U+0000"),
        ("delta: 0.1\ntitle: \ud800", "syntax", 2, 8, "U+D800"),
        ('title: "\\ud800"', "syntax", 1, 8, ""),
        ('title: "\\UFFFFFFFF"', "syntax", 1, 8, "YAML"),
        ('title: "\\e[2J"', "syntax", 1, 8, "U+001B"),
        ("title: \u202eabc", "syntax", 1, 8, "U+202E"),
        ("delta: 0,05", "invalid", 1, 8, "0.05"),
        ("horizon: 1,000", "invalid", 1, 10, "1000 (thousands) or 1.000"),
        ("horizon: 1.000", "invalid", 1, 10, "1000"),
        ("claim: {below: 0,05}", "invalid", 1, 16, "0.05"),
        ("looks: [1,000]", "invalid", 1, 9, "1000"),
        ("variables:\n  X:\n    values: [0,5, 1]", "invalid", 3, 14, "0.5"),
        ("variables:\n  X:\n    distribution: bernoulli(0,5)", "invalid", 3, 29, "0.5"),
        ("variables:\n  X:\n    distribution: bernouli(0.5)", "invalid", 3, 19, "`bernoulli`"),
        ("variables:\n  X:\n    distribution: {1: 0.5, 1.0: 0.5}", "invalid", 3, 33, "twice"),
        ("variables:\n  X: bernoulli(0.5)", "invalid", 2, 6, "distribution"),
        ("variables:\n  k: {range: [0, 1]}", "invalid", 2, 3, "another name"),
        ("variables:\n  book value: {range: [0, 1]}", "invalid", 2, 3, "`column`"),
        ("variables:\n  X: {range: [0, 1]}\ndelta: X", "invalid", 3, 8, "a constant"),
        ("variables:\n  X: {range: [0, 1]}\nmean: 'X + Z'", "invalid", 3, 12, "`Z`"),
        ("variables:\n  X: {variance: -1}", "invalid", 2, 17, "negative"),
        ("variables: {p: {}}\nparameters: {p: 1}", "invalid", 1, 16, "both"),
        ("parameters:\n  a: b\n  b: a + 1", "invalid", 2, 6, "a → b → a"),
        ("parameters:\n  a: 1/0\n  b: a\ndelta: b", "invalid", 2, 7, "division by zero"),
        ("increments:\n  range: [1, -1]", "invalid", 2, 10, "low end first"),
        ("increments:\n  range: [inf, inf]", "invalid", 2, 10, "low end first"),
        ("increments:\n  range: [0,1,5]", "invalid", 2, 10, "two endpoints"),
        ("increments:\n  - steps: 1\n  - steps: 0.5", "invalid", 3, 12, "integer"),
        ("increments: []", "invalid", 1, 13, "mapping"),
        ("increments:\n  rnge: [0, 1]", "invalid", 2, 3, "`range`"),
        ("increments:\n  horizon: 5", "invalid", 2, 3, "top level"),
        ("sensitivity: 1", "invalid", 1, 1, "`function`"),
        ("function: {}", "invalid", 1, 1, "`sensitivity` is missing"),
        ("Delta: 0.05", "invalid", 1, 1, "`delta`"),
        ("alpha: 0.05", "invalid", 1, 1, "`delta`"),
        ("delta:", "invalid", 1, 1, "no value"),
        ("confidence: 95", "invalid", 1, 13, "95%"),
        ("horizon: true", "invalid", 1, 10, "not a count"),
        ("horizon: unlimted", "invalid", 1, 10, "`unlimited`"),
        ("side: uper", "invalid", 1, 7, "`upper`"),
        ("looks: [20, 10]", "invalid", 1, 13, "increasing"),
        ("claim: {below: 1, above: 0}", "invalid", 1, 8, "exactly one"),
        ("hypotheses:\n  linear: {radius: 1}", "invalid", 2, 11, "`margin`"),
        ("groups: {column: g, values: [a, a]}", "invalid", 1, 29, "more than once"),
        ("groups: {column: g, values: [a, b], populations: {a: 5}}", "invalid", 1, 50, "`b`"),
        ("novelty: 1\nformat: 2", "invalid", 2, 9, "Upgrade"),
        ("horizon: 9^9^9^9", "limit", 1, 13, "too large"),
        ("horizon: 1e16", "limit", 1, 10, "1e15"),
        ("delta: 1e-400", "limit", 1, 8, "exponent"),
        ("threshold: 1e200", "limit", 1, 12, "1e100"),
        ("title: " + "[" * 100 + "]" * 100, "limit", 1, 28, "nested"),
        ("title: " + "x" * 30_000, "limit", 1, 8, "20,000"),
        ("#" * 1_000_001, "limit", None, None, "1,000,000"),
    ],
    ids=lambda value: ascii(value)[:30],
)
@pytest.mark.usefixtures("yaml_backend")
def test_invalid_input_reports_one_problem_with_position(text, code, line, column, fragment):
    (problem,) = collect_problems(text)
    assert (problem.code, problem.file, problem.line, problem.column) == (code, "plan.yaml", line, column)
    assert problem.remedy
    assert fragment in problem.message + problem.remedy
    str(problem).encode()


@pytest.mark.usefixtures("yaml_backend")
def test_exponential_alias_expansion_exceeds_limit():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    assert [problem.code for problem in collect_problems("\n".join(["a0: &a0 x", *levels]))] == ["limit"]


@pytest.mark.parametrize("opening", ["[", "{", "{a: ", "[\n ", "\n" + "- " * 2000])
@pytest.mark.usefixtures("yaml_backend")
def test_deep_nesting_exceeds_limit(opening):
    (problem,) = collect_problems("title: " + (opening * 9000)[:90_000])
    # Without libyaml, the second `{` is reported first, as a key that is not a scalar.
    assert problem.code == ("syntax" if opening == "{" and not hasattr(yaml, "CBaseLoader") else "limit")


@pytest.mark.usefixtures("yaml_backend")
def test_recursive_alias_is_rejected():
    assert [problem.code for problem in collect_problems("a: &a [*a]")] == ["syntax"]


def test_all_problems_are_reported_in_source_order():
    problems = collect_problems("side: up\ndelta: 2\nhorizon: 5\nhorizon: 5\nmean: (\ncolour: red\n")
    assert [problem.line for problem in problems] == [1, 2, 4, 5, 6]
    assert problems[1].source_line == "delta: 2"


def test_problem_count_is_limited():
    assert len(collect_problems("".join(f"key{n}: 1\n" for n in range(5000)))) == 50


@pytest.mark.parametrize(
    ("key", "position"),
    [
        (("horizon",), (3, 10)),
        (("increments", 0, "range", 1), (2, 15)),
        (("increments", "range"), (2, 10)),
        (("increments", 0, "variance"), (1, 1)),
        (("delta",), (None, None)),
    ],
)
def test_locate_finds_position_of_key(key, position):
    (problem,) = parse_spec(SUM_SPEC, "plan").locate(Refusal(Problem("drift", "", key=key))).problems
    assert (problem.file, problem.line, problem.column) == ("plan", *position)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_read_spec_normalizes_encoding_and_line_endings(tmp_path, encoding, line_end):
    text = "title: 故障监测\n" + SUM_SPEC
    (tmp_path / "plan.yaml").write_bytes(text.replace("\n", line_end).encode(encoding))
    source = read_spec(tmp_path / "plan.yaml")
    assert (source.text, source.name, source.title) == (text, "plan", "故障监测")


def test_read_spec_rejects_unreadable_files(tmp_path):
    (tmp_path / "gbk.yaml").write_bytes((SUM_SPEC + "title: 故障监测").encode("gbk"))
    with pytest.raises(Refusal, match=r"(?s)gbk\.yaml:4: .*Save the file as UTF-8"):
        read_spec(tmp_path / "gbk.yaml")
    for path in (tmp_path / "absent.yaml", tmp_path):
        with pytest.raises(Refusal, match="cannot be read"):
            read_spec(path)


@pytest.mark.usefixtures("yaml_backend")
def test_mutated_specs_are_parsed_or_refused():
    rng = random.Random(4)
    examples = [path.read_text("utf-8") for path in sorted(get_resource_directory("specs").glob("*.yaml"))]
    fragments = [
        *":-[]{},#&*!|>'\"%?\n\t 0k(：\u3000\\",
        "\n  ",
        ": ",
        "&a ",
        "*a",
        "<<: ",
        "null",
        "[]",
        "{}",
        "1e999",
        "---\n",
    ]
    parsed_count = 0
    for _ in range(1000):
        text = rng.choice(examples)
        for _ in range(rng.randrange(1, 4)):
            start = rng.choice([rng.randrange(len(text)), text.find(": ", rng.randrange(len(text))) + 2])
            end = rng.choice([start, start + 1, max(start, text.find("\n", start))])
            text = text[:start] + rng.choice(fragments) + text[end:]
        try:
            canonicalize_spec(parse_spec(text).spec)
            parsed_count += 1
        except Refusal as refusal:
            assert refusal.problems
            assert all(problem.remedy and problem.line for problem in refusal.problems), text
    assert 30 < parsed_count < 970
