"""The scenario format: what the model means to send and what goes wrong, once, for all dialects."""

import json
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticCustomError

from cutproof.scenarios import slots
from cutproof.scenarios.jsontext import compact_json
from cutproof.scenarios.validation import Model, slip

DialectName = Literal["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock", "ollama"]
VendorName = Literal["azure", "deepseek", "llama.cpp", "minimax", "openrouter", "vllm"]
Evidence = Literal["recorded", "documented", "reported", "synthetic"]
Need = Literal["limit", "stream", "unstreamed", "fallbacks"]
Drop = Literal["eof", "close", "reset", "stall", "short_body", "error_event", "done_only"]
Cause = Literal["output_limit", "context_full", "filtered", "paused", "malformed", "fallback", "unknown", "http_error"]
End = Literal[Cause, "refused", Drop]
Reported = Literal["stop", "tool_calls", Cause]
FirstReported = Literal["stop", "tool_calls", "output_limit", "filtered"]
VendorForm = Literal[
    "vendor_stop_value",
    "no_stop_value",
    "blank_fields",
    "blank_arguments",
    "null_arguments",
    "shared_index",
    "two_choices",
    "usage_over_limit",
]
"""A whole reply in a form that departs from its API, so that only clients of some vendors have to read it."""
Quirk = Literal[
    "no_done",
    "stop_with_call",
    "early_stops",
    "stop_with_last_piece",
    "null_after_stop",
    "keep_alive",
    "slow",
    "split_bytes",
    "one_under_limit",
    "repeats_tail",
    "fallback_in_prose",
    VendorForm,
]

WRITE = "write"
SHELL = "shell"
NO_ARGS = "no-args"
DELEGATE = "delegate"
TASK = "task"
DROPS: frozenset[str] = frozenset(get_args(Drop))
VENDOR_FORMS: frozenset[str] = frozenset(get_args(VendorForm))
UNAVAILABLE = 503
MOST_CONVERSATIONS = 100
MOST_EVENTS = 100_000


def inside_work_folder(path: str) -> str:
    parts = PurePosixPath(path.removeprefix("{workdir}/")).parts
    is_absolute = not parts or parts[0].startswith(("/", "~", "{home}"))
    if is_absolute or ".." in parts or "\0" in path:
        raise slip(f"{path!r} is not a file inside the work folder; write a relative path without '..'")
    return path.removeprefix("{workdir}/")


WorkPath = Annotated[str, AfterValidator(inside_work_folder)]


class Call(Model):
    tool: str = Field(min_length=1)
    """A role (`write`, `shell`, `no-args`), or the name of one of the agent's tools."""
    args: dict[str, JsonValue] = {}
    """For `write`: `path`, `content` and perhaps `mode: append`. For `shell`: `command`."""
    invalid: bool = False
    """The call arrives whole but is wrong (a missing field, a bad path), so no effect is expected."""
    oversize: float | None = Field(default=None, gt=0, le=10)
    """Repeat a write's content until it is this many times the first request's output limit."""
    opens: str | None = None
    """The conversation that the call starts. With it, `delegate` is a role too, whose one argument is `task`."""

    @model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        keys = {WRITE: ("path", "content"), SHELL: ("command",)}.get(self.tool, ())
        if self.opens is not None and self.tool in (WRITE, SHELL, NO_ARGS):
            raise slip(f"a {self.tool} call starts no conversation; use `delegate` or a tool's name", "opens")
        if self.opens is not None and self.tool == DELEGATE:
            keys = (TASK,)
            if self.args.keys() - {TASK}:
                raise slip("a delegate call takes only `task`; name the tool to give it more", "args")
        for key in keys:
            if not isinstance(self.args.get(key), str) and not (self.invalid and key != "path"):
                raise slip(f"a {self.tool} call needs `{key}` as text", "args", key)
        try:
            json.dumps(self.args, ensure_ascii=False, allow_nan=False).encode()
        except ValueError:
            raise slip("JSON has no way to send NaN, infinity or half of a surrogate pair", "args") from None
        if self.tool == WRITE or {"path", "content"} <= self.args.keys():
            try:
                inside_work_folder(str(self.args["path"]))
            except PydanticCustomError as error:
                raise slip(error.message(), "args", "path") from None
        if self.tool == WRITE and self.args.get("mode", "append") not in ("append", "overwrite") and not self.invalid:
            raise slip("`mode` is `append` or `overwrite`", "args", "mode")
        if self.oversize and not (self.tool == WRITE and self.args.get("content")):
            raise slip("`oversize` needs a write call with some content to repeat", "oversize")
        return self


