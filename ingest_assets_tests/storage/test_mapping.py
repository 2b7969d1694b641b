import threading

import psutil
import pytest

from ingest_assets.storage import mapping

SIZE = 1 << 24


def start_no_thread(thread):
    raise RuntimeError("can't create new thread at interpreter shutdown")


@pytest.mark.parametrize("start", [threading.Thread.start, start_no_thread])
def test_a_reader_past_its_limit_gives_pages_back_and_reads_on(tmp_path, monkeypatch, start):
    def resident():
        return sum(each.rss for each in psutil.Process().memory_maps() if each.path == str(file))

    (file := tmp_path / "rows.bin").write_bytes(b"\1" * SIZE)
    rows = mapping.mapped(file, SIZE)
    assert rows.all()
    monkeypatch.setattr(mapping, "SECONDS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr(mapping, "_next_look", 0)
    monkeypatch.setattr(threading.Thread, "start", start)

    monkeypatch.setattr(mapping, "MOST_RESIDENT_BYTES", 2 * psutil.Process().memory_info().shared)
    mapping.limit_resident_pages()
    assert resident() == SIZE

    monkeypatch.setattr(mapping, "MOST_RESIDENT_BYTES", SIZE // 2)
    mapping.limit_resident_pages()
    assert resident() == 0
    assert rows.all()
