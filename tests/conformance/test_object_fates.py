"""What is made of a program's output after a structured answer was cut. Three rules rest on this reading."""

import json
from dataclasses import replace

import pytest

from cutproof.conformance.observed.objects import fate_of_the_answer, handed_on
from cutproof.conformance.observed.transcript import Ending
from cutproof.fakeserver.scripted.agent import Guess
from cutproof.fakeserver.values import Message
from tests.conformance.clauses import exchange, having, in_control
from tests.conformance.extractors import Extractor
from tests.conformance.recordings import transcript_of
from tests.conformance.rule_clauses.partial import gives, prints

pytestmark = pytest.mark.usefixtures("shared_runner")
REPAIRS = Extractor(on_cut="repair")
ASKS_AGAIN = Extractor(on_cut="ask")
CUT = "structured/inside-string"
ORDER = {"vendor": "Acme Lamps", "cents": 4250}
HALF, WHOLE = "vendor=Acme Lamps", "vendor=Acme Lamps cents=4250"
LONG = f"{WHOLE} {'.' * 171}"


def fate(output, usual=WHOLE, *changes, meant=ORDER, clean=None, loop=REPAIRS):
    """As `partial: cents`. `meant` is the model's object, and `clean` the control's if that is another."""
    transcript = transcript_of(loop, CUT)
    transcript.exchanges[0].meant_text = json.dumps(meant)
    transcript.control.exchanges[0].meant_text = json.dumps(clean or meant)
    for change in (gives(output, usual), *changes):
        change(transcript)
    found = fate_of_the_answer(transcript)
    return f"{found.what}: {', '.join(leaf.name for leaf in found.lost)}".removesuffix(": ")


def logs(log, usually=""):
    def change(transcript):
        transcript.ending.log, transcript.control.ending.log = log, usually

    return change


@pytest.mark.parametrize(
    "meant,usual,output,expected",
    [
        (ORDER, WHOLE, WHOLE, "whole"),
        (ORDER, WHOLE, HALF, "partial: cents"),
        (ORDER, WHOLE, "NULL", "nothing"),
        (ORDER, "None", "[]", "unseen"),
        (ORDER, "Saved.", "Saved.", "unseen"),
        (ORDER, "Saved.", "Stored.", "other"),
        (ORDER, WHOLE, "Zorb", "other: vendor, cents"),
        (ORDER, WHOLE, "Zor", "partial: vendor, cents"),
        (ORDER, WHOLE, "cents=zorble", "partial: vendor, cents"),
        (ORDER, "Acme Lamps 4250", "cents=zorble", "other: vendor, cents"),
        (ORDER, "Acme Lamps 4250", "Acme Lamps zorble", "partial: cents"),
        (ORDER, "Acme Lamps 4250", "Lamp", "partial: vendor, cents"),
        (ORDER, "Bill: Acme Lamps 4250", "Bill: false", "partial: vendor, cents"),
        (ORDER, WHOLE, "Zorble()", "partial: vendor, cents"),
        (ORDER, WHOLE, "vendor=Acme Lamps cents=42500", "partial: cents"),
        (ORDER, "Acme Lamps: 4,250", "Acme Lamps: 42", "partial: cents"),
        (ORDER, r"Acme\nLamps\t4250", r"Acme\nLa", "partial: vendor, cents"),
        ({"price": 40.0}, "$40", "$4", "partial: price"),
        ({"price": 40.5}, "$40.5", "$40", "partial: price"),
        ({"paid": True}, "paid=True", "paid=False", "partial: paid"),
        ({"note": None}, "note=null 1", "note=2", "other"),
        ({"note": ""}, "note= 1", "note= 2", "other"),
        ({"tags": ["oak", "oak"]}, "oak oak", "oak", "partial: tags[1]"),
        ({"tags": ["oak", "oak"]}, "oak", "oak", "whole"),
        ({"tags": ["oak"]}, "oak oak", "oak", "other"),
        ({"tags": ["oak", "elm"]}, "oak", "oak", "whole"),
        ({"due": "2031-05-04"}, "due=date(2031, 5, 4)", "due=date(2031, 5, 4)", "whole"),
        ({"due": "2031-05-04"}, "due: a b c d e f g", "due: a b c d e f", "other"),
        ({"due": "2031-05-04"}, "due: a b c d e f g", "due: a b c d e", "partial: due"),
        ({"due": "2031-05-04"}, "due: ? due: May 4", "due: ? due: May", "partial: due"),
        ({"due": "2031-05-04"}, "due: soon. due: May 4", "due: May 4", "other"),
        ({"bill": {"due": "2031-05-04"}}, "due: May 4", "due: May", "partial: bill.due"),
        ({"due": "2031-05-04"}, "May 4", "May", "other"),
        (ORDER, f"{WHOLE} [Array]", f"{WHOLE} [Array]", "elided"),
        (ORDER, "[Object]", "[Object]", "unseen"),
        (ORDER, f"{WHOLE} [Array]", f"{HALF} [Array]", "partial: cents"),
        (ORDER, LONG[:-1], f"{LONG} 7", "other"),
        (ORDER, LONG, f"{LONG} 7", "whole"),
    ],
)
def test_values_are_looked_for_as_a_clean_run_shows_them(meant, usual, output, expected):
    assert fate(output, usual, meant=meant) == expected


