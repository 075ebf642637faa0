"""The commands that judge an agent."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cutproof.cli import options
from cutproof.cli.errors import stop, stopping_on

commands = typer.Typer()


@commands.command()
def demo() -> None:
    """Watch a cut reply defeat a naive loop, but not a guarded one. It needs no key and no network."""
    from cutproof.cli.reporting import running
    from cutproof.conformance.demo.incident import show
    from cutproof.conformance.reports.rendering.terminal import new_console

    with running():
        show(new_console())


@commands.command()
@options.with_flags
def check(
    target: options.TargetWords = None,
    **flags: Any,
) -> None:
    """Run the suite against an agent.

    Exit 0: no failure. Exit 1: a failure. Exit 2: bad usage, or something could not be judged.
    """
    from cutproof.cli.reporting import run_and_report
    from cutproof.conformance.agents import check
    from cutproof.conformance.agents.guard_trials import try_the_guard
    from cutproof.conformance.targets.naming import find_targets

    run_and_report(
        flags | {"target": target},
        lambda settings, progress: check.check(find_targets(settings.target), settings, progress),
        lambda report, settings, progress: try_the_guard(report, find_targets(settings.target), settings, progress),
    )


@commands.command()
@options.with_flags
def merge(
    reports: Annotated[
        list[Path], typer.Argument(metavar="REPORT", help="A file that --json wrote.", show_default=False)
    ],
    **flags: Any,
) -> None:
    """Join JSON reports. They may be the shards of one run, or runs of several agents."""
    from cutproof.cli.reporting import finish
    from cutproof.conformance.reports import merging
    from cutproof.conformance.reports.rendering.writing import check_outputs
    from cutproof.conformance.settings import Settings
    from cutproof.scenarios.documents import DocumentError

    with stopping_on(DocumentError):
        settings = Settings.load(flags)
        check_outputs(settings)
        report = merging.merge([merging.load_report(path) for path in reports])
    finish(report, settings)


@commands.command()
def explain(
    name: Annotated[
        str | None, typer.Argument(metavar="RULE", help="An id, such as refuse.cut-call.", show_default=False)
    ] = None,
) -> None:
    """Print a rule and its remedy, or list the rules."""
    from textwrap import fill

    from cutproof.conformance.rule_words import RULE_WORDS
    from cutproof.scenarios.catalogue import built_in_files, read_built_in
    from cutproof.scenarios.documents import nearest

    if name is None:
        in_order = sorted(RULE_WORDS, key=lambda rule_id: (rule_id.startswith("adapter."), rule_id))
        print("\n".join(f"{rule_id:26} {RULE_WORDS[rule_id].sentence}" for rule_id in in_order))
    elif name in RULE_WORDS:
        words = RULE_WORDS[name]
        print(f"{name} ({words.level})\n\n{fill(words.sentence)}\n\n{fill(f'Remedy: {words.remedy}')}")
    elif name in built_in_files():
        print(f"{name}\n\n{fill(read_built_in(name)['summary'])}\n\n`cutproof show {name}` prints its bytes.")
    else:
        stop(f"no rule is named {name!r}{nearest(name, RULE_WORDS) or '; `cutproof explain` lists them'}")
