"""A clinic's front desk on the OpenAI Agents SDK, streamed: a guardrail, a handoff, two tools and a typed answer.

    cutproof check --recording examples/recorded/booking.har --call free_slots examples/recorded/clinic.py:run

The recorded replies were written by a model, and served by a stand-in for the provider.
"""

from agents import Agent, GuardrailFunctionOutput, Runner, function_tool, input_guardrail, set_tracing_disabled
from pydantic import BaseModel

set_tracing_disabled(True)


class Screening(BaseModel):
    reason: str
    is_an_emergency: bool


class Confirmation(BaseModel):
    slot_id: str
    bring: list[str]
    message: str


@input_guardrail(run_in_parallel=False)
async def no_emergencies(context, agent, request):
    screener = Agent("Screener", instructions="Say whether this is a medical emergency.", output_type=Screening)
    screening = (await Runner.run(screener, request)).final_output
    return GuardrailFunctionOutput(screening, tripwire_triggered=screening.is_an_emergency)


def free_slots(day: str) -> list[str]:
    """List the ids of a day's free slots."""
    return [f"{day}-0930", f"{day}-1415"]


def book(slot_id: str, note: str, minutes: int = 10) -> str:
    """Book a slot, with a note for the doctor."""
    raise NotImplementedError("This would fill a real calendar, so `run` stubs it.")


async def run(task):
    tools = [function_tool(free_slots), function_tool(task.stub(book, returns="Booked."))]
    scheduler = Agent("Scheduler", instructions="Book the appointment.", tools=tools, output_type=Confirmation)
    desk = Agent("Desk", instructions="Route the patient.", handoffs=[scheduler], input_guardrails=[no_emergencies])
    result = Runner.run_streamed(desk, task.prompt)
    async for _ in result.stream_events():
        pass
    return result.final_output
