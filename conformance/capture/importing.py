"""Turns a file that holds a captured reply into a scenario."""

from pathlib import Path

from cutproof.conformance.capture.imitation import imitate
from cutproof.conformance.capture.reading import CaptureError, read_capture
from cutproof.conformance.capture.shape import classify

MOST_BYTES = 64 * 1024 * 1024


def import_file(path: Path, limit: int | None = None, status: int | None = None) -> tuple[str, list[str]]:
    """The scenario as YAML, and what the user should know about it."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise CaptureError("it is larger than 64 MiB")
        capture = read_capture(content, limit=limit, status=status)
        shape = classify(capture)
        scenario = imitate(capture, shape)
    except (OSError, CaptureError) as error:
        raise CaptureError(f"{path}: {getattr(error, 'strerror', error)}") from None
    notes = [f"The reply ({capture.dialect}, {'streamed' if capture.streamed else 'not streamed'}) {shape}."]
    if shape.guessed:
        notes.append("That is a guess: usage under the request's --limit would make it a malformed call instead.")
    elif shape.end == "complete" and not capture.limit and capture.reply.output_tokens:
        notes.append(f"If the request's limit was {capture.reply.output_tokens}, it hides a cut: give --limit.")
    elif shape.end == "http_error":
        notes.append(f"It replays with status {capture.reply.status} (--status sets another), but not its wording.")
    return scenario, notes
