"""The public functions. They log progress to standard error, unless logging is set up."""

import logging
import sys

_log = logging.getLogger("mmbench")


class _StandardError(logging.Handler):
    """A handler that looks up `sys.stderr` each time, as a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        if _log.handlers == [self] and not (_log.propagate and logging.root.handlers):
            prefix = "Warning: " if record.levelno >= logging.WARNING else ""
            print(prefix + record.getMessage(), file=sys.stderr, flush=True)


_log.addHandler(_StandardError())
_log.setLevel(_log.level or logging.INFO)
