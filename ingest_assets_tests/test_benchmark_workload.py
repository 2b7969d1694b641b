from dataclasses import replace
from datetime import datetime, timedelta

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest

from benchmarks.cases import Bench
from benchmarks.equality import day_files, require_same_actions, require_same_rankings
from benchmarks.measuring import Failure, disk_bytes
from benchmarks.peers import Task, with_duckdb
from benchmarks.results import EXPLODED, Results
from benchmarks.workload import HEAVY_CUSTOMER, LAST_DAY, TINY, TINY_HEAVY, Workload
from ingest_assets.core import sql


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    return Workload(replace(TINY, daily_actions=50_000, days=3), tmp_path_factory.mktemp("workload"))


@pytest.fixture(scope="module")
def theirs(workload, tmp_path_factory):
    output = tmp_path_factory.mktemp("peer")
    workload.actions(workload.days)
    workload.impressions([LAST_DAY])
    with_duckdb.enrich(duckdb.connect(), Task.of(workload.folder, output, LAST_DAY))
    return day_files(output)


def test_a_day_of_actions_has_the_stated_shape(workload):
    actions = pq.read_table(*workload.actions([LAST_DAY]))
    customers, times, types, items = (column.to_numpy() for column in actions.columns)
    assert len(actions) == 50_000
    assert (np.diff(customers) >= 0).all()
    assert np.log(np.bincount(customers)[1:] + 0.5).std() == pytest.approx(1.5, abs=0.15)
    assert (times.astype("datetime64[D]") == np.datetime64(LAST_DAY)).all()
    assert (times.astype("datetime64[s]") == times).all()
    assert np.bincount(types)[1:] / 50_000 * 167 == pytest.approx([150, 15, 2], rel=0.15)
    assert 1 <= items.min() < items.max() <= 1_000_000
    assert np.median(items) == pytest.approx(125_000, rel=0.05)


def test_rankings_have_ten_items_and_their_own_ids(workload):
    rankings = pq.read_table(*workload.impressions([LAST_DAY])).to_pylist()
    assert len({ranking["ranking_id"] for ranking in rankings}) == TINY.daily_rankings
    assert {(ranking["dt"], len(ranking["impressions"])) for ranking in rankings} == {(LAST_DAY, 10)}


def test_the_workload_is_seeded(workload, tmp_path):
    again = Workload(workload.size, tmp_path)
    assert again.events([LAST_DAY])[0].read_bytes() == workload.events([LAST_DAY])[0].read_bytes()


def test_our_files_hold_the_same_rows_as_the_peers(workload):
    csv = workload.csv(LAST_DAY, 9)
    sources = [sql.parquet(workload.events([LAST_DAY])), f"read_csv({sql.literal(csv)})"]
    expected = duckdb.sql(f"from {sql.parquet(workload.actions([LAST_DAY]))} order by all").fetchall()
    columns = "user_id, event_time::timestamp, list_position($types, event_type), product_id"
    connection = duckdb.connect()
    connection.execute("set TimeZone = 'UTC'")
    for source in sources:
        query = f"select {columns} from {source} order by all"
        assert sql.rows(connection, query, types=["view", "cart", "purchase"]) == expected


def test_the_csv_is_in_time_order(workload):
    lines = workload.csv(LAST_DAY, 4).read_text().splitlines()[1:]
    times = [datetime.strptime(line.split(",")[0], "%Y-%m-%d %H:%M:%S UTC") for line in lines]
    assert times == sorted(times)
    assert times[-1] - times[0] > timedelta(hours=23)


def test_actions_are_equal_only_when_capped(tmp_path):
    heavy = Workload(TINY_HEAVY, tmp_path)
    first, second = heavy.actions(heavy.days[:2])
    assert pq.read_table(first)["customer_id"].to_pylist().count(HEAVY_CUSTOMER) >= 5_000
    require_same_actions([second], second)
    with pytest.raises(Failure, match="outputs differ"):
        require_same_actions([first], first)


def ours_from(theirs, folder, change="customer_id as customer_id"):
    """The peer's rows in another order, with action_count, and with `change` made to one of them."""
    target = folder / f"dt={LAST_DAY}" / "part.parquet"
    target.parent.mkdir()
    query = f"""
        with counted as (
            select * exclude (dt), len(list_filter(actions, lambda item: item > 0)) as action_count
            from {sql.parquet(theirs)}
        ),
        chosen as (from counted order by action_count desc, ranking_id limit 1)
        from counted anti join chosen using (ranking_id)
        union all select * replace ({change}) from chosen
        order by ranking_id"""
    sql.write(duckdb.connect(), query, target)
    return [target]


def test_equality_ignores_row_order_but_not_a_repeated_row(theirs, tmp_path):
    ours = ours_from(theirs, tmp_path)
    require_same_rankings(ours, theirs)
    with pytest.raises(Failure, match="our 100 rows against 50"):
        require_same_rankings(ours * 2, theirs)


@pytest.mark.parametrize(
    "change",
    [
        "ranking_id || 'x' as ranking_id",
        "customer_id + 1 as customer_id",
        "list_reverse(impressions) as impressions",
        "list_transform(impressions, lambda i: {item_id: i.item_id, is_order: true}) as impressions",
        "[actions[2], actions[1]] || actions[3:] as actions",
        "actions[:999] || [actions[1000] + 1] as actions",
        "[action_types[1] % 3 + 1] || action_types[2:] as action_types",
        "action_count - 1 as action_count",
    ],
)
def test_equality_fails_on_one_changed_row(theirs, tmp_path, change):
    with pytest.raises(Failure, match="outputs differ"):
        require_same_rankings(ours_from(theirs, tmp_path, change), theirs)


def test_hard_links_count_once(tmp_path):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox" / "left_out").write_bytes(b"1234567")
    (tmp_path / "file").write_bytes(b"123")
    (tmp_path / "link").hardlink_to(tmp_path / "file")
    assert disk_bytes(tmp_path, [tmp_path / "inbox"]) == 3


@pytest.mark.slow
def test_the_loader_case_finds_its_exploded_rows_equal_to_the_batches(tmp_path):
    bench = Bench(TINY, [], tmp_path, Results(tmp_path, TINY.name))
    assert bench.loader()[EXPLODED].disk_bytes > 0
