import shutil

import psycopg
import pytest

from ingest_assets import exports
from ingest_assets.landing.ledger import Ledger
from ingest_assets_tests.shop import Shop


@pytest.fixture
def url(postgres, shop):
    url = postgres.new_database()
    shop.configure(audit_url=url)
    return url


def deliver(shop, name):
    """A file that waits for its README is the cheapest attempt."""
    shop.put(f"{name}.csv", "a,b", f"{name},1")
    return shop.load().warnings


def audited(postgres, url):
    return sorted(path for (path,) in postgres.execute(url, "select path from ingestion_audit"))


def test_two_homes_share_the_table(postgres, url, shop, tmp_path):
    other = Shop(tmp_path / "other")
    other.configure(audit_url=url)
    shop.put("ports/README.md", "## Schema", "- port (string): Name", "- boats (integer): Count")
    shop.put("ports/it's; --.csv", "port,boats", "Vigo,1", "Brest,2,3")
    other.put("events/a.csv", "x,y", "1,2")
    assert shop.load().warnings == other.run().warnings == []
    columns = "home, path, status, table_name, rows_appended, rows_skipped"
    assert postgres.execute(url, f"select {columns} from ingestion_audit order by home") == [
        (str(shop.root), "ports/it's; --.csv", "loaded", "ports", 1, 1),
        (str(other.root), "events/a.csv", "refused", None, 0, 0),
    ]
    [attempt] = shop.plan.ledger.attempts().values()
    stored = postgres.execute(url, "select id::text, md5, processed_at from ingestion_audit where status = 'loaded'")
    assert stored == [(attempt.id, attempt.md5, attempt.processed_at)]


def test_loading_goes_on_while_the_server_is_down(postgres, url, shop):
    deliver(shop, "a")
    postgres.stop()
    shop.put_events("events/b.csv", "2024-01-01 10:00:00,view,7,1")
    [warning] = deliver(shop, "c")
    assert "2 attempts behind" in warning
    assert shop.items() == [7]
    assert exports.is_behind(shop.plan)

    result = shop.command("run")
    assert result.returncode == 0
    assert "2 attempts behind" in result.stdout + result.stderr
    assert postgres.PASSWORD not in result.stdout + result.stderr
    kept = [file for file in shop.root.rglob("*") if file.is_file() and file.name != "ingest.toml"]
    assert not [file for file in kept if postgres.PASSWORD.encode() in file.read_bytes()]

    postgres.start()
    assert shop.load().warnings == []
    assert audited(postgres, url) == ["a.csv", "c.csv", "events/b.csv"]
    assert not exports.is_behind(shop.plan)


def test_a_crash_before_the_cursor_moves_doubles_nothing(postgres, url, shop, monkeypatch):
    def crash(ledger, name, value, set_fact=Ledger.set_fact):
        if "audit" in name:
            raise KeyboardInterrupt
        set_fact(ledger, name, value)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Ledger, "set_fact", crash)
        deliver(shop, "a")
    assert audited(postgres, url) == ["a.csv"]
    deliver(shop, "b")
    assert audited(postgres, url) == ["a.csv", "b.csv"]


def test_a_restored_home_skips_and_doubles_nothing(postgres, url, shop, tmp_path):
    deliver(shop, "a")
    shop.configure()
    deliver(shop, "b")
    shop.configure(audit_url=url)
    shutil.copytree(shop.root, tmp_path / "backup")
    deliver(shop, "lost")
    before = shop.plan.ledger.attempts()
    shutil.rmtree(shop.root)
    shutil.copytree(tmp_path / "backup", shop.root)
    deliver(shop, "takes_its_number")
    after = shop.plan.ledger.attempts()
    assert before[3].id != after[3].id
    made = {attempt.id for attempt in (*before.values(), *after.values())}
    assert sorted(postgres.execute(url, "select id::text from ingestion_audit")) == sorted((id,) for id in made)


def test_a_dropped_table_or_another_database_gets_every_attempt(postgres, url, shop):
    deliver(shop, "a")
    postgres.execute(url, "drop table ingestion_audit")
    deliver(shop, "b")
    shop.configure(audit_url=(other := postgres.new_database()))
    shop.load()
    assert audited(postgres, url) == audited(postgres, other) == ["a.csv", "b.csv"]


def test_a_locked_table_does_not_hold_up_the_run(postgres, url, shop, monkeypatch):
    monkeypatch.setattr("ingest_assets.exports.audit.LOCK_WAIT", "50ms")
    deliver(shop, "a")
    with psycopg.connect(url) as administrator:
        administrator.execute("lock table ingestion_audit")
        [warning] = deliver(shop, "b")
    assert "1 attempt behind" in warning
    shop.load()
    assert audited(postgres, url) == ["a.csv", "b.csv"]


def test_a_role_needs_only_select_and_insert(postgres, url, shop):
    deliver(shop, "a")
    postgres.execute(url, "create role auditor login password 'pw'; grant insert on ingestion_audit to auditor")
    shop.configure(audit_url=f"postgresql://auditor:pw@{url.rpartition('@')[2]}")
    assert "permission denied" in deliver(shop, "b")[0]
    postgres.execute(url, "grant select on ingestion_audit to auditor")
    assert shop.load().warnings == []
    assert audited(postgres, url) == ["a.csv", "b.csv"]
