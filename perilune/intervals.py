"""95% confidence intervals for error rates whose errors come in bursts."""

from scipy import special

from links import Rate
from perilune.tally import Tally

_TAIL = 0.025


def interval(rate: Rate, tally: Tally) -> tuple[float, float]:
    """Clopper and Pearson's interval on an effective number of trials (after Korn and Graubard, 1998).

    It is their exact interval for independent trials. With no error it is [0, an upper bound].
    """
    trials = _effective_trials(rate, tally)
    errors = trials * tally[rate.errors].total / (tally.units * rate.trials_per_unit)
    low = special.betaincinv(errors, trials - errors + 1, _TAIL) if errors else 0.0
    high = special.betaincinv(errors + 1, trials - errors, 1 - _TAIL) if errors < trials else 1.0
    return float(low), float(high)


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
    degrees = max(1, min(failed_units, total**2 / squares) - 1)
    effective *= (special.ndtri(_TAIL) / special.stdtrit(degrees, _TAIL)) ** 2
    return float(min(max(effective, fewest), trials))
