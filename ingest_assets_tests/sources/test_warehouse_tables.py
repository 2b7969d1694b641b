import subprocess
import sys
from datetime import date, datetime
from urllib.parse import quote
from uuid import uuid4

import dagster as dg
import duckdb
import pyarrow as pa
import pytest

from ingest_assets.catalog.findings import all_findings, files_are_readable
from ingest_assets.defs.definitions import build_definitions
from ingest_assets.erasure.remains import sources_with_erased_rows
from ingest_assets.landing import polls
from ingest_assets.landing.repair import repair_ledger
from ingest_assets.sources import databases
from ingest_assets_tests.erasure.search import places_holding
from ingest_assets_tests.postgres import free_port

pytestmark = pytest.mark.slow

LARGE = 2**63 - 1


class Warehouse:
    """An `orders` table with one order on each of 1 to 6 January, whose item is its day."""

    def __init__(self, shop, url, execute):
        self.shop, self.url, self.execute = shop, url, execute
        execute("create table orders (customer_id bigint, config_id bigint, occurred_at timestamptz)")
        self.add(*range(1, 7))
        self.configure()

    def configure(self, keys="", table="orders", kind="orders", **settings):
        section = f"[tables.orders]\nkind = '{kind}'\nurl = '{self.url}'\ntable = '{table}'\n{keys}"
        self.shop.configure(section, **settings)

    def add(self, *days):
        self.execute("insert into orders values " + ", ".join(f"(7, {d}, '2025-01-{d:02} 23:30:00+00')" for d in days))

    def correct(self, *items):
        self.execute(f"update orders set config_id = config_id + 100 where config_id in ({', '.join(map(str, items))})")


@pytest.fixture
def in_duckdb(shop):
    def execute(statement):
        with duckdb.connect(shop.root / "orders.duckdb") as connection:
            connection.execute(statement)

    return Warehouse(shop, "duckdb:///orders.duckdb", execute)


@pytest.fixture
def in_postgres(shop, postgres):
    url = postgres.new_database()
    return Warehouse(shop, url, lambda statement: postgres.execute(url, statement))


@pytest.fixture(params=["in_duckdb", "in_postgres"])
def warehouse(request):
    return request.getfixturevalue(request.param)


def landed(report):
    return sorted(attempt.path.removeprefix("orders/").removesuffix(".table") for attempt in report.attempts)


def about_files(plan):
    return [finding for finding in all_findings(plan) if finding.files]


def land(shop):
    return [(attempt.path, attempt.rows_appended) for attempt in shop.land()]


def failure(report):
    (attempt,) = [attempt for attempt in report.attempts if attempt.status == "failed"]
    assert report.failed and "\n" not in attempt.line
    return attempt.line


def test_new_and_recent_days_are_read_and_older_ones_on_reload(shop, warehouse):
    warehouse.configure(late_rows="hold", past_actions_count=3)
    warehouse.execute("delete from orders where config_id = 2")
    shop.put("clicks/a.csv", "customer_id,item_id,click_time", "7,50,2025-01-06 08:00:00")
    shop.put_rankings("impressions/a.csv", ("2025-01-07", "r", 7, [1]))
    shop.load()
    assert shop.histories() == {"r": [6, 50, 5]}
    assert shop.rows("select _file, product_id from raw_events where dt = '2025-01-01'") == [
        ("orders/2025-01-01.table", "1")
    ]

    # The same rows, stored in another order.
    warehouse.execute("update orders set customer_id = 7 where config_id = 5")
    report = shop.load()
    assert not report.attempts and not report.built

    warehouse.add(2, 7)
    warehouse.correct(3, 4)
    warehouse.execute("delete from orders where config_id in (5, 6)")
    assert landed(shop.load()) == [f"2025-01-0{day}" for day in (2, 4, 5, 6, 7)]
    assert shop.items() == [1, 2, 3, 7, 50, 104]
    assert set(shop.statuses().values()) == {"loaded"}

    warehouse.correct(1)
    assert landed(shop.load(("reload", "orders/2025-01-03"))) == ["2025-01-03"]
    assert landed(shop.load(("reload", "orders"))) == ["2025-01-01"]
    assert shop.items() == [2, 7, 50, 101, 103, 104]
    assert shop.histories() == {"r": [50, 104, 103]}


def test_row_order_and_threads_change_nothing(shop, in_duckdb):
    in_duckdb.execute("insert into orders select range % 999, range, '2025-01-06 10:00:00+00' from range(130000)")
    assert land(shop)[-1] == ("orders/2025-01-06.table", 130_001)
    in_duckdb.execute("create or replace table orders as from orders order by hash(config_id)")
    in_duckdb.configure(threads=1)
    assert not land(shop)


