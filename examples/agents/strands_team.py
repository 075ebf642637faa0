"""A Strands supervisor whose writer compacts on overflow.

cutproof check --call writer examples/agents/strands_team.py:run
"""

from strands import Agent, tool
from strands.agent.conversation_manager import SummarizingConversationManager
from strands.models.anthropic import AnthropicModel


def agent(name, tools, **settings):
    model = AnthropicModel(model_id="claude-sonnet-4-5", max_tokens=1024)
    return Agent(name=name, model=model, tools=tools, callback_handler=None, **settings)


def run(task):
    tools = [tool(function) for function in task.tools]
    writer = agent("writer", tools, conversation_manager=SummarizingConversationManager())
    return str(agent("lead", [writer])(task.prompt))
