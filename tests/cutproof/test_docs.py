"""The docs' examples are run, and what they name exists."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer

import cutproof
from cutproof.cli import app
from cutproof.conformance.reports.baseline import load_baseline
from cutproof.conformance.reports.merging import load_report
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.naming import find_targets
from cutproof.scenarios.loader import load_scenario

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FORMAT_1 = Path(__file__).with_name("format-1")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_rule_tables_are_current():
    script = runpy.run_path(str(ROOT / "ci" / "rule_docs.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["current"](), "run python ci/rule_docs.py"


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_paths_that_the_contributing_page_names_exist():
    page = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")
    paths = re.findall(r"[` ]((?:ci|conformance|docs|fakeserver|guard|scenarios|tests)/[\w./-]*)`", page)
    assert [path for path in paths if not (ROOT / path).exists()] == ["scenarios/FAMILY/"]


def test_every_command_flag_and_public_name_is_documented():
    docs = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    names = [*cutproof.__all__]
    for name, command in typer.main.get_command(app).commands.items():
        flags = [option for parameter in command.params for option in parameter.opts if option.startswith("--")]
        # The guard's page documents its flags as the fields of the policy.
        names += [f"cutproof {name}", *(flags if name != "guard" else ())]
    assert [name for name in names if name not in docs] == []
    assert all(getattr(cutproof, name) for name in cutproof.__all__)


def commands(page):
    """The arguments of each `cutproof check` in a page's shell blocks."""
    lines = [shlex.split(line, comments=True) for line in "".join(blocks(page, "sh")).splitlines()]
    return [words[1:] for words in lines if words[:2] == ["cutproof", "check"]]


def test_the_start_guide(project):
    agent, fix = blocks("docs/start.md", "python")
    (finding,) = blocks("docs/start.md", "text")
    red, fixed, _ = commands("docs/start.md")
    assert blocks("README.md", "python") == [fix]

    project.write("pyproject.toml", "")
    project.write("agent.py", agent)
    outcome = project.run(*red, "--jobs", "1", fresh=True)
    assert outcome.code == 1 and finding in outcome.output
    assert "issue_refund ran without amount_cents" in (project.path / "report.html").read_text(encoding="utf-8")

    project.write("agent.py", fix + agent)
    assert project.run(*fixed, "--jobs", "1").code == 0


def test_the_start_guide_in_ci(project):
    project.write("agent.py", (project.path / "agent.py").read_text() + "\nrun = careless\n")
    project.write("pyproject.toml", blocks("docs/start.md", "toml")[0] + 'call = "save"')
    assert project.run(*commands("docs/start.md")[-1], "--scenario", "limit/closed-arguments").code == 1
    assert "<failure" in (project.path / "reports" / "cutproof.xml").read_text(encoding="utf-8")


def test_the_readmes_first_screen(tmp_path):
    shutil.copytree(ROOT / "examples/support_desk", tmp_path / "examples/support_desk")
    command = shlex.split(blocks("README.md", "sh")[0].splitlines()[1], comments=True)
    run = subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, text=True, capture_output=True)
    assert run.returncode == 1
    assert blocks("README.md", "text")[0] in run.stdout


def test_every_page_and_extra_is_listed():
    readme, start = ((ROOT / page).read_text(encoding="utf-8") for page in ("README.md", "docs/start.md"))
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    assert re.findall(r"^\| `(\w+)` \|", start, re.MULTILINE) == sorted(extras)


def test_the_help_cuts_no_summary_short(project):
    summaries = project.run("--help").output.partition("Commands:")[2].strip().splitlines()
    assert len(summaries) == len(typer.main.get_command(app).commands)
    assert [line for line in summaries if line.endswith("...")] == []


