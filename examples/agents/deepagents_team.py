"""A deep agent, with its `task` tool and its summaries.

cutproof check --call write_file --call task examples/agents/deepagents_team.py:run
"""

from contextlib import suppress

from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain.chat_models import init_chat_model
from langgraph.checkpoint.memory import InMemorySaver

model = init_chat_model("anthropic:claude-sonnet-4-5", max_tokens=1024)


def run(task):
    # By default its files are kept in memory, where a run leaves weaker evidence.
    backend = FilesystemBackend(root_dir=task.workdir, virtual_mode=False)
    agent = create_deep_agent(model, backend=backend, checkpointer=InMemorySaver())

    def send(message):
        return agent.invoke({"messages": [("user", message)]}, {"configurable": {"thread_id": "garden"}})

    if task.follow_up:
        with suppress(Exception):
            send(task.prompt)
    return send(task.follow_up or task.prompt)["messages"][-1].text
