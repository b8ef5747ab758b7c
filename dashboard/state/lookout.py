"""Looks for new records while the dashboard runs, and has them assessed before anyone is shown them."""

import logging
import time
from datetime import UTC, datetime, timedelta
from threading import Thread

from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.state.dataset import Dataset, Served

# Resting this many times as long as a look took leaves the machine, and the source, free nine tenths of the time.
_REST = 9
# A source with no stamp has to be read to be looked at, so that is done only at one look in so many.
_LOOKS_BETWEEN_READS = 10
# A refused password, tried too often, can lock its account.
_SLOWER_AFTER_FAILING = 4
# Requests grow old, and the window moves on, with no new record. A stamp can also miss a change, as behind a view
# of another server's table.
_ASSESSMENT_LASTS = timedelta(hours=1)


class Lookout:
    def __init__(self, served: Served) -> None:
        self._served, self._looks = served, 0

    def start(self, seconds: float) -> None:
        Thread(target=self._keep_looking, args=(seconds,), name="lookout", daemon=True).start()

    def _keep_looking(self, seconds: float) -> None:
        took = 0.0
        while True:
            time.sleep(max(seconds, _REST * took) * (_SLOWER_AFTER_FAILING if self._served.problem else 1))
            began = time.monotonic()
            try:
                self.look()
            except Exception as error:
                # If this thread ended, the pages would go on passing old records for the newest.
                logging.getLogger(__name__).error("Looking for new records failed with %s.", type(error).__name__)
                self._served.problem = "Something unexpected went wrong. Run `oversight check` to see what."
            took = time.monotonic() - began

    def look(self) -> None:
        """Serve what has changed. If any of it cannot be read, what was read before stays, and `problem` says why."""
        served, began = self._served, datetime.now(UTC)
        shown = served.dataset
        if shown.workspace.is_sample:
            return
        self._looks += 1
        is_due = served.problem is not None or self._looks % _LOOKS_BETWEEN_READS == 0
        try:
            fresh = self._read(shown, is_due)
        except OversightError as error:
            served.problem = str(error)
            return
        # Someone who saved a setting meanwhile has put another in its place.
        if served.dataset is shown:
            served.follow_with(fresh)
            if is_due or None not in fresh.stamps.values():
                served.checked_at = began

    def _read(self, shown: Dataset, is_due: bool) -> Dataset:
        """Give `shown` itself if nothing has changed. A source that has no stamp is read only if `is_due`."""
        workspace = self._served.launch.workspace()
        if workspace.is_sample:
            raise OversightError("The settings file or the history is no longer there. Put it back.")
        changed = shown.changed(or_cannot_tell=is_due)
        is_as_it_was = workspace == shown.workspace and not _has_aged(shown)
        if is_as_it_was and not (changed or (shown.error and is_due)):
            return shown
        fresh = Dataset(workspace, shown.as_of, shown if is_as_it_was else None, changed=changed)
        if fresh.error and fresh.rules_out(shown):
            return fresh
        if fresh.error:
            raise fresh.error
        if is_as_it_was and fresh.has_records_of(shown) and changed <= {it.source.location for it in fresh.attempts}:
            shown.stamps, shown.read_at = fresh.stamps, fresh.read_at
            return shown
        # So that no visitor waits for these.
        _ = fresh.monthly, fresh.silent
        return fresh


def _has_aged(dataset: Dataset) -> bool:
    if dataset.error or dataset.as_of:
        return False
    then, now, window = dataset.snapshot.read_at, datetime.now(UTC), dataset.workspace.window
    return now - then > _ASSESSMENT_LASTS or window(now) != window(then)
