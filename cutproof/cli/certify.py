"""`cutproof certify`: the checks for adapters and gateways."""

from typing import Annotated

import typer

from cutproof.cli import options

commands = typer.Typer()


@commands.command()
def certify(
    target: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TARGET",
            help="An adapter (adapter.py:complete), or a gateway that listens on {port} (gateway.yaml, -- COMMAND...)",
            show_default=False,
        ),
    ] = None,
    scenario: options.ScenarioGlobs = None,
    scenarios: options.ScenarioFolders = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
    markdown: options.MarkdownFile = None,
    certificate: options.CertificateFile = None,
    subject: options.Subject = None,
    subject_version: options.SubjectVersion = None,
    baseline: options.BaselineFile = None,
    update_baseline: options.UpdateBaseline = False,
    strict: options.Strict = None,
    jobs: options.Jobs = None,
    shard: options.Shard = None,
    timeout: options.Timeout = None,
    stall: options.Stall = None,
    allow_network: options.AllowNetwork = None,
) -> None:
    """Check that a cut stays visible through a provider adapter or a gateway.

    Exit 0: no failure. Exit 1: a failure. Exit 2: bad usage, or something could not be judged.
    """
    flags = dict(locals())
    from cutproof.cli.reporting import run_and_report
    from cutproof.conformance.adapters import certify

    run_and_report(
        flags,
        lambda settings, progress: certify.certify(certify.find_subjects(settings.target), settings, progress),
    )
