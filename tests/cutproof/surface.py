"""The public surface, a line for each promise. At a release: `python -m tests.cutproof.surface > released/X.txt`."""

import dataclasses
import enum
import inspect
from importlib import import_module
from types import SimpleNamespace

import typer

from cutproof import pytest_plugin
from cutproof.cli import app
from cutproof.conformance.adapters.rules import RULES as ADAPTER_RULES
from cutproof.conformance.agents.rules import RULES as LOOP_RULES
from cutproof.conformance.settings import Settings
from cutproof.scenarios.catalogue import BUILT_IN

PROTOCOLS = {"__enter__", "__aenter__", "__call__"}
# Reachable, but for the fake's own server, or made only by a function of ours.
PRIVATE_MEMBERS = {"handle", "too_big"}
PRIVATE_CONSTRUCTORS = {"cutproof.guard.proxy.GuardProxy"}


def arguments(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name.startswith("_"):
            continue
        yield f"argument {name} {parameter.name}"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"position {name} {parameter.name} {position}"
        if parameter.default is parameter.empty:
            yield f"required {name} {parameter.name}"


def members(name, kind):
    if issubclass(kind, enum.Enum):
        yield from (f"member {name}.{member.name} = {member.value}" for member in kind)
        return
    if name not in PRIVATE_CONSTRUCTORS:
        yield from arguments(name, kind)
    ours = [base for base in kind.__mro__ if base.__module__.startswith("cutproof")]
    names = {member for base in ours for member in vars(base)}
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    for member in names - PRIVATE_MEMBERS:
        if member in PROTOCOLS or not member.startswith(("_", "model_")):
            yield f"member {name}.{member}"
            if inspect.isroutine(method := getattr(kind, member, None)) and member not in PROTOCOLS:
                yield from arguments(f"{name}.{member}", method)


def python_names():
    for home in ("cutproof", "cutproof.guard", "cutproof.guard.proxy"):
        module = import_module(home)
        for name in getattr(module, "__all__", ["GuardProxy", "create_app"]):
            value = getattr(module, name)
            yield f"name {home}.{name}"
            if inspect.isclass(value):
                yield from members(f"{home}.{name}", value)
            elif callable(value):
                yield from arguments(f"{home}.{name}", value)


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"command {name}"
        for parameter in command.params:
            options = (*parameter.opts, *parameter.secondary_opts)
            yield from (f"flag {name} {option}" for option in options if option.startswith("-"))


def pytest_names():
    flags = []
    group = SimpleNamespace(addoption=lambda flag, **details: flags.append(flag))
    pytest_plugin.pytest_addoption(SimpleNamespace(getgroup=lambda name: group))
    yield from (f"flag pytest {flag}" for flag in flags)


def surface():
    return {
        *python_names(),
        *commands(),
        *pytest_names(),
        *(f"setting {field.alias or name}" for name, field in Settings.model_fields.items()),
        *(f"rule {rule}" for rule in (*LOOP_RULES, *ADAPTER_RULES)),
        *(f"scenario {file.relative_to(BUILT_IN).with_suffix('')}" for file in BUILT_IN.rglob("*.yaml")),
    }


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
