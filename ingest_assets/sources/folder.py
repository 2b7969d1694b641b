"""A folder on this machine as a source. Links are followed, but never into what the product itself writes."""

import os
from dataclasses import dataclass
from pathlib import Path

from ingest_assets.sources.source import Entry, Listing, LocalFiles, is_hidden, stat_of

FEEDS_BACK = "is a link into the home's own outputs or state, which would be loaded again; remove the link"


@dataclass(frozen=True)
class Folder(LocalFiles):
    root: Path
    own_folders: tuple[Path, ...]

    def list(self) -> Listing:
        listing = Listing()
        self._walk(listing, str(self.root), "", (str(self.root),))
        return listing

    def _walk(self, listing: Listing, location: str, prefix: str, above: tuple[str, ...]) -> None:
        try:
            with os.scandir(location) as found:
                children = [child for child in found if not is_hidden(child.name)]
        except OSError as error:
            listing.unlisted[prefix.rstrip("/")] = _cause(error)
            return
        for child in children:
            # A name that isn't UTF-8 can't be stored as it is.
            path = prefix + os.fsencode(child.name).decode(errors="backslashreplace")
            try:
                self._add(listing, child, path, above)
            except FileNotFoundError:
                continue
            except OSError as error:
                listing.unlisted[path] = _cause(error)

    def _add(self, listing: Listing, child: os.DirEntry[str], path: str, above: tuple[str, ...]) -> None:
        if child.is_symlink() and self._is_own(child.path):
            link = child.stat(follow_symlinks=False)
            stat = link.st_size, link.st_mtime_ns, link.st_ctime_ns
            listing.entries.append(Entry(self, path, child.path, stat, error=FEEDS_BACK))
        elif child.is_file():
            listing.entries.append(Entry(self, path, child.path, stat_of(child)))
        elif not child.is_dir():
            listing.unlisted[path] = "is neither a file nor a folder, or is a link to nothing"
        elif (real := os.path.realpath(child.path)) not in above and not self._is_own(real):
            self._walk(listing, child.path, path + "/", (*above, real))

    def _is_own(self, location: str) -> bool:
        return any(Path(os.path.realpath(location)).is_relative_to(folder) for folder in self.own_folders)


def _cause(error: OSError) -> str:
    remedy = "give this user permission" if isinstance(error, PermissionError) else "mend or remove it"
    return f"can't be listed ({error.strerror}); {remedy}"
