import random
import time
from collections.abc import Callable
from threading import TIMEOUT_MAX, Event
from typing import TypeVar

from ._errors import CountersignError

T = TypeVar("T")

OUTAGES = ("UNAVAILABLE", "INTERNAL_ERROR")


def pause(seconds: float, stop: Event | None = None) -> bool:
    """Whether `stop` cut it short."""
    return (stop or Event()).wait(min(seconds, TIMEOUT_MAX))


def retrying(send: Callable[[], T], seconds: float, stopped: Callable[[float], bool] = pause) -> T:
    """Repeats `send` through outages, and while a twin of the command runs, for `seconds`.

    It never comes back sooner than it was told to, and gives up at once if that would be too late. `stopped` passes
    the time between tries, and says whether to give up.
    """
    end, step = time.monotonic() + seconds, 0.1
    while True:
        try:
            return send()
        except CountersignError as error:
            told, left = error.retry_after_seconds or 0, end - time.monotonic()
            if error.code not in (*OUTAGES, "IN_PROGRESS") or told >= left:
                raise
            if stopped(min(left, told + step * random.uniform(0.5, 1))):
                raise
        step = min(step * 2, 5)
