"""Cancellation and Ctrl-C leave a true outcome, wherever they land."""

import asyncio
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from servers import lost_answer, lost_request, page, through


class Latch:
    """A fault that holds a request until it is released."""

    def __init__(self, then=through):
        self.reached, self.released, self.then = threading.Event(), threading.Event(), then

    def __call__(self, forward):
        self.reached.set()
        self.released.wait(30)
        return self.then(forward)


async def cancel_at(latch, call):
    task = asyncio.create_task(call)
    # If the call blocked the event loop, this would not come back while the request is held.
    assert await asyncio.to_thread(latch.reached.wait, 30)
    assert task.cancel()
    await asyncio.sleep(0)
    latch.released.set()
    with pytest.raises(asyncio.CancelledError):
        await task


async def never():
    pytest.fail("ran")


@pytest.mark.parametrize("then", [through, lost_answer])
def test_gives_back_a_claim_that_arrives_after_its_cancellation(client, faulty, key, then):
    latch = Latch(then)
    asyncio.run(cancel_at(latch, faulty(latch)[0].gate("pay", key=lambda: key)(never)()))
    assert client.command(key=key).state == "no_effect"


def test_stops_repeating_a_claim_that_was_turned_away(faulty):
    latch = Latch(page(429))
    client, proxy = faulty(latch)
    asyncio.run(cancel_at(latch, client.gate("pay")(never)()))
    assert proxy.steps == ["commands"]


def test_leaves_the_request_open_when_a_wait_is_cancelled(client, faulty, key):
    latch, requests = Latch(lost_request), []

    async def on_held(held):
        requests.append(held.approval_id)

    gate = faulty(through, latch)[0].gate("held", input=lambda: {key: 1}, wait=True, on_held=on_held)
    asyncio.run(cancel_at(latch, gate(never)()))
    assert [client.approval(id).status for id in requests] == ["pending"]


def test_takes_a_cancelled_body_for_unknown_whatever_the_caller_says(client, key):
    @client.gate("pay", key=lambda: key, outcome_of=lambda _: "no_effect")
    async def pay():
        asyncio.current_task().cancel()
        await asyncio.sleep(30)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(pay())
    assert client.command(key=key).state == "unknown"


def test_finishes_the_report_of_a_task_that_is_cancelled_after_its_body(client, faulty, key):
    async def pay():
        return "paid"

    latch = Latch(lost_request)
    asyncio.run(cancel_at(latch, faulty(through, latch)[0].gate("pay", key=lambda: key)(pay)()))
    assert asyncio.run(client.gate("pay", key=lambda: key)(never)()) == "paid"


def test_lets_more_tasks_wait_than_a_thread_pool_has_threads(client, ledger, key):
    requests = asyncio.Queue()

    @client.gate("held", wait=True, on_held=lambda held: requests.put(held.approval_id))
    async def pay(key, number):
        return number

    async def main():
        calls = asyncio.gather(*(pay(key, number) for number in range(40)))
        for approval_id in [await requests.get() for _ in range(40)]:
            await asyncio.to_thread(ledger.decide, "approve", approval_id)
        return await calls

    assert asyncio.run(main()) == list(range(40))


PROGRAM = """
import os, signal, sys, time
from countersign import Client

def interrupt(*_):
    os.write(1, b"interrupted\\n")
    raise KeyboardInterrupt

signal.signal(signal.SIGINT, interrupt)

@Client().gate("pay", key=lambda: sys.argv[1], outcome_of=lambda _: "no_effect")
def pay():
    os.write(1, b"ran\\n")
    for _ in range(int(sys.argv[2])):
        time.sleep(0.1)

pay()
"""


@pytest.mark.parametrize(("during", "state"), [("claim", "no_effect"), ("body", "unknown"), ("report", "succeeded")])
def test_records_the_true_outcome_before_ctrl_c_ends_the_process(client, ledger, faulty, key, during, state):
    latch = Latch(lost_request if during == "report" else through)
    _, proxy = faulty(*{"claim": [latch], "body": [], "report": [through, latch]}[during])
    source = str(Path(__file__).parents[1] / "src")
    env = {"COUNTERSIGN_URL": proxy.url, "COUNTERSIGN_TOKEN": ledger.token, "PYTHONPATH": source}
    program = [sys.executable, "-B", "-c", PROGRAM, key, "300" if during == "body" else "0"]
    with subprocess.Popen(program, env=env, stdout=subprocess.PIPE, text=True) as process:
        if during != "claim":
            assert process.stdout.readline() == "ran\n"
        if during != "body":
            assert latch.reached.wait(30)
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
        latch.released.set()
        assert process.stdout.read() == ""
    assert process.returncode == -signal.SIGINT
    assert client.command(key=key).state == state
