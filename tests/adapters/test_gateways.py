import json
from pathlib import Path

import pytest

from cutproof.conformance.reports.merging import load_report
from tests.adapters.subjects import found

GATEWAY = Path(__file__).with_name("gateway.py")
CLIENTS = ("openai-chat", "openai-responses", "anthropic")


@pytest.fixture
def certify(cutproof):
    def run(defect, *scenarios, command=None, env=None, flags=()):
        command = command or ["{python}", str(GATEWAY), "{port}", "{base_url}", defect]
        Path("gateway.yaml").write_text(json.dumps({"command": command, "env": env or {}}))
        filters = [word for scenario in scenarios for word in ("--scenario", scenario)]
        result = cutproof("certify", "gateway.yaml", "--json", "report.json", "--stall", "0.02", *filters, *flags)
        return result, load_report(Path("report.json")) if Path("report.json").exists() else None

    return run


def test_a_faithful_gateway_is_certified_for_every_client(certify):
    result, report = certify("none", flags=["--certificate", "certificate.json"])
    assert (result.exit_code, found(report)) == (0, set())
    certificate = json.loads(Path("certificate.json").read_text())
    assert certificate["subject"] == "gateway.yaml"
    assert {entry["configuration"] for entry in certificate["covered"]} == {
        f"client={client} {mode}" for client in CLIENTS for mode in ("streamed", "unstreamed")
    }


def test_a_gateways_clients_share_the_cases_of_a_quick_run(certify):
    result, report = certify("repairs", flags=["--quick"])
    assert (result.exit_code, len(report.cases)) == (1, 25)
    assert all(len(cases) > 6 for cases in report.subjects().values()) and len(report.subjects()) == len(CLIENTS)


@pytest.mark.parametrize(
    ("defect", "scenario", "rules"),
    [
        ("repairs", "limit/inside-number", {"keeps-cut-visible"}),
        ("invents-a-finish", "drop/in-text", {"reports-drop"}),
        ("crashes", "limit/mid-string", {"no-crash", "keeps-reason"}),
        ("asks-for-no-usage", "limit/text", {"keeps-usage"}),
    ],
)
def test_a_broken_gateway_fails_for_every_client(certify, defect, scenario, rules):
    result, report = certify(defect, scenario)
    assert (result.exit_code, found(report)) == (1, {(rule, "fail") for rule in rules})
    assert len({case.subject for case, _ in report.results_with("fail")}) == len(CLIENTS)


def test_a_gateway_that_dies_fails_and_is_started_again(certify):
    _, report = certify("dies", "limit/mid-string", "limit/text")
    assert ("no-crash", "fail") in found(report)
    assert {case.verdict for case in report.cases if case.scenario == "limit/text"} == {"pass"}


@pytest.mark.parametrize("defect", ["chat-only", "ignores-the-path"])
def test_dialects_that_a_gateway_does_not_serve_are_skipped(certify, defect):
    result, report = certify(defect, "limit/text")
    assert (result.exit_code, found(report)) == (0, set())
    assert sum("does not serve" in (case.skipped or "") for case in report.cases) == 4


def test_a_rejected_key_is_named(certify):
    result, _ = certify("wants-a-key", "limit/text")
    assert result.exit_code == 2
    assert "rejected cutproof's key" in result.stderr


def test_the_recipe_gives_the_key_and_no_report_holds_it(certify):
    result, _ = certify("wants-a-key", "limit/text", env={"CUTPROOF_GATEWAY_KEY": "the-gateways-key"})
    assert result.exit_code == 0
    assert "the-gateways-key" not in result.output + Path("report.json").read_text()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["sh", "-c", "sleep 60 # {port}"], "in 0.3 s it never listened"),
        (["sh", "-c", "echo no config >&2; exit 3 # {port}"], "exited with 3"),
        (["no-such-gateway", "{port}"], "No such file"),
        (["true"], "must listen on {port}"),
    ],
)
def test_a_gateway_that_never_listens(certify, command, words):
    result, _ = certify("", command=command, flags=["--timeout", "0.3" if "sleep" in command[-1] else "30"])
    assert result.exit_code == 2
    assert words in result.stderr
