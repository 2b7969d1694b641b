"""The attributes as an output: for each dataset of items or customers, its changes."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from functools import partial
from itertools import accumulate
from pathlib import Path

from ingest_assets.attributes.typing_job import AttributesJob
from ingest_assets.core import sql
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.names import ATTRIBUTES_NAME, CHANGES_FILE
from ingest_assets.core.settings import Settings
from ingest_assets.engines.engine import Unit
from ingest_assets.landing.delta_tables import column_types
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.planning.output import LOGIC_VERSION, Needs, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import Staged

# The file of each dataset's changes.
Changes = Mapping[str, Path]


class Attributes(Output[str]):
    name = ATTRIBUTES_NAME
    description = "One row per change of an item's or a customer's attributes."
    partition_noun = "dataset"
    is_cache = is_read_by_models = shapes_the_plan = True

    def exists(self, settings: Settings) -> bool:
        return bool(settings.attributes)

    def files(self, plan: Plan, key: str) -> Sequence[LoadedFile]:
        files = (file for file in plan.loaded.files if file.typed.dataset == key and file.typed.kind != "table")
        return sorted(files, key=lambda file: (file.path, file.version.arrival))

    def inputs(self, plan: Plan) -> dict[str, str]:
        attributes = plan.settings.attributes
        return {
            dataset: fingerprint(
                LOGIC_VERSION,
                [each for each in attributes if each.dataset == dataset],
                [file.typed.key for file in self.files(plan, dataset)],
            )
            for dataset in dict.fromkeys(each.dataset for each in attributes)
        }

    def unit(self, plan: Plan, key: str) -> Unit[Staged]:
        from ingest_assets.attributes.changes import build_changes

        options, files, earlier = plan.settings.sections[key], self.files(plan, key), None
        assert options.kind
        jobs = [
            AttributesJob(
                plan.home,
                each.version.copy_name,
                each.version.landed,
                key,
                options,
                plan.ledger.files[each.path].logged_path or each.path,
                options.kind,
                table_types=column_types(plan.ledger, each.path),
            )
            for each in files
        ]
        if former := plan[self].last_built(key):
            covered = {(typed, path) for typed, path in former.facts["files"]}
            if covered and covered < {(job.key, job.path) for job in jobs}:
                earlier = plan[self].root / former.folder / CHANGES_FILE, {typed for typed, _ in covered}
        return partial(build_changes, plan.home, key, jobs, earlier)


ATTRIBUTES = Attributes()


def attribute_needs(settings: Settings, names: Collection[str]) -> Needs:
    """Of whichever of these names are attributes."""
    datasets = list(dict.fromkeys(each.dataset for each in settings.attributes if each.name in names))
    return {ATTRIBUTES: datasets} if datasets else {}


def changes_of(plan: Plan) -> dict[str, Path]:
    current = plan[ATTRIBUTES].all_current if plan.settings.attributes else {}
    return {dataset: plan[ATTRIBUTES].folder(dataset) / CHANGES_FILE for dataset in current}


def attribute_digests(plan: Plan, names: Collection[str]) -> Callable[[date, bool], list[object]]:
    """For a day, and whether its end counts too: what these attributes were until then."""
    sums: list[tuple[list[str], list[object]]] = []
    for each in (each for each in plan.settings.attributes if each.name in names):
        if facts := plan[ATTRIBUTES].facts(each.dataset):
            digests = facts["digests"][each.name]
            sums.append((list(digests), list(accumulate(map(int, digests.values()), initial=0))))
        else:
            sums.append(([], [plan[ATTRIBUTES].expected[each.dataset]]))
    return lambda day, has_ended: [totals[bisect_right(days, f"{day}{' end' * has_ended}")] for days, totals in sums]


def with_attributes(
    rows: str, settings: Settings, changes: Changes, names: Collection[str], ids: Mapping[str, str], moment: str
) -> str:
    """A table of `rows` with these attributes. `ids` names each role's column, and `moment` is SQL for the latest."""
    wanted = [each for each in settings.attributes if each.name in names]
    for dataset, role in dict.fromkeys((each.dataset, each.role) for each in wanted):
        values = ", ".join(f"held.{sql.identifier(each.name)}" for each in wanted if each.dataset == dataset)
        rows = f"""(
            select given.*, {values} from {rows} as given
            asof left join {sql.parquet([changes[dataset]])} as held
                on given.{ids[role]} = held.id and {moment} >= held.moment)"""
    return rows
