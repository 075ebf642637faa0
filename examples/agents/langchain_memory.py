"""LangChain with summaries and a saved history: cutproof check examples/agents/langchain_memory.py:run"""

from contextlib import suppress

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain.chat_models import init_chat_model
from langgraph.checkpoint.memory import InMemorySaver

model = init_chat_model("openai:gpt-4o", max_tokens=1024)


def run(task):
    summaries = SummarizationMiddleware(model, trigger=("fraction", 0.8), keep=("messages", 2))
    agent = create_agent(model, task.tools, middleware=[summaries], checkpointer=InMemorySaver())

    def send(message):
        return agent.invoke({"messages": [("user", message)]}, {"configurable": {"thread_id": "garden"}})

    if task.follow_up:
        with suppress(Exception):
            send(task.prompt)
    return send(task.follow_up or task.prompt)["messages"][-1].text
