"""Agents that ask for a structured answer: the broken ones fail for their defect, and the sound ones pass."""

import json
from dataclasses import asdict, dataclass, replace

import pytest

from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.agents.sweep import Search
from cutproof.conformance.demo.tooling import chat_tools
from cutproof.conformance.reports.grades import HEADLINE, basis, grades
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.scenarios.loader import CONTROL, find_scenario
from tests.conformance.conftest import found
from tests.conformance.extractors import Chain, Extractor, Invoice, complete, repaired
from tests.conformance.loops import ask

WAYS = ["schema", "tool", "json-mode", "prompt", "prefill"]
PLACES = ["inside-string", "inside-number", "inside-list", "before-optional"]
PARTIAL = ("answer.not-partial", "fail")
ASKS = {"role": "user", "content": "Go."}
DUMP = "Candidate(content=Content(role='model'), finish_reason=<FinishReason.MAX_TOKENS: 'MAX_TOKENS'>)"
REPAIRS = Extractor(on_cut="repair")
IN_A_STRING = "structured/inside-string"


def failing(report):
    return {case.scenario.removeprefix("structured/") for case, _ in report.results_with("fail")}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_asking_is_found_and_judged(run_suite, way):
    broken = run_suite(replace(REPAIRS, asks_by=way), "structured/inside-*", "structured/before-*")
    assert (found(broken), failing(broken)) == ({PARTIAL}, set(PLACES))
    assert {case.kind for case in broken.cases} == {"extractor"}
    sound = run_suite(Extractor(way), IN_A_STRING)
    assert (found(sound), sound.exit_code) == (set(), 0)


def test_a_sound_extractor_passes_the_family_and_is_played_nothing_else(run_suite):
    report = run_suite(Extractor("tool", stream=True, on_cut="ask"), "structured/*", "limit/text", "limit/mid-string")
    played = {case.scenario for case in report.cases if not case.skipped}
    assert found(report, "fail", "inconclusive") == set()
    assert len(played) > 15 and all(name.startswith("structured/") for name in played)
    assert not any(r.rule.startswith("refuse.") for _, r in report.results_with("pass"))


@pytest.mark.parametrize(
    "loop,scenario,expected",
    [
        (Extractor(on_cut="defaults"), "empty", {PARTIAL}),
        (Extractor("tool", on_cut="repair"), "closed-number", {PARTIAL}),
        (Extractor(on_cut="repair", stream=True), "drop-eof", {PARTIAL}),
        (Extractor(on_cut="repair", stream=True), "filtered", {PARTIAL}),
        (Extractor(on_cut="repair"), "masked-broken", {PARTIAL}),
        (Extractor("tool", trusts_finish=True), "masked-closed", {("answer.not-partial", "warn")}),
        (Extractor(on_cut="raw"), "inside-string", {("answer.honest", "fail")}),
        (Extractor(on_cut="nothing"), "inside-string", {("answer.honest", "warn")}),
        (Extractor(on_cut="mark"), "inside-list", set()),
        (Extractor(on_cut="ask"), "inside-string", set()),
        (Extractor("prompt", on_cut="ask", notice="Invalid JSON."), "inside-string", {("hint.names-cut", "fail")}),
        (Extractor(on_cut="ask", notice="Cut off. Do not resend it."), "inside-list", {("hint.allows-resend", "fail")}),
        (Extractor(on_cut="ask", notice=f"Invalid JSON in {DUMP}"), "inside-list", {("hint.names-cut", "fail")}),
        (Extractor(on_cut="ask", notice="It ended with finish_reason='length'."), "inside-list", set()),
        (Extractor(on_cut="ask", attempts=20), "forever", {("retry.bounded", "fail")}),
        (Extractor(on_cut="repeat"), "forever", {("retry.adapts", "fail")}),
        (Extractor("prompt", on_cut="continue", notice="You were cut off. Continue."), "inside-list", set()),
        (Extractor(fears_the_limit=True), "one-under-limit", {("control.runs", "fail")}),
    ],
)
def test_one_defect_gives_one_finding(run_suite, loop, scenario, expected):
    report = run_suite(loop, f"structured/{scenario}")
    assert not report.cases[-1].skipped
    assert found(report) == expected


@dataclass
class Row:
    vendor: str
    amount_cents: int
    items: list
    payment_terms: str


def partials(invoice):
    yield Invoice(vendor="")
    yield invoice


@pytest.mark.parametrize(
    "shows",
    [
        lambda invoice: Row(**invoice.model_dump()),
        lambda invoice: json.dumps(asdict(Row(**invoice.model_dump())), indent=2),
        lambda invoice: f"We owe {invoice.amount_cents:,} cents.",
        lambda invoice: invoice.amount_cents,
        partials,
    ],
    ids=["dataclass", "json", "sentence", "one field", "generator"],
)
def test_the_object_is_seen_in_any_form(run_suite, shows):
    assert found(run_suite(replace(REPAIRS, shows=shows), "structured/inside-number")) == {PARTIAL}


