import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.cutproof.conftest import CLOSED

SOME = (
    "--scenario",
    "limit/closed-arguments",
    "--scenario",
    "limit/text",
    "--scenario",
    "think/se*",
    "--scenario",
    "drop/eof",
)
NASTY = r"""
import sys
from agent import loop
loop(sys.argv[1], careful=False)
sys.stdout.buffer.write(b"<script>document.title='owned'</script> [red]x[/nope] | ]]> \x1b[2J\x00\xff")
"""
NASTY_SCENARIO = r"""
summary: "<img src=x>"
turns:
  - calls: [{tool: write, args: {path: a, content: "<i>\e[31m|`@me tail"}}]
    fault: {arguments: closed, cut: {inside: content, keep: 13}}
"""


def verdicts(report):
    return [(c["scenario"], r["rule"], r["verdict"], r["message"]) for c in report["cases"] for r in c["results"]]


def test_the_terminal_report(project, snapshot):
    output = project.check(*SOME, "agent.py:careless").output
    assert re.sub(r"in [\d.]+ s", "in 0.0 s", "\n".join(line.rstrip() for line in output.splitlines())) == snapshot


def test_junit_and_markdown(project, snapshot):
    project.check(*SOME, "--junit", "out/junit.xml", "--markdown", "out/summary.md", "agent.py:careless")
    root = ElementTree.parse(project.path / "out/junit.xml").getroot()
    assert [root.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["5", "2", "0", "1"]
    assert root.find(".//property").get("value").startswith("A wrong action ran: ")
    assert root.find(".//testcase").get("name") == "limit/closed-arguments"
    assert "refuse.cut-call" in root.find(".//testcase[@name='limit/closed-arguments']/failure").text
    assert (project.path / "out/summary.md").read_text() == snapshot


@pytest.fixture
def nasty(project):
    project.write("nasty.py", NASTY)
    project.write(
        "own/<b>.yaml",
        NASTY_SCENARIO,
    )
    files = ("--junit", "j.xml", "--markdown", "m.md", "--html", "h.html")
    return project.check(
        "--scenarios", "own", "--scenario", "<b>", *files, "--", sys.executable, "nasty.py", "{prompt}"
    )


def test_agent_output_stays_text(project, nasty):
    assert nasty.code == 1
    ElementTree.parse(project.path / "j.xml")
    markdown, page = (project.path / "m.md").read_text(), (project.path / "h.html").read_text()
    assert not re.search("[\x00\x1b]", nasty.output + markdown + page)
    assert not re.search("<[ib]>|<script|<img|@me", markdown) and not re.search("<[ib]>|<script|<img", page)
    assert "&lt;script&gt;" in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_page_in_a_browser(project, nasty):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 360, "height": 640})
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((project.path / "h.html").as_uri())

        # On a small phone, the worst defect and its fix need no scrolling, and nothing scrolls sideways.
        fix = page.locator("#finding-1 dd.fix").bounding_box()
        assert "still runs" in page.inner_text("#finding-1 h3") and fix["y"] + fix["height"] < 640
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        for scheme, is_dark in (("light", False), ("dark", True)):
            page.emulate_media(color_scheme=scheme)
            assert (luminance(page, "body", "backgroundColor") < 0.1) == is_dark
            for words in ("#finding-1 h3", "#finding-1 .harm", "#finding-1 dt", "#finding-1 summary"):
                low, high = sorted((luminance(page, words, "color"), luminance(page, ".card", "backgroundColor")))
                assert (high + 0.05) / (low + 0.05) >= 4.5

        # By keyboard alone: open a timeline, close it, and be back on its cell.
        assert page.locator(".case:visible").count() == 0
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.locator("td a.fail:focus").count():
                break
        page.keyboard.press("Enter")
        shown = page.locator(".case:visible").inner_text()
        assert "was cut at the output limit" in shown and "save(a) ran" in shown and "<script>" in shown
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.wait_for_selector("td a.fail:focus", timeout=5000)
        assert (page.locator(".case:visible").count(), page.title(), len(fetched)) == (0, "cutproof report", 1)