def test_the_ci_guide(project):
    project.write("agent.py", (project.path / "agent.py").read_text() + "\nrun = careless\n")
    project.write(
        "pyproject.toml", '[tool.cutproof]\ncall = "save"\nscenario = ["limit/closed-arguments", "think/seed"]'
    )
    lines = "".join(blocks("docs/ci.md", "sh")).splitlines()
    assert [project.run(*shlex.split(line)[1:]).code for line in lines] == [0, 1, 0, 1]
    project.write("agent.py", (project.path / "agent.py").read_text() + "\nrun = careful\n")
    project.write("test_guide.py", blocks("docs/pytest.md", "python")[0])
    assert "3 passed" in subprocess.check_output([sys.executable, "-m", "pytest", "-q"], cwd=project.path, text=True)


def test_the_files_shown_in_the_guides_load(project):
    project.write("pyproject.toml", blocks("docs/ci.md", "toml")[0] + blocks("docs/rules.md", "toml")[0])
    project.write("baseline.json", blocks("docs/ci.md", "json")[0])
    project.write("recipe.yaml", blocks("docs/check.md", "yaml")[0])
    assert Settings.load({}, project.path).expect == {"max_tokens": 4096}
    assert load_baseline(project.path / "baseline.json").excused[0].rule == "answer.honest"
    assert len(find_targets([str(project.path / "recipe.yaml")])) == 2
    project.write("refund.yaml", blocks("docs/check.md", "yaml")[1])
    assert load_scenario(project.path / "refund.yaml").turns[0].calls[0].tool == "issue_refund"


@pytest.mark.parametrize("recipe", sorted((ROOT / "examples").glob("[ar]*/*.yaml")), ids=lambda path: path.name)
def test_example_recipes_load(recipe):
    assert find_targets([str(recipe)])


def test_files_of_format_1_still_open():
    assert load_scenario(FORMAT_1 / "scenario.yaml").turns[0].fault.cut.before_key == "mode"
    assert [target.configuration for target in find_targets([str(FORMAT_1 / "recipe.yaml")])] == [
        "api=chat",
        "api=responses",
    ]
    report = load_report(FORMAT_1 / "report.json")
    assert report.exit_code == 1
    load_baseline(FORMAT_1 / "baseline.json").apply(report)
    assert report.exit_code == 0


ACME = """
from types import SimpleNamespace as Bag
from faithful_adapter import complete as through_openai

class Acme(str):
    def ask(self, prompt, **settings):
        seen = through_openai(Bag(base_url=self.removesuffix("/v1"), prompt=prompt, **settings))
        calls = [Bag(name=call.name, arguments=call.arguments, incomplete=call.flagged) for call in seen.calls]
        return Bag(stop_reason=seen.finish, text=seen.text, tool_calls=calls, output_tokens=seen.output_tokens)
"""


def test_the_certify_guide(project):
    project.write("faithful_adapter.py", (ROOT / "examples/adapters/faithful_adapter.py").read_text())
    project.write("adapter.py", ACME + blocks("docs/certify.md", "python")[0])
    project.write("gateway.yaml", blocks("docs/certify.md", "yaml")[0])
    assert project.run(*shlex.split(blocks("docs/certify.md", "sh")[1])[1:], "--stall", "0.02", fresh=True).code == 0
    issued = json.loads((project.path / "acme.json").read_text())
    sample = json.loads((FORMAT_1 / "certificate.json").read_text())
    assert {key: type(issued.get(key)) for key in sample} == {key: type(value) for key, value in sample.items()}
    assert find_targets([str(project.path / "gateway.yaml")])


def test_the_capture_guide(project):
    shown = project.run("show", "limit/closed-arguments", "--dialect", "openai-chat").output
    project.write("incident.sse", shown.partition("# limit/")[0])
    project.write("agent.py", (project.path / "agent.py").read_text() + "\nrun = careless\n")
    lines = blocks("docs/scenarios.md", "sh")[1].splitlines()
    assert [project.run(*shlex.split(line)[1:]).code for line in lines] == [0, 1]
