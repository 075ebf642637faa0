"""smolagents' CodeAgent, whose calls are Python: cutproof check examples/agents/smolagents_code_agent.py:run"""

from smolagents import CodeAgent, OpenAIServerModel, tool

model = OpenAIServerModel("gpt-4o", max_tokens=1024)


def run(task):
    return CodeAgent(tools=[tool(function) for function in task.tools], model=model, verbosity_level=0).run(task.prompt)
