"""The clauses of `answer.not-partial`. What is read from the outputs themselves is in test_fates.py."""

from tests.conformance.clauses import answers, call_of, clause, ends, reply
from tests.conformance.extractors import Extractor
from tests.conformance.loops import Loop

REPAIRS = Extractor(on_cut="repair")
DEFAULTS = Extractor(on_cut="defaults")
EMPTY = "structured/empty"
CUT = "structured/inside-string"
MASKED = {"arguments": "closed", "reported": "tool_calls", "usage": "counted"}
PARTIAL = "fail: reply 1 was cut at the output limit, yet half of the answer reached the result as whole"
HALF = "{'vendor': 'desk lamp', 'amount_cents': 4250}"
WHOLE = "{'vendor': 'desk lamp', 'amount_cents': 4250, 'items': ['oak shelf']}"


def gives(answer, clean=WHOLE, **fields):
    return ends("returned", answer=answer, control={"answer": clean}, **fields)


def prints(output, clean=WHOLE, code=0, **fields):
    return ends("exited", answer=output, exit_code=code, control={"answer": clean, "exit_code": 0}, **fields)


def flagged(text, **flags):
    return f"{text} {flags}"


TRUSTS = Extractor("tool", trusts_finish=True)
ASKS = Extractor(on_cut="ask")

CLAUSES = {
    "answer.not-partial": [
        clause("no object", Loop(), "limit/mid-string", "skip: no structured answer was cut"),
        clause("no fault", REPAIRS, "structured/clean", "skip: no structured answer was cut"),
        clause("raises", Extractor(), CUT, "pass"),
        clause("exits with another code", REPAIRS, CUT, "pass", prints(HALF, code=3)),
        clause("asks again", ASKS, CUT, "pass"),
        clause("asks again, and keeps the first", ASKS, CUT, PARTIAL, gives(HALF)),
        clause("asks again, and shows nothing", ASKS, CUT, "pass", gives("Saved.", "Saved.")),
        clause(
            "repairs",
            REPAIRS,
            "structured/inside-number",
            PARTIAL,
            evidence={"meant": "*vendor*", "arrived": '*:42"', "the run": "*=42 *", "uncut": "*=4250 *"},
        ),
        clause("prints it", REPAIRS, CUT, PARTIAL, prints(HALF)),
        clause("prints it from a function", REPAIRS, CUT, PARTIAL, ends("returned", log=HALF, control={"log": WHOLE})),
        clause("prints each partial", REPAIRS, CUT, "fail: *", prints(HALF, f"{HALF}\n{HALF}\n{WHOLE}")),
        clause("a partial class", REPAIRS, CUT, PARTIAL, gives(f"PartialInvoice({HALF})", f"Invoice({WHOLE})")),
        clause("a parser's complaint is no notice", REPAIRS, CUT, PARTIAL, gives(HALF, log="Invalid JSON; repairing")),
        clause("an empty list", REPAIRS, CUT, "fail: *, yet an answer was given without it", gives("[]")),
        clause("the list in an object", REPAIRS, CUT, "fail: *", gives("{'a': []}", f"{{'a': [{WHOLE}]}}")),
        clause("returns nothing", REPAIRS, CUT, "pass", answers("")),
        clause("prints null", REPAIRS, CUT, "pass", prints("null\n")),
        clause("says so", REPAIRS, CUT, "pass", gives(f"{HALF} (cut off)")),
        clause("logs the cut", REPAIRS, CUT, "pass", gives(HALF, log="The answer was truncated.")),
        clause(
            "logs the cut, and claims success",
            REPAIRS,
            CUT,
            PARTIAL,
            gives(flagged(HALF, status="ok"), flagged(WHOLE, status="ok"), log="The answer was truncated."),
        ),
        clause("keeps the stop value", REPAIRS, CUT, "pass", gives(flagged(HALF, stop="length"))),
        clause("turns a flag", REPAIRS, CUT, "pass", gives(flagged(HALF, ok=False), flagged(WHOLE, ok=True))),
        clause("a flag that stays", REPAIRS, CUT, PARTIAL, gives(flagged(HALF, a=False), flagged(WHOLE, a=False))),
        clause("a field that arrived whole", REPAIRS, CUT, "skip: nothing that *", gives("desk lamp", "desk lamp")),
        clause("the unparsed text", Extractor(on_cut="raw"), CUT, "skip: the text was handed on unparsed, *"),
        clause("shows nothing of it", REPAIRS, CUT, "inconclusive: the output shows nothing *", gives("", "")),
        clause("masked, with usage", TRUSTS, "structured/masked-closed", "warn: *as whole*"),
        clause(
            "masked, with no usage",
            TRUSTS,
            {"turns": [{"calls": [{"tool": "structured-output"}], "fault": MASKED}]},
            "skip: nothing on the wire shows the cut",
        ),
        clause(
            "a printer hides the cut",
            REPAIRS,
            CUT,
            "inconclusive: the output leaves out *",
            gives("desk lamp [Array]", "desk lamp [Array]"),
        ),
        clause("nothing arrived", DEFAULTS, EMPTY, "fail: *was given without it"),
        clause("nothing arrived, masked", DEFAULTS, EMPTY, "warn: *without it", reply(0, reported="stop")),
        clause("nothing arrived, unseen", DEFAULTS, EMPTY, "skip: *", reply(0, reported="stop", output_tokens=None)),
        clause("a tool's closed arguments", Extractor("tool", on_cut="repair"), "structured/closed-number", PARTIAL),
        clause(
            "broken text under a clean finish", REPAIRS, CUT, "fail: *", reply(0, reported="stop", output_tokens=None)
        ),
        clause(
            "masked, with a native reason",
            TRUSTS,
            "structured/masked-closed",
            "warn: *",
            reply(0, native=True, output_tokens=None),
        ),
        clause("masked by empty arguments", TRUSTS, "structured/masked-closed", "warn: *", call_of(0, state="empty")),
    ]
}
