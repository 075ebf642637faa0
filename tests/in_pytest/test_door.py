"""A tool's function is found, seen entered and stopped, whatever its form."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from cutproof.conformance.targets.inside.door import StoppedAtTheDoor, ToolFinder, arguments_in
from cutproof.conformance.targets.inside.entering import entries_of

RAN = []


@dataclass
class Payment:
    cents: int


def refund(cents, note=""):
    try:
        for _ in range(2):
            raise ValueError
    except ValueError:
        RAN.append(cents)


def as_a_closure(cents):
    async def refund(context, cents):
        RAN.append(cents or context or Payment)

    asyncio.run(refund(None, cents))


def as_one_object(cents):
    def refund(payment):
        RAN.append(payment.cents)

    refund(Payment(cents))


class Tool:
    name = "refund"

    def _run(self, cents):
        RAN.append(cents)


def pay_back(cents):
    RAN.append(cents)


@pytest.mark.parametrize(
    "call",
    [
        lambda number: refund(number),
        as_a_closure,
        as_one_object,
        lambda number: Tool()._run(number),
        lambda number: pay_back(Payment(number).cents),
    ],
)
def test_a_tool_is_stopped_before_its_body_in_any_thread(call):
    def door(frame):
        if arguments_in(frame, {"cents"}) != {"cents": 12950}:
            raise StoppedAtTheDoor

    finder = ToolFinder()
    finder.calls = [("refund", {"cents": 12950})]
    with finder.looking():
        call(12950)
    RAN.clear()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with entries_of([finder.tools["refund"]], door):
            pool.submit(call, 12950).result()
            with pytest.raises(StoppedAtTheDoor):
                pool.submit(call, 12).result()
    call(1)
    assert RAN == [12950, 1]
