import numpy as np
import pytest

from ingest_assets.core.ordering import falling, order_of

VALUES = ([7], range(3), range(10**6), [-(2**63), -1, 0, 2**63 - 2, 2**63 - 1], range(2**60, 2**60 + 2**45, 2**41 + 1))


@pytest.mark.parametrize("seed", range(40))
def test_the_order_is_that_of_a_stable_sort(seed):
    random = np.random.default_rng(seed)
    count = random.choice([0, 1, 33, 600, 3000, 3000])
    columns = [random.choice(np.array(VALUES[at]), count) for at in random.integers(len(VALUES), size=1 + seed % 6)]

    assert order_of(columns).tolist() == np.lexsort(columns[::-1]).tolist()


def test_floats_fall_with_nan_last():
    values = np.array([-0.0, np.nan, 2.5, -np.inf, -1.5, 0.0, np.inf, -3.0, 1e-300])

    assert order_of([falling(values)]).tolist() == [6, 2, 8, 0, 5, 4, 7, 3, 1]
