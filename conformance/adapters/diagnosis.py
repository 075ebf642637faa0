"""Explains why the clean control did not come through an adapter or a gateway."""

from cutproof.conformance.adapters.trial import ObservedError, Trial
from cutproof.conformance.running.unserved import unserved_route
from cutproof.conformance.wording import clip

GATEWAY_KEY = "CUTPROOF_GATEWAY_KEY"
GATEWAY_MODEL = "CUTPROOF_GATEWAY_MODEL"


def obstacle(control: Trial) -> str | None:
    """The cause and the next step, if nothing on this route can be judged."""
    transcript = control.transcript
    outcome = control.outcome
    noun = control.noun
    if transcript.ending.how == "not_started":
        if control.route.client:
            return "The gateway did not start. Its command must listen on 127.0.0.1:{port} and forward to {base_url}."
        return "The adapter could not be imported. Run it by hand, in the environment that has cutproof."
    if control.misuse:
        return f"The adapter function returned the wrong type: {control.misuse}."
    if outcome is None:
        return f"The {noun} gave no result for a clean reply. Look for a hang or a crash, or raise --timeout."
    if not transcript.played:
        return _no_request(control)
    if transcript.faults:
        limit = control.played.request.limit
        return f"The {noun} sent an output limit of {limit} tokens, which is too low for one small call."
    if isinstance(outcome, ObservedError):
        return f"The {noun} failed on a clean reply, so its errors on cut ones would prove nothing."
    return None


def _no_request(control: Trial) -> str:
    transcript = control.transcript
    outcome = control.outcome
    noun = control.noun
    for exchange in transcript.exchanges:
        if exchange.rejected:
            return f"The fake rejected the {noun}'s request, as the real API would: {clip(exchange.error, 400)}"
    if transcript.requests:
        return f"The {noun}'s request lacks the tools that it was given, or forbids their use. Pass them on."
    if unserved := unserved_route(transcript, noun):
        return unserved
    if not control.route.client:
        return "The adapter never called the fake. Make it use call.base_url (add /v1 for OpenAI)."
    if isinstance(outcome, ObservedError) and outcome.status in (401, 403) and not transcript.refused_hosts:
        return f"The gateway rejected cutproof's key. Give the key that it wants as {GATEWAY_KEY} in the recipe's env."
    return (
        "The gateway never called the fake. Make it forward to {base_url} (add /v1 for OpenAI); if it wants a "
        f"certain model, name that as {GATEWAY_MODEL} in the recipe's env."
    )
