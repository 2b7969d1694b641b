"""Faults put into the code, each of which one blocking check exists to catch. All hit 2 January only."""

from ingest_assets.events import cleaning
from ingest_assets.history import capping
from ingest_assets.inputs.packing import ITEM
from ingest_assets.inputs.reader import Inputs

BAD_DAY = "2025-01-02"


def fill(shop):
    """Three days of actions, and a ranking on each."""
    shop.configure(first_day="2025-01-01", previews=True)
    shop.put_events("events/a.csv", *(f"2025-01-0{day} 10:00,view,{day}{n},7" for day in (1, 2, 3) for n in (1, 2)))
    shop.put_rankings("impressions/a.csv", *((f"2025-01-0{day}", f"r{day}", 7, [1]) for day in (1, 2, 3)))


HISTORIES = {"r1": [], "r2": [12, 11], "r3": [22, 21, 12, 11]}


def lose_clean_rows(monkeypatch):
    link = cleaning.link
    monkeypatch.setattr(cleaning, "link", lambda source, target: BAD_DAY in str(source) or link(source, target))


def lose_an_extracted_row(monkeypatch):
    batches_of = capping.batches_of

    def fewer(*arguments):
        for customers, rows in batches_of(*arguments):
            is_kept = rows[ITEM] != 21
            yield customers[is_kept], {name: values[is_kept] for name, values in rows.items()}

    monkeypatch.setattr(capping, "batches_of", fewer)


def misplace_an_action(monkeypatch):
    histories = Inputs.histories

    def misplaced(*arguments):
        found = histories(*arguments)
        if found[ITEM].tolist() == HISTORIES["r2"]:
            found[ITEM][0] = 99
        return found

    monkeypatch.setattr(Inputs, "histories", misplaced)
