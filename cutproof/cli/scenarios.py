"""Commands for people who write scenarios."""

import typer

commands = typer.Typer()
