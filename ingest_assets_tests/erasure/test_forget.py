import json
import shutil
from datetime import date

import pytest

from ingest_assets.build.erasing import forecast, forgetting
from ingest_assets.build.snapshot import make_snapshot
from ingest_assets.build.update import dry_run
from ingest_assets.erasure.requests import requested_ids
from ingest_assets.errors import Problem, StaleDayError, UsageError, in_full
from ingest_assets.landing.repair import repair_ledger
from ingest_assets.storage.erasure_list import ErasureList
from ingest_assets.training import batches
from ingest_assets_tests.erasure.search import places_holding, state_of
from ingest_assets_tests.shop import EVENTS

pytestmark = pytest.mark.filterwarnings("ignore::ingest_assets.training.IncompleteDayWarning")
GONE = 987654321987
STOCK = "| Column | Type |", "|---|---|", "| Member | text |", "| points | integer |"
ERASURES = '[datasets.requests]\nkind = "erasures"'


def counts(shop):
    return {
        path: tuple(rest)
        for path, *rest in shop.rows("select path, rows_appended, rows_skipped, rows_erased from files")
    }


def put_shop(shop, gone, stays):
    shop.put_events(
        "events/jan.csv",
        f"2025-01-30 10:00:00,view,1,{gone}",
        f"2025-01-30 11:00:00,view,2,{stays}",
        f"2025-01-31 10:00:00,view,3,{gone},one field too many",
        f"no time,view,4,{gone}",
        f"2025-01-31 11:00:00,purchase,5,{stays}",
        f"2025-01-31 12:00:00,view,6,{stays},one field too many",
        f"2025-01-31 12:00:00,cart,7,{gone}",
    )
    records = [(gone, 8), (stays, 9)]
    lines = [
        json.dumps({"event_time": "2025-02-01 09:00:00", "event_type": "view", "product_id": i, "user_id": c})
        for c, i in records
    ]
    shop.put("events/feb.jsonl", lines[0], lines[0][:-1], lines[1])
    shop.put_events("events/others.csv", f"2025-02-01 10:00:00,view,10,{stays}")
    shop.put_events("events/wrong.csv", f"2025-02-01 11:00:00,view,11,{gone}", f"2025-02-01 11:00:00,view,12,{stays}")
    shop.put_rankings("impressions/a.csv", ("2025-02-02", "r1", gone, [1]), ("2025-02-02", "r2", stays, [2]))
    shop.put_rankings("impressions/b.csv", ("2025-02-03", "r3", gone, [1]))
    shop.put("members/README.md", *STOCK)
    shop.put("members/a.csv", "Member,points", f"{gone},10", f"{stays},20")


