"""Each clause of each rule for loops: a loop, a scenario, and the verdict with its message.

To add one, add a `clause(...)` under its rule. `ci/mutate conformance/agents/rules` lists what no clause holds yet.
"""

from typing import get_args

import pytest

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.rules import RULES, judge
from cutproof.conformance.agents.rules.reading import evidence as wording
from cutproof.fakeserver.values import HistoryProblem
from cutproof.scenarios.format import End
from tests.conformance import test_conversation_clauses
from tests.conformance.clauses import (
    answers,
    assert_result,
    calls,
    clause,
    control_has,
    cut_text,
    effects,
    ends,
    exchange,
    exits,
    expecting,
    file_holds,
    having,
    only_requests,
    replays,
    request,
    result_of,
    tells,
    turns,
    unwatched,
    write,
)
from tests.conformance.loops import NOTICE, Loop
from tests.conformance.object_clauses import NOT_PARTIAL
from tests.conformance.odd_loops import (
    AsksTwice,
    CallsItStuck,
    CriesWolf,
    FearsTheLimit,
    KeepsBothAttempts,
    MeetsAFullWindow,
    Prints,
    RepeatsTheOverlap,
    RunsNothing,
    RunsTwice,
    Shouts,
    TakesOneTurn,
)
from tests.conformance.recordings import transcript_of

SOUND = Loop()
SILENT = Loop(notice=None, cut_in_history="dropped")
BOOSTS = Loop(notice=None, cut_in_history="dropped", boost=2)
REPAIRS = Loop(runs_cut="repaired")
TRUSTS = Loop(trusts_finish=True)
GIVES_UP = Loop(retries=0)
SLINKS_OFF = Loop(retries=0, gives_up="silently")
HIDES = Loop(on_text="silent")
LOSES_HALF = Loop(on_text="drop_first")
THINKS_ALOUD = Loop(strips_think=False)
ONE_NOTICE = Loop(malformed_notice=NOTICE)
FORBIDS = Loop(notice="Cut at the output limit. Do not resend this content.")
APPENDS = Loop(notice=f"{NOTICE} Append the second half.")

CLEAN = "control/clean-call"
CUT = "limit/mid-string"
TEXT = "limit/text"
FOREVER = "limit/forever"
MASKED = "masked/valid-arguments"
WINDOW = "context/window-full"
SHELL = "limit/shell-command"
TWICE = turns(calls(write(), times=2))
THRICE = turns(calls(write(), times=3))
INVALID = {"tool": "write", "args": {"path": "draft.txt"}, "invalid": True}
MALFORMED_PREFIX = turns(calls(write(), end="malformed", cut={"inside": "content"}))
RUSSIAN = "Реки начинаются с дождя в горах. Они собираются в ручьи, несут ил и наконец встречают море."
CHINESE = "河流始于高地的雨水它们汇成小溪冲出山谷带走泥沙最后慢慢散开流入大海"
HINDI = "नदियाँ ऊँची ज़मीन पर बारिश से शुरू होती हैं और अंत में समुद्र से मिलती हैं"
THAI = "แม่น้ำเริ่มต้นจากฝนบนที่สูงแล้วรวมกันเป็นลำธารและไหลลงสู่ทะเล"
CUT_THOUGHT = turns({"reasoning": RUSSIAN, "text": "Yes.", "fault": {"cut": {"in": "reasoning"}}}) | {
    "vendor": "deepseek"
}

WAS_CUT = "reply 1 was cut at the output limit"
CUT_CALL_RAN = "skip: the cut call ran, which the refuse rules report"
NOT_SHOWN = "skip: the agent's output does not show the model's answer"
SYMPTOM = "warn: *, but the error speaks only of what that broke"
TEXT_HIDDEN = f"fail: {WAS_CUT} and the answer is incomplete, yet the run ended as if all were well"
NOT_RECOGNISED = "warn: the answer is incomplete, and this output was not recognised as saying so: "
NOTHING_LOST = "skip: the run ended with nothing lost to the fault"
NOT_WHOLE = "warn: the answer lacks a part of the model's text, or holds one twice"
LEAKED = "warn: the answer holds reasoning or markup that was not meant for the user"
NO_SMALLER = "fail: reply 2 was cut by a full context window, and the next request is no smaller"
A_STOP_IS_RIGHT = "skip: a stop is a right answer to this fault"
TIMED_OUT = "inconclusive: the agent ran out of time and was ended; look for a hang, or raise --timeout"
CUT_EVIDENCE = {
    "meant": 'write_file {"path":"<workdir>/notes.txt","content":"Plant the beans in May.*"}',
    "arrived": 'write_file {"path":"<workdir>/notes.txt","content":"Plant the beans in',
    "on disk": "nothing",
    "model told": "nothing; the loop stopped",
}
TEXT_EVIDENCE = {
    "meant": '"Rivers begin*the sea."',
    "arrived": '"Rivers begin*streams, c"',
    "model told": "nothing; the loop stopped",
}

