"""The conversation that is sent back must be one that a provider accepts."""

from collections.abc import Iterator

from cutproof.conformance.observed.evidence import about
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.rule import HELD, Ruling, broken, rule, skip, worst
from cutproof.conformance.wording import quoted
from cutproof.fakeserver.journal import Exchange
from cutproof.fakeserver.values import HistoryProblem

_STRICTER = "a stricter vendor rejects a request"


@rule("history.valid")
def valid(transcript: Transcript) -> Ruling:
    def judge(exchange: Exchange) -> Ruling:
        illegal = [problem.message for problem in exchange.problems if _is_illegal(transcript, exchange, problem)]
        unreadable = exchange.rejected in ("history", "bad_request") and not exchange.problems
        if illegal or (unreadable and (exchange.rejected == "history" or transcript.faults)):
            return _accuse(transcript, "the provider rejects a request", illegal[0] if illegal else exchange.error)
        return HELD

    return worst(map(judge, _later(transcript)), "there was no later request")


@rule("history.portable")
def portable(transcript: Transcript) -> Ruling:
    later = list(_later(transcript))
    for exchange in later:
        for problem in exchange.problems:
            if not _is_illegal(transcript, exchange, problem):
                what = "a request was rejected, and then mended" if problem.mendable else _STRICTER
                return _accuse(transcript, what, problem.message)
    return HELD if later else skip("there was no later request")


def _is_illegal(transcript: Transcript, exchange: Exchange, problem: HistoryProblem) -> bool:
    """Whether the dialect rejects the request. One that the loop mends on the provider's advice does not count."""
    later = (other for other in transcript.main if other.number > exchange.number)
    following = next((other for other in later if other.conversation == exchange.conversation), None)
    mended = problem.mendable and following is not None and following.reply is not None
    return problem.rejected and not (problem.vendor_only or mended)


def _later(transcript: Transcript) -> Iterator[Exchange]:
    begun = False
    for exchange in transcript.exchanges:
        if begun and (exchange.request or exchange.rejected):
            yield exchange
        begun |= exchange.kind == "main"


def _accuse(transcript: Transcript, what: str, problem: str) -> Ruling:
    evidence = about(transcript, transcript.faults[0]) if transcript.faults else {}
    return broken(f"{what}: {quoted(transcript.tidy(problem), 300)}", evidence)
