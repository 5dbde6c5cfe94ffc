import pytest

from tailcert.errors import Refusal
from tailcert.spec.load import parse_spec


def load_spec(text):
    return parse_spec(text).spec


def collect_problems(text):
    with pytest.raises(Refusal) as caught:
        parse_spec(text, "plan", "plan.yaml")
    return caught.value.problems
