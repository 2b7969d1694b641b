"""Spark and Hive write a time as an INT96, which is a UTC instant, though DuckDB gives it no zone."""

import re
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.formats.landed import INSTANT, Landed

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
