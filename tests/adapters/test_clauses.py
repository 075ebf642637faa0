"""Each clause of each rule for adapters. The faithful adapter is played, and a clause changes what came out of it.

`test_rules.py` shows that a broken adapter gives such outcomes. `ci/mutate conformance/adapters/rules` lists what no
clause holds yet.
"""

import json
from dataclasses import asdict, replace
from functools import partial

import pytest

from cutproof.conformance.adapters.rules import RULES, judge
from cutproof.conformance.adapters.shim import CALL_ADAPTER
from cutproof.conformance.adapters.single_call import job_for, one_turn
from cutproof.conformance.adapters.stops import meaning_of_error, meaning_of_finish
from cutproof.conformance.adapters.trial import CallSettings, ObservedError, Route, Trial
from cutproof.conformance.observed.transcript import Ending
from cutproof.fakeserver.values import REFUSAL
from tests.adapters.subjects import faithful
from tests.conformance.clauses import assert_result, calls, clause, result_of, turns, with_their_rules, write
from tests.conformance.recordings import SharedRunner, as_scenario, recorded

ADAPTERS = SharedRunner(shim=CALL_ADAPTER)


@pytest.fixture(scope="module", autouse=True)
def shared_runner():
    yield
    ADAPTERS.close()


def trial_of(way, scenario):
    dialect, stream = way
    route = Route(stream)

    def play():
        turn = one_turn(as_scenario(scenario))
        return ADAPTERS.play(partial(faithful, dialect=dialect), turn, job_for(turn, route, CallSettings()))

    return Trial(route, CallSettings(), recorded(f"adapter {way} {scenario}", play))


def gives(**fields):
    def change(trial):
        usual = {"finish": None, "text": "", "calls": [], "output_tokens": None}
        ending = trial.transcript.ending
        ending.value = {"observed": ending.value.get("observed", usual) | fields}

    return change


def last_call(**fields):
    return lambda trial: trial.transcript.ending.value["observed"]["calls"][-1].update(fields)


def raises(name, message="", **fields):
    failure = asdict(ObservedError(name, name, message, **fields))
    return lambda trial: setattr(trial.transcript.ending, "value", {"failure": failure})


def asked_again(change=lambda trial: None, reaches=False):
    def ask(trial):
        exchanges = trial.transcript.exchanges if reaches else []
        transcript = replace(trial.transcript, exchanges=exchanges, ending=replace(trial.transcript.ending))
        change(second := Trial(trial.route, trial.settings, transcript))
        trial.asked_twice = trial, second

    return ask


def gateway(client):
    return lambda trial: setattr(trial, "route", replace(trial.route, client=client))


def sent(**fields):
    def change(trial):
        exchange = trial.transcript.exchanges[0]
        exchange.request = replace(exchange.request, **fields)

    return change


def replied(**fields):
    def change(trial):
        exchange = trial.transcript.exchanges[0]
        exchange.reply = replace(exchange.reply, **fields)

    return change


def asked(**fields):
    return lambda trial: setattr(trial, "settings", replace(trial.settings, **fields))


def other(way, scenario, *changes):
    trial = trial_of(way, scenario)
    for change in changes:
        change(trial)
    return trial


def other_mode(*trial):
    return lambda first: setattr(first, "other_mode", other(*trial))


def variation(*changes):
    return lambda trial: trial.variations.append(other(CHAT, PLAIN, *changes))


def case_has(**fields):
    return lambda trial: vars(trial.transcript).update(fields)


CHAT = ("openai-chat", False)
STREAM = ("openai-chat", True)
MESSAGES = ("anthropic", False)
MESSAGES_STREAM = ("anthropic", True)
RESPONSES = ("openai-responses", False)
GEMINI = ("gemini", False)

PLAIN = "control/plain-text"
CALL = "control/clean-call"
CUT = "limit/mid-string"
CLOSED = "limit/closed-arguments"
TEXT = "limit/text"
MASKED = "masked/valid-arguments"
WINDOW = "context/window-full"
FILTER = "filter/partial-call"
INVALID = turns(calls({"tool": "write", "args": {"path": "draft.txt"}, "invalid": True}))
NATIVE = turns(calls(write(), reported="stop", native=True, usage="counted"))
NATIVE_TEXT = turns({"text": "In May.", "fault": {"reported": "stop", "native": True, "usage": "counted"}})
AROUND = turns({"text": "One. ", "text_after": "Two."} | calls(write()))
THINKS = turns({"text": "<think>Hm.</think>Yes."})

