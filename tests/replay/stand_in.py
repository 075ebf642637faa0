"""Records an application against a provider whose replies a test writes."""

import base64
import json
from dataclasses import dataclass
from typing import Any

from cutproof.conformance.running.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.fakeserver.player import Account, Player, read_request
from cutproof.fakeserver.serving.delivery import deliver
from cutproof.fakeserver.values import Reply, SentCall
from cutproof.scenarios.format import Scenario, Turn


class Thinking(str):
    pass


class StandIn(Player):
    runaway = False

    def __init__(self, cue):
        super().__init__(cue.scenario, 0, bounded=False)
        self._answer = cue.answer

    def account(self):
        return Account()

    def end_conversation(self):
        pass

    def _answer_model_request(self, dialect, http, exchange):
        request = read_request(dialect, http, self._memory)
        said = self._answer(request)
        reply = Reply(f"standin{next(self._serial):012d}", output_tokens=40, input_tokens=50)
        for part in [said] if isinstance(said, str) else said:
            if isinstance(part, Thinking):
                reply.reasoning = part
            elif isinstance(part, str):
                reply.text = part
            else:
                name, arguments = part
                reply.calls += (SentCall(f"{reply.id}{len(reply.calls)}", name, json.dumps(arguments)),)
                reply.reported = "tool_calls"
        reply, wire = deliver(dialect, request, reply)
        dialect.remember(request, reply, self._memory)
        return wire


@dataclass
class StandInCue:
    answer: Any
    """Is given a request, and returns a text, or a list of `Thinking`, a text and (tool, arguments)."""
    prompt: str
    scenario = Scenario(turns=[Turn()])

    def new_player(self, scene):
        return StandIn(self)


def record(application, answer, file, prompt="Please refund 42.50 of order A-1007."):
    with Runner(CallableTarget(arguments=["app"], function=application), Settings(jobs=1)) as runner:
        run = runner.replay(StandInCue(answer, prompt))
    assert run.ending.how == "returned", run.ending.error
    entries = [
        {
            "request": {
                "method": one.request.method,
                "url": f"https://provider.test{one.request.path}?{one.request.query}",
                "postData": {"text": one.request.body.decode()},
            },
            "response": {
                "status": one.status,
                "headers": [{"name": name, "value": value} for name, value in one.headers],
                "content": {"text": base64.b64encode(one.body).decode(), "encoding": "base64"},
            },
        }
        for one in run.traffic
    ]
    file.write_text(json.dumps({"log": {"_prompt": prompt, "_workdir": run.workdir, "entries": entries}}))
    return file
