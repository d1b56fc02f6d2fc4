"""A function inside a claim."""

import asyncio
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ._block import Block
from ._claim import Claim
from ._errors import Replayed

_current: ContextVar[Claim] = ContextVar("countersign.claim")


def current_claim() -> Claim:
    """The claim that the decorated function runs under. Outside of one it raises `LookupError`."""
    if (claim := _current.get(None)) is None:
        raise LookupError("current_claim() works only inside a function that is decorated with gate().")
    return claim


def gated(
    function: Callable[..., Any], block_for: Callable[[tuple[object, ...], Mapping[str, object]], Block]
) -> Callable[..., Any]:
    # An object may be called too, and a decorator such as `contextmanager` may hide a generator.
    forms = (function, type(function).__call__)
    if any(inspect.isgeneratorfunction(it) or inspect.isasyncgenfunction(it) for it in map(inspect.unwrap, forms)):
        raise TypeError("A generator returns before it has run, so it cannot be gated. Use claim() around its effect.")

    def plain(*args: object, **kwargs: object) -> object:
        block, claim = block_for(args, kwargs), None
        try:
            with block as claim, _under(claim):
                claim.value = value = _finished(function(*args, **kwargs))
                return value
        except Replayed as replay:
            # With a claim, it is another command's, from inside the function.
            if claim is not None:
                raise
            return replay.value

    async def awaited(*args: object, **kwargs: object) -> object:
        block, claim = block_for(args, kwargs), None
        try:
            async with block as claim:
                with _under(claim):
                    claim.value = value = _finished(await function(*args, **kwargs))
                    return value
        except Replayed as replay:
            if claim is not None:
                raise
            return replay.value

    return functools.wraps(function)(awaited if any(map(inspect.iscoroutinefunction, forms)) else plain)


@contextmanager
def _under(claim: Claim) -> Iterator[None]:
    token = _current.set(claim)
    try:
        yield
    finally:
        _current.reset(token)


def _finished(value: object) -> object:
    """Work that is still to be done is no success, and would be done outside the claim."""
    if not isinstance(value, Generator | AsyncGenerator | Coroutine | asyncio.Future | Future):
        return value
    if isinstance(value, Generator | Coroutine):
        value.close()
    raise TypeError(f"A gated function must finish its work, and this one returned a {type(value).__name__}.")
