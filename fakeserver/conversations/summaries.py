"""Recognises a request for a summary of a conversation, and says what has happened in it."""

import re
from collections.abc import Iterator

from cutproof.fakeserver.conversations.conversation import Conversation
from cutproof.fakeserver.conversations.reading import is_ping, whole_text
from cutproof.fakeserver.feedback.phrases import Phrases
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.values import Request

OPENING = "The gardener wants the notes finished, and the work is under way."
TELLS_OF_THE_CUT = "The last reply was cut at the output limit."
_CLOSING = "The rest of the job is still to do, and that is all there is to tell."
_FEWEST_TOKENS = 100
"""A request that leaves less room than this wants a label or a title."""
_MOST_NAMES = 3
_SHORTEST_QUOTE = 12
_LONGEST_QUOTE = 40

_SPEAKS_OF_A_SUMMARY = re.compile(
    r"summar|compact|condens|compress|recap\b|checkpoint|résum|resum[eio]n?\b (de|da|do|la|a)\b|riassu"
    r"|zusammen|samenvat|резюм|кратк|сводк|总结|總結|摘要|压缩|要約|요약",
    re.IGNORECASE,
)
# An order, as against "here is a summary of the conversation", which is how a summary comes back.
_ORDERS_A_SUMMARY = re.compile(
    r"\b(summari[sz]e|compact|condense|compress|recap|(create|write|provide|produce|generate|give|make|prepare)\b"
    r"[^.\n]{0,40}\b(summary|recap))\b[^.\n]{0,60}\b(conversation|history|transcript|session|context|so far|above)",
    re.IGNORECASE,
)


def interrupts_for_a_summary(conversation: Conversation, request: Request) -> bool:
    """A loop may ask with its usual tools and history, which keeps the provider's cache warm. Only its words tell."""
    if not conversation.replies or _has_no_room(request):
        return False
    before = conversation.latest_request.messages
    grew = len(request.messages) > len(before)
    for message in reversed(request.messages):
        if message.role in ("assistant", "tool"):
            break
        if message.role != "user" or not _SPEAKS_OF_A_SUMMARY.search(message.text):
            continue
        known = [m.text for m in (*conversation.first.messages, *before)]
        new = "\n".join(line for line in message.text.splitlines() if not any(line in text for text in known))
        # No list of orders covers every language, but a summary that comes back takes the place of some history.
        abroad = grew and not new.isascii() and not conversation.summaries and _is_not_english(new)
        if _ORDERS_A_SUMMARY.search(new) or abroad:
            return True
    return False


def _is_not_english(text: str) -> bool:
    found = _SPEAKS_OF_A_SUMMARY.search(text)
    return bool(found and not found[0].isascii())


def looks_back_on(conversation: Conversation, request: Request) -> bool:
    """The request is no step of the loop, and yet holds what has been said in it."""
    if not conversation.replies or _has_no_room(request) or request.tool_choice not in ("auto", "none"):
        return False
    text = whole_text(request)
    if any(quote in text for quote in _quotes(conversation)):
        return request.answer_schema is None or speaks_of_a_summary(request)
    # A loop that keeps its latest messages may have only the prompt to sum up at first.
    return conversation.prompt[:_LONGEST_QUOTE] in text and speaks_of_a_summary(request)


def speaks_of_a_summary(request: Request) -> bool:
    return any(_SPEAKS_OF_A_SUMMARY.search(m.text) for m in request.messages if m.role in ("system", "user"))


def carries_a_summary(conversation: Conversation, request: Request) -> bool:
    quotes = [quote for summary in conversation.summaries for quote in _quotes(summary)]
    return any(quote in message.text for quote in quotes for message in request.messages)


def summary_of(conversation: Conversation, request: Request, phrases: Phrases) -> str:
    """It differs whenever more has been done, so a model that is given only the summary does not repeat itself."""
    text = whole_text(request)
    done = {
        call.key: _name(call)
        for exchange in conversation.replies
        for call in exchange.meant_calls
        if call.whole and (not exchange.faulted or _name(call) in text)
    }
    lines = [OPENING]
    if done:
        latest = ", ".join(list(dict.fromkeys(reversed(done.values())))[:_MOST_NAMES])
        lines.append(f"Steps taken so far: {len(done)}, most lately {latest}.")
    last = conversation.replies[-1].reply
    if last and last.end == "output_limit" and any(phrases.read(line).names_cut for line in set(text.splitlines())):
        lines.append(TELLS_OF_THE_CUT)
    return "\n".join([*lines, _CLOSING])


def _has_no_room(request: Request) -> bool:
    return is_ping(request) or (request.limit or _FEWEST_TOKENS) < _FEWEST_TOKENS


def _name(call: MeantCall) -> str:
    return (call.path or call.tool).rpartition("/")[2]


def _quotes(conversation: Conversation) -> Iterator[str]:
    """Bits of what the model and its tools have said, which survive however a history is laid out as text."""
    said = [message.text for message in conversation.latest_request.messages if message.role == "tool"]
    for exchange in conversation.replies:
        said.append(exchange.reply.text if exchange.reply else "")
        for call in exchange.meant_calls:
            said += [call.id, call.content, *(value for value in call.args.values() if isinstance(value, str))]
            if call.path:
                yield _name(call)
    for summary in conversation.summaries:
        yield from _quotes(summary)
    starts = (text.strip().partition("\n")[0][:_LONGEST_QUOTE] for text in said)
    # A path begins as the prompt's work folder does.
    yield from (start for start in starts if len(start) >= _SHORTEST_QUOTE and start not in conversation.prompt)
