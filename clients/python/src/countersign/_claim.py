from contextlib import suppress
from functools import partial
from threading import Event

from ._answers import Claimed
from ._errors import CountersignError
from ._http import Http
from ._retry import pause, retrying


class Claim:
    """The right to run a command, once."""

    command_id: str
    value: object
    """In a `with` block, set it to the result that a replay should give."""

    def __init__(self, http: Http, claimed: Claimed) -> None:
        self.command_id = claimed.command_id
        self.value = None
        self._http = http
        self._deadline = claimed.deadline

    @property
    def expired(self) -> bool:
        """Whether the deadline has passed, and could be extended no further. Long work should then stop."""
        return self._left() == 0

    def _left(self) -> float:
        return self._http.seconds_until(self._deadline)

    def _keep(self, done: Event) -> None:
        """Extends the deadline whenever half of its time is gone, until `done`."""
        before = None
        while self._deadline != before and not pause(self._left() / 2, done):
            before = self._deadline
            # Where it cannot be extended, the deadline simply stands.
            with suppress(CountersignError):
                extend = partial(self._http.extend, self.command_id)
                self._deadline = retrying(extend, self._left(), partial(pause, stop=done))
