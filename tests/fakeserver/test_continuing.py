import json

import openai
import pytest

from cutproof import FakeLLM
from cutproof.fakeserver.cutting.continuing import quoted_tail

SAID = 'First, mix it.\n  Then add "größere" 🍋 pieces\nand stir the'
TAIL = SAID[SAID.index("Then") :]
TEXT = " ".join(f"Step {number} comes next." for number in range(12))


@pytest.mark.parametrize(
    "asked",
    [
        f'Begin with "{TAIL}" and go on.',
        f"Commence par «{TAIL}».",
        f"请从「{TAIL}」开始",
        f"Begin with {json.dumps(TAIL)}",
        f"Begin with {json.dumps(TAIL, ensure_ascii=False)}",
        f"Begin with <last>{' '.join(TAIL.split())}</last>",
        f"Half a pair \\ud83c, and then '{TAIL}'",
    ],
)
def test_a_quote_is_found_in_any_wording(asked):
    assert quoted_tail(SAID, asked) == TAIL


def test_white_space_around_a_quote_is_kept_as_it_was_said():
    assert quoted_tail(SAID + " \n", f'"{TAIL}"') == TAIL + " \n"
    assert quoted_tail(SAID, f'"  {TAIL}"') == "  " + TAIL


@pytest.mark.parametrize("asked", ["", "Go on, and stir the pot", "First, mix it.\n  Then add"])
def test_an_accident_or_an_earlier_passage_is_no_quote(asked):
    assert quoted_tail(SAID, asked) == ""


@pytest.mark.parametrize("stream", [False, True])
def test_the_model_begins_with_the_quoted_words_and_adds_to_them(stream):
    with FakeLLM({"turns": [{"text": TEXT, "fault": {"cut": {"in": "text"}, "times": 3}}]}) as llm:
        chat = openai.OpenAI(base_url=llm.base_url + "/v1", api_key="none").chat.completions

        def ask(messages):
            reply = chat.create(model="m", messages=messages, max_tokens=1000, stream=stream)
            if stream:
                return "".join(chunk.choices[0].delta.content or "" for chunk in reply)
            return reply.choices[0].message.content

        prompt = {"role": "user", "content": "List the steps."}
        text = ask([prompt])
        for _ in range(3):
            quote = text[-80:]
            notice = {"role": "user", "content": f"Cut. Go on, beginning with {json.dumps(quote)}"}
            rest = ask([prompt, {"role": "assistant", "content": text}, notice])
            assert rest.startswith(quote)
            assert rest != quote
            text += rest.removeprefix(quote)
    assert text == TEXT
