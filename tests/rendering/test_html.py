import json
import re
import shutil
import subprocess

import pytest

from tailcert import api
from tailcert.certificate.record import PlanTimestamp
from tailcert.rendering.renderer import Renderer
from tailcert.resources import get_resource_directory
from tests.rendering.helpers import (
    AUDIT_SPEC,
    MARKUP,
    SUM_SPEC,
    ParsedPage,
    replace_record_fields,
    solve_text,
    solve_with_title,
)

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


def test_page_embeds_record_and_all_resources():
    certificate = solve_text(SUM_SPEC)
    page = Renderer().render_html(certificate)
    document = ParsedPage(page)
    assert document.find_all("script") == [{"type": "application/json", "id": "tailcert-record"}]
    assert json.loads(document.script) == json.loads(certificate.record.to_json())
    urls = [fields[name] for _, fields in document.elements for name in ("src", "href") if name in fields]
    identifiers = [fields["id"] for _, fields in document.elements if "id" in fields]
    assert len(identifiers) == len(set(identifiers))
    assert urls
    assert {url.removeprefix("#") for url in urls} <= set(identifiers)
    assert set(re.findall(r"url\((\w+)", page)) == {"data"}


def test_statement_and_figures_have_data_attributes():
    certificate = solve_text(AUDIT_SPEC)
    page = Renderer().render_html(certificate)
    assert 'data-figure="horizon">93<' in page
    keys = ["statement", "formula", *(figure.key for figure in certificate.figures)]
    assert re.findall(r'data-figure="(\w+)"', page) == keys


def test_every_candidate_has_value_or_rejection_reason():
    certificate = solve_text(SUM_SPEC)
    text = ParsedPage(Renderer().render_html(certificate)).text
    # Hoeffding's threshold is sqrt(2 * 100 * log(20)) = 24.477468…
    assert "hoeffding 24.48" in text
    assert "Lower bound for any method" in text
    for candidate in certificate.guarantee.candidates:
        assert candidate.method in text
        assert "".join((candidate.refused or "").rstrip(".").replace("`", "").split()) in "".join(text.split())


def test_steps_are_numbered_across_derivations():
    numbers = re.findall(r'class="step"><b>(\d+)\.', Renderer().render_html(solve_text(SUM_SPEC)))
    assert len(numbers) > 2
    assert list(map(int, numbers)) == list(range(1, len(numbers) + 1))


def test_repeated_step_cites_first_occurrence():
    page = Renderer().render_html(solve_text("increments: {range: [-1, 3]}\nhorizon: 50\ndelta: 0.05\n"))
    steps = re.findall(r'class="step"><b>\d+\. (.*?)</b>(.*?)</div>', page, flags=re.DOTALL)
    repeats = [(title, match) for title, body in steps if (match := re.fullmatch(r" As in step (\d+)\.", body))]
    assert repeats
    assert all(steps[int(match[1]) - 1][0] == title for title, match in repeats)


def test_spec_markup_is_escaped():
    document_key = f"document:\n  '{MARKUP}': '{MARKUP}'\n  Prepared by: '{MARKUP}'\n"
    certificate = solve_with_title(MARKUP, f"description: '{MARKUP}'\n{document_key}{SUM_SPEC}")
    document = ParsedPage(Renderer().render_html(certificate))
    assert len(document.find_all("script")) == 1
    assert not document.find_all("img")
    assert document.text.count(MARKUP) >= 10  # five occurrences on the page, and again in the spec
    assert json.loads(document.script)["spec"] == certificate.record.spec


def test_result_shows_plan_digest_data_hash_and_timestamp(tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("deviation\n" + "0\n" * 100)
    plan = solve_text(AUDIT_SPEC)
    result = api.evaluate(plan, data, in_order=True)
    text = ParsedPage(Renderer().render_html(result)).text
    assert result.outcome.departures
    for expected in (plan.digest, result.outcome.data_sha256, *result.outcome.departures, "not timestamped"):
        assert expected in text
    timestamp = PlanTimestamp(time="2026-03-01T09:00:00Z", authority="Test authority", trusted=False)
    text = ParsedPage(Renderer().render_html(replace_record_fields(result, plan_timestamp=timestamp))).text
    assert "2026-03-01T09:00:00Z by Test authority, which was not checked" in text


def test_interval_result_omits_planning_radius():
    plan = solve_text("variables: {x: {range: [0, 1]}}\nmean: x\nsampling: iid\ndelta: 0.05\nhorizon: unlimited\n")
    result = api.evaluate(plan, {"x": [0.2, 0.4] * 50})
    assert "Margins of error" in ParsedPage(Renderer().render_html(plan)).text
    text = ParsedPage(Renderer().render_html(result)).text
    assert "Margins of error" not in text
    assert f"{plan.guarantee.interval.method} " in text


def test_index_lists_failures_first_and_encodes_links():
    valid_entry = {"spec": "a.yaml", "status": "ok", "title": MARKUP, "statement": "It holds.", "method": "exact"}
    valid_entry |= {"digest": "ab" * 32, "files": {"pdf": "q 1/a#b:c.pdf"}, "errors": []}
    failed_entry = dict.fromkeys(valid_entry) | {
        "spec": "b.yaml",
        "status": "failed",
        "files": {},
        "errors": ["No <horizon>."],
    }
    document = ParsedPage(Renderer().render_index([valid_entry, failed_entry]))
    assert document.find_all("a") == [{"href": "./q%201/a%23b%3Ac.pdf"}]
    assert not document.find_all("script")
    assert document.text.index("No <horizon>.") < document.text.index(MARKUP)
    assert "None" not in document.text


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium")
def test_browser_layout_fits_narrow_and_wide_viewports(tmp_path):
    certificate = api.solve(get_resource_directory("specs") / "rare-fault-monitor.yaml")
    (tmp_path / "page.html").write_text(Renderer().render_html(certificate), encoding="utf-8")
    (tmp_path / "probe.html").write_text(
        """<iframe src="page.html" width="360"></iframe><iframe src="page.html" width="1200"></iframe>
        <script>onload = () => document.body.textContent = JSON.stringify([0, 1].map(index => {
          const page = frames[index].document, root = page.documentElement;
          const formulas = [...page.querySelectorAll(".formula g")];
          return {
            overflow: root.scrollWidth - root.clientWidth,
            fonts: [...page.fonts].map(font => font.status),
            smallest: Math.min(...formulas.map(g => g.getBoundingClientRect().height)),
            legend: parseFloat(frames[index].getComputedStyle(page.querySelector(".legend")).fontSize),
          };
        }))</script>"""
    )
    options = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [BROWSER, *options, *offline, f"--user-data-dir={tmp_path / 'profile'}", tmp_path / "probe.html"]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    for view in json.loads(re.search(r"<body>(.*)</body>", dom)[1]):
        assert view["overflow"] == 0
        assert view["fonts"] == ["loaded"] * 4
        assert view["smallest"] > 4
        assert view["legend"] > 12