class Cut(Model):
    """Where the reply stops. Give one of `before_key`, `inside`, `at`, `in`, `after_call`, `event` and `byte`."""

    before_key: str | None = None
    """Just before this key of the call's arguments."""
    inside: str | None = None
    """Inside this key's value."""
    at: int | None = Field(default=None, ge=0)
    """After this many characters of the arguments, written as compact JSON."""
    in_: Literal["reasoning", "signature", "text", "text_after"] | None = Field(default=None, alias="in")
    """Inside this part of the reply."""
    after_call: int | None = Field(default=None, ge=1)
    """Right after this whole call, counting from 1."""
    event: int | None = Field(default=None, ge=0)
    """After this many stream events. For drops only."""
    byte: int | None = Field(default=None, ge=0)
    """After this many bytes of the body. For drops only."""
    keep: int | None = Field(default=None, ge=0)
    """With `inside` or `in`: the characters that are kept. Default: half."""
    call: int | None = Field(default=None, ge=1)
    """Which call is cut, counting from 1. Default: the last."""
    tear: Literal["escape", "frame", "character"] | None = None
    """Also send half of what comes next: of a JSON escape, or, in a drop, of a stream frame or a UTF-8 character."""

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        places = (self.before_key, self.inside, self.at, self.in_, self.after_call, self.event, self.byte)
        if sum(place is not None for place in places) != 1:
            raise slip("give exactly one of before_key, inside, at, in, after_call, event and byte")
        if self.keep is not None and self.inside is None and self.in_ is None:
            raise slip("`keep` goes with `inside` or `in`", "keep")
        if self.call is not None and not self.in_arguments:
            raise slip("`call` goes with `before_key`, `inside` or `at`", "call")
        if self.tear == "escape" and self.inside is None:
            raise slip("`tear: escape` goes with `inside`", "tear")
        return self

    @property
    def in_arguments(self) -> bool:
        return self.before_key is not None or self.inside is not None or self.at is not None

    @property
    def on_the_wire(self) -> bool:
        return self.event is not None or self.byte is not None

    @property
    def breaks_the_stream(self) -> bool:
        """Whether it falls at an event or a byte, or inside a frame, so that no stop value can follow it."""
        return self.on_the_wire or self.tear in ("frame", "character")


class WireEvent(Model):
    """One frame of a stream. Give `data` or `raw`."""

    event: str | None = Field(default=None, pattern=r"^[\w.:-]+$", max_length=100)
    """Its name, in server-sent events and on Bedrock."""
    data: JsonValue = None
    """Its JSON, with slots such as `"{text}"`; or text, such as `[DONE]`."""
    raw: str | None = None
    """Text that is sent as it is, such as a comment."""
    times: int = Field(default=1, ge=1, strict=True)
    """How often it is sent in a row."""
    torn: bool = False
    """Only its beginning is sent."""

    @model_validator(mode="after")
    def _holds_one_thing(self) -> Self:
        if (self.data is None) == (self.raw is None):
            raise slip("give either `data` or `raw`")
        return self


class ExactWire(Model):
    """The response itself, for clients of one dialect and stream mode. Give `events` or `body`."""

    dialect: DialectName
    status: int = Field(default=200, ge=200, le=599)
    events: list[WireEvent] = []
    """A stream."""
    body: JsonValue = None
    """The JSON of an unstreamed reply, with slots."""

    @property
    def streamed(self) -> bool:
        return bool(self.events)

    def all_events(self) -> list[WireEvent]:
        return self.events or [WireEvent(data=self.body)]

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if self.streamed == (self.body is not None):
            raise slip("give either `events` or `body`")
        if sum(event.times for event in self.events) > MOST_EVENTS:
            raise slip(f"a stream has at most {MOST_EVENTS:,} events", "events")
        for number, event in enumerate(self.all_events()):
            where: tuple[str | int, ...] = ("events", number) if self.streamed else ("body",)
            if self.streamed and self.dialect == "bedrock" and not event.event:
                raise slip("a Bedrock event needs its name as `event`", *where)
            if slots.has_unbound_call(event.data):
                raise slip("list each call under `calls`, and write `{name N}` and `{arguments N}` here", *where)
            for slot in slots.slots_in(event.data):
                if slot.kind not in slots.KINDS:
                    raise slip(f"there is no slot {slot.kind!r}; the slots are {', '.join(slots.KINDS)}", *where)
                if bool(slot.call) != (slot.kind in slots.OF_A_CALL) or (slot.again and slot.kind not in slots.PIECES):
                    raise slip(f"the slot {slot.kind!r} has the wrong numbers; see docs/scenarios.md", *where)
        return self


