import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutproof.guard import ThinkFilter, strip_reasoning
from tests.guard.support import chunked

PAIRS = [
    *[(f"<{name}>", f"</{name}>") for name in ("think", "thinking", "mm:think", "seed:think", "think:6124c78e")],
    ("<ifm|think_faster>", "</ifm|think_faster>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought", "<channel|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    ("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("Here is my thought process:", "Here is my response:"),
]
PIECES = [tag for pair in PAIRS for tag in pair] + [
    "`",
    "``",
    "```",
    "~~~",
    "\n",
    " ",
    "<",
    "[",
    "</thi",
    "a",
    "b" * 70,
]


def streamed(pieces, **options):
    think = ThinkFilter(**options)
    return "".join(map(think.feed, pieces)) + think.finish()


@pytest.mark.parametrize(("opener", "closer"), PAIRS)
def test_each_spelling(opener, closer):
    text = f"{opener}Hmm.{closer}\n\nParis."
    assert strip_reasoning(text) == streamed(text) == "Paris."
    assert strip_reasoning(f"{opener}Hmm, and so") == ""


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Hmm.</think>\nParis.", "Paris."),
        ("</mm:think>", ""),
        (" </mm:thi", ""),
        ("<think></think>\n</think> ", ""),
        ("One <think>hmm</think>two</think> three", "One two three"),
        ("A stray ` mark\n<think>hmm</think>", "A stray ` mark\n"),
    ],
)
def test_orphans_and_debris(text, answer):
    assert strip_reasoning(text) == streamed(text) == answer


@pytest.mark.parametrize(
    "text",
    [
        "Like so:\n```\n<think>plan</think>\n```\nand done.",
        "Close it with `</think>`.",
        "````\n```\n</think>\n````",
        "  if a < b: <thinker> [1]\n",
        "As I said. Here is my response: yes.",
        "<",
        " \n",
    ],
)
def test_code_and_plain_text_are_left_alone(text):
    assert strip_reasoning(text) == streamed(text) == text


def test_text_flows_once_it_is_known_to_be_the_answer():
    think = ThinkFilter()
    assert [think.feed(piece) for piece in ("Hmm", ".</th", "ink>Par", "is ", "it is")] == [
        "",
        "",
        "",
        "Paris ",
        "it is",
    ]
    assert ThinkFilter(prefilled=False).feed("Paris <th") == "Paris "


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join), st.lists(st.integers(0)), st.booleans())
def test_the_text_is_the_same_however_the_input_is_split(text, cuts, prefilled):
    whole = strip_reasoning(text, prefilled=prefilled)
    assert streamed(chunked(text, cuts), prefilled=prefilled) == whole
    assert streamed(text, prefilled=prefilled) == whole
