"""What the server answers. Each reader raises if it is given anything else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from ._errors import CountersignError, Replayed, error_of

Answer = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """What a call would get, as things stand."""

    would: Literal["run", "replay", "hold", "refuse"]
    rules: tuple[str, ...]
    """The rules that decide it."""
    approval_id: str | None
    """The request that it waits for, or the approval that it would use."""
    error: CountersignError | None
    """For `refuse`: what the call would raise."""
    summary: str | None = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Command:
    """A command that was claimed, and what came of it."""

    command_id: str
    action: str
    state: Literal["claimed", "succeeded", "failed", "no_effect", "unknown"]
    approval_id: str | None
    claimed_at: datetime
    deadline: datetime
    entry_id: str
    """The claim's entry."""
    outcome_entry_id: str | None
    value: Any = field(repr=False)
    """What was reported, for the principal who reported it."""
    error: str | None = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    """A request for a person's decision."""

    id: str
    status: Literal["pending", "approved", "denied", "expired", "cancelled", "superseded"]
    comment: str | None = field(repr=False)
    expires_at: datetime


@dataclass(frozen=True)
class Claimed:
    command_id: str
    deadline: datetime


def _time(text: str) -> datetime:
    # Python 3.10's fromisoformat does not take Z.
    return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z")


def deadline_of(answer: Answer) -> datetime:
    return _time(answer["deadline"])


def claim_of(answer: Answer) -> Claimed | Replayed:
    match answer:
        case {"state": "claimed", "commandId": str(command_id)}:
            return Claimed(command_id, deadline_of(answer))
        case {"state": "replayed", "commandId": str(command_id)}:
            return Replayed(command_id, answer.get("value"))
    raise ValueError("neither a claim nor a replay")


def outlook_of(answer: Answer) -> Outlook:
    return Outlook(
        would=answer["would"],
        rules=tuple(answer["rules"]),
        approval_id=answer["approvalId"],
        error=answer["error"] and error_of(answer["error"]),
        summary=answer["summary"],
    )


def command_of(answer: Answer) -> Command:
    return Command(
        command_id=answer["commandId"],
        action=answer["action"],
        state=answer["state"],
        approval_id=answer["approvalId"],
        claimed_at=_time(answer["claimedAt"]),
        deadline=deadline_of(answer),
        entry_id=answer["entryId"],
        outcome_entry_id=answer["outcomeEntryId"],
        value=answer.get("value"),
        error=answer.get("error"),
    )


def request_of(answer: Answer) -> ApprovalRequest:
    return ApprovalRequest(
        id=answer["id"], status=answer["status"], comment=answer["comment"], expires_at=_time(answer["expiresAt"])
    )
