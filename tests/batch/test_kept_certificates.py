import json
import subprocess
import sys
from pathlib import Path

import pytest

from tailcert import api
from tailcert.cli.main import main
from tests.examples import CONTROL_TEST, build_sum_spec, run_json

INVALID_SPEC = "broken: ["
ALL_FORMATS = ("html", "pdf", "json", "md", "tex")


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def render_text(text, formats=("json",), **options):
    Path("a.yaml").write_text(text, "utf-8")
    return api.render("a.yaml", "out", formats=formats, **options)[0]


def read_output_files():
    return {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")}


def read_stored_digests():
    return sorted(json.loads(content)["digest"] for content in read_output_files().values())


def delete_manifest():
    Path("out/.tailcert-manifest").unlink()


@pytest.mark.parametrize("without_manifest", [False, True])
@pytest.mark.parametrize("fails_first", [False, True])
def test_replaced_plan_is_kept_in_every_format(without_manifest, fails_first):
    old_digest = render_text(CONTROL_TEST, ALL_FORMATS).digest
    original = read_output_files()
    if fails_first:
        assert {kept.reason for kept in render_text(INVALID_SPEC).kept} == {"stale"}
        assert api.evaluate("out/a.json.stale", n=93, events=0).record.plan_digest == old_digest
    if without_manifest:
        delete_manifest()
    result = render_text(build_sum_spec(10), ALL_FORMATS)
    expected = {f"a.replaced-{old_digest[:8]}.{name}": original[f"a.{name}"] for name in ALL_FORMATS}
    assert {kept.file: read_output_files()[kept.file] for kept in result.kept} == expected
    assert len(read_output_files()) == 2 * len(ALL_FORMATS)
    plan = f"out/a.replaced-{old_digest[:8]}.html"
    assert api.evaluate(plan, n=93, events=0).record.plan_digest == old_digest


def test_command_reports_kept_files(capsys):
    old_digest = render_text(build_sum_spec(10)).digest
    Path("a.yaml").write_text(build_sum_spec(11))
    (certificate,) = run_json(capsys, "render", "a.yaml", "--format", "json")[1]["certificates"]
    file = f"a.replaced-{old_digest[:8]}.json"
    assert certificate["kept"] == [
        {"file": file, "previous_file": "a.json", "digest": old_digest, "reason": "replaced"}
    ]
    Path("a.yaml").write_text(build_sum_spec(12))
    main(["render", "a.yaml", "--format", "json"])
    assert f"a.replaced-{certificate['digest'][:8]}.json" in capsys.readouterr().out


def test_unchanged_digest_keeps_no_copy():
    for text in (build_sum_spec(10), build_sum_spec(10) + "\n# comment\n", INVALID_SPEC, build_sum_spec(10)):
        render_text(text, ("html", "json", "md"))
    assert sorted(read_output_files()) == ["a.html", "a.json", "a.md"]


def test_plan_of_previous_release_is_kept():
    stored = next((Path(__file__).parents[1] / "fixtures/format-1/plans").glob("*.json")).read_bytes()
    Path("out").mkdir()
    Path("out/a.json").write_bytes(stored)
    render_text(json.loads(stored)["spec"])
    assert stored in read_output_files().values()


def test_kept_files_never_overwrite_each_other():
    versions = []
    for index in range(3):
        render_text(build_sum_spec(10) + f"\n# version {index}\n")
        versions.append(Path("out/a.json").read_bytes())
        render_text(build_sum_spec(11))
    assert set(versions) <= set(read_output_files().values())


def test_second_stale_file_does_not_overwrite_first():
    old_digest = render_text(build_sum_spec(10)).digest
    render_text(INVALID_SPEC)
    plan = api.solve(api.parse(build_sum_spec(11)))
    Path("out/a.json").write_bytes(api.export(plan, "json"))
    render_text(INVALID_SPEC)
    assert read_stored_digests() == sorted([old_digest, plan.digest])


@pytest.mark.parametrize("without_manifest", [False, True])
def test_each_edited_version_is_kept_and_can_be_evaluated(without_manifest):
    digest, original = render_text(CONTROL_TEST).digest, Path("out/a.json").read_bytes()
    versions = {original + b"\n", original + b"\n\n"}
    for version in versions:
        Path("out/a.json").write_bytes(version)
        if without_manifest:
            delete_manifest()
        (kept,) = render_text(CONTROL_TEST).kept
        assert api.evaluate(Path("out", kept.file), n=93, events=0).record.plan_digest == digest
    assert set(read_output_files().values()) == versions | {original}


@pytest.mark.parametrize("rename_index", range(5))
def test_interrupt_after_any_rename_loses_no_plan(monkeypatch, rename_index):
    render_text(build_sum_spec(10), ("json", "md"))
    original, replace, rename_indices = read_output_files(), Path.replace, iter(range(100))

    def replace_then_interrupt(source, destination):
        replace(source, destination)
        if next(rename_indices) == rename_index:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_then_interrupt)
        render_text(build_sum_spec(11), ("json", "md"))
    assert render_text(build_sum_spec(12), ("json", "md")).status == "ok"
    assert set(original.values()) <= set(read_output_files().values())


def test_watch_deletes_only_its_own_drafts():
    issued_digest, drafts = render_text(build_sum_spec(10)).digest, set()
    for text in (
        INVALID_SPEC,
        build_sum_spec(10) + "\n# comment\n",
        build_sum_spec(11),
        INVALID_SPEC,
        build_sum_spec(12),
    ):
        render_text(text, drafts=drafts)
    last_digest = render_text(build_sum_spec(13), drafts=drafts).digest
    assert read_stored_digests() == sorted([issued_digest, last_digest])
    other_digest = render_text(build_sum_spec(12)).digest
    render_text(build_sum_spec(13), drafts=drafts)
    assert other_digest in read_stored_digests()


def test_concurrent_processes_lose_no_plan():
    # The child pauses between its check of out/a.json and its write, while this process renders.
    program = """
import time
from pathlib import Path
from tailcert import api

def replace_after_delay(source, destination, replace=Path.replace):
    if destination.name == "a.json":
        print("paused", flush=True)
        time.sleep(2)
    replace(source, destination)

Path.replace = replace_after_delay
print(api.render("a.yaml", "out", formats=["json"])[0].digest)
"""
    digests = [render_text(build_sum_spec(10)).digest]
    Path("a.yaml").write_text(build_sum_spec(11))
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "paused\n"
        digests += [render_text(build_sum_spec(12)).digest, process.stdout.readline().strip()]
    assert len(set(digests)) == 3
    assert read_stored_digests() == sorted(digests)


def test_refused_spec_creates_no_output_directory():
    assert render_text(INVALID_SPEC).status == "failed"
    assert not Path("out").exists()


def test_evaluate_does_not_replace_modified_result(capsys):
    Path("a.yaml").write_text(CONTROL_TEST, "utf-8")
    arguments = ("evaluate", "a.yaml", "--n", "93", "--events", "0", "-o", "out", "--format", "json")
    (first_path,) = run_json(capsys, *arguments)[1]["files"]
    original = Path(first_path).read_bytes()
    Path(first_path).write_bytes(original + b"\n")
    for _ in range(2):
        assert run_json(capsys, *arguments)[1]["files"] == [first_path.replace(".json", "-2.json")]
    assert sorted(read_output_files().values()) == [original, original + b"\n"]
