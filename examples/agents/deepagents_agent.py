"""A deep agent as it comes, with virtual files.

cutproof check --call write_file --call task examples/agents/deepagents_agent.py:run
"""

from deepagents import create_deep_agent

agent = create_deep_agent("anthropic:claude-sonnet-4-5")


def run(task):
    return agent.invoke({"messages": [("user", task.prompt)]})["messages"][-1].text
