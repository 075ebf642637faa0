"""`cutproof serve`: the fake provider on its own."""

import typer

commands = typer.Typer()
