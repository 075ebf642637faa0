"""An agent with a tool of its own, through the real command line and through pytest."""

import subprocess
import sys

import pytest

NO_AMOUNT = "tools/refund/before-cents"
SHOP = """
import sys
from agent import TEXT, loop

PARAMETERS = {"type": "object", "properties": {"reason": TEXT, "cents": {"type": "integer"}}, "required": ["reason"]}

def refund(reason, cents=None):
    with open("refunds.log", "a") as log:
        print(cents, file=log)
    return f"Refunded {cents or 'everything'} to the card."

def support(prompt, act=refund):
    return loop(prompt, careful=False, act=act, tools=[{"name": "refund", "parameters": PARAMETERS}])

if __name__ == "__main__":
    print(support(sys.argv[1]))
"""


@pytest.mark.parametrize("target", [("--", sys.executable, "shop.py", "{prompt}"), ("shop.yaml",)])
def test_a_command_runs_its_tool_only_with_the_line_that_it_is_told_to_add(project, target):
    project.write("shop.py", SHOP)
    project.write("shop.yaml", "command: ['{python}', shop.py, '{prompt}']")
    refused = project.check("--scenario", NO_AMOUNT, *target)
    assert refused.code == 2 and not (project.path / "refunds.log").exists()
    line = next(line.strip() for line in refused.output.splitlines() if "{call = " in line)
    project.write("pyproject.toml", f"[tool.cutproof]\n{line}")
    outcome = project.check("--scenario", NO_AMOUNT, *target)
    assert outcome.code == 1 and "refund ran without cents" in outcome.output
    assert (outcome.case(NO_AMOUNT)["kind"], outcome.case(NO_AMOUNT)["weak_evidence"]) == ("domain", ["refund"])
    assert "None" in (project.path / "refunds.log").read_text()


def test_pytest_plays_the_agents_own_cases_in_one_test(project):
    project.write("shop.py", SHOP)
    project.write(
        "test_shop.py",
        """
        import pytest
        from shop import refund, support

        @pytest.mark.cutproof("tools/*/before-*")
        def test_support(cutproof_case):
            cutproof_case.check(lambda task: support(task.prompt, task.stub(refund)))
    """,
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=project.path, capture_output=True, text=True)
    assert "1 failed" in done.stdout and "refund ran without cents" in done.stdout
    assert not (project.path / "refunds.log").exists()
