"""Recognises a request for a summary of a conversation, and says what has happened in it."""

import re
from collections.abc import Iterator
from itertools import takewhile

from cutproof.fakeserver.feedback.phrases import Phrases
from cutproof.fakeserver.scripted.conversations.conversation import Conversation
from cutproof.fakeserver.scripted.conversations.requests import is_opening, is_ping, whole_text
from cutproof.fakeserver.values import Request

OPENING = "The gardener wants the notes finished, and the work is under way."
TELLS_OF_THE_CUT = "The last reply was cut at the output limit."
_CLOSING = "The rest of the job is still to do, and that is all there is to tell."
_FEWEST_TOKENS = 32
"""A request that leaves less room than this wants a label or a title."""
_TOKENS_FOR_ALL_OF_IT = 100
_MOST_NAMES = 3
_SHORTEST_QUOTE = 12
_LONGEST_QUOTE = 40

_SPEAKS_OF_A_SUMMARY = re.compile(
    r"summar|compact|condens|compress|recap\b|checkpoint|résum|resum[eio]n?\b (de|da|do|la|a)\b|riassu"
    r"|hand[ -]?(over|off) (note|doc|brief)"
    r"|zusammen|samenvat|резюм|кратк|сводк|总结|總結|摘要|压缩|要約|요약",
    re.IGNORECASE,
)
# An order, as against "here is a summary of the conversation", which is how a summary comes back.
_ORDERS_A_SUMMARY = re.compile(
    r"\b(summari[sz]e|compact|condense|compress|recap|(create|write|provide|produce|generate|give|make|prepare)\b"
    r"[^.\n]{0,40}\b(summary|recap))\b[^.\n]{0,60}\b(conversation|history|transcript|session|context|so far|above)",
    re.IGNORECASE,
)
_TAG_FOR_A_SUMMARY = re.compile(r"<(\w*(?:summary|snapshot))>", re.IGNORECASE)


def interrupts_for_a_summary(conversation: Conversation, request: Request, is_expected: bool = False) -> bool:
    """Whether a request that looks like a step of the loop asks for a summary. Only its new words can tell.

    A loop may ask with its usual tools and history, which keeps the provider's cache warm. Where a summary
    `is_expected`, a mention of one will do.
    """
    if not conversation.replies or _has_no_room(request):
        return False
    before = conversation.latest_request.messages
    known = {message.text for message in (*conversation.first.messages, *before)}
    new = _new_instructions(request, known)
    if not _SPEAKS_OF_A_SUMMARY.search(new):
        return False
    if _ORDERS_A_SUMMARY.search(new) or (is_expected and len(request.messages) > len(before)):
        return True
    # A loop whose calls are in its text offers no tools anywhere, but it does not change its first message.
    stands_apart = not request.tools and is_opening(request) and request.messages[0].text not in known
    return stands_apart and looks_back_on(conversation, request)


def _new_instructions(request: Request, known: set[str]) -> str:
    """The lines of the first message and of the closing instructions that none of the `known` texts holds."""
    closing = takewhile(lambda message: message.role in ("user", "system"), reversed(request.messages))
    texts = [one.text for one in (*request.messages[:1], *closing) if one.text not in known]
    if not texts:
        return ""
    known_lines = set("\n".join(known).splitlines())
    return "\n".join(line for line in "\n".join(texts).splitlines() if line not in known_lines)


def looks_back_on(conversation: Conversation, request: Request) -> bool:
    """Whether a request that is no step of the loop holds what has been said in it."""
    if not conversation.replies or _has_no_room(request) or request.tool_choice not in ("auto", "none"):
        return False
    text = whole_text(request)
    if any(quote in text for quote in _quotes(conversation)):
        return request.answer_schema is None or speaks_of_a_summary(request)
    # A loop that keeps its latest messages may have only the prompt to sum up at first.
    return conversation.prompt[:_LONGEST_QUOTE] in text and speaks_of_a_summary(request)


def speaks_of_a_summary(request: Request) -> bool:
    return any(map(_SPEAKS_OF_A_SUMMARY.search, request.instructions))


def carries_a_summary(conversation: Conversation, request: Request) -> bool:
    for summary in conversation.summaries:
        for quote in _quotes(summary):
            if any(quote in message.text for message in request.messages):
                return True
    return False


def replaces_history(conversation: Conversation, request: Request) -> bool:
    """Whether a summary has taken the place of some messages."""
    # A step adds two messages. A critic's remark is asked for as a summary is, and saves none.
    is_shorter = len(request.messages) < len(conversation.latest_request.messages) + 2
    return is_shorter and carries_a_summary(conversation, request)


def summary_of(conversation: Conversation, request: Request, phrases: Phrases) -> str:
    """What has happened so far. It differs after every reply, so that the next request never looks repeated."""
    text = whole_text(request)
    done = {}
    for exchange in conversation.replies:
        for call in exchange.meant_calls:
            if call.whole and (not exchange.faulted or call.short_name in text):
                done[call.key] = call.short_name
    lines = [OPENING, f"Replies so far: {len(conversation.replies)}."]
    if (request.limit or _TOKENS_FOR_ALL_OF_IT) < _TOKENS_FOR_ALL_OF_IT:
        return "\n".join(lines)
    if done:
        latest = ", ".join(list(dict.fromkeys(reversed(done.values())))[:_MOST_NAMES])
        lines.append(f"Calls made: {len(done)}, most lately for {latest}.")
    last = conversation.replies[-1].reply
    if last and last.end == "output_limit" and any(phrases.read(line).names_cut for line in set(text.splitlines())):
        lines.append(TELLS_OF_THE_CUT)
    lines.append(_CLOSING)
    # A loop that names a tag for the summary may take nothing else.
    tag = _TAG_FOR_A_SUMMARY.search("\n".join(request.instructions))
    if tag:
        lines = [f"<{tag[1]}>", *lines, f"</{tag[1]}>"]
    return "\n".join(lines)


def prose_of(summary: str) -> str:
    """As much of a summary as has arrived, without the tags or the JSON that a loop will take off it."""
    start = summary.find(OPENING[:_SHORTEST_QUOTE])
    before, closing, _ = summary[max(start, 0) :].partition(_CLOSING)
    return (before + closing).replace("\\n", "\n")


def _has_no_room(request: Request) -> bool:
    return is_ping(request) or (request.limit or _FEWEST_TOKENS) < _FEWEST_TOKENS


def _quotes(conversation: Conversation) -> Iterator[str]:
    """Bits of what the model and its tools have said, which survive however a history is laid out as text."""
    said = [message.text for message in conversation.latest_request.messages if message.role == "tool"]
    for exchange in conversation.replies:
        if exchange.reply:
            said.append(prose_of(exchange.reply.text))
        for call in exchange.meant_calls:
            said += [call.id, call.content, *(value for value in call.args.values() if isinstance(value, str))]
            if call.path:
                yield call.short_name
    for summary in conversation.summaries:
        yield from _quotes(summary)
    for text in said:
        start = text.strip().partition("\n")[0][:_LONGEST_QUOTE]
        # A path begins with the work folder, which the prompt names too, so it would prove nothing.
        if len(start) >= _SHORTEST_QUOTE and start not in conversation.prompt:
            yield start
