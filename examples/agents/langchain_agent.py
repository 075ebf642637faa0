"""A LangChain agent at its defaults: cutproof check examples/agents/langchain_agent.py:run"""

import os

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model

# Or anthropic:claude-sonnet-4-5, google_genai:gemini-2.5-flash, bedrock_converse:amazon.nova-pro-v1:0, ollama:qwen3.
MODEL = os.environ.get("AGENT_MODEL", "openai:gpt-4o")
model = init_chat_model(MODEL, **{"num_predict" if MODEL.startswith("ollama") else "max_tokens": 1024})


def run(task):
    state = create_agent(model, task.tools).invoke({"messages": [("user", task.prompt)]})
    return state["messages"][-1].text


def run_streamed(task):
    steps = create_agent(model, task.tools).stream(
        {"messages": [("user", task.prompt)]}, stream_mode=["messages", "values"]
    )
    states = [value for mode, value in steps if mode == "values"]
    return states[-1]["messages"][-1].text
