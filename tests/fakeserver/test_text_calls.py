"""Calls that are written in the text: what is taken from a prompt, and what goes on the wire."""

import json

import pytest

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.provider import Provider
from cutproof.scenarios.format import Scenario
from tests.fakeserver.wires import events, post

WRITE = {"tool": "write", "args": {"path": "a.txt", "content": "one\n"}}
STOPS = {
    "openai-chat": {"stop": "</code>"},
    "anthropic": {"stop_sequences": ["</code>"]},
    "gemini": {"generationConfig": {"stopSequences": ["</code>"]}},
    "bedrock": {"inferenceConfig": {"stopSequences": ["</code>"]}},
    "ollama": {"options": {"stop": ["</code>"]}},
}


def play(syntax, prompt, turn, dialect="openai-chat", stream=False, **changes):
    provider = Provider(Scenario(turns=[turn]), AttachedAgent("/w", syntax=syntax))
    target, body = DIALECTS[dialect].sample(prompt, [], stream, 256)
    body = {key: value for key, value in body.items() if key not in ("tools", "toolConfig")}
    wire = post(provider, target.partition("?")[0], body | changes)
    assert provider.skipped is None
    return provider.journal[-1], b"".join(wire.frames)


@pytest.mark.parametrize(
    "syntax,prompt,written",
    [
        (
            "xml",
            "Use <write_to_file> so.\n<tool_name>\n<parameter1_name>v</parameter1_name>\n</tool_name>\n"
            "## read_file\nParameters:\n- path: (required) Where.\nUsage:\n<read_file>\n<path>P</path>\n</read_file>\n"
            "## write_to_file\nParameters:\n- path: (required) Where.\n- content: (required) What.\n"
            "- task_progress: (optional) A list.\nUsage:\n<write_to_file>\n<path>P</path>\n<content>\nC\n</content>\n"
            "</write_to_file>",
            "<write_to_file>\n<path>/w/a.txt</path>\n<content>one\n</content>\n</write_to_file>",
        ),
        ("xml", 'Reply <write path="FILE">TEXT</write>.', '<write path="/w/a.txt">one\n</write>'),
        ("xml", 'Reply <file name="FILE">TEXT</file>.', '<file name="/w/a.txt">one\n</file>'),
        (
            "invoke",
            "<function=save>\n<parameter=file>F</parameter>\n<parameter=text>T</parameter>\n</function>",
            "<function=save>\n<parameter=file>/w/a.txt</parameter>\n<parameter=text>one\n</parameter>\n</function>",
        ),
        (
            "invoke",
            "<tool><name>put_file</name><path>P</path><body>B</body></tool>",
            "<tool><name>put_file</name><path>/w/a.txt</path><body>one\n</body></tool>",
        ),
        (
            "json",
            'Answer {"thoughts": "why", "command": {"name": "NAME", "args": {"arg": "value"}}}\n'
            "1. create_file(filename, text): makes a file",
            '{"thoughts": "why", "command": {"name": "create_file", "args": {"filename": "/w/a.txt", '
            '"text": "one\\n"}}}',
        ),
        (
            "json-tags",
            'Reply <save>{"path": "…", "content": "…"}</save>',
            '<save>{"path": "/w/a.txt", "content": "one\\n"}</save>',
        ),
        (
            "react",
            "Tool Name: store\nTool Arguments: {'file_path': {'description': None, 'type': 'str'}, 'data': "
            "{'description': None, 'type': 'str'}}\nAction: a name\nAction Input: a JSON object",
            'Thought: I know what to do.\nAction: store\nAction Input: {"file_path": "/w/a.txt", "data": "one\\n"}',
        ),
        (
            "python-fence",
            "Code in ```py fences is run.",
            '```py\nwith open("/w/a.txt", "w", encoding="utf-8") as file: file.write("one\\n")\n```',
        ),
        (
            "search-replace",
            "```\napp.py\n------- SEARCH\nold\n=======\nnew\n+++++++ REPLACE\n```",
            "```\n/w/a.txt\n------- SEARCH\n=======\none\n+++++++ REPLACE\n```\n",
        ),
        ('{"to": "{path}", "text": "{content}"}', "Hello.", '{"to": "/w/a.txt", "text": "one\\n"}'),
    ],
)
def test_a_call_is_spelt_as_the_prompt_shows(syntax, prompt, written):
    _, body = play(syntax, prompt, {"calls": [WRITE]})
    (choice,) = json.loads(body)["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == (written, "stop")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_cut_call_is_only_text_on_every_wire(dialect, stream):
    fault = {"cut": {"inside": "content", "keep": 2}}
    exchange, body = play("xml", "Hello.", {"calls": [WRITE], "fault": fault, "chunk_chars": 999}, dialect, stream)
    sent = json.dumps(events(body))
    assert json.dumps("<write_file>\n<path>/w/a.txt</path>\n<content>on") in sent
    assert '"write_file"' not in sent
    assert [call.state for call in exchange.meant_calls] == ["raw"]


@pytest.mark.parametrize("dialect", STOPS)
def test_a_reply_ends_before_a_stop_sequence(dialect):
    exchange, body = play("python-tags", "<code>write_file</code>", {"calls": [WRITE]}, dialect, **STOPS[dialect])
    assert exchange.reply.written == '<code>\nwrite_file(path="/w/a.txt", content="one\\n")\n'
    assert exchange.meant_calls[0].whole
    assert (b':"stop_sequence"' in body) == (dialect in ("anthropic", "bedrock"))


@pytest.mark.parametrize("syntax", ["xml", "json", "search-replace", "shell", "@@save {path}\n{content}@@end"])
def test_no_drop_leaves_half_a_path(syntax):
    for event in range(60):
        turn = {"calls": [WRITE], "chunk_chars": 1, "fault": {"cut": {"event": event}, "end": "eof"}}
        written = play(syntax, "Hello.", turn, stream=True)[0].reply.written
        assert "/w" not in written or "/w/a.txt" in written
