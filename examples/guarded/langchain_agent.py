"""LangChain behind the guard's transport: cutproof check examples/guarded/langchain_agent.py:run"""

import httpx2
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from cutproof.guard import GuardTransport

guarded = httpx2.Client(transport=GuardTransport())
model = ChatOpenAI(model="gpt-4o", max_tokens=1024, http_client=guarded)


def run(task):
    state = create_agent(model, task.tools).invoke({"messages": [("user", task.prompt)]})
    return state["messages"][-1].text
