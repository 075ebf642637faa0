"""`cutproof guard`: the guard as a proxy."""

import typer

commands = typer.Typer()