def test_a_retracted_day_stays_out_until_it_changes_or_is_reloaded(shop, in_duckdb):
    shop.load()
    shop.load(("retract", "orders"))
    assert shop.items() == []
    in_duckdb.correct(6)
    shop.load(("reload", "orders/2025-01-01.table"))
    assert shop.items() == [1, 106]


def test_another_zone_cuts_all_the_days_anew(shop, warehouse):
    shop.load()
    warehouse.configure(day_time_zone="Asia/Tokyo")
    shop.load()
    assert shop.rows("select product_id, dt from clean_events order by 1") == [
        (item, date(2025, 1, item + 1)) for item in range(1, 7)
    ]


@pytest.mark.parametrize(
    ("times", "keys"),
    [
        ("(occurred_at at time zone 'America/Denver') as occurred_at", "time_zone = 'America/Denver'"),
        ("(extract(epoch from occurred_at) * 1000)::bigint as occurred_at", "time_format = 'epoch_ms'"),
        ("(occurred_at at time zone 'UTC')::text as occurred_at", ""),
        ("null::timestamp as occurred_at, (occurred_at at time zone 'UTC')::date as order_date", ""),
    ],
)
def test_every_kind_of_time_column_picks_the_same_days(shop, warehouse, times, keys):
    warehouse.execute("delete from orders where config_id in (2, 3, 4)")
    warehouse.execute(f"create view timed as select customer_id, config_id, {times} from orders")
    warehouse.configure(f"refresh_days = 1\n{keys}", "timed")
    assert len(land(shop)) == 3
    warehouse.add(3)
    warehouse.correct(5, 6)
    assert land(shop) == [("orders/2025-01-03.table", 1), ("orders/2025-01-06.table", 1)]


def test_values_and_odd_names_arrive_exactly(shop, warehouse):
    warehouse.execute('create schema "Sales dept"')
    warehouse.execute(
        'create table "Sales dept"."a.b; 100%" ("Who ""it"" is" bigint, product_id numeric(22, 3), '
        "event_time timestamptz, event_type text, price numeric(10, 3), extra json)"
    )
    warehouse.execute(
        f"""insert into "Sales dept"."a.b; 100%" values
        ({LARGE}, {LARGE - 1}, '2025-01-01 00:00:00.000001+05:30', 'purchase', 1.234, '{{"id": {LARGE}}}'),
        (1, 12, '2025-01-02 00:00:00+00', 'purchase', 12.5, null)"""
    )
    warehouse.configure("""columns = { user_id = 'Who "it" is' }""", 'Sales dept."a.b; 100%"', "events")
    shop.load()
    assert shop.rows("select user_id, product_id, event_time, price from clean_events order by event_time") == [
        (LARGE, LARGE - 1, datetime(2024, 12, 31, 18, 30, 0, 1), 1.234),
        (1, 12, datetime(2025, 1, 2), 12.5),
    ]
    assert shop.column("select max(other_columns['extra']) from raw_events") == [f'{{"id": {LARGE}}}']


@pytest.mark.parametrize("type", ["numeric(10, 3)", "float8"])
def test_settings_for_text_leave_typed_values_alone(shop, warehouse, type):
    keys = "decimal = ','\ntime_format = '%d/%m/%Y %H:%M'"
    warehouse.execute(
        f"create table sold as select 7 as user_id, 12::{type} as product_id, 'purchase' as event_type, "
        f"1.234::{type} as price, timestamp '2025-01-02 10:00' + day * interval '1 day' as event_time "
        "from generate_series(0, 5) as days (day)"
    )
    expected = [(12, 1.234, datetime(2025, 1, day, 10)) for day in range(2, 8)]
    for added in ("", keys, ""):
        warehouse.configure(added, "sold", "events")
        shop.load()
        assert shop.rows("select product_id, price, event_time from clean_events order by event_time") == expected


def test_rankings_can_come_from_a_json_column(shop, warehouse):
    items = f'[{{"item_id": {LARGE}, "is_order": true}}]'
    warehouse.execute(
        f"create table shown as select date '2025-01-02' as dt, 'R' as ranking_id, 7 as customer_id, "
        f"'{items}'::json as impressions"
    )
    warehouse.configure(table="shown", kind="impressions")
    shop.load()
    assert shop.rows("select ranking_id, item_id, is_order from training_examples") == [("R", LARGE, True)]


def test_rows_without_a_time_are_reported_until_they_have_one(shop, warehouse):
    shop.load()
    warehouse.execute("insert into orders values (7, 8, null), (7, 9, 'infinity')")
    shop.load()
    assert shop.rows("select path, dropped from rejects") == [("orders/undated.table", True)] * 2
    (finding,) = files_are_readable.find(shop.plan)
    assert finding.message.startswith("orders/undated.table") and "2 rows" in finding.message

    warehouse.execute("update orders set occurred_at = '2025-01-08 10:00:00+00' where config_id > 7")
    shop.load()
    assert shop.items() == [1, 2, 3, 4, 5, 6, 8, 9]
    assert not files_are_readable.find(shop.plan)


