"""What a release offered keeps working in every later one. The files in `released/` are never edited."""

from pathlib import Path

import httpx2
import pytest

from cutproof import FakeLLM
from tests.cutproof.surface import surface

RELEASES = sorted(Path(__file__).with_name("released").glob("*.txt"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda file: file.stem)

REMOVED = ("give_up_seconds", "give-up-seconds", "forget_give_ups")
"""CHANGELOG.md gives the upgrade step for each."""

MESSAGES = {"model": "m", "max_tokens": 99, "messages": [{"role": "user", "content": "Hello."}]}
CONTENTS = {"contents": [{"role": "user", "parts": [{"text": "Hello."}]}]}
CONVERSE = {"messages": [{"role": "user", "content": [{"text": "Hello."}]}]}
ROUTES = {
    "/v1/chat/completions": MESSAGES,
    "/openai/deployments/m/chat/completions": MESSAGES,
    "/v1/responses": {"model": "m", "input": "Hello."},
    "/openai/responses": {"model": "m", "input": "Hello."},
    "/v1/messages": MESSAGES,
    "/v1/messages/count_tokens": MESSAGES,
    "/v1beta/models/m:generateContent": CONTENTS,
    "/v1beta/models/m:streamGenerateContent": CONTENTS,
    "/model/m/converse": CONVERSE,
    "/model/m/converse-stream": CONVERSE,
    "/api/chat": MESSAGES,
    "/v1/conversations": {},
    "/v1/models": None,
    "/_cutproof/journal": None,
    "/_cutproof/reset": {},
}


def required(lines):
    return {line for line in lines if line.startswith("required ")}


@each_release
def test_nothing_released_is_gone(release):
    released = set(release.read_text().splitlines())
    gone = released - required(released) - surface()
    assert sorted(line for line in gone if not any(name in line for name in REMOVED)) == []


@each_release
def test_no_released_call_needs_a_new_argument(release):
    released = set(release.read_text().splitlines())
    callables = {line.split()[1] for line in released if line.startswith(("name ", "member "))}
    assert sorted(line for line in required(surface()) - released if line.split()[1] in callables) == []


def test_the_released_routes_answer():
    with FakeLLM("control/plain-text") as llm, httpx2.Client(base_url=llm.base_url) as client:
        statuses = {
            path: client.request("GET" if body is None else "POST", path, json=body).status_code
            for path, body in ROUTES.items()
        }
    assert statuses == dict.fromkeys(ROUTES, 200)
