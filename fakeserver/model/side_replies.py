"""A bland reply to a request that plays no scenario: a title, a summary, a ping."""

from cutproof.fakeserver.tools import roles, schemas
from cutproof.fakeserver.values import Reply, Request, SentCall
from cutproof.scenarios.format import compact_json

SIDE_ANSWER = "OK"


def side_reply(request: Request, reply_id: str) -> Reply:
    forced = roles.by_name(request.tools, request.tool_choice)
    if request.tool_choice == "required":
        forced = roles.find_finish(request.tools) or (request.tools[0] if len(request.tools) == 1 else None)
    # A forced tool is how many clients ask for structured output. One that could write a file is never called.
    if forced and not forced.freeform and not roles.find_writer([forced]):
        arguments = compact_json(schemas.example(forced.schema, forced.schema) if forced.schema else {})
        return Reply(
            reply_id, calls=(SentCall(reply_id, forced.name, arguments),), reported="tool_calls", output_tokens=1
        )
    schema = request.answer_schema
    text = SIDE_ANSWER if schema is None else compact_json(schemas.example(schema, schema) if schema else {})
    return Reply(reply_id, text=text, output_tokens=1)
