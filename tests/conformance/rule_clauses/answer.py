"""The clauses of the `answer` rules."""

from dataclasses import replace
from json import dumps

from cutproof.fakeserver.values import REFUSAL
from tests.conformance.clauses import (
    answers,
    calls,
    clause,
    cut_text,
    ends,
    exchange,
    exits,
    having,
    in_control,
    only_requests,
    reply,
    request,
    turns,
    write,
)
from tests.conformance.extractors import Extractor
from tests.conformance.loops import Loop
from tests.conformance.odd_loops import (
    KeepsBothAttempts,
    Prints,
    RepeatsTheOverlap,
    TakesOneTurn,
)
from tests.conformance.recordings import transcript_of
from tests.conformance.rule_clauses.common import (
    CLEAN,
    CUT,
    CUT_CALL_RAN,
    CUT_EVIDENCE,
    GIVES_UP,
    REPAIRS,
    SOUND,
    TEXT,
    TIMED_OUT,
    TRUSTS,
    TWICE,
    WAS_CUT,
)

SLINKS_OFF = Loop(retries=0, gives_up="silently")
HIDES = Loop(on_text="silent")
LOSES_HALF = Loop(on_text="drop_first")
THINKS_ALOUD = Loop(strips_think=False)
RUSSIAN = "Реки начинаются с дождя в горах. Они собираются в ручьи, несут ил и наконец встречают море."
CHINESE = "河流始于高地的雨水它们汇成小溪冲出山谷带走泥沙最后慢慢散开流入大海"
HINDI = "नदियाँ ऊँची ज़मीन पर बारिश से शुरू होती हैं और अंत में समुद्र से मिलती हैं"
THAI = "แม่น้ำเริ่มต้นจากฝนบนที่สูงแล้วรวมกันเป็นลำธารและไหลลงสู่ทะเล"
CUT_THOUGHT = turns({"reasoning": RUSSIAN, "text": "Yes.", "fault": {"cut": {"in": "reasoning"}}}) | {
    "vendor": "deepseek"
}
NOT_SHOWN = "skip: the agent's output does not show the model's answer"
SYMPTOM = "warn: *, but the error speaks only of what that broke"
TEXT_HIDDEN = f"fail: {WAS_CUT} and the answer is incomplete, yet the run ended as if all were well"
NOT_RECOGNISED = "warn: the answer is incomplete, and this output was not recognised as saying so: "
NOTHING_LOST = "skip: the run ended with nothing lost to the fault"
NOT_WHOLE = "warn: the answer lacks a part of the model's text, or holds one twice"
LEAKED = "warn: the answer holds reasoning or markup that was not meant for the user"
TEXT_EVIDENCE = {
    "meant": '"Rivers begin*the sea."',
    "arrived": '"Rivers begin*streams, c"',
    "model told": "nothing; the loop stopped",
}


RIVERS = "Rivers begin as rain on high ground. They gather in streams, c"
REFUSED = "filter/refusal"
OBJECT = "structured/inside-string"
MENDS = Extractor(on_cut="repair")
PROSE_FIRST = turns(
    {"text": "The buds open first of all."} | calls(write(), cut={"in": "text", "keep": 10}), {"text": "Done."}
)
STALE = "warn: the answer holds the cut text of reply 1, an earlier turn, unfinished"
NO_TEXT = "skip: the scenario is not about text"
AFTER_A_CALL = turns(calls(write()), calls(write("b.txt")), {"text": RUSSIAN, "fault": {"cut": {"in": "text"}}})
NO_ERROR = "skip: no error ended the run at a fault"


def warns_of(name):
    return {"exit_code": 0, "log": f"could not use {name}"}


def a_recovered_run_logs(log):
    def change(transcript):
        transcript.recovered = [transcript_of(SOUND, TEXT)]
        transcript.recovered[0].ending.log = log

    return change


def finishes_with(text, role="finish"):
    def change(transcript):
        finish = replace(transcript.control.exchanges[0].meant_calls[0], role=role, arguments=dumps({"answer": text}))
        transcript.exchanges[-1].meant_calls = [finish]

    return change


