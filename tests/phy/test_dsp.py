import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phy
from phy import dsp


@given(st.floats(-0.42, 0.42), st.floats(0, 1), st.floats(0.2, 9))
def test_a_tone_is_interpolated_to_70_db(frequency, fraction, step):
    frequency /= max(1, step)
    interpolator = dsp.Interpolator(step)
    positions = interpolator.reach + fraction + step * np.arange(50)
    tone = np.exp(2j * np.pi * frequency * np.arange(1000))
    assert abs(interpolator.at(tone, positions[0], step, 50) - np.exp(2j * np.pi * frequency * positions)).max() < 4e-4


def test_decimation_removes_what_would_alias():
    interpolator = dsp.Interpolator(4)
    assert abs(interpolator.at(np.exp(2j * np.pi * 0.6 / 4 * np.arange(1000)), 100.3, 4, 100)).max() < 4e-4


@pytest.mark.parametrize(("first", "step", "count"), [(14.9, 1, 1), (20, 1, 65), (50, -1, 2)])
def test_positions_outside_the_block_are_refused(first, step, count):
    with pytest.raises(ValueError, match="inside"):
        dsp.Interpolator().at(np.ones(100), first, step, count)


@given(st.integers(1, 200), st.integers(1, 40), st.integers(1, 70))
def test_the_varying_filter_is_the_sum_that_it_stands_for(count, lags, step):
    samples, taps = phy.complex_normal(count + lags - 1, seed=1), phy.complex_normal((count // step + 2, lags), seed=2)
    each = np.array([np.interp(np.arange(count), step * np.arange(len(taps)), column) for column in taps.T])
    expected = sum(each[lag] * samples[lags - 1 - lag :][:count] for lag in range(lags))
    np.testing.assert_allclose(dsp.varying_filter(samples, taps, step), expected, atol=1e-4)


@given(st.floats(-1e6, 1e6), st.floats(-0.5, 0.5), st.floats(-1e-6, 1e-6), st.integers(1, 70_000))
def test_turning_keeps_its_phase_over_a_long_block(start, rate, bend, count):
    n = np.arange(count)
    expected = np.exp(2j * np.pi * (start + rate * n + bend * n**2)) * (1 + n / count)
    assert abs(dsp.turn(np.ones(count), (start, rate, bend), (1, 2)) - expected).max() < 1e-5
