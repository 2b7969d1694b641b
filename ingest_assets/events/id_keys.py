"""The keys of text ids: a cache of all of them, the check that no two ids share one, and their views' rows."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.kinds import Role
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import Unit
from ingest_assets.errors import Problem
from ingest_assets.events.text_ids import ROLES, is_text, keys_file
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.planning.checks import BlockingCheck
from ingest_assets.planning.output import Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import DAY_FILE, Staged, link


class IdKeys(Output[str]):
    name = "id_keys"
    description = "One row per text id."
    partition_noun = "kind"
    blocking_check = BlockingCheck("id_keys_are_unique", "No two text ids share a key.")
    is_cache = True

    def exists(self, settings: Settings) -> bool:
        return any(is_text(settings, role) for role in ROLES)

    def files(self, plan: Plan, key: str) -> Sequence[LoadedFile]:
        return [file for file in plan.loaded.files if key in file.typed.text_ids]

    def inputs(self, plan: Plan) -> dict[str, str]:
        keys = {role: [file.typed.key for file in self.files(plan, role)] for role in ROLES}
        return {role: fingerprint(sorted(keys[role])) for role in ROLES if keys[role]}

    def unit(self, plan: Plan, key: str) -> Unit[Staged]:
        """While files are only added, the former keys stand for all the earlier files'."""
        typed, former = {file.typed.key for file in self.files(plan, key)}, plan[self].last_built(key)
        covered = set(former.facts["typed"]) if former and typed > set(former.facts["typed"]) else set()
        paths = [plan.home.typed / each / keys_file(key) for each in sorted(typed - covered)]
        paths += [plan[self].root / former.folder / DAY_FILE] if former and covered else []
        return partial(merge_keys, plan.home, key, paths, sorted(typed))

    def rows(self, plan: Plan, role: str) -> str:
        """A query for `id_key` and `source_id`, which is right also while the cache is stale."""
        if self.exists(plan.settings) and plan[self].current(role):
            return f"select * from {sql.parquet(plan[self].files(role))}"
        typed = (plan.home.typed / file.typed.key / keys_file(role) for file in self.files(plan, role))
        paths = list(filter(Path.exists, typed))
        nothing = "select null::bigint as id_key, null::varchar as source_id where false"
        return f"select distinct id_key, source_id from {sql.parquet(paths)}" if paths else nothing


ID_KEYS = IdKeys()


def merge_keys(home: Home, role: str, paths: list[Path], typed: list[str], connection: Connection) -> Staged:
    folder = home.stage()
    target = folder / DAY_FILE
    if len(paths) == 1:
        link(paths[0], target)
    else:
        distinct = f"select distinct id_key, source_id from {sql.parquet(paths)}"
        sql.write(connection, distinct, target, f"{sql.NO_DICTIONARIES}, {sql.ANY_ORDER}")
    rows = sql.count(connection, [target])
    sql.define(connection, id_keys=f"select * from {sql.parquet([target])}")
    clashes = sql.rows(connection, sql.statement("events/find_shared_keys"))
    violation = Problem(
        f"the {role} ids {{cell}} share a key; tell them apart with `computed`, or leave one out with `where`",
        ", as do ".join(f"{one!r} and {other!r}" for one, other in clashes),
    )
    return Staged(folder, rows, {"typed": typed}, violation if clashes else "")


def source_ids(plan: Plan, role: Role, keys: Collection[int], connection: Connection) -> dict[int, str]:
    """How commands print these ids."""
    if not is_text(plan.settings, role):
        return {key: str(key) for key in keys}
    wanted = f"select * from ({ID_KEYS.rows(plan, role)}) where id_key in (select unnest($keys::bigint[]))"
    return {key: str(key) for key in keys} | dict(sql.rows(connection, wanted, keys=list(keys)))
