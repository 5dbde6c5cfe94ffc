"""A wheel must include the templates and starters, since it runs without a checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_wheel_renders_starter_outside_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")

    def run_python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        process = subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True)
        assert process.returncode == 0, process.stderr
        return process.stdout.decode()

    assert run_python("-c", "import tailcert; print(tailcert.__file__)").startswith(str(tmp_path))
    run_python("-m", "tailcert", "new", "control-test")
    (rendered,) = json.loads(run_python("-m", "tailcert", "render", "control-test.yaml", "--json"))["certificates"]
    assert sorted(rendered["files"]) == ["html", "json", "pdf"]
