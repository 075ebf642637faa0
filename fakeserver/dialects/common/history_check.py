"""Holds a request's history to the rules of its dialect, and of the vendor that is being played."""

from dataclasses import replace

from cutproof.fakeserver.dialects.base import Dialect
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.dialects.vendors import VENDORS
from cutproof.fakeserver.values import HistoryProblem, Rejection, Request
from cutproof.scenarios.format import VendorName


def check_history(
    dialect: Dialect, request: Request, memory: Memory, vendor: VendorName | None
) -> tuple[list[HistoryProblem], Rejection | None]:
    """Every problem, and the error for the first that the provider rejects."""
    problems = dialect.check_history(request, memory)
    for index, problem in enumerate(problems):
        if problem.bad_arguments and (error := VENDORS[vendor].bad_arguments):
            status, message = error
            problem = replace(problem, message=message, status=status, rejected=True, vendor_only=True)
            problems[index] = problem
        if problem.rejected:
            return problems, Rejection(
                "history", problem.message, status=problem.status, param=problem.param, code=problem.code
            )
    return problems, None
