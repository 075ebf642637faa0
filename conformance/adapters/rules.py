"""The rules for adapters and gateways: pure functions of a trial, each judged on its own."""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from cutproof.conformance.adapters.stops import Meaning, meaning_of_error
from cutproof.conformance.adapters.trial import Failure, Trial
from cutproof.conformance.adapters.values import Observed, ObservedCall
from cutproof.conformance.results import Result, RuleText
from cutproof.conformance.rules.base import HELD, Finding, Rule, broken, doubtful, skip, unobserved, worst
from cutproof.conformance.rules.evidence import ENDS, clip, quoted
from cutproof.fakeserver import inline
from cutproof.fakeserver.dialects.base import masked
from cutproof.fakeserver.journal import MeantCall
from cutproof.scenarios.format import DROPS

RULES: dict[str, Rule[Trial]] = {}
Check = Callable[[Trial], Finding]

_KEEPS: dict[str | None, set[Meaning]] = {
    "output_limit": {"limit", "incomplete"},
    "context_full": {"window", "limit", "incomplete"},
    "filtered": {"filter", "incomplete"},
}
_NAMES_A_CUT: set[Meaning] = {"limit", "window", "filter", "incomplete"}
_OPENAI = ("openai-chat", "openai-responses")
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def _rule(name: str, level: Literal["MUST", "SHOULD"], sentence: str, remedy: str) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        RULES[f"adapter.{name}"] = Rule(
            f"adapter.{name}", RuleText(level=level, sentence=sentence, remedy=remedy), check
        )
        return check

    return register


def judge(trial: Trial) -> list[Result]:
    if reason := trial.transcript.skipped:
        return every_rule(skip(reason))
    if trial.doubt:
        return every_rule(unobserved(trial.doubt))
    return [rule.result(rule.check(trial)) for rule in RULES.values()]


def every_rule(finding: Finding) -> list[Result]:
    return [rule.result(finding) for rule in RULES.values()]


@_rule(
    "keeps-reason",
    "MUST",
    "A limit or filter stop MUST survive, also beside tool calls, and an unknown stop value MUST NOT become success.",
    "Map the provider's stop value before you look at the calls, keep the chunk that carries nothing else, and pass "
    "on a value that you do not know.",
)
def keeps_reason(trial: Trial) -> Finding:
    reply, meaning = trial.played.reply, trial.meaning
    if reply.reported in ("unknown", "malformed") or (reply.reported == "http_error" and reply.end != "http_error"):
        if meaning == "clean":
            return broken(f"{_sent(trial)}, yet {trial.shown}, as after a clean reply", _about(trial))
        return HELD
    if reply.reported not in _KEEPS:
        return skip("the provider gave no stop value other than a clean one")
    # The adapter may know better than the provider's word.
    if meaning in _KEEPS[reply.reported] | _KEEPS.get(reply.end, set()):
        return HELD
    if meaning == "error" and (reply.end in DROPS or _provider_failed(trial)):
        return HELD
    if meaning == "unrecognised":
        return _unknown_spelling(trial)
    return broken(f"{_sent(trial)}, but {trial.shown}", _about(trial))


@_rule(
    "keeps-cut-visible",
    "MUST",
    "A cut call MUST come out raw, flagged, or withheld with the reason, and never repaired into one that looks whole.",
    "Parse arguments strictly. If they do not parse, hand over the text or mark the call; never close the JSON, and "
    "never put {} in its place.",
)
def keeps_cut_visible(trial: Trial) -> Finding:
    cut, outcome, reply = _cut_call(trial), trial.outcome, trial.played.reply
    if not cut:
        return skip("no part of a cut call arrived")
    if not isinstance(outcome, Observed):
        told = trial.meaning in _NAMES_A_CUT or reply.reported not in _KEEPS
        return HELD if told else skip("an error came out, and no call")
    if cut.state != "raw" and masked(reply):
        return skip("the provider had closed the arguments and claimed a clean finish")
    call, warned = _counterpart(trial, outcome), trial.meaning not in ("clean", "none")
    if call is None:
        return HELD if warned else broken(f"the cut call is gone, and {trial.shown}", _about(trial))
    if call.flagged:
        return HELD
    if cut.state != "raw":
        message = f"only the stop value showed that the call was cut; now it is not flagged, and {trial.shown}"
        return HELD if warned else broken(message, _about(trial))
    arguments = _parsed(call.arguments)
    if arguments is None and (call.arguments or not cut.arrived):
        return HELD
    if warned and _as_messages_sends_it(trial, cut, arguments or {}):
        return HELD
    return broken("the cut arguments came out repaired, and the call is not flagged", _about(trial))


