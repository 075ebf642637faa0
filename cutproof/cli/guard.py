"""`cutproof guard`: its flags, and the policy and the log that they set up."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cutproof.cli.errors import stop, stopping_on

if TYPE_CHECKING:
    from cutproof.guard import Limits, Policy

commands = typer.Typer()

_LOG_LEVELS = ("debug", "warning", "error")
_LOG_FORMATS = ("text", "json")
_DEFAULT_PORT = 8787
_DEFAULT_DRAIN_SECONDS = 10


def _option(metavar: str, text: str, **bounds: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False, **bounds)


def _switch(text: str) -> Any:
    return typer.Option(help=text, show_default=False)


# Everything from the program's name on is the program's, with or without `--`.
@commands.command(context_settings={"allow_interspersed_args": False})
def guard(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND", help="A program to run behind the guard.", show_default=False),
    ] = None,
    upstream: Annotated[str | None, _option("URL", "The provider, such as https://api.openai.com.")] = None,
    port: Annotated[int | None, _option("N", "0 picks a free port. Default: 8787.", min=0, max=65535)] = None,
    host: Annotated[str | None, _option("ADDRESS", "The address to listen on. Default: 127.0.0.1.")] = None,
    workers: Annotated[int | None, _option("N", "Processes that serve. Default: 1.", min=1, max=256)] = None,
    drain_seconds: Annotated[
        float | None, _option("SECONDS", "How long requests may go on after a signal. Default: 10.", min=0)
    ] = None,
    config: Annotated[
        Path | None, _option("FILE", "TOML with [tool.cutproof.policy]. Default: the nearest pyproject.toml.")
    ] = None,
    observe: Annotated[bool | None, _switch("Change no reply, and report what the guard would have done.")] = None,
    on_cut: Annotated[
        str | None,
        _option("continue|fail|off", "On a cut call: ask again, end in an error, or drop it. Default: continue."),
    ] = None,
    on_text_cut: Annotated[
        str | None,
        _option(
            "pass|continue|fail", "On cut text. Default: as --on-cut, but pass with no tools and a limit under 256."
        ),
    ] = None,
    on_filter: Annotated[str | None, _option("fail|pass", "On a reply that a filter cut. Default: fail.")] = None,
    accept_stops: Annotated[
        list[str] | None, _option("VALUE", "An unknown stop value that means a finished reply. Repeatable.")
    ] = None,
    max_retries: Annotated[
        int | None, _option("N", "Failed replies in a row to ask for again, 0 to 10. Default: 2.")
    ] = None,
    boost: Annotated[float | None, _option("FACTOR", "Multiply the output limit by this after each cut.")] = None,
    max_limit: Annotated[int | None, _option("TOKENS", "Never boost the limit past this.")] = None,
    catalogue: Annotated[
        Path | None, _option("FILE", "Models' output limits, as in the LiteLLM library's model_cost.")
    ] = None,
    hint: Annotated[
        list[str] | None, _option("TOOL=TEXT", "What to advise the model when a call to TOOL is cut. Repeatable.")
    ] = None,
    usage_shows_cut: Annotated[bool | None, _switch("Count usage at the limit as a cut. On by default.")] = None,
    buffer: Annotated[bool | None, _switch("Hold text too until the reply is judged.")] = None,
    backoff: Annotated[
        float | None, _option("SECONDS", "The wait before the first retry of a dropped reply. Default: 0.2.")
    ] = None,
    stall_seconds: Annotated[
        float | None, _option("SECONDS", "Drop a reply that makes no progress for this long. Default: never.")
    ] = None,
    keep_alive_seconds: Annotated[
        float | None, _option("SECONDS", "Send a keep-alive when a reply has been held this long. Default: 0.5.")
    ] = None,
    log_level: Annotated[
        str | None, _option("debug|warning|error", "With debug, clean replies are logged too. Default: warning.")
    ] = None,
    log_format: Annotated[str | None, _option("text|json", "With json, one object a line. Default: text.")] = None,
    log_file: Annotated[Path | None, _option("FILE", "Add the log to a file, in place of standard error.")] = None,
) -> None:
    """Run the guard as a proxy.

    With -- COMMAND, it guards one run of that program. With only --upstream, it serves until it is stopped.
    """
    policy = _policy(
        config,
        observe=observe,
        on_cut=on_cut,
        on_text_cut=on_text_cut,
        on_filter=on_filter,
        accept_stops=accept_stops or None,
        max_retries=max_retries,
        boost=boost,
        max_limit=max_limit,
        hints=_hints(hint or []),
        usage_shows_cut=usage_shows_cut,
        buffer=buffer,
        backoff=backoff,
        stall_seconds=stall_seconds,
        keep_alive_seconds=keep_alive_seconds,
    )
    limits = _limits(catalogue)
    _choose("--log-level", log_level, _LOG_LEVELS)
    _choose("--log-format", log_format, _LOG_FORMATS)
    # A line of ours would spoil the screen of a program that draws one.
    if not (command and sys.stderr.isatty()) or log_level or log_format or log_file:
        _start_logging(log_level or "warning", log_file, as_json=log_format == "json")

    from cutproof.cli.guarding import Summary, run_behind_the_guard, serve_until_stopped

    summary = Summary(policy, as_json=log_format == "json" and not log_file)
    if command:
        if any(value is not None for value in (port, host, workers, drain_seconds)):
            stop("--port, --host, --workers and --drain-seconds are for a long-lived proxy, and not for a command")
        run_behind_the_guard(command, upstream, policy, limits, summary)
    if upstream is None:
        stop("give --upstream URL for a long-lived proxy, or -- COMMAND to run a program behind the guard")
    if host == "":
        stop("--host is empty; give an address, such as 127.0.0.1")
    address = (host or "127.0.0.1", _DEFAULT_PORT if port is None else port)
    drain = _DEFAULT_DRAIN_SECONDS if drain_seconds is None else drain_seconds
    summary.show(serve_until_stopped(upstream, address, policy, limits, workers=workers or 1, drain_seconds=drain))


def _policy(config: Path | None, **flags: Any) -> "Policy":
    from cutproof.guard.policy import Policy, PolicyError

    with stopping_on(ValueError):
        policy = Policy.load(config)
    try:
        return policy.override(**{name: value for name, value in flags.items() if value is not None})
    except PolicyError as error:
        stop(f"--{error.field.replace('_', '-')} {error.complaint}")


def _choose(flag: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value not in (None, *choices):
        stop(f"{flag} must be one of {', '.join(choices)}, not {value!r}")


def _hints(pairs: list[str]) -> dict[str, str]:
    hints = {tool: text for tool, _, text in (pair.partition("=") for pair in pairs)}
    if not all(tool.strip() and text.strip() for tool, text in hints.items()):
        stop("--hint takes TOOL=TEXT")
    return hints


def _limits(catalogue: Path | None) -> "Limits":
    import json

    from cutproof.guard import Limits

    try:
        return Limits(json.loads(catalogue.read_bytes()) if catalogue else None)
    except (OSError, ValueError, RecursionError) as error:
        stop(f"cannot use the catalogue {catalogue}: {getattr(error, 'strerror', None) or error}")


def _start_logging(level: str, file: Path | None, *, as_json: bool) -> None:
    import logging

    from cutproof.guard.proxy.logs import start_logging

    try:
        handler = logging.FileHandler(file, encoding="utf-8") if file else logging.StreamHandler()
    except OSError as error:
        stop(f"cannot write the log {file}: {error.strerror}")
    start_logging(handler, level, as_json=as_json)
