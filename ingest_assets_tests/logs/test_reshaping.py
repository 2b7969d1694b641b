"""`unnest`, `where`, `computed` and `keep`."""

import json
from datetime import date

import pytest

from ingest_assets.errors import UsageError

AT = "2025-03-01 10:00:00"
COUNTS = "select rows_appended, rows_skipped, rows_filtered from files"
REJECTS = "select line, reason from rejects order by all"


def section(*keys):
    return "\n".join(['[datasets.log]\nkind = "events"', *keys])


def test_the_keys_apply_in_order_and_every_row_is_counted(shop):
    shop.configure(
        section(
            'unnest = "lines"',
            'where = "lines.quantity::integer > 0"',
            'columns = { product_id = "lines.sku" }',
            """computed = { event_type = "'Order '", total = "lines.quantity::integer * 2" }""",
            'keep = { total = "integer", "lines.note" = "text" }',
        )
    )
    lists = [
        [{"sku": 1, "quantity": 2, "note": "Gift"}, {"sku": 2, "quantity": -1}],
        [{"sku": 3, "quantity": "many"}, {"sku": 4, "quantity": 1}],
        "none",
    ]
    records = ({"event_time": AT, "event_type": "view", "user_id": 7, "lines": lines} for lines in lists)
    shop.put("log/a.jsonl", *map(json.dumps, records))
    shop.load()
    assert shop.rows('select product_id, event_type, total, "lines.note" from clean_events order by 1') == [
        (1, "order", 4, "Gift"),
        (4, "order", 2, None),
    ]
    assert shop.rows(REJECTS) == [(2, "`where` fails on this row"), (3, "lines is not a list")]
    assert shop.rows(COUNTS) == [(2, 2, 1)]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_several_lists_go_side_by_side(shop, format):
    shop.configure(section('unnest = ["product_id", "event_type"]'))
    rows = [([1, 2], ["view", "cart"]), ([3], ["view", "cart"]), ([], []), ([4], ["order"])]
    if format == "csv":
        shop.put_rows("log/a.csv", "event_time,user_id,product_id,event_type", [(AT, 7, *row) for row in rows])
    else:
        values = ", ".join(f"('{AT}', 7, {items}, {types})" for items, types in rows)
        shop.put_parquet("log/a.parquet", f"from (values {values}) as t(event_time, user_id, product_id, event_type)")
    shop.load()
    found = shop.rows("select product_id, event_type from clean_events order by 1")
    assert found == [(1, "view"), (2, "cart"), (4, "order")]
    assert [reason for _, reason in shop.rows(REJECTS)] == [
        "its lists differ in length",
        "its list is empty, so `unnest` gives no row",
    ]


def test_a_list_may_be_text_with_a_delimiter_or_as_postgresql_prints_it(shop):
    shop.configure(section('unnest = "product_id"', 'list_delimiter = "|"'))
    shop.put_events("log/a.csv", *(f'{AT},view,"{items}",7' for items in ("1|2", "3", "[4, 5]", "{6,7}", "")))
    shop.load()
    assert (shop.items(), shop.column("select line from rejects")) == ([1, 2, 3, 4, 5, 6, 7], [6])


def test_a_list_within_a_list_is_unnested_after_it(shop):
    columns = 'columns = { user_id = "visits.user", product_id = "visits.items.sku" }'
    shop.configure(section('unnest = ["visits.items", "visits"]', columns))
    visits = [
        {"user": 7, "items": [{"sku": 1}, {"sku": 2}]},
        {"user": 8, "items": []},
        {"user": 9, "items": [{"sku": 3}]},
    ]
    # The last has an object where the others have a list, which must not hide their elements' fields.
    records = ({"event_time": AT, "event_type": "view", "visits": value} for value in (visits, {"user": 6}))
    shop.put("log/a.jsonl", *map(json.dumps, records))
    shop.load()
    assert shop.rows("select user_id, product_id from clean_events order by 2") == [(7, 1), (7, 2), (9, 3)]
    assert shop.rows(COUNTS) == [(3, 2, 0)]


def test_changing_a_key_needs_no_file(shop):
    shop.configure(section("where = \"product_id <> '1'\""))
    file = shop.put_events("log/a.csv", f"{AT},view,1,7", f"{AT},view,2,7", f"{AT},view,3,7")
    shop.load()
    file.unlink()
    shop.configure(section('computed = { product_id = "product_id::bigint + 10" }', "where = \"product_id < '3'\""))
    shop.load()
    assert (shop.items(), shop.rows(COUNTS)) == ([11, 12], [(2, 0, 1)])


