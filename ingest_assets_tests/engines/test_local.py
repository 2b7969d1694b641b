import signal
import threading

import pytest

from ingest_assets.engines.engine import LocalEngine, attempt


@pytest.mark.parametrize("at_once", [1, 2])
def test_a_signal_ends_a_query_that_would_never_end(connection, at_once):
    def endless(cursor):
        threading.Timer(0.2, signal.pthread_kill, [threading.main_thread().ident, signal.SIGUSR1]).start()
        return cursor.execute("select sum(hash(range)) from range(1000000000000000)").fetchall()

    former = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        list(LocalEngine(connection).map([lambda cursor: attempt(endless, cursor)], at_once))
    signal.signal(signal.SIGUSR1, former)
    assert connection.execute("select 1").fetchall() == [(1,)]
