"""The command line. Command modules import their machinery when run, so that `--help` stays quick."""

from typing import Annotated

import typer

from cutproof.cli import capture, certify, check, guard, mcp, record, scenarios, serve, sweep
from cutproof.version import __version__

app = typer.Typer(
    help="Shows whether an agent survives a model reply that was cut off, and gives it the fix.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (check, record, certify, guard, serve, mcp, scenarios, sweep, capture):
    app.add_typer(module.commands)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cutproof {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass
