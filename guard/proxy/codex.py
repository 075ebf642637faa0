"""Codex takes its base URL from its own configuration and from no variable, so it is given a flag."""

import json
import tomllib
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from cutproof.guard.jsontext import WRONG_SHAPE
from cutproof.guard.proxy.base_urls import Reroute, at_upstream

# Each hands what follows a program's name to that program, in an environment that it leaves alone.
_LAUNCHERS = ("npx", "bunx", "pnpx", "node", "timeout", "nice", "nohup")


def with_codex_rerouted(
    command: list[str],
    environment: Mapping[str, str],
    reroute: Reroute,
    warn: Callable[[str], None],
    upstream: str | None,
) -> list[str]:
    """The command, with a flag that points Codex at the guard. Any other command comes back as it is."""
    start = _start_of_codex(command)
    if start is None:
        return command
    options = list(takewhile(lambda word: word != "--", command[start:]))
    end = start + len(options)
    try:
        key, url = _base_url(options, environment)
        url = at_upstream(upstream, "/v1") if upstream else url
        if url and "--oss" not in options:
            # The last value wins, and one after a subcommand outranks one before it.
            return [*command[:end], "-c", f"{key}={json.dumps(reroute(url))}", *command[end:]]
    except (OSError, *WRONG_SHAPE):
        pass
    warn("Codex is not guarded, since its configuration gives no base URL; set one there, or give --upstream")
    return command


def _start_of_codex(command: list[str]) -> int | None:
    for place, word in enumerate(command):
        name = Path(word).name.partition("@")[0].partition(".")[0]
        if name == "codex":
            return place
        if not (name in _LAUNCHERS or word.startswith("-") or word[:1].isdigit()):
            break
    return None


def _base_url(options: list[str], environment: Mapping[str, str]) -> tuple[str, str | None]:
    """The name of the setting that holds Codex's base URL, and its value."""
    home = Path(environment.get("CODEX_HOME") or Path.home() / ".codex")
    settings = _read(home / "config.toml")
    flags = dict(_overrides(options))
    profile = next(_values(options, "-p", "--profile"), flags.get("profile") or settings.get("profile"))
    if profile:
        prefix = f"profiles.{profile}."
        settings |= {key.removeprefix(prefix): value for key, value in settings.items() if key.startswith(prefix)}
        settings |= _read(home / f"{profile}.config.toml")
    settings |= flags
    provider = settings.get("model_provider", "openai")
    if provider != "openai":
        key = f"model_providers.{provider}.base_url"
        return key, settings.get(key)
    # With a stored login, the default depends on its kind.
    default = "https://api.openai.com/v1" if environment.get("CODEX_API_KEY") and "exec" in options else None
    return "openai_base_url", settings.get("openai_base_url") or default


def _read(file: Path) -> dict[str, Any]:
    return dict(_flattened(tomllib.loads(file.read_text(encoding="utf-8-sig")))) if file.exists() else {}


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _overrides(options: list[str]) -> Iterator[tuple[str, Any]]:
    for override in _values(options, "-c", "--config"):
        try:
            yield from _flattened(tomllib.loads(override))
        except ValueError:
            key, _, value = override.partition("=")
            yield key.strip(), value.strip()  # Codex takes what is no TOML as a string.


def _values(options: list[str], short: str, long: str) -> Iterator[str]:
    for word, following in pairwise([*options, ""]):
        if word in (short, long):
            yield following
        elif word.startswith(f"{long}="):
            yield word.partition("=")[2]
        elif word.startswith(short):
            yield word.removeprefix(short).removeprefix("=")
