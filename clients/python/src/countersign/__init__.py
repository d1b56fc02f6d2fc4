"""Gate a function with Countersign: claim a command, run it once, report its outcome. The server decides."""

from ._answers import ApprovalRequest, Command, Outlook
from ._claim import Claim
from ._client import Client
from ._errors import ApprovalRequired, CountersignError, Replayed
from ._gate import current_claim

__all__ = [
    "ApprovalRequest",
    "ApprovalRequired",
    "Claim",
    "Client",
    "Command",
    "CountersignError",
    "Outlook",
    "Replayed",
    "current_claim",
]
