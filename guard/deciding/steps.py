"""What the loop does next about a cause, and with which output limit."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

from cutproof.guard.deciding.causes import CUTS, Cause, is_an_answer
from cutproof.guard.dialects.provider_errors import allowed_limit
from cutproof.guard.policy import Policy
from cutproof.guard.reply import Reply
from cutproof.guard.text.think import has_tool_markup, strip_reasoning

LONGEST_BACKOFF = 8.0
SMALL_LIMIT = 256
"""A caller who offers no tools and sets a limit under this wants short prose, even if it is cut."""


class Step(StrEnum):
    """What the loop does once it has run `Decision.run`."""

    PROCEED = "proceed"
    """Nothing is wrong: carry on as without a guard."""
    RETRY = "retry"
    """Ask again, with the notice if there is one."""
    CONTINUE = "continue"
    """Keep the text, and ask for the rest with the notice."""
    END_PARTIAL = "end_partial"
    """End on the text so far, and say that it is cut."""
    SHRINK = "shrink"
    """Make the input smaller, or stop."""
    FAIL = "fail"


ASKS_AGAIN = (Step.RETRY, Step.CONTINUE)
_FIXED_STEPS = {
    None: Step.PROCEED,
    Cause.PAUSED: Step.PROCEED,
    Cause.MALFORMED: Step.RETRY,
    Cause.DROPPED: Step.RETRY,
    Cause.NOT_CONTINUED: Step.RETRY,
    Cause.WINDOW_FULL: Step.SHRINK,
}
_ON_CUT = {"continue": Step.RETRY, "fail": Step.FAIL, "off": Step.END_PARTIAL}
_ON_TEXT_CUT = {"continue": Step.CONTINUE, "fail": Step.FAIL, "off": Step.END_PARTIAL, "pass": Step.END_PARTIAL}


@dataclass(frozen=True, slots=True, kw_only=True)
class Course:
    """What one decision hands to the next. `Decision` explains the fields."""

    limit: int | None
    first_limit: int | None
    ceiling: int | None = None
    failures: int = 0
    has_notice: bool = False
    text: str = ""

    def recovered(self) -> "Course":
        return replace(self, limit=self.first_limit, failures=0)

    def failed(self) -> "Course":
        return replace(self, failures=self.failures + 1)

    def lowered(self, limit: int) -> "Course":
        # This is no failure, since nothing was generated. The limit only falls, so these retries come to an end.
        return replace(self, limit=limit, first_limit=min(self.first_limit or limit, limit), ceiling=limit)

    def boosted(self, policy: Policy, model_ceiling: int | None) -> "Course":
        if not self.limit or not policy.boost:
            return self
        caps = [cap for cap in (self.ceiling, model_ceiling, policy.max_limit) if cap]
        raised = min([math.ceil(self.limit * policy.boost), *caps])
        return replace(self, limit=max(self.limit, raised))


def acceptable_limit(reply: Reply, cause: Cause | None, course: Course) -> int | None:
    """A lower limit to try, if it was the limit that the server objected to."""
    if not course.limit or reply.error is None or reply.calls or reply.text:
        return None
    allowed = allowed_limit(reply.error)
    if allowed and allowed < course.limit:
        return allowed
    was_boosted = course.first_limit and course.first_limit < course.limit
    objected = cause in (Cause.LIMIT_REJECTED, Cause.WINDOW_FULL) or reply.status in (400, 422)
    return course.first_limit if was_boosted and objected and cause not in CUTS else None


def choose_step(
    reply: Reply, cause: Cause | None, policy: Policy, course: Course, *, has_tools: bool, structured: bool
) -> Step:
    step = _first_choice(reply, cause, policy, course, has_tools=has_tools, structured=structured)
    # The provider would call a remote tool, or run a hosted shell's command, a second time.
    called_remote_tool = any("mcp" in kind or kind == "shell_call" for kind in reply.server_tools)
    if step in ASKS_AGAIN and (course.failures >= policy.max_retries or called_remote_tool):
        return Step.FAIL
    return step


def _first_choice(
    reply: Reply, cause: Cause | None, policy: Policy, course: Course, *, has_tools: bool, structured: bool
) -> Step:
    # Nothing that is joined to cut text can be a whole answer by itself.
    if not course.text and is_an_answer(reply, cause, has_tools=has_tools):
        return Step.PROCEED
    if cause is Cause.FILTERED and reply.terminal and policy.on_filter == "pass":
        return Step.END_PARTIAL if reply.calls else Step.PROCEED
    # A full window cuts an answer as the limit does. As an error, it means that nothing was generated.
    window_cut_text = cause is Cause.WINDOW_FULL and reply.terminal and reply.error is None and not has_tools
    if window_cut_text and policy.on_text_cut == "pass":
        return Step.END_PARTIAL
    if cause not in CUTS:
        return _FIXED_STEPS.get(cause, Step.FAIL)
    answer = strip_reasoning(reply.text)
    began_call = has_tool_markup(answer)
    # Gemini and Ollama drop a cut call without a trace, so with tools an empty reply may have been one.
    if reply.calls or cause is Cause.POSSIBLY_CUT or (has_tools and (began_call or not answer.strip())):
        return _ON_CUT[policy.on_cut]
    is_small = (course.first_limit or SMALL_LIMIT) < SMALL_LIMIT
    is_wanted = is_small and not (has_tools or structured or began_call)
    step = _ON_TEXT_CUT[policy.on_text_cut or ("pass" if is_wanted else policy.on_cut)]
    # A model starts a new object where it should finish the old one, and a join would lose a search's results.
    can_go_on = answer.strip() and not (structured or reply.server_tools or reply.media or reply.choices > 1)
    return Step.RETRY if step is Step.CONTINUE and not can_go_on else step


def delay_before(step: Step, cause: Cause | None, policy: Policy, retries: int) -> float:
    if step is not Step.RETRY or cause is not Cause.DROPPED:
        return 0.0
    return min(policy.backoff * 2.0**retries, max(LONGEST_BACKOFF, policy.backoff))
