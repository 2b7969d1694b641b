import unicodedata
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest_assets.readme_tables.naming import table_names


@pytest.mark.parametrize(
    ("folder", "label", "expected"),
    [
        ("1_Fisheries/1.1_FAO_LANDINGS_FAO_37", "", "fao_landings_fao_37"),
        ("01-Sales", "", "sales"),
        ("3) Sales figures", "", "sales_figures"),
        ("2.10.3 Sales", "", "sales"),
        ("2024_sales", "", "2024_sales"),
        ("538_births", "", "538_births"),
        ("3d_scans", "", "3d_scans"),
        ("12", "", "12"),
        ("survey/data/Raw", "", "survey"),
        ("survey/01_raw_data", "", "survey"),
        ("exports/Survey.ZIP/csv", "", "survey"),
        ("survey", "Other_index.csv", "survey__other_index"),
        ("data", "2. Orders", "orders"),
        ("", "", "my_file"),
        ("Улов рыбы", "", "улов_рыбы"),
        ("Pe\u0302che", "", "pêche"),
        ("_it's; a [b]*", "../x", "it_s_a_b__x"),
    ],
)
def test_the_best_name(folder, label, expected):
    assert next(table_names(folder, label, "My File.csv.gz")) == expected


def test_parents_come_before_numbers():
    names = list(islice(table_names("eu/1_north/data/sales", "", "a.csv"), 5))
    assert names == ["sales", "north_sales", "eu_north_sales", "sales_2", "sales_3"]


@given(st.lists(st.text(max_size=120), max_size=5), st.text(max_size=120), st.text())
def test_every_name_is_a_safe_folder_name(folders, label, file_name):
    for name in islice(table_names("/".join(folders), label, file_name), 6):
        assert 0 < len(name.encode()) < 200
        assert name == name.lower()
        assert not name.startswith("_")
        assert all(character == "_" or unicodedata.category(character)[0] in "LMN" for character in name)
