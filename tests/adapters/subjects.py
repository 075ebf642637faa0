"""Adapters to certify: one that is faithful in any dialect, and the means to break it."""

from pathlib import Path

import httpx2

from cutproof import Observed, ObservedCall
from cutproof.conformance.adapters.certify import certify
from cutproof.conformance.adapters.shim import CALL_ADAPTER
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.dialects.openai import read_tool
from cutproof.guard import Stop, read_reply

EXAMPLES = Path(__file__).parents[2] / "examples" / "adapters"
FAITHFUL = f"{EXAMPLES / 'faithful_adapter.py'}:complete"
http = httpx2.Client(trust_env=False, timeout=60, limits=httpx2.Limits(max_keepalive_connections=0))


def add_settings(body, dialect, temperature, effort):
    holder = {"gemini": "generationConfig", "bedrock": "inferenceConfig", "ollama": "options"}.get(dialect)
    if temperature is not None:
        (body[holder] if holder else body)["temperature"] = temperature
    if effort and dialect == "gemini":
        body[holder]["thinkingConfig"] = {"thinkingLevel": effort.upper()}
    elif effort:
        body |= {
            "openai-chat": {"reasoning_effort": effort},
            "openai-responses": {"reasoning": {"effort": effort}},
            "anthropic": {"output_config": {"effort": effort}},
            "bedrock": {"additionalModelRequestFields": {"thinking": {"type": "enabled", "budget_tokens": 2048}}},
            "ollama": {"think": effort},
        }[dialect]


def fetch(call, dialect="openai-chat", edit=lambda body: None):
    path, body = DIALECTS[dialect].sample(call.prompt, list(map(read_tool, call.tools)), call.stream, call.max_tokens)
    add_settings(body, dialect, call.temperature, call.reasoning_effort)
    edit(body)
    response = http.post(call.base_url + path, json=body)
    return read_reply(dialect, response.content, streamed=call.stream, status=response.status_code)


def as_it_came(reply):
    calls = [ObservedCall(one.name, one.arguments, not one.closed) for one in reply.calls]
    return Observed(reply.raw_stop, reply.text, calls, reply.output_tokens)


def faithful(call, dialect="openai-chat", edit=lambda body: None):
    reply = fetch(call, dialect, edit)
    if (reply.error and reply.raw_stop != "refusal") or not reply.terminal:
        raise ConnectionError(reply.error or "no terminal event")
    observed = as_it_came(reply)
    hidden = reply.stop in (Stop.END, Stop.TOOL_CALLS) and reply.output_tokens == call.max_tokens
    if hidden or (reply.stop is Stop.OUTPUT_LIMIT and reply.native_stop):
        observed.finish = "length"
    return observed


def run(adapter, *scenarios, **flags):
    settings = Settings.model_validate({"scenario": list(scenarios), "jobs": 1, "stall": 0.02} | flags)
    return certify([CallableTarget(arguments=["adapter"], function=adapter, shim=CALL_ADAPTER)], settings)


def found(report):
    return {
        (result.rule.removeprefix("adapter."), result.verdict)
        for _, result in report.results_with("fail", "warn", "inconclusive")
    }
