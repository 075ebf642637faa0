"""The tools that may be called unasked, because no code of the user's stands behind them.

Each is known by its exact name and its exact wording. A near match is no match.
"""

import re
from typing import Literal

from cutproof.fakeserver.scripted.tools import schemas
from cutproof.fakeserver.scripted.tools.roles import same_tool
from cutproof.fakeserver.values import Tool

Purpose = Literal["answer", "finish", "handoff"]

STOCK = {
    "write_file": ({"path", "content", "mode"}, "Write text to a file."),
    "run_shell": ({"command"}, "Run a shell command."),
    "ring_bell": (set(), "Ring the bell once."),
    "record_order": ({"quantity", "items"}, "Record an order."),
}
"""The parameters of each stock tool, and the sentence that describes it."""

# The tools that end a run of smolagents, of DSPy, and of DSPy's earlier releases.
_FINISHES = {
    "final_answer": "Provides a final answer to the given problem.",
    "submit": "Submit the final outputs for the task.",
    "finish": "Marks the task as complete.",
}

# Each pattern must match the whole of "NAME: DESCRIPTION". A group is a name that the framework fills in.
_FRAMEWORK_TOOLS: dict[str, Purpose] = {
    # Pydantic AI, with one output type and with several.
    r"final_result: The final response which ends this conversation": "answer",
    r"final_result_(\w+): \1: The final response which ends this conversation": "answer",
    # Instructor.
    r"(\w+): Correctly extracted `\1` with all the required parameters with correct types": "answer",
    # Strands.
    r"\w+: IMPORTANT: This StructuredOutputTool should only be invoked as the last and final tool before returning "
    r"the completed result to the caller\. <description>.*</description>": "answer",
    # The AI SDK and LiteLLM, where a provider has no response schema.
    r"json: Respond with a JSON object\.": "answer",
    r"json_tool_call: ": "answer",
    # The OpenAI Agents SDK, which adds what the other agent is for, and AutoGen.
    r"transfer_to_\w+: Handoff to the [^.]+ agent to handle the request\.( .*)?": "handoff",
    r"transfer_to_(\w+): Handoff to \1\.": "handoff",
}


def purpose_of(tool: Tool) -> Purpose | None:
    """What a framework's own tool is for. None for any other tool."""
    if _FINISHES.get(tool.name) == tool.description:
        return "finish"
    wording = f"{tool.name}: {tool.description.strip()}"
    for pattern, purpose in _FRAMEWORK_TOOLS.items():
        if re.fullmatch(pattern, wording, re.DOTALL):
            # A handoff has parameters only to pass them to a function of the user's.
            return None if purpose == "handoff" and schemas.parameters(tool.schema) else purpose
    return None


def description_in(prompt: str, tool: Tool) -> str:
    """The description of a tool that a prompt shows, whose end cannot be told: its known sentence, if that is there."""
    sentence = STOCK[tool.name][1] if tool.name in STOCK else _FINISHES.get(tool.name, "")
    if sentence and sentence in prompt:
        return sentence
    # Prompts are written by hand, and may put the stock writer in other words. A shell is not taken on trust.
    return prompt if tool.name in STOCK and tool.name != "write_file" else tool.description


def is_like_stock(tool: Tool) -> bool:
    """Whether the tool has the name and the parameters of a stock tool, and is described as nothing else."""
    for name, (parameters, sentence) in STOCK.items():
        if same_tool(tool.name, name) and schemas.parameters(tool.schema).keys() <= parameters:
            _, found, rest = tool.description.partition(sentence)
            # Frameworks send the docstring's first sentence, or all of it, perhaps between tags.
            is_the_docstring = bool(found) and (not rest.strip() or rest.lstrip().startswith(("Args:", "</")))
            return is_the_docstring or tool.description in ("", name)
    return False
