"""What becomes of a table and its name as READMEs and folders come, change and go."""

import shutil

import pytest

from ingest_assets_tests.readme_tables.ports import PORTS, columns, put_ports, put_readme, rows, tables, warnings
from ingest_assets_tests.shop import EVENTS

FISH = ("- species (string): Name", "- weight (integer): Grams")


def test_an_edit_retypes_a_file_that_has_left(shop):
    file = shop.put("ports/raw/a.csv", "port,boats", "Vigo,1")
    shop.load()
    assert shop.statuses() == {"ports/raw/a.csv": "waiting"}
    put_readme(shop, "ports", PORTS[0])
    shop.load()
    assert rows(shop, "ports") == [("Vigo",)]
    file.unlink()
    put_readme(shop, "ports", *FISH)
    assert shop.run().failed
    put_readme(shop, "ports")
    shutil.rmtree(shop.home.warehouse)
    shop.load()
    assert rows(shop, "ports") == [("Vigo", 1)]


def test_a_readme_may_be_renamed_deleted_or_moved_up(shop):
    put_ports(shop, "ports/north", "Vigo,1")
    shop.load()
    readme = (shop.inbox / "ports/north/README.md").rename(shop.inbox / "ports/north/about_readme.txt")
    shop.load()
    readme.unlink()
    shop.load()
    assert rows(shop, "north") == [("Vigo", 1)]
    put_readme(shop, "ports", PORTS[0], "- boats (text): Count")
    shop.load()
    assert rows(shop, "north") == [("Vigo", "1")]


def test_a_deleted_folder_keeps_its_table(shop):
    put_ports(shop, "coast", "Brest,2")
    put_ports(shop, "coast/ports", "Vigo,1")
    shop.load()
    shutil.rmtree(shop.inbox / "coast/ports")
    shop.load()
    assert (rows(shop, "ports"), rows(shop, "coast")) == ([("Vigo", 1)], [("Brest", 2)])


def test_a_moved_folder_takes_its_name_along(shop):
    put_ports(shop, "ports", "Vigo,1")
    left = shop.put("ports/left.csv", "port,boats", "Cork,3")
    shop.load()
    left.unlink()
    (shop.inbox / "ports").rename(shop.inbox / "harbours")
    shop.put("harbours/0_new.csv", "port,boats", "Brest,2")
    shop.load()
    assert tables(shop) == dict.fromkeys(["harbours/0_new.csv", "harbours/a.csv", "ports/left.csv"], "ports")
    assert rows(shop, "ports") == [("Brest", 2), ("Cork", 3), ("Vigo", 1)]

    put_readme(shop, "ports", *FISH)
    shop.put("ports/fish.csv", "species,weight", "cod,5")
    shop.load()
    assert rows(shop, "ports") == [("Brest", 2), ("Cork", 3), ("Vigo", 1)]
    assert rows(shop, "ports_2") == [("cod", 5)]


def test_a_file_moved_under_another_readme_joins_that_table(shop):
    file = put_ports(shop, "north", "Vigo,1")
    put_readme(shop, "south")
    shop.load()
    file.rename(shop.inbox / "south/a.csv")
    shop.load()
    assert tables(shop) == {"south/a.csv": "south"}


def test_a_taken_name_gets_a_prefix_and_keeps_it(shop):
    put_ports(shop, "south/ports", "Vigo,1")
    shop.load()
    put_ports(shop, "north/ports", "Brest,2")
    put_ports(shop, "shop/actions", "Cork,3")
    shop.load()
    assert "the name ports is taken, so the table is north_ports" in warnings(shop)
    shutil.rmtree(shop.home.warehouse)
    shop.load(("retract", "south/ports/a.csv"))
    assert (rows(shop, "north_ports"), rows(shop, "shop_actions")) == ([("Brest", 2)], [("Cork", 3)])


def test_each_layout_is_a_table_with_its_own_options(shop):
    shop.put("survey/README.md", "## ports.csv", *PORTS, "", "## fish.csv", *FISH)
    shop.put("survey/ports.csv", "port,boats", "Vigo,1")
    shop.put("survey/more.csv", "boats,port", "2,Brest")
    shop.put("survey/fish.csv", "cod,5")
    shop.configure('[datasets.survey__fish]\nheader = ["species", "weight"]')
    shop.load()
    assert (rows(shop, "survey__ports"), rows(shop, "survey__fish")) == ([("Brest", 2), ("Vigo", 1)], [("cod", 5)])


def test_a_second_layout_leaves_the_first_its_name(shop):
    put_ports(shop, "survey", "Vigo,1")
    shop.load()
    put_readme(shop, "survey", *PORTS, "", "## fish.csv", *FISH)
    shop.put("survey/fish.csv", "species,weight", "cod,5")
    shop.load()
    assert tables(shop) == {"survey/a.csv": "survey", "survey/fish.csv": "survey__fish"}


def test_path_names_a_table_and_never_merges_two(shop):
    put_ports(shop, "north/ports", "Brest,2")
    put_ports(shop, "south", "Vigo,1")
    shop.load()
    shop.configure('[datasets.ports]\npath = "south/"\ntypes = { boats = "text" }')
    shop.load()
    assert (rows(shop, "ports"), rows(shop, "north_ports")) == ([("Vigo", "1")], [("Brest", 2)])
    assert "the name ports is taken" in warnings(shop)


@pytest.mark.parametrize("name", ["../../out", "Files"])
def test_path_cannot_give_an_unusable_name(shop, name):
    put_ports(shop, "ports", "Vigo,1")
    shop.configure(f'[datasets."{name}"]\npath = "ports"')
    assert shop.run().failed
    assert shop.message("ports/a.csv").startswith(f"datasets.{name}: ")


def test_a_slip_in_a_readme_turns_no_table_into_events(shop):
    put_readme(shop, "log", *(f"- {name}: x" for name in EVENTS.split(",")))
    shop.put_events("log/a.csv", "2024-01-01 10:00:00,view,7,1")
    shop.load()
    assert len(columns(shop, "log")) == 4
    put_readme(shop, "log", *FISH)
    assert shop.run().failed
    assert shop.items() == []
