import json

from pydantic import TypeAdapter

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.journal import Exchange
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.preview import first_request, tools_for
from cutproof.fakeserver.scripted.provider import Provider
from cutproof.fakeserver.values import HttpRequest
from cutproof.scenarios.loader import find_scenario

SCENARIO = find_scenario("limit/forever")


def ask(provider, prompt, tools=True):
    path, body = DIALECTS["openai-chat"].sample(prompt, tools_for(SCENARIO) if tools else [], False, 1024)
    provider.handle(HttpRequest("POST", path, "", {}, json.dumps(body).encode()))


def test_each_request_has_its_number_and_its_conversation():
    provider = Provider(SCENARIO)
    ask(provider, "First task.")
    ask(provider, "Give it a title.", tools=False)
    provider.handle(HttpRequest("GET", "/v1/models", "", {}, b""))
    ask(provider, "Second task.")
    ask(provider, "First task.")
    assert [(e.number, e.conversation) for e in provider.journal] == [(0, 0), (1, None), (2, None), (3, 1), (4, 0)]


def test_an_attached_agent_stays_in_its_conversation_when_it_rewrites_its_prompt():
    provider = Provider(SCENARIO, AttachedAgent("/w", may_call=("*",)))
    ask(provider, "First task.")
    ask(provider, "The same, in other words.")
    assert [exchange.conversation for exchange in provider.journal] == [0, 0]


def test_a_journal_survives_json():
    provider = Provider(SCENARIO, AttachedAgent("/w", may_call=("*",)))
    for dialect in ("openai-chat", "anthropic"):
        provider.handle(first_request(SCENARIO, dialect, True))
    journal = list(provider.journal)
    assert all(exchange.faulted for exchange in journal)
    as_json = TypeAdapter(list[Exchange])
    assert as_json.validate_json(as_json.dump_json(journal)) == journal


def test_a_skip_calls_the_client_by_its_noun():
    provider = Provider(SCENARIO.model_copy(update={"needs": ["stream"]}), AttachedAgent("/w", noun="adapter"))
    ask(provider, "A task.")
    assert provider.skipped == "the adapter does not stream"