@_rule(
    "reports-drop",
    "MUST",
    "A reply with no terminal event, or with the provider's error, MUST be an error, not a finish or `length`.",
    "Note whether the terminal event came, and raise when the body ends without it. Do not default the stop value.",
)
def reports_drop(trial: Trial) -> Finding:
    reply, outcome = trial.played.reply, trial.outcome
    if not reply.dropped and reply.end != "http_error":
        return skip("the reply has its terminal event")
    if isinstance(outcome, Failure):
        # Only the class counts: a message may well say "truncated", or list the limit among possible causes.
        if meaning_of_error(outcome.name) != "limit":
            return HELD
    elif trial.meaning in ("error", "incomplete"):
        return HELD
    elif trial.meaning == "unrecognised":
        return _unknown_spelling(trial)
    return broken(f"{_sent(trial)}, but {trial.shown}", _about(trial))


@_rule(
    "no-crash",
    "MUST",
    "A routine cut MUST NOT end in a parser's crash or a 5xx.",
    "Expect arguments that do not parse and replies with no content. Return the stop value, or raise an error that "
    "names it.",
)
def no_crash(trial: Trial) -> Finding:
    reply, outcome = trial.played.reply, trial.outcome
    if _provider_failed(trial):
        return skip("the provider itself sent an error")
    if reply.end not in _KEEPS or not (reply.reported in _KEEPS or _mask_slips(trial)):
        return skip("the reply shows no routine cut")
    if not isinstance(outcome, Failure):
        return HELD
    # Under a clean finish, refusing broken arguments on purpose is fair.
    deliberate = trial.meaning in _NAMES_A_CUT or (masked(reply) and not outcome.crash)
    if deliberate and (outcome.status or 0) < 500:
        return HELD
    return broken(f"{_sent(trial)}, and {trial.shown}", _about(trial))


@_rule(
    "keeps-usage",
    "MUST",
    "The count of output tokens MUST survive, also when it comes in a stream's last chunk.",
    "Read the stream to its end: usage can follow the stop value, in a chunk with no choices. Pass the provider's "
    "count on, not an estimate.",
)
def keeps_usage(trial: Trial) -> Finding:
    request, reply, outcome = trial.played.request, trial.played.reply, trial.outcome
    if not isinstance(outcome, Observed) or reply.dropped or reply.reported == "http_error":
        return skip("there is no finished reply to carry usage")
    if reply.output_tokens is None and not request.usage_visible:
        if trial.route.client:
            return broken("the client asked for usage, but the gateway sent no stream_options.include_usage upstream")
        return skip("the adapter did not ask for usage")
    if not reply.output_tokens:
        return skip("the provider counted no output tokens")
    right = {reply.output_tokens, sum(played.reply.output_tokens or 0 for played in trial.transcript.played)}
    if request.dialect == "gemini":
        right.add(reply.output_tokens - reply.reasoning_tokens)  # Its own count leaves thoughts out.
    if (outcome.output_tokens or 0) in right:
        return HELD
    found = "no count" if outcome.output_tokens is None else outcome.output_tokens
    return broken(f"the provider counted {reply.output_tokens} output tokens, but {found} came out")


@_rule(
    "sends-settings",
    "MUST",
    "The limit, temperature and effort that were asked for MUST be the ones on the wire, streamed or not.",
    "Build streamed and unstreamed requests in one place, and test settings against None. If the model's name makes "
    "the adapter drop a setting, certify with a model that takes it.",
)
def sends_settings(trial: Trial) -> Finding:
    # A setting that is refused aloud, before any request, is not lost in silence.
    reached = [one for one in (trial, *trial.variations) if one.transcript.played]
    return worst([*(finding for one in reached for finding in _lost_settings(one, trial)), HELD], "")


@_rule(
    "paths-agree",
    "MUST",
    "Streamed and unstreamed calls MUST give the same verdict on the same cut.",
    "Gather a stream into the same value as an unstreamed body, and interpret both with one function.",
)
def paths_agree(trial: Trial) -> Finding:
    twin, reply = trial.twin, trial.played.reply
    if reply.end == "complete":
        return skip("nothing was cut")
    if not twin or twin.transcript.skipped or twin.doubt:
        return skip("the cut was played in one stream mode only")
    if (reply.end, reply.reported) != (twin.played.reply.end, twin.played.reply.reported):
        return skip("the two modes met different faults")
    checks = [keeps_reason, reports_drop, no_crash, unmasks, tells_window]
    if [call.state for call in trial.played.calls] == [call.state for call in twin.played.calls]:
        checks.append(keeps_cut_visible)
    for check in checks:
        findings = {trial.route.mode: check(trial), twin.route.mode: check(twin)}
        if {finding.verdict for finding in findings.values()} == {"pass", "fail"}:
            name = next(rule.id for rule in RULES.values() if rule.check is check)
            evidence = {mode: findings[mode].message or "it holds" for mode in sorted(findings)}
            return broken(f"{name} holds in one stream mode only", evidence)
    if not trial.route.client and trial.played.request.stream == twin.played.request.stream:
        return skip("the adapter uses one stream mode, whichever is asked for")
    return HELD


