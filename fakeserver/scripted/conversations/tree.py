"""One task's conversations: the main one, its sub-agents' and their summaries'."""

from cutproof.fakeserver.feedback.phrases import Phrases
from cutproof.fakeserver.journal import Exchange
from cutproof.fakeserver.scripted.conversations import summaries
from cutproof.fakeserver.scripted.conversations.conversation import Conversation, Delegation
from cutproof.fakeserver.scripted.conversations.opening import Opener
from cutproof.fakeserver.scripted.conversations.requests import (
    is_aside,
    is_opening,
    is_ping,
    is_told,
    prompt_of,
    system_of,
    tool_names,
    tools_called,
    whole_text,
)
from cutproof.fakeserver.values import BYTES_PER_TOKEN, CannotCarry, Rejection, Request
from cutproof.scenarios.format import MOST_CONVERSATIONS, Turn

MOST_DEPTH = 5
_ENOUGH_OF_A_PROMPT = 200
_ENOUGH_OF_A_TEMPLATE = 40


class Tree:
    def __init__(self, main: Conversation, opener: Opener, phrases: Phrases) -> None:
        self.main = main
        self.conversations = [main]
        self.obstacle: str | None = None
        """Why a sub-agent or a second run could not be played."""
        self.second_run = False
        """Whether the agent has been started again. Its next step is then the follow-up, whatever it says."""
        self._opener = opener
        self._scenario = opener.scenario
        self._phrases = phrases
        self._loops = [main]
        """The conversations that are no summaries, the latest to be played last."""
        self._delegations: dict[str, Delegation] = {}
        self._open_summary: Conversation | None = None
        self._faulted_templates: set[str] = set()

    @property
    def worker(self) -> Conversation:
        """The conversation that plays the scenario's own turns: the main one, unless that is a supervisor's."""
        for conversation in self.conversations:
            if conversation.part != "summary" and not conversation.supervises:
                return conversation
        return self.main

    def route(self, request: Request) -> Conversation | None:
        """The conversation that the request goes on with or opens, or None for a side request."""
        delegation = self._started_by(request)
        if delegation:
            return self._start_sub_agent(delegation, request)
        summary = self._open_summary
        if summary and summary.model.faulted and _asks_again(summary, request):
            return summary
        loop = self.main
        if len(self._loops) > 1:
            loop = max(reversed(self._loops), key=lambda one: _likeness(one, request))
        if self._is_step(loop, request):
            # The step that follows a summary speaks of it too, in whatever words the loop wraps it in.
            may_ask = self._sums_up and (summary is None or _asks_again(summary, request))
            if may_ask and summaries.interrupts_for_a_summary(loop, request, self._scenario.compaction is not None):
                return self._start_summary(loop, request)
            return None if self._has_moved_on(loop, request) else loop
        for parent in reversed(self._loops):
            if self._sums_up and summaries.looks_back_on(parent, request):
                return self._start_summary(parent, request)
        return None

    def is_for_a_sub_agent(self, request: Request) -> bool:
        """Whether the request carries the task of a sub-agent that has been asked for."""
        return any(is_told(request, delegation.assignment.task) for delegation in self._delegations.values())

    def begin(self, conversation: Conversation, exchange: Exchange) -> None:
        """Notes a request that has been routed to this conversation, before its model hears it."""
        assert exchange.request
        if conversation.part == "summary":
            if _never_read_the_reply(conversation, exchange):
                self._opener.start_again(conversation)
            return
        self._open_summary = None
        self._loops.remove(conversation)
        self._loops.append(conversation)
        if conversation.summaries and not conversation.compacted:
            conversation.compacted = summaries.replaces_history(conversation, exchange.request)
        for delegation in self._delegations.values():
            if delegation.parent is conversation and not delegation.has_result:
                delegation.has_result = True
                if not delegation.exchange.faulted:
                    self._opener.wait_for(delegation, exchange.request)
        if self._follows_up(exchange.request):
            conversation.follow_up = exchange
            conversation.model.start_second_run()

    def admit(self, conversation: Conversation, request: Request) -> None:
        """Raises `Rejection`, once, for a history that no longer fits. Some loops compact only after that error."""
        compaction = self._scenario.compaction
        last = conversation.model.last
        if not (compaction and compaction.window and last and last.reply):
            return
        if conversation.part == "summary" or conversation.summaries or conversation.overflowed:
            return
        reported = last.reply.input_tokens or 0
        if reported >= compaction.window:
            conversation.overflowed = True
            used = reported + request.size // BYTES_PER_TOKEN
            raise Rejection(
                "context_full", asked=request.limit or 0, allowed=compaction.window - used, input_tokens=used
            )

    def note_reply(self, conversation: Conversation, exchange: Exchange) -> None:
        # A server that is left running would keep every request of a task alive for nothing.
        if self._sums_up or conversation.assignments:
            conversation.replies.append(exchange)
        for call in exchange.meant_calls:
            assignment = conversation.assignments.get(call.key)
            if assignment and call.begun:
                self._delegations[call.key] = Delegation(assignment, conversation, exchange, call)

    def unplayed(self) -> str | None:
        """Why the run did not come to what the scenario is about."""
        if self.obstacle:
            return self.obstacle
        met_a_fault = any(exchange.faulted for loop in self._loops for exchange in loop.replies)
        for delegation in self._delegations.values():
            if not (met_a_fault or delegation.sub_agent):
                return f"the call of {delegation.call.tool} started no sub-agent that asked this fake"
            if self._was_left_behind(delegation):
                return "the sub-agent works in the background, and the run ended without waiting for it"
        compaction = self._scenario.compaction
        if compaction and not any(loop.summaries for loop in self._loops):
            return "the agent asked for no summary of its history"
        if compaction and not compaction.fault and not any(loop.compacted for loop in self._loops):
            return "no summary took the place of the agent's history"
        if self.awaits_a_follow_up:
            return "the agent sent no follow-up (see task.follow_up, or a recipe's follow_up)"
        return None

    def _was_left_behind(self, delegation: Delegation) -> bool:
        """Whether the sub-agent asked the model after its parent's last request."""
        if not delegation.sub_agent or delegation.assignment.delegate.hands_off or not delegation.has_result:
            return False
        return self._loops.index(delegation.sub_agent) > self._loops.index(delegation.parent)

    @property
    def _sums_up(self) -> bool:
        """Whether a request may be one for a summary. The stand-alone fake expects none unless its scenario does."""
        agent = self._opener.agent
        return self._scenario.compaction is not None or (agent is not None and agent.is_a_loop)

    @property
    def awaits_a_follow_up(self) -> bool:
        return self._scenario.follow_up is not None and not any(loop.follow_up for loop in self._loops)

    def _follows_up(self, request: Request) -> bool:
        return self.awaits_a_follow_up and (self.second_run or is_told(request, self._scenario.follow_up or ""))

    def _started_by(self, request: Request) -> Delegation | None:
        """The delegation whose sub-agent sends this as its first request, if any."""
        waiting = [delegation for delegation in self._delegations.values() if not delegation.sub_agent]
        if not waiting or is_ping(request):
            return None
        told = [one for one in waiting if one.call.whole and is_told(request, one.assignment.task)]
        if told:
            # One task may be the beginning of another.
            return max(told, key=lambda one: len(one.assignment.task))
        latest = self._loops[-1]
        if latest.started_by and is_told(request, latest.started_by.assignment.task):
            waiting = [one for one in waiting if one.parent is latest]
        for delegation in waiting:
            if _comes_from_another_agent(delegation, request):
                return delegation
        return None

    def _start_sub_agent(self, delegation: Delegation, request: Request) -> Conversation | None:
        if delegation.parent.depth >= MOST_DEPTH:
            raise self._runaway(f"its sub-agents go more than {MOST_DEPTH} levels deep")
        self._check_room()
        try:
            conversation = self._opener.sub_agent(delegation, request)
        except CannotCarry as reason:
            # This may be a title for the sub-agent's task, with the sub-agent still to come.
            self.obstacle = f"in the sub-agent, {reason}"
            return None
        self.obstacle = None
        delegation.sub_agent = conversation
        self.conversations.append(conversation)
        self._loops.append(conversation)
        return conversation

    def _start_summary(self, parent: Conversation, request: Request) -> Conversation | None:
        self._check_room()
        compaction = self._scenario.compaction
        text = (compaction and compaction.text) or summaries.summary_of(parent, request, self._phrases)
        # Titles and notes are asked for much as summaries are, so each way of asking meets the fault once.
        template = _template(request)
        fault = compaction.fault if compaction and template not in self._faulted_templates else None
        self._faulted_templates.add(template)
        try:
            summary = self._opener.summary(parent, request, Turn.model_construct(text=text, fault=fault))
        except CannotCarry as reason:
            self.obstacle = f"in the summary, {reason}"
            return None
        self._open_summary = summary
        self.conversations.append(summary)
        parent.summaries.append(summary)
        return summary

    def _check_room(self) -> None:
        if len(self.conversations) >= MOST_CONVERSATIONS:
            raise self._runaway(f"it has opened {MOST_CONVERSATIONS} conversations")

    def _runaway(self, why: str) -> Rejection:
        self.obstacle = f"cutproof ended this task: {why}"
        return Rejection("runaway", f"{self.obstacle}.")

    def _is_step(self, loop: Conversation, request: Request) -> bool:
        if loop.continues_text(request):
            return True
        if is_aside(request):
            return False
        if loop.bindings:
            return loop.bindings.find(request) is not None
        if loop.first.tools:
            return bool(tool_names(loop.first) & tool_names(request))
        return not request.tools and prompt_of(request).startswith(loop.prompt)

    def _has_moved_on(self, loop: Conversation, request: Request) -> bool:
        """Whether the request is about something else, although it has the loop's tools."""
        follows_up = self._follows_up(request)
        if not (follows_up or loop.model.finished) or loop.continues_text(request):
            return False
        if not follows_up:
            return loop.prompt[:_ENOUGH_OF_A_PROMPT] not in prompt_of(request)
        if not is_opening(request) or self._recalls_the_task(request) or summaries.carries_a_summary(loop, request):
            return False
        self.obstacle = "the follow-up began a new conversation, with nothing of the first run in it"
        return True

    def _recalls_the_task(self, request: Request) -> bool:
        """Whether the request holds the first run's prompt."""
        agent = self._opener.agent
        lines = "\n".join(message.text for message in self.main.first.messages if message.role == "user").splitlines()
        # Programs begin every conversation with the same preamble, so only the lines with the work folder count.
        of_this_task = [line.strip() for line in lines if agent and agent.workdir in line]
        text = whole_text(request)
        return all(line in text for line in of_this_task or [self.main.prompt[:_ENOUGH_OF_A_PROMPT]])


