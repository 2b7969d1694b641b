"""The range in which a figure is usual, from the weeks before its day.

Each range is the widest of three: a fixed factor, several times the figure's own scatter, and what chance does to small
numbers. Medians are used throughout, so that an earlier odd day doesn't hide the next.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from math import exp, log, sqrt
from statistics import median

WEEKS, FEWEST_DAYS = 8, 10
# In standard deviations, of which a normal variable's median deviation is two thirds.
WIDTH, MEDIAN_DEVIATION = 4.5, 0.6745
FACTOR = 2
Range = tuple[float, float]
# A value, and how many things it is made from.
Series = Mapping[date, tuple[float, float]]


def usual_ranges(figure: str, series: Series) -> Iterator[tuple[date, Range | None]]:
    """None for a day with too few before it. `series` is in order of days."""
    is_share, is_count = figure.startswith("share_"), figure.startswith(("actions_", "customers", "rankings"))
    is_level = figure.startswith(("history_", "share_new", "share_without"))  # these drift as a log grows older
    days, values = list(series), [value for value, _ in series.values()]
    scale = (
        (lambda value: value)
        if is_share
        else (lambda value: log(abs(value) + (1e-9 if figure == "median_price" else 1)))
    )
    judged: list[date] = []
    misses: list[float] = []
    for at, day in enumerate(days):
        if is_count:
            weeks = (series.get(day - timedelta(weeks=week)) for week in range(1, WEEKS + 1))
            before = [each[0] for each in weeks if each]
        else:
            before = values[bisect_left(days, day - timedelta(weeks=1 if is_level else 4)) : at]
        recent, found = misses[bisect_left(judged, day - timedelta(weeks=WEEKS)) :], None
        if before:
            centre, size = median(before), series[day][1]
            if len(recent) >= FEWEST_DAYS * (1 + is_level):
                # Few days tell the scatter poorly.
                scatter = WIDTH * median(recent) / MEDIAN_DEVIATION * (1 + 8 / len(recent))
                found = _of_share(centre, scatter, size) if is_share else _of_amount(figure, centre, scatter, size)
            judged.append(day)
            misses.append(abs(scale(values[at]) - scale(centre)))
        yield day, found


def _of_share(centre: float, scatter: float, size: float) -> Range:
    chance = WIDTH * sqrt(max(centre * (1 - centre), 1 / size) / size)
    margin, odds = max(scatter, chance), FACTOR + 1
    low = min(centre - margin, centre / (centre + odds * (1 - centre)), 0.9)
    high = max(centre + margin, odds * centre / (odds * centre + 1 - centre), 0.1)
    return max(low, 0), min(high, 1)


def _of_amount(figure: str, centre: float, scatter: float, size: float) -> Range:
    factor = max(FACTOR, exp(min(scatter, 20)))
    if figure.startswith(("median_", "history_")):
        # The median of a few is any one of them.
        factor, slack = max(factor, exp(WIDTH / sqrt(size))), 10 * figure.startswith("history_")
        low, high = sorted((centre / factor, centre * factor))
        return (max(low - slack, 0) if slack else low), high + slack
    # A count's root scatters by a half, whatever its size.
    by_chance = max(sqrt(centre) - 0.6 * WIDTH, 0) ** 2, (sqrt(centre) + WIDTH) ** 2
    return min(centre / factor, by_chance[0]), max(centre * factor, by_chance[1])
