"""Promise 3: in a joined stream, a continuation's citations still point at their words."""

import openai
import pytest
from google import genai

from cutproof.guard.dialects import DIALECTS
from tests.guard.support import Script, rendered, sample

BEFORE = "Les rivières naissent de la pluie 🌧 sur les hauteurs. "
CITED = "They meet the sea"
REST = f"Then they gather. {CITED} at last."
CUT = {"cut": {"in": "text", "keep": len(BEFORE)}}


@pytest.fixture(params=[REST, BEFORE + REST], ids=["goes-on", "repeats"])
def continuation(request):
    return request.param


def upstream_of(dialect, continuation, cite):
    framing = DIALECTS[dialect].framing()
    events = list(filter(None, map(framing.decode, framing.split(rendered(dialect, True, text=continuation)))))
    cite(events)
    return Script(rendered(dialect, True, text=BEFORE + REST, fault=CUT), b"".join(map(framing.encode, events)))


def span(text):
    return {"start_index": text.index(CITED), "end_index": text.index(CITED) + len(CITED), "url": "u", "title": "t"}


def openai_client(upstream):
    return openai.OpenAI(base_url="http://127.0.0.1/v1", api_key="dummy", http_client=upstream.client())


def test_chat(continuation):
    def cite(events):
        [*_, last] = (choice for event in events for choice in event.get("choices", ()))
        last["delta"]["annotations"] = [{"type": "url_citation", "url_citation": span(continuation)}]

    client = openai_client(upstream_of("openai-chat", continuation, cite))
    chunks = client.chat.completions.create(**sample("openai-chat")[1])
    deltas = [choice.delta for chunk in chunks for choice in chunk.choices]
    assert "".join(delta.content or "" for delta in deltas) == BEFORE + REST
    assert deltas[-1].annotations[0]["url_citation"] == span(BEFORE + REST)


def test_responses(continuation):
    def cite(events):
        note = {"type": "url_citation", **span(continuation)}
        text_done, part_done, item_done, completed = events[-4:]
        for part in (
            part_done["part"],
            item_done["item"]["content"][0],
            completed["response"]["output"][0]["content"][0],
        ):
            part["annotations"] = [note]
        events.insert(-4, {**text_done, "type": "response.output_text.annotation.added", "annotation": note})

    client = openai_client(upstream_of("openai-responses", continuation, cite))
    *_, added, _, part_done, item_done, completed = client.responses.create(**sample("openai-responses")[1])
    parts = (part_done.part, item_done.item.content[0], completed.response.output[0].content[0])
    wanted = {"type": "url_citation", **span(BEFORE + REST)}
    assert [(part.text, part.annotations[0].to_dict()) for part in parts] == [(BEFORE + REST, wanted)] * 3
    assert added.to_dict()["annotation"] == wanted


@pytest.mark.parametrize("cited", [CITED, "Then they"])
def test_gemini_counts_bytes(continuation, cited):
    def cite(events):
        start = continuation.encode().index(cited.encode())
        segment = {"endIndex": start + len(cited)} | ({"startIndex": start} if start else {})
        events[-1]["candidates"][0]["groundingMetadata"] = {"groundingSupports": [{"segment": segment}]}

    options = {"httpx_client": upstream_of("gemini", continuation, cite).client(), "base_url": "http://127.0.0.1"}
    client = genai.Client(api_key="dummy", http_options=options)
    config = {"tools": [{"function_declarations": [{"name": "write_file"}]}]}
    chunks = list(client.models.generate_content_stream(model="m", contents="Go.", config=config))
    segment = chunks[-1].candidates[0].grounding_metadata.grounding_supports[0].segment
    text = "".join(chunk.text or "" for chunk in chunks)
    assert text.encode()[segment.start_index : segment.end_index].decode() == cited
