"""Runs a target once against its real providers, and saves the run if it went well."""

import json
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from cutproof.conformance.capture.captured import read_capture
from cutproof.conformance.capture.forms.saved import MOST_BYTES, CaptureError
from cutproof.conformance.files import check_writable, write_atomically
from cutproof.conformance.observed.endings import ending_words, last_output
from cutproof.conformance.observed.transcript import Ending
from cutproof.conformance.recorder.har import as_har, credentials, without_keys
from cutproof.conformance.recorder.relay import Relay, Relayed
from cutproof.conformance.redaction import Redactor
from cutproof.conformance.running.runner import run_folder
from cutproof.conformance.running.scripted_cue import PROMPT
from cutproof.conformance.targets.base import Site, Target, TargetError
from cutproof.conformance.targets.processes import Janitor
from cutproof.conformance.targets.recipe import fill
from cutproof.conformance.wording import clip, counted
from cutproof.fakeserver.dialects import find_dialect
from cutproof.fakeserver.serving.server import ServerThread
from cutproof.guard import Reply, Stop, read_reply

_FAILURES_OF_ANY_ROUTE = (401, 403, 429, *range(500, 600))
"""Clients probe other routes and go on after a 400 or a 404, so those fail only a model request."""
_NO_MODEL_REQUEST = (
    "The target made no model request that cutproof could see. Let its SDK read its base URL variable, such as "
    "OPENAI_BASE_URL, or make it use task.base_url or {base_url} (add /v1 for OpenAI). Azure and Vertex need their "
    "variable exported, and Bedrock needs AWS_SECRET_ACCESS_KEY or AWS_BEARER_TOKEN_BEDROCK."
)


@dataclass(frozen=True, slots=True)
class Recorded:
    model_replies: int
    called_tools: list[str]
    """The tools that the replies call, apart from stubs."""


def record(target: Target, path: Path, prompt: str | None, timeout: float, warn: Callable[[str], None]) -> Recorded:
    """Write the recording, or raise `TargetError` and leave the file as it was."""
    check_writable(path)
    folder = run_folder()
    with ExitStack() as running:
        janitor = running.enter_context(closing(Janitor(folder)))
        server = running.enter_context(ServerThread())
        relay = Relay(server, warn)
        running.callback(lambda: server.run(relay.aclose()))
        site = Site(relay.base_url, relay.environment.copy, folder, janitor, timeout, must_stop=lambda: False)
        workdir = tempfile.mkdtemp(prefix="", dir=folder)
        prompt = fill(PROMPT if prompt is None else prompt, {"workdir": workdir})
        job = {"prompt": prompt, "base_url": relay.base_url, "workdir": workdir, "effect_url": relay.effect_url}
        ending = running.enter_context(closing(target.driver(site))).run(job)
    redact = Redactor(target.env, *credentials(relay.exchanges))
    try:
        exchanges = [_cleaned(exchange, redact) for exchange in _answered(relay, ending, warn)]
        replies = [reply for reply in map(_reply, exchanges) if reply and reply.status < 400]
        if not replies:
            raise CaptureError(_NO_MODEL_REQUEST)
        text = as_har(exchanges, redact(prompt), workdir)
        if len(text.encode(errors="replace")) > MOST_BYTES:
            raise CaptureError("The recording is larger than 64 MiB. Record a shorter run.")
    except CaptureError as error:
        cause = clip(redact(str(error)), 1000)
        raise TargetError("\n".join([f"{path} was not written. {cause}", *last_output(ending, redact)])) from None
    write_atomically(path, text)
    if "[redacted]" in text:
        warn("the run's own text held secrets, which the recording has as [redacted]")
    called = dict.fromkeys(call.name for reply in replies for call in reply.calls)
    return Recorded(len(replies), [name for name in called if name not in relay.stubbed])


def _answered(relay: Relay, ending: Ending, warn: Callable[[str], None]) -> list[Relayed]:
    """The exchanges that a replay needs. Raises `CaptureError` if the provider or the target failed."""
    if relay.unroutable:
        raise CaptureError(f"A request could not be passed on: {relay.unroutable[0]}.")
    failures = [_failure(exchange) for exchange in relay.exchanges]
    kept = []
    abandoned = 0
    for index, (exchange, failure) in enumerate(zip(relay.exchanges, failures, strict=True)):
        if not failure:
            kept.append(exchange)
            continue
        later = zip(relay.exchanges[index:], failures[index:], strict=True)
        retry = next((other for other, failed in later if not failed and _asked(other) == _asked(exchange)), None)
        if not retry and exchange.abandoned:
            abandoned += 1
        elif not retry:
            raise CaptureError(
                f"The provider failed: {exchange.method} {exchange.url.partition('?')[0]} {failure}\n"
                "Check the key, the model's name and the base URL variable, then record again."
            )
        elif exchange.ended and retry.request_body != exchange.request_body:
            kept.append(exchange)  # The client changed its request because of this error, so a replay needs it.
    if ending.how not in ("returned", "exited") or ending.exit_code:
        advice = "Raise --timeout, or see what it waits for" if ending.how == "timeout" else "Fix the error below"
        raise CaptureError(f"The target failed: {ending_words(ending)}. {advice}, then record again.")
    if abandoned and not any(map(_reply, kept)):
        raise CaptureError("The target did not wait for the provider's reply. Raise its timeout, then record again.")
    if abandoned:
        warn(f"left out {counted(abandoned, 'request')} whose reply the target did not wait for")
    return kept


def _failure(exchange: Relayed) -> str | None:
    """What went wrong with the exchange, if anything did."""
    if exchange.status is None:
        return "got no answer."
    reply = _reply(exchange)
    if exchange.status >= 300:
        counts = reply is not None or (exchange.method == "POST" and exchange.status in _FAILURES_OF_ANY_ROUTE)
        said = exchange.saved().plain_body().decode(errors="replace")
        return f"got status {exchange.status}: {said}" if counts else None
    if reply and reply.stop is Stop.ERROR:
        return f"ended in an error: {reply.error}"
    is_whole = (reply.terminal or reply.seems_ended) if reply else exchange.ended
    return None if is_whole else "got no whole reply."


def _reply(exchange: Relayed) -> Reply | None:
    """The model's reply, or None on another route."""
    saved = exchange.saved()
    dialect = find_dialect(saved.path)
    if not dialect or saved.method != "POST":
        return None
    status = saved.status or 200
    try:
        return read_capture(saved.plain_body(), status=status, dialect=dialect.name).reply
    except CaptureError:
        # It reads no reply with several choices. The guard does, but has to be told whether it is a stream.
        streamed = "json" not in saved.headers.get("content-type", "")
        return read_reply(dialect.name, saved.plain_body(), streamed=streamed, status=status)


def _asked(exchange: Relayed) -> object:
    """What a retry repeats, though it may choose another model, drop a setting or stop streaming."""
    with suppress(ValueError, AttributeError, RecursionError):
        body = json.loads(exchange.request_body)
        return body.get("messages") or body.get("input") or body.get("contents") or body
    return exchange.request_body


def _cleaned(exchange: Relayed, redact: Redactor) -> Relayed:
    clean = without_keys(exchange, redact)
    # A stream may split a key between frames, and Bedrock's frames have lengths and checksums.
    is_spoilt = "eventstream" in clean.headers.get("content-type", "") and clean.body != exchange.body
    said = repr(_reply(clean))
    if is_spoilt or any(secret in said for secret in redact.secrets):
        raise CaptureError("A streamed reply repeats a key. Keep keys out of prompts and tool results.")
    return clean