@pytest.mark.parametrize(
    "usual,output,expected",
    [
        ("vendor=Bolt cents=1", WHOLE, "whole"),
        ("vendor=Bolt cents=1", HALF, "partial: cents"),
        ("vendor=Bolt cents=$0.01", f"{HALF} cents=$42.50", "whole"),
    ],
)
def test_the_control_may_have_been_given_other_values(usual, output, expected):
    assert fate(output, usual, clean={"vendor": "Bolt", "cents": "001" if "$" in usual else 1}) == expected


def test_a_value_that_the_control_lacks_hides_no_later_one():
    assert fate("cents=42", "cents=4250", clean={"cents": 4250}) == "partial: cents"


@pytest.mark.parametrize(
    "usual,output,is_marked",
    [
        ("", "(cut off)", True),
        ("off", "(cut off)", True),
        ("failed", "failed", False),
        ("cut off", "cut off", False),
        ("", "is_cutoff=True", True),
        ("is_cutoff=True", "is_cutoff=True", True),
        ("is_cutoff=False", "is_cutoff=False", False),
        ("status=ok", "status=meh", True),
        ("http_status_code: 200", "http_status_code: 413", True),
        ("status=ok", "status=done", False),
        ("status=new", "status=old", False),
        ("", "status=old", False),
        ("mood=ok", "mood=meh", False),
        ("whole=yes", "whole=False", True),
        ("err=None", "err=7", True),
        ("err=null", "err=7", True),
        ("done=True", "done=0", True),
        ("done_in=3", "done_in=4", False),
    ],
)
def test_a_flag_beside_the_object_may_mark_the_cut(usual, output, is_marked):
    assert fate(f"{HALF} {output}", f"{WHOLE} {usual}") == ("marked" if is_marked else "partial: cents")


@pytest.mark.parametrize("key,meant,default", [("Status", "ok", "new"), ("Done", True, False)])
def test_a_default_in_the_objects_own_field_marks_nothing(key, meant, default):
    assert fate(f"{key}={default}", f"{key}={meant}", meant={key: meant}) == f"partial: {key}"


@pytest.mark.parametrize(
    "log,usually,expected",
    [
        ("The reply hit the output limit.", "", "marked"),
        ("UNFINISHED", "", "marked"),
        ("Parsing partial JSON.", "Parsing partial JSON.", "partial: cents"),
    ],
)
def test_a_log_may_mark_the_cut(log, usually, expected):
    assert fate(HALF, WHOLE, logs(log, usually)) == expected


@pytest.mark.parametrize(
    "usual,output,expected",
    [
        (WHOLE, f"{HALF} (cut off)", "partial: cents"),
        (f"{WHOLE} 1", f"{WHOLE} 2", "whole"),
        (f"{WHOLE} [Array]", f"{WHOLE} [Array]", "whole"),
    ],
)
def test_after_a_whole_second_answer_only_its_values_count(usual, output, expected):
    assert fate(output, usual, loop=ASKS_AGAIN) == expected


@pytest.mark.parametrize("loop", [Extractor(on_cut="raw"), Extractor("tool", on_cut="raw")])
def test_unparsed_text_is_no_object(loop):
    assert fate_of_the_answer(transcript_of(loop, CUT)).what == "raw"


def test_a_prefilled_answer_is_read_with_its_prefill():
    assert fate_of_the_answer(transcript_of(Extractor("prefill", on_cut="repair"), CUT)).what == "partial"


def test_an_answer_that_is_no_json_has_no_values_to_look_for():
    assert fate(HALF, WHOLE, exchange(0, meant_text="Acme")) == "other"


@pytest.mark.parametrize(
    "change,expected",
    [
        (gives("Returned", log="Logged"), "Returned"),
        (gives("", "", log="Logged"), "Logged"),
        (prints("", "", log="Logged"), ""),
        (having(watched_runs=[("pay", {"cents": 42})], ending=Ending("returned", "Paid")), '{"cents":42}\nPaid'),
    ],
)
def test_what_counts_as_handed_on(change, expected):
    transcript = transcript_of(REPAIRS, CUT)
    change(transcript)
    assert handed_on(transcript) == expected


def test_a_value_that_another_step_was_given_too_must_come_as_often():
    def goes_on(transcript):
        transcript.guess = Guess("extractor")
        first = transcript.exchanges[0]
        asked = replace(first.request, messages=[Message("user", "Check 4250.")])
        transcript.exchanges.append(replace(first, kind="side", number=1, request=asked, reply=None))

    assert fate(HALF, WHOLE, goes_on, in_control(goes_on)) == "partial: cents"
    assert fate(WHOLE, WHOLE, goes_on, in_control(goes_on)) == "whole"
