"""Moving times between UTC and a zone.

Asking ICU costs more than reading the time does, so it is asked once for each week's offset, and row by
row only in weeks near a change of the clocks.
"""

from ingest_assets.core import sql
from ingest_assets.formats.values.cells import let

FIRST_DAY = "timestamp '2000-01-01'"
WEEKS = 40 * 52
WEEK_MICROSECONDS = 7 * 86_400 * 10**6


class Zone:
    def __init__(self, connection: sql.Connection, name: str) -> None:
        self._name = sql.literal(name)
        self._offsets = None if name == "UTC" else sql.literal(self._weekly_minutes(connection))

    def to_utc(self, clock: str) -> str:
        return self._move(clock, "-", f"make_timestamp(epoch_us(timezone({self._name}, _moment)))")

    def from_utc(self, instant: str) -> str:
        return self._move(instant, "+", f"timezone({self._name}, make_timestamptz(epoch_us(_moment)))")

    def _move(self, moment: str, sign: str, by_icu: str) -> str:
        if self._offsets is None:
            return moment
        # A negative index would count from the end. 0 gives NULL.
        week = f"greatest((epoch_us(_moment) - epoch_us({FIRST_DAY})) // {WEEK_MICROSECONDS}, 0)"
        minutes = f"({self._offsets}::bigint[])[{week}]"
        by_week = f"make_timestamp(epoch_us(_moment) {sign} {minutes} * 60000000)"
        return let("_moment", moment, f"coalesce({by_week}, {by_icu})")

    def _weekly_minutes(self, connection: sql.Connection) -> str:
        # A day's margin on each side makes the offset hold for local times as well as for instants.
        query = f"""
            select list(minutes order by week)::varchar from (
                select week, case when min(minutes) = max(minutes) then min(minutes) end as minutes from (
                    select week, {FIRST_DAY} + to_days(week * 7 + day) as moment, date_diff(
                        'minute', moment, timezone({self._name}, make_timestamptz(epoch_us(moment)))
                    ) as minutes
                    from range(1, {WEEKS}) as weeks (week), (values (-1), (2), (5), (8)) as days (day)
                ) group by week
            )"""
        return str(sql.rows(connection, query)[0][0])
