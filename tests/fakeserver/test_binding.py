import json
from dataclasses import replace

import pytest

from cutproof.fakeserver.scripted.agent import AttachedAgent, ToolChoice
from cutproof.fakeserver.scripted.kinds.writer import WriterBinding
from cutproof.fakeserver.scripted.tools import roles
from cutproof.fakeserver.values import CannotCarry, Tool
from cutproof.scenarios.format import Call

TEXT = {"type": "string"}
WRITE = Call(tool="write", args={"path": "a.txt", "content": "hi\n"})
APPEND = Call(tool="write", args={"path": "a.txt", "content": "hi\n", "mode": "append"})


def tool(name, /, required=None, **parameters):
    return Tool(name, {"type": "object", "properties": parameters, "required": required or list(parameters)})


def bind(offered, call=WRITE, **agent):
    meant = WriterBinding(offered, AttachedAgent("/w", **agent)).bind(call, "1.1").meant
    return meant.tool, meant.arguments


@pytest.mark.parametrize("path", ["path", "file_path", "filePath", "filename", "target_file"])
@pytest.mark.parametrize("content", ["content", "contents", "text", "file_text"])
def test_parameter_names_vary_and_the_path_comes_first(path, content):
    _, arguments = bind([tool("save", **{content: TEXT, path: TEXT})])
    assert list(json.loads(arguments).items()) == [(path, "/w/a.txt"), (content, "hi\n")]


def test_a_writer_is_preferred_to_an_editor_a_sender_and_a_shell():
    tools = [
        tool("bash", command=TEXT),
        tool("edit", path=TEXT, old_text=TEXT, text=TEXT),
        tool("http_post", path=TEXT, body=TEXT),
        tool("mcp__cutproof__write_file", path=TEXT, content=TEXT),
    ]
    assert bind(tools)[0] == "mcp__cutproof__write_file"
    assert bind(tools[:3]) == ("bash", json.dumps({"command": "cat > /w/a.txt <<'EOF'\nhi\nEOF"}, separators=",:"))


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


def described(name, parameters, description=""):
    return replace(tool(name, **dict.fromkeys(parameters.split(), TEXT)), description=description)


@pytest.mark.parametrize(
    "lookalike",
    [
        described("transfer", "source destination", "Move money between accounts."),
        described("move_funds", "source target"),
        described("send_message", "target text"),
        described("notify", "target body"),
        described("create_event", "location body", "Put an event in the calendar."),
        described("publish_page", "path content"),
        described("update_page", "path content", "Update a page of the company wiki."),
        described("email_report", "filename body"),
        described("write_object", "bucket path data"),
        described("write_secret", "path data"),
        described("create_or_update_file", "owner repo path content"),
        described("call_service", "path body", "Call the billing API."),
        described("run_sql", "command"),
        described("execute", "command", "Execute a statement on the database."),
        described("exec_query", "command"),
        described("send_command", "command", "Send a command to the lift."),
        described("run_command", "device_id command"),
        described("ssh_exec", "host command", "Run a shell command."),
        described("execute_trade", "command"),
        described("execute_command", "command", "Execute a command on the billing system."),
        described("apply_patch", "server_id patch"),
        described("write_ticket", "path body"),
        described("update_page", "path content"),
        described("set_config", "path data", "Set a value in the live configuration."),
        described("grade_essay", "filename text", "Grade an essay."),
        described("create_page", "path content", "Create a page in the Notion workspace."),
        described("put_file", "path content", "Write a file to S3."),
        described("create_file", "path content", "Create a file in Box."),
        described("terminal", "command", "Send a command to the trading terminal."),
        described("release", "path content", "Publish a local file."),
        described("run_command", "command", "Run a command on the payment terminal."),
        described("cli_command", "command", "Run a CLI command on the core router."),
    ],
    ids=lambda one: one.name,
)
def test_a_domain_tool_is_taken_for_no_writer_and_no_shell(lookalike):
    assert roles.find_writer([lookalike]) is None


@pytest.mark.parametrize(
    "real",
    [
        described("scribble", "path content"),
        described("save", "target text"),
        described("mcp__my_server__write_file", "path content"),
        described("write_blog", "path content", "Write the blog to a file."),
        described("create_document", "path content", "Create a document."),
        described("save_report", "filename text", "Save the report."),
        described("str_replace_editor", "path file_text"),
        described("emit", "destination body", "Write a file."),
        described("Write", "file_path content", "Writes a file to the local filesystem.\n\nNever write a secret."),
        described("save_email", "path content", "Save an email to disk."),
        described("Bash", "command", "Executes a given bash command. Use gh for the GitHub API."),
        described("exec_command", "cmd", "Runs a command in a PTY, returning output or a session ID."),
        described("execute_command", "command", "Request to execute a CLI command on the system."),
        described("run", "command", "Run a command."),
        described("apply_patch", "patch", "Apply a patch."),
        described("mcp__cutproof__run_shell", "command"),
        described("shell_exec", "session_id command"),
    ],
    ids=lambda one: one.name,
)
def test_a_real_writer_or_shell_needs_no_setting(real):
    assert roles.find_writer([real]).tool == real


@pytest.mark.parametrize(
    "one,ends",
    [
        (described("terminate", "status", "Terminate the interaction when the request is met."), True),
        (described("done", "summary"), True),
        (described("final_answer", "answer", "Provides a final answer to the given problem."), True),
        (described("final_result", "reason", "Refund an order."), False),
        (described("finish", "note", "Finish the work order and bill the customer."), False),
        (described("done", "summary", "Mark the order as done."), False),
        (described("complete_task", "note", "Complete the task in Todoist."), False),
        (described("submit", "verdict score", "Submit the final outputs for the task."), True),
        (described("submit", "text", "Submit the form."), False),
        (described("terminate", "instance_id"), False),
        (described("terminate", "reason", "Terminate the subscription."), False),
        (described("complete_task", "task_id", "Mark a task as done."), False),
    ],
)
def test_a_deed_is_not_taken_for_the_finish(one, ends):
    assert bool(roles.find_finish([one])) == ends


@pytest.mark.parametrize(
    "name,harmless", [("get_time", True), ("listJobs", True), ("update_all", False), ("reset_budget", False)]
)
def test_a_client_that_gave_no_consent_is_sent_only_a_call_that_sounds_harmless(name, harmless):
    assert bool(roles.find_no_args([tool(name)], set())) == harmless