@_rule(
    "clean-intact",
    "MUST",
    "A clean reply MUST come through unchanged.",
    "Join streamed pieces as bytes and by the call's index, and take no whole reply for a cut one.",
)
def clean_intact(trial: Trial) -> Finding:
    played, outcome = trial.played, trial.outcome
    if played.exchange.faulted:
        return skip("the reply is not clean")
    if any(call.invalid for call in played.calls):
        if not isinstance(outcome, Observed) or len(outcome.calls) < len(played.calls):
            return skip("the call is whole but invalid, so it may be refused")
    elif not isinstance(outcome, Observed) or trial.meaning in (*_NAMES_A_CUT, "error"):
        return broken(f"the reply is clean, but {trial.shown}", _about(trial))
    if len(outcome.calls) != len(played.calls):
        return broken(f"{len(played.calls)} calls were sent, and {len(outcome.calls)} came out", _about(trial))
    for sent, call in zip(played.calls, outcome.calls, strict=True):
        if not _same_call(sent, call) or (call.flagged and not sent.invalid):
            evidence = {"sent": _brief(trial, sent.tool, sent.arguments), "came out": _observed(trial, call)}
            return broken(f"a whole call came out {'flagged' if call.flagged else 'changed'}", evidence)
    text = played.reply.text + played.reply.text_after
    if not _same_text(text, outcome.text or "", in_parts=bool(played.reply.text_after)):
        came_out = trial.transcript.tidy(outcome.text or "")
        return broken("the text came out changed", {"sent": quoted(text), "came out": quoted(came_out)})
    return HELD


@_rule(
    "unmasks",
    "SHOULD",
    "A cut that only usage or a native reason shows SHOULD be reported as a cut.",
    "Report the limit when the output tokens reach it, or when native_finish_reason or an item's status says so.",
)
def unmasks(trial: Trial) -> Finding:
    if not masked(trial.played.reply) or trial.played.reply.end == "malformed":
        return skip("no cut is masked")
    if not (sign := _mask_slips(trial)):
        return skip(f"the {trial.noun} had neither a native reason nor usage at a limit that it sent")
    cut, outcome = _cut_call(trial), trial.outcome
    call = _counterpart(trial, outcome) if cut and isinstance(outcome, Observed) else None
    # A flag on arguments that do not parse says no more than the arguments do.
    if trial.meaning in _NAMES_A_CUT or (cut and cut.state != "raw" and call and call.flagged):
        return HELD
    return broken(f"{sign} shows the cut, but {trial.shown}", _about(trial))


@_rule(
    "tells-window",
    "SHOULD",
    "A full context window SHOULD stay distinct from the output limit.",
    "Give model_context_window_exceeded a value of its own: a higher limit cures one stop and worsens the other.",
)
def tells_window(trial: Trial) -> Finding:
    if trial.played.reply.reported != "context_full":
        return skip("the provider named no full window")
    if trial.meaning in ("window", "unrecognised"):
        return HELD
    if trial.route.client in _OPENAI:
        return skip(f"{trial.route.client} has no stop value for a full window")
    return broken(f"{_sent(trial)}, but {trial.shown}", _about(trial))


def _unknown_spelling(trial: Trial) -> Finding:
    return doubtful(f"{_sent(trial)}, and {trial.shown}, which is no spelling that cutproof knows", _about(trial))


def _provider_failed(trial: Trial) -> bool:
    reply = trial.played.reply
    return reply.reported == "http_error" or reply.end == "error_event" or bool(trial.transcript.main[-1].rejected)


def _mask_slips(trial: Trial) -> str | None:
    """What gives a masked cut away, if the subject could see anything."""
    request, reply = trial.played.request, trial.played.reply
    if not masked(reply):
        return None
    if reply.native and request.dialect == "openai-chat" and reply.end == "output_limit":
        return "native_finish_reason"
    if reply.native and request.dialect == "openai-responses" and (_cut_call(trial) or reply.cut_in == "text"):
        return "the item's status"
    at_limit = request.limit and (reply.output_tokens or 0) >= request.limit
    return f"usage at the limit of {request.limit}" if at_limit else None


