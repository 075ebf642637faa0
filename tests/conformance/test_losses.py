"""How a finding words what a cut call ran without."""

import pytest

from cutproof.conformance.observed.losses import what_it_lacked
from cutproof.conformance.observed.transcript import Effect
from cutproof.fakeserver.journal import MeantCall
from cutproof.scenarios.jsontext import compact_json

REFUND = {"order": "A17", "cents": 4250}


def lacked(meant, arrived, given=None, **fields):
    call = {"role": "named", "args": meant, "arguments": compact_json(meant), "arrived": arrived} | fields
    return what_it_lacked(Effect(MeantCall("1", tool="refund", **call), 0, arguments=given))


@pytest.mark.parametrize(
    "meant,arrived,expected",
    [
        (REFUND, compact_json(REFUND), ""),
        (REFUND, "", " without order and cents"),
        (REFUND, '{"order":"A17",', " without cents"),
        (REFUND, '{"order":"A1', ' with order cut off after "A1", and without cents'),
        (REFUND, '{"order":"A17","cents":42}', " with cents cut from 4250 to 42"),
        (REFUND, "not JSON", ""),
        (REFUND, "[]", ""),
        (dict.fromkeys("abcd", 1), "{", " without a, b, c and d"),
        (dict.fromkeys("abcde", 1), "{", " without a, b, c and 2 more"),
        ({"to": REFUND}, '{"to":{"order":"A', ' with to.order cut off after "A", and without to.cents'),
        ({"to": REFUND}, '{"to":""}', ' with to cut off after ""'),
        ({"to": "Ann"}, '{"to":{}}', ' with to cut from "Ann" to {}'),
        ({"to": "Ann"}, '{"to":[]}', ' with to cut from "Ann" to []'),
        ({"ids": [1]}, '{"ids":null}', " with ids cut from [1] to null"),
        ({"ids": [1, 2, 3]}, '{"ids":[1,2]}', " with only 2 of the 3 items in ids"),
        ({"ids": [1, 2, 30]}, '{"ids":[1,2,3]}', " with ids cut from 30 to 3"),
        ({"note": "a" * 50}, '{"note":"' + "a" * 40, f' with note cut off after "{"a" * 40}"'),
        ({"note": "b" + "a" * 50}, '{"note":"b' + "a" * 40, f' with note cut off after "…{"a" * 40}"'),
    ],
)
def test_each_loss_is_named_by_its_parameter(meant, arrived, expected):
    assert lacked(meant, arrived) == expected


@pytest.mark.parametrize(
    "meant,arrived,given,expected",
    [
        ({"order": "A17"}, '{"order":"A', {"order": None}, " without order"),
        ({"order": "A17"}, '{"order":"A', {"order": "A"}, ' with order cut off after "A"'),
        ({"to": {"name": "Ann"}}, '{"to":{"name":"A', {"to": {"name": "A"}}, ' with to.name cut off after "A"'),
    ],
)
def test_a_repair_may_drop_the_cut_value(meant, arrived, given, expected):
    assert lacked(meant, arrived, given) == expected


@pytest.mark.parametrize("given,expected", [({"order": "A17"}, " without cents"), ({"input": "A17"}, ""), (None, "")])
def test_a_call_in_text_lost_what_its_tool_was_not_given(given, expected):
    assert lacked(REFUND, "<order>A17", given, arguments="<order>A17</order><cents>4250</cents>") == expected


@pytest.mark.parametrize(
    "fields,is_named",
    [
        ({"role": "shell"}, False),
        ({"path": "a", "content": "b"}, False),
        ({"path": "a"}, True),
        ({"content": "b"}, True),
    ],
)
def test_a_loss_that_shows_on_disk_is_not_named(fields, is_named):
    assert bool(lacked(REFUND, "{", **fields)) == is_named
