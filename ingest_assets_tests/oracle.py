"""What the outputs should be, by brute force in plain Python. It shares no code with the product."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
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
    price: float | None = None


class Ranking(NamedTuple):
    day: date
    id: str
    customer: int
    items: tuple[tuple[int, bool], ...]
    shown_at: datetime | None = None


class File(NamedTuple):
    dataset: str
    rows: tuple
    delivery: str  # the file's dt= folder, or else anything that no other file has
    watermark: datetime | None = None


def key_of(id, kind):
    if id is None or kind == "integer":
        return id
    return int.from_bytes(hashlib.md5(str(id).encode()).digest()[:8], "little") >> 1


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
    customer_ids: str = "integer"
    item_ids: str = "integer"
    action_types: dict = field(default_factory=dict)
    session_gap_minutes: int | None = None
    history_fields: tuple = ()
    cutoff: str = "day"
    cutoff_delay_seconds: int = 0
    last_expired_day: date = date.min  # no setting: `files` lack the events up to this day

    @property
    def codes(self):
        return ACTION_TYPES | self.action_types

    def keyed(self, row):
        """The row with its ids as the outputs hold them."""
        customer = key_of(row.customer, self.customer_ids)
        if isinstance(row, Event):
            return row._replace(customer=customer, item=key_of(row.item, self.item_ids))
        return row._replace(customer=customer, items=tuple((key_of(i, self.item_ids), o) for i, o in row.items))

    def midnight(self, day):
        return self.instant(Event(day, "", None, None))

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
            for event in map(self.keyed, file.rows):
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
        return [e for _, e in self.events() if e.type in self.codes and None not in (e.item, e.customer)]

    def all_actions(self):
        """Newest first, and never capped. Each row ends with its event."""
        rows = [(self.day(e), e.customer, self.instant(e), self.codes[e.type], e.item, e) for e in self.acted()]
        by_price = "price" in self.history_fields
        return sorted(rows, key=lambda r: (*r[2:5], r[5].price if by_price and r[5].price else -1), reverse=True)

    def actions(self):
        groups = defaultdict(list)
        for row in self.all_actions():
            groups[row[0], row[1], row[3]].append(row[:5])
        return [row for rows in groups.values() for row in rows[: self.past_actions_count]]

    def rankings(self):
        if self.impressions_from == "files":
            sent = [
                self.keyed(ranking) for file in self.files if file.dataset == "impressions" for ranking in file.rows
            ]
            return list({ranking[:3]: ranking for ranking in sent if ranking.day >= self.first_day}.values())
        sessions, latest, latest_timed = defaultdict(list), {}, {}
        for event in sorted(self.acted(), key=self.instant):
            day, now, session = self.day(event), self.instant(event), event.session
            if isinstance(event.when, datetime):
                before, began = latest_timed.get((event.customer, session), (datetime.min, None))
                gap = timedelta(minutes=30 if self.session_gap_minutes is None else self.session_gap_minutes)
                is_early = now.replace(tzinfo=UTC).astimezone(ZoneInfo(self.day_time_zone)).hour < 3
                day = began if is_early and now - before <= gap else day
                latest_timed[event.customer, session] = now, day
            if not session and self.session_gap_minutes is not None:
                before, session = latest.get((day, event.customer), (datetime.min, None))
                if now - before > timedelta(minutes=self.session_gap_minutes):
                    session = now.isoformat(timespec="seconds")
                latest[day, event.customer] = now, session
            if session:
                sessions[day, session, event.customer].append(event)
        return [Ranking(*key, self.labelled(events), self.instant(events[0])) for key, events in sessions.items()]

    def labelled(self, events):
        ordered = {event.item for event in events if self.codes[event.type] == 3}
        return tuple((item, item in ordered) for item in sorted({event.item for event in events}))

    def history(self, customer, day, shown_at=None):
        return self.seen(customer, day, shown_at)[: self.past_actions_count]

    def cutoff_of(self, day, shown_at):
        if self.cutoff == "day":
            return self.midnight(day)
        return (shown_at or self.midnight(day)) - timedelta(seconds=self.cutoff_delay_seconds)

    def seen(self, customer, day, shown_at=None):
        """The history with no limit of length."""

        def counts(row):
            if self.cutoff == "day":
                return row[0] < day
            cutoff = self.cutoff_of(day, shown_at)
            return (
                row[2] < cutoff if isinstance(row[5].when, datetime) else self.midnight(row[0] + timedelta(1)) <= cutoff
            )

        first = day - timedelta(days=self.actions_lookback_days)
        return [row for row in self.all_actions() if row[1] == customer and first <= row[0] and counts(row)]

    def enriched(self):
        rows = []
        for ranking in self.rankings():
            history = self.history(ranking.customer, ranking.day, ranking.shown_at)
            padding = (0,) * (self.past_actions_count - len(history))
            items, types = (tuple(row[column] for row in history) + padding for column in (4, 3))
            fields = {"action_time": tuple(row[2] for row in history), "price": tuple(row[5].price for row in history)}
            is_whole = ranking.day - timedelta(days=self.actions_lookback_days) > self.last_expired_day
            if is_whole and (history or self.zero_actions_padding):
                rows.append(
                    (*ranking[:4], items, types, len(history), ranking.shown_at, *map(fields.get, self.history_fields))
                )
        return rows

    def assert_matches(self, shop):
        extracts = ["clicks", "carts", "orders", *(["other"] if self.action_types else [])]
        expected = {
            "select dataset, dt, event_time, event_type, product_id, user_id, user_session, price from clean_events": [
                (dataset, self.day(event), self.instant(event), *event[1:]) for dataset, event in self.events()
            ],
            "from actions": self.actions(),
            " union all ".join(f"from {name}_extract" for name in extracts): self.actions(),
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