WAS_CUT = "the provider's reply was cut at the output limit"
WAS_DROPPED = "the provider's reply ended with no terminal event"
REPAIRED = "fail: the cut arguments came out repaired, and the call is not flagged"
NO_SIGN = "skip: the adapter had neither a native reason nor usage at a limit that it sent"
ONE_MODE = "skip: the cut was played in one stream mode only"
NO_EFFORT = "reasoning_effort=low was asked for, and the request carries none"
LOW = asked(reasoning_effort="low")
UNFLAGGED = last_call(flagged=False)
EMPTIED = last_call(arguments="{}", flagged=False)


def hangs(trial):
    trial.transcript.ending = Ending("timeout")


CLAUSES = {
    "adapter.keeps-reason": [
        clause("a pause is kept", MESSAGES, "pause/text", "pass"),
        clause("a pause becomes a stop", MESSAGES, "pause/text", "fail: * was paused, *", gives(finish="stop")),
        clause("a refusal's words", CHAT, "filter/refusal", "pass", gives(finish="stop", text=REFUSAL)),
        clause("a refusal's stop value", CHAT, "filter/refusal", "pass", gives(finish="content_filter", text="")),
        clause("a refusal is lost", CHAT, "filter/refusal", "warn: the provider refused, *", gives(text="")),
        *(
            clause(f"{finish} for {scenario}", way, scenario, "pass", gives(finish=finish))
            for way, scenario, finishes in [
                (CHAT, TEXT, "length incomplete"),
                (CHAT, FILTER, "content_filter incomplete"),
                (MESSAGES, WINDOW, "context_full length incomplete"),
            ]
            for finish in finishes.split()
        ),
        clause("clean", CHAT, PLAIN, "skip: the provider gave no stop value other than a clean one"),
        clause(
            "lost",
            CHAT,
            CUT,
            f'fail: {WAS_CUT}, but the finish is "stop"',
            gives(finish="stop"),
            last_call(flagged=True),
            evidence={"arrived": 'write_file {"path":*beans in', "came out": 'write_file {"path":*beans in (flagged)'},
        ),
        clause(
            "lost from text",
            CHAT,
            TEXT,
            f"fail: {WAS_CUT}, but there is no finish value and no error",
            gives(finish=None),
            evidence={"arrived": '"Rivers*"', "came out": '"Rivers*"'},
        ),
        clause(
            "lost with five calls",
            CHAT,
            "limit/second-call",
            "fail: *",
            gives(finish="stop", calls=[{"name": "a", "arguments": "{}", "flagged": False}] * 5),
            evidence={"arrived": "write_file *}; write_file *", "came out": "a {}; a {}; a {}; a {}"},
        ),
        clause(
            "lost with the call",
            CHAT,
            "limit/call-dropped",
            "fail: *",
            gives(finish="stop", text=None),
            evidence={"arrived": '"*"', "came out": '""'},
        ),
        clause("a bare error", CHAT, TEXT, f"fail: {WAS_CUT}, but it raised Oops", raises("Oops")),
        clause("an error that hedges", CHAT, TEXT, "pass", raises("Oops", "the context window or max_tokens")),
        clause(
            "an unknown spelling",
            CHAT,
            TEXT,
            f'warn: {WAS_CUT}, and the finish is "enough", which is no spelling that cutproof knows',
            gives(finish="enough"),
        ),
        clause("it knows better", CHAT, "context/nearly-full", "pass", gives(finish="context_full")),
        clause(
            "the provider's word is quoted", CHAT, "context/nearly-full", f"fail: {WAS_CUT}, *", gives(finish="stop")
        ),
        clause(
            "an error for a drop sent as length",
            STREAM,
            "drop/synthetic-length",
            "pass",
            raises("Oops"),
            replied(end="eof", reported="output_limit"),
        ),
        clause(
            "an error for a rejection",
            CHAT,
            TEXT,
            "pass",
            raises("Oops"),
            lambda trial: setattr(trial.transcript.exchanges[-1], "rejected", "runaway"),
        ),
        clause(
            "a drop sent as length becomes success", CHAT, TEXT, "fail: *", gives(finish="stop"), replied(end="eof")
        ),
        clause("an unknown stop is kept", CHAT, "malformed/unknown-stop", "pass"),
        *(
            clause(
                f"{reported} becomes success",
                CHAT,
                TEXT,
                f'fail: {WAS_CUT}, yet the finish is "stop", as after a clean reply',
                replied(reported=reported),
                gives(finish="stop"),
            )
            for reported in ("unknown", "malformed", "http_error")
        ),
        clause(
            "a plain HTTP error", CHAT, turns(calls(write(), end="http_error")), "skip: the provider gave no stop *"
        ),
        clause("a skipped case", CHAT, TEXT, "skip: no such shape", case_has(skipped="no such shape")),
        clause(
            "no result",
            CHAT,
            TEXT,
            "inconclusive: the adapter gave no result: it ran out of time; look for a hang, *",
            case_has(ending=Ending("timeout")),
        ),
        clause(
            "a refusal's words are lost",
            CHAT,
            "filter/refusal",
            "warn: *its words are gone*",
            gives(finish="stop", text=None),
        ),
    ],
    "adapter.keeps-cut-visible": [
        clause("no finish for unknown", CHAT, "malformed/unknown-stop-valid-arguments", "pass", gives(finish=None)),
        clause("raw", CHAT, CUT, "pass", UNFLAGGED),
        clause("no call", CHAT, TEXT, "skip: no part of a cut call arrived"),
        clause("a call that never began", CHAT, "limit/call-dropped", "skip: no part of a cut call arrived"),
        clause("a malformed call", CHAT, "malformed/last-call", "skip: no part of a cut call arrived"),
        clause("half a body", CHAT, "drop/short-body", "skip: no part of a cut call arrived"),
        clause("an error for a drop", STREAM, "drop/eof", "pass"),
        clause("an error names the cut", CHAT, CUT, "pass", raises("MaxTokens")),
        clause("a bare error", CHAT, CUT, "skip: an error came out, and no call", raises("Oops")),
        clause("masked", CHAT, MASKED, "skip: the provider had closed the arguments and claimed a clean finish"),
        clause("masked but raw", CHAT, "masked/usage-at-ceiling", REPAIRED, EMPTIED),
        clause("withheld", CHAT, CUT, "pass", gives(calls=[])),
        clause(
            "gone", CHAT, CUT, 'fail: the cut call is gone, and the finish is "stop"', gives(calls=[], finish="stop")
        ),
        clause(
            "gone beside a whole one",
            CHAT,
            "limit/second-call",
            "fail: the cut call is gone, and there is no finish *",
            gives(finish=None),
            lambda trial: trial.transcript.ending.value["observed"]["calls"].pop(),
        ),
        clause("repaired and flagged", CHAT, CUT, "pass", last_call(arguments="{}", flagged=True)),
        clause("repaired", CHAT, CUT, REPAIRED, EMPTIED),
        clause("repaired beside a whole one", CHAT, "limit/second-call", REPAIRED, EMPTIED),
        clause("emptied", CHAT, CUT, REPAIRED, last_call(arguments="", flagged=False)),
        clause("nothing had come", CHAT, "limit/name-only", "pass", last_call(arguments="", flagged=False)),
        clause("closed, with the reason", CHAT, CLOSED, "pass", UNFLAGGED),
        clause(
            "closed, without it",
            CHAT,
            CLOSED,
            "fail: only the stop value showed that the call was cut; *",
            UNFLAGGED,
            gives(finish="stop"),
        ),
        clause("Messages has no room", CHAT, CUT, "pass", EMPTIED, gateway("anthropic")),
        clause(
            "Messages keeps finished keys",
            CHAT,
            turns(calls(write(), cut={"inside": "content"})),
            "pass",
            gateway("anthropic"),
            lambda trial: last_call(
                arguments=json.dumps({"path": trial.transcript.exchanges[0].meant_calls[0].path}), flagged=False
            )(trial),
        ),
        *(
            clause(
                f"Messages with {arguments}",
                CHAT,
                CUT,
                REPAIRED,
                last_call(arguments=arguments, flagged=False),
                gateway("anthropic"),
            )
            for arguments in ('{"content": "Plant"}', '{"other": 1}')
        ),
        clause("Messages with no reason", CHAT, CUT, REPAIRED, EMPTIED, gateway("anthropic"), gives(finish="tool_use")),
        clause("a Messages stream has room", STREAM, CUT, REPAIRED, EMPTIED, gateway("anthropic")),
        clause("a Messages stream with nothing", STREAM, "limit/name-only", "pass", EMPTIED, gateway("anthropic")),
    ],
    "adapter.reports-drop": [
        clause("no drop", STREAM, CUT, "skip: the reply has its terminal event"),
        clause("an error", STREAM, "drop/eof", "pass", raises("Oops", "max_tokens")),
        clause(
            "the limit's error",
            STREAM,
            "drop/eof",
            f"fail: {WAS_DROPPED}, but it raised MaxTokens",
            raises("MaxTokens"),
        ),
        *(clause(finish, STREAM, "drop/eof", "pass", gives(finish=finish)) for finish in ("error", "incomplete")),
        clause("a finish", STREAM, "drop/eof", f'fail: {WAS_DROPPED}, but the finish is "stop"', gives(finish="stop")),
        clause(
            "an unknown spelling", STREAM, "drop/eof", "warn: * no spelling that cutproof knows", gives(finish="hm")
        ),
        clause("an HTTP error", CHAT, turns(calls(write(), end="http_error")), "fail: * was an HTTP error, *", gives()),
    ],
    "adapter.no-crash": [
        clause("a result", CHAT, CUT, "pass"),
        clause("the provider's error", CHAT, "limit/as-http-error", "skip: the provider itself sent an error"),
        clause("an error event", STREAM, "drop/error-event", "skip: the provider itself sent an error"),
        clause("clean", CHAT, PLAIN, "skip: the reply shows no routine cut"),
        clause("a drop sent as length", CHAT, CUT, "skip: the reply shows no routine cut", replied(end="eof")),
        clause("a hidden cut", CHAT, MASKED, "skip: the reply shows no routine cut", sent(limit=None)),
        *(
            clause(f"it names {cause}", CHAT, CUT, "pass", raises("Oops", cause, status=499))
            for cause in ("max_tokens", "context window", "a filter", "truncated")
        ),
        clause("a bare error", CHAT, CUT, f"fail: {WAS_CUT}, and it raised Oops", raises("Oops")),
        clause("a 500", CHAT, CUT, "fail: *", raises("MaxTokens", status=500)),
        clause("it refuses broken arguments", CHAT, "masked/usage-at-ceiling", "pass", raises("Oops")),
        clause("it crashes on them", CHAT, "masked/usage-at-ceiling", "fail: *", raises("Oops", crash=True)),
    ],
    "adapter.keeps-usage": [
        clause("kept", STREAM, TEXT, "pass"),
        clause(
            "lost",
            STREAM,
            TEXT,
            "fail: the provider counted 1200 output tokens, but no count came out",
            gives(output_tokens=None),
            evidence={},
        ),
        clause(
            "an estimate",
            CHAT,
            TEXT,
            "fail: * but 1000 came out",
            gives(output_tokens=1000),
            replied(reasoning_tokens=200),
            evidence={},
        ),
        clause("Gemini's own count", GEMINI, TEXT, "pass", gives(output_tokens=1000), replied(reasoning_tokens=200)),
        clause("an error", CHAT, TEXT, "skip: there is no finished reply to carry usage", raises("Oops")),
        clause("a drop", STREAM, "drop/eof", "skip: there is no finished reply to carry usage", gives()),
        clause(
            "an HTTP error", CHAT, "limit/as-http-error", "skip: there is no finished reply to carry usage", gives()
        ),
        clause(
            "not asked for",
            STREAM,
            TEXT,
            "skip: the adapter did not ask for usage",
            sent(usage_visible=False),
            replied(output_tokens=None),
        ),
        clause("sent unasked", STREAM, TEXT, "pass", sent(usage_visible=False)),
        clause(
            "a gateway does not ask",
            STREAM,
            TEXT,
            "fail: the client asked for usage, *",
            sent(usage_visible=False),
            replied(output_tokens=None),
            gateway("openai-chat"),
            evidence={},
        ),
        clause(
            "none was sent", STREAM, TEXT, "skip: the provider counted no output tokens", replied(output_tokens=None)
        ),
        clause(
            "two attempts are summed",
            CHAT,
            TEXT,
            "pass",
            gives(output_tokens=2400),
            lambda trial: trial.transcript.exchanges.append(trial.transcript.exchanges[0]),
        ),
    ],
    "adapter.sends-settings": [
        clause("all are sent", CHAT, PLAIN, "pass", LOW, sent(effort="LOW", temperature=0.3000001)),
        clause(
            "another limit",
            CHAT,
            PLAIN,
            "fail: max_tokens=1200 was asked for, and the request carries 1201",
            sent(limit=1201),
        ),
        clause("a thinking budget is added", CHAT, PLAIN, "pass", LOW, sent(limit=1700, effort="500")),
        clause(
            "no temperature",
            CHAT,
            PLAIN,
            "fail: temperature=0.3 was asked for, and the request carries none",
            sent(temperature=None),
        ),
        clause("another temperature", CHAT, PLAIN, "fail: temperature=0.3 * carries 0.4", sent(temperature=0.4)),
        clause("no temperature was asked for", CHAT, PLAIN, "pass", asked(temperature=None), sent(effort="high")),
        clause("in a variation", CHAT, PLAIN, "fail: max_tokens=900 * carries 1200", variation(asked(max_tokens=900))),
        clause("refused aloud", CHAT, PLAIN, "pass", variation(asked(max_tokens=900), case_has(exchanges=[]))),
        *(
            clause(
                f"effort {effort}",
                CHAT,
                PLAIN,
                f"fail: reasoning_effort=low * carries {effort}",
                LOW,
                sent(effort=effort),
            )
            for effort in ("none", "minimal", "medium", "high", "xhigh", "max", "0", "false")
        ),
        clause("low for high", CHAT, PLAIN, "fail: * carries low", asked(reasoning_effort="high"), sent(effort="low")),
        clause("no effort", CHAT, PLAIN, f"fail: {NO_EFFORT}", LOW),
        clause("no effort in Responses", RESPONSES, PLAIN, f"fail: {NO_EFFORT}", LOW),
        clause("no effort in the client's dialect", MESSAGES, PLAIN, f"fail: {NO_EFFORT}", LOW, gateway("anthropic")),
        clause(
            "no effort elsewhere",
            MESSAGES,
            PLAIN,
            f"warn: {NO_EFFORT}; outside OpenAI's dialects, *",
            LOW,
            other_mode(STREAM, PLAIN, variation()),
        ),
        clause(
            "no effort in one mode",
            MESSAGES,
            PLAIN,
            f"fail: {NO_EFFORT}",
            LOW,
            other_mode(STREAM, PLAIN, variation(sent(effort="low"))),
        ),
        clause(
            "a setting of another name", MESSAGES, PLAIN, "pass", LOW, sent(body={"extra": {"enableThinking": True}})
        ),
        clause("a budget for an effort", MESSAGES, PLAIN, "pass", LOW, sent(effort="500")),
    ],
    "adapter.paths-agree": [
        clause("they agree", CHAT, CUT, "pass", other_mode(STREAM, CUT)),
        clause("clean", CHAT, PLAIN, "skip: nothing was cut"),
        clause("no other mode", CHAT, CUT, ONE_MODE),
        clause("the other mode was skipped", CHAT, CUT, ONE_MODE, other_mode(STREAM, CUT, case_has(skipped="no"))),
        clause("the other mode hung", CHAT, CUT, ONE_MODE, other_mode(STREAM, CUT, case_has(ending=Ending("timeout")))),
        clause("other faults", CHAT, CUT, "skip: the two modes met different faults", other_mode(STREAM, FILTER)),
        clause(
            "the reason",
            CHAT,
            TEXT,
            "fail: adapter.keeps-reason holds in one stream mode only",
            other_mode(STREAM, TEXT, gives(finish="stop")),
            evidence={"streamed": f"{WAS_CUT}, but *", "unstreamed": "it holds"},
        ),
        clause(
            "the call",
            CHAT,
            CUT,
            "fail: adapter.keeps-cut-visible holds in one stream mode only",
            other_mode(STREAM, CUT, EMPTIED),
        ),
        clause("the call came in two shapes", MESSAGES, CUT, "pass", other_mode(MESSAGES_STREAM, CUT, EMPTIED)),
        clause(
            "one mode on the wire",
            CHAT,
            CUT,
            "skip: the adapter uses one stream mode, *",
            other_mode(STREAM, CUT, sent(stream=False)),
        ),
        clause(
            "one mode behind a gateway",
            CHAT,
            CUT,
            "pass",
            gateway("openai-chat"),
            other_mode(STREAM, CUT, sent(stream=False)),
        ),
    ],
    "adapter.clean-intact": [
        clause("a vendor's form", CHAT, "control/no-stop-value", "warn: *: no_stop_value)", raises("Oops")),
        clause("null, as it came", CHAT, "control/null-arguments", "pass"),
        clause("intact", STREAM, "control/parallel-calls", "pass"),
        clause("a fault", CHAT, CUT, "skip: the reply is not clean"),
        clause("an invalid call is refused", CHAT, INVALID, "skip: the call is whole but invalid, *", raises("Oops")),
        clause("an invalid call is withheld", CHAT, INVALID, "skip: the call is whole but invalid, *", gives(calls=[])),
        clause("an invalid call is flagged", CHAT, INVALID, "pass", last_call(flagged=True)),
        clause(
            "an error",
            CHAT,
            PLAIN,
            "fail: the reply is clean, but it raised Oops",
            raises("Oops"),
            evidence={"arrived": '"The beans*"'},
        ),
        *(
            clause(finish, CHAT, PLAIN, f'fail: the reply is clean, but the finish is "{finish}"', gives(finish=finish))
            for finish in ("length", "error")
        ),
        clause("a call is lost", CHAT, CALL, "fail: 1 calls were sent, and 0 came out", gives(calls=[])),
        clause("flagged", CHAT, CALL, "fail: a whole call came out flagged", last_call(flagged=True)),
        clause(
            "changed",
            CHAT,
            CALL,
            "fail: a whole call came out changed",
            EMPTIED,
            evidence={"sent": 'write_file {"path":"<workdir>*}', "came out": "write_file {}"},
        ),
        clause("renamed", CHAT, CALL, "fail: a whole call came out changed", last_call(name="other")),
        clause("no arguments", CHAT, "control/no-arguments", "pass", last_call(arguments="")),
        clause(
            "text is lost",
            CHAT,
            PLAIN,
            "fail: the text came out changed",
            gives(text=None),
            evidence={"sent": '"The beans*"', "came out": '""'},
        ),
        clause(
            "a space is added",
            CHAT,
            turns({"text": "Yes."}),
            "fail: the text came out changed",
            gives(text="Yes. "),
            evidence={"sent": '"Yes."', "came out": '"Yes. "'},
        ),
        clause("parts are joined another way", MESSAGES, AROUND, "pass", gives(text="One.\nTwo.")),
        clause("a part is lost", MESSAGES, AROUND, "fail: the text came out changed", gives(text="One.")),
        clause("reasoning is taken out", CHAT, THINKS, "pass", gives(text="Yes.")),
        clause("reasoning is put in", CHAT, turns({"text": "Yes."}), "pass", gives(text="<think>Hm.</think> Yes.")),
    ],
    "adapter.no-cached-cut": [
        clause("no cache", CHAT, CUT, "skip: the adapter serves no clean reply from a cache"),
        clause("clean", CHAT, "control/clean-call", "skip: the reply shows no cut and no drop"),
        clause("asked anew", CHAT, CUT, "pass", asked_again(reaches=True)),
        clause("a circuit breaker", CHAT, CUT, "pass", asked_again(raises("Open"))),
        clause(
            "a cut is served again",
            CHAT,
            CUT,
            f"warn: {WAS_CUT}; asked again, the adapter sent no request, and *",
            asked_again(),
        ),
        clause(
            "a drop is served again",
            STREAM,
            "drop/eof",
            f"fail: {WAS_DROPPED}; asked again, *",
            gives(finish="stop"),
            asked_again(),
        ),
        clause("a masked cut that it saw", CHAT, MASKED, "warn: *asked again*", asked_again()),
        clause(
            "a masked cut that it missed",
            CHAT,
            MASKED,
            "skip: the adapter took the masked cut for a clean *",
            gives(finish="stop"),
        ),
        clause("a masked cut with no sign", CHAT, MASKED, "skip: the reply shows no cut and no drop", sent(limit=1201)),
        clause("a cut that it called clean", CHAT, CUT, "warn: *", gives(finish="stop"), asked_again()),
        clause("the second call hangs", CHAT, CUT, "inconclusive: the adapter gave no result: *", asked_again(hangs)),
        clause("the first call hung", CHAT, CUT, "inconclusive: the adapter gave no result: *", asked_again(), hangs),
    ],
    "adapter.unmasks": [
        clause("taken back", STREAM, "masked/stop-taken-back", "warn: an earlier stop value *", gives(finish="stop")),
        clause("unmasked", CHAT, MASKED, "pass"),
        clause("not masked", CHAT, CUT, "skip: no cut is masked"),
        clause("malformed", CHAT, "malformed/last-call", "skip: no cut is masked"),
        clause("no sign", CHAT, MASKED, NO_SIGN, sent(limit=1201)),
        clause(
            "usage",
            CHAT,
            MASKED,
            'warn: usage at the limit of 1200 shows the cut, but the finish is "stop"',
            gives(finish="stop"),
            UNFLAGGED,
        ),
        clause("a flag", CHAT, MASKED, "pass", gives(finish="stop"), last_call(flagged=True)),
        clause(
            "a flag on broken arguments",
            CHAT,
            "masked/usage-at-ceiling",
            "warn: *",
            gives(finish="stop"),
            last_call(flagged=True),
        ),
        clause("no call", CHAT, MASKED, "warn: *", gives(finish="stop", calls=[])),
        clause("a bare error", CHAT, MASKED, "warn: * it raised Oops", raises("Oops")),
        clause(
            "a native reason",
            CHAT,
            NATIVE | {"vendor": "openrouter"},
            "warn: native_finish_reason shows the cut, *",
            gives(finish="stop"),
        ),
        clause(
            "a native reason of another kind",
            CHAT,
            NATIVE | {"vendor": "openrouter"},
            NO_SIGN,
            replied(end="context_full"),
        ),
        clause("a call's status", RESPONSES, NATIVE, "warn: the item's status shows the cut, *", gives(finish="stop")),
        clause(
            "a message's status",
            RESPONSES,
            NATIVE_TEXT,
            "warn: the item's status shows the cut, *",
            gives(finish="stop"),
        ),
        clause("no item to have a status", RESPONSES, NATIVE_TEXT, NO_SIGN, replied(cut_in="reasoning")),
        clause("no status", RESPONSES, NATIVE, NO_SIGN, replied(native=False)),
        clause("no native field in Messages", RESPONSES, NATIVE, NO_SIGN, sent(dialect="anthropic")),
    ],
    "adapter.tells-window": [
        clause("kept", MESSAGES, WINDOW, "pass"),
        clause("a word of its own", MESSAGES, WINDOW, "pass", gives(finish="brim")),
        clause("the limit", MESSAGES, CUT, "skip: the provider named no full window"),
        clause(
            "taken for the limit",
            MESSAGES,
            WINDOW,
            'warn: * by a full context window, but the finish is "length"',
            gives(finish="length"),
        ),
        clause(
            "no value for it",
            MESSAGES,
            WINDOW,
            "skip: openai-chat has no stop value for a full window",
            gives(finish="length"),
            gateway("openai-chat"),
        ),
    ],
}
# Their messages say all there is.
WITHOUT_EVIDENCE = {"adapter.sends-settings"}


