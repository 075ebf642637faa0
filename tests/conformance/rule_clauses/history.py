"""The clauses of the `history` rules."""

from cutproof.fakeserver.values import HistoryProblem
from tests.conformance.clauses import (
    clause,
    exchange,
    only_requests,
)
from tests.conformance.loops import Loop
from tests.conformance.rule_clauses.common import CLEAN, CUT, GIVES_UP, SOUND

ADVISED = exchange(1, problems=[HistoryProblem("Drop the block.", rejected=True, mendable=True)])


CLAUSES = {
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
        clause("the provider's advice is followed", SOUND, CUT, "pass", ADVISED),
        clause("the advice ends the run", SOUND, CUT, 'fail: *: "Drop the block."', ADVISED, only_requests(2)),
        clause("the advice is not followed", SOUND, CUT, "fail: *", ADVISED, exchange(2, reply=None)),
        clause("only another conversation goes on", SOUND, CUT, "fail: *", ADVISED, exchange(2, conversation=1)),
        clause(
            "a side request comes between",
            SOUND,
            CUT,
            "fail: *",
            exchange(1, kind="side"),
            exchange(2, rejected="history"),
        ),
        clause(
            "a rejection with no advice",
            SOUND,
            CUT,
            "fail: *",
            exchange(1, problems=[HistoryProblem("No.", rejected=True)]),
        ),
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
        clause(
            "the provider's advice is followed",
            SOUND,
            CUT,
            'warn: a request was rejected, and then mended: "Drop the block."',
            ADVISED,
        ),
    ],
}
