"""95% confidence intervals."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev

_Z = 1.959964


def wilson(p: float, n: float) -> tuple[float, float]:
    """Wilson's score interval for a proportion `p` of `n` trials (Wilson, 1927)."""
    # Not scipy's `binomtest`: it refuses a fractional n, such as Kish's effective sample size, and
    # importing `scipy.stats` would add over a second to `ttt match`.
    correction = _Z**2 / n
    centre = (p + correction / 2) / (1 + correction)
    radius = _Z * sqrt(max(p * (1 - p), 0) / n + correction / (4 * n)) / (1 + correction)
    return max(min(centre - radius, p), 0.0), min(max(centre + radius, p), 1.0)


def interval_of_mean(values: Sequence[float]) -> tuple[float, float]:
    """Student's t interval; a single value gives no width."""
    from scipy.special import stdtrit  # slow to import, and most commands never need it

    mean, count = fmean(values), len(values)
    radius = float(stdtrit(count - 1, 0.975)) * stdev(values) / sqrt(count) if count > 1 else 0
    return mean - radius, mean + radius
