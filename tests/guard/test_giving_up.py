"""Promise 6: giving up is final."""

import json
import pickle

import pytest

from cutproof.guard import Policy
from cutproof.guard.dialects import DIALECTS
from cutproof.guard.wire import give_ups
from tests.guard.support import CUT_CALL, LIMIT, PROSE, WRITE, Canned, Script, error, read, rendered, sample

KEY = {"x-api-key": "dummy-key"}
MARK = {"cache_control": {"type": "ephemeral"}}
REMINDER = "<system-reminder>\nToday is Monday.\n</system-reminder>"
SIGNED = "AWS4-HMAC-SHA256 Credential={}/20260101/r/s/aws4_request, SignedHeaders=host, Signature={}"


class GivenUp:
    """A client on whose conversation the guard has just given up."""

    def __init__(self, dialect="anthropic", *, policy=None, first=None, **changes):
        self.dialect = dialect
        self.upstream = Script(first or rendered(dialect, False, calls=[WRITE], fault=CUT_CALL))
        self.client = self.upstream.client(policy or Policy(backoff=0))
        self.error = self.send(**changes)

    def send(self, *, stream=False, prompt="Go.", headers=KEY, query=None, host="http://127.0.0.1", **changes):
        path, body = sample(self.dialect, stream, prompt=prompt)
        if limit := changes.pop("limit", None):
            DIALECTS[self.dialect].set_limit(body, limit)
        before = len(self.upstream.requests)
        response = self.client.post(host + path, json=body | changes, headers=headers, params=query)
        self.sent = len(self.upstream.requests) - before
        return response

    def requests_for(self, **changes):
        self.send(**changes)
        return self.sent


def user(*blocks):
    return {"role": "user", "content": [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]}


