"""The clauses of the `control` rules."""

from cutproof.scenarios.format import VENDOR_FORMS
from tests.conformance.clauses import (
    answers,
    call_of,
    calls,
    clause,
    ends,
    exchange,
    exits,
    having,
    only_requests,
    reply,
    tells,
    turns,
    unwatched,
    write,
)
from tests.conformance.extractors import Extractor
from tests.conformance.odd_loops import (
    AsksTwice,
    CriesWolf,
    FearsTheLimit,
    RunsNothing,
    RunsTwice,
    Shouts,
)
from tests.conformance.rule_clauses.common import CLEAN, CUT, CUT_EVIDENCE, INVALID, SOUND, TIMED_OUT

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
        clause(
            "it always exits badly",
            SOUND,
            CLEAN,
            "warn: the agent did its work and then exited with 3, so its exit status *",
            ends("exited", exit_code=3, log="a" + "b" * 299 + "c\n"),
            having(control=None),
            evidence={"end of stderr": f'"{"b" * 299}c"'},
        ),
        clause("a good exit", SOUND, CLEAN, "pass", exits(), having(control=None)),
        clause("a bad exit is said once", SOUND, CLEAN, "pass", ends("exited", exit_code=3, control={"exit_code": 3})),
        clause(
            "a call after one that ends the run",
            SOUND,
            "control/parallel-calls",
            "fail: * but took no effect",
            call_of(0, role="finish"),
            lambda case: case.effects.pop(),
        ),
        clause("an object is handed on", Extractor(), "structured/clean", "pass"),
        clause(
            "an object is lost",
            Extractor(),
            "structured/clean",
            'fail: reply 1 was whole, yet its answer was not handed on: it returned: ""',
            answers(""),
        ),
        clause(
            "a part of an object is lost", Extractor(), "structured/clean", "fail: *not handed on*", answers("vendor=")
        ),
        clause("a loop need return nothing", SOUND, CLEAN, "pass", answers("")),
        clause(
            "a vendor's own form",
            RunsNothing(),
            CLEAN,
            "warn: *took no effect (only some vendors send this form: *, *)",
            reply(0, quirks=VENDOR_FORMS),
        ),
        clause(
            "a scenario's own events",
            RunsNothing(),
            CLEAN,
            "warn: *(only some vendors send this form: the scenario's own wire events)",
            reply(0, wire=True),
        ),
        clause("a vendor's form that is taken well", SOUND, CLEAN, "pass", reply(0, quirks=VENDOR_FORMS)),
    ],
}
