"""Giving README tables their names. A name once given stays."""

import re
from collections.abc import Collection

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.paths import comparable
from ingest_assets.errors import Refused
from ingest_assets.landing.records import TableName
from ingest_assets.landing.routes import Router
from ingest_assets.readme_tables.naming import table_names

# A table's name is also a folder's.
_USABLE_NAME = re.compile(r"\w[\w -]{0,62}")


class Registry:
    """Adds to `names`, which the ledger stores with the files that use them."""

    def __init__(self, names: list[TableName], router: Router, views: Collection[str]) -> None:
        """`views` are the names of the built-in views, which no table may take."""
        self.names, self.router = names, router
        settings = router.settings
        self.sections = {name: d for name, d in settings.datasets.items() if name not in router.datasets}
        self.named_folders = {comparable(d.path): name for name, d in self.sections.items() if d.path}
        self.views = {name.lower() for name in (*views, *settings.outputs.values())}
        # A name that the settings give to one folder is no longer another's, or the two would be one table.
        claimed = {name.lower() for name in self.named_folders.values()}
        names[:] = [entry for entry in names if entry.name not in claimed or self._may_keep(entry)]

    def _may_keep(self, entry: TableName) -> bool:
        return comparable(entry.folder) in self.named_folders or not self.router.has_readme(entry.folder)

    def follow(self, old_folder: str, new_folder: str) -> None:
        """A README that was moved takes its tables' names along."""
        if not self.router.has_readme(old_folder) and all(entry.folder != new_folder for entry in self.names):
            for entry in (entry for entry in self.names if entry.folder == old_folder):
                entry.folder = new_folder

    def folder(self, table: str) -> str | None:
        """Where the table's README is, if it still has one."""
        return next((e.folder for e in self.names if e.name == table and self.router.has_readme(e.folder)), None)

    def options(self, table: str, *folders: str) -> Dataset:
        """The table's own section, else one whose path is one of the folders, else its folder's name's."""
        by_path = [self.named_folders.get(comparable(folder)) for folder in folders]
        candidates = [table, *by_path, table.partition("__")[0]]
        return next((self.sections[name] for name in candidates if name and name in self.sections), Dataset())

    def name(self, folder: str, label: str, path: str, previous: str | None, labels: Collection[str]) -> TableName:
        """`previous` is the table that the file's rows were in, and `labels` the README's present layouts."""
        file_folder, _, file_name = path.rpartition("/")
        for candidate in (file_folder, folder):
            if chosen := self.named_folders.get(comparable(candidate)):
                return TableName(folder=folder, label=label, name=self._chosen(chosen, label))
        for entry in self.names:
            if (entry.folder, entry.label) == (folder, label):
                return entry
        for entry in self.names:
            if entry.name == previous and self._passes_on(entry, folder, label, labels):
                return entry.model_copy(update={"folder": folder, "label": label})
        return self._new(folder, label, file_name)

    def give(self, table: TableName) -> None:
        """Records the name, which its former holder loses. A deleted README's rows take it from no one."""
        is_chosen = table.name.partition("__")[0] in self.named_folders.values()
        if table not in self.names and self.router.has_readme(table.folder) and not is_chosen:
            self.names[:] = [*(entry for entry in self.names if entry.name != table.name), table]

    def _chosen(self, name: str, label: str) -> str:
        if not _USABLE_NAME.fullmatch(name):
            raise Refused(f"datasets.{name}: can't name a table; use up to 63 letters, digits, _, - and spaces")
        if name.lower() in self.views and not label:
            raise Refused(f"datasets.{name}: a built-in view has that name; choose another")
        return f"{name}__{next(table_names('', label, ''))}" if label else name

    def _passes_on(self, holder: TableName, folder: str, label: str, labels: Collection[str]) -> bool:
        """Whether this is the holder's layout, after its README was edited or its folder was moved."""
        if holder.folder == folder:
            return not (label and holder.label and holder.label in labels)
        return not (self.router.has_readme(holder.folder) and self.router.has_readme(folder))

    def _new(self, folder: str, label: str, file_name: str) -> TableName:
        taken = {*self.views, *(e.name for e in self.names), *map(str.lower, self.named_folders.values())}
        wanted = next(table_names(folder, label, file_name))
        name = next(name for name in table_names(folder, label, file_name) if name not in taken)
        warning = f"the name {wanted} is taken, so the table is {name}" if name != wanted else ""
        return TableName(folder=folder, label=label, name=name, warning=warning)