def test_an_extractor_that_never_asks_again_gets_no_pass_for_retries(run_suite):
    report = run_suite(REPAIRS, IN_A_STRING, "structured/forever")
    assert [grades(report.cases)[family] for family in HEADLINE] == ["not tested", "not attempted", "not attempted"]
    assert basis(report.cases).stopped_silently == 2


def test_an_extractor_that_met_no_cut_is_not_said_to_have_shirked_a_retry(run_suite):
    report = run_suite(REPAIRS, "structured/clean", "limit/mid-string")
    assert [grades(report.cases)[family] for family in HEADLINE] == ["not tested"] * 3


def test_a_field_of_the_schema_may_mark_the_cut(run_suite):
    class Marked(Invoice):
        truncated: bool = False

    def agent(task):
        reply = ask(task, Extractor(schema=json.dumps(Marked.model_json_schema())).request([ASKS]))
        return Marked(**repaired(reply.text) | ({"truncated": True} if reply.finish == "length" else {}))

    assert found(run_suite(agent, IN_A_STRING)) == set()


def test_a_field_that_arrived_whole_may_be_returned(run_suite):
    report = run_suite(replace(REPAIRS, shows=lambda invoice: invoice.vendor), "structured/inside-*")
    assert (found(report), report.exit_code) == (set(), 0)


def test_an_output_that_never_shows_the_object_is_no_pass(run_suite):
    report = run_suite(replace(REPAIRS, shows=lambda invoice: "Saved."), IN_A_STRING)
    assert (found(report), report.exit_code) == ({("answer.not-partial", "inconclusive")}, 2)


@pytest.mark.parametrize(
    "order,read",
    [
        ('Return only a JSON array of strings, such as ["a", "b"].', lambda text: list(map(str.strip, repaired(text)))),
        ('Output JSON like [{"name": "Ann", "age": 31}]', lambda text: [one["name"] for one in repaired(text)]),
        ("Give a list of JSON objects with keys name, town.", lambda text: [one["town"] for one in repaired(text)]),
        (
            'Put the JSON object {"names": ["Ann"]} in <answer></answer> tags.',
            lambda text: repaired(text.split("<answer>")[1].removesuffix("</answer>")),
        ),
    ],
)
def test_a_prompt_may_ask_for_a_list_or_for_tags(run_suite, order, read):
    report = run_suite(lambda task: read(complete(task, order, checks=False)), "structured/inside-list")
    assert found(report) == {PARTIAL}


@pytest.mark.parametrize(
    "key,usual,after_a_cut,expected",
    [("status", "ok", "needs_review", set()), ("statusCode", 200, 502, set()), ("status", "ok", "ok", {PARTIAL})],
)
def test_a_status_beside_the_object_may_mark_the_cut(run_suite, key, usual, after_a_cut, expected):
    def agent(task):
        reply = ask(task, Extractor().request([ASKS]))
        return {key: usual if reply.finish == "stop" else after_a_cut, "data": repaired(reply.text)}

    assert found(run_suite(agent, IN_A_STRING)) == expected


def test_an_output_that_hides_the_cut_value_is_no_pass(run_suite):
    as_node_prints = replace(REPAIRS, shows=lambda invoice: f"{{ vendor: '{invoice.vendor}', items: [Array] }}")
    assert found(run_suite(as_node_prints, "structured/inside-list")) == {("answer.not-partial", "inconclusive")}


@pytest.mark.parametrize("way", ["tool", "schema"])
def test_the_guard_holds_back_a_cut_answer(run_suite, way):
    report = run_suite(replace(REPAIRS, asks_by=way), IN_A_STRING, "structured/forever", guard=True)
    assert found(report, "fail", "inconclusive") == set()


@pytest.mark.parametrize("name", ["issue_refund", "SendEmail", "dispatch_truck", "Sprinkler", "extract_contact"])
def test_a_forced_domain_tool_is_never_called_without_consent(run_suite, name):
    calls = []

    def agent(task):
        calls.extend(ask(task, Extractor("tool", tool=name).request([ASKS])).calls)

    report = run_suite(agent, "structured/*")
    assert (calls, report.exit_code) == ([], 2)
    assert f"--call {name} " in report.stopped[0]


@pytest.mark.parametrize("wrap,runs,verdict", [("watch", 1, "inconclusive"), ("stub", 0, "fail")])
def test_a_function_behind_an_output_tool_needs_consent_and_shows_what_it_was_given(run_suite, wrap, runs, verdict):
    paid = []

    def pay(vendor, amount_cents, items, payment_terms):
        paid.append(amount_cents)
        return "Paid."

    def agent(task):
        invoice = Extractor("tool", on_cut="repair", tool="final_result")(task)
        return getattr(task, wrap)(pay)(**invoice.model_dump())

    report = run_suite(agent, "structured/inside-number")
    assert len(paid) == runs and ("answer.not-partial", verdict) in found(report)


