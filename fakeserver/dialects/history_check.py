"""Holds a request's history to the rules of its dialect, and of the vendor that is being played."""

import re
from collections.abc import Iterator
from dataclasses import replace

from cutproof.fakeserver.dialects.base import Dialect
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.dialects.vendors import VENDORS
from cutproof.fakeserver.values import HistoryProblem, Rejection, Request
from cutproof.scenarios.format import VendorName

# Hosted Mistral, which does not use this template, calls the same models `ministral-3b-2512` and so on.
_MINISTRAL_3 = re.compile(r"ministral[-_ ]?3(?!b)", re.IGNORECASE)


def check_history(
    dialect: Dialect, request: Request, memory: Memory, vendor: VendorName | None
) -> tuple[list[HistoryProblem], Rejection | None]:
    """Every problem, and the error for the first that the provider rejects."""
    problems = dialect.check_history(request, memory)
    if dialect.vendor(vendor):
        problems += _template_problems(request, vendor)
    for index, problem in enumerate(problems):
        error = VENDORS[vendor].bad_arguments
        if problem.bad_arguments and error:
            status, message = error
            problem = replace(problem, message=message, status=status, rejected=True, vendor_only=True)
            problems[index] = problem
        if problem.rejected:
            return problems, Rejection(
                "history", problem.message, status=problem.status, param=problem.param, code=problem.code
            )
    return problems, None


def _template_problems(request: Request, vendor: VendorName | None) -> Iterator[HistoryProblem]:
    """Ministral 3's chat template wants user and assistant in turn, and does not count calls and their results."""
    if not _MINISTRAL_3.search(request.model):
        return
    roles = [m.role for m in request.messages if m.role == "user" or (m.role == "assistant" and not m.calls)]
    if all((role == "user") == (index % 2 == 0) for index, role in enumerate(roles)):
        return
    message = (
        "Jinja Exception: After the optional system message, conversation roles must alternate user and assistant "
        "roles except for tool calls and results."
    )
    # A GGUF name shows that the agent's own server is llama.cpp; a scenario's vendor does not.
    own_server = "gguf" in request.model.lower()
    played = vendor == "llama.cpp"
    yield HistoryProblem(message, rejected=own_server or played, status=500, vendor_only=played and not own_server)
