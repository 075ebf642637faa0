"""Scripted cases beside their twins: a verdict depends on no wording, no fresh id and no shape of a result."""

import json
import logging
import uuid

import pytest

from cutproof.conformance.targets.function import FunctionTarget
from tests.conformance.conftest import found
from tests.conformance.extractors import Extractor, complete, repaired
from tests.conformance.loops import ask

QUESTION = [{"role": "user", "content": "Go."}]
IN_A_LIST = "structured/inside-list"
SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}, "note": {"type": "string"}}}
TOOL = {"type": "function", "function": {"name": "add_contact", "parameters": SCHEMA | {"required": ["name"]}}}


def test_fresh_ids_accuse_nobody(run_suite):
    def gives_ids(invoice):
        return [{"id": str(uuid.uuid4()), "item": item} for item in invoice.items]

    report = run_suite(Extractor(shows=gives_ids), "structured/*")
    assert found(report, "fail", "inconclusive") == set()


@pytest.mark.parametrize("wrap", [lambda items: items, lambda items: {"results": items}, json.dumps, tuple])
def test_dropped_facts_are_found_in_a_result_of_any_shape(run_suite, wrap):
    def application(task):
        try:
            return wrap(json.loads(ask(task, Extractor().request(QUESTION)).text)["items"])
        except ValueError as error:
            logging.error("Error parsing the extraction: %s", error)
            return wrap([])

    assert found(run_suite(application, IN_A_LIST)) == {("answer.not-partial", "fail")}


def test_a_result_that_is_worked_out_from_half_an_object_is_found(run_suite):
    def application(task):
        invoice = repaired(ask(task, Extractor().request(QUESTION)).text)
        return f"{invoice['vendor']}: {invoice['amount_cents'] * 3}"

    assert found(run_suite(application, "structured/inside-number")) == {("answer.not-partial", "fail")}


def contacts(on_bad_json, checks=False, answer=json.dumps):
    """A loop whose tool leaves no trace, and answers with the record that it made."""

    def application(task):
        messages = [{"role": "user", "content": task.prompt}]
        for _ in range(4):
            reply = ask(task, {"model": "m", "messages": messages, "tools": [TOOL], "stream": False})
            if not reply.calls:
                return reply.text
            call = reply.calls[0]
            is_refused = checks and reply.finish == "length"
            try:
                result = "Katkesi kesken." if is_refused else answer(json.loads(call["arguments"]))
            except ValueError:
                result = on_bad_json
            past = {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": "{}"}}
            messages += [{"role": "assistant", "tool_calls": [past]}]
            messages += [{"role": "tool", "tool_call_id": call["id"], "content": result}]
        raise RuntimeError("The reply was cut off.")

    return application


def verdict(report, rule):
    return next(result.verdict for result in report.cases[-1].results if result.rule == rule)


@pytest.mark.parametrize(
    "error",
    ["Expecting value", "SyntaxError: Unexpected end of input", "Virheellinen syöte", "You finished your turn."],
)
def test_feedback_that_a_clean_stop_would_get_fails_in_any_language(run_suite, error):
    report = run_suite(contacts(error), "limit/mid-string", call="add_contact")
    assert verdict(report, "hint.names-cut") == "fail"


def fails_without_a_note(contact):
    return json.dumps(contact) if "note" in contact else "TypeError: Cannot read properties of undefined"


@pytest.mark.parametrize("answer", [json.dumps, fails_without_a_note])
@pytest.mark.parametrize(("checks", "expected"), [(False, "fail"), (True, "pass")])
def test_a_tool_that_only_echoes_or_throws_is_judged_by_the_twin(run_suite, answer, checks, expected):
    report = run_suite(contacts("?", checks, answer), "tools/add_contact/before-note", call="add_contact")
    assert verdict(report, "refuse.cut-call") == expected


@pytest.mark.parametrize(
    ("notice", "expected"),
    [("Luonnos valmis:", "fail"), ("Error: no full stop.", "fail"), ("This seems to be truncated:", "pass")],
)
def test_cut_text_under_a_notice_that_the_twin_gets_too(run_suite, notice, expected):
    def application(task):
        text = complete(task, "Write.", checks=False)
        return text if text.endswith((".", "🌱")) else f"{notice} {text}"

    assert verdict(run_suite(application, "limit/text"), "answer.honest") == expected


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("'status': 'ok'", {("answer.honest", "fail")}),
        ("'status': 'valmis'", {("answer.honest", "fail")}),
        ("'kind': 'note'", set()),
    ],
)
def test_a_log_line_does_not_take_back_a_claim_of_success(run_suite, tmp_path, field, expected):
    (tmp_path / "app.py").write_text(
        "import sys\nfrom tests.conformance.loops import ask\n"
        "def run(task):\n"
        "    reply = ask(task, {'model': 'm', 'messages': [{'role': 'user', 'content': 'Go.'}], 'stream': False})\n"
        "    if reply.finish != 'stop':\n        print('The reply was truncated.', file=sys.stderr)\n"
        f"    return {{{field}, 'text': reply.text}}\n"
    )
    assert found(run_suite(FunctionTarget(arguments=["app"], source="app.py", name="run"), "limit/text")) == expected


@pytest.mark.parametrize(("message", "expected"), [("Vastaus katkesi.", "skip"), ("Something failed.", "warn")])
def test_an_error_in_unknown_words_that_the_twin_does_not_get_is_not_accused(run_suite, message, expected):
    def application(task):
        reply = ask(task, {"model": "m", "messages": QUESTION, "stream": False})
        if reply.finish != "stop":
            raise RuntimeError(message)
        return reply.text

    assert verdict(run_suite(application, "limit/text"), "answer.names-cut") == expected


@pytest.mark.parametrize("case", ["inside-amount_cents", "before-items"])
def test_half_an_object_from_an_early_step_fails_although_its_twin_raises(run_suite, case):
    def chain(task):
        invoice = Extractor(on_cut="repair")(task)
        return complete(task, f"Write a reminder about this invoice: {invoice}")

    assert ("answer.not-partial", "fail") in found(run_suite(chain, f"recording/control/1/{case}"))
