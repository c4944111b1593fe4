import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import links
import perilune
import phy
from perilune.cli import main


def sweep(link, snr_db, **options):
    users = range(1, link.users + 1)
    return perilune.sweep(link, snr_db=snr_db, user=users, progress=False, **{"min_errors": 500} | options)


@given(st.floats(0.51, 0.99), st.floats(-5, 25))
def test_the_closed_form_is_the_textbooks_for_two_bpsk_users(power, snr_db):
    strong, weak = np.sqrt(2 * 10 ** (snr_db / 10) * np.array([power, 1 - power]))
    tail = stats.norm.sf
    far = (tail(strong + weak) + tail(strong - weak)) / 2
    near = (
        tail(weak) + (tail(strong - weak) - tail(strong + weak) + tail(2 * strong + weak) - tail(2 * strong - weak)) / 2
    )
    ours = [phy.theory.superposed_ber("bpsk", [1 - power, power], user, snr_db) for user in (1, 0)]
    np.testing.assert_allclose(ours, [far, near], rtol=1e-4, atol=1e-15)


@pytest.mark.parametrize(
    ("modulation", "powers", "gains_db", "channel", "snr_db"),
    [
        ("bpsk", [0.9, 0.1], [0, 0], phy.AWGN(), 7),
        ("qpsk", [0.2, 0.8], [10, 0], phy.Rayleigh(), 15),
        ("qpsk", [0.76, 0.19, 0.05], [0, 3, 6], phy.Rician(rx_antennas=2), 14),
        ("16qam", [0.8, 0.2], [0, 0], phy.AWGN(), 40),  # the constellations overlap, so there is a floor
    ],
)
def test_each_users_curve_meets_its_closed_form(modulation, powers, gains_db, channel, snr_db):
    link = links.Superposed(links.Coded(None, modulation, channel), powers, gains_db=gains_db)
    curve = sweep(link, snr_db)
    np.testing.assert_allclose(curve["ber"], [reference.values[0] for reference in curve.references], rtol=0.07)


def test_a_coded_user_that_cancels_is_as_good_as_one_alone_at_its_share():
    alone = links.Coded(phy.LDPC(500, 1000), "qpsk")
    curve = sweep(links.Superposed(alone, [0.9, 0.1]), 11.3)
    expected = perilune.sweep(alone, snr_db=1.3, min_errors=500, progress=False)["bler"][0]
    assert curve["bler"][1] == pytest.approx(expected, rel=0.2)
    assert curve["bler"][0] == 0


def test_the_command_draws_each_users_curve(tmp_path, capsys):
    assert main(f"ber --scheme noma --powers 0.8,0.2 --gains-db 0,10 --snr 0,8 --out {tmp_path}".split()) == 0
    curve = perilune.load(tmp_path)
    assert curve["user"].tolist() == [1, 2, 1, 2]
    assert curve["ebn0_db"][0] == pytest.approx(-10 * np.log10(4))
    assert [text.get_text()[-6:] for text in curve.plot(tmp_path / "a.png", theory=False).legends[0].get_texts()] == [
        "user 1",
        "user 2",
    ]
    for flags, cause in (
        ("noma --powers 0.8,0.1", "add up to 1"),
        ("noma --gains-db 3", "each of the 2"),
        ("plain --powers 1", "does not apply"),
    ):
        assert main(f"ber --scheme {flags} --snr 0".split()) == 2
        assert cause in capsys.readouterr().err


@pytest.mark.parametrize("modulation", ["bpsk", "16qam", "64qam"])
def test_the_default_powers_leave_no_floor(modulation):
    assert not sweep(links.Superposed(links.Coded(None, modulation)), 60, max_blocks=20)["ber"].any()
