"""pydantic-ai's OpenAIChatModel: cutproof certify examples/adapters/pydantic_ai_adapter.py:complete"""

from openai import AsyncOpenAI
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import ModelRequest, TextPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.tools import ToolDefinition

from cutproof import Observed, ObservedCall

model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(openai_client=AsyncOpenAI(max_retries=0)))


async def complete(call):
    functions = [tool["function"] for tool in call.tools]
    tools = [
        ToolDefinition(name=f["name"], description=f["description"], parameters_json_schema=f["parameters"])
        for f in functions
    ]
    settings = {
        "max_tokens": call.max_tokens,
        "temperature": call.temperature,
        "openai_reasoning_effort": call.reasoning_effort,
    }
    request = {
        "messages": [ModelRequest.user_text_prompt(call.prompt)],
        "model_settings": {name: value for name, value in settings.items() if value is not None},
        "model_request_parameters": ModelRequestParameters(function_tools=tools),
    }
    if call.stream:
        async with model_request_stream(model, **request) as stream:
            async for _ in stream:
                pass
        response = stream.get()
    else:
        response = await model_request(model, **request)
    text = "".join(part.content for part in response.parts if isinstance(part, TextPart))
    calls = [ObservedCall(part.tool_name, part.args) for part in response.tool_calls]
    return Observed(response.finish_reason, text, calls, response.usage.output_tokens)
