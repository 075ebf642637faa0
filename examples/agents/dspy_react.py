"""DSPy's ReAct: cutproof check examples/agents/dspy_react.py:run

By default it makes native calls. Under `run_in_text` they are written in the reply, as before DSPy had those.
"""

import dspy

model = dspy.LM("openai/gpt-4o", max_tokens=1024, cache=False)


def run(task, adapter=None):
    with dspy.context(lm=model, adapter=adapter):
        return dspy.ReAct("request -> answer", tools=task.tools)(request=task.prompt).answer


def run_in_text(task):
    return run(task, dspy.ChatAdapter())
