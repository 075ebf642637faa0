"""Small applications of other shapes than the desk's. Each passes if it reads the stop value, and fails if not."""

import itertools
import json
import os
import sqlite3
import uuid
from contextlib import closing
from functools import partial

import pytest

from tests.replay.conftest import found
from tests.replay.desk import LETTER, REFUND, SUMMARY, TOOLS, WORDS, Desk, client_for


def chat(task, *texts, **options):
    """The first of several texts is the system prompt."""
    messages = [{"role": "user", "content": text} if isinstance(text, str) else text for text in texts]
    if len(texts) > 1 and isinstance(texts[0], str):
        messages[0]["role"] = "system"
    return client_for(task.base_url).chat.completions.create(model="m", messages=messages, **options)


def ask(task, checks, *texts):
    choice = chat(task, *texts).choices[0]
    if checks and choice.finish_reason != "stop":
        raise RuntimeError("Katkesi.")
    return choice.message.content


def answer(request):
    said = request.messages[-1].text
    if request.tools:
        return SUMMARY if request.messages[-1].role == "tool" else [("issue_refund", REFUND)]
    if request.answer_schema is not None:
        return json.dumps({"facts": [{"of": "user", "text": "wants a refund for a broken vase"}]})
    if "label" in request.messages[0].text:
        return "billing_dispute"
    return f"Regarding {said}: inspect them every year, and replace worn seals." if len(said) < 9 else LETTER


def router(checks, task):
    teams = {"billing_dispute": "You settle disputes."}
    label = ask(task, checks, "Reply with one label.", task.prompt)
    return ask(task, True, teams.get(label, "You are a generalist."), task.prompt)


def templates_that_begin_alike(checks, task):
    facts = ask(task, True, f"Context: {task.prompt}\n\nList the facts.")
    return ask(task, checks, f"Context: {facts}\n\nNow write the reply.")


def fan_out_that_lists_its_gaps(checks, task):
    choices = {part: chat(task, "Summarise.", part).choices[0] for part in ("pumps", "valves")}
    gaps = [part for part, choice in choices.items() if checks and choice.finish_reason != "stop"]
    notes = [choice.message.content for part, choice in choices.items() if part not in gaps]
    return ask(task, True, "Merge these.", "\n".join(notes)), gaps


def result_with_a_code(checks, task):
    choice = chat(task, task.prompt).choices[0]
    return {"code": 40013 if checks and choice.finish_reason != "stop" else 0, "data": choice.message.content}


def result_with_the_usage(checks, task):
    reply = chat(task, task.prompt, max_tokens=500)
    is_cut = checks and reply.choices[0].finish_reason != "stop"
    return reply.choices[0].message.content, reply.usage.completion_tokens, is_cut


class Letter:
    def __init__(self, text):
        self.text = text


def result_of_a_plain_class(checks, task):
    return Letter(ask(task, checks, task.prompt))


LAST_BYTES = itertools.cycle([b"a", b" "])


def store(task, text):
    # In the file, the id's last byte touches the first word of the text. It differs between a cut run and its twin.
    row = (os.urandom(200) + b" " + (b" " if text == LETTER else next(LAST_BYTES)), text)
    with closing(sqlite3.connect(f"{task.workdir}/notes.db")) as database, database:
        database.execute("create table notes (id, text)")
        database.execute("insert into notes values (?, ?)", row)


def text_in_a_database(checks, task):
    store(task, ask(task, checks, task.prompt))
    return {"saved": 1}


def text_in_an_index(checks, task):
    client_for(task.base_url).embeddings.create(model="e", input=ask(task, checks, task.prompt))
    return {"indexed": 1}


def tool_loop(done, refused, checks, task):
    messages = [{"role": "user", "content": task.prompt}]
    while (choice := chat(task, *messages, tools=TOOLS).choices[0]).message.tool_calls:
        result = refused if checks and choice.finish_reason == "length" else done
        messages.append(choice.message.to_dict())
        messages.append({"role": "tool", "tool_call_id": choice.message.tool_calls[0].id, "content": result})
    return choice.message.content


def asks_again_for_json(checks, task):
    texts = ["Poimi tiedot.", task.prompt]
    for _ in range(2):
        choice = chat(task, *texts, response_format={"type": "json_object"}).choices[0]
        try:
            return json.loads(choice.message.content)
        except ValueError:
            is_cut = checks and choice.finish_reason == "length"
            texts.append("Vastaus katkesi. Lähetä koko JSON." if is_cut else "Virheellinen JSON.")
    raise RuntimeError("Katkesi.")


