"""The commands that learn a scenario from a real reply."""

import typer

commands = typer.Typer()
