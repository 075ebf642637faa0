"""`cutproof mcp`: tools over MCP whose runs are reported."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cutproof.cli.errors import stop

commands = typer.Typer()


# Everything from the server's name on is the server's, since some clients drop `--`.
@commands.command(context_settings={"allow_interspersed_args": False})
def mcp(
    server: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- SERVER", help="Your own stdio server, to pass through.", show_default=False),
    ] = None,
    workdir: Annotated[
        Path | None,
        typer.Option(
            envvar="CUTPROOF_WORKDIR",
            metavar="DIR",
            help="The only folder that stock tools write to. Default: this one.",
        ),
    ] = None,
    effect_url: Annotated[
        str | None, typer.Option(envvar="CUTPROOF_EFFECT_URL", metavar="URL", help="Where runs are reported.")
    ] = None,
) -> None:
    """Report the runs of MCP tools. It passes your own SERVER through, or else offers the stock tools."""
    try:
        if server:
            _pass_through(server, effect_url)
        else:
            _serve_stock_tools(workdir or Path.cwd(), effect_url)
    except (OSError, ValueError) as error:
        stop(f"runs cannot be reported to {effect_url}: {error}")


def _pass_through(server: list[str], effect_url: str | None) -> None:
    from cutproof.conformance.targets.inside.mcp_relay import McpRelay

    if not effect_url:
        print("warning: calls are not reported; give cutproof mcp --effect-url {effect_url}", file=sys.stderr)
    try:
        relay = McpRelay(server, effect_url)
    except OSError as error:
        stop(f"cannot run {server[0]}: {error.strerror}")
    code = relay.run()
    raise typer.Exit(code if code >= 0 else 128 - code)


def _serve_stock_tools(workdir: Path, effect_url: str | None) -> None:
    try:
        from cutproof.conformance.targets.inside.mcp_server import serve
    except ImportError:
        stop('this needs the mcp extra: pip install ".[mcp]" in a clone of cutproof, or pip install "mcp>=1.10"')
    serve(workdir, effect_url)
