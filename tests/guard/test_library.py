"""The small parts: policy, streak, joining and the file tool."""

import subprocess
import sys

import pytest

from cutproof.guard import Failure, FailureStreak, Policy, write_file


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("on_cut", value) for value in ("retry", False, None)],
        *[("max_retries", value) for value in (-1, 11, 1.5, True, "2")],
        *[("boost", value) for value in (0, 1, float("nan"), float("inf"), "2")],
        *[("hints", value) for value in (["a"], {"a": ""}, {"a": 1})],
        ("max_limit", 0),
        ("siblings", "all"),
        ("on_text_cut", "off"),
        ("usage_shows_cut", "no"),
        ("backoff", -1),
        ("stall_seconds", 0),
        ("on_event", "print"),
    ],
)
def test_an_invalid_policy_is_refused_when_built(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be") as raised:
        Policy(**{name: value})
    assert (raised.value.field, f"{name} {raised.value.complaint}") == (name, str(raised.value))


def test_a_policy_is_overridden_field_by_field():
    shared = Policy(max_retries=5, boost=2, hints={"a": "One."})
    own = shared.override(boost=None, hints={"b": "Two."})
    assert own == Policy(max_retries=5, hints={"a": "One.", "b": "Two."})
    with pytest.raises(ValueError, match="no field 'retries'"):
        shared.override(retries=1)


def test_a_streak_needs_the_same_tool_and_class():
    streak = FailureStreak()
    assert not any(streak.failed("write", kind) for kind in (Failure.CUT, Failure.INVALID_ARGUMENTS, Failure.NOT_FOUND))
    assert not streak.failed("shell", Failure.NOT_FOUND)
    assert not streak.failed("write", Failure.NOT_FOUND)
    assert "3 times" in streak.failed("write", Failure.NOT_FOUND)
    streak.succeeded("write")
    assert not streak.failed("write", Failure.NOT_FOUND)


def test_write_file_overwrites_and_appends(tmp_path):
    path = tmp_path / "new" / "notes.txt"
    write_file(str(path), "old")
    write_file(str(path), "one\r\n")
    write_file(str(path), "two 🌱", "append")
    assert path.read_bytes() == "one\r\ntwo 🌱".encode()
    assert not any(word in write_file.__doc__ for word in ("trunc", "cut", "limit"))


@pytest.mark.parametrize(
    ("content", "mode"), [("", "append"), (None, "overwrite"), ("\ud83d", "overwrite"), ("a", "w")]
)
def test_a_refused_write_leaves_the_file_alone(tmp_path, content, mode):
    (path := tmp_path / "notes.txt").write_text("safe")
    with pytest.raises(ValueError):
        write_file(str(path), content, mode)
    assert path.read_text() == "safe"


def test_importing_the_guard_loads_no_machinery():
    code = "import sys, cutproof.guard; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert not loaded & {"starlette", "uvicorn", "typer", "pytest", "cutproof.fakeserver", "cutproof.guard.proxy"}
