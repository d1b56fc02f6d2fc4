"""One try at a command, from its claim to its report.

It runs in a thread, for plain functions too. A cancellation or Ctrl-C never lands there, so it cannot drop the answer
to a claim or cut a report short, and a busy event loop cannot delay an extension.
"""

import atexit
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from threading import Event
from uuid import uuid4

from ._answers import Claimed
from ._claim import Claim
from ._errors import CountersignError, Replayed
from ._reports import Report, deliver
from ._retry import OUTAGES, pause, retrying
from ._server import Server
from ._threads import in_thread, promise

# The attempts that have ended, and whose reports are on their way.
_unreported: set[Future[None]] = set()
atexit.register(lambda: wait(_unreported.copy()))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unreported.clear)


class Attempt:
    def __init__(self, server: Server, call: Mapping[str, object]) -> None:
        self._server = server
        self._call = {**call, "attempt": str(uuid4())}
        self._claim: Future[Claim] = promise()
        self._report: Future[Callable[[], Report]] = promise()
        self._ended = Event()
        self._in_doubt = False
        self._finished: Future[None] = promise()
        self._finished.set_result(None)

    def start(self) -> Future[Claim]:
        """The claim, or else a refusal or `Replayed`. Whatever comes of it, call `end`."""
        self._finished = in_thread(self._run)
        return self._claim

    def end(self, report: Callable[[], Report]) -> Future[None]:
        """Reports on the claim, if there is one or one still arrives. That goes on even if no one awaits it."""
        self._report.set_result(report)
        self._ended.set()
        _unreported.add(self._finished)
        self._finished.add_done_callback(_unreported.discard)
        return self._finished

    def _run(self) -> None:
        try:
            answer = retrying(self._send, self._server.retry_for, self._stopped)
            if isinstance(answer, Replayed):
                raise answer
        except BaseException as error:
            self._claim.set_exception(error)
            return
        claim, done = Claim(self._server.http, answer), Event()
        try:
            in_thread(lambda: claim._keep(done))
            self._claim.set_result(claim)
        except RuntimeError as no_more_threads:
            self._claim.set_exception(no_more_threads)
        try:
            deliver(self._server, claim.command_id, self._report.result()())
        finally:
            # The claim is kept until the report is in, which an outage can delay.
            done.set()

    def _send(self) -> Claimed | Replayed:
        try:
            return self._server.http.claim(self._call)
        except CountersignError as error:
            self._in_doubt |= error.code in OUTAGES and error.reason != "Unreachable" and error.status != 429
            raise

    def _stopped(self, seconds: float) -> bool:
        # A request whose answer was lost may have claimed. Only a repeat finds that claim, to give it back.
        return pause(seconds, None if self._in_doubt else self._ended)
