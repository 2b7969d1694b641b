"""Odd things in the inbox are named, and the rest loads."""

import os

import pytest

from ingest_assets.sources.source import stat_of
from ingest_assets_tests.events.rows import view


@pytest.fixture
def loaded(shop):
    shop.put_events("events/a.csv", view(1, 1))
    shop.put_rankings("impressions/a.csv", ("2024-01-02", "r", 1, [9]))
    shop.load()
    shop.put_events("events/b.csv", view(1, 2))
    return shop


def test_links_that_lead_nowhere_or_in_a_circle(loaded):
    for name, target in (
        ("self.csv", "self.csv"),
        ("one", "two"),
        ("two", "one"),
        ("gone.csv", "nothing"),
        ("up", ".."),
    ):
        (loaded.inbox / "events" / name).symlink_to(target)
    named = [warning.partition(":")[0] for warning in loaded.load().warnings]
    assert (named, loaded.items()) == ([f"events/{name}" for name in ("gone.csv", "one", "self.csv", "two")], [1, 2])


def test_a_folder_that_can_be_listed_but_not_entered_keeps_its_loaded_files(loaded, monkeypatch):
    def stat_unless_inside(file):
        # Permissions don't bind root, as whom the tests may run.
        if os.fspath(file).endswith("impressions/a.csv"):
            raise PermissionError(13, "Permission denied")
        return stat_of(file)

    monkeypatch.setattr("ingest_assets.sources.folder.stat_of", stat_unless_inside)
    assert loaded.load().warnings == [
        "impressions/a.csv: can't be listed (Permission denied); give this user permission"
    ]
    assert (loaded.histories(), loaded.column("select distinct in_inbox from files")) == ({"r": [2, 1]}, [True])


@pytest.mark.parametrize(
    "target",
    [
        "warehouse",
        "warehouse/clean_events",
        "warehouse/actions/dt=2024-01-01/data_0.parquet",
        ".ingestion_state/landed",
    ],
)
def test_a_link_into_the_homes_own_files_is_refused(loaded, target):
    (loaded.inbox / "events" / "again.parquet").symlink_to(loaded.root / target)
    assert loaded.run().failed
    assert "link into the home's own" in loaded.message("events/again.parquet")
    assert (loaded.load().attempts, loaded.items()) == ([], [1, 2])


def test_a_link_to_the_home_itself_feeds_nothing_back(loaded):
    (loaded.inbox / "events" / "home").symlink_to(loaded.root)
    loaded.load()
    assert (loaded.items(), len(loaded.statuses())) == ([1, 2], 3)
