"""Following a home's commits in the background, so that no request waits for one to be opened."""

import logging
import os
import threading
import time
import weakref
from collections.abc import Callable
from itertools import chain
from pathlib import Path

from ingest_assets.core.names import STORE_NAME
from ingest_assets.core.settings import Settings
from ingest_assets.errors import StaleDayError, UsageError, first_line
from ingest_assets.inputs.reader import Inputs
from ingest_assets.serving.actions import ActionReader
from ingest_assets.storage.commits import Commit, commit_ids, pointer_file, read_commit

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 0.1


class Served:
    """One commit, opened."""

    def __init__(self, commit: Commit) -> None:
        self.commit, self.settings = commit, Settings.from_stored(commit.settings)
        self.inputs, self.reader = Inputs(self.settings, commit.folders()), ActionReader(self.settings)


def _is_whole(commit: Commit) -> bool:
    return STORE_NAME not in commit.stale_days and not commit.lacks_inputs


class Follower:
    def __init__(self, root: Path, check: Callable[[Settings], None]) -> None:
        """`check` raises UsageError for settings that can't be served."""
        self._root, self._check, self._process = root, check, 0
        self._seen: object = None
        self._served: Served | None = None
        self._problem = ""
        self.look()
        self._start()

    def _start(self) -> None:
        self._process = os.getpid()
        threading.Thread(target=_follow, args=[weakref.ref(self)], daemon=True).start()

    def served(self) -> Served:
        # A fork has no threads but the one that made it.
        if self._process != os.getpid():
            self._start()
        if not (served := self._served):
            raise StaleDayError(self._problem)
        return served

    def look(self) -> None:
        """Moves on to the newest commit that has all its inputs. With none such, the newest has to do."""
        try:
            stat = pointer_file(self._root).stat()
            if (stat.st_ino, stat.st_mtime_ns) == self._seen:
                return
            ids = commit_ids(self._root)
            commits = (read_commit(self._root, each) for each in ids)
            newest = next(commits)
            whole = (commit for commit in chain([newest], commits) if _is_whole(commit))
            is_whole_now = self._served and _is_whole(self._served.commit)
            if commit := next(whole, None if is_whole_now else newest):
                self._check((served := Served(commit)).settings)
                self._served = served
            self._seen = stat.st_ino, stat.st_mtime_ns
        except FileNotFoundError:
            self._problem = f"{self._root}: has no commit to serve; `ingest-assets run` makes one"
        except (StaleDayError, OSError, ValueError) as error:
            self._problem = f"{self._root}: can't be served: {first_line(error)}; `verify` and then `run` mend it"


def _follow(reference: "weakref.ref[Follower]") -> None:
    """Ends with the follower."""
    said = ""
    while follower := reference():
        try:
            follower.look()
        except UsageError as error:
            if str(error) != said:
                log.warning("The newest commit is not served: %s", said := str(error))
        del follower
        time.sleep(SECONDS_BETWEEN_LOOKS)
