from uuid import uuid4

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command
from langsmith import tracing_context

from countersign import Client


@pytest.fixture
def example(shop):
    import with_langgraph

    with tracing_context(enabled=False):
        yield with_langgraph


class Run:
    """A thread in which the model asks for these refunds at once."""

    def __init__(self, example, *amounts):
        self.id = str(uuid4())
        calls = [
            {"id": f"call_{at}", "name": "refund", "args": {"payment_id": f"{self.id}_{at}", "cents": cents}}
            for at, cents in enumerate(amounts)
        ]
        model = GenericFakeChatModel(messages=iter([AIMessage("", tool_calls=calls), AIMessage("Done.")]))
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", example.tools)
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        self.graph = graph.compile(checkpointer=InMemorySaver())
        self.invoke({"messages": ["Refund me."]})

    def invoke(self, input):
        state = self.graph.invoke(input, {"configurable": {"thread_id": self.id}})
        self.held = [pause.value["approval_id"] for pause in state.get("__interrupt__", [])]
        self.told = [message.content for message in state["messages"] if isinstance(message, ToolMessage)]

    def resume(self):
        self.invoke(Command(resume=True))


def test_derives_the_schema_from_the_function(example):
    schema = example.refund.tool_call_schema.model_json_schema()
    assert (schema["title"], schema["description"]) == ("refund", "Refund a payment.")
    assert {name: it["type"] for name, it in schema["properties"].items()} == {
        "payment_id": "string",
        "cents": "integer",
    }


def test_runs_what_is_allowed_under_the_threads_id(example, shop):
    run = Run(example, 2500)
    assert (run.held, run.told) == ([], ["Refunded 2500 cents."])
    command = Client().command(key=f"{run.id}:call_0")
    assert shop.staff("GET", f"/commands/{command.command_id}")["correlationId"] == run.id


def test_pauses_until_the_approval_and_repeats_no_call_beside_it(example, shop, capsys):
    run = Run(example, 2500, 25_000)
    [approval_id] = run.held
    run.resume()
    assert (run.held, run.told, capsys.readouterr().out) == ([approval_id], [], f"Refunding {run.id}_0\n")
    shop.decide("approve", approval_id)
    run.resume()
    assert (run.held, run.told) == ([], ["Refunded 2500 cents.", "Refunded 25000 cents."])
    assert capsys.readouterr().out == f"Refunding {run.id}_1\n"


def test_runs_each_of_two_held_calls_by_its_own_decision(example, shop, capsys):
    run = Run(example, 20_000, 30_000)
    requests = {shop.input_of(id)["cents"]: id for id in shop.pending()}
    shop.decide("approve", requests[30_000])
    run.resume()
    assert run.held == [requests[20_000]]
    shop.decide("deny", requests[20_000], "One is enough.")
    run.resume()
    assert "One is enough." in run.told[0]
    assert (run.told[1], capsys.readouterr().out) == ("Refunded 30000 cents.", f"Refunding {run.id}_1\n")


def test_tells_the_model_of_a_denial(example, shop, capsys):
    run = Run(example, 25_000)
    shop.decide("deny", run.held[0], "Outside the refund period.")
    run.resume()
    assert "Outside the refund period." in run.told[0]
    assert (run.held, capsys.readouterr().out) == ([], "")
