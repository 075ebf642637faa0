"""The command line. Command modules import their machinery when run, so that `--help` stays quick."""

import typer

from cutproof.cli import guard, scenarios, serve

app = typer.Typer(
    help="Shows whether an agent survives a model reply that was cut off, and gives it the fix.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (guard, serve, scenarios):
    app.add_typer(module.commands)


@app.callback()
def _options() -> None:
    pass


def main() -> None:
    app(prog_name="cutproof")
