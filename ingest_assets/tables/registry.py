"""Giving README tables their names. A name once given stays."""

from ingest_assets.intake.records import TableName
from ingest_assets.intake.routing import Router, comparable
from ingest_assets.names import BUILT_IN_VIEWS
from ingest_assets.settings import Dataset
from ingest_assets.tables.naming import table_names


class Registry:
    """Adds to `names`, which the ledger stores with the files that use them."""

    def __init__(self, names: list[TableName], router: Router) -> None:
        self.names, self.router = names, router
        settings = router.settings
        self.sections = {name: d for name, d in settings.datasets.items() if name not in router.datasets}
        self.named_folders = {comparable(d.path): name for name, d in self.sections.items() if d.path}
        self.views = {name.lower() for name in (*BUILT_IN_VIEWS, *settings.outputs.values())}

    def options(self, table: str | None, *folders: str) -> Dataset:
        """The table's own section, else one whose path is one of the folders, else its folder's name's."""
        by_path = [self.named_folders.get(comparable(folder)) for folder in folders]
        candidates = [table, *by_path, table and table.partition("__")[0]]
        return next((self.sections[name] for name in candidates if name and name in self.sections), Dataset())

    def likely_name(self, folder: str, file_name: str) -> str:
        """The table of a file whose header is not known yet."""
        known = next((entry.name for entry in self.names if entry.folder == folder and not entry.label), None)
        return known or next(table_names(folder, "", file_name))

    def name(self, folder: str, label: str, path: str, previous: str | None, labels: set[str]) -> TableName:
        """`previous` is the table that the file's rows were in, and `labels` the README's present layouts."""
        file_folder, _, file_name = path.rpartition("/")
        for candidate in (file_folder, folder):
            if chosen := self.named_folders.get(comparable(candidate)):
                suffix = next(table_names("", label, file_name)) if label else ""
                return TableName(folder=folder, label=label, name=f"{chosen}__{suffix}" if label else chosen)
        for entry in self.names:
            if (entry.folder, entry.label) == (folder, label):
                return entry
        entry = self._inherited(folder, label, previous, labels) or self._new(folder, label, file_name)
        self.names.append(entry)
        return entry

    def _inherited(self, folder: str, label: str, previous: str | None, labels: set[str]) -> TableName | None:
        """The name that a layout had before its README was edited, or its folder was moved."""
        holders = [entry for entry in self.names if entry.name == previous]
        for entry in holders:
            if entry.folder == folder and not (label and entry.label in labels):
                self.names.remove(entry)
                return entry.model_copy(update={"label": label})
        if holders and not any(self.router.has_readme(entry.folder) for entry in holders):
            return holders[0].model_copy(update={"folder": folder, "label": label})
        return None

    def _new(self, folder: str, label: str, file_name: str) -> TableName:
        taken = {*self.views, *(e.name for e in self.names), *map(str.lower, self.named_folders.values())}
        wanted = next(table_names(folder, label, file_name))
        name = next(name for name in table_names(folder, label, file_name) if name not in taken)
        warning = f"the name {wanted} is taken, so the table is {name}" if name != wanted else ""
        return TableName(folder=folder, label=label, name=name, warning=warning)
