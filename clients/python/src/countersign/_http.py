"""The protocol over HTTP. Each method is one try, which blocks and may be made from any thread."""

import json
import re
import ssl
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from datetime import datetime
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import TypeVar
from urllib.parse import quote

from . import _answers as answers
from ._errors import CountersignError, Replayed, error_of, invalid
from ._json import encode

T = TypeVar("T")

# A request that meets silence for this many seconds is taken for lost. A large body gets more.
_PATIENCE = 10.0

_URL = re.compile(
    r"(?P<scheme>https?)://(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(:(?P<port>\d{1,5}))?(?P<path>/[\w.~%!$&'()*+,;=:@/-]*)?",
    re.ASCII | re.IGNORECASE,
)


class Http:
    """It is built on `http.client`, which follows no redirect, so the token goes to no other address."""

    def __init__(self, url: str, token: str | Callable[[], str]) -> None:
        parts = _URL.fullmatch(url)
        if parts is None or int(parts["port"] or 0) > 65535:
            raise invalid("url", "must be such as https://countersign.example.com, with no user or query")
        if not callable(token):
            _bearer(token)
        address = url[parts.start("host") : max(parts.end("host"), parts.end("port"))]
        self._connection: Callable[..., HTTPConnection] = (
            partial(HTTPSConnection, address, context=ssl.create_default_context())
            if parts["scheme"].lower() == "https"
            else partial(HTTPConnection, address)
        )
        self._url = url
        self._base = (parts["path"] or "").rstrip("/").removesuffix("/v1") + "/v1"
        self._token = token if callable(token) else lambda: token
        self._skew = 0.0

    def seconds_until(self, deadline: datetime) -> float:
        """By the server's clock, which deadlines are set by."""
        return max(0.0, deadline.timestamp() - time.time() - self._skew)

    def claim(self, call: Mapping[str, object]) -> answers.Claimed | Replayed:
        # The server's own default would hold the request for longer than we wait for an answer.
        return self._send(answers.claim_of, "/commands", {**call, "waitSeconds": 0})

    def foresee(self, call: Mapping[str, object]) -> answers.Outlook:
        return self._send(answers.outlook_of, "/commands", {**call, "waitSeconds": 0})

    def report(self, command_id: str, report: Mapping[str, object]) -> None:
        self._send(lambda answer: answer["entryId"], f"/commands/{_id(command_id)}/outcome", report)

    def extend(self, command_id: str) -> datetime:
        return self._send(answers.deadline_of, f"/commands/{_id(command_id)}/extend", {})

    def command(self, command_id: str) -> answers.Command:
        return self._send(answers.command_of, f"/commands/{_id(command_id)}")

    def command_with(self, key: str) -> answers.Command:
        return self._send(answers.command_of, f"/commands?idempotencyKey={_id(key)}")

    def approval(self, approval_id: str, seconds: int) -> answers.ApprovalRequest:
        """It answers once the request is decided, or after `seconds`, which may be 0."""
        wait = f"/wait?waitSeconds={seconds}" if seconds > 0 else ""
        return self._send(answers.request_of, f"/approvals/{_id(approval_id)}{wait}", poll=seconds)

    def withdraw(self, approval_id: str, comment: str | None) -> answers.ApprovalRequest:
        body = {} if comment is None else {"comment": comment}
        return self._send(answers.request_of, f"/approvals/{_id(approval_id)}/cancel", body)

    def _send(
        self, read: Callable[[answers.Answer], T], path: str, sent: Mapping[str, object] | None = None, poll: int = 0
    ) -> T:
        response, text = self._exchange(path, None if sent is None else encode(sent), poll)
        # The header has whole seconds, so a small difference is only its rounding.
        ahead = _seconds_ahead(response.getheader("date", ""))
        self._skew = ahead if ahead is not None and abs(ahead) > 2 else 0.0

        status, answer = response.status, _parsed(text)
        if 200 <= status < 300 and answer is not None:
            try:
                return read(answer)
            except (KeyError, TypeError, ValueError):
                message = "The answer is none of Countersign's. Check the server's URL."
                raise CountersignError("INVALID_INPUT", message, status=status) from None

        told: dict[str, object] = {"status": status}
        if (retry_after := response.getheader("retry-after")) is not None:
            told["retryAfterSeconds"] = self._seconds_in(retry_after.strip())
        if answer is not None and isinstance(answer.get("code"), str) and answer.get("detail"):
            raise error_of({**answer, **told})
        may_pass = status >= 500 or status in (408, 429)
        message = f"{self._url} answered {status}, and not as Countersign does.{'' if may_pass else ' Check the URL.'}"
        raise error_of({"code": "UNAVAILABLE" if may_pass else "INVALID_INPUT", "detail": message, **told})

    def _exchange(self, path: str, body: bytes | None, poll: int) -> tuple[HTTPResponse, bytes]:
        headers = {"authorization": _bearer(self._token()), "content-type": "application/json"}
        reason = "Unreachable"
        try:
            with closing(self._connection(timeout=_PATIENCE)) as connection:
                connection.connect()
                reason = "ConnectionLost"
                connection.sock.settimeout(_PATIENCE + poll + len(body or b"") / 100_000)
                # A server may refuse a large body and hang up before it is all sent. Its answer says why.
                with suppress(ConnectionError, ssl.SSLEOFError):
                    connection.request("GET" if body is None else "POST", self._base + path, body, headers)
                with connection.getresponse() as response:
                    return response, response.read()
        except (OSError, HTTPException) as error:
            # An HTTPException quotes what came back, which may be our own request.
            why = error if isinstance(error, OSError) else type(error).__name__
            raise CountersignError("UNAVAILABLE", f"Cannot reach {self._url}: {why}.", reason=reason) from None

    def _seconds_in(self, retry_after: str) -> float:
        if retry_after.isdecimal():
            return float(retry_after)
        ahead = _seconds_ahead(retry_after)
        return 0.0 if ahead is None else max(0.0, ahead - self._skew)


def _id(text: str) -> str:
    return quote(text, safe="")


def _bearer(token: object) -> str:
    # The error of a bad header would quote it.
    if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token.strip()):
        raise invalid("token", "is missing or malformed. Set COUNTERSIGN_TOKEN")
    return f"Bearer {token.strip()}"


def _seconds_ahead(date: str) -> float | None:
    parts = parsedate_tz(date)
    try:
        return None if parts is None else mktime_tz(parts) - time.time()
    except (ValueError, OverflowError):
        return None


def _parsed(text: bytes) -> answers.Answer | None:
    try:
        answer = json.loads(text)
    except ValueError:
        return None
    return answer if isinstance(answer, dict) else None