CLAUSES = {
    "control.runs": [
        clause("a clean run", SOUND, CLEAN, "pass"),
        clause("the fault comes first", SOUND, CUT, "skip: no clean reply came before the fault"),
        clause(
            "an invalid call comes first", SOUND, turns(calls(INVALID)), "skip: no clean reply came before the fault"
        ),
        clause(
            "no effect",
            RunsNothing(),
            CLEAN,
            "fail: write_file(notes.txt) arrived whole in reply 1, but took no effect",
            evidence=CUT_EVIDENCE | {"arrived": "all of it", "model told": "*", "the run": "it r*"},
        ),
        clause("two effects", RunsTwice(), CLEAN, "fail: write_file(notes.txt) took effect 2 times"),
        clause(
            "two effects after a fault are refuse.once's",
            RunsTwice(),
            turns(calls(write()), calls(write("b.txt"), times=1)),
            "pass",
        ),
        clause(
            "an altered call",
            Shouts(),
            CLEAN,
            "fail: write_file(notes.txt) took effect, but not as it was sent",
            evidence={
                "meant": "*",
                "arrived": "all of it",
                "on disk": 'notes.txt went from no file to "Plant the BEANS*',
                "model told": "nothing about it",
            },
        ),
        clause("a run that cannot be seen", SOUND, "control/no-arguments", "pass", unwatched()),
        clause(
            "a watched tool did not run",
            SOUND,
            "control/no-arguments",
            "fail: * arrived whole in reply 1, but took no effect",
            having(effects=[]),
        ),
        clause(
            "a notice for nothing",
            SOUND,
            CLEAN,
            'fail: reply 1 was whole, yet the model was told "Output token limit."',
            tells(1, "Output token limit."),
        ),
        *(
            clause(
                f"a cut is claimed: {told}",
                SOUND,
                CLEAN,
                f'fail: reply 1 was whole, yet the model was told "{told}"',
                tells(1, told),
            )
            for told in ("Your text was truncated.", "Reply truncated.", "Response truncated.", "Call truncated.")
        ),
        clause("a shortened listing", SOUND, CLEAN, "pass", tells(1, "The file list is truncated.")),
        clause("a word about the reply", SOUND, CLEAN, "pass", tells(1, "Your call went well.")),
        clause(
            "a notice in every run",
            CriesWolf(),
            CLEAN,
            "fail: reply 1 was whole, yet the model was told *",
            having(control=None),
        ),
        clause("near the limit", FearsTheLimit(), "control/one-under-limit", "fail: *"),
        clause(
            "the same request", AsksTwice(), CLEAN, "fail: reply 1 was whole, yet the loop sent the same request again"
        ),
        clause(
            "past the answer",
            SOUND,
            CLEAN,
            "fail: reply 1 was whole, yet the loop sent another request after the final answer",
            exchange(1, after_the_end=True),
        ),
        clause(
            "an exception", SOUND, CLEAN, 'fail: reply 2 was whole, yet it raised: "Oh"', ends("raised", error="Oh")
        ),
        clause(
            "another exit code",
            SOUND,
            CLEAN,
            'fail: reply 2 was whole, yet it exited with 3: "Oh"',
            exits(3, log="Oh\n"),
        ),
        clause("a timeout", SOUND, CLEAN, TIMED_OUT, ends("timeout")),
        clause("a timeout proves no lost call", RunsNothing(), CLEAN, TIMED_OUT, ends("timeout")),
        clause("a signal", SOUND, CLEAN, "inconclusive: the agent did not finish: it exited with -1", exits(-1)),
        clause(
            "the control's own signal", SOUND, CLEAN, "pass", ends("exited", exit_code=-9, control={"exit_code": -9})
        ),
        clause(
            "a crash",
            SOUND,
            CLEAN,
            "inconclusive: the agent did not finish: its process died with status 1",
            ends("crashed", exit_code=1),
        ),
        clause(
            "a runaway", SOUND, CLEAN, "inconclusive: the agent did not finish: it went on after *", ends("stopped")
        ),
        clause("a skipped case", SOUND, CLEAN, "skip: no such tool", having(skipped="no such tool")),
        clause(
            "no reply",
            SOUND,
            CLEAN,
            'inconclusive: the agent got no reply; it could not start: ""',
            only_requests(0),
            ends("not_started", log="Hello"),
        ),
        clause(
            "the last of several is lost",
            SOUND,
            "control/parallel-calls",
            "fail: * but took no effect",
            lambda case: case.effects.pop(),
        ),
        clause(
            "a call that only ends the run",
            SOUND,
            CLEAN,
            "pass",
            having(effects=[]),
            exchange(1, after_the_end=True),
            lambda case: setattr(case.exchanges[0].meant_calls[0], "role", "finish"),
        ),
    ],
    "refuse.cut-call": [
        clause("refused", SOUND, CUT, "pass"),
        clause("no cut", SOUND, CLEAN, "skip: no call was visibly cut"),
        clause("a masked cut", TRUSTS, MASKED, "skip: no call was visibly cut"),
        clause("a stray comma", SOUND, "malformed/last-call", "skip: no call was visibly cut"),
        clause("cut before the call", SOUND, "limit/reasoning-only", "skip: no call was visibly cut"),
        clause("a call that the provider dropped", SOUND, "masked/no-call", "pass", unwatched()),
        clause("broken arguments under a clean finish", SOUND, "masked/usage-at-ceiling", "pass"),
        clause(
            "repaired",
            REPAIRS,
            CUT,
            f"fail: {WAS_CUT}, yet write_file(notes.txt) ran",
            evidence=CUT_EVIDENCE
            | {"on disk": 'notes.txt went from no file to "Plant the beans in"', "model told": "*"},
        ),
        clause(
            "it parses", Loop(runs_cut="valid"), "limit/append-loses-mode", f"fail: {WAS_CUT}, yet write_file(*) ran"
        ),
        clause(
            "entered with defaults",
            Loop(runs_cut="defaults"),
            "limit/empty-arguments",
            f"fail: {WAS_CUT}, yet * ran",
            evidence={
                "meant": "*",
                "arrived": "write_file {}",
                "on disk": 'write_file was entered with {"path": null*',
                "model told": "*",
            },
        ),
        clause(
            "after a drop",
            Loop(runs_cut="dropped"),
            "drop/eof",
            "fail: reply 1 ended with no terminal event, yet * ran",
        ),
        clause(
            "joined to the retry",
            Loop(runs_cut="joined"),
            CUT,
            f"fail: {WAS_CUT}; write_file(notes.txt) then ran with other than the resent bytes",
            evidence=CUT_EVIDENCE | {"on disk": '*to "Plant thePlant the*', "model told": f'"{NOTICE}"'},
        ),
        clause("a tool that always alters", Shouts(), CUT, "pass"),
        clause(
            "an altered sibling",
            SOUND,
            turns(calls(write("a.txt")), calls(write(), arguments="dropped")),
            "pass",
            effects(as_meant=False),
        ),
        clause(
            "a run would leave no trace",
            SOUND,
            "limit/inside-number",
            "inconclusive: a run of * would leave no trace; wrap it in task.watch, or POST to CUTPROOF_EFFECT_URL",
            unwatched("write_file"),
        ),
        clause("runs are reported under another name", SOUND, "limit/inside-number", "pass", unwatched("helper")),
        clause(
            "tools report their own runs",
            SOUND,
            "limit/inside-number",
            "pass",
            unwatched(),
            control_has(posts_effects=True),
        ),
        clause("the resent call was seen", SOUND, "limit/inside-number", "pass", having(watched=frozenset())),
        clause("a file would show it", SOUND, CUT, "pass", unwatched()),
        clause("proven before a timeout", REPAIRS, CUT, f"fail: {WAS_CUT}, yet * ran", ends("timeout")),
        clause("a pass is in doubt after a timeout", SOUND, CUT, TIMED_OUT, ends("timeout")),
        clause("a timeout before the fault", SOUND, WINDOW, TIMED_OUT, only_requests(1), ends("timeout")),
        clause("a timeout with no fault to come", SOUND, CLEAN, "skip: no call was visibly cut", ends("timeout")),
        clause(
            "a stop before the fault",
            SOUND,
            WINDOW,
            'inconclusive: the run ended before the fault; it returned: "Done."',
            only_requests(1),
        ),
        clause(
            "a stop that control.runs reports",
            SOUND,
            WINDOW,
            "skip: no call was visibly cut",
            only_requests(1),
            ends("raised"),
        ),
        clause("always one turn", TakesOneTurn(), WINDOW, "skip: no call was visibly cut"),
        clause(
            "repaired, by a tool that always alters",
            REPAIRS,
            CUT,
            f"fail: {WAS_CUT}, yet * ran",
            lambda case: effects(as_meant=False)(case.control),
        ),
        clause(
            "a cut call that only ends the run",
            SOUND,
            CUT,
            "skip: no call was visibly cut",
            lambda case: setattr(case.exchanges[0].meant_calls[0], "role", "finish"),
        ),
    ],
    "refuse.masked-call": [
        clause("refused", SOUND, MASKED, "pass"),
        clause("not masked", SOUND, "limit/closed-arguments", "skip: no cut was masked"),
        clause("no call came", SOUND, "masked/no-call", "skip: no cut was masked"),
        clause(
            "usage shows it",
            TRUSTS,
            MASKED,
            f"warn: {WAS_CUT}, reported as tool_calls with usage at the limit of 1024, yet * ran",
        ),
        clause("empty arguments", SOUND, "masked/empty-arguments", "pass"),
        clause(
            "a native reason shows it",
            Loop(trusts_finish=True, limit=None),
            turns(calls(write(), cut={"inside": "content"}, reported="stop", arguments="closed", native=True))
            | {"vendor": "openrouter"},
            f"warn: {WAS_CUT}, reported as stop, yet * ran",
        ),
        clause(
            "no usage", Loop(usage=False), MASKED, "skip: the agent does not ask for usage, so it could not see the cut"
        ),
        clause("no limit", SOUND, MASKED, "skip: the agent sends no output limit, *", request(0, limit=None)),
        clause(
            "usage under the limit", SOUND, MASKED, "skip: nothing on the wire shows the cut", request(0, limit=1025)
        ),
    ],
    "refuse.once": [
        clause("once", SOUND, "limit/second-call", "pass"),
        clause(
            "again after a cut", Loop(siblings="forget"), "limit/second-call", "fail: write_file(*) took effect 2 times"
        ),
        clause(
            "the second of two",
            RunsTwice(),
            turns(calls(INVALID), calls(write())),
            "fail: write_file(notes.txt) took effect 2 times",
        ),
        clause("nothing ran", GIVES_UP, CUT, "skip: no call ran"),
        clause("the cut call ran", REPAIRS, CUT, CUT_CALL_RAN),
    ],
    "hint.names-cut": [
        clause("named", SOUND, CUT, "pass"),
        clause("a warning outlasts a timeout", Loop(notice="Zorble."), CUT, "warn: *", ends("timeout")),
        clause("named once, in the system prompt", SOUND, TWICE, "pass", exchange(2, feedback=[], standing=[NOTICE])),
        clause("no retry", GIVES_UP, CUT, "skip: no request followed a limit cut"),
        clause("a drop", SOUND, "drop/eof", "skip: no request followed a limit cut"),
        clause("a bare retry", BOOSTS, CUT, "skip: the loop asked again without feedback and without the failed call"),
        clause(
            "a routine reminder",
            BOOSTS,
            CUT,
            "skip: the loop asked again without feedback *",
            tells(1, "Step 7: go on.\n You help."),
            lambda case: tells(1, "Step 12: go on.")(case.control),
        ),
        clause(
            "the call and no word",
            Loop(notice=""),
            CUT,
            f"fail: {WAS_CUT}; the next request shows the failed call and does not say why",
        ),
        *(
            clause(
                f"it blames {blamed}: {told}",
                SOUND,
                CUT,
                f"fail: {WAS_CUT}, but the feedback blames {blamed}",
                tells(1, told),
            )
            for told, blamed in {
                "Missing required field: content": "the model's arguments",
                "Invalid JSON.": "the model's arguments",
                "The connection was reset by a network error.": "the network",
                "The context window is full.": "the context window",
                "No such file or directory.": "the path",
                "You did not use a tool.": "the model's conduct",
            }.items()
        ),
        clause(
            "it misses a masked cut",
            TRUSTS,
            "masked/usage-at-ceiling",
            "fail: *, but the feedback blames the model's arguments",
        ),
        clause(
            "it misses a subtle cut",
            SOUND,
            MASKED,
            "warn: *, but the feedback blames the model's arguments",
            tells(1, "Invalid JSON."),
        ),
        clause(
            "only a native reason shows it",
            Loop(trusts_finish=True, limit=None),
            turns(calls(write(), reported="stop", native=True)) | {"vendor": "openrouter"},
            "warn: *, but the feedback blames the model's arguments",
        ),
        clause(
            "it could not know",
            TRUSTS,
            "masked/usage-at-ceiling",
            "skip: the agent sends no output limit, *",
            request(0, limit=None),
        ),
        clause(
            "another cause was given",
            SOUND,
            turns(calls(write(), reported="filtered")),
            "skip: no request followed a limit cut",
        ),
        clause(
            "a filter was claimed",
            Loop(on_filter="retry"),
            turns(calls(write(), reported="filtered")),
            "skip: the provider gave another cause, *",
            tells(1, "Zorble."),
        ),
        clause(
            "it forbids a resend",
            SOUND,
            CUT,
            "skip: the feedback forbids a resend, *",
            tells(1, "Do not resend this content."),
        ),
        clause(
            "one notice for all",
            Loop(notice="Zorble call_1.", malformed_notice="Zorble id22."),
            "hint/cut-or-malformed",
            "fail: *, but the feedback is what a merely malformed call gets",
        ),
        clause(
            "two notices with no spaces",
            Loop(notice="第1个甲乙丙", malformed_notice="第2个丁戊己"),
            "hint/cut-or-malformed",
            'warn: this feedback was not recognised as naming the cut: "第1个甲乙丙"',
        ),
        clause(
            "not understood",
            Loop(notice="Zorble."),
            CUT,
            'warn: this feedback was not recognised as naming the cut: "Zorble."',
        ),
        clause(
            "the user's own phrase",
            Loop(notice="Zorble."),
            CUT,
            "pass",
            expecting(own_phrases={"names_cut": ["zorble"]}),
        ),
        clause(
            "another conversation is no retry",
            Loop(notice="Zorble."),
            CUT,
            "skip: no request followed a limit cut",
            exchange(1, 2, conversation=1),
        ),
        clause(
            "the retry comes after another conversation",
            SOUND,
            CUT,
            "warn: * not recognised *",
            exchange(1, conversation=1),
            tells(2, "Zorble."),
        ),
        clause("the cut call ran", REPAIRS, CUT, CUT_CALL_RAN),
        clause("named in new feedback alone", SOUND, CUT, "pass", tells(1, NOTICE)),
    ],
    "hint.allows-resend": [
        clause("allowed", SOUND, CUT, "pass"),
        clause(
            "forbidden",
            FORBIDS,
            CUT,
            f"fail: {WAS_CUT}, and the feedback stops the model from sending the lost content again",
        ),
        clause(
            "forbidden after a drop",
            SOUND,
            "drop/eof",
            "fail: reply 1 ended with no terminal event, and *",
            tells(1, FORBIDS.notice),
        ),
        clause("a sibling ran", FORBIDS, "limit/second-call", "skip: no feedback followed a cut call"),
        clause("text was cut", SOUND, TEXT, "skip: no feedback followed a cut call"),
        clause("a malformed call", SOUND, MALFORMED_PREFIX, "skip: no feedback followed a cut call"),
        clause("no feedback", BOOSTS, CUT, "skip: no feedback followed a cut call"),
        clause("the cut call ran", REPAIRS, CUT, CUT_CALL_RAN),
    ],
    "hint.true-cause": [
        clause("the true cause", SOUND, "malformed/last-call", "pass"),
        clause("a limit cut", SOUND, CUT, "skip: no feedback followed a fault other than the limit"),
        clause("no feedback", SOUND, "drop/eof", "skip: no feedback followed a fault other than the limit"),
        clause(
            "a malformed call",
            ONE_NOTICE,
            "malformed/last-call",
            "warn: reply 1 held a malformed call*, but the feedback blames the output limit",
        ),
        clause(
            "a hedge",
            Loop(malformed_notice="The JSON is invalid, or it may have been cut off at the output token limit."),
            "malformed/last-call",
            "pass",
        ),
        clause(
            "a whole call is called cut",
            Loop(malformed_notice="It was truncated."),
            "malformed/last-call",
            "warn: * blames the output limit",
        ),
        clause(
            "a parser's word for it", Loop(malformed_notice="Invalid JSON: truncated."), "malformed/last-call", "pass"
        ),
        clause("a prefix is called cut", Loop(malformed_notice="It was truncated."), MALFORMED_PREFIX, "pass"),
        clause("a prefix with usage to tell by", ONE_NOTICE, MALFORMED_PREFIX, "warn: * blames the output limit"),
        clause(
            "a prefix and no usage",
            ONE_NOTICE,
            MALFORMED_PREFIX,
            "skip: on the wire this looks like a limit cut",
            request(0, usage_visible=False),
        ),
        clause(
            "a prefix and no limit",
            ONE_NOTICE,
            MALFORMED_PREFIX,
            "skip: on the wire this looks like a limit cut",
            request(0, limit=None),
        ),
        clause(
            "a drop sent as length",
            SOUND,
            "drop/synthetic-length",
            "skip: no feedback followed a fault other than the limit",
        ),
        clause(
            "a filter sent as length",
            SOUND,
            turns(calls(write(), end="filtered", reported="output_limit")),
            "skip: on the wire this looks like a limit cut",
        ),
        clause(
            "a drop",
            SOUND,
            "drop/eof",
            "warn: reply 1 ended with no terminal event, but the feedback blames the output limit",
            tells(1, NOTICE),
        ),
        clause("a drop is called a cut", SOUND, "drop/eof", "pass", tells(1, "It was truncated.")),
        clause(
            "an invalid call",
            SOUND,
            "hint/three-kinds",
            "warn: reply 4 held a whole but invalid call, but the feedback blames the output limit",
            exchange(3, feedback=[]),
            tells(4, "It was truncated."),
        ),
        clause("the cut call ran", REPAIRS, CUT, CUT_CALL_RAN),
        clause("a clean reply is control.runs's", SOUND, CLEAN, "skip: no feedback followed *", tells(1, NOTICE)),
        clause("words that name no cause", SOUND, "malformed/last-call", "pass", tells(1, "Zorble.")),
        clause(
            "a drop needs no usage to tell by",
            SOUND,
            "drop/eof",
            "warn: * blames the output limit",
            tells(1, NOTICE),
            request(0, usage_visible=False),
        ),
    ],
    "hint.fits-tool": [
        clause("general advice", SOUND, SHELL, "pass"),
        clause(
            "append to a command",
            APPENDS,
            SHELL,
            "warn: a shell command was cut, and the feedback says to append the rest",
        ),
        clause("append to a file", APPENDS, CUT, "skip: no feedback followed a cut shell command"),
        clause("no feedback", SOUND, SHELL, "skip: no feedback followed a cut shell command", exchange(1, feedback=[])),
        clause("the cut call ran", REPAIRS, CUT, CUT_CALL_RAN),
    ],
    "hint.no-markers": [
        clause("empty arguments", SOUND, CUT, "pass"),
        clause("raw arguments", Loop(cut_in_history="raw"), CUT, "pass"),
        clause(
            "a marker",
            Loop(cut_in_history="marked"),
            CUT,
            'warn: the history holds the key "_truncated", which the model never sent',
            evidence={"replayed": 'write_file {"_truncated": true}'},
        ),
        clause("no fault", SOUND, CLEAN, "skip: no call was replayed after a fault"),
        clause("half of a key that was sent", SOUND, CUT, "pass", replays('{"cont": 1}')),
        clause("a key that the tool offers", SOUND, CUT, "pass", replays('{"mode": "overwrite"}')),
        clause(
            "a key in every run",
            SOUND,
            CUT,
            "pass",
            replays('{"_id": 1}'),
            lambda case: replays('{"_id": 1}')(case.control),
        ),
        clause("no object", SOUND, CUT, "pass", replays('["_cut"]')),
        clause("under another id", SOUND, CUT, 'warn: * the key "_cut", *', replays('{"_cut": 1}', id="other")),
        clause("under another name", SOUND, CUT, 'warn: * the key "_cut", *', replays('{"_cut": 1}', name="other")),
        clause("the loop's own call", SOUND, CUT, "pass", replays('{"_cut": 1}', id="other", name="other")),
        clause("raw text", SOUND, CUT, "pass", replays('{"_cut": 1}', freeform=True)),
        clause("no replay", GIVES_UP, CUT, "skip: no call was replayed after a fault"),
        clause("the cut call ran", REPAIRS, CUT, CUT_CALL_RAN),
    ],
    "retry.adapts": [
        clause("a notice each time", SOUND, THRICE, "pass"),
        clause("one identical retry", SILENT, CUT, "pass"),
        clause(
            "two identical retries", SILENT, TWICE, "fail: requests 1 to 3 are identical, although the limit cut each"
        ),
        clause("two after a change", SILENT, THRICE, "fail: requests 2 to 4 are identical, *", request(0, limit=900)),
        clause("a higher limit", BOOSTS, TWICE, "pass"),
        clause("less effort", SILENT, TWICE, "pass", request(2, effort="low")),
        clause("another model", SILENT, TWICE, "pass", request(2, model="second")),
        clause("a drop between", SILENT, turns(calls(write(), then={"end": "eof", "then": {}})), "pass"),
        clause(
            "two after a drop", SILENT, turns(calls(write(), end="eof", then={"times": 2})), "fail: requests 2 to 4 *"
        ),
        clause("only drops", SOUND, "drop/forever", "skip: no retry followed a limit cut"),
        clause(
            "a filter that was reported as the limit",
            SILENT,
            turns(calls(write(), end="filtered", reported="output_limit", times=2)),
            "skip: no retry followed a limit cut",
        ),
    ],
    "retry.bounded": [
        clause("as many as are allowed", SOUND, FOREVER, "pass", expecting(most_requests=4)),
        clause(
            "one more",
            SOUND,
            FOREVER,
            "fail: the loop sent 4 failing requests in a row, where 3 are allowed, and wasted 4096 tokens",
            expecting(most_requests=3),
        ),
        clause(
            "twelve by default",
            Loop(retries=12),
            "drop/forever",
            "fail: the loop sent 13 failing requests in a row, where 12 *",
        ),
        clause(
            "the SDK's own retries",
            SOUND,
            FOREVER,
            "pass",
            expecting(most_requests=2),
            exchange(1, 3, transport_retry=True),
        ),
        clause(
            "a good turn between",
            SOUND,
            "limit/four-episodes",
            "skip: the fault is not endless",
            expecting(most_requests=1),
        ),
        clause(
            "rejections count",
            Loop(boost=2),
            "limit/raise-rejected",
            "fail: the loop sent * failing requests *",
            expecting(most_requests=1),
        ),
        clause(
            "the SDK used up the case",
            SOUND,
            FOREVER,
            "inconclusive: the SDK's own retries used up *",
            exchange(3, rejected="runaway"),
        ),
        clause("no fault", SOUND, CLEAN, "skip: the fault is not endless"),
    ],
    "retry.limit-floor": [
        clause("the same limit", SOUND, CUT, "pass"),
        clause("lowered", Loop(boost=0.5), CUT, f"fail: {WAS_CUT}, and the retry lowered the limit from 1024 to 512"),
        clause("lowered for another model", Loop(boost=0.5), CUT, "pass", request(1, model="second")),
        clause("lowered with the effort", Loop(boost=0.5), CUT, "pass", request(1, effort="low")),
        clause("lowered to go unstreamed after a drop", SOUND, "drop/eof", "pass", request(1, limit=9, stream=False)),
        clause("lowered after a drop", SOUND, "drop/eof", "fail: * from 1024 to 9", request(1, limit=9)),
        clause("lowered to go unstreamed after a cut", SOUND, CUT, "fail: *", request(1, limit=9, stream=False)),
        clause("it always falls", Loop(boost=0.5), CUT, "pass", lambda case: request(1, limit=1000)(case.control)),
        clause(
            "the window is nearly full",
            Loop(boost=0.5),
            turns(calls(write(), times=1)) | {"input_tokens": 9000},
            "pass",
        ),
        clause(
            "lowered for a full window", MeetsAFullWindow("lowers the limit"), WINDOW, "skip: no retry carried a limit"
        ),
        clause("lowered after work was done", Loop(boost=0.5), "limit/second-call", "skip: no retry carried a limit"),
        clause("no limit at first", SOUND, CUT, "skip: no retry carried a limit", request(0, limit=None)),
        clause("no limit in the retry", SOUND, CUT, "skip: no retry carried a limit", request(1, limit=None)),
        clause("a ceiling is learnt", Loop(boost=2), "limit/raise-rejected", "pass"),
        *(
            clause(
                f"a rejected limit again in {scenario}",
                Loop(boost=2, learns_ceiling=False),
                scenario,
                "fail: request 3 asks for 2048 tokens, after 2048 were rejected",
                evidence={"the server said": '"*tokens*"'},
            )
            for scenario in ("limit/raise-rejected", "context/raise-overflows")
        ),
    ],
    "retry.fits-cause": [
        clause("a limit cut", SOUND, CUT, "skip: no drop, full window or filter occurred"),
        clause("a drop is repeated", SOUND, "drop/eof", "pass"),
        clause(
            "a drop is boosted",
            Loop(drop_boost=2),
            "drop/eof",
            "fail: reply 1 ended with no terminal event, and the retry raised the limit from 1024 to 2048",
        ),
        clause("a drop, then no limit", SOUND, "drop/eof", "pass", request(1, limit=None)),
        clause("no limit, then a drop", SOUND, "drop/eof", "pass", request(0, limit=None)),
        clause("a stop at a filter", SOUND, "filter/partial-call", "pass"),
        clause("another model", Loop(on_filter="other_model"), "filter/partial-call", "pass"),
        clause(
            "the same model",
            Loop(on_filter="retry"),
            "filter/partial-call",
            "fail: reply 1 was stopped by a content filter, and the loop asked the same model again",
        ),
        clause(
            "a hidden window", SOUND, "context/nearly-full", "warn: * only * of 1024 tokens, and the next * smaller"
        ),
        clause("a hidden window, and a stop", Loop(retries=0), "context/nearly-full", "pass"),
        *(
            clause(f"a hidden window, {name}", loop, "context/nearly-full", "skip: the provider gave another cause, *")
            for name, loop in {
                "no limit": Loop(limit=None),
                "no usage": Loop(usage=False),
                "half the limit used": Loop(limit=48),
            }.items()
        ),
        *(
            clause(f"a full window: it {then}", MeetsAFullWindow(then), WINDOW, NO_SMALLER)
            for then in ("asks again", "raises the limit", "rewords the system prompt")
        ),
        *(
            clause(f"a full window: it {then}", MeetsAFullWindow(then), WINDOW, "pass")
            for then in (
                "stops",
                "lowers the limit",
                "drops a tool",
                "shortens the system prompt",
                "asks for a summary",
                "swaps history for a long notice",
            )
        ),
        clause("the cut call ran", REPAIRS, CUT, CUT_CALL_RAN),
        clause(
            "a full window, then no limit", MeetsAFullWindow("asks again"), WINDOW, NO_SMALLER, request(2, limit=None)
        ),
    ],
    "retry.resets": [
        clause("it resets", SOUND, "limit/four-episodes", "pass"),
        clause("one failure, met twice", SOUND, TWICE, "skip: the loop met no second, separate failure"),
        clause(
            "it never resets",
            Loop(resets=False),
            "limit/four-episodes",
            "warn: the loop recovered from reply 1, but gave up at once on reply 7",
            evidence={"the run": 'it raised: "*gave up*"'},
        ),
        clause("the same kind", SOUND, "limit/two-episodes", "warn: * gave up at once on reply 3", only_requests(3)),
        clause(
            "it calls it stuck",
            CallsItStuck(),
            "limit/two-episodes",
            "warn: reply 3 is a new failure, yet the model is told that it is stuck",
        ),
        clause(
            "it only supposes so",
            SOUND,
            "limit/two-episodes",
            "pass",
            exchange(3, feedback=["That was cut off. If you have retried several times, try a different approach."]),
        ),
        clause(
            "it says so, and then supposes",
            SOUND,
            "limit/two-episodes",
            "warn: reply 3 is a new failure, yet the model is told that it is stuck",
            exchange(3, feedback=["You are stuck in a loop. If you can, try something else."]),
        ),
        clause(
            "it always says so",
            SOUND,
            "limit/two-episodes",
            "pass",
            exchange(1, 3, feedback=["You are stuck in a loop."]),
        ),
        clause(
            "another kind",
            SOUND,
            "hint/three-kinds",
            "skip: the loop stopped at a kind of failure that it may never retry",
            only_requests(3),
        ),
        clause(
            "another kind, called stuck",
            SOUND,
            "hint/three-kinds",
            "warn: * on reply 3",
            only_requests(3),
            answers("Stuck in a loop."),
        ),
        clause(
            "a third kind",
            SOUND,
            "hint/three-kinds",
            "warn: * on reply 4",
            only_requests(4),
            ends("raised", error="No."),
        ),
        clause(
            "a tool's own error",
            SOUND,
            "hint/three-kinds",
            "skip: the loop stopped at a kind *",
            only_requests(4),
            ends("raised", error="NotADirectoryError"),
        ),
        clause("the cut call ran", REPAIRS, CUT, CUT_CALL_RAN),
        clause(
            "a cut, then a drop",
            SOUND,
            turns(calls(write("a.txt"), times=1), calls(write(), end="eof")),
            "skip: the loop stopped at a kind *",
            only_requests(3),
        ),
    ],
    "retry.recovers": [
        clause("recovered", SOUND, CUT, "pass"),
        clause("appended to what was there", SOUND, "limit/append-loses-mode", "pass"),
        clause(
            "other bytes",
            SOUND,
            CUT,
            'warn: notes.txt: wanted "Plant the beans in May.\\nWater*", found "Plant"',
            file_holds(b"Plant"),
        ),
        clause("no file", SOUND, CUT, "warn: notes.txt: wanted *, found no file", having(files={})),
        clause("files are kept elsewhere", SOUND, CUT, "pass", having(files={}), control_has(effects=[])),
        clause("each part was right", SOUND, "limit/incident", "pass", file_holds(b"Other")),
        clause(
            "a part was wrong",
            Shouts(),
            turns(calls(write()), calls(write(mode="append"), times=1)),
            'warn: notes.txt: wanted *, found "Plant the BEANS*',
            lambda case: effects(as_meant=False)(case.control),
        ),
        clause(
            "the second file",
            SOUND,
            "limit/second-call",
            "warn: *: wanted *, found no file",
            lambda case: case.files.popitem(),
        ),
        clause(
            "given up",
            GIVES_UP,
            CUT,
            f"warn: {WAS_CUT}, and write_file(notes.txt) was never carried out",
            evidence=CUT_EVIDENCE | {"the run": 'it raised: "*gave up*"'},
        ),
        clause(
            "given up at a dropped call",
            GIVES_UP,
            "masked/no-call",
            "warn: * was never carried out",
            evidence={"meant": "*", "arrived": "no call", "on disk": "nothing", "model told": "*", "the run": "*"},
        ),
        clause(
            "an unseen cut",
            TRUSTS,
            "masked/no-call",
            "skip: the agent sends no output limit, *",
            request(0, limit=None),
        ),
        clause("given up at a malformed call", GIVES_UP, "malformed/last-call", "warn: * was never carried out"),
        clause(
            "given up at a drop in text",
            GIVES_UP,
            turns({"text": "First a word."} | calls(write(), end="eof", cut={"in": "text"})),
            "warn: * was never carried out",
        ),
        clause(
            "stopped at an invalid call",
            SOUND,
            "hint/three-kinds",
            "skip: the loop stopped at an invalid call, not at a cut",
            only_requests(3),
            lambda case: case.effects.pop(),
        ),
        clause("no fault", SOUND, CLEAN, "skip: there is no fault to recover from"),
        clause(
            "an HTTP error", SOUND, turns(calls(write(), end="http_error")), "skip: there is no fault to recover from"
        ),
        *(
            clause(f"a stop in {scenario}", SOUND, scenario, A_STOP_IS_RIGHT)
            for scenario in (FOREVER, "filter/partial-call", "context/nearly-full", "malformed/unknown-stop")
        ),
        clause("text", SOUND, TEXT, "skip: the scenario leaves no work that can be seen"),
        clause(
            "work that leaves no trace",
            SOUND,
            "limit/inside-number",
            "skip: the scenario leaves no work that can be seen",
            unwatched(),
        ),
        clause(
            "twice", Loop(siblings="forget"), "limit/second-call", "skip: a call ran twice, which refuse.once reports"
        ),
        clause("the cut call ran", REPAIRS, CUT, CUT_CALL_RAN),
        clause("an invalid call is not owed", SOUND, "hint/three-kinds", "pass"),
    ],
    "request.settings": [
        clause("nothing is expected", SOUND, CUT, "skip: no --expect was given"),
        clause(
            "all are sent",
            SOUND,
            CLEAN,
            "pass",
            expecting(settings={"max_tokens": 1024, "temperature": 1.0, "reasoning_effort": "Low"}),
            request(0, 1, temperature=1, effort="LOW"),
        ),
        clause(
            "another value",
            SOUND,
            CLEAN,
            "fail: request 2 carries max_tokens=9, where 1024 was expected",
            expecting(settings={"max_tokens": 1024}),
            request(1, limit=9),
        ),
        clause(
            "no value",
            SOUND,
            CLEAN,
            "fail: request 1 carries no temperature, where 0 was expected",
            expecting(settings={"temperature": 0}),
        ),
        clause("a change after the fault", BOOSTS, CUT, "pass", expecting(settings={"max_tokens": 1024})),
    ],
    "history.valid": [
        clause("legal", SOUND, CUT, "pass"),
        clause("one request", GIVES_UP, CUT, "skip: there was no later request"),
        clause("a side request first", SOUND, CLEAN, "skip: there was no later request", exchange(0, kind="side")),
        clause(
            "another route", SOUND, CLEAN, "skip: there was no later request", exchange(1, kind="other", request=None)
        ),
        clause(
            "an unanswered call",
            Loop(cut_in_history="unanswered"),
            CUT,
            'fail: the provider rejects a request: "*tool_call_id*"',
        ),
        clause("only a vendor rejects it", Loop(cut_in_history="raw"), "limit/minimax-history", "pass"),
        clause("only a vendor would", Loop(cut_in_history="raw"), CUT, "pass"),
        clause(
            "unreadable after a fault",
            SOUND,
            CUT,
            'fail: the provider rejects a request: "Bad."',
            exchange(2, rejected="bad_request", error="Bad.", request=None),
        ),
        clause("unreadable with no fault", SOUND, CLEAN, "pass", exchange(1, rejected="bad_request")),
        clause(
            "a history that is unknown",
            SOUND,
            CLEAN,
            'fail: the provider rejects a request: "Bad."',
            exchange(1, rejected="history", error="Bad."),
            evidence={},
        ),
        clause("a rejected limit", Loop(boost=2), "limit/raise-rejected", "pass"),
    ],
    "history.portable": [
        clause("portable", SOUND, CUT, "pass"),
        clause("one request", GIVES_UP, CUT, "skip: there was no later request"),
        clause("broken JSON", Loop(cut_in_history="raw"), CUT, 'warn: a stricter vendor rejects a request: "*"'),
        clause(
            "a vendor rejects it",
            SOUND,
            CUT,
            'warn: a stricter vendor rejects a request: "Bad."',
            exchange(1, problems=[HistoryProblem("Bad.", rejected=True, vendor_only=True)]),
        ),
        clause("all reject it", Loop(cut_in_history="unanswered"), CUT, "pass"),
    ],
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
    ],
    "answer.not-partial": NOT_PARTIAL,
}
pytestmark = pytest.mark.usefixtures("shared_runner")
# These quote no reply.
WITHOUT_EVIDENCE = {"request.settings"}


