"""The Anthropic SDK's tool runner at its defaults: cutproof check examples/agents/anthropic_runner.py:run"""

from anthropic import Anthropic, beta_tool

client = Anthropic()


def run(task, stream=False):
    runner = client.beta.messages.tool_runner(
        model="claude-sonnet-4-5",
        max_tokens=1024,
        tools=[beta_tool(tool) for tool in task.tools],
        messages=[{"role": "user", "content": task.prompt}],
        stream=stream,
    )
    return "".join(block.text for block in runner.until_done().content if block.type == "text")


def run_streamed(task):
    return run(task, stream=True)
