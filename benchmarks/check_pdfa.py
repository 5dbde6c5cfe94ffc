"""Check every kind of certificate against PDF/A-3a with veraPDF.

It renders each example in specs/, the Chinese one included, then results of each kind, Letter paper and a
house style. It needs the `cjk` extra, and `verapdf` on PATH:

    micromamba create -n verapdf -c conda-forge verapdf openjdk
    micromamba run -n verapdf "$(which python)" benchmarks/check_pdfa.py [DIRECTORY]

The PDFs stay in DIRECTORY if one is given. The exit status is 0 only if every file passes.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tailcert import api
from tailcert.certificate.issue import Certificate
from tailcert.resources import get_resource_directory

SPECS = get_resource_directory("specs")
LOGO = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40"><circle cx="20" cy="20" r="18"/></svg>'


def generate_results() -> Iterator[tuple[str, Certificate]]:
    rng = np.random.default_rng(0)
    faults = {"Y": rng.binomial(1, 0.03, 1200), "I": np.ones(1200)}
    yield "counts", api.evaluate(SPECS / "control-test.yaml", n=93, events=1)
    yield "crossing", api.evaluate(SPECS / "rare-fault-monitor.yaml", faults)
    loss_spec = "variables: {loss: {range: [0, 1]}}\nmean: loss\nsampling: iid\ndelta: 0.05\n"
    data = {"loss": rng.beta(2, 9, 400), "site": ["north", "南"] * 200}
    for name, question in {
        "interval": "horizon: data",
        "sequence": "horizon: unlimited",
        "stopped": "horizon: 400\nlooks: continuous\nclaim: {below: 0.3}",
        "groups": "horizon: data\ngroups: {column: site, values: [north, 南]}",
    }.items():
        yield name, api.evaluate(api.parse(loss_spec + question, name), data)


def generate_pdfs(directory: Path) -> Iterator[tuple[str, bytes]]:
    for spec in sorted(SPECS.rglob("*.yaml")):
        yield spec.stem, api.export(api.solve(spec), "pdf")
    for name, result in generate_results():
        yield f"result-{name}", api.export(result, "pdf")
    style_directory = directory / "house"
    style_directory.mkdir(parents=True, exist_ok=True)
    (style_directory / "logo.svg").write_text(LOGO)
    plan = api.solve(SPECS / "control-test.yaml")
    yield "house-style-letter", api.export(plan, "pdf", templates=style_directory, paper="letter")


def validate_pdfs(directory: Path) -> int:
    verapdf = shutil.which("verapdf")
    if verapdf is None:
        sys.exit("verapdf is not on PATH. The top of this script says how to install it.")
    directory.mkdir(parents=True, exist_ok=True)
    files = []
    for name, content in generate_pdfs(directory):
        files.append(directory / f"{name}.pdf")
        files[-1].write_bytes(content)
    command = [verapdf, "--flavour", "3a", "--format", "text", "--verbose", *files]
    report = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout
    pass_count = sum(line.startswith("PASS ") for line in report.splitlines())
    print(f"{report}{pass_count} passed, {len(files) - pass_count} failed")
    return int(pass_count != len(files))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        sys.exit(validate_pdfs(Path(sys.argv[1] if sys.argv[1:] else temporary_directory)))
