import shutil

import pytest

from ingest_assets_tests.shop import Shop
from ingest_assets_tests.training.boutique import stock_boutique
from ingest_assets_tests.training.stock import stock


@pytest.fixture(scope="session")
def stocked(tmp_path_factory):
    """Shared, so only to be read."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        return stock(Shop(tmp_path_factory.mktemp("stocked")), monkeypatch)


@pytest.fixture(scope="session")
def boutique(tmp_path_factory):
    """Shared, so only to be read."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        return stock_boutique(Shop(tmp_path_factory.mktemp("boutique")), monkeypatch, cutoff="ranking")


@pytest.fixture
def shop(stocked, tmp_path):
    return Shop(shutil.copytree(stocked.root, tmp_path / "home [1]"))


@pytest.fixture(autouse=True)
def small_blocks(request, monkeypatch):
    if {"stocked", "boutique"} & set(request.fixturenames):
        monkeypatch.setattr("ingest_assets.training.days.CELLS_IN_A_ROW_GROUP", 30)
