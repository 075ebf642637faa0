"""Finds the task that a request is part of. An attached agent has one; other clients have any number."""

from collections import deque

from cutproof.fakeserver.feedback.phrases import Phrases
from cutproof.fakeserver.journal import Exchange
from cutproof.fakeserver.player import ConversationRecord
from cutproof.fakeserver.recent import Recent
from cutproof.fakeserver.scripted.conversations.conversation import Conversation
from cutproof.fakeserver.scripted.conversations.opening import Opener
from cutproof.fakeserver.scripted.conversations.requests import is_aside, is_opening, prompt_of, tool_names
from cutproof.fakeserver.scripted.conversations.summaries import carries_a_summary
from cutproof.fakeserver.scripted.conversations.tree import Tree
from cutproof.fakeserver.values import Request

_MOST_NOTICE_LINES = 20
_MOST_BRANCHING_TASKS = 32


class Conversations:
    def __init__(self, opener: Opener, phrases: Phrases) -> None:
        self.latest: Conversation | None = None
        """The conversation that was last played, other than a summary."""
        self.tree: Tree | None = None
        """The task that was last played."""
        self._opener = opener
        self._phrases = phrases
        self._by_prompt: Recent[Tree] = Recent()
        self._branching: deque[Tree] = deque(maxlen=_MOST_BRANCHING_TASKS)
        """Tasks whose requests need not begin with their prompt, the newest first."""

    def route(self, exchange: Exchange) -> Conversation | None:
        """The conversation that a request goes on with or opens, or None for a side request. Raises `CannotCarry`."""
        request = exchange.request
        assert request
        found = self._choose(request)
        if not found:
            return None
        self.tree, conversation = found
        self.tree.begin(conversation, exchange)
        if conversation.part != "summary":
            self.latest = conversation
        if not self._opener.agent:
            self._by_prompt.put(self.tree.main.prompt, self.tree, request.size)
        return conversation

    def admit(self, conversation: Conversation, request: Request) -> None:
        """Raises `Rejection` for a history that has outgrown the window."""
        assert self.tree
        self.tree.admit(conversation, request)

    def note_reply(self, conversation: Conversation, exchange: Exchange) -> None:
        assert self.tree
        self.tree.note_reply(conversation, exchange)

    def records(self) -> list[ConversationRecord]:
        """The records of the latest task. There are none where it was one run of one conversation."""
        tree = self.tree
        if not tree or (len(tree.conversations) == 1 and not tree.main.follow_up and not tree.main.assignments):
            return []
        return [conversation.record() for conversation in tree.conversations]

    def _choose(self, request: Request) -> tuple[Tree, Conversation] | None:
        tree = self.tree if self._opener.agent else self._with_prompt(prompt_of(request))
        if tree and (self._opener.agent or not _starts_again(tree, request)):
            conversation = tree.route(request)
            return (tree, conversation) if conversation else None
        branch = None if tree else self._in_a_branch(request)
        if branch or is_aside(request):
            return branch
        main = self._opener.main(request)
        if not main:
            return None
        tree = Tree(main, self._opener, self._phrases)
        if self._opener.scenario.has_more_conversations:
            self._branching.appendleft(tree)
        return tree, main

    def _in_a_branch(self, request: Request) -> tuple[Tree, Conversation] | None:
        """The task in which a request with an unknown prompt is a sub-agent's, or has to do with a summary."""
        for tree in self._branching:
            goes_on = tree.is_for_a_sub_agent(request) or carries_a_summary(tree.main, request)
            # With the loop's own tools, any other new prompt is a new task.
            if not goes_on and tool_names(request) == tool_names(tree.main.first):
                continue
            conversation = tree.route(request)
            if conversation and (goes_on or conversation is not tree.main):
                return tree, conversation
        return None

    def _with_prompt(self, prompt: str) -> Tree | None:
        tree = self._by_prompt.get(prompt)
        if tree:
            return tree
        # A loop may add its notice to the first message.
        for _ in range(_MOST_NOTICE_LINES):
            prompt, found, _ = prompt.rpartition("\n")
            if not found:
                break
            tree = self._by_prompt.get(prompt)
            if tree and tree.main.model.faulted:
                return tree
        return None


def _starts_again(tree: Tree, request: Request) -> bool:
    """Whether a client sends the same prompt as a new task."""
    main = tree.main
    if not is_opening(request) or tree.is_for_a_sub_agent(request):
        return False
    if len(request.messages) > len(main.first.messages) and (main.summaries or tree.awaits_a_follow_up):
        return False
    return main.model.finished or not main.model.faulted
