from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def promise() -> Future[T]:
    """A future that stays open when the task which awaits it is cancelled."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    return future


def in_thread(work: Callable[[], T]) -> Future[T]:
    """It takes a thread of its own. In a pool, calls that wait for hours would keep out the reports of others."""
    future: Future[T] = promise()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=copy_context().run, args=(run,), name="countersign", daemon=True).start()
    return future
