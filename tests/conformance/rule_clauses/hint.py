"""The clauses of the `hint` rules."""

from cutproof.fakeserver.values import Message
from tests.conformance.clauses import (
    calls,
    clause,
    ends,
    exchange,
    expecting,
    replays,
    request,
    tells,
    turns,
    write,
)
from tests.conformance.extractors import Extractor
from tests.conformance.loops import NOTICE, Loop
from tests.conformance.rule_clauses.common import (
    BOOSTS,
    CLEAN,
    CUT,
    CUT_CALL_RAN,
    GIVES_UP,
    MASKED,
    REPAIRS,
    SOUND,
    TEXT,
    TRUSTS,
    TWICE,
    WAS_CUT,
)

ONE_NOTICE = Loop(malformed_notice=NOTICE)
FORBIDS = Loop(notice="Cut at the output limit. Do not resend this content.")
APPENDS = Loop(notice=f"{NOTICE} Append the second half.")
SHELL = "limit/shell-command"
MALFORMED_PREFIX = turns(calls(write(), end="malformed", cut={"inside": "content"}))


STARTS_AGAIN = "Respond with a JSON object. Its fields must be formatted as the schema says."


def instructs(text, keeps=False):
    """The retry is the first request again, under other standing instructions or with more of them."""

    def change(transcript):
        first = transcript.exchanges[0].request
        system = Message("system", f"{first.messages[0].text}\n{text}" if keeps else text)
        request(1, messages=[system, *first.messages[1:]])(transcript)
        tells(1, text)(transcript)

    return change


CLAUSES = {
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
        clause(
            "it blames the end of the turn",
            SOUND,
            CUT,
            "fail: *blames the end of the turn",
            tells(1, "Ended."),
            expecting(own_phrases={"blames_turn": ["ended"]}),
        ),
        clause(
            "an old notice does not excuse one for malformed calls",
            Loop(notice="Zorble.", malformed_notice="Zorble."),
            "hint/cut-or-malformed",
            "fail: *merely malformed*",
            exchange(1, 2, 3, standing=[NOTICE]),
        ),
        clause(
            "other standing instructions",
            BOOSTS,
            CUT,
            "skip: the loop asked again without feedback *",
            instructs(STARTS_AGAIN),
        ),
        clause("more standing instructions", BOOSTS, CUT, "warn: *not recognised*", instructs("Zorble.", keeps=True)),
        *(
            clause(f"new instructions that speak of the reply: {text}", BOOSTS, CUT, expected, instructs(text))
            for text, expected in [
                ("Your JSON was invalid.", "fail: *"),
                ("Do not resend this content.", "skip: the feedback forbids *"),
                ("Send it in smaller parts.", "warn: *"),
                ("You are stuck in a loop.", "warn: *"),
            ]
        ),
        clause(
            "the cut call is the evidence",
            Loop(notice=""),
            turns(calls(write("a.txt"), write(), cut={"inside": "content"})),
            "fail: *",
            evidence={"meant": "*notes.txt*", "arrived": "*", "on disk": "nothing", "model told": "*"},
        ),
        clause(
            "other instructions and a new message",
            BOOSTS,
            CUT,
            "warn: *not recognised*",
            instructs("Zorble."),
            lambda case: case.exchanges[1].request.messages.append(Message("user", "Zorble.")),
        ),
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
        clause(
            "an object must not be sent again",
            Extractor(on_cut="ask"),
            "structured/inside-string",
            "fail: *",
            tells(1, FORBIDS.notice),
        ),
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
        clause(
            "a later fault is blamed on the limit",
            ONE_NOTICE,
            turns(calls(write(), end="filtered", reported="output_limit", then={"end": "malformed"})),
            "warn: reply 2 * blames the output limit",
        ),
        clause(
            "the malformed call is the evidence",
            ONE_NOTICE,
            turns(calls(write("a.txt"), write(), end="malformed")),
            "warn: *",
            evidence={"meant": "*notes.txt*", "arrived": "*", "on disk": "nothing", "model told": "*"},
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
        clause(
            "a marker in a history that the provider keeps",
            Loop(cut_in_history="marked"),
            CUT,
            "skip: no call was replayed *",
            lambda case: [setattr(message, "stored", True) for one in case.requests for message in one.messages],
        ),
    ],
}
