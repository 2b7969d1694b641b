"""Plots of a value a day, as pictures that Markdown can hold."""

from base64 import b64encode
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, timedelta
from html import escape

from ingest_assets.catalog.profiles import Figure, rounded

MOST_DAYS, WIDTH, HEIGHT, MARGIN = 90, 720, 180, 20
# They read on a light page and on a dark one.
BAR, STALE, TEXT = "#5b6ee1", "#e0a030", "#808898"


def bar_plot(rows: Mapping[date, int | None]) -> str:
    """The data URL of an SVG of the newest days. A day with None is stale, and gets a pale bar of full height."""
    last = max(rows)
    first = max(min(rows), last - timedelta(days=MOST_DAYS - 1))
    shown = {day: count for day, count in rows.items() if day >= first}
    most, step = max(count or 0 for count in shown.values()), WIDTH / ((last - first).days + 1)
    shapes = []
    for day, count in shown.items():
        height = HEIGHT if count is None else HEIGHT * count / max(most, 1)
        fill = f'fill="{STALE}" opacity=".4"' if count is None else f'fill="{BAR}"'
        place = f'x="{(day - first).days * step:.1f}" y="{MARGIN + HEIGHT - height:.1f}"'
        shapes.append(f'<rect {place} width="{step * 0.85:.1f}" height="{height:.1f}" {fill}/>')
    legend = f"Enriched impressions a day, up to {most:,}" + ". Amber days are stale" * (None in shown.values())
    return _picture(shapes, legend, first, last, HEIGHT)


def figure_plot(figures: Sequence[Figure], complete: Collection[date]) -> str:
    """One figure's days as a line, over the band that is usual. Unusual complete days are marked."""
    first, newest, height = figures[0].dt, figures[-1], HEIGHT // 2
    most = 1.3 * max(each.value for each in figures) or 1
    step = (WIDTH - 8) / max((newest.dt - first).days, 1)

    def place(day: date, value: float) -> tuple[int, int]:
        return round(4 + (day - first).days * step), round(MARGIN + height * (1 - min(max(value / most, 0), 1)))

    def points(values: Iterable[tuple[date, float | None]]) -> str:
        return " ".join("{},{}".format(*place(day, value)) for day, value in values if value is not None)

    band = [*((each.dt, each.usual_high) for each in figures), *((each.dt, each.usual_low) for each in figures[::-1])]
    line = points((each.dt, each.value) for each in figures)
    shapes = [
        f'<polygon points="{points(band)}" fill="{BAR}" opacity=".15"/>',
        f'<polyline points="{line}" fill="none" stroke="{BAR}" stroke-width="2"/>',
    ]
    for x, y in (place(each.dt, each.value) for each in figures if each.is_unusual and each.dt in complete):
        shapes.append(f'<circle cx="{x}" cy="{y}" r="4" fill="{STALE}"/>')
    legend = f"{newest.figure}: {rounded(newest.value)} on the newest day" + " so far" * (newest.dt not in complete)
    if newest.usual_low is not None and newest.usual_high is not None:
        legend += f", and usually {rounded(newest.usual_low)} to {rounded(newest.usual_high)}"
    return _picture(shapes, legend, first, newest.dt, height)


def _picture(shapes: list[str], legend: str, first: date, last: date, height: int) -> str:
    bottom = height + 2 * MARGIN - 4
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height + 2 * MARGIN}" fill="{TEXT}" '
        f'font-family="sans-serif" font-size="13">{"".join(shapes)}<text y="13">{escape(legend)}</text>'
        f'<text y="{bottom}">{first}</text><text x="{WIDTH}" y="{bottom}" text-anchor="end">{last}</text></svg>'
    )
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