@pytest.mark.parametrize(("kind", "gone", "stays"), [("integer", GONE, 7), ("text", "Ann O'Neil-77", "Bo")])
def test_a_forgotten_customer_is_in_no_byte_and_never_comes_back(shop, kind, gone, stays):
    sections = '[datasets.members]\ncustomer_column = "member"'
    shop.configure(sections, customer_ids=kind, past_actions_count=5)
    put_shop(shop, gone, stays)
    shop.load()
    make_snapshot(shop.home, "before", date.min, date.max)
    shop.load(("retract", "events/wrong.csv"))
    lines = "select _file, _line, product_id from raw_events where product_id in ('2', '5', '9', '10') order by all"
    others, history = shop.rows(lines), shop.histories()["r2"]
    untouched = shop.plan.ledger.files["events/others.csv"].versions[0].copy_name
    assert {"snapshots", "warehouse", ".ingestion_state"} == {p.split("/")[0] for p in places_holding(shop.root, gone)}

    shop.forget(gone)
    assert places_holding(shop.root, gone) == []
    assert (shop.rows(lines), shop.histories()) == (others, {"r2": history})
    assert shop.plan.ledger.files["events/others.csv"].versions[0].copy_name == untouched
    expected = {
        "events/jan.csv": (2, 2, 3),
        "events/feb.jsonl": (1, 1, 1),
        "events/others.csv": (1, 0, 0),
        "events/wrong.csv": (0, 0, 0),
        "impressions/a.csv": (1, 0, 1),
        "impressions/b.csv": (0, 0, 1),
        "members/a.csv": (1, 0, 1),
    }
    assert counts(shop) == expected
    assert shop.rows("select path, line, value is null from rejects order by all") == [
        ("events/feb.jsonl", 2, True),
        ("events/jan.csv", 4, True),
        ("events/jan.csv", 7, False),
    ]
    assert [batch["ranking_id"].tolist() for batch in batches(shop.root, snapshot="before")] == [["r2"]]
    assert json.loads((shop.home.snapshots / "before/snapshot.json").read_text())["rankings_erased"] == 2

    (shop.inbox / "events/wrong.csv").unlink()
    shop.load(("reload", "events/wrong.csv"))
    shop.load(("reload", "events/jan.csv"))
    shop.put_events("events/new.csv", f"2025-02-01 12:00:00,view,13,{gone}")
    shutil.copy(shop.inbox / "events/feb.jsonl", shop.inbox / "events/twin.jsonl")
    shop.configure(sections, customer_ids="text", item_ids="text")
    shutil.rmtree(shop.home.warehouse)
    shop.load()
    assert places_holding(shop.root, gone) == places_holding(shop.root, str(gone)) == []
    added = {"events/wrong.csv": (1, 0, 1), "events/new.csv": (0, 0, 1), "events/twin.jsonl": (0, 0, 0)}
    assert counts(shop) == expected | added


def test_an_id_is_erased_in_every_spelling_and_from_rows_that_where_leaves_out(shop):
    shop.configure("[datasets.events]\nwhere = \"event_type <> 'bot'\"")
    spellings = [f"{GONE}", f" {GONE} ", f"00{GONE}", f"{GONE}.0"]
    shop.put_events(
        "events/a.csv",
        *(f"2025-01-01 10:00:00,view,1,{each}" for each in spellings),
        f"2025-01-01 10:00:00,bot,2,{GONE}",
        "2025-01-01 10:00:00,view,3,7",
    )
    ids = f"from (values ({GONE}::double, 4), (7, 5)) t (user_id, product_id)"
    shop.put_parquet("events/b.parquet", f"select *, timestamp '2025-01-02' as event_time, 'view' as event_type {ids}")
    shop.load()
    shop.forget(f"0{GONE}")
    assert (shop.items(), places_holding(shop.root, GONE)) == ([3, 5], [])
    assert counts(shop) == {"events/a.csv": (1, 0, 5), "events/b.parquet": (1, 0, 1)}


def test_an_item_or_a_line_with_the_customers_number_stays(shop):
    shop.put_events("events/a.csv", "2025-01-01 10:00:00,view,3,4", "2025-01-01 10:00:00,view,4,3")
    shop.load()
    shop.forget(3)
    assert shop.rows("select product_id, user_id, _line from raw_events") == [("3", "4", 2)]


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_a_record_loses_only_the_elements_of_the_erased_customer(shop, format):
    shop.configure("""
        [datasets.events]
        unnest = ["hits", "items"]
        columns = { product_id = "items" }
        computed = { user_id = "coalesce(hits.member, hits.guest)", event_type = "'view'" }
    """)
    records = [([GONE, 7, GONE, 8], [1, 2, 3, 4]), ([GONE], [5]), ([7], [6])]
    rows = [
        {"event_time": "2025-01-01 10:00:00", "hits": [{"member": None, "guest": c} for c in who], "items": items}
        for who, items in records
    ]
    source = shop.put("events/a.jsonl", *map(json.dumps, rows))
    if format == "parquet":
        columns = "{event_time: varchar, hits: 'struct(member bigint, guest bigint)[]', items: 'int[]'}"
        shop.put_parquet("events/a.parquet", f"from read_json('{source}', columns = {columns})")
        source.unlink()
    shop.load()
    shop.forget(GONE)
    assert shop.rows("select product_id, user_id, _line from raw_events order by all") == [
        ("2", "7", 1),
        ("4", "8", 1),
        ("6", "7", 3),
    ]
    assert (counts(shop), places_holding(shop.root, GONE)) == ({f"events/a.{format}": (3, 0, 3)}, [])


