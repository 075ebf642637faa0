"""An output that cannot be written costs neither the other outputs nor a true exit code."""

import json
import os
import subprocess

import pytest

from tests.cutproof.conftest import CLOSED, CUTPROOF


def test_a_reader_that_leaves_changes_nothing(project):
    reading, writing = os.pipe()
    os.close(reading)
    words = ["check", *CLOSED, "--json", "r.json", "--markdown", "/dev/stdout", "agent:careful"]
    done = subprocess.run([*CUTPROOF, *words], cwd=project.path, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")
    assert json.loads((project.path / "r.json").read_text())["exit_code"] == 0


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
@pytest.mark.parametrize("flags,named", [(["--json", "/dev/full"], b"/dev/full"), ([], b"standard output")])
def test_a_full_disk_is_named(project, flags, named):
    words = ["check", *CLOSED, *flags, "--junit", "r.xml", "agent:careful"]
    with open(os.devnull if flags else "/dev/full", "w") as stdout:
        done = subprocess.run([*CUTPROOF, *words], cwd=project.path, stdout=stdout, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"error: " + named + b": No space left on device\n")
    assert (project.path / "r.xml").exists()
