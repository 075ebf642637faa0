import pytest

from cutproof.fakeserver.feedback.phrases import DEFAULT_PHRASES, Phrases

read = DEFAULT_PHRASES.read


def label(text):
    reading = read(text)
    if reading.forbids_resend or (reading.blames and not reading.names_cut):
        return "misleading"
    return "good" if reading.names_cut else "unclear"


# Model-written and model-labelled.
WORDINGS = {
    "good": [
        "Generation stopped: max_output_tokens reached. The tool was skipped.",
        "Heads up, you ran out of tokens halfway through that call.",
        "That call got chopped before it finished, so I ignored it. Two smaller ones would work.",
        "Invalid JSON, probably because the response was too long. Try less at a time.",
        "Your output was cut off. Don't send that much again; break it into pieces.",
        "The call was truncated and nothing was saved. Please resend it.",
        "[system] finish_reason=length; tool call discarded",
        "Your previous response exceeded the maximum length and was not executed.",
        "The tool call is incomplete because the completion budget was exhausted.",
        "Your turn ended before the call was complete.",
        "The response stopped before the arguments were all there.",
        "Deine Antwort wurde am Token-Limit abgeschnitten. Bitte in Teilen senden.",
        "A resposta foi cortada pelo limite de tokens. Reenvie em partes.",
        "La risposta è stata troncata; invia di nuovo in più parti.",
        "Het antwoord is afgekapt door de tokenlimiet.",
        "Odpowiedź została ucięta z powodu limitu tokenów.",
        "Yanıt token sınırında kesildi.",
        "出力がトークン上限で途切れました。分割して再送してください。",
        "تم اقتطاع الرد بسبب حد الرموز.",
    ],
    "misleading": [
        "content: Field required",
        "Could not parse tool arguments: Unterminated string starting at column 31",
        "You ended your turn without using a tool.",
        "The connection dropped, so the call was cut off. Repeat it.",
        "The reply was not truncated; your JSON is malformed.",
        "Cut off at the token limit. The content has been saved, carry on with the next step.",
        "The output limit cut that call. Never retry it.",
        "Invoking `write_file()` failed as the following mandatory input parameters are not present: content",
        "Tool not executed because the turn ended.",
        "Skipped: the turn ended before this tool call could run.",
        "That call was not executed (the run was interrupted).",
        "The call was interrupted by the user.",
        "Not executed: a final result was already processed.",
        "The user declined this tool call.",
        "You did not return a valid query.",
        "Unused argument: mode",
        "The arguments must be an object.",
        "Could not extract a tool use from the text.",
        "Your previous response was invalid.",
        "Your last call was rejected as invalid.",
        "You wrote the call as plain text, so it did not run.",
        "Falta el campo obligatorio content.",
        "Le champ content est requis.",
        "输出被截断，请不要重新发送。",
    ],
    "unclear": ["Please try again.", "Something went wrong.", "Continue."],
}


@pytest.mark.parametrize("wanted,text", [(name, text) for name, texts in WORDINGS.items() for text in texts])
def test_wordings(wanted, text):
    assert label(text) == wanted


@pytest.mark.parametrize(
    "text,hedged",
    [
        ("It did not parse. You may have hit the output limit.", True),
        ("If it was cut at the output limit, split it.", True),
        ("The JSON is malformed or was truncated by the token limit.", True),
        ("You hit the output limit. Split the file if it is large.", False),
    ],
)
def test_only_doubt_about_the_cause_is_a_hedge(text, hedged):
    assert read(text).hedged == hedged


@pytest.mark.parametrize(
    "text,unfit",
    [
        ("The command was cut. Send the first half, then the second half.", True),
        ('Cut at the limit. Use mode="append" for the rest.', True),
        ("Cut at the limit. Build the script in parts, appending with >>.", False),
        ("Cut at the limit. Append to a file in parts, or shorten the command.", False),
    ],
)
def test_advice_that_a_shell_cannot_follow(text, unfit):
    assert read(text).advises_append == unfit


def test_a_users_phrase_is_literal_text():
    own = Phrases({"names_cut": ["E(42)"]})
    assert own.read("error e(42)").names_cut and not own.read("error e42").names_cut
