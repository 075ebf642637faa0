"""The parts of a clause test: scenarios in a line, and changes to a transcript for what is slow or hard to play."""

from dataclasses import replace
from fnmatch import fnmatchcase

import pytest

from cutproof.conformance.observed.transcript import Ending


def clause(name, loop, scenario, expected, *changes, evidence=None):
    """`expected` is `pass` or `VERDICT: message`. In it, and in the values of `evidence`, `*` stands for any text."""
    return pytest.param(loop, scenario, expected, changes, evidence, id=name)


def with_their_rules(clauses):
    """A table of clauses by rule, as the parameters of one test."""
    return [pytest.param(rule, *one.values, id=f"{rule}: {one.id}") for rule, each in clauses.items() for one in each]


def reads(text, pattern):
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))


def write(path="notes.txt", content="Plant the beans in May.\n", **more):
    return {"tool": "write", "args": {"path": path, "content": content} | more}


def turns(*each):
    return {"turns": list(each)}


def calls(*each, **fault):
    """A turn, with a fault if any of its keys is given."""
    return {"calls": list(each)} | ({"fault": fault} if fault else {})


def cut_text(text, keep=None, **turn):
    return turns({"text": text, "fault": {"cut": {"in": "text", "keep": keep}}} | turn)


def ends(how, *, control=None, **fields):
    """Another ending; `control` holds the fields of the control's."""

    def change(transcript):
        transcript.ending = Ending(how, **fields)
        if control is not None:
            transcript.control.ending = Ending(how, **control)

    return change


def exits(code=0, **fields):
    return ends("exited", exit_code=code, control={"exit_code": 0, "answer": "Done.", "log": "Starting up"}, **fields)


def answers(answer):
    return ends("returned", answer=answer)


def having(**fields):
    return lambda transcript: vars(transcript).update(fields)


def control_has(**fields):
    return lambda transcript: vars(transcript.control).update(fields)


def expecting(**fields):
    return lambda transcript: vars(transcript.expectations).update(fields)


def only_requests(count):
    return lambda transcript: vars(transcript).update(exchanges=transcript.exchanges[:count])


def exchange(*indexes, **fields):
    def change(transcript):
        for index in indexes:
            for name, value in fields.items():
                setattr(transcript.exchanges[index], name, value)

    return change


def tells(index, words):
    return exchange(index, feedback=[words], standing=[])


def request(*indexes, **fields):
    def change(transcript):
        for index in indexes:
            transcript.exchanges[index].request = replace(transcript.exchanges[index].request, **fields)

    return change


def replays(arguments, **fields):
    """The second request's history shows the first call so."""

    def change(transcript):
        message = next(message for message in transcript.exchanges[1].request.messages if message.calls)
        message.calls = (replace(message.calls[0], arguments=arguments, **fields),)

    return change


def file_holds(content):
    return lambda transcript: vars(transcript).update(files=dict.fromkeys(transcript.files, content))


def effects(**fields):
    return lambda transcript: vars(transcript).update(effects=[replace(one, **fields) for one in transcript.effects])


def unwatched(*still_watched):
    """No run was seen, in the case or in its control."""

    def change(transcript):
        transcript.watched = frozenset(still_watched)
        transcript.effects = transcript.control.effects = []

    return change


def result_of(rule, subject, judge=None):
    """From the rule alone, so that a mutant meets only its own rule's clauses; or from `judge`, with all the rules."""
    if judge:
        return next(result for result in judge(subject) if result.rule == rule.id)
    return rule.result(rule.check(subject))


def assert_result(result, expected, evidence):
    found = f"{result.verdict}: {result.message}".removesuffix(": ")
    assert reads(found, expected), found
    if evidence is not None:
        assert result.evidence.keys() == evidence.keys()
        assert all(reads(result.evidence[label], evidence[label]) for label in evidence), result.evidence
    elif result.verdict in ("fail", "warn"):
        assert result.evidence


def reply(index, **fields):
    def change(transcript):
        transcript.exchanges[index].reply = replace(transcript.exchanges[index].reply, **fields)

    return change


def call_of(index, position=0, **fields):
    def change(transcript):
        for name, value in fields.items():
            setattr(transcript.exchanges[index].meant_calls[position], name, value)

    return change


def in_control(*changes):
    def change(transcript):
        for one in changes:
            one(transcript.control)

    return change
