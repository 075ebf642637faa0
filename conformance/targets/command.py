"""A program in any language: one process a case, and perhaps a service that it drives."""

import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from cutproof.conformance.observed.transcript import Ending
from cutproof.conformance.targets.base import Driver, Job, Site, Target
from cutproof.conformance.targets.processes import Process
from cutproof.conformance.targets.recipe import Recipe, ServiceSettings, fill
from cutproof.conformance.targets.service import Service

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

    @property
    def has_service(self) -> bool:
        return self.recipe.service is not None

    def driver(self, site: Site) -> Driver:
        service = self.recipe.service
        return _ServiceDriver(self, site, service) if service else _CommandDriver(self, site)

    def launch(self, command: Sequence[str], site: Site, job: Job, home: str) -> Process:
        """Write the recipe's files and start one of its commands. Raises `OSError`."""
        values = self._values(job, home)
        for name, text in self.recipe.files.items():
            path = Path(job["workdir"], fill(name, values))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(fill(text, values).encode())
        return self.start(command, site, job, home)

    def _values(self, job: Job, home: str) -> dict[str, str]:
        of_the_job = {name: str(value) for name, value in job.items()}
        return {"python": sys.executable, "home": home} | self.values | of_the_job

    def start(self, command: Sequence[str], site: Site, job: Job, home: str) -> Process:
        values = self._values(job, home)
        environment = site.environment() | {"CUTPROOF_PROMPT": job["prompt"], "CUTPROOF_WORKDIR": job["workdir"]}
        if self.own_home:
            environment["HOME"] = home
            for name in _HOME_OVERRIDES:
                environment.pop(name, None)
        if self.recipe.service:
            environment["PYTHONUNBUFFERED"] = "1"  # Or what the service prints would turn up in a later case.
        for name, value in self.recipe.env.items():
            environment[name] = fill(value, values)
        cwd = fill(self.recipe.cwd, values) if self.recipe.cwd else None
        if cwd:
            environment["PWD"] = str(Path(cwd).absolute())
        return Process([fill(word, values) for word in command], environment, site.janitor, cwd)


class _CommandDriver(Driver):
    def __init__(self, target: CommandTarget, site: Site) -> None:
        self._target = target
        self._site = site

    def run(self, job: Job) -> Ending:
        recipe = self._target.recipe
        home = tempfile.mkdtemp(prefix="home-", dir=self._site.folder)
        try:
            ending = self._finish(self._target.launch(recipe.command, self._site, job, home))
            if recipe.follow_up and "follow_up" in job and ending.how == "exited":
                self._site.on_second_run()
                second_job = job | {"prompt": job["follow_up"]}
                ending = self._finish(self._target.start(recipe.follow_up, self._site, second_job, home))
        except OSError as error:
            return Ending("not_started", error=f"{error.filename}: {error.strerror}")
        finally:
            shutil.rmtree(home, ignore_errors=True)
        return ending

    def _must_stop(self) -> bool:
        return self._site.must_stop() or self._site.is_settled()

    def _finish(self, process: Process) -> Ending:
        try:
            how = process.wait(self._site.timeout, self._must_stop)
        finally:
            process.end()
        answer = process.stdout.take()
        log = _OUR_OWN_NOISE.sub("", process.stderr.take())
        if how == "timeout" or how == "stopped":
            return Ending(how, answer, log)
        return Ending("exited", answer, log, exit_code=process.exit_code)


class _ServiceDriver(_CommandDriver):
    def __init__(self, target: CommandTarget, site: Site, settings: ServiceSettings) -> None:
        super().__init__(target, site)
        self._service = Service(partial(target.launch, settings.command, site), site, settings.ready)

    def run(self, job: Job) -> Ending:
        if not self._service.is_running:
            failed = self._service.start(job)
            if failed:
                return failed
        return super().run(job | {"port": self._service.port})

    def _must_stop(self) -> bool:
        # A case that is only settled is played out, since stopping it would cost a restart.
        return self._site.must_stop()

    def _finish(self, process: Process) -> Ending:
        service = self._service.process
        assert service
        service.take_output()
        process.also_drain(service)
        ending = super()._finish(process)
        ending.log += _OUR_OWN_NOISE.sub("", service.take_output())
        if service.exit_code is not None:
            ending.log += f"\n[the service exited with {service.exit_code}]\n"
        if ending.how != "exited":
            self.close()  # It may still be at work on this case, and would send its requests into the next.
        return ending

    def close(self) -> None:
        self._service.close()