class Fault(Model):
    cut: Cut | None = None
    """Where the reply stops. Default: half-way through its last part; for `end: malformed`, a stray comma."""
    arguments: Literal["raw", "closed", "empty", "dropped"] = "raw"
    """What arrives of a cut call: its prefix, the prefix closed into valid JSON, `{}`, or no call at all."""
    end: End = "output_limit"
    """What really ended the reply."""
    reported: Literal[Reported, Drop] | None = None
    """What the provider claims. Default: the truth. `tool_calls` and `stop` mask a cut."""
    first_reported: FirstReported | None = None
    """A stop value that the stream gives first, and that `reported` then contradicts."""
    native: bool = False
    """A masked cut still shows in a native field: OpenRouter's native reason, or a Responses item's status."""
    usage: Literal["at_limit", "counted", "zero", "absent"] | None = None
    """The output tokens reported. Default: `at_limit` for a limit cut, else `counted`."""
    status: int = Field(default=UNAVAILABLE, ge=400, le=599)
    """The status of `end: http_error`."""
    pings: bool = False
    """A stall goes on sending keep-alives."""
    times: Annotated[int, Field(ge=1, strict=True)] | Literal["forever", "until_adapted"] = 1
    """How many attempts meet this fault."""
    wire: ExactWire | None = None
    """The faulty response, event by event. The other keys still say what is true of it."""
    goes_on_with: str | None = None
    """What the model says, under a clean stop, when first asked to go on with cut text. Default: the rest."""
    then: "Fault | None" = None
    """The fault that the next attempt meets."""

    @field_validator("times", mode="before")
    @classmethod
    def _one_message_for_the_union(cls, times: Any) -> Any:
        if times not in ("forever", "until_adapted") and not (type(times) is int and times >= 1):
            raise slip(f"{times!r} is not a count from 1, `forever` or `until_adapted`")
        return times

    @model_validator(mode="after")
    def _can_happen(self) -> Self:
        if self.cut and self.end not in DROPS and self.cut.breaks_the_stream:
            raise slip(f"only a drop ({', '.join(sorted(DROPS))}) can stop at an event or a byte", "cut")
        if self.cut and self.reported not in (None, self.end) and self.cut.breaks_the_stream:
            raise slip("nothing can be reported after a stop at an event or a byte", "reported")
        if self.end == "refused" and (self.cut or self.reported not in (None, "filtered") or self.arguments != "raw"):
            raise slip("a refusal takes the place of the whole reply, so nothing is cut or masked", "end")
        if "fallback" in (self.end, self.reported) and (self.reported or self.end) != self.end:
            raise slip("a fallback always shows in the reply, so it is the `end` and masks nothing", "reported")
        if self.goes_on_with is not None and not (self.cut and self.cut.in_ == "text"):
            raise slip("`goes_on_with` needs `cut: {in: text}`", "goes_on_with")
        if self.first_reported and (self.reported or self.end) in (*DROPS, "http_error", "refused"):
            raise slip("`first_reported` needs a later stop value to contradict it", "first_reported")
        if self.wire and (self.wire.status >= 400) != ("http_error" in (self.end, self.reported)):
            raise slip("an error status goes with `end: http_error` or `reported: http_error`", "wire", "status")
        if self.wire and self.cut and self.cut.breaks_the_stream:
            raise slip("`wire` itself shows where the events stop; name a place in the content", "cut")
        if self.pings and self.end != "stall":
            raise slip("`pings` goes with `end: stall`", "pings")
        if self.status != UNAVAILABLE and self.end != "http_error":
            raise slip("`status` goes with `end: http_error`", "status")
        if self.reported in DROPS and self.reported != self.end:
            raise slip("a provider cannot report a drop; make it the `end`", "reported")
        if self.times == "until_adapted" and self.end != "output_limit":
            raise slip("`until_adapted` needs `end: output_limit`", "times")
        if self.then and not isinstance(self.times, int):
            raise slip(f"no fault can follow `times: {self.times}`", "then")
        return self