def test_others_are_read_as_before_when_only_the_erased_rows_settled_how(shop):
    shop.put(
        "events/a.csv",
        "event_time;event_type;product_id;user_id;price",
        f"27/03/2025 10:00;view;1;{GONE};4.817,65",
        f"28/03/2025 10:00;view;1;{GONE};3,65",
        "02/04/2025 10:00;view;2;7;1.234",
        "never;view;3;7;",
        "never;view;4;7;",
    )
    shop.load()
    before = shop.rows("select dt, price from clean_events where user_id = 7")
    shop.forget(GONE)
    assert shop.rows("select dt, price from clean_events") == before == [(date(2025, 4, 2), 1234.0)]
    assert places_holding(shop.root, GONE, "27/03", "817,65") == []


def test_a_file_of_erasures_erases_before_the_rest_of_its_scan_loads(shop):
    shop.configure(ERASURES)
    first, second = f"2025-01-01 10:00:00,view,1,{GONE}", "2025-01-02 10:00:00,view,2,7"
    shop.put_events("events/a.csv", first, second)
    shop.load()
    shop.put_events("events/a.csv", first, second, "2025-01-03 10:00:00,view,3,7", "2025-01-03 10:00:00,view,4,55")
    shop.put("requests/a.csv", "customer_id,email", f"{GONE},someone@example.com", "55,")
    shop.load()
    assert (shop.items(), places_holding(shop.root, GONE, "someone@")) == ([2, 3], [])
    assert shop.statuses()["requests/a.csv"] == "loaded"
    shop.load(("retract", "requests/a.csv"))
    shop.load(("reload", "events/a.csv"))
    assert shop.items() == [2, 3]


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (["customer_id", "7", "x9"], "line 3: is not a whole number"),
        (["customer_id,email", "7,", ",someone@example.com"], "line 3: has no id"),
        ([str(GONE), "7"], "`header`"),
        ([str(GONE)], "`header`"),
    ],
)
def test_a_bad_file_of_erasures_is_refused_whole(shop, lines, said):
    shop.configure(ERASURES)
    shop.put_events("events/a.csv", "2025-01-01 10:00:00,view,1,7")
    shop.put("requests/a.csv", *lines)
    assert shop.run().failed
    assert said in shop.message("requests/a.csv")
    assert (shop.items(), shop.plan.ledger.erasures.digest, places_holding(shop.root, GONE)) == ([1], "", [])


def test_ids_are_checked_before_anything_changes_and_read_as_people_save_them(shop):
    settings, file = shop.home.settings, shop.root / "ids.csv"
    tables = ("email,Customer ID\na,7\nb,8.0\n".replace(",", mark) for mark in ",;\t")
    for content in ("7\n8", '\ufeffcustomer_id\r\n7\r\n\r\n"8"\r\n', *tables):
        file.write_text(content, encoding="utf-8", newline="")
        assert requested_ids(settings, ["09"], file) == {"7", "8", "9"}
    file.write_text("customer_id\r\n7\r\n", encoding="utf-16", newline="")
    assert requested_ids(settings, [], file) == {"7"}
    for given, content, said in (
        (["7", "x"], "", "customer 2"),
        ([], "7\n1.5", "line 2"),
        ([], "7,8", "2 fields"),
        ([], "", "no id"),
    ):
        file.write_text(content)
        with pytest.raises(UsageError, match=said):
            requested_ids(settings, given, file)


