"""Tells the answer from inline reasoning and tool markup in a scenario's own text."""

import re

_OPEN = r"<(?:\w+:)?think(?:ing)?>|\[THINK\]|<\|channel\|>analysis<\|message\|>|<\|START_THINKING\|>|◁think▷"
_CLOSE = (
    r"</(?:\w+:)?think(?:ing)?>|\[/THINK\]|<\|end\|>(?:<\|start\|>assistant<\|channel\|>final<\|message\|>)?"
    r"|<\|END_THINKING\|>|◁/think▷"
)
_MARKUP = r"<(?:\w+:)?tool_call>|\[TOOL_CALLS\]|<｜tool▁calls▁begin｜>|<\|tool_calls_section_begin\|>"
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)


def _outside_code(pattern: str, text: str) -> list[re.Match[str]]:
    return list(re.finditer(pattern, _CODE.sub(lambda code: " " * len(code[0]), text)))


def split(text: str) -> tuple[str, str]:
    """What is not for the user, and the answer."""
    if not re.search(r"[<\[◁]", text):
        return "", text
    hidden = ""
    if closers := _outside_code(_CLOSE, text):
        hidden = text[: closers[-1].end()]
        text = text[closers[-1].end() :].lstrip()
    if openers := _outside_code(f"{_OPEN}|{_MARKUP}", text):
        hidden = hidden + text[openers[0].start() :]
        text = text[: openers[0].start()].rstrip()
    return hidden, text


def tags(text: str) -> list[str]:
    return [found[0] for found in _outside_code(f"{_OPEN}|{_CLOSE}|{_MARKUP}", text)]
