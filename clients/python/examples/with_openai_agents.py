import asyncio
import json
from typing import Any

from agents import Agent, RunContextWrapper, Runner, RunResult, RunState, default_tool_error_function, function_tool
from agents.tool_context import ToolContext

from countersign import Client, CountersignError

countersign = Client()


async def is_held(ctx: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str | None) -> bool:
    run_id = ctx.context["run_id"]
    try:
        outlook = await asyncio.to_thread(
            countersign.ask, "payment.refund", arguments, key=f"{run_id}:{call_id}", correlation_id=run_id
        )
    except CountersignError as error:
        if error.code == "UNAVAILABLE":
            raise
        return False  # The tool is refused in the same way, and tells the model.
    return outlook.would == "hold"


def explain(ctx: RunContextWrapper[Any], error: Exception) -> str:
    if isinstance(error, CountersignError):
        return f"{error} {error.comment or ''}"
    return default_tool_error_function(ctx, error)


@function_tool(needs_approval=is_held, failure_error_function=explain)
@countersign.gate(
    "payment.refund",
    exclude="ctx",
    key=lambda ctx: f"{ctx.context['run_id']}:{ctx.tool_call_id}",
    correlation_id=lambda ctx: ctx.context["run_id"],
)
async def refund(ctx: ToolContext[Any], paymentId: str, cents: int) -> str:
    """Refund a payment."""
    print("Refunding", paymentId)  # Call your payment provider here.
    return f"Refunded {cents} cents."


agent = Agent(name="Support", tools=[refund])


async def resume(agent: Agent[Any], saved: str, run_id: str) -> RunResult:
    state = await RunState.from_string(agent, saved)
    for call in state.get_interruptions():
        if not await is_held(RunContextWrapper({"run_id": run_id}), json.loads(call.arguments or "{}"), call.call_id):
            state.approve(call)  # After a denial too: the tool is then refused, and tells the model why.
    return await Runner.run(agent, state)
