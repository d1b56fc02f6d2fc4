from __future__ import annotations

import logging
import os
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, cast

from ._answers import ApprovalRequest, Command, Outlook
from ._arguments import Arguments
from ._block import Block, RunOptions
from ._errors import ApprovalRequired, invalid
from ._gate import gated
from ._http import Http
from ._json import input_of
from ._reports import OutcomeOf
from ._retry import retrying
from ._server import Server, end_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Function = TypeVar("Function", bound=Callable[..., Any])


class CallOptions(TypedDict, total=False):
    key: str | None
    """Names the command in the organization: the same key never runs twice. Without one, each call is a new command."""
    approval_id: str | None
    """Never needed. With it, a request that has ended is refused rather than opened anew."""
    reason_code: str | None
    correlation_id: str | None
    workflow_run_id: str | None
    workflow_step_id: str | None


_MEMBERS = {
    "key": "idempotencyKey",
    "approval_id": "approvalId",
    "reason_code": "reasonCode",
    "correlation_id": "correlationId",
    "workflow_run_id": "workflowRunId",
    "workflow_step_id": "workflowStepId",
}


def _call_of(action: str, options: Mapping[str, object]) -> dict[str, object]:
    for name, value in options.items():
        if name not in _MEMBERS:
            raise TypeError(f"There is no option {name}. A call takes {', '.join(_MEMBERS)}.")
        if not isinstance(value, str | None):
            raise invalid(name, f"must be a str, and is of the type {type(value).__name__}")
    return {"action": action, **{_MEMBERS[name]: value for name, value in options.items() if value is not None}}


def _log_unreported(error: Exception, command_id: str) -> None:
    logging.getLogger("countersign").error("The outcome of command %s was not recorded. %s", command_id, error)


class Client:
    """A client of `countersign serve`. It connects to nothing until it is used, and threads and tasks may share it.

    Args:
        url: The server, without `/v1`. The default is `COUNTERSIGN_URL`, or else `http://127.0.0.1:7420`.
        token: The default is `COUNTERSIGN_TOKEN`. A function is asked before each request, from any thread.
        retry_for: For how many seconds a request is repeated through an outage, or while a twin runs.
        report_for: The same for the report of an outcome.
        on_unreported: Called, from any thread, with the error and the command's id when an outcome could not be
            recorded, and so stays unknown. The default writes to the logger `countersign`.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | Callable[[], str] | None = None,
        retry_for: float = 15,
        report_for: float = 120,
        on_unreported: Callable[[Exception, str], object] = _log_unreported,
    ) -> None:
        http = Http(
            os.environ.get("COUNTERSIGN_URL") or "http://127.0.0.1:7420" if url is None else url,
            os.environ.get("COUNTERSIGN_TOKEN", "") if token is None else token,
        )
        self._server = Server(http, retry_for, report_for, on_unreported)

    def gate(
        self,
        action: str,
        *,
        input: Callable[..., object] | None = None,
        exclude: str | Collection[str] = (),
        key: Callable[..., str] | None = None,
        reason_code: Callable[..., str | None] | None = None,
        correlation_id: Callable[..., str | None] | None = None,
        workflow_run_id: Callable[..., str | None] | None = None,
        workflow_step_id: Callable[..., str | None] | None = None,
        wait: float | bool = False,
        on_held: Callable[[ApprovalRequired], object] | None = None,
        outcome_of: OutcomeOf | None = None,
    ) -> Callable[[Function], Function]:
        """Decorates a plain or async function, so that each call claims a command, runs and reports its outcome.

        A call gives what the function gave, or the JSON form of that if the command had run before. It raises the
        function's own error, or a `CountersignError` if the function was not run.

        `input`, `key`, `reason_code` and the ids are functions, which are given the arguments that they name:
        `key=lambda order_id: f"ship-{order_id}"`. The other options are those of `claim`.

        Args:
            input: Makes the command's input. The default is the arguments by name, with defaults applied.
            exclude: The arguments that are no part of the command, such as `self`. The approver does not see them.
            key: Names the command: the same key never runs twice. Without one, each call is a new command.
        """
        if not isinstance(action, str):
            raise TypeError('gate needs the name of an action, as in @client.gate("payment.refund").')
        run = RunOptions(wait, on_held, outcome_of)
        derived = {
            "key": key,
            "reason_code": reason_code,
            "correlation_id": correlation_id,
            "workflow_run_id": workflow_run_id,
            "workflow_step_id": workflow_step_id,
        }

        def decorate(function: Function) -> Function:
            arguments = Arguments(function, input, exclude, derived)

            def block_for(args: tuple[object, ...], kwargs: Mapping[str, object]) -> Block:
                bound = arguments.bind(args, kwargs)
                options = arguments.options(bound)
                # The call would run with no guard against a repeat.
                if key is not None and options["key"] is None:
                    raise invalid("key", "must be a str, and is None")
                return Block(self._server, _call_of(action, options), partial(arguments.input, bound), run)

            return cast(Function, gated(function, block_for))

        return decorate

    def claim(
        self,
        action: str,
        input: object,
        *,
        wait: float | bool = False,
        on_held: Callable[[ApprovalRequired], object] | None = None,
        outcome_of: OutcomeOf | None = None,
        **options: Unpack[CallOptions],
    ) -> Block:
        """For `with` or `async with`: claims a command, runs the block, and reports its outcome.

        The block runs only under a claim. Otherwise entering it raises: `Replayed` if the command has succeeded
        before, or a `CountersignError`.

        Args:
            wait: How many seconds a held call waits for its decision. With `True`, as long as its request lasts.
            on_held: Called with each request that the call starts to wait for. For an async call it may be async.
            outcome_of: What an exception from the block means: `failed` is final, and replays; after `no_effect` the
                command may run again. Without an answer it is `unknown`, which waits for an operator.
        """
        return Block(self._server, _call_of(action, options), lambda: input, RunOptions(wait, on_held, outcome_of))

    def dry_run(self, action: str, input: object, **options: Unpack[CallOptions]) -> Outlook:
        """What a call would get. Nothing is claimed, opened or recorded."""
        return self._foresee({**_call_of(action, options), "input": input_of(input), "dryRun": True})

    def ask(self, action: str, input: object, **options: Unpack[CallOptions]) -> Outlook:
        """A dry run that opens the request of a call which would be held. It never claims, so it may be repeated."""
        return self._foresee({**_call_of(action, options), "input": input_of(input), "ask": True})

    def command(self, command_id: str | None = None, *, key: str | None = None) -> Command:
        """A command, by its id or by its key."""
        if command_id is not None and key is None:
            return retrying(partial(self._server.http.command, command_id), self._server.retry_for)
        if key is not None and command_id is None:
            return retrying(partial(self._server.http.command_with, key), self._server.retry_for)
        raise TypeError("command takes either a command's id or its key.")

    def approval(self, approval_id: str, *, wait: float | bool = False) -> ApprovalRequest:
        """A request of this caller's, once it is decided, or as it stands after `wait` seconds."""
        return self._server.decided(approval_id, end_of(wait))

    def withdraw(self, approval_id: str, comment: str | None = None) -> ApprovalRequest:
        """Cancels a request of this caller's."""
        return retrying(partial(self._server.http.withdraw, approval_id, comment), self._server.retry_for)

    def _foresee(self, call: Mapping[str, object]) -> Outlook:
        return retrying(partial(self._server.http.foresee, call), self._server.retry_for)
