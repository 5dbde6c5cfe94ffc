import pytest

from tailcert.resources import get_resource_directory
from tailcert.spec.load import read_spec
from tailcert.validation.validate import validate_spec


@pytest.mark.parametrize("path", sorted(get_resource_directory("specs").glob("*.yaml")), ids=lambda path: path.stem)
def test_example_spec_has_header_and_validates(path):
    source = read_spec(path)
    summary, title_line = source.text.splitlines()[:2]
    assert summary.startswith("# ")
    assert summary.endswith(".")
    assert title_line.startswith("title: ")
    assert validate_spec(source.spec).assumptions
