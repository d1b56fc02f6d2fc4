"""Claim, run, report, as a context manager. The decorator is this around a function."""

import asyncio
import inspect
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from threading import Event, Lock

from ._answers import ApprovalRequest
from ._attempt import Attempt
from ._claim import Claim
from ._errors import ApprovalRequired, CountersignError, invalid
from ._json import encode, input_of
from ._reports import OutcomeOf, failure_of, not_started, success_of
from ._server import Server, end_of
from ._threads import in_thread


@dataclass(frozen=True)
class RunOptions:
    wait: float | bool
    on_held: Callable[[ApprovalRequired], object] | None
    outcome_of: OutcomeOf | None


class Block:
    """Only an exception from `__enter__` keeps a block from running, so that is how a replay is told, too."""

    def __init__(
        self, server: Server, call: Mapping[str, object], input: Callable[[], object], options: RunOptions
    ) -> None:
        self._server = server
        self._call = {**call, "input": input_of(input())}
        self._input = input
        self._options = options
        self._entered = Lock()

    def __enter__(self) -> Claim:
        end, call = self._begin(), self._call
        while True:
            self._attempt = Attempt(self._server, call)
            try:
                return self._admit(self._attempt.start().result())
            except BaseException as error:
                self._attempt.end(partial(not_started, error)).result()
                if not isinstance(error, ApprovalRequired) or time.monotonic() >= end:
                    raise
                held = error
            if self._options.on_held is not None:
                self._options.on_held(held)
            call = self._after(held, self._server.decided(held.approval_id, end))

    async def __aenter__(self) -> Claim:
        end, call = self._begin(), self._call
        while True:
            self._attempt = Attempt(self._server, call)
            try:
                return self._admit(await asyncio.wrap_future(self._attempt.start()))
            except BaseException as error:
                await _unless_closed(error, self._attempt.end(partial(not_started, error)))
                if not isinstance(error, ApprovalRequired) or time.monotonic() >= end:
                    raise
                held = error
            if self._options.on_held is not None and inspect.isawaitable(told := self._options.on_held(held)):
                await told
            stop = Event()
            try:
                decided = in_thread(partial(self._server.decided, held.approval_id, end, stop))
                call = self._after(held, await asyncio.wrap_future(decided))
            finally:
                stop.set()

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._finish(error).result()

    async def __aexit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        await _unless_closed(error, self._finish(error))

    def _begin(self) -> float:
        if not self._entered.acquire(blocking=False):
            raise RuntimeError("A claim is entered only once. Call claim() again for another try.")
        return end_of(self._options.wait)

    def _after(self, held: ApprovalRequired, request: ApprovalRequest) -> dict[str, object]:
        if request.status == "pending":
            raise held
        # Without its id, a request that was cancelled or has expired would be opened anew. A superseded one should be.
        return {**self._call, "approvalId": None if request.status == "superseded" else request.id}

    def _admit(self, claim: Claim) -> Claim:
        if encode(input_of(self._input())) != encode(self._call["input"]):
            raise invalid("input", "was changed while the command was being claimed")
        if claim.expired:
            message = f"Command {claim.command_id} passed its deadline before it could start."
            raise CountersignError("OUTCOME_UNKNOWN", message)
        self._claim = claim
        return claim

    def _finish(self, error: BaseException | None) -> Future[None]:
        if error is None:
            return self._attempt.end(partial(success_of, self._claim.value))
        report = failure_of(error, None)
        try:
            report = failure_of(error, self._options.outcome_of)
        finally:
            # Even if `outcome_of` is interrupted.
            finished = self._attempt.end(lambda: report)
        return finished


async def _unless_closed(error: BaseException | None, finished: Future[None]) -> None:
    """A coroutine that is being closed may await nothing more."""
    if not isinstance(error, GeneratorExit):
        await asyncio.wrap_future(finished)
