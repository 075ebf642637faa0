"""`cutproof certify`: the checks for adapters and gateways."""

import typer

commands = typer.Typer()
