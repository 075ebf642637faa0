"""`cutproof record`: one real run, saved for `cutproof check --recording`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from cutproof.cli import options
from cutproof.cli.errors import stop

commands = typer.Typer()


@commands.command()
def record(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The HAR file to write.")],
    target: options.TargetWords = None,
    prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The target's task.prompt or {prompt}. It is saved in the file.")
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The time that the run may take.")] = 600,
) -> None:
    """Record one real run. The target keeps its keys, reaches its real provider, and runs its real tools.

    Exit 2: the provider or the target failed, and nothing was written.
    """
    from cutproof.cli.reporting import running
    from cutproof.conformance.recorder import run
    from cutproof.conformance.reports.rendering.escaping import visible
    from cutproof.conformance.settings import Settings, as_typed
    from cutproof.conformance.targets.naming import find_targets
    from cutproof.conformance.wording import counted

    def warn(message: str) -> None:
        print(f"warning: {visible(message.replace('guarded', 'recorded'))}", file=sys.stderr)

    with running():
        settings = Settings.load({"target": target, "timeout": timeout})
        first, *others = find_targets(settings.target)
        if others:
            stop("a recording is one run, and this recipe has a matrix; record a copy with one value for each key")
        recorded = run.record(first, output, prompt, settings.timeout, warn)
    check = as_typed("check", {"recording": output, "call": recorded.called_tools})
    print(visible(f"Recorded {counted(recorded.model_replies, 'model call')} in {output}. Next:\n"))
    print(visible(f"  {shlex.join([*check, *first.arguments])}"))
    if recorded.called_tools:
        print("\nEach --call lets the cases run that tool, many times and with cut arguments. Stub any that does harm.")
