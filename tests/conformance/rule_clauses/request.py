"""The clauses of the `request` rules."""

from tests.conformance.clauses import (
    clause,
    expecting,
    request,
)
from tests.conformance.rule_clauses.common import BOOSTS, CLEAN, CUT, SOUND

CLAUSES = {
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
}
