"""Rankings whose items' rows lie in several files of one Delta table, whose writers cut files wherever they like."""

from collections import Counter
from collections.abc import Sequence

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.storage.home import Home


def joined_files(files: Sequence[LoadedFile]) -> list[tuple[str, int]]:
    """The keys of the files that may hold pieces of rankings, each with a number for its table."""
    by_item = [file for file in files if file.version.part and file.typed.has_a_row_an_item]
    sizes = Counter(file.delivery for file in by_item)
    return [(file.typed.key, list(sizes).index(file.delivery)) for file in by_item if sizes[file.delivery] > 1]


def join_pieces(connection: Connection, typed: str, files: Sequence[LoadedFile], home: Home) -> str:
    """Takes the pieces out of `resent_rows`, and joins them in `typed_rows`. Returns `typed` joined likewise."""
    if not (joined := joined_files(files)):
        return typed
    values = ", ".join(f"({sql.literal(key)}, {table}, {place})" for place, (key, table) in enumerate(joined))
    sql.define(connection, table_files=f"select * from (values {values}) as files (_source, delivery, place)")
    connection.execute(f"create temp table ranking_pieces as {sql.statement('events/find_ranking_pieces')}")
    if not sql.write(connection, sql.statement("events/join_ranking_pieces"), whole := home.stage() / "joined.parquet"):
        return typed
    row = "(_source, _line, _row)"
    connection.execute(f"delete from resent_rows where {row} in (select {row} from ranking_pieces)")
    others = f"select * from {typed} anti join ranking_pieces using {row}"
    rankings = f"{others} union all by name select * from {sql.parquet([whole])}"
    sql.define(connection, typed_rows=rankings)
    return f"({rankings})"
