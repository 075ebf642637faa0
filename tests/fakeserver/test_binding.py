import json

import pytest

from cutproof.fakeserver.scripted.agent import AttachedAgent, ToolChoice
from cutproof.fakeserver.scripted.kinds.writer import WriterBinding
from cutproof.fakeserver.scripted.tools import roles
from cutproof.fakeserver.scripted.tools.calls.bound_call import CallKey
from cutproof.fakeserver.values import CannotCarry, Tool
from cutproof.scenarios.format import Call

TEXT = {"type": "string"}
WRITE = Call(tool="write", args={"path": "a.txt", "content": "hi\n"})
APPEND = Call(tool="write", args={"path": "a.txt", "content": "hi\n", "mode": "append"})


def tool(name, /, required=None, **parameters):
    return Tool(name, {"type": "object", "properties": parameters, "required": required or list(parameters)})


def bind(offered, call=WRITE, **agent):
    meant = WriterBinding(offered, AttachedAgent("/w", **{"may_call": ("*",)} | agent)).bind(call, CallKey(1, 1)).meant
    return meant.tool, meant.arguments


@pytest.mark.parametrize("path", ["path", "file_path", "filePath", "filename", "target_file"])
@pytest.mark.parametrize("content", ["content", "contents", "text", "file_text"])
def test_parameter_names_vary_and_the_path_comes_first(path, content):
    _, arguments = bind([tool("save", **{content: TEXT, path: TEXT})])
    assert list(json.loads(arguments).items()) == [(path, "/w/a.txt"), (content, "hi\n")]


def test_a_writer_is_preferred_to_an_editor_and_a_shell():
    tools = [
        tool("bash", command=TEXT),
        tool("edit", path=TEXT, old_text=TEXT, text=TEXT),
        tool("mcp__cutproof__write_file", path=TEXT, content=TEXT),
    ]
    assert bind(tools)[0] == "mcp__cutproof__write_file"
    assert bind(tools[:2]) == ("bash", json.dumps({"command": "cat > /w/a.txt <<'EOF'\nhi\nEOF"}, separators=",:"))


def test_a_command_may_be_a_list():
    _, arguments = bind([tool("shell", command={"type": "array", "items": TEXT})])
    assert json.loads(arguments)["command"][:2] == ["bash", "-c"]


def test_a_freeform_patch_tool():
    patch = "*** Begin Patch\n*** Add File: /w/a.txt\n+hi\n*** End Patch\n"
    assert bind([Tool("apply_patch", {}, freeform=True)]) == ("apply_patch", patch)


def test_a_strict_schema_gets_every_field_without_appending():
    strict = tool("write", path=TEXT, content=TEXT, mode={"type": "string", "enum": ["append", "overwrite"]})
    assert json.loads(bind([strict])[1])["mode"] == "overwrite"


@pytest.mark.parametrize(
    "switch,last", [({"append": {"type": "boolean"}}, ("append", True)), ({"mode": TEXT}, ("mode", "append"))]
)
def test_the_append_switch_comes_last(switch, last):
    _, arguments = bind([tool("write", ["path", "content"], path=TEXT, content=TEXT, **switch)], APPEND)
    assert list(json.loads(arguments).items())[-1] == last


@pytest.mark.parametrize("extra", [{}, {"mode": {"type": "string", "enum": ["text", "binary"]}}])
def test_a_tool_that_cannot_append_is_not_asked_to(extra):
    with pytest.raises(CannotCarry, match="cannot append"):
        bind([tool("write", path=TEXT, content=TEXT, **extra)], APPEND)


def test_an_unknown_tool_is_never_called_unless_it_is_named():
    tools = [tool("stash", where=TEXT, what=TEXT), tool("drop_database")]
    for call in (WRITE, Call(tool="no-args")):
        with pytest.raises(CannotCarry):
            bind(tools, call)
    choice = {"write": ToolChoice(name="stash", path="where", content="what")}
    assert bind(tools, tools=choice) == ("stash", '{"where":"/w/a.txt","what":"hi\\n"}')


def test_a_tool_that_takes_javascript():
    code = Tool("exec", {}, "declare const tools: { apply_patch(input: string): Promise<unknown>; };", freeform=True)
    _, script = bind([code], Call(tool="write", args={"path": "a.txt", "content": "`${x}`\n"}))
    assert script.startswith("await tools.apply_patch(`*** Begin") and "+\\`\\${x}\\`\n" in script


def test_a_name_is_not_matched_by_its_latin_letters_alone():
    with pytest.raises(CannotCarry):
        bind([tool("notes", удалить_path=TEXT, прежний_content=TEXT)])


@pytest.mark.parametrize(
    "name,harmless", [("get_time", True), ("listJobs", True), ("update_all", False), ("reset_budget", False)]
)
def test_a_client_that_gave_no_consent_is_sent_only_a_call_that_sounds_harmless(name, harmless):
    assert roles.only_reads(tool(name)) == harmless
