"""Commands for people who write scenarios."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from cutproof.cli.errors import stop, stopping_on

commands = typer.Typer()

Folders = Annotated[list[Path] | None, typer.Option("--scenarios", metavar="DIR", help="More scenario files.")]


def say(text: str, *, err: bool = False) -> None:
    """Prints text with its control characters spelt out, so that a user's file cannot steer the terminal."""
    from cutproof.conformance.reports.rendering.escaping import visible

    typer.echo(visible(text), err=err)


@commands.command("list")
def list_scenarios(
    globs: Annotated[list[str] | None, typer.Argument(metavar="GLOB", help="List only the matching ids.")] = None,
    folders: Folders = None,
) -> None:
    """List the scenarios."""
    from cutproof.scenarios.catalogue import built_in_files, read_built_in, select_files
    from cutproof.scenarios.documents import DocumentError

    with stopping_on(DocumentError):
        files = select_files(globs or [], folders or [])
        summaries = {name: read_built_in(name)["summary"] for name in files if name in built_in_files()}
        if folders:
            from cutproof.scenarios.loader import load_files

            summaries = {scenario.id: scenario.summary for scenario in load_files(files)}
    width = max(map(len, summaries))
    say("\n".join(f"{name:{width}}  {' '.join(summary.split())}".rstrip() for name, summary in summaries.items()))


@commands.command()
def show(
    name: Annotated[str, typer.Argument(metavar="ID_OR_FILE", help="A scenario, such as limit/mid-string.")],
    dialect: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: openai-chat, or the scenario's own.")
    ] = None,
    stream: Annotated[bool | None, typer.Option(help="Default: streamed, unless the scenario needs otherwise.")] = None,
    turn: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: the first with a fault.")] = None,
    limit: Annotated[int, typer.Option(min=16, metavar="TOKENS", help="The request's output limit.")] = 1024,
    folders: Folders = None,
) -> None:
    """Print the wire bytes of a scenario's reply.

    The body goes to standard output, and the rest to standard error.
    """
    from cutproof.fakeserver.dialects import DIALECTS
    from cutproof.fakeserver.scripted.preview import preview, readable
    from cutproof.fakeserver.values import CannotCarry
    from cutproof.scenarios.documents import DocumentError, nearest
    from cutproof.scenarios.loader import find_scenario

    with stopping_on(DocumentError):
        scenario = find_scenario(name, folders or [])
    exact = [wire for one in scenario.turns for wire in one.wires()]
    if not dialect:
        dialect = exact[0].dialect if exact else (scenario.dialects or ["openai-chat"])[0]
    if stream is None:
        stream = exact[0].streamed if exact else "unstreamed" not in scenario.needs
    if dialect not in DIALECTS:
        stop(f"--dialect {dialect!r} is not one of {', '.join(DIALECTS)}{nearest(dialect, DIALECTS)}")
    if turn and turn > len(scenario.turns):
        stop(f"--turn {turn} is past the last turn of {scenario.id}, which is {len(scenario.turns)}")
    try:
        _, wire = preview(scenario, dialect, stream, turn=turn, limit=limit)
    except CannotCarry as reason:
        stop(f"{scenario.id} cannot be played on {dialect}: {reason}")
    say(f"# {scenario.id} on {dialect}, evidence: {scenario.evidence_for(DIALECTS[dialect].name)}", err=True)
    say(f"# HTTP {wire.status}, {dict(wire.headers)['content-type']}", err=True)
    if sys.stdout.isatty():
        say(readable(wire).rstrip("\n"))
    else:
        typer.echo(b"".join(wire.frames), nl=False)
    if wire.ending != "complete":
        say(f"# the connection then breaks: {wire.ending}", err=True)


@commands.command()
def lint(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE_OR_DIR", help="A scenario file, or a folder of them.")],
) -> None:
    """List every mistake in scenario files."""
    from cutproof.fakeserver.scripted.preview import why_unplayable
    from cutproof.scenarios.catalogue import scenario_files
    from cutproof.scenarios.documents import DocumentError
    from cutproof.scenarios.loader import load_scenario

    files: list[Path] = []
    slips = []
    for path in paths:
        try:
            files += scenario_files(path).values() if path.is_dir() else [path]
        except DocumentError as error:
            slips.append(str(error))
    files = list(dict.fromkeys(files))
    for file in files:
        try:
            reason = why_unplayable(load_scenario(file))
            if reason:
                slips.append(f"{file}:1: no dialect can play this: {reason}")
        except DocumentError as error:
            slips.append(str(error))
    if slips:
        say("\n".join(slips), err=True)
        raise typer.Exit(2)
    say(f"{len(files)} {'file' if len(files) == 1 else 'files'}, no slips")


@commands.command()
def schema() -> None:
    """Print the JSON Schema of scenario files, for editors."""
    from cutproof.scenarios.schema import json_schema

    typer.echo(json.dumps(json_schema(), indent=2))
