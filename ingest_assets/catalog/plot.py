"""A bar a day, as a picture that Markdown can hold."""

from base64 import b64encode
from collections.abc import Mapping
from datetime import date, timedelta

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
    bottom = HEIGHT + 2 * MARGIN - 4
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT + 2 * MARGIN}" fill="{TEXT}" '
        f'font-family="sans-serif" font-size="13">{"".join(shapes)}<text y="13">{legend}</text>'
        f'<text y="{bottom}">{first}</text><text x="{WIDTH}" y="{bottom}" text-anchor="end">{last}</text></svg>'
    )
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
