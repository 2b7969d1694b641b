"""Keeping the Delta tables at `publish_url` equal to the current days. The ledger holds what each was last given."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.locations import S3Url
from ingest_assets.core.names import ENRICHED
from ingest_assets.errors import IngestError
from ingest_assets.exports.mirror_table import MirrorTable, TableState
from ingest_assets.planning.output import DailyOutput, dailies_of
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.commits import Commit, Part, newest_or_none, time_of
from ingest_assets.storage.objects import open_store, store_errors
from ingest_assets.storage.published import NEWEST, PUBLISHED_COMMITS, day_in, published_path

# By table's location: a fingerprint of its contents, and the version that has them. Empty while that is in doubt.
_FACT = "published tables"
_COMMIT_FACT = "published commit"


def is_behind(plan: Plan) -> bool:
    """A table with stale days is not behind: it waits for their rebuild."""
    waiting = [output for output in _outputs(plan) if not plan[output].stale]
    return any(_known_version(plan, output) is None for output in waiting) or bool(_unpublished_commit(plan))


def has_been_changed(plan: Plan) -> bool:
    """Whether someone else has committed to a table, or deleted it. It asks the store, and one that is down has not."""
    versions = ((output, _known_version(plan, output)) for output in _outputs(plan))
    with suppress(OSError):
        return any(version is not None and not _table(plan, output).is_at(version) for output, version in versions)
    return False


def catch_up(plan: Plan, tried: Collection[str], thorough: bool) -> list[str]:
    """Returns a warning for each table that is still behind.

    Stale days stay published until their output is among those `tried`, so that one commit swaps them for the new.
    `thorough` asks the store whether a table that needs no change is still as it was left.
    """
    warnings = []
    for output in _outputs(plan):
        if output.name in tried or not plan[output].stale:
            try:
                version = _known_version(plan, output)
                if version is None or (thorough and not _table(plan, output).is_at(version)):
                    _mirror(plan, output).vacuum_expired()
            except (IngestError, OSError) as error:
                warnings.append(f"{_location(plan, output)}: is behind, and the next run tries again: {error}")
    try:
        _publish_commit(plan, plan.settings.commit_retention_hours)
    except OSError as error:
        warnings.append(f"{plan.settings.publish_url}: lacks the newest commit, and the next run tries again: {error}")
    return warnings


def vacuum_published(plan: Plan) -> list[str]:
    """Leaves nothing at `publish_url` but the files of the days that are current now, committing first if need be.

    Raises IngestError unless all of that was done. Returns a warning for each table under a former `publish_url`.
    """
    known = plan.ledger.fact(_FACT) or {}
    outputs = _outputs(plan)
    if plan.settings.publish_url:
        # An output that has left `publish` still has its table.
        outputs += [
            output for output in dailies_of(plan) if output not in outputs and str(_location(plan, output)) in known
        ]
    for output in outputs:
        try:
            _mirror(plan, output).vacuum_all()
            _publish_commit(plan, retention_hours=0)
        except (IngestError, OSError) as error:
            raise IngestError(f"{_location(plan, output)}: can't be vacuumed yet: {error}") from None
    former = known.keys() - {str(_location(plan, output)) for output in outputs}
    return [f"{table}: was once published to, and is left as it is; delete it yourself" for table in sorted(former)]


def _outputs(plan: Plan) -> list[DailyOutput]:
    return [
        output for output in dailies_of(plan) if plan.settings.publish_url and output.name in plan.settings.published
    ]


def _location(plan: Plan, output: DailyOutput) -> Path | S3Url:
    assert plan.settings.publish_url
    return plan.home.resolve(plan.settings.publish_url) / output.name


def _table(plan: Plan, output: DailyOutput) -> MirrorTable:
    return MirrorTable(_location(plan, output))


def _contents(plan: Plan, output: DailyOutput) -> TableState:
    # With other columns every path is new, since no commit may both remove and add one.
    columns = [(column.name, column.type) for column in output.columns(plan.settings)]
    files = {
        published_path(day, name, fingerprint(checksum, columns)): plan[output].folder(day) / name
        for day, manifest in sorted(plan[output].all_current.items())
        for name, checksum in manifest.checksums.items()
        if manifest.rows and name.endswith(".parquet")
    }
    return TableState(files, output.columns(plan.settings), output.description)


def _unpublished_commit(plan: Plan) -> Commit | None:
    """The newest commit, once the tables that the loaders read have its files, unless it is there already."""
    outputs = [output for output in _outputs(plan) if output.group == "training" and output.is_read_by_models]
    if (
        ENRICHED not in plan.settings.publish
        or not outputs
        or any(_known_version(plan, output) is None for output in outputs)
    ):
        return None
    commit = newest_or_none(plan.home)
    if not commit or plan.ledger.fact(_COMMIT_FACT) == [str(plan.settings.publish_url), commit.id]:
        return None
    commit.parts = {output.name: _parts(plan, output) for output in outputs}
    return commit


def _parts(plan: Plan, output: DailyOutput) -> dict[str, Part]:
    parts = {
        str(day): Part(folder=output.name, rows=each.rows, files={}) for day, each in plan[output].all_current.items()
    }
    for path, file in _contents(plan, output).files.items():
        parts[str(day_in(path))].files[path] = file.stat().st_size
    return parts


def _publish_commit(plan: Plan, retention_hours: float) -> None:
    commit, url = _unpublished_commit(plan), plan.settings.publish_url
    if not url or not (commit or (not retention_hours and plan.ledger.fact(_COMMIT_FACT))):
        return
    if isinstance(location := plan.home.resolve(url) / PUBLISHED_COMMITS, Path):
        location.mkdir(parents=True, exist_ok=True)
    with store_errors():
        store = open_store(location)
        if commit:
            store.put(f"{commit.id}.json", commit.model_dump_json().encode())
            store.put(NEWEST, commit.id.encode())
            plan.ledger.set_fact(_COMMIT_FACT, [str(url), commit.id])
        ids = sorted(
            each["path"].removesuffix(".json") for each in store.list().collect() if each["path"].endswith(".json")
        )
        oldest = datetime.now(UTC) - timedelta(hours=retention_hours)
        if ended := [f"{old}.json" for old, new in pairwise(ids) if not retention_hours or time_of(new) < oldest]:
            store.delete(ended)


def _known_version(plan: Plan, output: DailyOutput) -> int | None:
    """The version that mirrors the output as it is now, if one was committed."""
    contents, version = (plan.ledger.fact(_FACT) or {}).get(str(_location(plan, output))) or ("", None)
    return version if contents == _contents(plan, output).fingerprint else None


def _mirror(plan: Plan, output: DailyOutput) -> MirrorTable:
    table, contents = _table(plan, output), _contents(plan, output)

    def record(*state: object) -> None:
        plan.ledger.set_fact(_FACT, (plan.ledger.fact(_FACT) or {}) | {str(table.location): state})

    # A commit that fails, or is killed, may still have been carried out.
    version = table.mirror(contents, before_changing=record)
    plan.ledger.set_fact(_COMMIT_FACT, [])  # the table may have been deleted, and the commits with it
    record(contents.fingerprint, version)
    return table
