"""A crewAI agent at its defaults: cutproof check examples/agents/crewai_agent.py:run"""

import os

# Read when crewai is imported. Without them it sends telemetry, and asks on the terminal about tracing.
os.environ.setdefault("CREWAI_DISABLE_TELEMETRY", "true")
os.environ.setdefault("CREWAI_TRACING_ENABLED", "false")

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool


def run(task):
    llm = LLM(model=os.environ.get("AGENT_MODEL", "openai/gpt-4o"), max_tokens=1024)
    tools = [tool(function) for function in task.tools]
    agent = Agent(role="Assistant", goal="Finish the task.", backstory="You work with files.", llm=llm, tools=tools)
    job = Task(description=task.prompt, expected_output="A short report of what you did.", agent=agent)
    return Crew(agents=[agent], tasks=[job]).kickoff().raw
