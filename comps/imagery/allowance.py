"""The count of web requests, which a provider may charge for."""

import threading
from dataclasses import dataclass

from comps.errors import RefusedError

_counting = threading.Lock()


@dataclass
class Allowance:
    """The requests of one run, or of one open index. Threads may share it."""

    spent: int = 0

    def spend(self, count: int, most: int) -> None:
        """All of them, or none if that would pass `most`."""
        with _counting:
            if (total := self.spent + count) > most:
                raise RefusedError(
                    f"The imagery needs {total:,} web requests, which its provider may charge "
                    f"for. Allow them with --max-requests {total}."
                )
            self.spent = total
