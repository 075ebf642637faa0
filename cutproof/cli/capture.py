"""The commands that learn a scenario from a real reply."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cutproof.cli.errors import stop, stopping_on

if TYPE_CHECKING:
    from cutproof.conformance.capture.probing import Survey

commands = typer.Typer()


@commands.command("import")
def import_(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A response body, a HAR file, a cassette, curl's output or an SDK's dump."),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A file or a folder. Default: standard output."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The request's output limit, to recognise a masked cut.")
    ] = None,
    status: Annotated[
        int | None, typer.Option(min=400, max=599, metavar="N", help="The HTTP status, if the body is an error.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Keep the wire events even if they add nothing.")] = False,
) -> None:
    """Turn a captured reply into a scenario. It keeps the reply's shape, and none of its content."""
    from cutproof.conformance.capture.captured import CaptureError
    from cutproof.conformance.capture.importing import import_file
    from cutproof.conformance.files import write_atomically
    from cutproof.conformance.reports.rendering.escaping import one_line
    from cutproof.scenarios.documents import DocumentError

    with stopping_on(CaptureError, DocumentError):
        imported = import_file(file, limit, status, exact)
        notes = imported.notes
        if output is None:
            print("---\n".join(imported.scenarios.values()), end="")
            if len(imported.scenarios) > 1:
                notes.append("Give --output DIR to save each scenario as a file that can be played.")
        else:
            paths = _paths(file, output, list(imported.scenarios))
            if any(path.is_file() and path.samefile(file) for path in paths):
                stop(f"{output}: the scenario would replace the capture; give --output another file")
            for path, scenario in zip(paths, imported.scenarios.values(), strict=True):
                write_atomically(path, scenario)
                notes.append(f"Wrote {one_line(str(path))}.")
    print("\n".join(notes), file=sys.stderr)


def _paths(file: Path, output: Path, exchanges: list[int]) -> list[Path]:
    """A file for each scenario. Several scenarios are told apart by the numbers of their exchanges."""
    is_folder = output.is_dir() or (len(exchanges) > 1 and not output.suffix and not output.exists())
    path = output / f"{file.stem}.yaml" if is_folder else output
    return [path.with_stem(f"{path.stem}-{number}") for number in exchanges] if len(exchanges) > 1 else [path]


@commands.command()
def probe(
    url: Annotated[str, typer.Argument(metavar="URL", help="A base URL, such as http://127.0.0.1:8080/v1.")],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model to ask.", show_default=False)],
    dialect: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="openai-chat, openai-responses or anthropic. Repeatable. Default: all."),
    ] = None,
    key_env: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The variable with the key. Default: OPENAI_API_KEY or ANTHROPIC_API_KEY."),
    ] = None,
    limit: Annotated[int, typer.Option(min=16, max=4096, metavar="N", help="Each request's output limit.")] = 40,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where the scenarios are saved.")
    ] = Path("probed"),
    json_file: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write what was seen.")] = None,
    timeout: Annotated[
        float, typer.Option(min=0.1, max=3600, metavar="SECONDS", help="The longest wait for the endpoint.")
    ] = 60,
) -> None:
    """Learn how a live endpoint signals a cut. It sends a few real requests, which may cost money.

    Exit 0: a cut was seen, whether or not the endpoint reported it. Exit 2: none was seen.
    """
    from cutproof.cli.reporting import running
    from cutproof.conformance.capture import probing
    from cutproof.conformance.capture.captured import CaptureError
    from cutproof.conformance.capture.endpoint import REQUESTS_A_DIALECT, Endpoint
    from cutproof.conformance.files import check_writable, write_atomically
    from cutproof.conformance.reports.rendering.escaping import one_line

    with running(), stopping_on(CaptureError), Endpoint(url, dialect or [], key_env, timeout) as endpoint:
        for path in filter(None, (json_file, output / "scenario.yaml" if output.exists() else output)):
            check_writable(path)
        most = REQUESTS_A_DIALECT * len(endpoint.dialects)
        variable = endpoint.key_variable
        key = f"the key in {variable}" if endpoint.has_key else f"no key ({variable} is unset)"
        print(f"Budget: at most {most} requests of {limit} output tokens each, {most * limit} tokens in all.")
        print(one_line(f"Asking {endpoint.redact(model)} at {endpoint.address}, with {key}."), flush=True)
        entries = [_report(survey, output) for survey in probing.probe(endpoint, model, limit)]
        print(f"\nSent {sum(endpoint.sent.values())} requests.")
        if json_file:
            head = {"format": 1, "url": endpoint.address, "model": endpoint.redact(model), "limit": limit}
            write_atomically(json_file, json.dumps(head | {"dialects": entries}, indent=1) + "\n")
    if not any(cut["signal"] in probing.SEEN_A_CUT for entry in entries for cut in entry["cuts"]):
        stop("no cut was seen; the lines above say why. Check the URL and --model, or lower --limit")


def _report(survey: "Survey", folder: Path) -> dict[str, Any]:
    """Prints one dialect's survey, saves its scenarios, and returns both as JSON."""
    from cutproof.conformance.files import write_atomically
    from cutproof.conformance.reports.rendering.escaping import one_line

    print(f"\n{survey.dialect}")
    cuts = []
    for seen in survey.sightings:
        mode = "streamed" if seen.stream else "unstreamed"
        print(one_line(f"  {mode:12}{seen.signal}: {seen.detail}"))
        path = folder / f"{survey.dialect}-{mode}.yaml"
        saved = None
        if seen.scenario:
            write_atomically(path, seen.scenario)
            saved = str(path)
            print(one_line(f"  {'':12}saved as {saved}"))
        cuts.append({"stream": seen.stream, "signal": seen.signal, "detail": seen.detail, "scenario": saved})
    if survey.history != "unknown" or len(cuts) > 1:
        told = ": ".join(filter(None, (survey.history, survey.history_detail)))
        print(f"  {'history':12}a replayed cut call is {told}", flush=True)
    return {"dialect": survey.dialect, "cuts": cuts, "history": survey.history}
