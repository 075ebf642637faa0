"""Puts what was meant, what arrived, what ran and what the model was told into a few words each."""

import json
import re
import signal
from pathlib import PurePosixPath

from cutproof.conformance.observed.endings import ending_words
from cutproof.conformance.observed.facts import cut_calls, lost_calls, told
from cutproof.conformance.observed.transcript import Effect, Ending, Played, Transcript
from cutproof.conformance.rule import Ruling, doubtful
from cutproof.conformance.wording import ENDS, clip, quoted
from cutproof.fakeserver.journal import MeantCall
from cutproof.scenarios.format import VENDOR_FORMS

TRACE_IT = "wrap it in task.watch, POST to CUTPROOF_EFFECT_URL, or start its MCP server as `cutproof mcp -- SERVER`"
_SIGNALS = {number.value: number.name for number in signal.Signals}
_CRASH_REPORT = re.compile(
    r"Traceback \(most recent|^\s+at .+:\d+|panic|^\w*(Error|Exception)\b|(?i:fatal|core dumped)", re.MULTILINE
)


def name_of(call: MeantCall) -> str:
    return f"{call.tool}({PurePosixPath(call.path).name})" if call.path else call.tool


def how_it_ended(played: Played) -> str:
    reply = played.reply
    words = f"reply {played.number} {ENDS[reply.end]}"
    if reply.first_reported:
        words += f", reported first as {reply.first_reported} and then as {reply.reported}"
    elif reply.end not in ("complete", "refused") and reply.reported not in (None, reply.end):
        words += f", reported as {reply.reported}"
        words += f" with usage at the limit of {played.request.limit}" if played.usage_shows_limit else ""
    return words


def excused_by_form(ruling: Ruling, played: Played) -> Ruling:
    """The ruling, as a warning if the reply has a form that only some vendors send. Other clients never meet it."""
    forms = ", ".join(sorted(played.reply.quirks & VENDOR_FORMS))
    if played.reply.wire and not played.exchange.faulted:
        forms = forms or "the scenario's own wire events"
    if forms and ruling.verdict == "fail":
        return doubtful(f"{ruling.message} (only some vendors send this form: {forms})", ruling.evidence)
    return ruling


def what_ran(transcript: Transcript, effect: Effect) -> str:
    if effect.on_disk:
        name = PurePosixPath(effect.call.path or "").name
        return transcript.tidy(f"{name} went from {quoted(effect.before)} to {quoted(effect.after)}")
    if effect.shown_by:
        return effect.shown_by
    arguments = json.dumps(effect.arguments, ensure_ascii=False)
    return f"{effect.call.tool} was entered with {clip(transcript.tidy(arguments))}"


def how_the_run_ended(transcript: Transcript) -> str:
    ending = transcript.ending
    said = ending.error or ending.answer.strip() or (ending.log.strip()[-300:] if ending.exit_code else "")
    return f"{ending_words(ending)}: {quoted(transcript.tidy(said), 300)}"


def bad_exit(ending: Ending) -> str | None:
    """How a program ended, if it was not with status 0."""
    code = ending.exit_code
    if ending.how != "exited" or not code:
        return None
    # A shell, or a launcher such as npx, reports a child's signal as 128 plus its number.
    if name := _SIGNALS.get(-code) or _SIGNALS.get(code - 128):
        return f"crashed with {name}"
    return f"crashed with exit code {code}" if _CRASH_REPORT.search(ending.log) else f"exited with {code}"


def about(transcript: Transcript, played: Played, effect: Effect | None = None) -> dict[str, str]:
    evidence = {}
    broken_calls = [call for call in played.calls if call.state == "broken"]
    calls = [effect.call] if effect else broken_calls or cut_calls(played) or played.calls
    if calls:
        call = calls[0]
        evidence["meant"] = f"{call.tool} {clip(transcript.tidy(call.arguments))}"
        arrived = f"{call.tool} {clip(transcript.tidy(call.arrived))}" if call.begun else "no call"
        evidence["arrived"] = "all of it" if call.whole else arrived
        effect = effect or transcript.effect_of(played, call)
        on_disk = call.path and call.tool not in transcript.usual_results
        evidence["on disk" if on_disk else "ran"] = what_ran(transcript, effect) if effect else "nothing"
    else:
        evidence |= {"meant": quoted(played.exchange.meant_text), "arrived": quoted(played.reply.text)}
    words = told(transcript, played.next)
    silence = "nothing about it" if played.next else "nothing; the loop stopped"
    evidence["model told"] = quoted(words, 400) if words else silence
    return evidence


def about_the_ending(transcript: Transcript, fault: Played) -> dict[str, str]:
    return about(transcript, fault) | {"the run": how_the_run_ended(transcript)}


def what_was_lost(transcript: Transcript) -> str:
    missing = lost_calls(transcript)
    return f"{name_of(missing[0])} was lost" if missing else "the answer is incomplete"
