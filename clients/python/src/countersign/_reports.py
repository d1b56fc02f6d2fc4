"""From what a function gave or raised to a report that is sure to be taken."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal

from ._errors import CountersignError
from ._json import encode, result_of
from ._retry import retrying
from ._server import Server

Report = Mapping[str, object]
OutcomeOf = Callable[[Exception], Literal["failed", "no_effect", "unknown"] | None]

# The server keeps no more of either.
_MOST_RESULT, _MOST_ERROR = 8 * 1024 * 1024, 64 * 1024

_TOO_LARGE: Report = {"outcome": "succeeded", "omitted": "too_large"}


def success_of(value: object) -> Report:
    if value is None:
        return {"outcome": "succeeded"}
    try:
        result = result_of(value)
        return _TOO_LARGE if len(encode(result)) > _MOST_RESULT else {"outcome": "succeeded", "value": result}
    except Exception:
        return {"outcome": "succeeded", "omitted": "not_encodable"}


def failure_of(error: BaseException, outcome_of: OutcomeOf | None) -> Report:
    said = None
    # A cancellation or Ctrl-C can land anywhere, so no one can vouch for what it left.
    if outcome_of is not None and isinstance(error, Exception):
        with suppress(Exception):
            said = outcome_of(error)
    return {"outcome": said if said in ("failed", "no_effect") else "unknown", "error": _text_of(error)}


def not_started(error: BaseException) -> Report:
    return {"outcome": "no_effect", "error": _text_of(error)}


def _text_of(error: BaseException) -> str:
    with suppress(Exception):
        if text := str(error):
            return text[:_MOST_ERROR]
    return type(error).__name__


def deliver(server: Server, command_id: str, report: Report) -> None:
    """It does not raise for a report that fails: the effect has happened, and its caller must hear what came of it."""

    def send(sent: Report) -> None:
        retrying(lambda: server.http.report(command_id, sent), server.report_for)

    try:
        try:
            send(report)
        except CountersignError as error:
            # The limit may be a proxy's.
            if error.status not in (400, 413) or "value" not in report:
                raise
            send(_TOO_LARGE)
    except Exception as error:
        server.on_unreported(error, command_id)