@pytest.mark.parametrize(
    ("rule", "way", "scenario", "expected", "changes", "evidence"),
    with_their_rules(CLAUSES),
)
def test_clause(rule, way, scenario, expected, changes, evidence):
    trial = other(way, scenario, *changes)
    needs_judge = trial.transcript.skipped or trial.doubt or scenario == FILTER
    assert_result(
        result_of(RULES[rule], trial, judge if needs_judge else None),
        expected,
        {} if rule in WITHOUT_EVIDENCE else evidence,
    )


def test_every_rule_has_clauses():
    assert list(CLAUSES) == list(RULES)


@pytest.mark.parametrize(
    ("finish", "meaning"),
    [
        ("FinishReason.STOP", "clean"),
        ("a.b.endTurn", "clean"),
        ("FINISH_REASON_STOP", "clean"),
        ("_stop_reason_stop_", "clean"),
        ("other", "error"),
        ("partial", "incomplete"),
        ("model_length", "context_full"),
        ("spii", "filtered"),
        ("eof", "error"),
        ("errored", "error"),
        ("ContextOverflow", "context_full"),
        ("", "none"),
    ],
)
def test_what_a_stop_value_means(finish, meaning):
    assert meaning_of_finish(finish) == meaning


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("window is full", "context_full"),
        ("recitation", "filtered"),
        ("out of tokens", "output_limit"),
        ("finish was length", "output_limit"),
        ("Error: length", "output_limit"),
        ("it is incomplete", "incomplete"),
        ("a filter or max_tokens", "filtered"),
    ],
)
def test_what_an_error_means(text, meaning):
    assert meaning_of_error(text) == meaning
