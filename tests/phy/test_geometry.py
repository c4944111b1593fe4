import numpy as np
import pytest

import phy


@pytest.mark.parametrize(
    ("altitude_km", "range_km", "round_trip_ms"), [(600, 1932, 12.89), (1200, 3131, 20.89), (35786, 40581, 270.73)]
)
def test_ranges_and_delays_of_tr_38_821(altitude_km, range_km, round_trip_ms):
    geometry = phy.Geometry(altitude_km, 10)
    assert geometry.slant_range_km == pytest.approx(range_km, abs=0.5)
    assert 2e3 * geometry.delay_s == pytest.approx(round_trip_ms, abs=0.005)


@pytest.mark.parametrize(
    ("altitude_km", "shift_hz", "rate_hz_per_s"), [(600, 48e3, 544), (1500, 40e3, 180), (35786, 0, 0)]
)
def test_largest_doppler_of_tr_38_811(altitude_km, shift_hz, rate_hz_per_s):
    geometry = phy.Geometry(altitude_km, np.linspace(0, 90, 91))
    assert geometry.doppler_hz.max() == pytest.approx(shift_hz, rel=0.05)
    assert -geometry.doppler_rate_hz_per_s.min() == pytest.approx(rate_hz_per_s, rel=0.08)


@pytest.mark.parametrize("direction", [1, -1])
def test_doppler_and_its_rate_are_derivatives_of_a_flown_orbit(direction):
    times = direction * np.linspace(10, 300, 2000)
    position = 6971 * np.exp(1j * np.sqrt(398600.4418 / 6971**3) * times) - 6371
    geometry = phy.Geometry(600, 90 - abs(np.degrees(np.angle(position))), receding=direction > 0)
    doppler = -np.gradient(abs(position), times, edge_order=2) * 2e9 / 299792.458
    np.testing.assert_allclose(geometry.slant_range_km, abs(position))
    np.testing.assert_allclose(geometry.doppler_hz, doppler, atol=0.1)
    np.testing.assert_allclose(geometry.doppler_rate_hz_per_s[2:-2], np.gradient(doppler, times)[2:-2], atol=0.01)


@pytest.mark.parametrize(
    ("carrier_hz", "eirp_dbm", "g_over_t", "bandwidth_hz", "losses_db", "snr_db"),
    [
        (20e9, 60.0, 15.9, 400e6, (0.5, 0, 0.3), 8.5),
        (30e9, 76.2, 13.0, 400e6, (0.5, 0, 0.3), 18.4),
        (2e9, 78.8, -31.6, 30e6, (0.1, 3, 2.2), 6.6),
        (2e9, 23.0, 1.1, 0.36e6, (0.1, 3, 2.2), 2.8),
    ],
)
def test_link_budgets_of_tr_38_821(carrier_hz, eirp_dbm, g_over_t, bandwidth_hz, losses_db, snr_db):
    budget = phy.LinkBudget(
        phy.Geometry(600, 30, carrier_hz=carrier_hz),
        eirp_dbw=eirp_dbm - 30,
        g_over_t_db_per_k=g_over_t,
        bandwidth_hz=bandwidth_hz,
        **dict(zip(("atmospheric_loss_db", "shadow_margin_db", "scintillation_loss_db"), losses_db, strict=True)),
    )
    assert budget.snr_db == pytest.approx(snr_db, abs=0.1)


def test_figures_of_merit_of_the_handheld_and_the_vsat():
    assert phy.LinkBudget.g_over_t(0, 7) == pytest.approx(-31.6, abs=0.05)
    assert phy.LinkBudget.g_over_t(39.7, 1.2, 150) == pytest.approx(15.9, abs=0.06)


def test_a_satellite_below_the_horizon_is_refused():
    with pytest.raises(ValueError, match="elevation_deg"):
        phy.Geometry(600, [10, -1])
