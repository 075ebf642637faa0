"""What must survive an adapter or a gateway."""

from cutproof.conformance.adapters.rules.evidence import brief_call, in_and_out, observed_call, what_was_sent
from cutproof.conformance.adapters.rules.facts import (
    KEEPS,
    OPENAI,
    as_messages_sends_it,
    counterpart,
    cut_call,
    parsed,
    provider_failed,
    same_call,
    same_text,
    shows_unfinished,
    sign_of_a_masked_cut,
)
from cutproof.conformance.adapters.rules.sent_settings import lost_settings
from cutproof.conformance.adapters.stops import StopMeaning, meaning_of_error
from cutproof.conformance.adapters.trial import ObservedError, Trial
from cutproof.conformance.adapters.values import Observed
from cutproof.conformance.observed.evidence import excused_by_form
from cutproof.conformance.rule import HELD, Ruling, broken, doubtful, rule, rules_of, skip, unobserved, worst
from cutproof.conformance.wording import quoted
from cutproof.fakeserver.dialects.base import masked
from cutproof.fakeserver.values import REFUSAL
from cutproof.scenarios.format import DROPS

_NAMES_A_CUT: set[StopMeaning] = {"output_limit", "context_full", "filtered", "incomplete"}
_NO_SUCCESS = ("unknown", "malformed", "paused")
# The guard can keep a cut from an adapter, but that leaves the adapter as it was.


@rule("adapter.keeps-reason")
def keeps_reason(trial: Trial) -> Ruling:
    reply = trial.played.reply
    meaning = trial.meaning
    if reply.end == "refused":
        return _keeps_refusal(trial)
    if reply.reported in _NO_SUCCESS or (reply.reported == "http_error" and reply.end != "http_error"):
        if meaning == "clean":
            return broken(f"{what_was_sent(trial)}, yet {trial.shown}, as after a clean reply", in_and_out(trial))
        return HELD
    if reply.reported not in KEEPS:
        return skip("the provider gave no stop value other than a clean one")
    # The true cause will do too, where the adapter found it and the provider named another.
    if meaning in KEEPS[reply.reported] | KEEPS.get(reply.end, set()):
        return HELD
    if meaning == "error" and (reply.end in DROPS or provider_failed(trial)):
        return HELD
    if meaning == "unrecognised":
        return _unknown_spelling(trial)
    return _lost(trial)


def _keeps_refusal(trial: Trial) -> Ruling:
    """A refusal's text will do in place of a stop value. It often has a field of its own, so losing it is a warning."""
    outcome = trial.outcome
    if isinstance(outcome, Observed) and trial.meaning in ("clean", "none") and REFUSAL not in (outcome.text or ""):
        return doubtful(f"the provider refused, but its words are gone and {trial.shown}", in_and_out(trial))
    return HELD


@rule("adapter.keeps-cut-visible")
def keeps_cut_visible(trial: Trial) -> Ruling:
    cut = cut_call(trial)
    outcome = trial.outcome
    reply = trial.played.reply
    if not cut:
        return skip("no part of a cut call arrived")
    if not isinstance(outcome, Observed):
        told = trial.meaning in _NAMES_A_CUT or reply.reported not in KEEPS
        return HELD if told else skip("an error came out, and no call")
    if cut.state != "raw" and masked(reply):
        return skip("the provider had closed the arguments and claimed a clean finish")
    call = counterpart(trial, outcome)
    # An adapter may pass on an unknown stop value as no finish at all.
    warned = trial.meaning not in ("clean", "none") or (trial.meaning == "none" and reply.reported == "unknown")
    if call is None:
        return HELD if warned else broken(f"the cut call is gone, and {trial.shown}", in_and_out(trial))
    if call.flagged:
        return HELD
    if cut.state != "raw":
        message = f"only the stop value showed that the call was cut; now it is not flagged, and {trial.shown}"
        return HELD if warned else broken(message, in_and_out(trial))
    arguments = parsed(call.arguments)
    if arguments is None and (call.arguments or not cut.arrived):
        return HELD
    if warned and as_messages_sends_it(trial, cut, arguments or {}):
        return HELD
    return broken("the cut arguments came out repaired, and the call is not flagged", in_and_out(trial))


@rule("adapter.reports-drop")
def reports_drop(trial: Trial) -> Ruling:
    reply = trial.played.reply
    outcome = trial.outcome
    if not reply.dropped and reply.end != "http_error":
        return skip("the reply has its terminal event")
    if isinstance(outcome, ObservedError):
        # Only the class counts: a message may well say "truncated", or list the limit among possible causes.
        if meaning_of_error(outcome.name) != "output_limit":
            return HELD
    elif trial.meaning in ("error", "incomplete"):
        return HELD
    elif trial.meaning == "unrecognised":
        return _unknown_spelling(trial)
    return _lost(trial)


@rule("adapter.no-crash")
def no_crash(trial: Trial) -> Ruling:
    reply = trial.played.reply
    outcome = trial.outcome
    if provider_failed(trial):
        return skip("the provider itself sent an error")
    if reply.end not in KEEPS or not (reply.reported in KEEPS or sign_of_a_masked_cut(trial)):
        return skip("the reply shows no routine cut")
    if not isinstance(outcome, ObservedError):
        return HELD
    # Under a clean finish, refusing broken arguments on purpose is fair.
    deliberate = trial.meaning in _NAMES_A_CUT or (masked(reply) and not outcome.crash)
    if deliberate and (outcome.status or 0) < 500:
        return HELD
    return broken(f"{what_was_sent(trial)}, and {trial.shown}", in_and_out(trial))


@rule("adapter.keeps-usage")
def keeps_usage(trial: Trial) -> Ruling:
    request = trial.played.request
    reply = trial.played.reply
    outcome = trial.outcome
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


