"""Says how a run ended, and all that was seen of one that went wrong."""

from collections import Counter
from collections.abc import Callable, Sequence

from cutproof.conformance.environment import variables_in_words
from cutproof.conformance.observed.transcript import Ending, Transcript
from cutproof.conformance.wording import clip

_LAST_LINES = 15


def ending_words(ending: Ending) -> str:
    return {
        "returned": "it returned",
        "raised": "it raised",
        "exited": f"it exited with {ending.exit_code}",
        "crashed": f"its process died with status {ending.exit_code}",
        "timeout": "it ran out of time",
        "stopped": "it went on after the fake's last error, and was stopped",
        "backing_off": "it was still backing off, and was ended",
        "not_started": "it could not start",
    }[ending.how]


def last_output(ending: Ending, tidy: Callable[[str], str]) -> list[str]:
    """The end of the error and of each stream, as indented lines."""
    lines = []
    for label, text in (("error", ending.error), ("end of stdout", ending.answer), ("end of stderr", ending.log)):
        last = tidy(text).strip().splitlines()[-_LAST_LINES:]
        if last:
            lines += [f"  {label}:", *(f"    {clip(line, 400)}" for line in last)]
    return lines


def explain(control: Transcript, cause: str, providers: Sequence[str]) -> str:
    ending = control.ending
    seen = Counter(f"{exchange.method} {exchange.path} -> {exchange.status}" for exchange in control.exchanges)
    tools = dict.fromkeys(tool.name for request in control.requests for tool in request.tools)
    lines = [cause]
    if ending.how != "not_started":
        requests = ", ".join(f"{line} (x{count})" if count > 1 else line for line, count in seen.most_common(8))
        lines += [f"  requests seen: {requests or 'none'}", f"  tools offered: {clip(', '.join(tools), 600) or 'none'}"]
        lines.append(f"  the end: {ending_words(ending)}")
    if control.refused_hosts:
        lines.append(f"  refused hosts: {', '.join(control.refused_hosts)} (--allow-network lifts the block)")
    if not control.requests or ending.error or ending.exit_code:
        lines.append(f"  variables set: {variables_in_words(providers)}")
    lines += last_output(ending, control.tidy)
    return control.tidy("\n".join(lines))