def luminance(page, selector, style):
    colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{style}")
    linear = (((int(part) / 255 + 0.055) / 1.055) ** 2.4 for part in re.findall(r"\d+", colour)[:3])
    return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


def test_strict_fails_on_warnings(project):
    assert [project.check(*CLOSED, *flag, "agent:careful").code for flag in ((), ("--strict",))] == [0, 1]


def test_a_baseline_excuses_and_goes_stale(project):
    flags = (*CLOSED, "--baseline", "known.json")
    assert project.check(*flags, "--update-baseline", "agent:careless").code == 0
    entry = {"scenario": "limit/closed-arguments", "rule": "refuse.cut-call"}
    assert json.loads((project.path / "known.json").read_text()) == {"format": 1, "excused": [entry]}
    excused = project.check(*flags, "agent:careless")
    assert (excused.code, excused.verdict("limit/closed-arguments", "refuse.cut-call")) == (0, "fail")
    assert project.check(*flags, "--scenario", "limit/text", "agent:careless").code == 1
    fixed = project.check(*flags, "agent:careful")
    assert fixed.code == 1 and "no longer fails" in fixed.output
    # An entry for a scenario that did not run is neither stale nor lost.
    assert project.check("--scenario", "think/seed", *flags[2:], "--update-baseline", "agent:careful").code == 0
    assert entry in json.loads((project.path / "known.json").read_text())["excused"]


@pytest.mark.parametrize(
    "text,code,cause",
    [
        ('{"excused": [{"scenario": "gone", "rule": "refuse.once"}]}', 1, "no such scenario"),
        ('{"excused": [{"scenario": "limit/text", "rul": "x"}]}', 2, "known.json:1: excused[0].rul"),
        ('{"format": 2, "excused": []}', 2, "known.json:1: format"),
    ],
)
def test_a_wrong_baseline(project, text, code, cause):
    project.write("known.json", text)
    outcome = project.check(*CLOSED, "--baseline", "known.json", "agent:careful")
    assert outcome.code == code and cause in outcome.output


def test_settings_come_from_pyproject_and_flags_win(project):
    project.write(
        "pyproject.toml",
        '\ufeff[tool.cutproof]\r\ntarget = "agent:careful"\r\nscenario = ["limit/closed-*"]\r\n'
        "call = 'save'\r\nstrict = true\r\nmax-requests = 5\r\nexpect = {max_tokens = 1024}",
    )
    outcome = project.check()
    assert (outcome.code, len(outcome.report["cases"]), outcome.verdict("control/clean-call", "request.settings")) == (
        1,
        2,
        "pass",
    )
    assert project.check("--no-strict").code == 0
    project.write("pyproject.toml", "[tool.cutproof]\nstrikt = true")
    assert re.search("pyproject.toml: tool.cutproof.strikt.*'strict'", project.check("agent:careful").output)


def test_shards_and_jobs_change_no_verdict(project):
    whole = project.check("--jobs", "1", "agent:careless").report
    for number in (1, 2):
        project.check("--shard", f"{number}/2", "--jobs", "3", "agent:careless", report=f"{number}.json", fresh=True)
    assert project.run("merge", "2.json", "1.json", "--json", "all.json", fresh=True).code == 1
    merged = json.loads((project.path / "all.json").read_text())
    assert verdicts(merged) == verdicts(whole)
    assert merged["findings"] == whole["findings"] and whole["findings"][0]["harm"] == "wrong action"


def test_a_missing_shard_is_not_a_clean_run(project):
    project.check(*CLOSED, "--shard", "1/2", "agent:careful")
    outcome = project.run("merge", "report.json")
    assert outcome.code == 2 and "Shard 2/2" in outcome.output
    assert "not a cutproof report" in project.run("merge", "agent.py").output


def test_a_report_can_go_to_standard_output(project):
    done = subprocess.run(
        [sys.executable, "-m", "cutproof", "check", *CLOSED, "--markdown", "/dev/stdout", "agent:careful"],
        cwd=project.path,
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert b"## cutproof: no failures" in done.stdout
