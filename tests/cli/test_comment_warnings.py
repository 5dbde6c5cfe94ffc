import json

import pytest

from tailcert import api
from tailcert.cli.main import main

SPEC = "title: Control #7 approvals\nincrements: {range: [-1, 1]}\nhorizon: 5\ndelta: 0.05\n"


@pytest.mark.parametrize(
    ("text", "expected_count"),
    [
        ("title: Control #7 approvals", 1),
        ("title: Control # 7 approvals", 1),
        ("title: #7 approvals", 1),
        ("description: See\n  ticket #AB-1", 1),
        ("document:\n  purpose: 控制 #7", 1),
        ("variables:\n  x:\n    column: Invoice #", 1),
        ("title: Control # the name", 0),
        ("title: Control    # 7 of them", 0),
        ("title: 'Control' #7", 0),
        ("title: Control#7", 0),
        ("description: |\n  Control #7", 0),
        ("delta: 0.05 #5%", 0),
    ],
)
def test_parse_warns_only_of_truncated_text(text, expected_count):
    assert len(api.parse(text + "\n").warnings) == expected_count


def test_starters_have_no_warnings():
    assert [warning for text in api.starters().values() for warning in api.parse(text).warnings] == []


def test_commands_report_warning(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.yaml").write_text(SPEC)
    # The second `render` finds its output up to date.
    for command in (["check"], ["solve"], ["render", "--format", "json"]):
        assert main([*command, "a.yaml"]) == 0
        assert "a.yaml:1:16: warning" in capsys.readouterr().err
        assert main([*command, "a.yaml", "--json"]) == 0
        (warning,) = json.loads(capsys.readouterr().out)["warnings"]
        assert (warning["line"], warning["column"]) == (1, 16)
