"""`cutproof sweep`: a search for the cut that breaks an agent."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cutproof.cli import options
from cutproof.cli.errors import stop

if TYPE_CHECKING:
    from cutproof.conformance.agents.sweep import Search
    from cutproof.conformance.running.runner import Runner

commands = typer.Typer()


@commands.command()
@options.with_flags
def sweep(
    target: options.TargetWords = None,
    examples: Annotated[int, typer.Option(min=1, metavar="N", help="How many cuts to try.")] = 100,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Repeat an earlier search.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where a failure is saved.")] = Path("cutproof-scenarios"),
    **flags: Any,
) -> None:
    """Search for a cut that makes an agent fail.

    It varies cut points, chunk sizes and endings, and saves the smallest failure as a scenario.
    """
    try:
        from cutproof.conformance.agents.sweep import Search
    except ImportError:
        stop('this needs the sweep extra: pip install ".[sweep]" in a clone of cutproof, or pip install hypothesis')
    import random

    from cutproof.cli.reporting import running
    from cutproof.conformance.agents.scripted_agent import AgentCheck
    from cutproof.conformance.running.runner import Runner
    from cutproof.conformance.settings import Settings, as_typed
    from cutproof.conformance.targets.naming import find_targets
    from cutproof.scenarios.loader import CONTROL, find_scenario

    seed = random.randrange(1_000_000) if seed is None else seed
    exit_code = 0
    with running():
        typed = as_typed("sweep", flags | {"examples": examples, "seed": seed, "out": out})
        settings = Settings.load(flags | {"target": target}, typed=typed)
        if out.is_file():
            stop(f"{out}: --out takes a folder, and this is a file")
        for one in find_targets(settings.target):
            with Runner(one, settings) as runner:
                agent = AgentCheck(runner, find_scenario(CONTROL))
                if agent.stopped:
                    stop(agent.stopped)
                if settings.guard:
                    print(f"Guard policy: {settings.policy_in_words}")
                print(f"Searching with --seed {seed}", flush=True)
                search = Search(agent, settings.strict)
                search.run(examples, seed)
            if search.smallest:
                _save(search, runner, out, seed)
                raise typer.Exit(1)
            tried = search.tried
            print(f"No failure in {tried.total() - tried['skip']} cuts; {tried['inconclusive']} were inconclusive.")
            if tried["inconclusive"] or tried["skip"] == tried.total():
                exit_code = 2
    raise typer.Exit(exit_code)


def _save(search: "Search", runner: "Runner", folder: Path, seed: int) -> None:
    from hashlib import sha256

    from cutproof.conformance.agents.rules import RULES
    from cutproof.conformance.agents.sweep import as_yaml
    from cutproof.conformance.files import write_atomically
    from cutproof.conformance.reports.findings.ranking import Finding
    from cutproof.conformance.reports.rendering import terminal
    from cutproof.conformance.reports.rendering.escaping import one_line
    from cutproof.conformance.reports.report import Report
    from cutproof.conformance.running.describing import rerun_command

    assert search.smallest and search.rule
    keys, case = search.smallest
    text = as_yaml(keys, f"A sweep with seed {seed} found that this cut breaks {search.rule}.")
    # The file is named by its content, so that it never replaces another find.
    case.scenario = f"sweep/{search.rule.replace('.', '-')}-{sha256(text.encode()).hexdigest()[:8]}"
    # The folder is no part of the search's own settings, where its files would be consent to call the tools they name.
    is_listed = folder.absolute() in runner.settings.scenarios
    case.rerun = rerun_command(runner, "check", case.scenario, [] if is_listed else [folder])
    path = folder / f"{case.scenario}.yaml"
    write_atomically(path, text)
    result = next(result for result in case.results if result.rule == search.rule)
    report = Report(cases=[case], rules={search.rule: RULES[search.rule].text})
    terminal.show_finding(terminal.new_console(), Finding(report, [(case, result)], symptoms=[]), number=1)
    print(f"Saved {one_line(str(path))} after {search.tried.total()} runs, with seed {seed}.")
