"""The guard's logger."""

import logging

log = logging.getLogger("cutproof.guard")
log.addHandler(logging.NullHandler())


def warn(message: str) -> None:
    """Log a warning that must not go unseen. In a program that has set up no logging, it goes to standard error."""
    log.warning("%s", message)
    above = logging.getLogger("cutproof")
    has_own_handler = any(not isinstance(handler, logging.NullHandler) for handler in log.handlers)
    if log.isEnabledFor(logging.WARNING) and not (has_own_handler or above.hasHandlers()):
        above.warning("cutproof guard: %s", message)
