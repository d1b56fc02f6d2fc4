import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from threading import Event

from ._answers import ApprovalRequest
from ._http import Http
from ._retry import pause, retrying

# In seconds, and under the idle timeouts of common proxies.
_LONGEST_POLL = 50


def end_of(wait: float | bool) -> float:
    return time.monotonic() + (math.inf if wait is True else wait if wait > 0 else 0)


@dataclass(frozen=True)
class Server:
    """A server, and how hard a client tries to reach it."""

    http: Http
    retry_for: float
    report_for: float
    on_unreported: Callable[[Exception, str], object]

    def decided(self, approval_id: str, end: float, stop: Event | None = None) -> ApprovalRequest:
        """An outage does not end a wait, since a server may restart in the hours that one takes."""

        def left() -> float:
            return max(0.0, end - time.monotonic())

        def poll() -> ApprovalRequest:
            return self.http.approval(approval_id, math.ceil(min(_LONGEST_POLL, left())))

        while True:
            request = retrying(poll, max(self.retry_for, left()), partial(pause, stop=stop))
            if request.status != "pending" or left() == 0 or (stop is not None and stop.is_set()):
                return request
