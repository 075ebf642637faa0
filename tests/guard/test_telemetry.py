import logging

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider

from cutproof.guard import Policy, telemetry
from tests.guard.support import CUT_CALL, CUT_TEXT, LIMIT, PROSE, TEXT, WRITE, Script, read, rendered, sample

CHAT = "openai-chat"


def recovering():
    return Script(rendered(CHAT, True, text=PROSE, calls=[WRITE], fault=CUT_CALL), rendered(CHAT, True, calls=[WRITE]))


def test_each_reply_gives_one_event():
    events = []
    recovering().ask(CHAT, policy=Policy(boost=2, on_event=events.append))
    assert [(e.action, e.finish_reason, e.limit, e.calls_dropped, e.tokens_discarded, e.retries) for e in events] == [
        ("retried", "length", LIMIT, 1, LIMIT, 0),
        ("passed", "tool_calls", 2 * LIMIT, 0, 0, 1),
    ]


def test_a_cut_with_no_call_is_reported():
    events = []
    Script(rendered(CHAT, True, text=TEXT, fault=CUT_TEXT)).ask(
        CHAT, policy=Policy(on_event=events.append, on_text_cut="pass")
    )
    assert [(event.action, event.cause) for event in events] == [("ended", "output_limit")]


def test_logs_hold_no_key_and_no_content(caplog):
    path, body = sample(CHAT, prompt="private prompt")
    with caplog.at_level(logging.DEBUG, "cutproof.guard"):
        recovering().client().post(f"{path}?key=dummy-secret", json=body, headers={"authorization": "dummy-secret"})
    assert [record.cutproof["action"] for record in caplog.records] == ["retried", "passed"]
    assert not any(secret in caplog.text for secret in ("dummy-secret", "private", "notes.txt", PROSE))


def test_a_broken_callback_does_not_cost_the_reply():
    response = recovering().ask(CHAT, policy=Policy(on_event=lambda event: 1 / 0))
    assert len(read(CHAT, response).calls) == 1


def test_the_span_keeps_the_cut_after_a_recovery():
    with TracerProvider().get_tracer("test").start_as_current_span("chat") as span:
        recovering().ask(CHAT)
    assert span.attributes["gen_ai.response.finish_reasons"] == ("length",)
    assert [span.attributes[f"cutproof.{name}"] for name in ("action", "calls_dropped", "retries")] == ["retried", 1, 0]
    assert len(span.events) == 1


def test_a_reply_that_passed_leaves_the_span_alone(dialect, stream):
    with TracerProvider().get_tracer("test").start_as_current_span("chat") as span:
        Script(rendered(dialect, stream, calls=[WRITE])).ask(dialect, stream)
    assert (dict(span.attributes), span.events) == ({}, ())


def test_the_counter(monkeypatch):
    reader = InMemoryMetricReader()
    monkeypatch.setattr(telemetry.metrics, "get_meter", MeterProvider([reader]).get_meter)
    monkeypatch.setattr(telemetry, "_counter", telemetry._counter.__wrapped__)
    recovering().ask(CHAT)
    [metric] = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    counts = {point.attributes["cutproof.action"]: point.value for point in metric.data.data_points}
    assert (metric.name, counts) == ("cutproof.guard.replies", {"retried": 1, "passed": 1})
