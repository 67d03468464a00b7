"""Computes the bars of the monitor's plot of the fetch rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

SPANS = {120: "2 min", 900: "15 min", 7200: "2 h", 86400: "24 h"}
_BARS = 60
_RATE_WINDOW_SECONDS = 10


@dataclass(frozen=True)
class Plot:
    rates: list[float]  # URLs a second, oldest first
    top: float
    ends_ago: float
    current: float


def plot_rate(fetches: Sequence[tuple[float, int]], span: int, now: float) -> Plot:
    """Returns the rates over `span` seconds up to now, or up to the last fetch if the plot would be empty."""
    width, last = span // _BARS, max((moment for moment, _ in fetches), default=now)
    is_recent = now - last < span - 2 * width
    newest = (now if is_recent else last) // width
    rates = [0.0] * _BARS
    for moment, number in fetches:
        if 0 <= (age := int(newest - moment // width)) < _BARS:
            rates[-1 - age] += number / width
    recent = sum(number for moment, number in fetches if 0 < now // 1 - moment <= _RATE_WINDOW_SECONDS)
    return Plot(rates, _round_up(max(rates)), 0 if is_recent else now - last, recent / _RATE_WINDOW_SECONDS)


def _round_up(rate: float) -> float:
    if not rate:
        return 1
    unit = 10.0 ** math.floor(math.log10(rate))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10, 20) if step * unit >= rate)
