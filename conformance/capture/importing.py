"""Turns a file that holds captured replies into scenarios."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from cutproof.conformance.capture.captured import CapturedReply, NoReply, read_capture
from cutproof.conformance.capture.faithful import imitate
from cutproof.conformance.capture.forms.recognising import responses_in
from cutproof.conformance.capture.forms.saved import CaptureError, Saved, read_limited
from cutproof.conformance.capture.shape import Shape, classify
from cutproof.fakeserver.dialects import find_dialect

_MOST_NOTED = 10


@dataclass(slots=True)
class Imported:
    scenarios: dict[int, str] = field(default_factory=dict)
    """As YAML, by the number of the exchange in the file, from 1."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about them."""


def import_file(path: Path, limit: int | None = None, status: int | None = None, exact: bool = False) -> Imported:
    try:
        content = read_limited(path)
        responses = [
            replace(saved, limit=limit or saved.limit, status=saved.status or status) for saved in responses_in(content)
        ]
        if len(responses) > 1:
            return _faulty_ones(responses, exact)
        scenario, notes = _import(_read(responses[0]), exact)
        return Imported({1: scenario}, notes)
    except CaptureError as error:
        raise CaptureError(f"{path}: {error}") from None


def _faulty_ones(responses: list[Saved], exact: bool) -> Imported:
    imported = Imported()
    unread = []
    whole = 0
    for number, saved in enumerate(responses, 1):
        is_model_route = find_dialect(saved.path) is not None
        # An error on another route is not a model's fault.
        if saved.url and not is_model_route and (saved.status or 0) >= 300:
            continue
        try:
            capture = _read(saved)
            if classify(capture).end == "complete":
                whole += 1
                continue
            scenario, notes = _import(capture, exact)
        except CaptureError as error:
            if is_model_route or not isinstance(error, NoReply):
                unread.append(f"Exchange {number} is left out: {error}.")
            continue
        alike = next((earlier for earlier, text in imported.scenarios.items() if text == scenario), None)
        if alike:
            notes = [f"It has the shape of exchange {alike}."]
        else:
            imported.scenarios[number] = scenario
        imported.notes.append(f"Exchange {number}: {' '.join(notes)}")
    tally = f"Of {len(responses)} exchanges, {whole} hold whole replies, and {len(unread)} could not be read."
    if not imported.scenarios:
        raise CaptureError(" ".join([f"it holds no faulty model reply. {tally}", *unread[:_MOST_NOTED]]))
    imported.notes += [*unread[:_MOST_NOTED], tally]
    return imported


def _read(saved: Saved) -> CapturedReply:
    if saved.missing and (saved.status or 0) < 400:
        raise NoReply(saved.missing)
    served = find_dialect(saved.path)
    body = saved.plain_body()
    capture = read_capture(body, limit=saved.limit, status=saved.status, dialect=served.name if served else None)
    return replace(capture, ending=saved.ending)


def _import(capture: CapturedReply, exact: bool) -> tuple[str, list[str]]:
    shape = classify(capture)
    imitation = imitate(capture, shape, exact)
    notes = [f"The reply ({capture.dialect}, {'streamed' if capture.streamed else 'not streamed'}) {shape}."]
    return imitation.yaml, [*notes, *filter(None, (_doubt(capture, shape), imitation.note))]


def _doubt(capture: CapturedReply, shape: Shape) -> str | None:
    if shape.guessed:
        return "That is a guess: usage under the request's --limit would make it a malformed call instead."
    if shape.end == "complete" and not capture.limit and capture.reply.output_tokens:
        return f"If the request's limit was {capture.reply.output_tokens}, it hides a cut: give --limit."
    if shape.end == "http_error":
        return f"It replays with status {capture.reply.status} (--status sets another), but not its wording."
    return None
