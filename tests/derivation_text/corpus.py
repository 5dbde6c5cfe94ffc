"""The cases of the snapshot tests: the stored records, and the specs in corpus.yaml."""

from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import jinja2
import yaml

import tailcert
from tests.derivation_text import printed

SPECS = yaml.safe_load(Path(__file__).with_name("corpus.yaml").read_text("utf-8"))
RECORD_NAMES = sorted(path.stem for path in printed.RECORD_DIRECTORY.glob("*.json"))
RESULT_PATHS = {f"result-{path.stem}": path for path in sorted(printed.RECORD_DIRECTORY.parent.glob("results/*.json"))}
CASE_NAMES = [*RECORD_NAMES, *RESULT_PATHS, *SPECS]


class RenderedCase(NamedTuple):
    first_page: str
    derivation: str
    template_names: frozenset[str]


def build_certificate(case_name):
    if case_name in RECORD_NAMES:
        return printed.load_record(case_name)
    if case_name in RESULT_PATHS:
        data_path = RESULT_PATHS[case_name].with_suffix(".csv")
        return tailcert.verify(RESULT_PATHS[case_name], data=data_path if data_path.exists() else None).certificate
    spec = {"title": case_name, **SPECS[case_name]}
    data = spec.pop("data", None)
    plan = printed.solve_spec(yaml.safe_dump(spec))
    return plan if data is None else tailcert.evaluate(plan, data, in_order=True)


@cache
def render_case(case_name):
    """Return the text of the case `case_name`, and the names of the templates that Jinja loaded for it."""
    certificate = build_certificate(case_name)
    get_template = jinja2.Environment.get_template
    with mock.patch.object(jinja2.Environment, "get_template", autospec=True, side_effect=get_template) as spy:
        page = printed.render_html(certificate)
    template_names = frozenset(call.args[1] for call in spy.call_args_list)
    return RenderedCase(printed.extract_first_page(page), printed.extract_derivation(page), template_names)