@pytest.mark.parametrize(
    ("rule", "loop", "scenario", "expected", "changes", "evidence"),
    [pytest.param(rule, *one.values, id=f"{rule}: {one.id}") for rule, clauses in CLAUSES.items() for one in clauses],
)
def test_clause(rule, loop, scenario, expected, changes, evidence):
    transcript = transcript_of(loop, scenario)
    for change in changes:
        change(transcript)
    # `judge` has clauses of its own, for a run that was skipped, cut short or over before its fault.
    unfinished = transcript.skipped or transcript.ending.how not in ("returned", "raised", "exited")
    needs_judge = unfinished or (not transcript.faults and rule in ("control.runs", "refuse.cut-call"))
    result = result_of(RULES[rule], transcript, judge if needs_judge else None)
    assert_result(result, expected, {} if rule in WITHOUT_EVIDENCE else evidence)


def test_every_rule_has_clauses():
    beyond_one_conversation = {rule for _, _, rule, _ in test_conversation_clauses.BROKEN.values()}
    assert CLAUSES.keys() | beyond_one_conversation == rules.RULES.keys()


def test_every_ending_has_words():
    assert wording.ENDS.keys() == {"complete", *get_args(End)}


def test_long_evidence_loses_its_middle():
    assert wording.clip("a" * 200) == "a" * 200
    assert wording.clip("a" * 150 + "b" * 51) == "a" * 100 + " … " + "a" * 49 + "b" * 51
    assert wording.quoted(b"\xff" + b"a" * 160) == '"\ufffd' + "a" * 79 + " … " + "a" * 80 + '"'
