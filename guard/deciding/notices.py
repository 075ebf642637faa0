"""Every sentence that the guard says to a model. Each renders the same every time, so prompt caches stay warm."""

import re

from cutproof.guard.text.joining import last_words

_ANY_TOOL = "Send the call again with less in it, and spread the work over several smaller calls."
_UNFINISHED = "It did not run, because the missing part could have changed what it does."
_UNSEEN_CALL = (
    "If you were writing a tool call, it did not run, because the missing part could have changed what it does; "
    "spread that work over several smaller calls."
)

NOT_CONTINUED = "Your earlier reply was cut off, and your last one did not go on from it."
MALFORMED_REPLY = "Your reply did not end normally. Give all of it again."
DROPPED_TEXT = "The connection dropped during your reply."
DROPPED_CALLS = f"{DROPPED_TEXT} No tool call in it ran, so make those calls now, and repeat none of the text."


def cut_call(name: str, hint: str | None) -> str:
    return f"{_your(name)} was cut off at the output token limit. {_UNFINISHED} {hint or _ANY_TOOL}"


def possibly_cut_call(name: str, hint: str | None) -> str:
    return (
        f"{_your(name)} did not run: either it was cut off at the output token limit, or its arguments were malformed. "
        f"If it was short, send it again with well-formed JSON arguments. If it was long: {hint or _ANY_TOOL}"
    )


def malformed_call(name: str) -> str:
    return f"{_your(name)} did not run, because its arguments are not a well-formed JSON object. Correct and resend it."


def window_full_call(name: str) -> str:
    return f"{_your(name)} was cut off because the context window is full. {_UNFINISHED}"


def abandoned_call(name: str) -> str:
    return f"{_your(name)} did not run, because the reply that carried it did not end normally."


def withheld_call(name: str) -> str:
    return f"{_your(name)} in the same reply did not run either. Send it again."


def cut_reply(*, tools: bool) -> str:
    start = "Your reply was cut off at the output token limit before anything usable arrived."
    return f"{start} {_UNSEEN_CALL} Keep your reasoning brief." if tools else f"{start} Keep your reasoning brief."


def cut_text(*, tools: bool) -> str:
    start = "Your reply was cut off at the output token limit."
    return f"{start} {_UNSEEN_CALL}" if tools else start


def cut_structure(*, tools: bool) -> str:
    start = "Your reply was cut off at the output token limit, and cannot be continued. Give all of it again, shorter."
    return f"{start} {_UNSEEN_CALL}" if tools else start


def go_on_from(text: str) -> str:
    # The quote stands last and in no marks, since a model would copy those too.
    return (
        "It may break off in the middle of a word. Write all the rest of it, to the end, with no preamble. "
        f"Start your reply with its last words and carry straight on:\n\n{last_words(text)}"
    )


def _your(name: str) -> str:
    # The name is the model's own output, and the notice speaks with the user's authority.
    return f"Your call to {name}" if re.fullmatch(r"[\w.:/-]{1,128}", name) else "Your tool call"
