"""Turns what the user typed into targets."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from cutproof.conformance.targets.base import Target, TargetError
from cutproof.conformance.targets.command import CommandTarget
from cutproof.conformance.targets.function import FunctionTarget
from cutproof.conformance.targets.inside.invoke import CALL_AGENT
from cutproof.conformance.targets.recipe import Recipe
from cutproof.scenarios.catalogue import SUFFIXES
from cutproof.scenarios.documents import load_document

FORMS = "give a function (agent.py:run), a recipe (agent.yaml), or a command after -- (-- my-agent -p '{prompt}')"


def find_targets(words: Sequence[str], shim: str = CALL_AGENT) -> list[Target]:
    """One target, or one for each combination in a recipe's matrix."""
    if not words:
        raise TargetError(f"there is no target: {FORMS}")
    if len(words) == 1 and words[0].lower().endswith(SUFFIXES):
        return _recipe_targets(words[0])
    source, _, name = words[0].rpartition(":")
    is_dotted_name = all(part.isidentifier() for part in name.split("."))
    if len(words) == 1 and source and is_dotted_name:
        is_path = source.endswith(".py") or os.sep in source
        if is_path and not os.path.isfile(source):
            raise TargetError(f"{source}: no such file; the path counts from {os.getcwd()}")
        return [FunctionTarget(arguments=list(words), source=source, name=name, shim=shim)]
    # A program whose name has a placeholder can only be looked for once that is filled.
    if "{" not in words[0] and not shutil.which(words[0]):
        if words[0].endswith(".py"):
            raise TargetError(f"name the function, as in {words[0]}:run, or run the file: -- python {words[0]}")
        cause = "it is not executable" if os.path.exists(words[0]) else "no such command"
        raise TargetError(f"{words[0]}: {cause}; {FORMS}")
    return [CommandTarget(arguments=["--", *words], recipe=Recipe(command=list(words)))]


def _recipe_targets(file: str) -> list[Target]:
    recipe = load_document(Path(file), Recipe)
    return [
        CommandTarget(
            arguments=[file],
            configuration=" ".join(f"{key}={value}" for key, value in values.items()),
            tools=recipe.tools,
            finish=recipe.finish,
            syntax=recipe.syntax,
            env=recipe.env,
            recipe=recipe,
            values=values | {"recipe_dir": str(Path(file).absolute().parent)},
            own_home=True,
        )
        for values in recipe.combinations()
    ]
