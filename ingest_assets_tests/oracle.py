"""What the outputs should be, by brute force in plain Python. It shares no code with the product."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

ACTION_TYPES = {"view": 1, "click": 1, "cart": 2, "add_to_cart": 2, "purchase": 3, "order": 3}


class Event(NamedTuple):
    when: datetime | date  # a time is in UTC
    type: str
    item: int | None
    customer: int | None
    session: str | None = None


class Ranking(NamedTuple):
    day: date
    id: str
    customer: int
    items: tuple[tuple[int, bool], ...]


class File(NamedTuple):
    dataset: str
    rows: tuple
    delivery: str  # the file's dt= folder, or else anything that no other file has
    watermark: datetime | None = None


@dataclass(frozen=True)
class Oracle:
    """`files` are the loaded ones, in order of arrival and then of path. The other fields are settings."""

    files: list[File]
    past_actions_count: int = 1000
    actions_lookback_days: int = 365
    day_time_zone: str = "UTC"
    zero_actions_padding: bool = True
    late_rows: str = "restate"
    impressions_from: str = "files"
    first_day: date = date(2015, 1, 1)

    def instant(self, event):
        if isinstance(event.when, datetime):
            return event.when
        return datetime.combine(event.when, time(), ZoneInfo(self.day_time_zone)).astimezone(UTC).replace(tzinfo=None)

    def day(self, event):
        return self.instant(event).replace(tzinfo=UTC).astimezone(ZoneInfo(self.day_time_zone)).date()

    def events(self):
        """Pairs of a dataset and an event."""
        deliveries = defaultdict(Counter)
        for file in (file for file in self.files if file.dataset != "impressions"):
            for event in file.rows:
                held = self.late_rows == "hold" and file.watermark and self.instant(event) <= file.watermark
                if self.day(event) >= self.first_day and not held:
                    deliveries[file.dataset, event][file.delivery] += 1
        loaded = []
        for (dataset, event), copies in deliveries.items():
            loaded += [(dataset, event)] * (max if isinstance(event.when, datetime) else sum)(copies.values())
        return loaded

    def watermark(self, dataset):
        return max((self.instant(event) for name, event in self.events() if name == dataset), default=None)

    def acted(self):
        return [e for _, e in self.events() if e.type in ACTION_TYPES and None not in (e.item, e.customer)]

    def all_actions(self):
        """Newest first, and never capped."""
        rows = [(self.day(e), e.customer, self.instant(e), ACTION_TYPES[e.type], e.item) for e in self.acted()]
        return sorted(rows, key=lambda row: row[2:], reverse=True)

    def actions(self):
        groups = defaultdict(list)
        for row in self.all_actions():
            groups[row[0], row[1], row[3]].append(row)
        return [row for rows in groups.values() for row in rows[: self.past_actions_count]]

    def rankings(self):
        if self.impressions_from == "files":
            sent = [ranking for file in self.files if file.dataset == "impressions" for ranking in file.rows]
            return list({ranking[:3]: ranking for ranking in sent if ranking.day >= self.first_day}.values())
        sessions = defaultdict(lambda: defaultdict(bool))
        for event in (event for event in self.acted() if event.session):
            sessions[self.day(event), event.session, event.customer][event.item] |= ACTION_TYPES[event.type] == 3
        return [Ranking(*key, tuple(sorted(items.items()))) for key, items in sessions.items()]

    def history(self, customer, day):
        first = day - timedelta(days=self.actions_lookback_days)
        rows = [row for row in self.all_actions() if row[1] == customer and first <= row[0] < day]
        return rows[: self.past_actions_count]

    def enriched(self):
        rows = []
        for ranking in self.rankings():
            history = self.history(ranking.customer, ranking.day)
            padding = (0,) * (self.past_actions_count - len(history))
            items, types = (tuple(row[column] for row in history) + padding for column in (4, 3))
            if history or self.zero_actions_padding:
                rows.append((*ranking, items, types, len(history)))
        return rows

    def assert_matches(self, shop):
        expected = {
            "select dataset, dt, event_time, event_type, product_id, user_id, user_session from clean_events": [
                (dataset, self.day(event), self.instant(event), *event[1:]) for dataset, event in self.events()
            ],
            "from actions": self.actions(),
            "from clicks_extract union all from carts_extract union all from orders_extract": self.actions(),
            "from impressions": self.rankings(),
            "from enriched_impressions": self.enriched(),
        }
        for query, rows in expected.items():
            found, wanted = Counter(map(_hashable, shop.rows(query))), Counter(map(tuple, rows))
            assert found == wanted, f"{query}: has {found - wanted} too many, and lacks {wanted - found}"


def _hashable(value):
    if isinstance(value, dict):
        return tuple(value.values())
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value
