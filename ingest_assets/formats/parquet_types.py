"""What Parquet's older types stand for: an INT96 is a UTC instant, and 16 fixed bytes are a UUID."""

import re
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.formats.landed import INSTANT, Landed, landed_rows

FAR_MICROSECONDS = 2**60  # some 36,000 years
# In DuckDB's name for a type, a field that is called like a type is quoted.
_NAME_OR_TIME = re.compile(r'"[^"]*"|(?P<time>\bTIMESTAMP(?: WITH TIME ZONE|_NS|_MS|_S)?(?=$|[,)\[]))')


def with_instants(connection: sql.Connection, file: Path, landed: Landed) -> Landed:
    """Gives the file's INT96 times their zone, also inside lists and structs."""
    query = f"""
        select type = 'INT96' from parquet_schema({sql.literal(sql.exact(file))})
        where type = 'INT96' or converted_type like 'TIMESTAMP%' or logical_type like 'Timestamp%'"""
    are_int96 = [is_int96 for (is_int96,) in sql.rows(connection, query)]
    if not any(are_int96):
        return landed
    # The schema's leaves are in the order in which the types name them.
    leaves = iter(are_int96)
    types = [
        _NAME_OR_TIME.sub(lambda match: INSTANT if match["time"] and next(leaves, False) else match[0], stored)
        for stored in landed.types
    ]
    instants = [index for index, stored in enumerate(landed.types) if types[index] != stored]
    return landed.model_copy(update={"types": types, "instants": instants})


def with_uuids(connection: sql.Connection, file: Path, landed: Landed) -> Landed:
    """Unless the bytes are all printable, as those of padded text are."""
    fixed = f"select trim(name) from parquet_schema({sql.literal(sql.exact(file))}) where type_length::integer = 16"
    names, types = {name for (name,) in sql.rows(connection, fixed)}, list(landed.types)
    for at, name in enumerate(landed.columns):
        is_binary = f"not coalesce(regexp_full_match(try(decode(c{at})), '\\PC*'), c{at} is null)"
        if name in names and types[at] == "BLOB":
            has_binary = sql.rows(
                connection, f"select 1 from ({landed_rows([file], landed)}) where {is_binary} limit 1"
            )
            types[at] = "UUID" if has_binary else "BLOB"
    recast = [at for at, type in enumerate(types) if at in landed.instants or type != landed.types[at]]
    return landed.model_copy(update={"types": types, "instants": recast})


def bound_far_times(file: Path, target: Path) -> None:
    """Copies a file with an INT96 that DuckDB refuses. Such a time becomes one that is merely listed as unreadable."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    # Microseconds wrap around, so seconds tell which times are far.
    exact, coarse = (pq.ParquetFile(file, coerce_int96_timestamp_unit=unit) for unit in ("us", "s"))
    names = {column.path for column in exact.schema if column.physical_type == "INT96"}
    if not names or not names <= set(exact.schema_arrow.names):
        raise pa.ArrowInvalid("no column of its own is an INT96")
    instant = pa.timestamp("us", "UTC")
    schema = pa.schema(each.with_type(instant) if each.name in names else each for each in exact.schema_arrow)
    with pq.ParquetWriter(target, schema, compression="zstd") as writer:
        for rows, seconds in zip(exact.iter_batches(), coarse.iter_batches(columns=[*names]), strict=True):
            columns = dict(zip(schema.names, rows.columns, strict=True))
            for name in names:
                is_far = pc.greater(pc.abs(seconds[name].cast("int64")), FAR_MICROSECONDS // 10**6)
                columns[name] = pc.if_else(is_far, FAR_MICROSECONDS, rows[name].cast("int64")).cast(instant)
            writer.write_batch(pa.record_batch(columns, schema=schema))
