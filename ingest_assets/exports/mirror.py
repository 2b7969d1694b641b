"""Keeping the Delta tables at `publish_url` equal to the current days. The ledger holds what each was last given."""

from collections.abc import Collection
from pathlib import Path

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.locations import S3Url
from ingest_assets.errors import IngestError
from ingest_assets.exports.mirror_table import Contents, MirrorTable
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.published import Notes, published_path

# By table's location: a fingerprint of its contents, and the version that has them. Empty while that is in doubt.
_FACT = "published tables"


def is_behind(plan: Plan) -> bool:
    """A table with stale days is not behind: it waits for their rebuild."""
    return any(_known_version(plan, output) is None for output in _outputs(plan) if not plan[output].stale)


def catch_up(plan: Plan, tried: Collection[str], thorough: bool) -> list[str]:
    """Returns a warning for each table that is still behind.

    Stale days stay published until their output is among those `tried`, so that one commit swaps them for the new.
    `thorough` asks the store whether a table that needs no change is still there.
    """
    warnings = []
    for output in _outputs(plan):
        if output.name in tried or not plan[output].stale:
            try:
                version = _known_version(plan, output)
                if version is None or (thorough and not _table(plan, output).has_version(version)):
                    _commit(plan, output).vacuum_expired()
            except (IngestError, OSError) as error:
                warnings.append(f"{_location(plan, output)}: is behind, and the next run tries again: {error}")
    return warnings


def vacuum_published(plan: Plan) -> list[str]:
    """Leaves nothing at `publish_url` but the files of the days that are current now, committing first if need be.

    Raises IngestError unless all of that was done. Returns a warning for each table under a former `publish_url`.
    """
    known = plan.ledger.fact(_FACT) or {}
    outputs = _outputs(plan)
    if plan.settings.publish_url:
        # An output that has left `publish` still has its table.
        outputs += [output for output in plan.daily if output not in outputs and str(_location(plan, output)) in known]
    for output in outputs:
        try:
            _commit(plan, output).vacuum_all()
        except (IngestError, OSError) as error:
            raise IngestError(f"{_location(plan, output)}: can't be vacuumed yet: {error}") from None
    former = known.keys() - {str(_location(plan, output)) for output in outputs}
    return [f"{table}: was once published to, and is left as it is; delete it yourself" for table in sorted(former)]


def _outputs(plan: Plan) -> list[DailyOutput]:
    return [output for output in plan.daily if plan.settings.publish_url and output.name in plan.settings.publish]


def _location(plan: Plan, output: DailyOutput) -> Path | S3Url:
    assert plan.settings.publish_url
    return plan.home.resolve(plan.settings.publish_url) / output.name


def _table(plan: Plan, output: DailyOutput) -> MirrorTable:
    return MirrorTable(_location(plan, output))


def _contents(plan: Plan, output: DailyOutput) -> Contents:
    current, settings = plan[output].all_current, plan.settings
    files = {
        published_path(day, name, fingerprint(manifest.checksums.get(name, manifest.fingerprint))): (
            output.partition(plan.home, day) / name
        )
        for day, manifest in sorted(current.items())
        for name in manifest.files
        if manifest.rows and name.endswith(".parquet")
    }
    notes = Notes(
        history_length=settings.past_actions_count,
        item_ids=settings.item_ids,
        incomplete_days=[day for day in sorted(current) if plan.loaded.datasets_behind(day)],
    )
    return Contents(files, output.columns(settings), notes, output.description)


def _known_version(plan: Plan, output: DailyOutput) -> int | None:
    """The version that mirrors the output as it is now, if one was committed."""
    contents, version = (plan.ledger.fact(_FACT) or {}).get(str(_location(plan, output))) or ("", None)
    return version if contents == _contents(plan, output).fingerprint else None


def _commit(plan: Plan, output: DailyOutput) -> MirrorTable:
    table, contents = _table(plan, output), _contents(plan, output)

    def record(*state: object) -> None:
        plan.ledger.set_fact(_FACT, (plan.ledger.fact(_FACT) or {}) | {str(table.location): state})

    # A commit that fails, or is killed, may still have been carried out.
    version = table.mirror(contents, before_changing=record)
    record(contents.fingerprint, version)
    return table