@rule("adapter.sends-settings")
def sends_settings(trial: Trial) -> Ruling:
    # A subject that rejects a setting with an error, before any request, has not lost it.
    reached = [one for one in (trial, *trial.variations) if one.transcript.played]
    return worst([*(ruling for one in reached for ruling in lost_settings(one, trial)), HELD], "")


@rule("adapter.paths-agree")
def paths_agree(trial: Trial) -> Ruling:
    other = trial.other_mode
    reply = trial.played.reply
    if reply.end == "complete":
        return skip("nothing was cut")
    if not other or other.transcript.skipped or other.doubt:
        return skip("the cut was played in one stream mode only")
    if (reply.end, reply.reported) != (other.played.reply.end, other.played.reply.reported):
        return skip("the two modes met different faults")
    checks = [keeps_reason, reports_drop, no_crash, unmasks, tells_window]
    if [call.state for call in trial.played.calls] == [call.state for call in other.played.calls]:
        checks.append(keeps_cut_visible)
    for check in checks:
        rulings = {trial.route.mode: check(trial), other.route.mode: check(other)}
        if {ruling.verdict for ruling in rulings.values()} == {"pass", "fail"}:
            name = next(one.id for one in rules_of("adapter").values() if one.check is check)
            evidence = {mode: rulings[mode].message or "it holds" for mode in sorted(rulings)}
            return broken(f"{name} holds in one stream mode only", evidence)
    if not trial.route.client and trial.played.request.stream == other.played.request.stream:
        return skip("the adapter uses one stream mode, whichever is asked for")
    return HELD


@rule("adapter.clean-intact")
def clean_intact(trial: Trial) -> Ruling:
    return excused_by_form(_intact(trial), trial.played)


def _intact(trial: Trial) -> Ruling:
    played = trial.played
    outcome = trial.outcome
    if played.exchange.faulted:
        return skip("the reply is not clean")
    if any(call.invalid for call in played.calls):
        if not isinstance(outcome, Observed) or len(outcome.calls) < len(played.calls):
            return skip("the call is whole but invalid, so it may be refused")
    elif not isinstance(outcome, Observed) or trial.meaning in (*_NAMES_A_CUT, "error"):
        return broken(f"the reply is clean, but {trial.shown}", in_and_out(trial))
    if len(outcome.calls) != len(played.calls):
        return broken(f"{len(played.calls)} calls were sent, and {len(outcome.calls)} came out", in_and_out(trial))
    for sent, call in zip(played.calls, outcome.calls, strict=True):
        if not same_call(sent, call) or (call.flagged and not sent.invalid):
            evidence = {"sent": brief_call(trial, sent.tool, sent.arguments), "came out": observed_call(trial, call)}
            return broken(f"a whole call came out {'flagged' if call.flagged else 'changed'}", evidence)
    text = played.reply.text + played.reply.text_after
    if not same_text(text, outcome.text or "", in_parts=bool(played.reply.text_after)):
        came_out = trial.transcript.tidy(outcome.text or "")
        return broken("the text came out changed", {"sent": quoted(text), "came out": quoted(came_out)})
    return HELD


@rule("adapter.no-cached-cut")
def no_cached_cut(trial: Trial) -> Ruling:
    if not shows_unfinished(trial):
        return skip("the reply shows no cut and no drop")
    if masked(trial.played.reply) and not trial.played.reply.dropped and trial.meaning not in _NAMES_A_CUT:
        return skip(f"the {trial.noun} took the masked cut for a clean reply, which adapter.unmasks judges")
    if not trial.asked_twice:
        return skip(f"the {trial.noun} serves no clean reply from a cache")
    first, second = trial.asked_twice
    doubt = first.doubt or (second.doubt if second.outcome is None else None)
    if doubt:
        return unobserved(doubt)
    if not second.repeats_from_a_cache(first):
        return HELD
    message = f"{what_was_sent(first)}; asked again, the {trial.noun} sent no request, and {second.shown}"
    return broken(message, in_and_out(first)) if first.played.reply.dropped else doubtful(message, in_and_out(first))


@rule("adapter.unmasks")
def unmasks(trial: Trial) -> Ruling:
    if not masked(trial.played.reply) or trial.played.reply.end == "malformed":
        return skip("no cut is masked")
    sign = sign_of_a_masked_cut(trial)
    if not sign:
        return skip(f"the {trial.noun} had neither a native reason nor usage at a limit that it sent")
    cut = cut_call(trial)
    outcome = trial.outcome
    call = counterpart(trial, outcome) if cut and isinstance(outcome, Observed) else None
    # A flag on arguments that do not parse says no more than the arguments do.
    if trial.meaning in _NAMES_A_CUT or (cut and cut.state != "raw" and call and call.flagged):
        return HELD
    return broken(f"{sign} shows the cut, but {trial.shown}", in_and_out(trial))


@rule("adapter.tells-window")
def tells_window(trial: Trial) -> Ruling:
    if trial.played.reply.reported != "context_full":
        return skip("the provider named no full window")
    if trial.meaning in ("context_full", "unrecognised"):
        return HELD
    if trial.route.client in OPENAI:
        return skip(f"{trial.route.client} has no stop value for a full window")
    return _lost(trial)


def _lost(trial: Trial) -> Ruling:
    """The failure of a subject whose ending does not say what the provider's did."""
    return broken(f"{what_was_sent(trial)}, but {trial.shown}", in_and_out(trial))


def _unknown_spelling(trial: Trial) -> Ruling:
    return doubtful(
        f"{what_was_sent(trial)}, and {trial.shown}, which is no spelling that cutproof knows", in_and_out(trial)
    )
