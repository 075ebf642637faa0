"""A LangChain chain on Anthropic's API, with no tools: it extracts facts as JSON, drafts a digest and translates it.

    cutproof check --recording examples/recorded/minutes.har examples/recorded/digest.py:run

The recorded replies were written by a model, and served by a stand-in for the provider.
"""

from langchain_anthropic import ChatAnthropic
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.prompts import ChatPromptTemplate


def step(instructions):
    prompt = ChatPromptTemplate([("system", instructions), ("user", "{text}")])
    return prompt | ChatAnthropic(model="claude-sonnet-4-5", max_tokens=1024)


def run(task):
    chain = (
        step('Extract the facts from these minutes, as JSON with "decisions" and "budget_euros".')
        | JsonOutputParser()
        | (lambda facts: {"text": str(facts)})
        | step("Write a short digest for the members, using only what is given.")
        | StrOutputParser()
        | step("Translate into German.")
        | StrOutputParser()
    )
    return chain.invoke(task.prompt)
