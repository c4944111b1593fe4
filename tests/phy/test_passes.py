import numpy as np
import pytest
from skyfield.api import EarthSatellite, load, wgs84

import phy

LUCKY_7 = """1 44406U 19038W   20069.88080907  .00000505  00000-0  32890-4 0  9992
2 44406  97.5270  32.5584 0026284 107.4758 252.9348 15.12089395 37524"""
STATION = (53.72, 47.57)


def test_lucky_7s_published_doppler_is_reproduced():
    orbit = phy.TLEPass(LUCKY_7, STATION, start=1583840449, carrier_hz=437.525e6)
    published = [-4230.2, -4249.8, -4269.5, -4289.0, -4308.5, -4327.8, -4347.2]
    track = orbit.at(0.125 + 0.25 * np.arange(7))
    np.testing.assert_allclose(track.doppler_hz, published, atol=2.5)
    assert track.doppler_rate_hz_per_s.mean() == pytest.approx(-78, abs=0.5)
    assert orbit.datetime == "2020-03-10T11:40:49Z"


def test_a_whole_pass_follows_skyfields_own_range_rate():
    orbit = phy.TLEPass(LUCKY_7, STATION)
    times_s, scale = np.linspace(0, orbit.duration_s, 200), load.timescale(builtin=True)
    site, track = wgs84.latlon(*STATION), orbit.at(times_s)
    seen = (EarthSatellite(*LUCKY_7.splitlines()) - site).at(scale.from_datetime(orbit.start) + times_s / 86400)
    elevation, _, distance, _, _, speed = seen.frame_latlon_and_rates(site)
    np.testing.assert_allclose(track.slant_range_km, distance.km, atol=1e-5)
    np.testing.assert_allclose(track.elevation_deg, elevation.degrees, atol=1e-5)
    np.testing.assert_allclose(track.doppler_hz, -speed.m_per_s / 299792458 * 2e9, atol=0.3)
    np.testing.assert_allclose(track.elevation_deg[[0, -1]], 10, atol=0.1)


@pytest.mark.parametrize("altitude_km", [160, 600, 20_000])
def test_an_overhead_circle_is_the_closed_form_geometry(altitude_km):
    orbit = phy.CircularPass(altitude_km)
    track = orbit.at(np.linspace(0, 0.49 * orbit.duration_s, 50))
    geometry = phy.Geometry(altitude_km, track.elevation_deg)
    for name in ("delay_s", "doppler_hz", "doppler_rate_hz_per_s", "free_space_loss_db"):
        np.testing.assert_allclose(
            getattr(track, name), getattr(geometry, name), rtol=1e-4, atol=1e-4 * (name != "delay_s")
        )


def test_a_low_pass_culminates_where_asked_and_a_geostationary_one_stands():
    orbit = phy.CircularPass(600, max_elevation_deg=35)
    np.testing.assert_allclose(
        orbit.at(orbit.duration_s * np.array([0, 0.5, 1])).elevation_deg, [10, 35, 10], atol=1e-6
    )
    assert abs(phy.CircularPass(35786, max_elevation_deg=30).at([0, 500]).doppler_hz).max() < 1e-3


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tle": LUCKY_7.replace("97.5270", "97.5271")}, "checksum"),
        ({"tle": LUCKY_7.replace("   ", " ")}, "keep its spaces"),
        ({"tle": "LUCKY-7"}, "pair of lines"),
        ({"station": (97, 0)}, "latitude"),
        ({"station": (53,)}, "latitude, longitude"),
        ({"start": "2021-03-10"}, "days from"),
        ({"start": "10/03/2020"}, "ISO 8601"),
        ({"station": (90, 0), "min_elevation_deg": 80}, "does not rise"),
    ],
)
def test_bad_elements_and_places_are_named(changes, cause):
    with pytest.raises(ValueError, match=cause):
        phy.TLEPass(**{"tle": LUCKY_7, "station": STATION} | changes)


def test_a_catalogue_as_saved_on_windows_gives_the_named_satellite(tmp_path):
    other = LUCKY_7.replace("44406", "44415")
    path = tmp_path / "catalogue.txt"
    path.write_text(f"0 LUCKY-7   \n{LUCKY_7}  \n\nOTHER\n{other}\n", encoding="utf-8-sig", newline="\r\n")
    assert phy.read_tle(path, "lucky-7") == LUCKY_7
    assert phy.read_tle(path, "44415") == other
    with pytest.raises(ValueError, match="2 sets"):
        phy.read_tle(path)
