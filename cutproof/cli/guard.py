"""`cutproof guard`: the guard as a proxy."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cutproof.cli.errors import stop, stopping_on

if TYPE_CHECKING:
    from cutproof.guard import Limits
    from cutproof.guard.proxy import GuardProxy

commands = typer.Typer()

_LOG_LEVELS = ("debug", "warning", "error")


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@commands.command()
def guard(
    upstream: Annotated[str, _option("URL", "The provider, such as https://api.openai.com.")],
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free port.")] = 8787,
    host: Annotated[str, _option("ADDRESS", "The address to listen on.")] = "127.0.0.1",
    on_cut: Annotated[str, _option("continue|fail|off", "What to do about a cut call.")] = "continue",
    on_text_cut: Annotated[
        str | None, _option("pass|continue|fail", "By default, text is continued if the request has tools.")
    ] = None,
    on_filter: Annotated[
        str, _option("fail|pass", "What to do when a filter cuts a reply that may call tools.")
    ] = "fail",
    accept_stops: Annotated[
        list[str] | None, _option("VALUE", "An unknown stop value that means a finished reply. Repeatable.")
    ] = None,
    max_retries: Annotated[int, _option("N", "Failed replies in a row to ask for again, 0 to 10.")] = 2,
    boost: Annotated[float | None, _option("FACTOR", "Raise the output limit after each cut.")] = None,
    max_limit: Annotated[int | None, _option("TOKENS", "Never boost the limit past this.")] = None,
    catalogue: Annotated[Path | None, _option("FILE", "Models' limits, as JSON in LiteLLM's form.")] = None,
    hint: Annotated[list[str] | None, _option("TOOL=TEXT", "Advice for a cut call to a tool. Repeatable.")] = None,
    usage_shows_cut: Annotated[bool, typer.Option(help="Count usage at the limit as a cut.")] = True,
    buffer: Annotated[bool, typer.Option("--buffer", help="Hold text too until the reply is judged.")] = False,
    observe: Annotated[bool, typer.Option("--observe", help="Change nothing, and only report.")] = False,
    backoff: Annotated[float, _option("SECONDS", "The wait before the first retry of a dropped reply.")] = 0.2,
    stall_seconds: Annotated[float, _option("SECONDS", "Drop a reply that makes no progress for this long.")] = 600,
    give_up_seconds: Annotated[float, _option("SECONDS", "Refuse resends for this long after giving up.")] = 30,
    keep_alive_seconds: Annotated[float, _option("SECONDS", "Send a keep-alive after this much silence.")] = 10,
    log_level: Annotated[str, _option("debug|warning|error", "With debug, clean replies are logged too.")] = "warning",
) -> None:
    """Run the guard as a proxy in front of a provider."""
    import logging

    from cutproof.guard.policy import Policy, PolicyError
    from cutproof.guard.proxy import create_app

    if not host:
        stop("--host is empty; give an address, such as 127.0.0.1")
    if log_level not in _LOG_LEVELS:
        stop(f"--log-level must be one of {', '.join(_LOG_LEVELS)}, not {log_level!r}")
    try:
        policy = Policy().override(
            on_cut=on_cut,
            on_text_cut=on_text_cut,
            on_filter=on_filter,
            accept_stops=accept_stops or (),
            max_retries=max_retries,
            boost=boost,
            max_limit=max_limit,
            hints=_hints(hint or []),
            usage_shows_cut=usage_shows_cut,
            buffer=buffer,
            observe=observe,
            backoff=backoff,
            stall_seconds=stall_seconds,
            give_up_seconds=give_up_seconds,
            keep_alive_seconds=keep_alive_seconds,
        )
    except PolicyError as error:
        stop(f"--{error.field.replace('_', '-')} {error.complaint}")
    with stopping_on(ValueError):
        app = create_app(upstream, policy, limits=_limits(catalogue))
    # Only the guard's own logger is turned up: those of HTTP libraries write out URLs, and Gemini's hold a key.
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("cutproof.guard").setLevel(log_level.upper())
    _serve(app, upstream, host, port)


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


def _serve(app: "GuardProxy", upstream: str, host: str, port: int) -> None:
    from contextlib import suppress
    from urllib.parse import urlsplit

    import uvicorn

    from cutproof.fakeserver.serving.server import listening_socket
    from cutproof.guard.clients.hosts import is_loopback

    target = urlsplit(upstream)
    if target.port == port and is_loopback(target.hostname or ""):
        stop(f"the upstream is this proxy itself; give --port another value than {port}")
    try:
        listener = listening_socket(host, port)
        listener.listen(1024)
    except (OSError, TypeError, UnicodeError) as error:
        stop(f"cannot listen on {host} port {port}: {getattr(error, 'strerror', None) or error}")
    address = f"[{host}]" if ":" in host else host
    print(f"Guarding {upstream} on http://{address}:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        # Longer than clients keep an idle connection, so that it is never closed under a new request.
        timeout_keep_alive=120,
        timeout_graceful_shutdown=10,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