def test_the_keys_of_text_ids_go_once_the_ids_are_integers(shop):
    shop.configure(customer_ids="text")
    shop.put_events("events/a.csv", f"2025-01-01,view,1,{GONE}", "2025-01-01,view,2,7")
    record = {"event_time": "2025-01-01", "event_type": "view", "product_id": 3, "user_id": 7}
    shop.put("events/printed.jsonl", json.dumps(record), record | {"user_id": GONE})
    shop.load()
    shop.configure()
    shop.forget(GONE)
    assert (shop.items(), places_holding(shop.root, str(GONE))) == ([2, 3], [])


def test_an_unknown_customer_is_recorded_all_the_same(shop):
    shop.forget(GONE)
    shop.put_events("events/a.csv", f"2025-01-01 10:00:00,view,1,{GONE}", "2025-01-01 10:00:00,view,2,7")
    shop.load()
    assert (shop.items(), places_holding(shop.root, GONE)) == ([2], [])
    assert not shop.load().attempts


def test_a_dry_run_counts_and_changes_nothing(shop):
    put_shop(shop, GONE, 7)
    shop.load()
    make_snapshot(shop.home, "before", date.min, date.max)
    before = state_of(shop.root)
    with dry_run(shop.home) as update:
        found = forecast(update, forgetting(update.ledger, [str(GONE)]))
    assert state_of(shop.root) == before
    shop.forget(GONE)
    erased = {path: rows for path, (_, _, rows) in counts(shop).items() if rows}
    assert ({path: removed.erased for path, removed in found.files.items()}, found.snapshots) == (erased, {"before": 2})


def test_a_table_that_gains_a_customer_column_loses_the_customer(shop):
    shop.put("members/README.md", *STOCK)
    shop.put("members/a.csv", "Member,points", f"{GONE},10", "7,20")
    shop.forget(GONE)
    assert len(shop.rows("from members")) == 2
    shop.configure('[datasets.members]\ncustomer_column = "Member"')
    shop.load()
    assert shop.rows("from members") == [("7", 20)]
    shop.forget(GONE)
    assert (shop.rows("from members"), places_holding(shop.root, GONE)) == ([("7", 20)], [])


@pytest.mark.parametrize("lost", ["ledger.sqlite", "erasures.json", "everything but the list"])
def test_the_list_outlives_the_loss_of_either_of_its_places(shop, tmp_path_factory, lost):
    shop.put_events("events/a.csv", f"2025-01-01 10:00:00,view,1,{GONE}", "2025-01-01 10:00:00,view,2,7")
    shop.load()
    state = shop.home.state
    backup = shutil.copytree(state, tmp_path_factory.mktemp("backup") / "state")
    shop.forget(GONE)
    if lost == "everything but the list":
        shutil.copy(state / "erasures.json", backup)
        shutil.rmtree(state)
        shutil.copytree(backup, state)
        with pytest.raises(StaleDayError, match="an erasure or expiry has ended it"):
            batches(shop.root)
    else:
        (state / lost).unlink()
        repair_ledger(shop.home)
    shop.load()
    assert places_holding(shop.root, GONE) == []
    shop.load(("reload", "events/a.csv"))
    assert (shop.items(), (state / "erasures.json").exists()) == ([2], True)


def test_a_file_that_the_settings_refuse_is_erased_from_or_keeps_the_request_open(shop):
    shop.configure('[datasets.events]\ncolumns = { user_id = "who" }')
    shop.put("events/a.csv", "event_time,event_type,product_id,who", f"2025-01-01,view,1,{GONE}", "2025-01-01,view,2,7")
    shop.load()
    (shop.inbox / "events/a.csv").unlink()
    shop.configure()
    shop.run()
    shop.forget(GONE, run=False)
    report = shop.run()
    assert "lacks a required column" in str(report.attempts[0].line)
    assert "not finished: events/a.csv" in report.errors[0]
    shop.configure('[datasets.events]\ncolumns = { user_id = "who" }')
    shop.forget(GONE, run=False)
    shop.load()
    assert (shop.items(), places_holding(shop.root, GONE)) == ([2], [])