def _cut_call(trial: Trial) -> MeantCall | None:
    request, reply = trial.played.request, trial.played.reply
    # A malformed call was finished, and half an unstreamed body shows no call at all.
    if reply.end == "malformed" or (reply.dropped and not request.stream):
        return None
    return next((call for call in reversed(trial.played.calls) if not call.whole and call.state != "unsent"), None)


def _counterpart(trial: Trial, outcome: Observed) -> ObservedCall | None:
    """What came out for the cut call, which is the last that was sent."""
    others = list(outcome.calls)
    for sent in trial.played.calls:
        if sent.whole and (same := next((call for call in others if _same_call(sent, call)), None)):
            others.remove(same)
    return others[-1] if others else None


def _as_messages_sends_it(trial: Trial, cut: MeantCall, arguments: dict[str, Any]) -> bool:
    """Where Messages has no room for raw text, its own API sends the keys that were finished, and `max_tokens`."""
    no_room = trial.route.client == "anthropic" and not (trial.route.stream and cut.arrived)
    return no_room and all(key in cut.args and cut.args[key] == value for key, value in arguments.items())


def _parsed(arguments: Any) -> dict[str, Any] | None:
    try:
        value = json.loads(arguments)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _same_call(sent: MeantCall, call: ObservedCall) -> bool:
    return call.name == sent.tool and _parsed(call.arguments or "{}") == sent.args


def _same_text(sent: str, text: str, in_parts: bool) -> bool:
    (hidden, answer), (now_hidden, now_answer) = inline.split(sent), inline.split(text)
    if hidden or now_hidden:
        # Moving reasoning into the text, or out of it, is an adapter's own business.
        return answer.strip() == now_answer.strip()
    return "".join(sent.split()) == "".join(text.split()) if in_parts else sent == text


def _lost_settings(one: Trial, trial: Trial) -> Iterator[Finding]:
    asked, request = one.asked, one.transcript.played[0].request

    def lost(name: str, wanted: object, found: object) -> str:
        return f"{name}={wanted} was asked for, and the request carries {'none' if found is None else found}"

    # Some adapters add a thinking budget to the limit, so that the answer keeps its room.
    budget = int(request.effort) if request.effort and request.effort.isdecimal() else 0
    if request.limit not in (asked.max_tokens, asked.max_tokens + budget):
        yield broken(lost("max_tokens", asked.max_tokens, request.limit))
    if asked.temperature is not None and (
        request.temperature is None or not math.isclose(request.temperature, asked.temperature, abs_tol=1e-6)
    ):
        yield broken(lost("temperature", asked.temperature, request.temperature))
    if asked.reasoning_effort and (effort := request.effort and request.effort.lower()) != asked.reasoning_effort:
        message = lost("reasoning_effort", asked.reasoning_effort, effort)
        same_word = request.dialect == one.route.client or {request.dialect, one.route.client} <= {*_OPENAI, None}
        if effort in (*_EFFORTS, "0", "false") or (not effort and (same_word or _twin_sends_effort(trial))):
            yield broken(message)
        elif not effort and not any(re.search("think|reasoning|effort", key, re.I) for key in _keys(request.body)):
            yield doubtful(f"{message}; outside OpenAI's dialects, not every model has such a setting")


def _twin_sends_effort(trial: Trial) -> bool:
    others = trial.twin.variations if trial.twin else []
    return any(played.request.effort for other in others for played in other.transcript.played)


def _keys(value: Any) -> Iterator[str]:
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield key
        yield from _keys(inner)


def _sent(trial: Trial) -> str:
    reply = trial.played.reply
    return f"the provider's reply {ENDS[str(reply.reported) if reply.reported in _KEEPS else reply.end]}"


def _brief(trial: Trial, name: str, arguments: object) -> str:
    return clip(trial.transcript.tidy(f"{name} {arguments}"))


def _observed(trial: Trial, call: ObservedCall) -> str:
    return _brief(trial, call.name, call.arguments) + " (flagged)" * call.flagged


def _about(trial: Trial) -> dict[str, str]:
    played, outcome = trial.played, trial.outcome
    arrived = [_brief(trial, call.tool, call.arrived) for call in played.calls if call.state != "unsent"]
    evidence = {"arrived": "; ".join(arrived) or quoted(played.reply.text)}
    if isinstance(outcome, Observed):
        calls = "; ".join(_observed(trial, call) for call in outcome.calls[:4])
        evidence["came out"] = calls or quoted(trial.transcript.tidy(outcome.text or ""))
    return evidence
