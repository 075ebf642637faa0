"""What a stop value, or the wording of an error, means in any provider's or framework's spelling."""

import re
from typing import Literal

from cutproof.fakeserver.stop_values import SPELLINGS

StopMeaning = Literal[
    "clean", "output_limit", "context_full", "filtered", "incomplete", "error", "unrecognised", "none"
]
"""A cause has the name that scenarios give it. `incomplete` says that the reply is unfinished, but not why."""

# Frameworks have words of their own, beside those of the providers.
_SPELLINGS: dict[StopMeaning, str] = {
    "clean": SPELLINGS["clean"] + " done finished success ok",
    "output_limit": SPELLINGS["output_limit"] + " max_length output_limit limit",
    "context_full": SPELLINGS["context_full"] + " context_full window_full",
    "filtered": SPELLINGS["filtered"] + " filtered",
    "incomplete": "incomplete truncated cut partial",
    "error": "insufficient_system_resource unknown other unspecified in_progress",
}
_MEANINGS = {word: meaning for meaning, words in _SPELLINGS.items() for word in words.split()}
_TROUBLE = re.compile("error|fail|cancel|abort|drop|interrupt|disconnect|lost|timeout|malformed|invalid|eof")

# In order, and matched against words that are joined by underscores.
_WORDINGS: dict[StopMeaning, re.Pattern[str]] = {
    "context_full": re.compile(r"context_(window|length|full|limit|overflow)|window_(is_)?(full|exceeded|overflow)"),
    "filtered": re.compile(r"filter|refusal|safety|guardrail|content_policy|moderation|recitation"),
    "output_limit": re.compile(
        r"max(imum)?_(output_|completion_)?tokens?|(tokens?|output|length)_(limit|budget|ceiling|cap)|out_of_tokens"
        r"|(finish|stop|done)\w{0,16}_length|length_(finish|stop|error|exceeded)|(^|error_|exception_)length$"
    ),
    "incomplete": re.compile(r"truncat|(^|_)cut(_|off|$)|^(?!.*(json|pars|decod|chunked)).*incomplete"),
}


def _words(text: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text)).strip("_").lower()


def meaning_of_finish(finish: str | None) -> StopMeaning:
    if not finish:
        return "none"
    # `str()` of an SDK's enum gives `FinishReason.MAX_TOKENS`.
    word = _words(finish.rpartition(".")[2]).removeprefix("finish_reason_").removeprefix("stop_reason_")
    if word in _MEANINGS:
        return _MEANINGS[word]
    meaning = meaning_of_error(finish)
    return "unrecognised" if meaning == "error" and not _TROUBLE.search(word) else meaning


def meaning_of_error(text: str, truth: str | None = None) -> StopMeaning:
    """The cause that an error names. If it names several, the true one counts."""
    words = _words(text)
    named = [meaning for meaning, wording in _WORDINGS.items() if wording.search(words)]
    true_ones = [meaning for meaning in named if meaning == truth]
    return next(iter(true_ones or named), "error")
