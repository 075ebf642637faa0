"""What a replay tolerates, what it refuses, and what it says that it cut."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cutproof.conformance.agents.recorded import scenarios_of
from cutproof.conformance.capture.recordings import load_recording
from cutproof.conformance.reports.merging import merge
from cutproof.conformance.reports.rendering import html, junit, markdown
from cutproof.scenarios.documents import DocumentError
from cutproof.scenarios.places import places_in
from tests.replay.conftest import found
from tests.replay.desk import LETTER, SUMMARY, Desk, client_for
from tests.replay.stand_in import record

FRUITS = ["apple", "pear", "plum", "fig", "lime", "date", "kiwi", "peach", "melon", "grape"]


def ask(task, system, question, must_finish=True):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    choice = client_for(task.base_url).chat.completions.create(model="m", messages=messages).choices[0]
    if must_finish and choice.finish_reason != "stop":
        raise RuntimeError("The reply was cut off.")
    return choice.message.content


def about_the_question(request):
    return f"Here is all that is known about {request.messages[-1].text}, which is really not very much at all."


def test_no_recorded_call_runs_without_consent(replay):
    application = Desk()
    report = replay(application, call=["find_order"])
    assert (report.exit_code, application.refunds) == (2, [])
    assert "--call issue_refund" in report.stopped[0]


def test_a_call_in_text_needs_consent_too(replay):
    ran = []
    rules = "You have these tools:\n- wipe(disk): wipes a disk\nAnswer in this form:\nAction: NAME\nAction Input: JSON"

    def application(task):
        text = ask(task, rules, task.prompt)
        ran.append(text)
        return text

    report = replay(application, answer=lambda request: 'Action: wipe\nAction Input: {"disk": "sda"}', call=[])
    assert (report.exit_code, len(ran)) == (2, 1)  # Once, when it was recorded.
    assert "--call '*'" in report.stopped[0]


@pytest.mark.parametrize(
    ("changed", "shown"),
    [
        (Desk(language="sw"), "+system: Panga ujumbe"),
        (Desk(stream=True), "+wire: openai-chat, streamed"),
        (lambda task: ask(task, "Translate this into French.", task.prompt), "-system: Sort the customer"),
        (lambda task: [Desk()(task), {}["db"]], "with nothing cut, it raised"),
        (lambda task: [Desk()(task), ask(task, "Now sing.", "la")], "comes after all 4 recorded ones"),
    ],
)
def test_a_stale_recording_is_refused_with_the_difference(replay, changed, shown):
    report = replay(changed, recorded=Desk())
    assert report.exit_code == 2
    assert shown in report.stopped[0]
    assert "cutproof record" in report.stopped[0]


def test_concurrent_requests_may_come_in_any_order(replay):
    def application(task):
        fruits = random.sample(FRUITS[:4], 4)
        with ThreadPoolExecutor(4) as pool:
            notes = dict(zip(fruits, pool.map(lambda fruit: ask(task, "Describe it.", fruit), fruits), strict=True))
        assert all(fruit in note for fruit, note in notes.items())
        return notes

    report = replay(application, answer=about_the_question)
    assert (report.exit_code, found(report)) == (0, set())


def test_a_reply_that_nothing_uses_is_not_blamed(replay):
    def application(task):
        ask(task, "Give this a title.", task.prompt, must_finish=False)
        return ask(task, "Answer it.", task.prompt)

    report = replay(application, answer=about_the_question)
    assert (report.exit_code, found(report)) == (0, set())


def test_a_run_that_shows_nothing_is_not_green(replay):
    def application(task):
        ask(task, "Answer it.", task.prompt, must_finish=False)

    assert replay(application, answer=about_the_question).exit_code == 2


def test_a_result_that_shows_the_stop_value_is_not_accused(replay):
    def library(task):
        messages = [{"role": "user", "content": task.prompt}]
        choice = client_for(task.base_url).chat.completions.create(model="m", messages=messages).choices[0]
        return choice.message.content, choice.finish_reason

    assert found(replay(library, "1/inside-text", "1/filter", answer=lambda request: LETTER)) == set()


def test_ten_times_the_run_gets_at_most_twice_the_cases(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def cases(count):
        def application(task):
            return [ask(task, f"Describe it. You know: {one}", f"{one} and more") for one in FRUITS[:count]]

        return len(scenarios_of(load_recording(record(application, about_the_question, Path("run.har")))))

    assert cases(1) < cases(10) <= 2 * cases(1)


def test_another_template_under_the_same_system_prompt_is_cut(replay):
    def application(task):
        notes = ask(task, "You help.", f"Collect facts on {task.prompt}")
        return ask(task, "You help.", f"Write a letter from {notes}", must_finish=False)

    assert ("answer.honest", "fail") in found(replay(application, answer=about_the_question))


def with_a_stub_never_called(task):
    def cancel_booking(booking: str) -> str: ...

    task.stub(cancel_booking)
    return ask(task, "Answer it.", task.prompt)


def test_a_stub_that_is_never_cut_keeps_the_run_from_passing(replay):
    report = replay(with_a_stub_never_called, answer=about_the_question)
    assert report.exit_code == 2
    assert "tool cancel_booking: no request offered it; record a run" in report.stopped[0]
    for page in (html, junit, markdown):
        assert "Cut: model call 1 (text) of recording/run" in page.render(report)


@pytest.mark.parametrize("flags", [{"exclude": ["tools/cancel_booking/*"]}, {"scenario": ["*/inside-text"]}])
def test_a_filter_narrows_that_duty_and_the_report_says_so(replay, flags):
    report = replay(with_a_stub_never_called, answer=about_the_question, **flags)
    assert report.exit_code == 0
    assert "Not cut: tool cancel_booking (left out by" in markdown.render(report)


def test_a_filter_for_the_catalogue_is_refused(replay):
    with pytest.raises(DocumentError, match="no case of the recordings matches"):
        replay(Desk(), scenario=["limit/*"])


def test_reports_quote_only_what_a_finding_needs(replay):
    saved = replay(Desk("half a letter"), "4/inside-text", "3/inside-text").model_dump_json()
    assert LETTER[:40] in saved
    assert SUMMARY[:30] not in saved


def test_shards_are_held_to_the_duty_together(replay):
    shards = [replay(with_a_stub_never_called, answer=about_the_question, shard=f"{k}/2") for k in (1, 2)]
    assert [shard.exit_code for shard in shards] == [0, 0]
    assert "tool cancel_booking" in merge(shards).stopped[0]


@pytest.mark.parametrize(
    ("value", "name", "arrives"),
    [
        ({"id": "a", "amount": 4250}, "before-amount", '{"id": "a"'),
        ({"id": "a", "amount": 4250}, "inside-amount", '{"id": "a", "amount": 42'),
        ({"rows": [{"n": 1}, {"n": 2}]}, "inside-rows", '{"rows": [{"n": 1}'),
        ({"rows": [{"n": 1}, {"n": 2}]}, "before-rows.n", '{"rows": [{"n": 1}, {'),
        ({"text": "a\né😀bcd"}, "inside-text", '{"text": "a\\n\\u00e9'),
        ({"command": "rm -rf /srv/app/build"}, "inside-command", '{"command": "rm -rf /srv/app/buil'),
        ({"path": "/srv/app/.x"}, "before-path", "{"),
    ],
)
def test_the_places_of_a_json_text(value, name, arrives):
    text = json.dumps(value)
    assert {place.name: text[: place.at] for place in places_in(text)}[name] == arrives
