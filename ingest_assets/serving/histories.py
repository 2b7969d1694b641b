"""`Histories`: what training holds for a ranking, for a customer now."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta

import numpy as np

from ingest_assets.core.clock import cutoff_of, day_of, lookback_start, microseconds, require_unexpired
from ingest_assets.core.names import STORE_NAME
from ingest_assets.core.phrases import spans
from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.inputs.arrays import Batch, history_arrays
from ingest_assets.inputs.rankings import Rankings
from ingest_assets.inputs.row_lists import Ints
from ingest_assets.serving.arguments import day_and_time, stored_customers
from ingest_assets.serving.following import Follower, Served
from ingest_assets.storage.erasure_list import CurrentErasures
from ingest_assets.training.arguments import HomeLike, root_of
from ingest_assets.training.vocabulary import Vocabulary, require_id_kind


class Histories:
    """Reads from a home's newest commit, and moves on in the background. It works from threads, and after a fork."""

    def __init__(self, home: HomeLike, vocabulary: Vocabulary | None = None) -> None:
        root = root_of(home)
        if not any(root.iterdir()):
            raise UsageError(f"{root}: is empty, so every history would be; is the home mounted there?")
        self._encode = vocabulary.encode if isinstance(vocabulary, Vocabulary) else None
        self._follower = Follower(root, lambda settings: require_id_kind(vocabulary, settings.item_ids))
        self._erasures = CurrentErasures(root)

    @property
    def commit(self) -> str:
        """The id of the commit that is being served."""
        return self._follower.served().commit.id

    @property
    def loaded_until(self) -> datetime | None:
        """Its oldest watermark of actions, in UTC."""
        return self._follower.served().commit.loaded_until

    def get(self, customers: Iterable[object] | str | int, at: date | str) -> Batch:
        """`actions`, `action_types`, `action_count` and the history fields of each customer, padded as in `batches`.

        They are what training holds for a ranking at `at`: a date, or a datetime, which is in UTC unless it has a zone.
        Customers are source ids. One who is unknown or erased gets zeros.
        """
        served = self._follower.served()
        inputs, length = served.inputs, served.inputs.settings.past_actions_count
        rankings = self._rankings(served, stored_customers(inputs.settings, customers), at)
        histories = history_arrays(inputs.histories(rankings, length), inputs.history_fields, self._encode)
        return histories.padded(length) | {"action_count": histories.lengths.astype(np.int32)}

    def _rankings(self, served: Served, customers: Ints, at: object) -> Rankings:
        commit, settings = served.commit, served.inputs.settings
        day, shown_at = day_and_time(settings, at)
        require_unexpired(settings, commit.last_expired_day, day)
        if stale := commit.stale_days.get(STORE_NAME):
            last = day_of(settings, cutoff_of(settings, day, shown_at) - timedelta.resolution)
            if stale := [each for each in stale if lookback_start(settings, day) <= each <= last]:
                raise StaleDayError(f"the actions of {spans(stale)} are stale; `ingest-assets run` rebuilds them")
        times = np.full(len(customers), microseconds(shown_at)) if shown_at else None
        rankings, erasures = Rankings.of_day(settings, day, customers, times), self._erasures.now()
        if erasures.customers:
            # An empty lookback holds no action.
            is_erased = [erasures.holds_stored(customer, settings.customer_ids) for customer in customers.tolist()]
            rankings.since[is_erased] = rankings.cutoffs[is_erased]
        return rankings