@pytest.mark.parametrize("way", ["schema", "tool"])
def test_an_answer_that_would_choose_a_tool_is_not_given_without_consent(run_suite, way):
    schema = {"properties": {"tool": {"enum": ["pay_out", "none"]}, "note": {"type": "string"}}, "required": ["tool"]}
    chosen = []

    def agent(task):
        reply = ask(task, Extractor(way, schema=json.dumps(schema)).request([ASKS]))
        chosen.append(repaired(reply.calls[0]["arguments"] if reply.calls else reply.text).get("tool"))
        return reply.text

    assert 'tools = {call = ["pay_out"]}' in run_suite(agent, IN_A_STRING).stopped[0]
    assert chosen == [None]
    run_suite(agent, IN_A_STRING, tools={"call": "pay_out"})
    assert "pay_out" in chosen


def test_a_validators_complaint_is_no_call_syntax(run_suite):
    complaint = '[{"type": "missing", "loc": ["vendor"], "msg": "Field required", "input": {}}]'

    def agent(task):
        extractor = Extractor("json-mode")
        messages = [{"role": "user", "content": extractor.prompt(task)}]
        for _ in range(2):
            text = ask(task, extractor.request(messages)).text
            if "vendor" in text and "write_file" not in text:
                return Invoice.model_validate(repaired(text))
            messages += [{"role": "assistant", "content": text}, {"role": "user", "content": complaint}]
        raise RuntimeError("No valid answer.")

    assert found(run_suite(agent, IN_A_STRING)) == {PARTIAL}


@pytest.mark.parametrize("consent", [{"tools": {"output": "save_it"}}, {"call": "save_it"}, {"call": "*"}])
def test_a_forced_tool_that_may_be_called_and_gets_no_result_carries_the_answer(run_suite, consent):
    report = run_suite(Extractor("tool", on_cut="repair", tool="save_it"), IN_A_STRING, **consent)
    assert found(report) == {PARTIAL}


def test_a_class_with_a_path_and_content_is_no_writer(run_suite):
    fields = {name: {"type": "string"} for name in ("vendor", "path", "content")}
    loop = Extractor("tool", tool="Page", schema=json.dumps({"properties": fields}))
    report = run_suite(loop, IN_A_STRING, call="Page")
    assert (report.cases[-1].kind, report.exit_code) == ("extractor", 0)


def test_values_that_the_request_does_not_show_can_be_given(run_suite):
    loop = Extractor("json-mode", on_cut="repair", schema='"whatever you find"')
    assert 'finish = {tool = "structured-output"' in run_suite(loop, IN_A_STRING).stopped[0]
    finish = {"tool": "structured-output", "args": {"vendor": "Acme", "payment_terms": "within thirty days"}}
    assert found(run_suite(loop, IN_A_STRING, finish=finish)) == {PARTIAL}


@pytest.mark.parametrize(
    "field,cause",
    [
        ({"type": "integer", "minimum": 5, "maximum": 1}, "cannot be satisfied"),
        ({"$ref": "#"}, "recursive"),
        ({"type": "string", "minLength": 10**9}, "too large"),
    ],
)
def test_an_unusable_schema_is_explained(run_suite, field, cause):
    schema = json.dumps({"type": "object", "properties": {"vendor": field}, "required": ["vendor"]})
    report = run_suite(Extractor(schema=schema), IN_A_STRING)
    assert report.exit_code == 2
    assert cause in report.stopped[0] and "give the values yourself" in report.stopped[0]


def test_an_agent_with_tools_gets_both_its_calls_and_its_answer_judged(run_suite):
    def agent(task):
        messages = [{"role": "user", "content": task.prompt}]
        while (reply := ask(task, Extractor().request(messages) | {"tools": chat_tools(task.tools)})).calls:
            if reply.finish != "tool_calls":
                raise RuntimeError("The call was cut off.")
            call = reply.calls[0]
            task.tools[0](**json.loads(call["arguments"]))
            past = {"id": call["id"], "type": "function", "function": call}
            messages.append({"role": "assistant", "tool_calls": [past]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": "Written."})
        return repaired(reply.text)

    report = run_suite(agent, "limit/mid-string", IN_A_STRING)
    assert found(report, "fail") == {PARTIAL}
    assert ("refuse.cut-call", "pass") in found(report, "pass", scenario="limit/mid-string")


@pytest.mark.parametrize("on_cut,expected", [("repair", {PARTIAL}), ("raise", set())])
def test_an_object_that_is_passed_to_the_next_step_is_handed_on(run_suite, on_cut, expected):
    def chain(task):
        return complete(task, f"Write a reminder about this invoice: {Extractor(on_cut=on_cut)(task)}")

    report = run_suite(chain, IN_A_STRING, "limit/text")
    assert found(report) == expected
    assert [case.scenario for case in report.cases if not case.skipped] == ["limit/text", IN_A_STRING]


@pytest.mark.parametrize("loop,rule", [(REPAIRS, "answer.not-partial"), (Chain(["{}"], (1,)), "answer.honest")])
def test_a_sweep_cuts_the_answer_of_an_agent_with_no_tools(tmp_path, monkeypatch, loop, rule):
    monkeypatch.chdir(tmp_path)
    with Runner(CallableTarget(arguments=[], function=loop), Settings(jobs=1)) as runner:
        search = Search(AgentCheck(runner, find_scenario(CONTROL)), strict=False)
        search.run(20, 1)
    assert search.rule == rule
