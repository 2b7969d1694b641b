"""`Histories`: what training holds for a ranking, for a customer now."""

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta

import numpy as np

from ingest_assets.core.clock import cutoff_of, day_of, lookback_start, require_unexpired
from ingest_assets.core.names import STORE_NAME
from ingest_assets.core.phrases import spans
from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.inputs.arrays import Batch, history_arrays, item_arrays
from ingest_assets.inputs.rankings import Rankings
from ingest_assets.inputs.reader import Inputs
from ingest_assets.inputs.row_lists import Ints
from ingest_assets.serving.arguments import day_and_time, stored_ids
from ingest_assets.serving.following import Follower, Served
from ingest_assets.storage.erasure_list import CurrentErasures
from ingest_assets.training.arguments import HomeLike, root_of
from ingest_assets.training.vocabulary import Vocabulary, require_id_kind

Recent = Iterable[Mapping[str, object]]


class Histories:
    """Reads from a home's newest commit, and moves on in the background. It works from threads, and after a fork."""

    def __init__(self, home: HomeLike, vocabulary: Vocabulary | None = None) -> None:
        root = root_of(home)
        if not any(root.iterdir()):
            raise UsageError(f"{root}: is empty, so every history would be; is the home mounted there?")
        self._encode = vocabulary.encode if isinstance(vocabulary, Vocabulary) else None
        self.follower = Follower(root, lambda settings: require_id_kind(vocabulary, settings.item_ids))
        self.erasures = CurrentErasures(root)

    @property
    def commit(self) -> str:
        """The id of the commit that is being served."""
        return self.follower.served().commit.id

    @property
    def loaded_until(self) -> datetime | None:
        """Its oldest watermark of actions, in UTC."""
        return self.follower.served().commit.loaded_until

    def get(self, customers: Iterable[object] | str | int, at: date | str, recent: Recent = ()) -> Batch:
        """`actions`, `action_types`, `action_count` and the history fields of each customer, padded as in `batches`.

        They are what training holds for a ranking at `at`: a date, or a datetime, which is in UTC unless it has a zone.
        Customers are source ids. One who is unknown or erased gets zeros. `recent` is as for `ranking`.
        """
        served = self.follower.served()
        inputs, length = self._including(served, recent), served.settings.past_actions_count
        rankings = self.rankings_of(served, stored_ids("customers", customers, served.settings.customer_ids), at)
        histories = history_arrays(inputs.histories(rankings, length), inputs.history_fields, self._encode)
        return histories.padded(length) | {"action_count": histories.lengths.astype(np.int32)}

    def ranking(
        self, customer: object, items: Iterable[object], at: date | str | None = None, recent: Recent = ()
    ) -> Batch:
        """What `ranking_batches` holds for one ranking, less its id, labels and kept columns. `at` defaults to now.

        `recent` are actions that no run has loaded yet, as mappings with `customer_id`, `item_id`, `action`,
        `action_time` and any fields. Other customers' count for the features that have no customer.
        """
        served = self.follower.served()
        customers = stored_ids("customer", [customer], served.settings.customer_ids)
        rankings = self.rankings_of(served, customers, datetime.now(UTC) if at is None else at)
        return self.answer(served, self._including(served, recent), rankings, items)

    def answer(self, served: Served, inputs: Inputs, rankings: Rankings, items: object) -> Batch:
        if served.commit.lacks_inputs:
            raise StaleDayError("the attributes or the totals are stale; `ingest-assets run` rebuilds them")
        settings, ids = served.settings, stored_ids("items", items, served.settings.item_ids)
        histories, values = inputs.of_ranking(rankings, ids, settings.past_actions_count)
        return {
            "action_offsets": histories.offsets,
            "item_offsets": np.array([0, len(ids)]),
            **history_arrays(histories, inputs.history_fields, self._encode).columns,
            "item_id": self._encode(ids) if self._encode else ids,
            "position": np.arange(1, len(ids) + 1, dtype=np.int32),
            **item_arrays(settings, values),
            "is_sampled": np.zeros(len(ids), np.bool_),
        }

    def rankings_of(self, served: Served, customers: Ints, at: object) -> Rankings:
        commit, settings = served.commit, served.settings
        day, shown_at = day_and_time(settings, at)
        require_unexpired(settings, commit.last_expired_day, day)
        if stale := commit.stale_days.get(STORE_NAME):
            last = day_of(settings, cutoff_of(settings, day, shown_at) - timedelta.resolution)
            if stale := [each for each in stale if lookback_start(settings, day) <= each <= last]:
                raise StaleDayError(f"the actions of {spans(stale)} are stale; `ingest-assets run` rebuilds them")
        rankings, erasures = Rankings.at_once(settings, day, customers, shown_at), self.erasures.now()
        if not erasures.customers:
            return rankings
        return rankings.without([erasures.holds_stored(each, settings.customer_ids) for each in customers.tolist()])

    def _including(self, served: Served, recent: Recent) -> Inputs:
        if not (actions := served.reader.read("recent", recent)):
            return served.inputs
        erasures = self.erasures.now()
        actions = [action for action in actions if not (erasures.customers and erasures.holds(action.customer))]
        unloaded = served.inputs.unloaded(served.reader.columns(actions))
        return served.inputs.including(unloaded, [served.inputs.totals_of(unloaded)])
