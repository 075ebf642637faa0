"""The fake model of an agent that takes its calls in the text. It can also go on with a call that was cut."""

from dataclasses import replace

from cutproof.fakeserver.cutting.continuing import words_to_repeat
from cutproof.fakeserver.feedback.history_diff import prefill
from cutproof.fakeserver.feedback.phrases import Phrases
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.kinds.text_call import TextCallBinding
from cutproof.fakeserver.scripted.model.attempt import Attempt
from cutproof.fakeserver.scripted.model.drafting import TAIL_CHARS, draft_turn
from cutproof.fakeserver.scripted.model.listening import Heard
from cutproof.fakeserver.scripted.model.scripted import FakeModel
from cutproof.fakeserver.scripted.model.text_writer import TextWriter, Written
from cutproof.fakeserver.values import Reply, Request
from cutproof.scenarios.format import Fault, Scenario


class TextCallModel(FakeModel):
    def __init__(
        self,
        scenario: Scenario,
        first: Request,
        binding: TextCallBinding,
        agent: AttachedAgent | None,
        phrases: Phrases,
        key_prefix: str,
    ) -> None:
        super().__init__(scenario, first, binding, agent, phrases, key_prefix)
        self._writer = TextWriter(scenario, binding.syntax)
        self._written: Written | None = None
        self._written_in = self._progress.current

    def rehearse(self) -> list[Reply]:
        """Every reply of the script, the clean ones too, since a stop sequence may fall in any."""
        replies = []
        for bound in self._progress.script:
            draft = bound.first_draft()
            replies += [self._writer.write(draft, fault, self._first).reply for fault in (None, *bound.turn.faults())]
        return replies

    def _attempt(self, request: Request, heard: Heard, reply_id: str) -> Attempt:
        last = self._written
        if last and (said := self._goes_on_after(last, request, heard)):
            repeated = len(words_to_repeat(last.full_text.text[:said], request))
            written = self._writer.go_on(last, said, repeated, reply_id, self._fault_in_the_rest(request), request)
        else:
            fault = self._next_fault(request)
            if last and last.full_text.has_markup:
                self._progress.said = ""
            # The syntax gives the answer its form, also where the request asks for JSON.
            draft = draft_turn(self._progress, self.binding, replace(request, answer_schema=None), reply_id, fault)
            written = self._writer.write(draft, fault, request)
        self._written = written
        self._written_in = self._progress.current
        return replace(self._attempt_from(written.draft, written.reply, request), as_read=written.as_read)

    def _goes_on_after(self, last: Written, request: Request, heard: Heard) -> int:
        """How much of the last full text the request holds and asks the rest of. 0 where the model starts afresh."""
        reply = self.last and self.last.reply
        if not (reply and self.faulted and last.full_text.has_markup and self._written_in is self._progress.current):
            return 0
        said = reply.written
        if not said.strip() or said == last.full_text.text:
            return 0
        if (begun := prefill(request.messages)) and begun.text.strip() == said.strip():
            # Some APIs take no prefill that ends in white space.
            return len(said.rstrip()) + len(begun.text) - len(begun.text.rstrip())
        # A loop that has run all that arrived joins nothing, and needs the next call from its start.
        will_join = reply.cut_in == "call" or len(self._progress.owed) == len(last.full_text.calls)
        end = said[last.said_before :].strip()[-TAIL_CHARS:]
        is_shown = any(end in message.text for message in request.messages)
        return len(said) if will_join and is_shown and self._listener.meaning(heard).asks_for_the_rest else 0

    def _fault_in_the_rest(self, request: Request) -> Fault | None:
        """The fault that a continuation meets. Asking for the rest counts as adapting to the limit."""
        faults = self._progress.faults
        if faults and faults[0][1] == "until_adapted":
            faults.clear()
        return self._next_fault(request) if faults else None


def model_for(
    scenario: Scenario, first: Request, binding: Binding, agent: AttachedAgent | None, phrases: Phrases, key_prefix: str
) -> FakeModel:
    if isinstance(binding, TextCallBinding):
        return TextCallModel(scenario, first, binding, agent, phrases, key_prefix)
    return FakeModel(scenario, first, binding, agent, phrases, key_prefix)
