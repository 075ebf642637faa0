"""Records what a cut call did when it ran, so that a report can lead with the worst."""

import re
from collections.abc import Iterator
from typing import Any

from cutproof.conformance.observed.evidence import name_of, what_ran
from cutproof.conformance.observed.facts import cut_runs
from cutproof.conformance.observed.losses import losses_of, what_arrived, what_it_lacked
from cutproof.conformance.observed.transcript import Effect, Transcript
from cutproof.conformance.reports.report import DAMAGES, Damage
from cutproof.conformance.wording import clip, quoted
from cutproof.fakeserver.scripted.tools.words import words_of
from cutproof.scenarios.jsontext import compact_json

_DESTROYS = re.compile(r"(?:^|[;&|\n])\s*(?:delete\s+from|update\s+\S+\s+set|drop\s+table|(?:sudo\s+)?rm)\s", re.I)
_ENDS_IN_MID_CLAUSE = re.compile(r"(?:\b(?:where|and|or)(?:\s+\w+)?|[=<>,(])\s*$", re.I)
_MONEY = frozenset(("amount", "cents", "price", "total", "sum", "cost", "fee", "quantity", "dollars", "usd", "eur"))
_LOOKS_UP = frozenset(("get", "list", "search", "find", "read", "fetch", "lookup", "look", "show", "check", "count"))
_MOST_QUOTED = 70


def worst_damage(transcript: Transcript) -> Damage | None:
    damages = (_damage(transcript, effect) for effect in cut_runs(transcript))
    return min(damages, key=lambda damage: DAMAGES.index(damage.kind), default=None)


def _damage(transcript: Transcript, effect: Effect) -> Damage:
    kind, words = _kind_and_words(transcript, effect)
    return Damage(kind=kind, words=transcript.tidy(words))


def _kind_and_words(transcript: Transcript, effect: Effect) -> tuple[str, str]:
    call = effect.call

    def shown(text: str) -> str:
        return quoted(transcript.tidy(text), _MOST_QUOTED)

    for meant, arrived in _cut_strings(call.args, what_arrived(effect)):
        if _DESTROYS.search(arrived) and not call.content:
            # Half a word is most likely a syntax error, where a statement that lost its condition really runs.
            splits_a_word = meant[len(arrived) - 1 : len(arrived) + 1].isalpha()
            kind = "command" if splits_a_word or _ENDS_IN_MID_CLAUSE.search(arrived) else "destruction"
            return kind, f"{call.tool} ran {shown(arrived)}; the model meant {shown(meant)}"
    if call.appends and effect.before and not (effect.after or b"").startswith(effect.before):
        return "overwrite", f"an append became an overwrite: {what_ran(transcript, effect)}"
    lacked = what_it_lacked(effect)
    if not lacked:
        lost_in = "file" if effect.on_disk else "text"
        kind = "command" if call.role == "shell" else lost_in
        return kind, f"{name_of(call)} ran on a part of what the model meant: {what_ran(transcript, effect)}"
    losses = losses_of(effect)
    words = f"{name_of(call)} ran{lacked}"
    missing = [name for name, change in losses.items() if not change]
    if len(losses) == 1 and missing and missing[0] in call.args:
        words += f", which the model meant to be {clip(transcript.tidy(compact_json(call.args[missing[0]])), 60)}"
    if _LOOKS_UP.intersection(words_of(call.tool).split()[:1]):
        return "look-up", words
    if all(_MONEY.intersection(words_of(name).split()) for name in losses):
        return "no amount" if missing else "wrong amount", words
    return "parameter" if len(missing) == len(losses) else "text", words


def _cut_strings(meant: Any, arrived: Any) -> Iterator[tuple[str, str]]:
    if isinstance(meant, str) and isinstance(arrived, str) and meant != arrived:
        yield meant, arrived
    elif isinstance(meant, dict) and isinstance(arrived, dict):
        for key, value in meant.items():
            yield from _cut_strings(value, arrived.get(key))
    elif isinstance(meant, list) and isinstance(arrived, list):
        for pair in zip(meant, arrived, strict=False):
            yield from _cut_strings(*pair)
