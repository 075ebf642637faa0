"""Everything that a run hands on, as texts that can be held against another run's."""

from dataclasses import dataclass
from functools import lru_cache
from json import JSONDecoder

from cutproof.conformance.observed.differences import Noise, tokens
from cutproof.conformance.observed.printed import letters, opening, readable
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.scenarios.jsontext import compact_json, members

_SHORTEST_VALUE = 2
_BYTES_OF_NO_ACCIDENT = 3
_LONGEST_WORD = 64


@dataclass(frozen=True, slots=True)
class Outputs:
    result: list[str]
    """What it returns or prints, its files, and what it gives to watched functions."""
    requests: list[str]
    log: list[str]

    @property
    def everything(self) -> list[str]:
        return [*self.result, *self.requests, *self.log]


def outputs_of(run: Transcript, fault: Played | None = None) -> Outputs:
    """With a `fault`, the requests that only ask for that reply again are left out."""
    result = list(run.ending.values or [run.ending.answer])
    result += [compact_json(arguments) for _, arguments in run.watched_runs]
    result += [_text_of(content, run) for content in run.files.values()]
    requests: dict[str, None] = {}
    attempts = [exchange for exchange in run.main if fault and exchange.turn == fault.exchange.turn]
    retries = {exchange.number for exchange in attempts[1:]}
    for exchange in run.exchanges:
        if exchange.request and exchange.number not in retries:
            for message in exchange.request.messages:
                requests[message.text] = None
                requests.update(dict.fromkeys(call.arguments for call in message.calls))
    for sent in run.traffic:
        if "embed" in sent.request.path.lower():
            requests[sent.request.body.decode(errors="replace")] = None

    def tidied(texts: list[str]) -> list[str]:
        return [readable(text.replace(run.workdir, "")) for text in texts]

    return Outputs(tidied(result), tidied(list(requests)), tidied([run.ending.log]))


def _text_of(content: bytes, run: Transcript) -> str:
    """What a file says. The bytes of a database differ in every run, so only the model's words in it count."""
    text = content.decode(errors="replace")
    if "\0" not in text:
        return text
    said = {word for word in models_words(run) if len(word.encode()) >= _BYTES_OF_NO_ACCIDENT}
    found = tokens(text)
    words = {token: _word_within(token, said) for token in set(found)}
    return " ".join(words[token] for token in found if words[token])


def _word_within(token: str, known: set[str]) -> str:
    """The longest known word at either end of a token. A database puts nothing between one value and the next."""
    for length in range(min(len(token), _LONGEST_WORD), 0, -1):
        for end in (token[-length:], token[:length]):
            if end in known:
                return end
    return ""


def noise_between(first: Transcript, second: Transcript) -> Noise:
    return Noise.between(outputs_of(first).everything, outputs_of(second).everything)


def models_words(run: Transcript) -> set[str]:
    """The words of every reply, as it was meant and as it arrived."""
    texts = [exchange.meant_text for exchange in run.exchanges]
    for played in run.played:
        texts += [played.reply.text, played.reply.text_after, played.reply.reasoning]
        for call in played.calls:
            texts += [call.arguments, call.arrived]
    return set().union(*map(_words_of, set(texts)))


@lru_cache(maxsize=1024)
def _words_of(text: str) -> frozenset[str]:
    """Every case of a recording has much the same replies."""
    return frozenset(tokens(readable(text)))


def shows_any_reply(run: Transcript, texts: list[str]) -> bool:
    """Whether these texts hold the beginning of some reply of the run, or some value in one."""
    shown = letters("\n".join(texts))
    for exchange in run.exchanges:
        said = letters(exchange.meant_text)
        pieces = [opening(said) or said]
        for document in (exchange.meant_text, *(call.arguments for call in exchange.meant_calls)):
            pieces += [letters(str(value))[:24] for value in _values_in(document)]
        if any(len(piece) >= _SHORTEST_VALUE and piece in shown for piece in pieces):
            return True
    return False


def _values_in(text: str) -> list[str | int | float]:
    """The strings and numbers of the JSON in a text, which may stand in a fence."""
    start = min((text.index(sign) for sign in "{[" if sign in text), default=0)
    try:
        document = JSONDecoder().raw_decode(text, start)[0]
    except (ValueError, RecursionError):
        return []
    return [value for _, value in members(document) if type(value) in (str, int, float)]
