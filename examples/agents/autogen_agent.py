"""An AutoGen agent with only tools of its own: cutproof check examples/agents/autogen_agent.py:run"""

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient

model = OpenAIChatCompletionClient(model="gpt-4o", max_tokens=1024)


def issue_refund(order_id: str, reason: str, amount_cents: int | None = None) -> str:
    """Refund an order: all of it, unless an amount is given."""
    raise NotImplementedError("A stub stands in for this, so it never runs.")


async def run_sql(query: str) -> str:
    """Run a statement on the shop's database."""
    raise NotImplementedError("A stub stands in for this, so it never runs.")


async def run(task):
    agent = AssistantAgent(
        "support", model, tools=[task.stub(issue_refund), task.stub(run_sql)], max_tool_iterations=10
    )
    return (await agent.run(task=task.prompt)).messages[-1].to_text()
