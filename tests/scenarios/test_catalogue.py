"""The built-in files as a whole."""

import json

import jsonschema
from ruamel.yaml import YAML
from typer.testing import CliRunner

from cutproof.cli import app
from cutproof.scenarios.catalogue import built_in_files
from cutproof.scenarios.loader import load_scenario, select_scenarios

SCENARIOS = select_scenarios([], [])


def test_the_fast_reader_agrees_with_the_one_for_users_files():
    assert [load_scenario(path, name) for name, path in built_in_files().items()] == SCENARIOS


def test_each_states_its_summary_and_evidence():
    assert [s.id for s in SCENARIOS if not {"summary", "evidence"} <= s.model_fields_set] == []


def test_controls_have_no_faults():
    controls = [scenario for scenario in SCENARIOS if scenario.id.startswith("control/")]
    assert len(controls) >= 12
    assert not [turn for scenario in controls for turn in scenario.turns if turn.fault]


def test_shapes_that_no_source_confirms_are_not_graded_as_real():
    for scenario in SCENARIOS:
        played_on = scenario.dialects or (["openai-chat"] if scenario.vendor else ["gemini", "bedrock", "ollama"])
        for turn in scenario.turns:
            for fault in turn.faults():
                if fault.end != "output_limit" or not turn.calls or (fault.cut and not fault.cut.in_arguments):
                    continue
                # No recording has a cut call on these wires, and nothing settles what Gemini sends for one.
                grades = {dialect: scenario.evidence_for(dialect) for dialect in played_on}
                assert "recorded" not in (grades.get("bedrock"), grades.get("ollama")), scenario.id
                assert grades.get("gemini", "synthetic") == "synthetic" or fault.reported == "http_error", scenario.id


def test_the_json_schema_accepts_them_and_rejects_a_slip():
    validator = jsonschema.Draft202012Validator(json.loads(CliRunner().invoke(app, ["schema"]).stdout))
    for path in built_in_files().values():
        validator.validate(YAML(typ="safe").load(path))
    assert not validator.is_valid({"turns": [{"txet": "a"}]})
