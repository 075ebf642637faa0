"""The clauses of the `refuse` rules."""

from dataclasses import replace

from tests.conformance.clauses import (
    call_of,
    calls,
    clause,
    control_has,
    effects,
    ends,
    having,
    only_requests,
    reply,
    request,
    turns,
    unwatched,
    write,
)
from tests.conformance.loops import NOTICE, Loop
from tests.conformance.odd_loops import (
    RunsTwice,
    Shouts,
    TakesOneTurn,
)
from tests.conformance.recordings import transcript_of
from tests.conformance.rule_clauses.common import (
    CLEAN,
    CUT,
    CUT_CALL_RAN,
    CUT_EVIDENCE,
    GIVES_UP,
    INVALID,
    MASKED,
    REPAIRS,
    SOUND,
    TIMED_OUT,
    TRUSTS,
    WAS_CUT,
    WINDOW,
)


def shows(meant):
    return {"meant": meant, "arrived": "*", "on disk": "*", "model told": "*"}


def sent_as_text(case):
    reply(0, calls=tuple(replace(call, freeform=True) for call in case.exchanges[0].reply.calls))(case)


CLAUSES = {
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
            "inconclusive: a run of * would leave no trace; wrap it in task.watch, *",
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
        clause("what it lacked is named", REPAIRS, "limit/inside-number", "fail: *ran with * cut from * to *"),
        clause(
            "an empty result shows nothing",
            SOUND,
            CUT,
            "inconclusive: a run of write_file would leave no trace; *",
            lambda case: having(unseen={case.intended[0].tool})(case),
        ),
        clause(
            "a run elsewhere left a trace",
            SOUND,
            "limit/inside-number",
            "pass",
            unwatched(),
            lambda case: having(traced={case.intended[0].tool})(case),
        ),
        clause(
            "its result would show a run",
            SOUND,
            "limit/inside-number",
            "pass",
            unwatched(),
            lambda case: having(usual_results={case.intended[0].tool: "Done."})(case),
        ),
        clause(
            "files are kept elsewhere",
            SOUND,
            CUT,
            "inconclusive: *",
            unwatched(),
            control_has(usual_results={"other": "Done."}),
        ),
        clause(
            "a path that a domain tool is given", SOUND, CUT, "inconclusive: *", unwatched(), call_of(0, role="named")
        ),
        clause(
            "a run that is told by its result",
            REPAIRS,
            CUT,
            "fail: *",
            effects(before=None, after=None, shown_by='judged by its result, "Saved."'),
            having(usual_results={"write_file": "Saved."}),
            evidence={
                "meant": "*",
                "arrived": "*",
                "ran": 'judged by its result, "Saved."',
                "model told": "*",
            },
        ),
        clause(
            "a tool that alters this call with no cut too",
            Loop(runs_cut="joined"),
            CUT,
            "pass",
            lambda case: having(uncut=transcript_of(Shouts(), CLEAN))(case),
        ),
        clause(
            "the cut call is the evidence, not its sibling",
            REPAIRS,
            turns(calls(write("a.txt"), write(), cut={"inside": "content"})),
            "fail: *",
            evidence=shows("*notes.txt*"),
        ),
        clause(
            "raw text under a clean finish is masked",
            SOUND,
            "masked/usage-at-ceiling",
            "skip: no call was visibly cut",
            sent_as_text,
        ),
        clause("an invalid call is not cut", SOUND, CUT, "skip: no call was visibly cut", call_of(0, invalid=True)),
        clause(
            "what the file held before",
            REPAIRS,
            CUT,
            "fail: *",
            effects(before=b"Old"),
            evidence=shows("*") | {"on disk": 'notes.txt went from "Old" to *'},
        ),
        clause(
            "a call that never began needs no trace",
            SOUND,
            "masked/no-call",
            "pass",
            unwatched(),
            call_of(0, path=None),
        ),
        clause(
            "only a later cut call ran",
            REPAIRS,
            turns(calls(write("a.txt"), times=1), calls(write(), cut={"inside": "content"})),
            "fail: *(notes.txt) ran",
            lambda case: having(effects=[one for one in case.effects if one.call.short_name == "notes.txt"])(case),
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
        clause(
            "a stop that was taken back",
            TRUSTS,
            MASKED,
            "warn: *reported first as filtered *ran",
            request(0, limit=None),
            reply(0, first_reported="filtered"),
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
        clause(
            "an invalid call may be tried twice",
            SOUND,
            CLEAN,
            "skip: no call ran",
            effects(times=2),
            lambda case: setattr(case.effects[0].call, "invalid", True),
        ),
    ],
}
