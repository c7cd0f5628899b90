"""95% intervals."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev

_Z = 1.959964


def wilson(share: float, trials: float) -> tuple[float, float]:
    """Wilson's score interval, which stays honest at shares of 0 and 1."""
    pull = _Z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = _Z * sqrt(max(share * (1 - share), 0) / trials + pull / (4 * trials)) / (1 + pull)
    return max(min(centre - reach, share), 0.0), min(max(centre + reach, share), 1.0)


def interval_of_mean(values: Sequence[float]) -> tuple[float, float]:
    """Student's interval; a single value gives no width."""
    from scipy.special import stdtrit  # slow to import, and most commands never need it

    mean, count = fmean(values), len(values)
    reach = float(stdtrit(count - 1, 0.975)) * stdev(values) / sqrt(count) if count > 1 else 0
    return mean - reach, mean + reach
