"""95% confidence intervals for error rates, whose errors may come in bursts, and for means."""

import math

from scipy import special

from links import Rate
from perilune.tally import Sums, Tally

_TAIL = 0.025


def interval(rate: Rate, tally: Tally, snapshots: float = math.inf) -> tuple[float, float]:
    """Clopper and Pearson's interval on an effective number of trials (after Korn and Graubard, 1998).

    It is their exact interval for independent trials. With no error it is [0, an upper bound].
    """
    # Drawing units from a sample of channels adds that sample's variance, which is at most a unit's over `snapshots`.
    trials = _effective_trials(rate, tally) / (1 + tally.units / snapshots)
    errors = trials * tally[rate.errors].total / (tally.units * rate.trials_per_unit)
    low = special.betaincinv(errors, trials - errors + 1, _TAIL) if errors else 0.0
    high = special.betaincinv(errors + 1, trials - errors, 1 - _TAIL) if errors < trials else 1.0
    # The sample says least about its rarest bursts, so leave room for one more unit lost outright.
    unseen = rate.rare_bursts * rate.burst / 2 / (tally.units * rate.trials_per_unit) if errors else 0
    return float(low), min(1.0, float(high + unseen))


def mean_and_interval(sums: Sums, snapshots: float = math.inf) -> tuple[float, float, float]:
    """Student's interval. What there are too few values to tell is NaN."""
    total, squares, count = sums
    if count < 2:
        return total if count else math.nan, math.nan, math.nan
    error = math.sqrt(max(0, squares - total**2 / count) / (count - 1) * (1 / count + 1 / snapshots))
    margin = -float(special.stdtrit(count - 1, _TAIL)) * error
    return total / count, total / count - margin, total / count + margin


def _effective_trials(rate: Rate, tally: Tally) -> float:
    """How many independent trials would give the variance that was seen between units."""
    units, (total, squares, failed_units) = tally.units, tally[rate.errors]
    trials = units * rate.trials_per_unit
    fewest = trials / rate.burst
    spread = units * squares - total**2
    if failed_units < 3 or not spread:
        return fewest  # too little is known of the bursts, so assume the worst
    effective = total * (trials - total) * (units - 1) / spread
    # The variance rests on the failed units alone, and mostly on the largest bursts.
    degrees = max(1, tally[rate.errors].effective_bursts - 1)
    effective *= (special.ndtri(_TAIL) / special.stdtrit(degrees, _TAIL)) ** 2
    return float(min(max(effective, fewest), trials))
