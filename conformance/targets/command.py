"""A program in any language: one process a case."""

import re
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from cutproof.conformance.observed.transcript import Ending
from cutproof.conformance.targets.base import Driver, Job, Site, Target
from cutproof.conformance.targets.processes import Process
from cutproof.conformance.targets.recipe import Recipe, fill

# Programs look for their settings here before they look in HOME.
_HOME_OVERRIDES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")
# Node 22 warns about the proxy variables that we set.
_OUR_OWN_NOISE = re.compile(r"\(node:\d+\) \[UNDICI-EHPA\].*\n(\(Use `\S+ --trace-warnings.*\n)?")


@dataclass(kw_only=True)
class CommandTarget(Target):
    recipe: Recipe
    values: dict[str, str] = field(default_factory=dict)
    """The placeholders that are the same in every case."""
    own_home: bool = False

    @property
    def can_follow_up(self) -> bool:
        return self.recipe.follow_up is not None or "{follow_up}" in self.recipe.model_dump_json()

    def driver(self, site: Site) -> Driver:
        return _CommandDriver(self, site)

    def launch(self, site: Site, job: Job, home: str) -> Process:
        """Write the recipe's files and start its command. Raises `OSError`."""
        values = self._values(job, home)
        for name, text in self.recipe.files.items():
            path = Path(job["workdir"], fill(name, values))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(fill(text, values).encode())
        return self.start(self.recipe.command, site, job, home)

    def _values(self, job: Job, home: str) -> dict[str, str]:
        return {"python": sys.executable, "home": home, **self.values, **{k: str(v) for k, v in job.items()}}

    def start(self, command: list[str], site: Site, job: Job, home: str) -> Process:
        values = self._values(job, home)
        environment = site.environment() | {"CUTPROOF_PROMPT": job["prompt"], "CUTPROOF_WORKDIR": job["workdir"]}
        if self.own_home:
            environment = {k: v for k, v in environment.items() if k not in _HOME_OVERRIDES} | {"HOME": home}
        environment |= {name: fill(value, values) for name, value in self.recipe.env.items()}
        cwd = fill(self.recipe.cwd, values) if self.recipe.cwd else None
        if cwd:
            environment["PWD"] = str(Path(cwd).absolute())
        return Process([fill(word, values) for word in command], environment, site.janitor, cwd)


class _CommandDriver(Driver):
    def __init__(self, target: CommandTarget, site: Site) -> None:
        self._target = target
        self._site = site

    def run(self, job: Job) -> Ending:
        home = tempfile.mkdtemp(prefix="home-", dir=self._site.folder)
        second = self._target.recipe.follow_up if "follow_up" in job else None
        try:
            ending = self._finish(self._target.launch(self._site, job, home))
            if second and ending.how == "exited":
                self._site.on_second_run()
                ending = self._finish(self._target.start(second, self._site, job | {"prompt": job["follow_up"]}, home))
        except OSError as error:
            return Ending("not_started", error=f"{error.filename}: {error.strerror}")
        finally:
            shutil.rmtree(home, ignore_errors=True)
        return ending

    def _finish(self, process: Process) -> Ending:
        site = self._site
        try:
            how = process.wait(site.timeout, lambda: site.must_stop() or site.is_settled())
        finally:
            process.end()
        answer = process.stdout.take()
        log = _OUR_OWN_NOISE.sub("", process.stderr.take())
        if how == "timeout" or how == "stopped":
            return Ending(how, answer, log)
        return Ending("exited", answer, log, exit_code=process.exit_code)