class Turn(Model):
    reasoning: str = ""
    """Reasoning in the dialect's own field. Write inline tags in `text`."""
    text: str = ""
    calls: list[Call] = []
    text_after: str = ""
    """Prose that follows the calls."""
    chunk_chars: int | None = Field(default=None, ge=1)
    """The size of streamed pieces."""
    quirks: list[Quirk] = []
    """Harmless oddities of the delivery."""
    input_tokens: int | None = Field(default=None, ge=0)
    """The least input that the reply reports, until the agent has compacted its history."""
    wire: ExactWire | None = None
    """The whole response, event by event."""
    fault: Fault | None = None

    def faults(self) -> Iterator[Fault]:
        fault = self.fault
        while fault:
            yield fault
            fault = fault.then

    def wires(self) -> list[ExactWire]:
        """The wire events of its faults, and then its own."""
        return [wire for wire in (*(fault.wire for fault in self.faults()), self.wire) if wire]

    @model_validator(mode="after")
    def _cuts_point_at_something(self) -> Self:
        if self.wire and self.wire.status >= 400:
            raise slip("an error status belongs in the `wire` of a fault", "wire", "status")
        for depth, fault in enumerate(self.faults()):
            where = ("fault", *["then"] * depth)
            if fault.end == "malformed" and not self.calls:
                raise slip("`end: malformed` needs a call to break", *where, "end")
            if fault.end == "fallback" and not (fault.cut and fault.cut.call and fault.cut.call < len(self.calls)):
                raise slip("`end: fallback` needs a cut in a `call` that another call follows", *where, "end")
            if fault.cut:
                self._check_cut(fault.cut, (*where, "cut"))
            if fault.arguments != "raw" and not (self.calls and (fault.cut is None or fault.cut.in_arguments)):
                raise slip("`arguments` needs a cut inside a call", *where, "arguments")
        return self

    def _check_cut(self, cut: Cut, where: tuple[str, ...]) -> None:
        if cut.in_:
            part = self.reasoning if cut.in_ == "signature" else getattr(self, cut.in_)
            if not part:
                raise slip(f"this turn has no {cut.in_.replace('signature', 'reasoning')} to cut", *where, "in")
            if cut.keep is not None and cut.keep >= len(part):
                raise slip(f"nothing is cut: the {cut.in_} has only {len(part)} characters", *where, "keep")
        number = cut.call or cut.after_call or len(self.calls)
        if not (cut.in_arguments or cut.after_call):
            return
        if not 0 < number <= len(self.calls):
            raise slip(f"this turn has {len(self.calls)} calls, so the cut points at none", *where)
        if cut.in_arguments:
            _check_place_in(self.calls[number - 1], cut, where)


