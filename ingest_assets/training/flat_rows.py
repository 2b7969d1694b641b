"""A block of rankings as `training_examples` has them: one row an item, with any negatives after a ranking's own."""

import numpy as np
import pyarrow as pa

from ingest_assets.core import arrays
from ingest_assets.history.enrichment import filled_in
from ingest_assets.inputs.ranking_files import example_keys, feature_arrays, items_in, rankings_in
from ingest_assets.inputs.row_lists import Ints
from ingest_assets.training.arrays import kept_columns, of_rankings
from ingest_assets.training.days import Day, is_of_histories
from ingest_assets.training.negatives import NegativeSampler

Arrays = dict[str, pa.Array]


def flat_rows(
    day: Day,
    rankings: pa.Table,
    beside: Arrays,
    sampler: NegativeSampler | None,
    with_histories: bool,
    first_group: int,
) -> pa.Table:
    """`beside` has the labels and features of the rankings' own items."""
    settings, inputs = day.source.settings, day.options.inputs
    if with_histories and inputs and settings.histories == "on_read":
        rankings = filled_in(inputs, day.dt, rankings)
    offsets, items = items_in(rankings)
    keys, kept = example_keys(rankings, offsets, items), kept_columns(rankings)
    of_items = {name: keys[name] for name in ("position", "item_id")}
    of_items |= {"is_order": arrays.whole(rankings["impressions"]).flatten().field("is_order"), **kept, **beside}
    is_sampled = np.zeros(len(items), np.bool_)
    if sampler:
        of_negatives = _negatives(day, rankings, offsets, items, sampler)
        offsets, is_sampled = sampler.layout(offsets)
        order = arrays.integers(np.argsort(np.argsort(is_sampled, kind="stable")))
        count = int(is_sampled.sum())
        for name, own in of_items.items():
            of_items[name] = pa.concat_arrays([own, of_negatives.get(name, pa.nulls(count, own.type))]).take(order)
    groups = np.arange(len(rankings)).repeat(np.diff(offsets))
    lists = [name for name in rankings.column_names if is_of_histories(name)]
    columns = {
        name: rankings[name].take(arrays.integers(groups)) for name in ("ranking_id", "customer_id", "shown_at", *lists)
    }
    columns |= of_items | {
        "dt": arrays.numbers(np.full(len(groups), np.datetime64(day.dt).astype(np.int32))).cast("date32"),
        "is_sampled": arrays.flags(is_sampled),
        "group": arrays.integers(groups + first_group),
    }
    first = [
        "dt",
        "ranking_id",
        "customer_id",
        "position",
        "item_id",
        "is_order",
        *lists[:2],
        "shown_at",
        "logged_position",
    ]
    names = list(dict.fromkeys([*first, *lists[2:], *of_items, "is_sampled", "group"]))
    return pa.Table.from_arrays([columns[name] for name in names], names)


def _negatives(day: Day, rankings: pa.Table, offsets: Ints, items: Ints, sampler: NegativeSampler) -> Arrays:
    """Their columns that aren't NULL."""
    settings, inputs, vocabulary = day.source.settings, day.options.inputs, sampler.vocabulary
    keys = of_rankings(rankings) | {"dt": np.full(len(rankings), np.datetime64(day.dt))}
    drawn = sampler.draw(keys, offsets, vocabulary.encode(items))
    falses = [*(column.name for column in settings.label_columns), *["is_order"] * day.source.commit.has_is_order]
    columns = dict.fromkeys(falses, arrays.flags(np.zeros(len(drawn))))
    if inputs:
        features = feature_arrays(inputs, sampler.values_of(inputs, rankings_in(settings, day.dt, rankings), drawn))
        columns |= {name: arrays.whole(values) for name, values in features.items()}
    return columns | {"item_id": arrays.integers(vocabulary.decode(drawn))}
