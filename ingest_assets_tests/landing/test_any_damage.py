"""Deliveries interleaved with lost, cut, swapped and rolled-back state: no run removes the last copy of a row."""

import random
import shutil
from contextlib import suppress

import duckdb
import pytest

from ingest_assets.core import sql
from ingest_assets.errors import UsageError
from ingest_assets.landing.repair import repair_ledger
from ingest_assets_tests.events.rows import view

pytestmark = pytest.mark.slow


def items_in(files):
    """The items that can still be read from these copies."""
    items = set()
    with duckdb.connect() as connection:
        for file in files:
            with suppress(duckdb.Error):
                items |= {int(item) for (item,) in sql.rows(connection, f"select c2 from {sql.parquet([file])}")}
    return items


class Calamities:
    def __init__(self, shop, seed):
        self.shop, self.draw, self.home = shop, random.Random(seed), shop.home
        self.ledger = self.home.state / "ledger.sqlite"
        self.newest, self.backups, self.count = {}, [], 0  # newest: each path's latest item

    def deliver(self):
        path, self.count = f"events/{self.draw.choice('abcd')}.csv", self.count + 1
        self.shop.put_events(path, view(1, self.count))
        self.newest[path] = self.count

    def empty_the_inbox(self):
        shutil.rmtree(self.shop.inbox / "events", ignore_errors=True)

    def lose_the_ledger(self):
        self.ledger.unlink()

    def cut_the_ledger(self):
        self.ledger.write_bytes(self.ledger.read_bytes()[: self.draw.choice([0, 100, 9000])])

    def roll_the_ledger_back(self):
        shutil.copyfile(self.draw.choice(self.backups) / self.ledger.name, self.ledger)

    def put_old_copies_back(self):
        shutil.copytree(self.draw.choice(self.backups) / "landed", self.home.landed, dirs_exist_ok=True)

    def lose_a_copy(self):
        for copy in self.draw.sample(self.shop.copies(), 1) if self.shop.copies() else ():
            copy.unlink()

    def cut_a_copy(self):
        for copy in self.draw.sample(self.shop.copies(), 1) if self.shop.copies() else ():
            copy.write_bytes(copy.read_bytes()[:40])

    def swap_two_copies(self):
        if len(self.shop.copies()) > 1:
            one, other = self.draw.sample(self.shop.copies(), 2)
            first = one.read_bytes()
            one.write_bytes(other.read_bytes())
            other.write_bytes(first)

    def lose_the_warehouse(self):
        shutil.rmtree(self.home.warehouse)

    def kept_items(self):
        return items_in([*self.shop.copies(), *self.home.set_aside.glob("*.parquet")])

    def run(self):
        """Only a newer version of its own file may take a row's place."""
        needed = self.kept_items() & set(self.newest.values())
        try:
            report = self.shop.run()
        except UsageError as error:
            assert "repair" in str(error)
            assert needed <= self.kept_items()
            repair_ledger(self.home)
            report = self.shop.run()
        assert needed <= self.kept_items()
        assert "refused" not in [attempt.status for attempt in report.attempts]
        assert report.failed or needed - items_in(self.home.set_aside.glob("*.parquet")) <= set(self.shop.items())
        self.backups.append(shutil.copytree(self.home.state, self.shop.root / f"backup-{len(self.backups)}"))


DAMAGE = [
    Calamities.lose_the_ledger,
    Calamities.cut_the_ledger,
    Calamities.roll_the_ledger_back,
    Calamities.put_old_copies_back,
    Calamities.lose_a_copy,
    Calamities.cut_a_copy,
    Calamities.swap_two_copies,
    Calamities.lose_the_warehouse,
]


@pytest.mark.parametrize("seed", range(3))
def test_no_run_removes_the_last_copy_of_a_row(shop, seed):
    home = Calamities(shop, seed)
    home.deliver()
    home.run()
    for damage in home.draw.sample(DAMAGE, len(DAMAGE)):
        home.deliver()
        if home.draw.random() < 0.7:
            home.run()
            if home.draw.random() < 0.5:
                home.empty_the_inbox()
        damage(home)
        home.run()
