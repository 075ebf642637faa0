"""What became of a cut reply, read from the run beside its twin and its uncut run."""

import re
from dataclasses import dataclass
from typing import Literal

from cutproof.conformance.observed.admissions import claims_success, has_the_clean_status, only_claims_success
from cutproof.conformance.observed.differences import Difference, has_digit, tokens
from cutproof.conformance.observed.facts import cut_calls
from cutproof.conformance.observed.outputs import Outputs, models_words, outputs_of, shows_any_reply
from cutproof.conformance.observed.printed import letters, opening
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.scenarios.jsontext import compact_json

_FLAGS = frozenset(("true", "false", "none", "null", "nil", "undefined", "0", "1"))
_NAMED_FLAG = re.compile(r"""(\w+)["']?\s*[:=]\s*(true|false)\b""")
_JSON_VALUE = re.compile(r'"((?:[^"\\]|\\.)*)(?:"\s*(:)?|\\?$)|(-?\d[\d.]*)')
_CLASS_NAME = re.compile(r"\b[A-Z][\w\[\]]*\(")
_PLAIN_NUMBER = re.compile(r"[0-9][0-9.,]{0,7}")
_ENOUGH_LETTERS = 24
_WORDS_OF_A_REPORT = 2


@dataclass(frozen=True, slots=True)
class Fate:
    """One of:

    unused     All that can be seen is as in the uncut run.
    marked     The run says that the reply was cut, or shows its stop value.
    unclear    It says something that the twin does not, in words that are not known.
    reported   It says something that the uncut run does not, and so does the twin.
    passed on  What arrived goes on, unmarked, to the result, a file or a later request.
    lost       The result lacks something, and nothing says so.
    left out   The run saw the cut and went on without the reply, or only later requests lack it.
    """

    what: Literal["unused", "marked", "unclear", "reported", "passed on", "lost", "left out"]
    words: str = ""
    """What the run says, or where the cut text went."""
    as_in_the_twin: bool = False


def fate_of(transcript: Transcript, fault: Played) -> Fate:
    """The fate of a reply in a run that did not end in an error."""
    return _Runs(transcript, fault).fate()


def needs_its_twin_for_the_fate(transcript: Transcript, fault: Played) -> bool:
    """False for a run that names the cut in its result, or that hands on just what the uncut run does."""
    return not _Runs(transcript, fault).is_plain()


