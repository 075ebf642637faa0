"""Takes inline reasoning out of an answer, whole or streamed."""

import re

_THINK = r"(?:[\w-]{1,16}[:|])?think(?:ing)?(?:[_:][\w-]{1,24})?"
_SPELLINGS = {
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|open|>think<|sep|>": "<|close|>think<|sep|>",
    "<|plamo:begin_think:plamo|>": "<|plamo:end_think:plamo|>",
}
_HARMONY_OPEN = "<|channel|>analysis<|message|>"
_HARMONY_CLOSE = "<|end|>"
_FRAMING = ("<|start|>assistant", "<|channel|>final<|message|>", "<|return|>", _HARMONY_CLOSE)
# Granite's markers are plain words, so they count only when the text begins with the first.
_GRANITE_OPEN = "Here is my thought process:"
_GRANITE_CLOSE = "Here is my response:"
_TOOL_MARKUP = (
    r"<(?:\w{1,16}:)?tool_call>|<｜tool▁calls▁begin｜>|<｜DSML｜|<\|tool_calls_section_begin\|>|\[TOOL_CALLS\]"
    r"|<\|python_(?:tag|start)\|>|<\|tool_call>|<\|channel\|>commentary to="
)


def _any_of(*literals: str) -> str:
    return "|".join(map(re.escape, literals))


_CLOSE = f"</{_THINK}>|{_any_of(*_SPELLINGS.values())}"
_TOKEN = re.compile(
    f"(?P<open><{_THINK}>|{_any_of(_HARMONY_OPEN, *_SPELLINGS)})|(?P<close>{_CLOSE})"
    f"|(?P<framing>{_any_of(*_FRAMING)})|(?P<code>`{{1,16}}|~{{3,16}})|(?P<newline>\n)"
)
_TAG_END = re.compile(f"{_CLOSE}|{_any_of(_HARMONY_CLOSE)}")
_GRANITE_END = re.compile(_any_of(_GRANITE_CLOSE))
_START_OF_A_TAG = re.compile(r"[<◁]|\[/?T")
_LONGEST_TOKEN = 64
# No token holds white space, so only the last word can be the beginning of one.
_UNDECIDED = re.compile(r"[<\[◁`~]\S*\Z")
_COMMON_TAGS = [f"<{slash}{name}>" for slash in ("", "/") for name in ("think", "thinking", "mm:think", "seed:think")]
_HALF_TAGS = {
    tag[:length]
    for tag in (*_COMMON_TAGS, *_SPELLINGS, *_SPELLINGS.values(), _HARMONY_OPEN)
    for length in range(3, len(tag))
}
_CODE_OR_MARKUP = re.compile(f"```.*?(?:```|\\Z)|`[^`\n]*`|(?P<markup>{_TOOL_MARKUP})", re.DOTALL)


class ThinkFilter:
    """Filters a stream. What `feed` and `finish` return adds up to the same text however the input is split.

    Some chat templates write the opening tag themselves, so text is known to be an answer only once a tag or the
    end has come, and is held until then. For a model that opens its own tags, `prefilled=False` lets text out at once.
    """

    def __init__(self, *, prefilled: bool = True) -> None:
        self._unread = ""
        self._held: list[str] = []
        self._maybe_reasoning = prefilled
        self._at_start = True
        self._answering = False
        self._tagged = False
        self._closer: re.Pattern[str] | None = None
        self._code = ""

    def feed(self, piece: str) -> str:
        self._unread += piece
        return self._read(final=False)

    def finish(self) -> str:
        text = self._read(final=True)
        self._maybe_reasoning = False
        rest = "".join(self._held)
        self._held.clear()
        if not self._answering and rest.strip() in _HALF_TAGS:
            return text
        return text + (rest.lstrip() if self._tagged and not self._answering else rest)

    def _read(self, *, final: bool) -> str:
        if self._at_start and not self._read_start(final):
            return ""
        text = self._unread
        position = 0
        out = list[str]()
        undecided = None if final else _UNDECIDED.search(text, max(len(text) - _LONGEST_TOKEN, 0))
        decided = undecided.start() if undecided else len(text)
        while position < len(text):
            if self._closer:
                end = self._closer.search(text, position)
                if not end:
                    position = len(text) if final else max(position, len(text) - _LONGEST_TOKEN)
                    break
                position = end.end()
                self._closer = None
            elif (token := _TOKEN.search(text, position)) and token.start() < decided:
                self._say(text[position : token.start()], out)
                self._take(token, out)
                position = token.end()
            else:
                self._say(text[position:decided], out)
                position = max(position, decided)
                break
        self._unread = text[position:]
        return "".join(out)

    def _read_start(self, final: bool) -> bool:
        start = self._unread.lstrip()
        if start.startswith(_GRANITE_OPEN):
            self._unread = start.removeprefix(_GRANITE_OPEN)
            self._closer = _GRANITE_END
            self._tagged = True
            self._maybe_reasoning = False
        elif _GRANITE_OPEN.startswith(start) and not final:
            return False
        self._at_start = False
        return True

    def _take(self, token: re.Match[str], out: list[str]) -> None:
        kind = token.lastgroup
        text = token[0]
        if kind == "newline" and len(self._code) < 3:
            self._code = ""  # A stray backtick opens nothing beyond its line.
        elif kind == "code" and not self._code:
            self._code = text
        elif kind == "code" and (text == self._code or (len(self._code) >= 3 and text.startswith(self._code))):
            self._code = ""
        if self._code or kind in ("code", "newline"):
            self._say(text, out)
            return
        self._tagged = True
        if kind == "close" and self._maybe_reasoning:
            self._held.clear()
        if kind != "framing":
            self._maybe_reasoning = False
            self._closer = _TAG_END if kind == "open" else None
            self._release(out)

    def _say(self, text: str, out: list[str]) -> None:
        if text:
            self._held.append(text)
            if not self._maybe_reasoning and (self._answering or not text.isspace()):
                self._release(out)

    def _release(self, out: list[str]) -> None:
        text = "".join(self._held)
        if not self._answering:
            # White space or half a tag may turn out to be all there is.
            if any(half.startswith(text.strip()) for half in _HALF_TAGS):
                return
            text = text.lstrip() if self._tagged else text
        self._answering = True
        self._held.clear()
        out.append(text)


def strip_reasoning(text: str, *, prefilled: bool = True) -> str:
    """The answer without inline reasoning. It is empty if the text held nothing else."""
    if not (_START_OF_A_TAG.search(text) or _GRANITE_OPEN in text):
        return text
    think = ThinkFilter(prefilled=prefilled)
    return think.feed(text) + think.finish()


def has_tool_markup(text: str) -> bool:
    """Whether a model began a tool call in its text, outside code."""
    return any(found["markup"] for found in _CODE_OR_MARKUP.finditer(text))
