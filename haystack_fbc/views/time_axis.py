"""Where a timeline's articles, events and dates lie along its drawn axis. Places are percentages of its width."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from haystack_fbc.jobs.timeline import Timeline

_MOST_BARS = 60
_TICKS = 4
# Pins that are nearer than this would cover one another on a narrow screen.
_PIN_WIDTH = 7


class Bar(NamedTuple):
    left: float
    width: float
    height: float
    articles: int


class Pin(NamedTuple):
    number: int
    left: float
    lane: int
    is_own: bool


@dataclass(frozen=True, kw_only=True)
class Axis:
    bars: list[Bar]
    pins: list[Pin]
    ticks: list[tuple[float, str]]
    days_a_bar: int


def axis_of(timeline: Timeline) -> Axis | None:
    """Return ``None`` unless the story has two different dates."""
    days = [day for day in timeline.days if day]
    if len(set(days)) < 2:
        return None
    first, span = min(days), max(days) - min(days) + 1
    step = -(-span // _MOST_BARS)
    counts = Counter((day - first) // step for day in days)
    width = 100 / (max(counts) + 1)

    def place(day: int) -> float:
        return (day - first + 0.5) / step * width

    pins: list[Pin] = []
    for number, event in enumerate(timeline.events, 1):
        if event.day:
            near = {pin.lane for pin in pins if place(event.day) - pin.left < _PIN_WIDTH}
            lane = min(set(range(len(near) + 1)) - near)
            pins.append(Pin(number, place(event.day), lane, timeline.query.id in event.documents))
    marked = sorted({first + round((span - 1) * at / (_TICKS - 1)) for at in range(_TICKS)})
    return Axis(
        bars=[Bar(at * width, width, 100 * count / max(counts.values()), count) for at, count in counts.items()],
        pins=pins,
        ticks=[(place(day), date.fromordinal(day).isoformat()) for day in marked],
        days_a_bar=step,
    )