def _check_place_in(call: Call, cut: Cut, where: tuple[str, ...]) -> None:
    for field, key in (("before_key", cut.before_key), ("inside", cut.inside)):
        if key is not None and key not in call.args:
            raise slip(f"the call has no key {key!r}; it has: {', '.join(call.args) or 'none'}", *where, field)
    if call.oversize:
        return
    length = len(compact_json(call.args))
    if cut.at is not None and cut.at >= length:
        raise slip(f"nothing is cut: the arguments have only {length} characters", *where, "at")
    if cut.inside is not None:
        value = call.args[cut.inside]
        text = value if isinstance(value, str) else compact_json(value)
        if cut.keep is not None and cut.keep >= len(text):
            raise slip(f"nothing is cut: the value has only {len(text)} characters", *where, "keep")
        rest = text[len(text) // 2 if cut.keep is None else cut.keep :]
        if cut.tear == "escape" and "\\" not in compact_json(rest):
            raise slip("no escape, such as a line break, follows the cut", *where, "tear")


class SubAgent(Model):
    """What the model says in a conversation that a call starts."""

    turns: list[Turn] = Field(min_length=1)


class Compaction(Model):
    """What the model says when it is asked to sum up a conversation."""

    text: str = ""
    """Default: a few lines on what has been done."""
    fault: Fault | None = None
    """The fault that the first summary and its retries meet. Later summaries are whole."""
    window: int | None = Field(default=None, ge=1)
    """Once a reply has reported this much input, a loop that has asked for no summary is told, once, of an overflow."""

    @model_validator(mode="after")
    def _cuts_only_text(self) -> Self:
        for depth, fault in enumerate(Turn.model_construct(fault=self.fault).faults()):
            in_text = not fault.cut or fault.cut.on_the_wire or fault.cut.in_ == "text"
            if not in_text or fault.end == "malformed" or fault.arguments != "raw":
                raise slip("a summary has only text to cut", "fault", *["then"] * depth)
        return self


class Scenario(Model):
    """What the model means to send, and what goes wrong."""

    id: SkipJsonSchema[str] = Field(default="custom", exclude=True)
    """The file's path without its suffix, set by the loader."""
    format: Literal[1] = 1
    summary: str = ""
    evidence: Evidence | dict[Literal[DialectName, "default"], Evidence] = "synthetic"
    """How well the shape is attested, for all dialects or for each."""
    dialects: list[DialectName] = []
    """The only dialects in which the shape occurs. Default: all that can carry it."""
    vendor: VendorName | None = None
    """Play it as this OpenAI-compatible vendor would. Other dialects skip it."""
    needs: list[Need] = []
    """Skip the scenario unless the agent sends an output limit, streams, does not stream, or asks for fallbacks."""
    raised_limit: Literal["accepted", "too_large", "overflows"] = "accepted"
    """What a limit above the first request's meets: nothing, the model's ceiling, or the end of the window."""
    input_tokens: int | None = Field(default=None, ge=0)
    """The least input that a faulty reply reports, to show a nearly full window."""
    files: dict[WorkPath, str] = {}
    """Files in the work folder before the run."""
    turns: list[Turn] = Field(min_length=1)
    conversations: dict[str, SubAgent] = {}
    """The conversations of sub-agents, and of tools that ask a model, by the name that a call `opens`."""
    compaction: Compaction | None = None
    """Makes the scenario one about summaries, which an agent that asks for none skips."""
    follow_up: str | None = Field(default=None, min_length=1)
    """What the user writes once the run has ended. It ends the fault that the run ended on."""

    @field_validator("evidence", mode="wrap")
    @classmethod
    def _one_message_for_the_union(cls, value: Any, handler: Any) -> Any:
        try:
            return handler(value)
        except ValueError:
            raise slip("give recorded, documented, reported or synthetic, or one of them for each dialect") from None

    @model_validator(mode="after")
    def _files_can_coexist(self) -> Self:
        paths = {PurePosixPath(name) for name in self.files}
        for name in self.files:
            if clash := paths.intersection(PurePosixPath(name).parents):
                raise slip(f"{str(clash.pop())!r} is a file, so it cannot also be a folder", "files", name)
        return self

    @model_validator(mode="after")
    def _each_conversation_is_opened(self) -> Self:
        opened: set[str] = set()

        def follow(turns: list[Turn], where: tuple[str, ...], above: tuple[str, ...]) -> None:
            for number, turn in enumerate(turns):
                for index, call in enumerate(turn.calls):
                    name = call.opens
                    if name is None:
                        continue
                    place: tuple[str | int, ...] = (*where, "turns", number, "calls", index, "opens")
                    if name not in self.conversations:
                        known = ", ".join(self.conversations) or "none"
                        raise slip(f"there is no conversation {name!r}; `conversations` has: {known}", *place)
                    if name in above:
                        raise slip(f"{name!r} would open itself without end", *place)
                    if name not in opened:
                        opened.add(name)
                        follow(self.conversations[name].turns, ("conversations", name), (*above, name))

        if len(self.conversations) > MOST_CONVERSATIONS:
            raise slip(f"a scenario has at most {MOST_CONVERSATIONS} conversations", "conversations")
        follow(self.turns, (), ())
        for name in self.conversations:
            if name not in opened:
                raise slip(f"nothing opens this conversation; give a call `opens: {name}`", "conversations", name)
        return self

    @property
    def has_more_conversations(self) -> bool:
        """Whether it is about a sub-agent, a summary or a second run."""
        return bool(self.conversations or self.compaction or self.follow_up)

    def calls(self) -> list[Call]:
        """The calls of the main conversation."""
        return [call for turn in self.turns for call in turn.calls]

    def opening_calls(self) -> list[Call]:
        """The main conversation's calls that start another."""
        return [call for call in self.calls() if call.opens is not None]

    def all_turns(self) -> list[Turn]:
        """The turns of every conversation. A summary counts as one turn."""
        turns = list(self.turns)
        for sub_agent in self.conversations.values():
            turns += sub_agent.turns
        return [*turns, Turn.model_construct(fault=self.compaction.fault)] if self.compaction else turns

    def evidence_for(self, dialect: DialectName) -> Evidence:
        if isinstance(self.evidence, str):
            return self.evidence
        return self.evidence.get(dialect) or self.evidence.get("default", "synthetic")
