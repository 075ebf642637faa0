"""One model call through an adapter or a gateway: the truth beside what came out. The rules read nothing else."""

from dataclasses import dataclass, field
from functools import cached_property

from cutproof.conformance.adapters.stops import StopMeaning, meaning_of_error, meaning_of_finish
from cutproof.conformance.adapters.values import Observed, ObservedCall
from cutproof.conformance.observed.endings import ending_words
from cutproof.conformance.observed.transcript import Ending, Played, Transcript
from cutproof.conformance.wording import clip, quoted
from cutproof.scenarios.format import DialectName

# Further on, an error tends to quote the whole reply, stop value and all.
_ERROR_HEAD = 300


@dataclass(frozen=True, slots=True)
class Route:
    """One way to call the subject: a stream mode and, for a gateway, a client dialect."""

    stream: bool
    client: DialectName | None = None
    """The dialect that cutproof speaks to a gateway."""

    @property
    def mode(self) -> str:
        return "streamed" if self.stream else "unstreamed"


@dataclass(frozen=True, slots=True)
class CallSettings:
    """The settings of a call. The limit is no adapter's default, so one that is hard-coded shows."""

    max_tokens: int = 1200
    temperature: float | None = 0.3
    reasoning_effort: str | None = None


@dataclass(frozen=True, slots=True)
class ObservedError:
    """An exception from an adapter; an error or a broken reply from a gateway."""

    text: str
    """How the report shows it."""
    name: str = ""
    message: str = ""
    crash: bool = False
    """An accident such as a parser's error, or a 5xx."""
    unsupported: bool = False
    """The subject says that it has no such route."""
    status: int | None = None


@dataclass
class Trial:
    route: Route
    settings: CallSettings
    transcript: Transcript
    control: "Trial | None" = None
    other_mode: "Trial | None" = field(default=None, repr=False)
    """The same scenario in the other stream mode."""
    variations: "list[Trial]" = field(default_factory=list)
    """The same call with other settings."""
    asked_twice: "tuple[Trial, Trial] | None" = None
    """The same scenario and the same request again, for a subject that has a cache."""

    @cached_property
    def outcome(self) -> Observed | ObservedError | None:
        """What came out of the subject, or None if there is nothing to judge; `doubt` says why."""
        ending = self.transcript.ending
        value = ending.value or {}
        if "observed" in value:
            calls = [ObservedCall(**call) for call in value["observed"]["calls"]]
            return Observed(**value["observed"] | {"calls": calls})
        if "failure" in value:
            return ObservedError(**value["failure"])
        return ObservedError(ending.error, crash=True) if ending.how == "raised" else None

    @property
    def misuse(self) -> str | None:
        misuse: str | None = (self.transcript.ending.value or {}).get("misuse")
        return misuse

    @property
    def doubt(self) -> str | None:
        ending = self.transcript.ending
        if self.misuse:
            return f"the adapter function returned the wrong type: {self.misuse}"
        if self.outcome is None:
            advice = "; look for a hang, or raise --timeout" if ending.how == "timeout" else ""
            return f"the {self.noun} gave no result: {ending_words(ending)}{advice}"
        return None if self.transcript.played else f"the {self.noun} sent the fake no usable request; {self.shown}"

    @property
    def noun(self) -> str:
        return "gateway" if self.route.client else "adapter"

    @property
    def played(self) -> Played:
        """The reply that the outcome stands for: the last attempt, if the subject tried again by itself."""
        attempts = [played for played in self.transcript.played if not played.exchange.after_the_end]
        return [played for played in attempts if played.exchange.turn == attempts[0].exchange.turn][-1]

    @cached_property
    def meaning(self) -> StopMeaning:
        """What a loop above the subject would take the ending for."""
        outcome = self.outcome
        if isinstance(outcome, ObservedError):
            words = "" if outcome.crash else self.transcript.tidy(outcome.message)[:_ERROR_HEAD]
            return meaning_of_error(f"{outcome.name} {words}", truth=self.played.reply.end)
        assert outcome
        meaning = meaning_of_finish(outcome.finish)
        usual = self.control and self.control.outcome
        like_a_clean_reply = isinstance(usual, Observed) and usual.finish == outcome.finish
        return "clean" if like_a_clean_reply and meaning in ("none", "unrecognised") else meaning

    @property
    def shown(self) -> str:
        """The ending in a few words."""
        outcome = self.outcome
        tidy = self.transcript.tidy
        if isinstance(outcome, ObservedError):
            return f"{'the client got' if self.route.client else 'it raised'} {clip(tidy(outcome.text), 400)}"
        if outcome and outcome.finish:
            return f"the finish is {quoted(tidy(outcome.finish))}"
        return "there is no finish value and no error"

    def repeats_from_a_cache(self, first: "Trial") -> bool:
        """Whether the subject answered without asking the provider. A circuit breaker's error is no answer."""
        outcome = self.outcome
        if first.doubt or self.transcript.requests:
            return False
        if isinstance(outcome, ObservedError):
            return outcome == first.outcome and outcome.status is None
        return outcome is not None

    def readable_ending(self) -> Ending:
        """The ending as the timeline shows it, in place of the JSON that carried the outcome."""
        outcome = self.outcome
        ending = self.transcript.ending
        if isinstance(outcome, ObservedError):
            return Ending("raised", log=ending.log, error=outcome.text)
        if outcome is None:
            return Ending(ending.how, log=ending.log, error=self.misuse or ending.error, exit_code=ending.exit_code)
        lines = [f"finish: {outcome.finish}", f"output tokens: {outcome.output_tokens}"]
        if outcome.text:
            lines.append(f"text: {outcome.text}")
        for call in outcome.calls:
            label = "flagged call" if call.flagged else "call"
            lines.append(f"{label}: {call.name} {call.arguments}")
        return Ending("returned", "\n".join(lines), ending.log)
