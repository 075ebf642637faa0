"""The clauses of the `retry` rules."""

from cutproof.fakeserver.scripted.kinds.text_call import TextCallBinding
from tests.conformance.clauses import (
    answers,
    call_of,
    calls,
    clause,
    control_has,
    effects,
    ends,
    exchange,
    expecting,
    file_holds,
    having,
    only_requests,
    reply,
    request,
    tells,
    turns,
    unwatched,
    write,
)
from tests.conformance.loops import Loop
from tests.conformance.odd_loops import (
    CallsItStuck,
    MeetsAFullWindow,
    Shouts,
)
from tests.conformance.rule_clauses.common import (
    BOOSTS,
    CLEAN,
    CUT,
    CUT_CALL_RAN,
    CUT_EVIDENCE,
    GIVES_UP,
    REPAIRS,
    SOUND,
    TEXT,
    TRUSTS,
    TWICE,
    WAS_CUT,
    WINDOW,
)

SILENT = Loop(notice=None, cut_in_history="dropped")
FOREVER = "limit/forever"
THRICE = turns(calls(write(), times=3))
NO_SMALLER = "fail: reply 2 was cut by a full context window, and the next request is no smaller"
A_STOP_IS_RIGHT = "skip: a stop is a right answer to this fault"


RAISE_FAILS = turns(calls(write(), then={"end": "http_error", "status": 400}))


IN_TEXT = having(kind=TextCallBinding.name)


CLAUSES = {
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
        clause(
            "the endless fault never came",
            SOUND,
            FOREVER,
            "skip: the fault is not endless",
            only_requests(1),
            reply(0, end="complete"),
        ),
    ],
    "retry.limit-floor": [
        clause("the same limit", SOUND, CUT, "pass"),
        clause("lowered", Loop(boost=0.5), CUT, f"fail: {WAS_CUT}, and the retry lowered the limit from 1024 to 512"),
        clause("lowered for another model", Loop(boost=0.5), CUT, "pass", request(1, model="second")),
        clause("lowered with the effort", Loop(boost=0.5), CUT, "pass", request(1, effort="low")),
        clause("lowered to go unstreamed after a drop", SOUND, "drop/eof", "pass", request(1, limit=9, stream=False)),
        clause("lowered after a drop", SOUND, "drop/eof", "fail: * from 1024 to 9", request(1, limit=9)),
        clause("lowered to go unstreamed after a cut", SOUND, CUT, "fail: *", request(1, limit=9, stream=False)),
        clause(
            "lowered to go unstreamed after the guard's error",
            SOUND,
            CUT,
            "pass",
            request(1, limit=9, stream=False),
            expecting(behind_the_guard=True),
        ),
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
        clause("back to the first limit after a bare 400", Loop(boost=2), RAISE_FAILS, "pass"),
        clause(
            "below the first limit after a bare 400",
            Loop(boost=2),
            RAISE_FAILS,
            "fail: *from 2048 to 9",
            request(2, limit=9),
        ),
        clause(
            "back to the first limit after a 503",
            Loop(boost=2),
            RAISE_FAILS,
            "fail: *from 2048 to 1024",
            reply(1, status=503),
        ),
        clause(
            "back to the first limit after a cut",
            Loop(boost=2),
            RAISE_FAILS,
            "fail: *from 2048 to 1024",
            reply(1, end="output_limit"),
        ),
        clause(
            "a 400, and no first limit", Loop(boost=2), RAISE_FAILS, "fail: *from 2048 to 1024", request(0, limit=None)
        ),
        clause(
            "lowered after an unstreamed drop",
            SOUND,
            "drop/eof",
            "fail: *",
            request(0, stream=False),
            request(1, limit=9, stream=False),
        ),
        clause("an unreadable retry", SOUND, CUT, "skip: no retry carried a limit", exchange(1, request=None)),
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
        clause("a full window: Compact", MeetsAFullWindow("asks again"), WINDOW, "pass", tells(2, "Compact it.")),
        clause(
            "a filtered call in text is refused",
            Loop(on_filter="retry"),
            "filter/partial-call",
            "warn: *inside a call in the text, and the loop asked the same model again",
            IN_TEXT,
            tells(1, "Unclosed."),
        ),
        clause(
            "a filtered call in text is asked for again",
            Loop(on_filter="retry"),
            "filter/partial-call",
            "fail: *",
            IN_TEXT,
        ),
        clause(
            "a whole call in filtered text",
            Loop(on_filter="retry"),
            "filter/partial-call",
            "fail: *",
            IN_TEXT,
            tells(1, "No."),
            call_of(0, whole=True),
        ),
        clause(
            "a filtered native call is refused",
            Loop(on_filter="retry"),
            "filter/partial-call",
            "fail: *",
            tells(1, "Unclosed."),
        ),
        *(
            clause(
                f"a hidden window, after {tokens} tokens",
                SOUND,
                "context/nearly-full",
                expected,
                reply(0, output_tokens=tokens),
            )
            for tokens, expected in [(None, "skip: *"), (1, "warn: *"), (511, "warn: *"), (512, "skip: *")]
        ),
        clause(
            "a hidden window, with usage unasked for",
            SOUND,
            "context/nearly-full",
            "skip: *",
            request(0, usage_visible=False),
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
        clause("a stop at a refusal", SOUND, CUT, A_STOP_IS_RIGHT, reply(0, end="refused")),
        clause(
            "a call that only ends the run is not owed",
            SOUND,
            CUT,
            "skip: the scenario leaves no work *",
            lambda case: setattr(case.intended[0], "role", "finish"),
        ),
    ],
}
