"""Whatever is done to a reply, it imports or is refused with a message."""

import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutproof.conformance.capture.captured import CaptureError
from cutproof.conformance.capture.importing import import_file
from cutproof.scenarios.loader import load_scenario
from tests.guard.support import CUT_CALL, NAMES, PROSE, THOUGHT, WRITE, rendered

VALUES = re.compile(rb'(?<=":)(?:"(?:[^"\\]|\\.)*"|\d+|null|true|false|\[\]|\{\})')
ODD = [b"null", b"0", b"-1", b"1e99", b"true", b'""', b'"length"', b'"\\ud83d"', b"[]", b"[0]", b"{}", b'{"a":[]}']


@st.composite
def damaged(draw, dialect):
    body = rendered(dialect, draw(st.booleans()), reasoning=THOUGHT, text=PROSE, calls=[WRITE, WRITE], fault=CUT_CALL)
    for _ in range(draw(st.integers(0, 3))):
        value = draw(st.sampled_from(list(VALUES.finditer(body))))
        body = body[: value.start()] + draw(st.sampled_from(ODD)) + body[value.end() :]
    return body[: draw(st.none() | st.integers(0, len(body)))]


@pytest.mark.parametrize("dialect", NAMES)
@settings(max_examples=25)
@given(data=st.data())
def test_a_damaged_reply_gives_a_scenario_or_a_message(tmp_path_factory, dialect, data):
    file = tmp_path_factory.getbasetemp() / "damaged"
    file.write_bytes(data.draw(damaged(dialect)))
    with suppress(CaptureError):
        file.write_text(
            import_file(file, data.draw(st.sampled_from([None, 1, 1024])), None).scenarios[1], encoding="utf-8"
        )
        assert load_scenario(file).turns
