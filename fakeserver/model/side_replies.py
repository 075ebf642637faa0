"""A bland reply to a request that plays no scenario: a title, a summary, a ping."""

from cutproof.fakeserver.agent import AttachedAgent
from cutproof.fakeserver.tools import roles, schemas
from cutproof.fakeserver.tools.output_tools import output_tools
from cutproof.fakeserver.values import Reply, Request, SentCall, Tool
from cutproof.scenarios.format import compact_json

SIDE_ANSWER = "OK"


def side_reply(request: Request, reply_id: str, agent: AttachedAgent | None) -> Reply:
    if forced := _tool_to_answer_with(request, agent):
        arguments = compact_json(schemas.example(forced.schema, forced.schema) if forced.schema else {})
        return Reply(
            reply_id, calls=(SentCall(reply_id, forced.name, arguments),), reported="tool_calls", output_tokens=1
        )
    schema = request.answer_schema
    text = SIDE_ANSWER if schema is None else compact_json(schemas.example(schema, schema) if schema else {})
    return Reply(reply_id, text=text, output_tokens=1)


def _tool_to_answer_with(request: Request, agent: AttachedAgent | None) -> Tool | None:
    """A forced tool is how many clients ask for structured output."""
    forced = roles.by_name(request.tools, request.tool_choice)
    if request.tool_choice == "required":
        forced = roles.find_finish(request.tools) or (request.tools[0] if len(request.tools) == 1 else None)
    # An attached agent would run it, and only a tool that ends the run or carries an answer may run without consent.
    if agent and forced and not (roles.find_finish([forced]) or forced in output_tools(request, agent)):
        return None
    could_write = forced and not agent and roles.find_writer([forced])
    return forced if forced and not forced.freeform and not could_write else None
