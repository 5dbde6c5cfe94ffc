import json
import shutil
from pathlib import Path

import pytest

from tailcert import Refusal, api
from tailcert.resources import get_resource_directory
from tests.rendering.helpers import ParsedPage

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
SPEC = {"variables": {"x": {"range": [0, 1]}}, "mean": "x", "sampling": "iid", "delta": 0.05, "horizon": 20}


@pytest.mark.parametrize(
    ("name", "file_format"),
    [
        ("plans/safety-monitoring.html", "html"),
        ("results/monetary-unit-sample.pdf", "pdf"),
        ("results/two-arms.json", "html"),
    ],
)
def test_render_preserves_format_1_digest(name, file_format, tmp_path):
    path = FIXTURES / name
    (result,) = api.render(path, tmp_path, formats=[file_format])
    data = path.with_suffix(".csv") if name.startswith("results") else None
    verification = api.verify(tmp_path / result.files[file_format], data=data)
    assert verification.verified
    assert verification.certificate.digest == json.loads(path.with_suffix(".json").read_text("utf-8"))["digest"]


def test_result_rendered_without_data_verifies_with_data(tmp_path):
    (tmp_path / "data.csv").write_text("x\n" + "0.25\n0.5\n0.1\n0.7\n" * 5)
    original = api.evaluate(SPEC, tmp_path / "data.csv")
    (tmp_path / "old.json").write_bytes(api.export(original, "json"))
    (result,) = api.render(tmp_path / "old.json", tmp_path / "out", formats=["html"])
    assert result.digest == original.digest
    assert api.verify(tmp_path / "out" / "old.html", data=tmp_path / "data.csv").verified


def test_render_never_replaces_input(tmp_path):
    signed_path = FIXTURES / "plans" / "control-test.signed.pdf"
    path = Path(shutil.copy(signed_path, tmp_path / "old.pdf"))
    for _ in range(2):
        (result,) = api.render(path, tmp_path, formats=["pdf", "json"])
        assert result.files == {"pdf": "old-2.pdf", "json": "old-2.json"}
        assert len(result.warnings) == 1
    (tmp_path / "old.yaml").write_text(json.dumps(SPEC))
    with pytest.raises(Refusal):
        api.render([path, tmp_path / "old.yaml"], tmp_path)
    assert path.read_bytes() == signed_path.read_bytes()


def test_render_refuses_altered_certificate(tmp_path):
    record = json.loads((FIXTURES / "plans" / "control-test.json").read_text("utf-8"))
    record["guarantee"]["horizon"] -= 1
    (tmp_path / "old.json").write_text(json.dumps(record))
    (result,) = api.render(tmp_path / "old.json", tmp_path / "out")
    assert (result.status, result.files) == ("failed", {})
    assert not (tmp_path / "out").exists()


def test_json_spec_is_solved(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(SPEC))
    (result,) = api.render(tmp_path / "spec.json", tmp_path / "out", formats=["json"])
    assert result.status == "ok"


def test_index_tabulates_only_specs_of_directory(tmp_path):
    (tmp_path / "specs").mkdir()
    shutil.copy(FIXTURES / "plans" / "value.json", tmp_path / "specs")
    shutil.copy(get_resource_directory("specs") / "control-test.yaml", tmp_path / "specs")
    api.render(tmp_path / "specs", tmp_path / "out", formats=["json"])
    (entry,) = json.loads((tmp_path / "out" / "index.json").read_text("utf-8"))["certificates"]
    assert list(entry) == ["spec", "status", "title", "statement", "method", "digest", "files", "errors"]
    page = (tmp_path / "out" / "index.html").read_text("utf-8")
    assert len(ParsedPage(page).find_all("tr")) == 2
    assert "<td>n = 93</td>" in page
    assert ">0.05</td>" in page
