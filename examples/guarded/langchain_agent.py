"""LangChain in a guarded process: cutproof check examples/guarded/langchain_agent.py:run"""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

import cutproof.guard

cutproof.guard.install()

model = ChatOpenAI(model="gpt-4o", max_tokens=1024)


def run(task):
    state = create_agent(model, task.tools).invoke({"messages": [("user", task.prompt)]})
    return state["messages"][-1].text
