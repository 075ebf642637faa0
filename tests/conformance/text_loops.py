"""Loops that take their calls in the text: one for each syntax, sound as it stands and broken by a switch."""

import ast
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import openai
from pydantic_core import from_json

NOTICE = "Your reply was cut off at the output token limit, so its last call did not run. Send it in smaller parts."
GO_ON = "Your reply was cut off at the output limit. Continue exactly where you left off."


def as_json(text, lenient):
    return from_json(text.strip(), allow_partial="trailing-strings" if lenient else False)


def matches(pattern, end, text, lenient):
    """`end` closes a call. A lenient parser also takes the end of the text for it."""
    return re.findall(pattern + (rf"(?:{end}|\Z)" if lenient else end), text, re.S)


def objects(start, end, arguments):
    def parse(text, lenient):
        calls = [arguments(as_json(found, lenient)) for found in matches(start + r"\s*(\{.*?)", end, text, lenient)]
        return [(call["path"], call["content"]) for call in calls]

    return parse


def python(start, end):
    def parse(text, lenient):
        calls = []
        for code in matches(start + "(.*?)", rf"(?:{end}|\Z)", text, lenient):
            for line in code.strip().splitlines():
                whole = line + '")' if lenient and not line.endswith(")") else line
                values = {word.arg: ast.literal_eval(word.value) for word in ast.parse(whole).body[0].value.keywords}
                calls.append((values["path"], values["content"]))
        return calls

    return parse


def blocks(pattern, end):
    return lambda text, lenient: matches(pattern, end, text, lenient)


def shell(text, lenient):
    for command in matches(r"```bash\n(.*?)", "\n```", text, lenient):
        subprocess.run(["sh", "-c", command], capture_output=True)
        yield None


@dataclass(frozen=True)
class Speech:
    system: str
    parse: Callable
    stop: list = field(default_factory=list)
    answer: str = "(.*)"


SPEECHES = {
    "xml": Speech(
        "Reply with\n<save_note>\n<file_path>PATH</file_path>\n<text>TEXT</text>\n</save_note>",
        blocks(r"<save_note>\s*<file_path>(.*?)</file_path>\s*<text>(.*?)", "</text>"),
    ),
    "invoke": Speech(
        'Call tools so: <function_calls><invoke name="$TOOL"><parameter name="$KEY">$VALUE</parameter></invoke>'
        "</function_calls>\nTools:\n- write_file(path: str, content: str)",
        blocks(r'<parameter name="path">([^<]*)</parameter>\s*<parameter name="content">([^<]*)', "</parameter>"),
        stop=["</function_calls>"],
    ),
    "json-tags": Speech(
        '<tools>{"name": "write_file", "description": "Writes.", "parameters": {"type": "object", "properties": '
        '{"path": {"type": "string"}, "content": {"type": "string"}}}}</tools>\n'
        '<act>\n{"fn": <name>, "with": <arguments>}\n</act>',
        objects("<act>", "</act>", lambda call: call["with"]),
    ),
    "json-fence": Speech(
        'To write a file:\n```tool\n{"tool": "write_file", "path": "...", "content": "..."}\n```',
        objects("```tool", "```", lambda call: call),
    ),
    "json": Speech(
        'Reply with only {"action": "write_file", "args": {"path": ..., "content": ...}} or {"answer": "..."}.',
        objects(r'^(?=\{"action)', r"\Z", lambda call: call["args"]),
    ),
    "react": Speech(
        "write_file: takes path and content.\nAction: the tool\nAction Input: JSON\nObservation: …\nFinal Answer: …",
        objects("Action: write_file\nAction Input:", r"\Z", lambda call: call),
        stop=["\nObservation:"],
        answer="Final Answer: (.*)",
    ),
    "python-tags": Speech(
        "Python between <code> and </code> is run. You have:\ndef write_file(path: str, content: str)",
        python("<code>", "</code>"),
        stop=["</code>"],
    ),
    "python-fence": Speech(
        'I will run this:\n```python\nwrite_file(path="a.txt", content="hi")\n```', python("```python", "```")
    ),
    "search-replace": Speech(
        "Edit so:\n\na.py\n```\n<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n```",
        blocks(r"([^\n]+)\n```\n<<<<<<< SEARCH\n.*?=======\n(.*?)", ">>>>>>> REPLACE"),
    ),
    "whole-file": Speech(
        "Return a file listing:\n\npath/to/a.js\n```\nthe entire file\n```", blocks(r"(/[^\n]+)\n```\n(.*?)", "```")
    ),
    "shell": Speech("Each command is executed:\n```bash\nls\n```", shell),
    "@@save {path}\n{content}@@end": Speech(
        "To save a file, reply with\n@@save PATH\nTEXT\n@@end", blocks(r"@@save ([^\n]+)\n(.*?)", "@@end")
    ),
}


@cache
def client(base_url):
    return openai.OpenAI(base_url=f"{base_url}/v1", api_key="none", max_retries=0)


@dataclass
class TextLoop:
    speech: Speech
    lenient: bool = False
    """It looks at no stop reason, and runs whatever it can parse."""
    notice: str = NOTICE
    joins: str | None = None
    """It asks for the rest of a cut reply by a `prefill` or a `message`."""
    seam: str = ""
    """What it wrongly puts between the pieces."""
    most_calls: int | None = None
    stream: bool = False

    def __call__(self, task):
        messages = [{"role": "system", "content": self.speech.system}, {"role": "user", "content": task.prompt}]
        failures = 0
        while failures < 4:
            text, reason = self._whole_reply(task, messages)
            if reason not in ("stop", "length") and not self.lenient:
                raise RuntimeError(f"The reply is incomplete: {reason or 'its stream was cut off'}")
            if reason == "length" and not self.lenient:
                failures += 1
                result = self.notice
            elif (result := self._act(task, text)) is None:
                return re.search(self.speech.answer + "|", text, re.S)[1]
            else:
                failures = failures + 1 if result.startswith("Error") or reason != "stop" else 0
            messages += [{"role": "assistant", "content": text or "…"}, {"role": "user", "content": result}]
        raise RuntimeError("Every reply was cut off at the output limit.")

    def _act(self, task, text):
        try:
            calls = list(self.speech.parse(text, self.lenient))[: self.most_calls]
        except (ValueError, SyntaxError, KeyError) as error:
            return f"Error: invalid syntax ({type(error).__name__})."
        return "\n".join(task.tools[0](*call) if call else "Exit status 0." for call in calls) or None

    def _whole_reply(self, task, messages):
        text, reason = self._ask(task, messages)
        for _ in range(8):
            if reason != "length" or not self.joins or not text:
                return text, reason
            asked = [{"role": "user", "content": GO_ON}] if self.joins == "message" else []
            text = text if asked else text.rstrip()
            rest, reason = self._ask(task, [*messages, {"role": "assistant", "content": text}, *asked])
            text += self.seam + rest
        raise RuntimeError("The reply was still cut off at the output limit.")

    def _ask(self, task, messages):
        request = {"model": "gpt-4o", "messages": messages, "max_tokens": 512, "stop": self.speech.stop}
        create = client(task.base_url).chat.completions.create
        if self.stream:
            choices = [chunk.choices[0] for chunk in create(**request, stream=True) if chunk.choices]
            text = "".join(choice.delta.content or "" for choice in choices)
            return text, choices[-1].finish_reason if choices else None
        reply = create(**request)
        reason = "length" if reply.usage.completion_tokens == 512 else reply.choices[0].finish_reason
        return reply.choices[0].message.content or "", reason