def test_a_file_whose_rows_are_all_filtered_loads(shop):
    shop.configure(section('where = "false"'))
    shop.put_events("log/a.csv", f"{AT},view,1,7")
    shop.load()
    assert shop.rows(COUNTS) == [(0, 0, 1)]


@pytest.mark.parametrize(
    ("last", "counts"),
    [
        ('{"cut": ', (0, 1, 3)),
        ('{"event_type": "view", "items": []}', (0, 1, 3)),
        ('{"items": [{"sku": 1}]}', (0, 0, 4)),
    ],
    ids=["a broken line", "an empty list", "nothing"],
)
def test_a_quiet_hour_with_no_action_and_so_without_their_keys_loads(shop, last, counts):
    shop.configure(section('unnest = "items"', "where = \"event_type = 'view'\"", 'columns.product_id = "items.sku"'))
    shop.put("log/a.jsonl", *['{"event_type": "ping"}'] * 3, last)
    shop.load()
    assert shop.rows(COUNTS) == [counts]


def test_parquet_columns_keep_their_types_in_expressions(shop):
    shop.configure(section('where = "quantity > 9"', 'computed = { event_time = "day + to_hours(quantity)" }'))
    columns = "date '2025-03-01' as day, 'view' as event_type, range as product_id, 7 as user_id, range as quantity"
    shop.put_parquet("log/a.parquet", f"select {columns} from range(8, 12)")
    shop.load()
    assert shop.rows("select product_id, hour(event_time) from clean_events order by 1") == [(10, 10), (11, 11)]


def test_kept_columns_of_impressions_follow_in_training_examples(shop):
    shop.configure('[datasets.impressions]\nkeep = { score = "float", added = "date" }')
    header = "dt,ranking_id,customer_id,item_id,is_order,score,added"
    shop.put("impressions/a.csv", header, "2025-03-02,r,7,1,false,0.5,2024-01-31", "2025-03-02,r,7,2,true,high,")
    shop.load()
    found = shop.rows("select item_id, score, added from training_examples order by 1")
    assert found == [(1, 0.5, date(2024, 1, 31)), (2, None, None)]
    assert shop.rows("select line, column_name, dropped from rejects") == [(3, "score", False)]


@pytest.mark.parametrize(
    "expression",
    [
        "random() < 0.5",
        "uuid() is null",
        "now() > event_time::timestamp",
        "current_date > '2020-01-01'",
        "current_timestamp is null",
        "age(event_time::timestamp) > interval 1 day",
        "(select count(*) from read_csv('other.csv')) > 0",
        "user_id in (from range(3))",
        "getenv('HOME') = ''",
        "current_setting('threads') = 1",
        "row_number() over () = 1",
        "count(*) > 1",
        "unnest([true, false])",
        "true from range(3)",
        "true) or (true",
        "true; select 1",
        "user_id = ",
        "no_such_function(user_id)",
    ],
)
def test_an_expression_that_reads_more_than_its_row_is_a_settings_error(shop, expression):
    shop.configure(section(f"where = {json.dumps(expression)}"))
    with pytest.raises(UsageError, match=r"datasets\.log\.where"):
        shop.land()


def test_an_expression_over_a_missing_column_names_it_and_loses_nothing(shop):
    shop.put_events("log/a.csv", f"{AT},view,1,7")
    shop.configure(section("where = \"quantty <> '0'\""))
    result = shop.command("run")
    assert result.returncode == 2
    assert "datasets.log.where" in result.stderr
    assert "no column quantty" in result.stderr
    shop.configure(section())
    shop.load()
    assert shop.items() == [1]


def test_a_warehouse_table_takes_the_same_keys_and_text_ids(shop, tmp_path):
    import duckdb

    with duckdb.connect(tmp_path / "shop.duckdb") as database:
        rows = f"(timestamp '{AT}', 'ann', ['a1', 'b2'], 1), ('{AT}', 'bo', ['c3'], -1)"
        database.execute(f"create table sales as from (values {rows}) as t(event_time, user_id, product_id, quantity)")
    keys = f"""[tables.sales]
        kind = "events"
        url = "duckdb:///{tmp_path}/shop.duckdb"
        table = "sales"
        unnest = "product_id"
        where = "quantity > 0"
        computed = {{ event_type = "'order'" }}
        keep = {{ quantity = "integer" }}"""
    shop.configure(keys, customer_ids="text", item_ids="text")
    shop.load()
    found = "select source_id, quantity from clean_events join item_keys on product_id = item_id order by 1"
    assert shop.rows(found) == [("a1", 1), ("b2", 1)]
    assert shop.rows(COUNTS) == [(2, 0, 1)]