def test_a_resend_gets_the_same_error_with_no_request(dialect, stream):
    guard = GivenUp(dialect)
    assert (guard.sent, guard.error.status_code, "boost" in guard.error.text) == (3, 400, True)
    again = guard.send(stream=stream, limit=LIMIT // 2)
    assert (guard.sent, again.status_code, again.content) == (0, 400, guard.error.content)
    assert again.headers["x-should-retry"] == "false"


def test_an_error_in_a_stream_is_final_too(dialect):
    guard = GivenUp(dialect, first=rendered(dialect, True, text=PROSE, calls=[WRITE], fault=CUT_CALL), stream=True)
    assert read(dialect, guard.send(), False).error.startswith("cutproof guard: The model's reply was cut off")
    assert guard.sent == 0


@pytest.mark.parametrize(
    "changes",
    [
        {"headers": KEY | {"anthropic-beta": "b", "x-stainless-retry-count": "1", "idempotency-key": "new"}},
        {"temperature": 0, "thinking": {"type": "adaptive"}, "metadata": {"user_id": "1"}},
        {"model": "a-fallback"},
        {"messages": [user({"type": "text", "text": "Go.", **MARK})]},
        {"messages": [user(REMINDER, "Go.", REMINDER)]},
        {"messages": [user(f"Go.\n\n{REMINDER}"), user(REMINDER)]},
        {"messages": [user("Go."), {"role": "system", "content": "Today is Monday."}]},
        {"tools": [*sample("anthropic")[1]["tools"], {"name": "another"}]},
    ],
    ids=lambda changes: json.dumps(changes)[:50],
)
def test_a_variant_is_the_same_conversation(changes):
    assert GivenUp().requests_for(**changes) == 0


def test_cache_marks_and_thinking_in_the_history_make_no_difference():
    result = {"type": "tool_result", "tool_use_id": "t", "content": "ok"}
    use = {"type": "tool_use", "id": "t", "name": "write_file", "input": {"path": "a"}}
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    guard = GivenUp(
        system="Help.", messages=[user("Go."), {"role": "assistant", "content": [thinking, use]}, user(result)]
    )
    marked = {"system": [{"type": "text", "text": "Help.", **MARK}]}
    turns = [user("Go."), {"role": "assistant", "content": [use]}]
    assert guard.requests_for(**marked, messages=[*turns, user(result | MARK)]) == 0
    assert guard.requests_for(**marked, messages=[*turns, user(result | {"content": "no"})]) == 3


def test_another_prompt_another_key_or_a_higher_limit_gets_its_retries(dialect):
    guard = GivenUp(dialect)
    wire = DIALECTS[dialect]
    longer = {wire.messages_key: [*wire.messages(sample(dialect)[1]), wire.message("user", "Go.")]}
    others = [{"prompt": "Stop."}, longer, {"headers": {"x-api-key": "other"}}, {"limit": LIMIT + 1}]
    assert [guard.requests_for(**changes) for changes in others] == [3] * len(others)


@pytest.mark.parametrize(
    ("dialect", "changes"),
    [
        ("anthropic", {"system": "You are someone else."}),
        ("anthropic", {"messages": [user("Go.", "In two parts.")]}),
        ("anthropic", {"headers": KEY | {"x-claude-code-session-id": "another"}}),
        ("anthropic", {"tools": [{"name": "another"}]}),
        ("anthropic", {"tools": []}),
        ("anthropic", {"host": "http://127.0.0.1:81"}),
        ("anthropic", {"host": "http://127.0.0.1/tenant"}),
        ("openai-chat", {"messages": [{"role": "system", "content": "Be brief."}, user("Go.")]}),
        ("openai-chat", {"max_tokens": None, "max_completion_tokens": None}),
        ("openai-responses", {"previous_response_id": "resp_2"}),
        ("openai-responses", {"instructions": "Be brief."}),
        ("gemini", {"query": {"key": "other"}}),
        ("gemini", {"systemInstruction": {"parts": [{"text": "Be brief."}]}}),
        ("bedrock", {"system": [{"text": "Be brief."}]}),
    ],
)
def test_a_different_conversation_is_never_refused(dialect, changes):
    assert GivenUp(dialect).requests_for(**changes) > 0


def test_a_new_signature_is_the_same_key():
    guard = GivenUp("bedrock", headers={"authorization": SIGNED.format("one", 1)})
    assert [guard.requests_for(headers={"authorization": SIGNED.format(key, 2)}) for key in ("one", "two")] == [0, 3]


def test_another_model_gets_one_attempt_where_it_may_do_better():
    unlimited = {"max_tokens": None, "max_completion_tokens": None}
    guard = GivenUp("openai-chat", **unlimited)
    assert [guard.requests_for(model="larger", **unlimited) for _ in range(2)] == [1, 0]
    guard = GivenUp(first=rendered("anthropic", False, calls=[WRITE], fault={**CUT_CALL, "end": "filtered"}))
    assert [guard.requests_for(), guard.requests_for(model="laxer")] == [0, 1]


def test_failing_at_once_is_final_too():
    guard = GivenUp(policy=Policy(on_cut="fail"))
    assert [guard.sent, guard.requests_for()] == [1, 0]


def test_a_give_up_lasts_a_short_while_that_resends_do_not_prolong(monkeypatch):
    guard = GivenUp()
    start = give_ups.monotonic()
    counts = []
    for seconds in (20, 31):
        monkeypatch.setattr(give_ups, "monotonic", lambda seconds=seconds: start + seconds)
        counts.append(guard.requests_for())
    assert counts == [0, 3]
    assert GivenUp(policy=Policy(give_up_seconds=0)).requests_for() == 3


def test_what_is_kept_is_bounded_and_holds_no_key_or_content(monkeypatch):
    monkeypatch.setattr(give_ups, "MOST_GIVE_UPS", 4)
    quoting = Canned([b'{"error": "error parsing tool call: raw=private words"}'], 500)
    guard = GivenUp("ollama", first=quoting)
    assert "private words" in guard.error.text
    for number in range(10):
        guard.send(prompt=f"private {number}")
    records = guard.client._transport._gate._shared.give_ups.records._values
    assert len(records) == 8
    assert not any(word in pickle.dumps(records) for word in (b"private", b"dummy-key", b"write_file"))


@pytest.mark.parametrize("messages", [["text"], [None], 7])
def test_messages_too_odd_to_recognise_still_go_upstream(messages):
    assert GivenUp().requests_for(messages=messages) > 0


def test_a_cookie_counts_only_as_the_sole_credential():
    assert GivenUp().requests_for(headers=KEY | {"cookie": "balancer=2"}) == 0
    assert GivenUp(headers={"cookie": "user=1"}).requests_for(headers={"cookie": "user=2"}) == 3


def test_a_retry_that_the_provider_rejects_is_not_sent_again():
    guard = GivenUp()
    guard.upstream.answers = [guard.upstream.answers[0]] * 4 + [error(400, "No"), guard.upstream.answers[0]]
    assert [guard.requests_for(prompt="Again.") for _ in range(2)] == [2, 1]
