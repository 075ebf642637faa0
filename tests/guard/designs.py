"""The reference loop under the settings that docs/guard-library.md gives for three published designs."""

from cutproof.conformance.demo.reference import run
from cutproof.guard import Policy

RAVEN = Policy(siblings="run", hints={"write_file": 'Send it in parts, with mode="append".'})
EVERRUNS = Policy(on_cut="continue", max_retries=2)  # These are the defaults.
HERMES = Policy(max_retries=3, boost=2, siblings="withhold")


def raven(task):
    return run(task, policy=RAVEN.override(backoff=0))


def everruns(task):
    return run(task, policy=EVERRUNS.override(backoff=0))


def hermes(task):
    return run(task, policy=HERMES.override(backoff=0))
