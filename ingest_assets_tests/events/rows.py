"""Short spellings of event rows, in January 2024."""

from datetime import date


def view(day, item, clock="10:00:00", customer=1):
    return f"2024-01-{day:02} {clock},view,{item},{customer}"


def january(*days):
    return [date(2024, 1, day) for day in days]