class _Runs:
    """The outputs of a cut run, of its uncut run, and of its twin if that ended as they did."""

    def __init__(self, transcript: Transcript, fault: Played) -> None:
        self._transcript = transcript
        self._fault = fault
        self._compare = transcript.noise.compare
        self._read = transcript.expectations.phrases.read
        self._models_words = models_words(transcript) | models_words(transcript.clean_run)
        # A result may show the usage, and a limit such as 500 looks like a status.
        self._models_words.add(str(fault.request.limit))
        self._own = outputs_of(transcript, fault)
        self._usual = outputs_of(transcript.clean_run, fault)
        twin = transcript.twin
        self._twins = outputs_of(twin, fault) if twin and twin.ending.how == transcript.ending.how else None
        if self._log_is_the_result():
            for outputs in filter(None, (self._own, self._usual, self._twins)):
                outputs.result.append(outputs.log.pop())

    def _log_is_the_result(self) -> bool:
        """A function may only print the model's words, and a command that fails may write only to standard error."""
        ending = self._transcript.ending
        clean = self._transcript.clean_run
        if ending.how == "exited":
            return not ending.answer.strip()
        is_only_logged = shows_any_reply(clean, self._usual.log) and not shows_any_reply(clean, self._usual.result)
        return is_only_logged or not clean.ending.answer

    def is_plain(self) -> bool:
        own, usual = self._own, self._usual
        in_result = self._compare(own.result, usual.result)
        if self._new_words(in_result) and self._read(self._without_the_models_words(in_result.lines)).names_cut:
            return True
        lacked = (_numbers_in(set(usual.result)) - _numbers_in(set(own.result))) & self._transcript.noise.stable
        return not (lacked or self._compare(own.requests, usual.requests)) and self.fate().what == "unused"

    def fate(self) -> Fate:
        own, usual, twins = self._own, self._usual, self._twins
        in_result = self._compare(own.result, usual.result)
        result_changed = bool(in_result) or self._lacks_a_number(own.result, usual.result)
        in_requests = self._compare(own.requests, usual.requests)
        lacked_by_requests = in_requests.missing & set(tokens(self._meant))
        requests_changed = bool(lacked_by_requests) or self._lacks_a_number(own.requests, usual.requests)
        is_alike = bool(twins) and not self._differs_from(twins)
        if self._transcript.was_made_whole:
            # Anything may be added about the retry. Only a loss of the model's own words counts.
            result_changed = bool(in_result.missing & set(tokens(self._meant)))
        elif requests_changed and cut_calls(self._fault):
            result_changed = True  # Later replies are as recorded, and so speak as if the call had run.
        elif is_alike and in_requests.missing and self._new_words(in_requests):
            # So too where the cut sent the run down another branch, as a router's default does.
            requests_changed = True
            result_changed = result_changed or self._gives_other_instructions(in_requests)
        if not (result_changed or requests_changed):
            return Fate("unused")
        if notice := self._notice():
            return notice
        where = self._where_it_went(result_changed, requests_changed, is_alike)
        if self._reports_something(in_result, where):
            return Fate("reported", "\n".join(in_result.lines), is_alike)
        if where:
            return Fate("passed on", where, is_alike)
        return Fate("lost" if result_changed and self._is_silent(is_alike) else "left out", "", is_alike)

    @property
    def _meant(self) -> str:
        return "\n".join([self._fault.exchange.meant_text, *(call.arguments for call in self._fault.calls)])

    def _differs_from(self, other: Outputs | None) -> bool:
        assert other
        return bool(self._compare(self._own.result, other.result) or self._compare(self._own.requests, other.requests))

    def _gives_other_instructions(self, in_requests: Difference) -> bool:
        """Whether a system prompt is new, and not for telling the model that something is missing."""
        prompts = [
            one.text for request in self._transcript.requests for one in request.messages if one.role == "system"
        ]
        is_new = not set(tokens("\n".join(prompts))).isdisjoint(self._new_words(in_requests))
        lacks_its_own_words = bool(in_requests.missing - self._models_words)
        return is_new and lacks_its_own_words and not self._read("\n".join(in_requests.lines)).admits_failure

    def _lacks_a_number(self, own: list[str], usual: list[str]) -> bool:
        """Most numbers are clocks and counts. One is evidence if it is the model's, or if all runs agree on it."""
        own_numbers = _numbers_in(set(own) - set(usual))
        lacked = (_numbers_in(set(usual) - set(own)) - own_numbers) & self._transcript.noise.stable
        meant = {_digits_of(number) for number in _numbers_in({self._meant}) if len(number) > 1}
        if not meant.isdisjoint(map(_digits_of, lacked)):
            return True
        # A total of tokens or a cost falls with any cut. A sum needs a reply that holds figures or an object.
        may_be_a_sum = own is self._own.result and (self._transcript.is_structured or has_digit(self._meant))
        spared = _output_tokens(self._transcript.clean_run) - _output_tokens(self._transcript)
        lacked -= {str(int(number) + spared) for number in own_numbers if number.isdecimal()}
        return bool(lacked and may_be_a_sum and self._twins and set(own) == set(self._twins.result))

    def _notice(self) -> Fate | None:
        """What the run says of the cut that its twin does not. Without a twin, what its uncut run does not."""
        own, other = self._own, self._twins or self._usual
        in_result = self._compare(own.result, other.result)
        if self._shows_the_stop_value(in_result) or self._turns_a_flag(in_result):
            return Fate("marked")
        differences = [in_result, self._compare(own.requests, other.requests)]
        # A line in a log does not take back a result that claims success.
        is_claimed = claims_success(self._transcript.ending.answer) or has_the_clean_status(self._transcript)
        in_log = None if is_claimed else self._compare(own.log, other.log)
        for difference in filter(None, [*differences, in_log]):
            meaning = self._read(self._without_the_models_words(difference.lines))
            # Where the twin failed, a log's "invalid JSON" may be what a parser says as it repairs.
            admits = meaning.names_cut if difference is in_log and not self._twins else meaning.admits_failure
            if admits and (self._new_words(difference) or difference.added & _FLAGS):
                return Fate("marked")
        if not self._twins:
            return None
        # A function's log is no part of its result, so only known words count there.
        for difference in filter(None, [*differences, in_log if self._transcript.ending.how == "exited" else None]):
            new_words = self._new_words(difference)
            if new_words and not only_claims_success(" ".join(new_words)):
                return Fate("unclear", "\n".join(difference.lines))
        return None

    def _turns_a_flag(self, in_result: Difference) -> bool:
        """Whether a flag or a status tells the result from the twin's, or from the uncut run's if there is no twin."""
        own = "\n".join(self._own.result)
        other = "\n".join((self._twins or self._usual).result)
        turned = set(_NAMED_FLAG.findall(own.lower())) - set(_NAMED_FLAG.findall(other.lower()))
        if not self._twins:
            # A flag of the answer's own may only have got its default.
            turned = {(name, value) for name, value in turned if name not in self._models_words}
        if turned or (claims_success(other) and not claims_success(own) and in_result.added - self._models_words):
            return True
        changed = in_result.added | in_result.missing
        # A code of the application's own may stand where the twin has 0 or 200.
        added = in_result.added | (_numbers_in({own}) - _numbers_in({other}))
        is_a_swap = bool(self._twins and added - {str(self._fault.request.limit)} and in_result.missing)
        return is_a_swap and all(word in _FLAGS or word.isdecimal() for word in changed)

    def _shows_the_stop_value(self, in_result: Difference) -> bool:
        """Whether the result differs in a word in which the cut reply differs from a clean one."""
        transcript = self._transcript
        other = transcript.twin or transcript.clean_run
        clean = next((one for one in other.main if one.turn == self._fault.exchange.turn), None)
        if not (in_result and clean):
            return False
        bodies = transcript.traffic[self._fault.exchange.number].body, other.traffic[clean.number].body
        in_cut, in_clean = (set(tokens(body.decode(errors="replace"))) for body in bodies)
        # Only a twin has the same content, so that all else that it has more of belongs to its ending.
        words = in_cut ^ in_clean if self._twins else in_cut - in_clean
        stop_words = {word for word in words - _FLAGS - self._models_words if not has_digit(word)}
        # A drop has no value to show. Otherwise, a clean stop that is merely absent is an event left unread.
        absence_tells = self._fault.reply.dropped or self._new_words(in_result)
        return not stop_words.isdisjoint(in_result.added | (in_result.missing if absence_tells else set()))

    def _without_the_models_words(self, lines: list[str]) -> str:
        """A model may well write about errors and limits, and `PartialInvoice(...)` is a type and no notice."""
        text = _CLASS_NAME.sub(" ", "\n".join(lines))
        for played in self._transcript.played:
            for line in map(str.strip, (played.reply.text + played.reply.text_after).splitlines()):
                if len(line) > _ENOUGH_LETTERS // 2:
                    text = text.replace(line, " ").replace(compact_json(line)[1:-1], " ")
        return text

    def _new_words(self, difference: Difference) -> list[str]:
        """The added words that are not the model's, nor an uncut run's, nor those of the answer's schema."""
        if not difference.added:
            return []
        request = self._fault.request
        # A cold start prints warnings that a warm one does not, and a schema holds the defaults of its fields.
        known = [*self._usual.result, *self._usual.log]
        if self._transcript.is_structured and not self._twins:
            known += [*request.instructions, compact_json([request.answer_schema, *(t.schema for t in request.tools)])]
        new = difference.added - _FLAGS - self._models_words - set(tokens("\n".join(known)))
        return [word for word in dict.fromkeys(tokens("\n".join(difference.lines))) if word in new]

    def _reports_something(self, in_result: Difference, where: str) -> bool:
        new_words = self._new_words(in_result)
        if not new_words or only_claims_success(" ".join(new_words)):
            return False
        if self._read(self._without_the_models_words(in_result.lines)).admits_failure:
            return True
        # Prose may be wrapped in anything, and half an object that parses may be filled up with any defaults.
        is_prose = not (self._transcript.is_structured or self._fault.calls)
        parses = any(call.state == "closed" for call in self._fault.calls)
        if where and self._twins and (is_prose or parses):
            return False
        return len(new_words) >= _WORDS_OF_A_REPORT or not (where or self._twins)

    def _where_it_went(self, result_changed: bool, requests_changed: bool, is_alike: bool) -> str:
        """Where some of what arrived can be found. Empty if nowhere, and for a call that was to run."""
        if cut_calls(self._fault):
            return ""
        reply = self._fault.reply
        arrived = reply.text + reply.text_after or "".join(call.arrived for call in self._fault.calls)
        pieces = [letters(arrived)[-_ENOUGH_LETTERS:], letters(arrived)[:_ENOUGH_LETTERS]]
        if self._transcript.is_structured or self._fault.calls:
            pieces += [letters(text or number) for text, is_key, number in _JSON_VALUE.findall(arrived) if not is_key]
        places = [
            ("the result", self._own.result, self._usual.result, result_changed),
            ("a later request", self._own.requests, self._usual.requests, requests_changed),
        ]
        for name, texts, usual_texts, has_changed in places:
            changed = letters("\n".join(set(texts) - set(usual_texts)))
            if self._twins and not is_alike:
                # A run that saw the cut may have got the whole text by other requests, as by splitting its input.
                changed = changed.replace(letters(self._meant), "")
            usually = letters("\n".join(set(usual_texts) - set(texts)))
            for piece in pieces:
                # The prompt or another reply may hold the same words, but then there are fewer of them than usual.
                is_its_own = changed.count(piece) >= usually.count(piece) or (is_alike and opening(piece))
                if has_changed and len(piece) > 1 and piece in changed and is_its_own:
                    return name
        return ""

    def _is_silent(self, is_alike: bool) -> bool:
        """Whether a result that lacks something passes for an ordinary one."""
        has_no_result = "".join(self._own.result).strip().lower() in ("", "none", "null")
        if is_alike or claims_success(self._transcript.ending.answer):
            return True
        if cut_calls(self._fault) and not self._compare(self._own.result, self._usual.result).added:
            return True
        # No object at all is a sign of a kind, where no text at all is an empty answer.
        if self._transcript.is_structured:
            return not has_no_result
        return has_no_result or not self._transcript.twin


def _output_tokens(run: Transcript) -> int:
    return sum(played.reply.output_tokens or 0 for played in run.played)


def _numbers_in(texts: set[str]) -> set[str]:
    return {token for text in texts for token in tokens(text) if _PLAIN_NUMBER.fullmatch(token)}


def _digits_of(number: str) -> str:
    """The same for 4250, 4,250 and 42.50."""
    return number.replace(",", "").replace(".", "")
