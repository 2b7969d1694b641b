"""Text is UTF-8, UTF-16 with a byte order mark, or what `encoding` says. And what only looks like one row."""

import json

import pytest

from ingest_assets_tests.shop import EVENTS

IVAN = "Иван"
TEXTS = {
    "a.csv": f"{EVENTS}\n2025-01-01 10:00,view,1,ann\n2025-01-01 10:00,view,2,{IVAN}\n",
    "a.jsonl": "\n"
    + "".join(
        json.dumps(
            dict(zip(EVENTS.split(","), ("2025-01-01 10:00", "view", item, who), strict=True)), ensure_ascii=False
        )
        + "\n"
        for item, who in ((1, "ann"), (2, IVAN))
    ),
}


@pytest.mark.parametrize("name", TEXTS)
def test_a_code_page_is_refused_with_its_line_until_it_is_named(shop, name):
    shop.configure(customer_ids="text")
    shop.put(f"events/{name}").write_bytes(TEXTS[name].encode("cp1251"))
    assert shop.run().failed
    assert "line 3 is not UTF-8" in (message := shop.message(f"events/{name}")) and 'encoding = "cp1252"' in message
    shop.configure("[datasets.events]\nencoding = 'cp1251'", customer_ids="text")
    shop.load()
    shop.forget(IVAN)
    assert shop.items() == [1]


def test_suggest_proposes_an_encoding(shop):
    shop.put("log/a.csv").write_bytes(TEXTS["a.csv"].replace(IVAN, "René").encode("cp1252"))
    assert 'encoding = "cp1252"' in shop.command("suggest", "log", "--write").stdout
    shop.load()
    assert shop.column("select source_id from customer_keys order by 1") == ["René", "ann"]


def test_a_readmes_bytes_never_refuse_its_table_and_follow_the_tables_encoding(shop):
    readme = "## Schema\n- Größe (integer): Länge\n- name (string): Wer\n"
    shop.put("fish/README.md").write_bytes(readme.encode("cp1252"))
    shop.put("fish/a.csv", "name", "cod")
    shop.load()
    assert shop.column("select name from fish") == ["cod"]
    shop.configure("[datasets.fish]\nencoding = 'cp1252'")
    shop.put("fish/a.csv").write_bytes("Größe,name\n5,cod\n".encode("cp1252"))
    shop.load()
    assert shop.rows('select "Größe", name from fish') == [(5, "cod")]


@pytest.mark.parametrize("others", [3, 20_000])
def test_two_stray_quotes_refuse_the_file_and_a_line_break_in_a_value_does_not(shop, others):
    plain = ["2025-01-01 09:00,view,9,7,x"] * others
    stray = ['2025-01-01 10:00,view,1,7,"12 inch', "2025-01-01 10:01,view,2,7,y", '2025-01-01 10:02,view,3,7,12"']
    shop.put("events/a.csv", f"{EVENTS},brand", *plain, *stray, *plain)
    shop.put("events/b.csv", f"{EVENTS},brand", '2025-01-02 10:00,view,4,7,"two', 'lines"')
    assert shop.run().failed
    assert "`quote`" in shop.message("events/a.csv") and shop.items() == [4]
    shop.configure("[datasets.events]\nquote = ''")
    shop.run()
    assert {1, 2, 3} < set(shop.items())


def test_a_row_just_past_the_limit_is_refused(shop):
    shop.put("events/a.csv", f"{EVENTS},brand", "2025-01-01 10:00,view,1,7," + "x" * ((16 << 20) + 1000))
    assert shop.run().failed and "longer than 16 MB" in shop.message("events/a.csv")