def test_a_damaged_copy_is_not_rewritten_and_what_was_set_aside_goes(shop):
    shop.put_events("events/a.csv", f"2025-01-01 10:00:00,view,1,{GONE}", "2025-01-01 10:00:00,view,2,7")
    shop.load()
    [copy] = shop.copies()
    copy.write_bytes(copy.read_bytes()[:-9] + b"xxxxxPAR1")
    shop.forget(GONE)
    assert (shop.items(), places_holding(shop.root, GONE), shop.home.set_aside.exists()) == ([2], [], False)


def test_an_id_leaves_the_messages_about_a_refused_file(shop):
    shop.put("events/a.csv", f"2025-01-01 10:00:00,view,one,{GONE}", "2025-01-01 10:00:00,view,two,7")
    shop.put("events/b.csv", EVENTS, f"{GONE},view,1,2025-01-01")
    shop.run()
    shop.forget(GONE)
    assert places_holding(shop.root, GONE) == []
    shop.run(("reload", "events/a.csv"))
    shop.run(("reload", "events/b.csv"))
    assert places_holding(shop.root, GONE) == []


@pytest.mark.parametrize("customer", ["ann", "O'Neil", "Ann Lee"])
@pytest.mark.parametrize("cell", ["{!r}", "{!r}, '1'", "2025-01-01, {}, 5", "- `{}` (string):"])
def test_a_problem_loses_its_cell_if_that_holds_an_erased_id(cell, customer):
    erasures, problem = ErasureList().with_customers([customer], "text"), Problem("has {cell}", cell.format(customer))
    assert in_full(erasures.scrubbed(problem)) == "has …"
    assert erasures.scrubbed(other := Problem("has {cell}", cell.format("bo"))) == other


def test_purging_deletes_the_landed_copy_and_names_the_snapshots(shop):
    shop.put_events("events/a.csv", f"2025-01-01 10:00:00,view,{GONE},7")
    shop.put_events("events/b.csv", "2025-01-01 11:00:00,view,2,7")
    shop.put_rankings("impressions/a.csv", ("2025-01-02", "r1", 7, [2]))
    shop.load()
    make_snapshot(shop.home, "before", date.min, date.max)
    report = shop.load(("retract", "events/a.csv", True))
    assert report.warnings == ["these snapshots were made from the purged rows, and are left: before"]
    assert {place.split("/")[0] for place in places_holding(shop.root, GONE)} == {"snapshots"}
    assert (shop.items(), shop.statuses()["events/a.csv"], shop.load().attempts) == ([2], "retracted", [])
    shop.load(("reload", "events/a.csv"))
    assert shop.items() == [2, GONE]


def test_a_list_of_lists_loses_whole_outer_elements_or_is_named(shop):
    section = """
        [datasets.events]
        unnest = ["orders", "orders.lines"]
        columns = {{ user_id = "{}", product_id = "orders.lines.item" }}
        computed = {{ event_type = "'order'" }}
    """
    shop.configure(section.format("orders.buyer"))
    orders = [
        {"buyer": buyer, "lines": [{"item": item, "for": 5 + item % 2} for item in items]}
        for buyer, items in ((7, [1, 2]), (GONE, [3, 4]), (8, [5]))
    ]
    shop.put("events/a.jsonl", json.dumps({"event_time": "2025-01-01", "orders": orders}))
    shop.forget(GONE)
    assert (shop.items(), places_holding(shop.root, GONE)) == ([1, 2, 5], [])
    shop.configure(section.format("orders.lines.for"))
    shop.forget(5, run=False)
    assert "a list within a list" in str(shop.run().attempts[0].line)
    assert shop.items() == [1, 2, 5]
