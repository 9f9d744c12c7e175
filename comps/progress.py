"""Progress goes to stderr, through the `comps` logger. Set its level to WARNING for quiet."""

import logging
import sys


class _CurrentStderr(logging.Handler):
    """Looks stderr up for each line, because notebooks and test runners replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        sys.stderr.write(record.getMessage() + "\n")


log = logging.getLogger("comps")
log.addHandler(_CurrentStderr())
log.propagate = False
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)
