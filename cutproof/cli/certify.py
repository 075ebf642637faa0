"""`cutproof certify`: the checks for adapters and gateways."""

from typing import Annotated, Any

import typer

from cutproof.cli import options

commands = typer.Typer()


@commands.command()
@options.with_flags
def certify(
    target: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TARGET",
            help="An adapter (adapter.py:complete), or a gateway that listens on {port} (gateway.yaml, -- COMMAND...)",
            show_default=False,
        ),
    ] = None,
    **flags: Any,
) -> None:
    """Check that an adapter or a gateway keeps a cut visible.

    Exit 0: no failure. Exit 1: a failure. Exit 2: bad usage, or something could not be judged.
    """
    from cutproof.cli.reporting import run_and_report
    from cutproof.conformance.adapters import certify

    run_and_report(
        flags | {"target": target},
        lambda settings, progress: certify.certify(certify.find_subjects(settings.target), settings, progress),
    )
