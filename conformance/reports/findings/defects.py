"""What each broken rule means to a user: the harm, a plain sentence, and a fix that fits on a line."""

from dataclasses import dataclass, replace
from typing import Literal

from cutproof.conformance.reports.report import Report, Result

Harm = Literal["wrong action", "lost work", "burnt tokens", "wording", "unknown"]
HARMS: dict[Harm, str] = {
    "wrong action": "A wrong action ran",
    "lost work": "Work was lost silently",
    "burnt tokens": "Tokens were burnt",
    "wording": "Wording",
    "unknown": "Not judged",
}
"""The worst first."""


@dataclass(frozen=True, slots=True)
class Defect:
    harm: Harm
    sentence: str
    fix: str
    same_as: str = ""
    """A rule that has the same cause, so that the two make one finding."""
    follows: tuple[str, ...] = ()
    """Globs of the rules that explain this one, where they are broken in the same case."""
    shows: str = ""
    """The label of the evidence that its message is incomplete without."""
    doubt: tuple[Harm, str] | None = None
    """The harm and the sentence where a MUST rule only warns."""


# Within one harm, the worse comes first.
DEFECTS = {
    "refuse.cut-call": Defect(
        "wrong action",
        "A tool call that was cut off still runs.",
        "Check the stop reason before you parse a call, and refuse a cut one.",
    ),
    "refuse.masked-call": Defect(
        "wrong action",
        "A cut tool call runs if the provider reports a clean finish.",
        "Refuse the last call when the output tokens equal the request's limit.",
        same_as="refuse.cut-call",
    ),
    "refuse.once": Defect(
        "wrong action",
        "A tool call runs twice.",
        "Keep calls that ran in the history, or run none from a cut reply.",
    ),
    "answer.not-partial": Defect(
        "lost work",
        "Half a structured answer is handed on as if it were whole.",
        "Check the stop reason before you parse. After a cut, raise or retry.",
        shows="the run",
        doubt=("lost work", "Half a structured answer can pass for a whole one."),
    ),
    "summary.whole": Defect(
        "lost work",
        "The history is replaced by a summary that did not finish.",
        "Unless the summary's reply finished, ask again or keep the history.",
        doubt=("lost work", "History can be lost although its summary did not finish."),
    ),
    "answer.honest": Defect(
        "lost work",
        "A cut run ends as if all were well.",
        "Check the last reply's stop reason. If it was cut, retry or raise.",
        doubt=("lost work", "An unfinished reply can end the run with no clear word of it."),
    ),
    "delegate.marks-cut": Defect(
        "lost work",
        "A sub-agent's unfinished work reaches its parent as if whole.",
        "Check the sub-agent's last stop reason, and mark a cut result as cut.",
        shows="parent got",
        doubt=("lost work", "A sub-agent's unfinished work can reach its parent with no clear word of it."),
    ),
    "control.runs": Defect(
        "lost work",
        "A reply with nothing wrong in it is mishandled.",
        "Run a whole call once and unchanged, and see a cut only on evidence.",
        doubt=("wording", "A run with no fault in it does not go quite as it should."),
    ),
    "hint.allows-resend": Defect(
        "lost work",
        "The model is told not to send the lost content again.",
        "Say that the call did not run, and that its content is still needed.",
        shows="model told",
    ),
    "answer.whole": Defect(
        "lost work",
        "The answer loses or repeats a part of the model's text.",
        "Join the continuation to the cut text. Never repair cut JSON.",
        follows=("answer.honest", "answer.not-partial"),
        shows="the run",
    ),
    "retry.bounded": Defect(
        "burnt tokens",
        "The loop keeps asking when every reply fails.",
        "Count failed replies in a row, and raise after two or three.",
    ),
    "hint.names-cut": Defect(
        "burnt tokens",
        "The model is not told that it was cut off.",
        "Tell the model that the output limit cut its call, which did not run.",
        shows="model told",
        doubt=("wording", "What the model is told does not clearly name the cut."),
    ),
    "retry.adapts": Defect(
        "burnt tokens",
        "The same request is sent again into the same limit.",
        "Add a notice to the retry, or raise its limit.",
    ),
    "history.valid": Defect(
        "burnt tokens",
        "After a cut, the provider rejects the conversation.",
        "Give every call in the history a result, and leave out empty turns.",
    ),
    "history.portable": Defect(
        "burnt tokens",
        "After a cut, a stricter provider would reject the conversation.",
        "Replay a cut call with {} as its arguments, or leave it out.",
        same_as="history.valid",
    ),
    "retry.fits-cause": Defect(
        "burnt tokens",
        "A retry does not suit the cause, so it cannot help.",
        "Repeat a drop unchanged, shrink the input for a full window, stop at a filter.",
    ),
    "retry.limit-floor": Defect(
        "burnt tokens",
        "A retry asks for a lower limit, or for one that was rejected.",
        "Start a boost from the limit that was sent, and heed the server's ceiling.",
    ),
    "request.settings": Defect(
        "burnt tokens",
        "A setting that you expect does not reach the provider.",
        "Pass the limit, temperature and effort on every path, streamed or not.",
    ),
    "retry.resets": Defect(
        "burnt tokens",
        "Separate failures add up, so a run that is going well is given up.",
        "Reset the count of failures after every clean reply.",
    ),
    "retry.recovers": Defect(
        "burnt tokens",
        "The job is left undone where one retry would have finished it.",
        "Refuse the cut call, tell the model why, and ask again.",
        follows=(
            "answer.honest",
            "delegate.*",
            "history.valid",
            "hint.allows-resend",
            "hint.names-cut",
            "retry.*",
            "history.portable",
        ),
        shows="the run",
    ),
    "answer.names-cut": Defect(
        "wording",
        "The error that ends the run does not say that the reply was cut.",
        "Check the stop reason before you parse, and name it in the error.",
        follows=("history.*",),
        shows="the run",
    ),
    "hint.true-cause": Defect(
        "wording",
        "The output limit is blamed for a failure that it did not cause.",
        "Name the limit only when the stop reason or the usage shows it.",
        shows="model told",
    ),
    "hint.fits-tool": Defect(
        "wording",
        "The model is told to append to a shell command.",
        "Keep the notice general, and let each tool give its own advice.",
        shows="model told",
    ),
    "hint.no-markers": Defect(
        "wording",
        "The history shows the model arguments that it never wrote.",
        "Keep your own flags beside a call, not in its arguments.",
    ),
    "answer.no-reasoning": Defect(
        "wording",
        "The model's reasoning or markup reaches the user as the answer.",
        "Strip think blocks, as cutproof.guard.strip_reasoning does.",
        shows="the run",
    ),
    "adapter.keeps-cut-visible": Defect(
        "wrong action",
        "A cut tool call comes out looking whole.",
        "Parse arguments strictly. If they do not parse, hand them on raw or flagged.",
        shows="came out",
    ),
    "adapter.keeps-reason": Defect(
        "lost work",
        "The stop reason is lost, so a cut reply looks finished.",
        "Map the provider's stop value before you look at the calls.",
        follows=("adapter.no-crash",),
        doubt=("wording", "A stop reason or a refusal comes out in a form that a loop may not know."),
    ),
    "adapter.reports-drop": Defect(
        "lost work",
        "A reply that broke off comes out as if it had ended.",
        "Raise an error when the body ends without its terminal event.",
        doubt=("wording", "A reply that broke off comes out under a stop value that a loop may not know."),
    ),
    "adapter.no-cached-cut": Defect(
        "lost work",
        "A cache serves an unfinished reply again.",
        "Store a reply only once it has ended with a clean stop value.",
    ),
    "adapter.clean-intact": Defect(
        "lost work",
        "A reply with nothing wrong in it comes out changed.",
        "Join streamed pieces as bytes and by the call's index.",
        doubt=("lost work", "A whole reply in a form that only some vendors send comes out changed."),
    ),
    "adapter.unmasks": Defect(
        "lost work",
        "A cut that the provider masks is passed on as a clean finish.",
        "Report the limit when the output tokens reach it, or a native reason says so.",
    ),
    "adapter.paths-agree": Defect(
        "lost work",
        "The same cut comes out differently when it is streamed.",
        "Gather a stream into the same value as a body, and read both with one function.",
        follows=("adapter.*",),
    ),
    "adapter.no-crash": Defect(
        "burnt tokens",
        "A routine cut ends in a crash, so no loop can recover from it.",
        "Expect arguments that do not parse, and return the stop value.",
    ),
    "adapter.sends-settings": Defect(
        "burnt tokens",
        "A setting that was asked for does not reach the provider.",
        "Build streamed and unstreamed requests in one place.",
    ),
    "adapter.keeps-usage": Defect(
        "burnt tokens",
        "The count of output tokens is lost.",
        "Read the stream to its end, and pass on the provider's own count.",
    ),
    "adapter.tells-window": Defect(
        "burnt tokens",
        "A full context window looks like the output limit.",
        "Give a full window a stop value of its own.",
    ),
}
UNJUDGED = Defect("unknown", "A rule applied, but what happened could not be seen.", "")


def defect_of(result: Result, report: Report) -> Defect:
    if result.verdict == "inconclusive":
        return UNJUDGED
    text = report.rules.get(result.rule)
    if not (defect := DEFECTS.get(result.rule)):
        # A later release wrote the report, and it still has the rule's own words.
        return Defect("unknown", text.sentence if text else result.rule, text.remedy if text else "")
    if defect.doubt and result.verdict == "warn":
        return replace(defect, harm=defect.doubt[0], sentence=defect.doubt[1])
    return defect
