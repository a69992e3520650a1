"""A clock that a test sets, and that a collector's policies read in place of the real one."""

import datetime


class Clock:
    """It starts at the real time, and stands still between changes."""

    def __init__(self, path):
        self.path = path
        self.env = {"FLEETPROF_TEST_CLOCK": path}
        self.set(datetime.datetime.now(datetime.UTC).replace(microsecond=0))

    def set(self, time):
        """Takes a datetime with a zone, or RFC 3339."""
        self.now = datetime.datetime.fromisoformat(time) if isinstance(time, str) else time
        fresh = self.path.with_suffix(".new")
        fresh.write_text(self.now.isoformat())
        fresh.replace(self.path)

    def advance(self, **amount):
        """Takes what timedelta takes, as in days=7."""
        self.set(self.now + datetime.timedelta(**amount))
