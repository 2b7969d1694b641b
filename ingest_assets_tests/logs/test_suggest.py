import tomllib
from datetime import date

import pytest

from ingest_assets.errors import IngestError, UsageError
from ingest_assets.suggest.document import as_toml, merge_into
from ingest_assets.suggest.proposal import propose
from ingest_assets_tests.logs.shapes import ACTS, online_retail


def written(shop, path):
    kept = merge_into(shop.root / "ingest.toml", propose(shop.home, path))
    return tomllib.loads((shop.root / "ingest.toml").read_text()), kept


def put_sales(shop):
    shop.put("sales/a.csv").write_bytes(online_retail().files["online_retail/sales.csv"])


@pytest.mark.slow
def test_from_an_empty_home_to_a_training_set_by_the_command(tmp_path):
    from ingest_assets_tests.shop import Shop

    shop = Shop(tmp_path / "home")
    assert shop.command("init").returncode == 0
    put_sales(shop)
    before = (shop.root / "ingest.toml").read_text()
    shop.run()
    assert "suggest" in shop.message("sales/a.csv")

    printed = shop.command("suggest", shop.inbox / "sales")
    assert tomllib.loads(printed.stdout)["item_ids"] == "text"
    assert "# StockCode holds ids like" in printed.stdout
    assert (shop.root / "ingest.toml").read_text() == before

    assert shop.command("suggest", "sales", "--write").returncode == 0
    after = (shop.root / "ingest.toml").read_text()
    assert [line[:12] for line in before.splitlines() if line not in after.splitlines()] == ["# item_ids ="]
    summary = shop.command("run")
    assert summary.returncode == 0
    assert "no ranking has both a positive and a negative" in summary.stderr
    assert "A (ordered)" in summary.stdout
    assert f"{ACTS[6].item}A" in shop.command("explain", 101, "2024-03-14").stdout


def test_a_key_that_is_set_is_never_changed(shop):
    put_sales(shop)
    mine = "# Mine.\nitem_ids = 'integer' # short\n"
    mine += '[datasets.sales]\nkind = "events"\ncolumns = { user_id = "Country" }\n'
    (shop.root / "ingest.toml").write_text(mine)
    settings, kept = written(shop, "sales")
    assert (settings["item_ids"], kept) == ("integer", ["item_ids"])
    columns = settings["datasets"]["sales"]["columns"]
    assert (columns["user_id"], columns["product_id"]) == ("Country", "StockCode")
    assert "# Mine.\nitem_ids = 'integer' # short\n" in (shop.root / "ingest.toml").read_text()
    assert written(shop, "sales")[0] == settings


def test_old_rows_move_the_first_day(shop):
    shop.put("log/a.csv", "time,user,item", "2009-05-04 10:00:00,1,2", "2011-01-01 10:00:00,1,3")
    assert tomllib.loads(as_toml(propose(shop.home, "log")))["first_day"] == date(2009, 5, 4)


def test_what_is_no_log_is_an_error_that_says_what_is_missing(shop):
    shop.put("prices/a.csv", "port,price", "a,1.5")
    with pytest.raises(IngestError, match="no column looks like the time"):
        propose(shop.home, "prices")
    with pytest.raises(UsageError, match="holds no data file"):
        propose(shop.home, "elsewhere")
