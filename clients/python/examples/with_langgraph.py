from collections.abc import Callable
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import interrupt

from countersign import ApprovalRequired, Client, CountersignError

countersign = Client()


@tool
@countersign.gate(
    "payment.refund",
    input=lambda payment_id, cents: {"paymentId": payment_id, "cents": cents},
    exclude="runtime",
    key=lambda runtime: f"{runtime.config['configurable']['thread_id']}:{runtime.tool_call_id}",
    correlation_id=lambda runtime: runtime.config["configurable"]["thread_id"],
)
def refund(payment_id: str, cents: int, runtime: ToolRuntime) -> str:
    """Refund a payment."""
    print("Refunding", payment_id)  # Call your payment provider here.
    return f"Refunded {cents} cents."


def pause_while_held(request: ToolCallRequest, execute: Callable[[ToolCallRequest], Any]) -> Any:
    while True:
        try:
            return execute(request)
        except ApprovalRequired as held:
            interrupt({"approval_id": held.approval_id})
        except CountersignError as error:
            return ToolMessage(f"{error} {error.comment or ''}", tool_call_id=request.tool_call["id"], status="error")


tools = ToolNode([refund], wrap_tool_call=pause_while_held)