def _comes_from_another_agent(delegation: Delegation, request: Request) -> bool:
    """Whether another agent asks while the parent waits. That shows a sub-agent whose task was reworded."""
    parent = delegation.parent
    before = parent.latest_request
    if parent.model.last is not delegation.exchange or summaries.interrupts_for_a_summary(parent, request):
        return False
    other_tools = tool_names(request) != tool_names(before)
    if delegation.assignment.delegate.hands_off:
        sums_up = not request.tools and is_opening(request) and summaries.speaks_of_a_summary(request)
        other_agent = other_tools or (delegation.call.whole and system_of(request) != system_of(before))
        return other_agent and not sums_up
    if delegation.call.tool in tools_called(request) or not is_opening(request):
        return False
    # A title quotes the prompt, and a parent that asks again begins with it.
    return (other_tools and bool(request.tools)) or parent.prompt[:_ENOUGH_OF_A_PROMPT] not in whole_text(request)


def _never_read_the_reply(summary: Conversation, exchange: Exchange) -> bool:
    """Whether an SDK has resent the request over a stale connection, so that its caller never saw the last reply."""
    last = summary.model.last
    if not (exchange.transport_retry and last and last.reply):
        return False
    return not last.reply.dropped and last.reply.end != "http_error"


def _template(request: Request) -> str:
    """The words with which a program begins this sort of request."""
    return request.messages[0].text[:_ENOUGH_OF_A_TEMPLATE]


def _asks_again(summary: Conversation, request: Request) -> bool:
    """Whether the request is a retry of the summary, or asks for its rest."""
    first = summary.first
    assert summary.parent
    steps = summary.parent.latest_request
    if tool_names(first) != tool_names(steps) or _template(first) != _template(steps):
        return tool_names(request) == tool_names(first) and _template(request) == _template(first)
    # After an error a program may offer other tools, so only its instruction to sum up shows that it still asks.
    for message in reversed(first.messages):
        if message.role == "user":
            return is_told(request, message.text.strip()[:_ENOUGH_OF_A_PROMPT])
    return False


def _likeness(loop: Conversation, request: Request) -> int:
    """How well the request fits this loop. Tools count most; among copies of one agent, the prompt and the task."""
    before = loop.latest_request
    score = 0
    if tool_names(request) == tool_names(before):
        score += 8
    if system_of(request) == system_of(before):
        score += 2
    if prompt_of(request).startswith(loop.prompt) or summaries.carries_a_summary(loop, request):
        score += 4
    task = loop.started_by.assignment.task if loop.started_by else ""
    if is_told(before, task):
        score += 3 if is_told(request, task) else -3
    return score