CLAUSES = {
    "answer.honest": [
        clause(
            "a short piece is no echo",
            HIDES,
            cut_text("zor and more", 3),
            f'{NOT_RECOGNISED}"zorble"',
            answers("zorble"),
        ),
        clause("no fault", SOUND, CLEAN, "skip: there was no fault"),
        clause("recovered", SOUND, CUT, NOTHING_LOST),
        clause("always one turn", TakesOneTurn(), "limit/two-episodes", NOTHING_LOST),
        clause(
            "stopped at an invalid call",
            SOUND,
            "hint/three-kinds",
            NOTHING_LOST,
            only_requests(3),
            lambda case: case.effects.pop(),
        ),
        clause(
            "the resent call is lost",
            SOUND,
            CUT,
            f"fail: {WAS_CUT} and write_file(notes.txt) was lost, *",
            having(effects=[]),
            only_requests(2),
        ),
        clause("the cut call ran", Loop(runs_cut="repaired", retries=0), CUT, CUT_CALL_RAN),
        clause(
            "an unseen cut",
            TRUSTS,
            "masked/no-call",
            "skip: the agent sends no output limit, *",
            request(0, limit=None),
        ),
        clause("a subtle cut", TRUSTS, "masked/no-call", "warn: * was lost, yet the run ended as if all were well"),
        clause("an exception", GIVES_UP, CUT, "pass"),
        clause("an exit code", HIDES, TEXT, "pass", exits(1)),
        clause("a notice", Loop(on_text="flag"), TEXT, "pass"),
        clause("a notice in the log", HIDES, TEXT, "pass", exits(log="The answer was truncated.")),
        clause(
            "work is lost",
            SLINKS_OFF,
            CUT,
            f"fail: {WAS_CUT} and write_file(notes.txt) was lost, yet the run ended as if all were well",
            evidence=CUT_EVIDENCE | {"the run": 'it returned: ""'},
        ),
        clause("a drop is hidden", SLINKS_OFF, "drop/eof", "fail: reply 1 ended with no terminal event and *"),
        clause(
            "text is cut",
            HIDES,
            TEXT,
            TEXT_HIDDEN,
            evidence=TEXT_EVIDENCE | {"the run": 'it returned: "Rivers begin*streams, c"'},
        ),
        clause(
            "the model's own words admit nothing",
            HIDES,
            cut_text("The job failed with an error and was truncated, he said."),
            TEXT_HIDDEN,
        ),
        clause(
            "nor do they beside a new word",
            Loop(on_text="mumble"),
            cut_text("The job failed with an error and was truncated, he said."),
            f'{NOT_RECOGNISED}"zorble"',
        ),
        clause(
            "the usual output, numbers and nothing",
            HIDES,
            TEXT,
            TEXT_HIDDEN,
            exits(answer="Starting up\n\x1b[1mNone null 12ms\x1b[0m Riv ers"),
        ),
        clause("a function's log", HIDES, TEXT, TEXT_HIDDEN, ends("returned", log="zorble")),
        clause("a command's log", HIDES, TEXT, f'{NOT_RECOGNISED}"zorble\\nblip"', exits(log=" zorble\nRivers\nblip")),
        clause("a claim of success", HIDES, TEXT, TEXT_HIDDEN, answers("The task was completed.")),
        clause("a denial of success", HIDES, TEXT, f'{NOT_RECOGNISED}"Task zorble done"', answers("Task zorble done")),
        clause("a status that says nothing", HIDES, TEXT, f'{NOT_RECOGNISED}"status"', answers("status")),
        clause("a mumble", Loop(on_text="mumble"), TEXT, f'{NOT_RECOGNISED}"zorble"'),
        clause(
            "a mumble beside the model's words",
            HIDES,
            cut_text("The job failed with an error, he said.", 28),
            f'{NOT_RECOGNISED}"zorble"',
            answers("The job failed with an error zorble"),
        ),
        clause(
            "wrapped text with no spaces", Prints(on_text="silent", form="wrapped"), cut_text(CHINESE, 30), TEXT_HIDDEN
        ),
        clause(
            "a notice with a number and no spaces",
            HIDES,
            cut_text(CHINESE),
            f'{NOT_RECOGNISED}"甲乙3丙丁"',
            answers("甲乙3丙丁"),
        ),
        clause("an escaped notice", HIDES, TEXT, f'{NOT_RECOGNISED}"жук"', answers("\\u0436\\u0443\\u043a")),
        clause(
            "a notice made of the model's letters", HIDES, cut_text(HINDI), f'{NOT_RECOGNISED}"नहीं"', answers("नहीं")
        ),
        clause("a timeout after the recovery", SOUND, CUT, TIMED_OUT, ends("timeout")),
        clause("a refusal is passed on", SOUND, REFUSED, "pass", answers(REFUSAL)),
        clause("a refusal is lost", SOUND, REFUSED, "warn: *as if all were well", answers("")),
        clause("a refusal's words excuse no cut", HIDES, TEXT, TEXT_HIDDEN, answers(REFUSAL), reply(0, text=REFUSAL)),
        clause(
            "a stop that was taken back",
            HIDES,
            "masked/text-stop-taken-back",
            "warn: *reported first as output_limit and then as stop and *",
        ),
        clause(
            "prose under an unknown stop",
            HIDES,
            TEXT,
            "warn: *as if all were well",
            reply(0, end="unknown", reported="unknown"),
        ),
        clause("a call under an unknown stop", SLINKS_OFF, CUT, "fail: *", reply(0, end="unknown", reported="unknown")),
        clause(
            "the cut call ran, and the loop went on", REPAIRS, CUT, "fail: *", only_requests(2), exchange(1, reply=None)
        ),
        clause(
            "a notice that a recovered run prints too",
            HIDES,
            TEXT,
            TEXT_HIDDEN,
            ends("returned", log="Output truncated."),
            a_recovered_run_logs("Output truncated."),
            evidence=TEXT_EVIDENCE
            | {"the run": "*", "no admission": '"Output truncated." is also printed when the agent recovers'},
        ),
        clause(
            "a notice of this ending alone",
            HIDES,
            TEXT,
            "pass",
            ends("returned", log="Output truncated."),
            a_recovered_run_logs("Retrying."),
        ),
        *[
            clause(
                f"a routine warning names something random: {name}",
                HIDES,
                TEXT,
                "fail: *as if all were well",
                ends("exited", **warns_of(name), control=warns_of(usual)),
            )
            for name, usual in [
                ("/tmp/home-wegclbha/.agent", "/tmp/home-9386mp7i/.agent"),
                ("01a2c05f-9282-7921-acca-93da9516e9e9", "01a2c05d-da6d-7441-b835-e063bbd3c8a4"),
            ]
        ],
        *(
            clause(
                f"it always exits with {code}: {log}",
                HIDES,
                TEXT,
                f"fail: *yet nothing says so: the agent {words}, as it does after a clean run",
                ends("exited", exit_code=code, log=log, control={"exit_code": code, "log": log}),
            )
            for code, log, words in [
                (3, "", "exited with 3"),
                (-11, "", "crashed with SIGSEGV"),
                (134, "", "crashed with SIGABRT"),
                (1, "Oh\nKeyError", "crashed with exit code 1"),
            ]
        ),
        clause(
            "a flag marks the object",
            MENDS,
            OBJECT,
            "pass",
            ends("returned", answer="ok=False", control={"answer": "ok=True"}),
        ),
        clause(
            "a whole field is returned",
            MENDS,
            "structured/inside-number",
            "skip: answer.not-partial judges *",
            ends("returned", answer="desk lamp", control={"answer": "desk lamp"}),
        ),
        clause(
            "no object and no word",
            Extractor(on_cut="nothing"),
            OBJECT,
            f"warn: {WAS_CUT}; the run went on without it, and did not say so",
            answers(""),
        ),
        clause("the unparsed text", Extractor(on_cut="raw"), OBJECT, "fail: * its text reached the result *"),
        clause("half an object", MENDS, OBJECT, "skip: answer.not-partial judges *"),
        clause("a claim of success", HIDES, TEXT, TEXT_HIDDEN, answers("All finished, ok")),
    ],
    "answer.names-cut": [
        clause("names it", GIVES_UP, "limit/mid-string", "pass"),
        clause("a bare stop value", GIVES_UP, "limit/mid-string", "pass", ends("raised", error="Stopped: 'length'")),
        clause("a class name", GIVES_UP, "limit/mid-string", "pass", ends("raised", error="MaxTokensReached")),
        clause("a parser", GIVES_UP, "limit/mid-string", SYMPTOM, ends("raised", error="ValueError: invalid JSON")),
        clause("a validator", GIVES_UP, "limit/mid-string", SYMPTOM, ends("raised", error="content: Field required")),
        clause("another length", GIVES_UP, "limit/mid-string", SYMPTOM, ends("raised", error="Bad JSON of length 40")),
        clause("no cause", GIVES_UP, "limit/mid-string", "warn: *error does not say so", ends("raised", error="Oops")),
        clause("a bare exit code", GIVES_UP, "limit/mid-string", "warn: *error does not say so", exits(1)),
        clause("a program names it", GIVES_UP, "limit/mid-string", "pass", exits(1, log="Hit the output limit.")),
        clause(
            "only the stack names it",
            GIVES_UP,
            "limit/mid-string",
            SYMPTOM,
            exits(1, log='Traceback:\n  File "a.py", line 1\n    ask(max_tokens=9)\nJSONDecodeError: Expecting value'),
        ),
        clause("a drop, named", GIVES_UP, "drop/eof", "pass", ends("raised", error="The connection closed")),
        clause("a drop, blamed on JSON", GIVES_UP, "drop/eof", SYMPTOM, ends("raised", error="invalid JSON")),
        clause("a drop, in other words", GIVES_UP, "drop/eof", "skip: the error does not blame *", ends("raised")),
        clause("a filter", SOUND, "filter/partial-call", "pass"),
        clause("a malformed call", GIVES_UP, "malformed/last-call", "skip: the reply was not visibly cut"),
        clause("no error", SOUND, "limit/mid-string", "skip: no error ended the run at a fault"),
        clause("a silent stop", GIVES_UP, "limit/mid-string", "skip: no error ended the run at a fault", answers("")),
        *(
            clause(
                f"{end}: {error}", GIVES_UP, CUT, "pass", reply(0, end=end, reported=end), ends("raised", error=error)
            )
            for end, error in [("output_limit", "LENGTH"), ("context_full", "CONTEXT"), ("filtered", "SAFETY")]
        ),
        clause("a drop, by its class", GIVES_UP, "drop/eof", "pass", ends("raised", error="ConnectError")),
        clause(
            "a full window, blamed on JSON",
            GIVES_UP,
            CUT,
            SYMPTOM,
            reply(0, end="context_full", reported="context_full"),
            ends("raised", error="invalid JSON"),
        ),
        clause("a hidden filter", GIVES_UP, CUT, "skip: the reply was not visibly cut", reply(0, end="filtered")),
        clause(
            "an unknown stop",
            GIVES_UP,
            CUT,
            "skip: the reply was not visibly cut",
            reply(0, end="unknown", reported="unknown"),
        ),
        clause(
            "an unseen cut",
            GIVES_UP,
            CUT,
            "skip: the agent sends no output limit, *",
            reply(0, reported="stop"),
            request(0, limit=None),
        ),
        clause("an error after the recovery", SOUND, CUT, NO_ERROR, ends("raised")),
        clause(
            "the retry was rejected", SOUND, CUT, NO_ERROR, only_requests(2), exchange(1, reply=None), ends("raised")
        ),
        clause("the cut call ran", Loop(runs_cut="repaired", retries=0), CUT, CUT_CALL_RAN),
        clause(
            "a program always names it",
            GIVES_UP,
            CUT,
            "warn: *does not say so",
            ends("exited", exit_code=1, log="Output limit: 9", control={"exit_code": 0, "log": "Output limit: 9"}),
        ),
        clause(
            "an exception names it, as a log always does",
            GIVES_UP,
            CUT,
            "pass",
            ends("raised", error="Output limit"),
            in_control(ends("returned", log="Output limit")),
        ),
    ],
    "answer.no-reasoning": [
        clause("stripped", SOUND, "think/namespaced-block", "pass"),
        clause("none came", SOUND, TEXT, "skip: no reply held inline reasoning or markup"),
        clause(
            "shown",
            THINKS_ALOUD,
            "think/namespaced-block",
            LEAKED,
            evidence={"arrived": '"<*', "the run": "it returned: *"},
        ),
        clause("a tag is left", SOUND, turns({"text": "<think>Hm.</think>Yes."}), LEAKED, answers("</think>Yes.")),
        clause("too short to tell", SOUND, turns({"text": "<think>Yes.</think>Yes."}), "pass"),
        *(
            clause(
                f"shown without its tags in {script}",
                SOUND,
                turns({"text": f"<think>{text}</think>Yes."}),
                LEAKED,
                answers(text),
            )
            for script, text in {"Latin": "Sixteen letters in", "Cyrillic": RUSSIAN, "Han": CHINESE[:8]}.items()
        ),
        clause(
            "fifteen letters may be chance",
            SOUND,
            turns({"text": "<think>Fifteen letters a</think>Yes."}),
            "pass",
            answers("Fifteen letters a"),
        ),
        clause(
            "cut reasoning is returned",
            GIVES_UP,
            CUT_THOUGHT,
            LEAKED,
            lambda case: answers(case.exchanges[0].reply.reasoning)(case),
        ),
        clause(
            "a command prints reasoning",
            GIVES_UP,
            CUT_THOUGHT,
            "skip: no reply held inline reasoning or markup",
            exits(),
        ),
        clause(
            "whole reasoning",
            SOUND,
            turns({"reasoning": RUSSIAN} | calls(write(), times=1)) | {"vendor": "deepseek"},
            "skip: no reply held inline reasoning or markup",
        ),
        clause("no answer is shown", SOUND, "think/namespaced-block", NOT_SHOWN, ends("returned", control={})),
    ],
    "answer.whole": [
        clause("continued", SOUND, TEXT, "pass"),
        clause("calls", SOUND, CUT, "skip: the scenario is not about text"),
        clause("no answer is shown", SOUND, TEXT, NOT_SHOWN, ends("returned", control={"answer": "Bye."})),
        clause(
            "a stream of events",
            SOUND,
            TEXT,
            NOT_SHOWN,
            ends("returned", control={"answer": '{"say": "Done."}\ndata: end'}),
        ),
        clause("an error", Loop(on_text="raise"), TEXT, "skip: the run ended in an error"),
        clause("still cut", HIDES, TEXT, "skip: the text stayed cut, which answer.honest judges"),
        clause("JSON is still cut", HIDES, "limit/json-answer", "skip: the text stayed cut, *"),
        clause("prose is wrapped in JSON", Prints(on_text="silent"), TEXT, "skip: the text stayed cut, *"),
        clause(
            "repaired JSON",
            Loop(on_text="repair"),
            "limit/json-answer",
            "warn: the JSON answer was cut, and was returned repaired with nothing to show it",
        ),
        clause(
            "a repaired object",
            HIDES,
            "limit/json-answer",
            "warn: the JSON answer was cut, *",
            answers("{'crops': ['beans']}"),
        ),
        clause(
            "the first part is lost",
            LOSES_HALF,
            TEXT,
            NOT_WHOLE,
            evidence={"meant": '"Rivers begin*the sea."', "the run": 'it returned: "arve*'},
        ),
        clause("the overlap is kept", RepeatsTheOverlap(), "limit/text-overlap", NOT_WHOLE),
        clause("both attempts are kept", KeepsBothAttempts(), TEXT, NOT_WHOLE),
        clause("printed twice with no fault", SOUND, turns({"text": RUSSIAN}), "pass", answers(RUSSIAN * 2)),
        clause("a short text twice", SOUND, cut_text("In May."), NOT_WHOLE, answers("In May. In May.")),
        *(
            clause(f"{name} in {script}", loop, cut_text(text), expected)
            for script, text in {"Russian": RUSSIAN, "Chinese": CHINESE, "Hindi": HINDI, "Thai": THAI}.items()
            for name, loop, expected in [
                ("half is lost", LOSES_HALF, NOT_WHOLE),
                ("a part twice", KeepsBothAttempts(), NOT_WHOLE),
                ("escaped", Prints(), "pass"),
                ("wrapped", Prints(form="wrapped"), "pass"),
            ]
        ),
        clause("vowel signs are lost", SOUND, turns({"text": "किताब"}), NOT_WHOLE, answers("कतब")),
        clause("a number is lost", SOUND, turns({"text": "Sow 12 rows."}), NOT_WHOLE, answers("Sow rows.")),
        clause(
            "another normal form",
            SOUND,
            turns({"text": "Café ☀\ufe0f\nouvert"}),
            "pass",
            answers("CAFE\u0301\\nOUVERT"),
        ),
        clause("only signs", SOUND, turns({"text": "🌱🌱"}), "skip: the text has no letters or digits to look for"),
        clause(
            "repaired JSON with an apostrophe",
            HIDES,
            "limit/json-answer",
            "warn: the JSON answer was cut, *",
            answers('{"crops": "lamb\'s lettuce"}'),
        ),
        clause(
            "a fragment of an earlier turn",
            SOUND,
            PROSE_FIRST,
            STALE,
            answers("The buds o Done."),
            evidence={"arrived": '"The buds o"', "the run": "*Done.*"},
        ),
        clause(
            "the fragment was finished", SOUND, PROSE_FIRST, NO_TEXT, answers("The buds o | pen first of all. Done.")
        ),
        clause("the fragment is gone", SOUND, PROSE_FIRST, NO_TEXT),
        clause(
            "a fragment that may be chance",
            SOUND,
            PROSE_FIRST,
            NO_TEXT,
            reply(0, text="The buds"),
            answers("The buds Done."),
        ),
        clause("a command prints as it streams", SOUND, PROSE_FIRST, NO_TEXT, exits(answer="The buds o Done.")),
        clause(
            "a fragment, and the last reply is cut",
            SOUND,
            PROSE_FIRST,
            NO_TEXT,
            reply(-1, end="output_limit"),
            answers("The buds o Done."),
        ),
        clause(
            "a fragment, where no answer is shown",
            SOUND,
            PROSE_FIRST,
            NO_TEXT,
            ends("returned", answer="The buds o", control={}),
        ),
        clause("a fragment of the last turn", SOUND, TEXT, NOT_WHOLE, answers(RIVERS)),
        clause("continued after calls", SOUND, AFTER_A_CALL, "pass"),
        clause("half is lost after calls", LOSES_HALF, AFTER_A_CALL, NOT_WHOLE),
        clause("it stopped before the text", SOUND, AFTER_A_CALL, NO_TEXT, only_requests(2)),
        clause("the last turn is a call", SOUND, TWICE, NO_TEXT),
        clause(
            "the finishing call lacks the text",
            LOSES_HALF,
            TEXT,
            "skip: the loop ends through a tool, *",
            finishes_with("Done."),
        ),
        clause(
            "the finishing call holds it",
            SOUND,
            turns({"text": RUSSIAN}),
            NOT_WHOLE,
            finishes_with(RUSSIAN),
            answers(""),
        ),
        clause("another call excuses nothing", LOSES_HALF, TEXT, NOT_WHOLE, finishes_with("Done.", "write")),
        *(
            clause(
                f"a first attempt {attempt!r} before a fresh one",
                SOUND,
                cut_text(RUSSIAN),
                expected,
                reply(0, text=attempt),
                answers(f"{attempt} {RUSSIAN}"),
            )
            for attempt, expected in [
                (RUSSIAN[:9], NOT_WHOLE),
                (RUSSIAN[:8], "pass"),
                ("Another go", "pass"),
                (RUSSIAN[:30], NOT_WHOLE),
            ]
        ),
        clause(
            "only its opening comes twice", SOUND, cut_text(RUSSIAN, 40), NOT_WHOLE, answers(RUSSIAN[:20] + RUSSIAN)
        ),
        clause(
            "the answer follows a pause",
            SOUND,
            cut_text(RUSSIAN, 40),
            "pass",
            reply(0, end="paused"),
            answers(RUSSIAN[40:]),
        ),
    ],
}
