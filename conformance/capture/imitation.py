"""Writes a scenario in the shape of a capture. Of its content, only the spelling of reasoning tags is kept."""

import re
from typing import Any

from cutproof.conformance.capture.captured import CapturedReply
from cutproof.conformance.capture.shape import Place, Shape, is_whole
from cutproof.fakeserver import inline_tags
from cutproof.scenarios.format import DROPS, NO_ARGS, WRITE

Keys = dict[str, Any]

_CONTENT = "Oil the gate before winter.\nMend the fence in spring.\n"
_PROSE = "The ferry leaves at noon and calls at both islands"
_REST = " before it turns for home."
_THOUGHT = "I should check the timetable once more before I answer."
_JSON_OPENING = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_MOST_CALLS = 12
_MOST_EXACT_CALLS = 30
_MOST_TAGS = 8
_INSIDE = {"inside": "content", "keep": 16}
_IN_A_CALL: dict[Place | None, Keys] = {
    "after a call's name": {"cut": {"at": 0}},
    "between a call's values": {"cut": {"before_key": "content"}},
    "inside a call's value": {"cut": _INSIDE},
    "inside an escape in a call": {"cut": _INSIDE | {"tear": "escape"}},
    "in a call whose arguments came closed": {"cut": _INSIDE, "arguments": "closed"},
    "in a call whose arguments came empty": {"cut": {"at": 0}, "arguments": "empty"},
    "in a call that was left out": {"cut": _INSIDE, "arguments": "dropped"},
}


def neutral_keys(capture: CapturedReply, shape: Shape, wire: Keys | None = None) -> Keys:
    """The scenario, which says what is true of the reply in any dialect. `wire` adds the capture's own events."""
    mode = "streamed" if capture.streamed else "unstreamed"
    turn = _turn(capture, shape, is_exact=bool(wire))
    if wire:
        turn.get("fault", turn)["wire"] = wire
    delivery = "stream" if capture.streamed else "unstreamed"
    keys: Keys = {
        "format": 1,
        "summary": f"Like a captured {capture.dialect} reply, {mode}, that {shape}.",
        "evidence": {capture.dialect: "recorded", "default": "synthetic"},
        "vendor": capture.vendor,
        "needs": [delivery] if shape.end in DROPS else [],
        "turns": [turn, {"text": "Done."}] if "calls" in turn else [turn],
    }
    return _filled(keys)


def _turn(capture: CapturedReply, shape: Shape, is_exact: bool) -> Keys:
    reply = capture.reply
    place = shape.place
    count = min(len(reply.calls), _MOST_EXACT_CALLS if is_exact else _MOST_CALLS)
    lost_a_call = place in ("after a whole call", "in a call that was left out")
    needs_a_call = place in _IN_A_CALL or shape.end in ("malformed", "http_error")
    calls = [_write(number) for number in range(1, max(count + lost_a_call, needs_a_call) + 1)]
    for number, call in enumerate(reply.calls[:count]):
        if shape.end == "complete":
            has_no_arguments = not call.freeform and not call.parse()
        else:
            # The last call has none only because it was cut.
            has_no_arguments = not call.arguments.strip() and number < count - 1
        if has_no_arguments:
            calls[number] = {"tool": NO_ARGS}
    text = arrived = _text_like(reply.text)
    if shape.end == "refused":
        text = _PROSE
    if place in ("in text", "in reasoning", "before any content"):
        text += _rest_of(arrived)
    if place == "in text" and not calls and _JSON_OPENING.match(reply.text):
        arrived = f'{{"route": "{_PROSE}'
        text = f'{arrived}{_REST}"}}'
    fault = None if shape.end == "complete" else _fault(capture, shape, count, len(arrived), can_tear=not is_exact)
    reasoning = _THOUGHT if reply.reasoning or place == "in reasoning" else ""
    quirks = {
        "stop_with_call": capture.dialect == "openai-chat" and reply.calls and reply.raw_stop == "stop",
        "no_stop_value": capture.dialect == "openai-chat" and not reply.raw_stop,
        "one_under_limit": capture.limit and reply.output_tokens == capture.limit - 1,
    }
    kept = [quirk for quirk, seen in quirks.items() if seen and not fault]
    return _filled({"reasoning": reasoning, "text": text, "calls": calls, "quirks": kept, "fault": fault})


def _fault(capture: CapturedReply, shape: Shape, calls: int, characters: int, can_tear: bool) -> Keys:
    reply = capture.reply
    broken = next((number for number, call in enumerate(reply.calls, 1) if not is_whole(call)), calls)
    places: dict[Place | None, Keys] = {
        **_IN_A_CALL,
        "before any content": {"cut": {"in": "text", "keep": 0}},
        "in text": {"cut": {"in": "text", "keep": characters}},
        "in reasoning": {"cut": {"in": "reasoning"}},
        "after a whole call": {"cut": {"after_call": calls}},
        "in a call that is no JSON": {"cut": _INSIDE | {"call": broken}} if broken < calls else {},
        None: {"status": reply.status} if reply.status >= 400 else {},
    }
    fault: Keys = places[shape.place] | {"end": shape.end, "reported": shape.reported, "native": shape.native}
    fault["first_reported"] = shape.first_reported
    is_torn = capture.torn and capture.streamed and shape.end in DROPS
    if can_tear and is_torn and shape.place in ("in text", "inside a call's value"):
        fault["cut"] = fault["cut"] | {"tear": "frame"}
    if shape.end not in (*DROPS, "refused") and reply.status < 400:
        fault["usage"] = _usage(capture, shape)
    return _filled(fault)


def _usage(capture: CapturedReply, shape: Shape) -> str | None:
    tokens = capture.reply.output_tokens
    if not tokens:
        return "absent" if tokens is None else "zero"
    return "counted" if shape.end == "output_limit" and capture.limit and tokens < capture.limit else None


def _write(number: int) -> Keys:
    return {"tool": WRITE, "args": {"path": f"notes-{number}.txt", "content": _CONTENT}}


def _text_like(text: str) -> str:
    """Stock prose with the reasoning tags of a captured text, in the same order."""
    if text.isspace():
        return "\n\n"
    tags = inline_tags.tags(text)[:_MOST_TAGS]
    pieces = re.split(f"({'|'.join(map(re.escape, tags))})", text, maxsplit=_MOST_TAGS) if tags else [text]
    # A tag's namespace is a word of the model's own choosing, so only vendors' are kept.
    spelt = [re.sub(r"(?<=[</])(?!mm:|seed:|minimax:)\w+:", "mm:", piece) for piece in pieces]
    # The split leaves the tags at the odd places, and what stood between them at the even ones.
    spelt[::2] = [_PROSE if piece.strip() else "" for piece in pieces[::2]]
    return "".join(spelt)


def _rest_of(arrived: str) -> str:
    """What the model would have gone on to say."""
    hidden, answer = inline_tags.split(arrived + _REST)
    if hidden and not answer:
        return f"{_REST}</think>{_PROSE}."
    return _REST if arrived.endswith(_PROSE) else _PROSE + _REST


def _filled(keys: Keys) -> Keys:
    return {key: value for key, value in keys.items() if value}
