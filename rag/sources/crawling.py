"""What both crawlers do with a download: store it, leave it for later, or note that it is gone."""

import logging

from rag.sources.fetch import FetchReport
from rag.sources.fetched_folder import FetchedFolder
from rag.sources.fields import Json
from rag.sources.transport import UnavailableError

log = logging.getLogger(__name__)

# Lists do not show edits, so each run fetches a few of the oldest copies again.
STALE_SECONDS, STALE_A_RUN = 30 * 86400, 100
# Lost access makes every thread look gone. So before removing any, try this many others.
THREADS_TO_PROBE = 3
_MOST_FAILURES_IN_A_ROW = 3
# Losing more than both of these at once looks more like lost access than like moderation.
_MOST_REMOVALS, _LARGEST_SHARE_REMOVED = 20, 0.2

# A whole thread, None if it is gone, or the reason why it could not be downloaded.
Download = Json | UnavailableError | None


class Crawl:
    """One run over one section of a fetched folder."""

    def __init__(self, folder: FetchedFolder, section: str, report: FetchReport) -> None:
        self.report = report
        self._folder = folder
        self._section = section
        self._stored = folder.numbers(section)
        self._fetched: set[int] = set()
        self._gone: set[int] = set()
        self._failures_in_a_row = 0

    def _record(self, number: int, download: Download) -> None:
        if isinstance(download, UnavailableError):
            self._failures_in_a_row += 1
            if self._failures_in_a_row == _MOST_FAILURES_IN_A_ROW:
                raise download
            log.warning("#%d is left for the next run: %s", number, download)
            self.report.failed += 1
            return
        self._failures_in_a_row = 0
        if download is None:
            self._gone.add(number)
            return
        if number not in self._fetched:
            self.report.new += number not in self._stored
            self.report.refreshed += number in self._stored
        self._fetched.add(number)
        self._folder.store(self._section, number, download)

    def _may_remove(self, gone: set[int]) -> bool:
        if len(gone) <= max(_MOST_REMOVALS, _LARGEST_SHARE_REMOVED * len(self._stored)):
            return True
        log.warning(
            "The site no longer serves %d of the %d stored %s. That may mean lost access, so they "
            "are kept. If they really were deleted, fetch into a new folder.",
            len(gone),
            len(self._stored),
            self._section,
        )
        return False

    def _remove(self, gone: set[int]) -> None:
        for number in gone:
            self._folder.remove(self._section, number)
        self.report.removed += len(gone)