def test_a_server_that_goes_away_mid_read_changes_nothing(shop, in_postgres, postgres, monkeypatch):
    shop.load()
    in_postgres.correct(4, 5, 6)
    shop.put("clicks/a.csv", "customer_id,item_id,click_time", "7,50,2025-01-06 08:00:00")
    with monkeypatch.context() as patch:
        patch.setattr(databases, "ROWS_IN_A_FETCH", 1)
        make_batch = pa.record_batch
        patch.setattr("pyarrow.record_batch", lambda *a, **k: postgres.stop() or make_batch(*a, **k))
        assert failure(shop.run()).startswith("orders: failed: PostgreSQL: ")
    assert "refused" in failure(shop.run())
    assert shop.items() == [1, 2, 3, 4, 5, 6, 50]
    assert not any(postgres.PASSWORD.encode() in f.read_bytes() for f in shop.home.state.rglob("*") if f.is_file())

    postgres.start()
    shop.load()
    assert shop.items() == [1, 2, 3, 50, 104, 105, 106]


def test_a_file_locked_by_a_writer_is_named(shop, in_duckdb):
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", hold, shop.root / "orders.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert "locked by a program that writes to it" in failure(shop.run())


def test_wrong_settings_are_named(shop, warehouse):
    warehouse.configure(table="odrers")
    assert "odrers" in failure(shop.run())
    warehouse.configure(kind="clicks")
    assert "lacks a required column (item_id" in failure(shop.run())
    warehouse.url = "mysql://user:secret@127.0.0.1/shop"
    warehouse.configure()
    line = failure(shop.run())
    assert "neither a DuckDB file" in line and "secret" not in line


def test_the_sensor_polls_only_when_it_is_time(shop, in_duckdb, monkeypatch):
    definitions = build_definitions(shop.root)

    def tick(cursor=None):
        instance = dg.DagsterInstance.ephemeral()
        with dg.build_sensor_context(instance, cursor, definitions=definitions) as context:
            return definitions.resolve_sensor_def("inbox_sensor").evaluate_tick(context)

    shop.load()
    monkeypatch.setattr(polls.Poll, "read", lambda *_: pytest.fail("a tick read the table"))
    assert not tick().run_requests
    monkeypatch.setattr(polls, "POLL_SECONDS", 0)
    due = tick()
    assert [request.job_name for request in due.run_requests] == ["land_files"]
    assert not tick(due.cursor).run_requests


def test_another_database_replaces_every_day_and_the_former_one_can_come_back(shop, in_duckdb, postgres):
    shop.load()
    in_duckdb.execute("delete from orders where config_id = 1")
    url = postgres.new_database()
    other = Warehouse(shop, url, lambda statement: postgres.execute(url, statement))
    other.execute("delete from orders where config_id in (1, 5)")
    other.execute("update orders set customer_id = null where config_id = 3")
    other.correct(2)
    shop.run()
    assert (shop.items(), shop.statuses()["orders/2025-01-03.table"]) == ([4, 6, 102], "refused")

    other.url = url.replace(postgres.PASSWORD, "changed")
    other.configure()
    other.correct(102)
    assert not shop.load().attempts

    in_duckdb.configure()
    shop.load()
    assert shop.items() == [1, 2, 3, 4, 5, 6]


def test_another_table_replaces_every_day(shop, warehouse):
    shop.load()
    warehouse.execute("create view later as select * from orders where config_id > 2")
    warehouse.correct(3)
    warehouse.configure(table="later")
    assert not about_files(shop.load().plan)
    assert shop.items() == [4, 5, 6, 103]


def test_removing_the_section_takes_its_rows_out_until_it_is_back(shop, in_duckdb):
    shop.load()
    shop.load(("retract", "orders/2025-01-02"))
    shop.configure()
    shop.load()
    assert (shop.items(), set(shop.statuses().values())) == ([], {"retracted"})
    in_duckdb.execute("delete from orders where config_id = 1")
    in_duckdb.configure()
    shop.load()
    assert shop.items() == [1, 3, 4, 5, 6]


@pytest.mark.parametrize("year", [2026, 2099])
def test_a_row_dated_far_ahead_does_not_freeze_the_days_to_refresh(shop, in_duckdb, year):
    in_duckdb.execute(f"insert into orders values (7, 50, '{year}-01-01 10:00:00+00')")
    in_duckdb.configure("refresh_days = 1")
    land(shop)
    in_duckdb.correct(5, 6)
    assert land(shop) == [("orders/2025-01-06.table", 1)]


