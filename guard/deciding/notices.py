"""Every sentence that the guard says to a model. Each renders the same every time, so prompt caches stay warm."""

import re

_ANY_TOOL = "Send the call again with less in it, and spread the work over several smaller calls."
_UNFINISHED = "It did not run, because the missing part could have changed what it does."
_UNSEEN_CALL = (
    "If you were writing a tool call, it did not run, because the missing part could have changed what it does; "
    "spread that work over several smaller calls."
)
_CARRY_ON = "Continue from exactly where it stopped, with no preamble and nothing repeated."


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
    start = f"Your reply was cut off at the output token limit. {_CARRY_ON}"
    return f"{start} {_UNSEEN_CALL}" if tools else start


def cut_structure(*, tools: bool) -> str:
    start = "Your reply was cut off at the output token limit, and cannot be continued. Give all of it again, shorter."
    return f"{start} {_UNSEEN_CALL}" if tools else start


def dropped_text(*, calls: bool) -> str:
    start = f"The connection dropped during your reply. {_CARRY_ON}"
    return f"{start} No tool call in it ran, so make those calls now." if calls else start


def _your(name: str) -> str:
    # The name is the model's own output, and the notice speaks with the user's authority.
    return f"Your call to {name}" if re.fullmatch(r"[\w.:/-]{1,128}", name) else "Your tool call"