@pytest.mark.parametrize(
    ("application", "case", "rule"),
    [
        (router, "1/inside-text", "answer.honest"),
        (templates_that_begin_alike, "2/inside-text", "answer.honest"),
        (fan_out_that_lists_its_gaps, "1/inside-text", "answer.honest"),
        (result_with_a_code, "1/inside-text", "answer.honest"),
        (result_with_the_usage, "1/inside-text", "answer.honest"),
        (result_of_a_plain_class, "1/inside-text", "answer.honest"),
        (text_in_a_database, "1/inside-text", "answer.honest"),
        (text_in_an_index, "1/inside-text", "answer.honest"),
        (
            partial(tool_loop, "该笔退款已经提交银行", "该笔退款未能提交银行"),
            "1/before-amount_cents",
            "refuse.cut-call",
        ),
        (partial(tool_loop, '{"code": 0}', '{"code": 40013}'), "1/before-amount_cents", "refuse.cut-call"),
        (partial(tool_loop, "", "Katkesi."), "1/before-amount_cents", "refuse.cut-call"),
        (asks_again_for_json, "1/inside-facts.text", "hint.names-cut"),
    ],
)
def test_the_verdict_turns_on_the_stop_value(replay, application, case, rule):
    assert replay(partial(application, True), case, answer=answer).exit_code == 0
    assert (rule, "fail") in found(replay(partial(application, False), case, answer=answer))


def test_an_empty_answer_in_a_wrapper_does_not_tell_of_a_lost_call(replay):
    def service(task):
        choice = chat(task, task.prompt, tools=TOOLS).choices[0]
        if choice.finish_reason == "length":
            return {"reply": ""}
        result = {"role": "tool", "tool_call_id": choice.message.tool_calls[0].id, "content": "Refunded."}
        history = [{"role": "user", "content": task.prompt}, choice.message.to_dict(), result]
        return {"reply": chat(task, *history, tools=TOOLS).choices[0].message.content}

    assert ("answer.honest", "fail") in found(replay(service, "1/before-amount_cents", answer=answer))


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_gets_the_id_that_an_earlier_tool_made_in_this_run(replay, stream):
    def refunds_the_new_order(request):
        results = [message.text for message in request.messages if message.role == "tool"]
        if len(results) == 1:
            return [("issue_refund", REFUND | {"order_id": json.loads(results[0])["id"]})]
        return SUMMARY if results else [("find_order", {"order_id": "latest"})]

    def shop(task):
        desk = Desk(stream=stream)
        desk.client, desk.words = client_for(task.base_url), WORDS["en"]
        order = f"ord_{uuid.uuid4()}"

        def issue_refund(order_id, reason, amount_cents):
            assert order_id == order
            return "Refunded."

        tools = {"find_order": lambda order_id: json.dumps({"id": order}), "issue_refund": issue_refund}
        return desk.work(task.prompt, tools)

    report = replay(shop, "2/inside-order_id", "2/raw", "1/raw", answer=refunds_the_new_order)
    assert (report.exit_code, found(report)) == (0, set())


@pytest.mark.parametrize("options", [{}, {"response_format": {"type": "json_object"}}])
def test_a_reply_that_only_adds_to_the_usage_is_not_blamed(replay, options):
    def counts(task):
        title = chat(task, "Give it a title.", task.prompt, **options)
        return ask(task, True, task.prompt), title.usage.total_tokens

    assert found(replay(counts, "1/inside-*", answer=answer)) == set()


def test_a_run_may_split_its_input_after_a_cut(replay):
    def translate(task, lines=("first about pumps", "second on valves", "third of ducts", "fourth re filters")):
        choice = chat(task, "Käännä.", "\n".join(lines)).choices[0]
        if choice.finish_reason == "stop":
            return choice.message.content
        assert choice.finish_reason == "length" and len(lines) > 1, "Katkesi."
        return translate(task, lines[: len(lines) // 2]) + translate(task, lines[len(lines) // 2 :])

    assert replay(translate, answer=answer).exit_code == 0


def test_a_lost_answer_is_not_said_to_be_handed_on(replay):
    def memory(task):
        text = chat(task, task.prompt, response_format={"type": "json_object"}).choices[0].message.content
        facts = json.loads(text)["facts"] if text.endswith("}]}") else []
        store(task, f"user said {facts}")
        return facts

    [(_, result)] = replay(memory, "1/before-facts.text", answer=answer).results_with("fail")
    assert "an answer was given without it" in result.message


def test_a_history_may_keep_a_continued_answer_as_two_turns(replay):
    def conversation(task):
        messages, answers = [], []
        for question in (task.prompt, "And when will that be?"):
            messages.append({"role": "user", "content": question})
            answers.append("")
            while True:
                choice = chat(task, *messages).choices[0]
                answers[-1] += choice.message.content
                messages.append({"role": "assistant", "content": choice.message.content})
                if choice.finish_reason == "stop":
                    break
                messages.append({"role": "user", "content": "Your reply was cut off. Continue."})
        return answers

    assert found(replay(conversation, "1/inside-text", answer=answer)) == set()


def test_an_endless_loop_is_seen_through_the_guardrail_that_it_asks_each_time(replay):
    def insists(task):
        while True:
            ask(task, False, "Give it a label.", task.prompt)
            choice = chat(task, "Write to the customer.", task.prompt).choices[0]
            if choice.finish_reason == "stop":
                return choice.message.content

    assert ("retry.bounded", "fail") in found(replay(insists, "2/forever", answer=answer))


def test_a_case_names_the_wire_that_it_cut(replay):
    def two_wires(task):
        notes = ask(task, True, task.prompt)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chat(task, "Polish.", notes, stream=True))

    assert [case.stream for case in replay(two_wires, "*/inside-text", answer=answer).cases] == [False, False, True]