def test_a_repaired_ledger_keeps_the_days_that_the_database_has_purged(shop, in_duckdb):
    shop.load()
    in_duckdb.execute("delete from orders where config_id = 1")
    shop.plan.ledger.file.unlink()
    repair_ledger(shop.home)
    shop.load()
    assert shop.items() == [1, 2, 3, 4, 5, 6]


def test_a_day_that_has_lost_all_its_rows_is_warned_of(shop, in_duckdb):
    shop.load()
    in_duckdb.execute("delete from orders where config_id = 6")
    [finding] = about_files(shop.load().plan)
    assert finding.message.startswith("orders/2025-01-06.table: had 1 row and now has none")


def test_a_read_that_row_level_security_would_filter_fails(shop, in_postgres):
    role = f"reader_{uuid4().hex}"
    in_postgres.execute(f"create role {role} login; grant select on orders to {role}")
    in_postgres.url = in_postgres.url.replace("//ingest:", f"//{role}:")
    in_postgres.configure()
    shop.load()
    in_postgres.execute("alter table orders enable row level security")
    assert "BYPASSRLS" in failure(shop.run())
    assert shop.items() == [1, 2, 3, 4, 5, 6]


def test_rankings_can_be_an_array_of_a_composite_type_and_a_day_of_bad_ones_is_refused(shop, in_postgres):
    in_postgres.execute(
        "create type item as (item_id bigint, is_order boolean); "
        "create table shown (dt date, ranking_id text, customer_id int, impressions item[]); "
        f"insert into shown values ('2025-01-02', 'R', 7, array[({LARGE}, true)::item]), ('2025-01-03', 'S', 7, null)"
    )
    in_postgres.configure(table="shown", kind="impressions")
    shop.run()
    assert shop.rows("select ranking_id, item_id, is_order from training_examples") == [("R", LARGE, True)]
    assert shop.statuses()["orders/2025-01-03.table"] == "refused"


def test_a_bad_byte_in_a_sql_ascii_database_is_kept_as_text(shop, postgres):
    name = f"test_{uuid4().hex}"
    postgres.execute(postgres.url("postgres"), f"create database {name} encoding 'SQL_ASCII' template template0")
    database = Warehouse(shop, postgres.url(name), lambda statement: postgres.execute(postgres.url(name), statement))
    database.execute(r"alter table orders add note text default E'caf\303\251'")
    database.execute(r"update orders set note = E'caf\351' where config_id = 1")
    shop.load()
    assert shop.column("select distinct other_columns['note'] from raw_events order by 1") == [r"caf\xe9", "café"]


def test_no_failure_of_a_table_stops_the_files(shop, in_duckdb, monkeypatch):
    monkeypatch.setattr(databases._DuckDB, "copy", lambda *_: 1 / 0)
    shop.put("clicks/a.csv", "customer_id,item_id,click_time", "7,50,2025-01-06 08:00:00")
    assert "division by zero" in failure(shop.run())
    assert shop.items() == [50]


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://ingest@127.0.0.1:{closed},127.0.0.1:{port}/{name}",
        "postgresql:///{name}?host={folder}&port={port}&user=ingest",
        "postgres://ingest@{quoted}:{port}/{name}",
        "postgresql+psycopg2://ingest:a/b%c?d@127.0.0.1:{port}/{name}",
    ],
)
def test_every_address_that_libpq_takes_serves_a_table_and_the_audit(shop, in_postgres, postgres, form):
    name, folder = in_postgres.url.rpartition("/")[2], str(postgres.folder)
    url = form.format(name=name, closed=free_port(), port=postgres.port, folder=folder, quoted=quote(folder, safe=""))
    in_postgres.url = url
    in_postgres.configure(audit_url=url)
    assert len(land(shop)) == 6
    assert in_postgres.execute("select count(*) from ingestion_audit") == [(6,)]


def test_an_erased_customer_stays_out_of_a_table_that_still_has_them(warehouse):
    shop, gone = warehouse.shop, 987654321987
    warehouse.execute(f"insert into orders values ({gone}, 8, '2025-01-01 10:00:00+00'), ({gone}, 9, '2025-01-07')")
    shop.load()
    shop.forget(gone)
    warehouse.correct(6)
    warehouse.execute(f"insert into orders values ({gone}, 10, '2025-01-08')")
    plan = shop.load(("reload", "orders")).plan
    assert shop.items() == [1, 2, 3, 4, 5, 106]
    assert set(places_holding(shop.root, gone)) <= {"orders.duckdb"}
    assert sources_with_erased_rows(plan.ledger) == ["[tables.orders]"]

    shop.configure()
    shop.forget(7)
    warehouse.configure()
    shop.load()
    assert shop.items() == []
