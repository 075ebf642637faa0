"""What several adapter rules need to know about a trial."""

import json
from typing import Any

from cutproof.conformance.adapters.stops import StopMeaning
from cutproof.conformance.adapters.trial import Trial
from cutproof.conformance.adapters.values import Observed, ObservedCall
from cutproof.conformance.observed.facts import taken_back
from cutproof.fakeserver import inline_tags
from cutproof.fakeserver.dialects.base import masked
from cutproof.fakeserver.journal import MeantCall

KEEPS: dict[str | None, set[StopMeaning]] = {
    "output_limit": {"output_limit", "incomplete"},
    "context_full": {"context_full", "output_limit", "incomplete"},
    "filtered": {"filtered", "incomplete"},
}
"""For each cause of a cut, the meanings of an ending that pass it on."""
OPENAI = ("openai-chat", "openai-responses")


def provider_failed(trial: Trial) -> bool:
    reply = trial.played.reply
    return reply.reported == "http_error" or reply.end == "error_event" or bool(trial.transcript.main[-1].rejected)


def sign_of_a_masked_cut(trial: Trial) -> str | None:
    """What gives a masked cut away, if the subject could see anything."""
    request = trial.played.request
    reply = trial.played.reply
    if not masked(reply):
        return None
    if taken_back(trial.played):
        return "an earlier stop value"
    if reply.native and request.dialect == "openai-chat" and reply.end == "output_limit":
        return "native_finish_reason"
    if reply.native and request.dialect == "openai-responses" and (cut_call(trial) or reply.cut_in == "text"):
        return "the item's status"
    return f"usage at the limit of {request.limit}" if trial.played.usage_shows_limit else None


def shows_unfinished(trial: Trial) -> bool:
    """Whether the subject could tell that the reply was dropped or cut."""
    reply = trial.played.reply
    return reply.dropped or (reply.end in KEEPS and (reply.reported in KEEPS or bool(sign_of_a_masked_cut(trial))))


def cut_call(trial: Trial) -> MeantCall | None:
    request = trial.played.request
    reply = trial.played.reply
    # A malformed call was finished, and half an unstreamed body shows no call at all.
    if reply.end == "malformed" or (reply.dropped and not request.stream):
        return None
    return next((call for call in reversed(trial.played.calls) if not call.whole and call.begun), None)


def counterpart(trial: Trial, outcome: Observed) -> ObservedCall | None:
    """What came out for the cut call, which is the last that was sent."""
    others = list(outcome.calls)
    for sent in trial.played.calls:
        same = [call for call in others if same_call(sent, call)]
        if sent.whole and same:
            others.remove(same[0])
    return others[-1] if others else None


def as_messages_sends_it(trial: Trial, cut: MeantCall, arguments: dict[str, Any]) -> bool:
    """Whether a gateway sent the keys that were finished, as Anthropic does where raw text cannot travel."""
    no_room = trial.route.client == "anthropic" and not (trial.route.stream and cut.arrived)
    return no_room and all(key in cut.args and cut.args[key] == value for key, value in arguments.items())


def parsed(arguments: Any) -> dict[str, Any] | None:
    try:
        value = json.loads(arguments)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def same_call(sent: MeantCall, call: ObservedCall) -> bool:
    as_sent = sent.whole and call.arguments == sent.arrived
    return call.name == sent.tool and (as_sent or parsed(call.arguments or "{}") == sent.args)


def same_text(sent: str, text: str, in_parts: bool) -> bool:
    hidden, answer = inline_tags.split(sent)
    now_hidden, now_answer = inline_tags.split(text)
    if hidden or now_hidden:
        # Moving reasoning into the text, or out of it, is an adapter's own business.
        return answer.strip() == now_answer.strip()
    return "".join(sent.split()) == "".join(text.split()) if in_parts else sent == text
