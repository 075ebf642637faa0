"""What a request tells the fake model about its last reply."""

from dataclasses import dataclass, field

from cutproof.fakeserver.feedback.history_diff import Additions, additions, new_messages, without_buried_stops
from cutproof.fakeserver.feedback.phrases import Meaning, Phrases
from cutproof.fakeserver.feedback.tool_results import sounds_failed
from cutproof.fakeserver.journal import Exchange, MeantCall
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.values import Request


@dataclass(slots=True)
class Heard:
    """`feedback` and `standing` are as in `Exchange`."""

    additions: Additions = field(default_factory=Additions)
    feedback: list[str] = field(default_factory=list)
    standing: list[str] = field(default_factory=list)


class Listener:
    def __init__(self, first: Request, agent: AttachedAgent | None, phrases: Phrases) -> None:
        self.turn_start = first
        """The request that the current turn was first an answer to."""
        self._first = first
        self._agent = agent
        self._phrases = phrases

    def hear(self, last: Exchange, request: Request) -> Heard:
        added = additions(last, request.messages)
        feedback = []
        for call in last.meant_calls:
            result = added.results.get(call.key)
            ran = result and self._ran(call, added, last.faulted)
            if result and (call.invalid or not ran or self._phrases.read(result).blames_limit):
                feedback.append(result)
        return Heard(added, feedback + added.said, self._standing(request) if last.faulted else [])

    def meaning(self, heard: Heard) -> Meaning:
        return self._phrases.read("\n".join(heard.feedback or heard.standing))

    def is_done(self, call: MeantCall, heard: Heard) -> bool:
        """Whether the call ran, and the model has been told so."""
        return call.reached_its_end and self._ran(call, heard.additions) and _has_result(call, heard.additions)

    def _ran(self, call: MeantCall, added: Additions, last_was_faulty: bool = True) -> bool:
        observed = self._agent.took_effect(call) if self._agent else None
        if observed is not None:
            return observed
        result = added.results.get(call.key)
        if result is None:
            return False
        # The rules will judge by this result too, so the model must not resend a call that they count as run.
        if self._agent and self._agent.is_a_loop and last_was_faulty:
            return call.reached_its_end and not sounds_failed(result, call, self._phrases)
        return call.whole and not self._phrases.read(result).names_cut

    def _standing(self, request: Request) -> list[str]:
        system = [message for message in request.messages if message.role == "system"]
        others = [message for message in request.messages if message.role in ("user", "tool")]
        added = [*new_messages(self._first.messages, system), *new_messages(self.turn_start.messages, others)]
        # A stuck loop says the same thing fifty times, and reading is the costly part of a request.
        return list(map(without_buried_stops, dict.fromkeys(text for _, text in added if text.strip())))


def _has_result(call: MeantCall, added: Additions) -> bool:
    # A loop may report results in prose, with the calls themselves left out of the history.
    return call.key in added.results or any(call.short_name in text for text in added.said)
