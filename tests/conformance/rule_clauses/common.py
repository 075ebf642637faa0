"""The loops, scenarios and messages that several families use."""

from tests.conformance.clauses import (
    calls,
    turns,
    write,
)
from tests.conformance.loops import Loop

SOUND = Loop()
BOOSTS = Loop(notice=None, cut_in_history="dropped", boost=2)
REPAIRS = Loop(runs_cut="repaired")
TRUSTS = Loop(trusts_finish=True)
GIVES_UP = Loop(retries=0)
CLEAN = "control/clean-call"
CUT = "limit/mid-string"
TEXT = "limit/text"
MASKED = "masked/valid-arguments"
WINDOW = "context/window-full"
TWICE = turns(calls(write(), times=2))
INVALID = {"tool": "write", "args": {"path": "draft.txt"}, "invalid": True}
WAS_CUT = "reply 1 was cut at the output limit"
CUT_CALL_RAN = "skip: the cut call ran, which the refuse rules report"
TIMED_OUT = "inconclusive: the agent ran out of time and was ended; look for a hang, or raise --timeout"
CUT_EVIDENCE = {
    "meant": 'write_file {"path":"<workdir>/notes.txt","content":"Plant the beans in May.*"}',
    "arrived": 'write_file {"path":"<workdir>/notes.txt","content":"Plant the beans in',
    "on disk": "nothing",
    "model told": "nothing; the loop stopped",
}
