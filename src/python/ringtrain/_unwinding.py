"""Shows an exception that a collective in an `except` or `finally` block could otherwise hide.

If only one rank has raised it, the ranks disagree about that collective, and the job ends before
Python prints the traceback.
"""

from __future__ import annotations

import contextlib
import sys
import threading
import traceback

# The watchdog takes longer than this to end a job.
_SECONDS = 0.1


def prepare_warning(rank: int, name: str) -> threading.Timer | None:
    """Starts a timer for the first call that is made while an exception is being handled."""
    error = sys.exc_info()[1]
    if not isinstance(error, Exception) or hasattr(error, "_ringtrain_has_seen"):
        return None
    with contextlib.suppress(AttributeError):  # It is a frozen dataclass.
        error._ringtrain_has_seen = True  # type: ignore[attr-defined]
    warning = (
        f"ringtrain: warning: rank {rank} is waiting for {name} while it handles this exception.\n"
        f"{traceback.format_exc()}"
    )
    timer = threading.Timer(_SECONDS, print, [warning], {"end": "", "file": sys.stderr})
    timer.start()
    return timer
