import dataclasses
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import signal, special, stats

import hil
import phy
from perilune.cli import main

RATE = 1e6


def narrow_noise(count, share=0.5, seed=0):
    spectrum = phy.complex_normal(count, seed=seed) * (abs(np.fft.fftfreq(count)) < share / 2)
    return (np.fft.ifft(spectrum, norm="ortho") / share**0.5).astype(np.complex64)


def emulated(samples, *channel, rate=RATE, **options):
    return hil.emulate(samples, *channel, sample_rate_hz=rate, **options).read()


def decibels(samples):
    return 10 * np.log10(np.mean(abs(samples) ** 2))


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(0, 30_000), max_size=12), st.sampled_from([phy.NTNTDL(), phy.Rayleigh(), phy.AWGN()]))
def test_the_output_does_not_depend_on_the_chunks(cuts, channel):
    samples = narrow_noise(30_000)
    options = {"snr_db": 10, "orbit": phy.CircularPass(600), "clock_ppm": 40, "amplifier": phy.Saleh(), "dc_db": -20}
    options |= {"interferer": phy.Interferer(samples[:777], sample_rate_hz=3e5, sir_db=5), "linewidth_hz": 10}
    chunks = iter(np.split(samples, sorted(cuts)))
    assert np.array_equal(emulated(chunks, channel, **options), emulated(samples, channel, **options))


def test_nothing_asked_changes_nothing_and_seeds_differ():
    samples = narrow_noise(25_001)
    assert np.array_equal(emulated(samples), samples)
    assert not np.isin(emulated(samples, snr_db=0), emulated(samples, snr_db=0, seed=1)).any()


@pytest.mark.parametrize("share", [0.05, 0.5, 1.0])
def test_the_snr_counts_bursts_and_their_band_and_not_dc(share):
    samples = 0.1 * narrow_noise(600_000, share) * (np.arange(600_000) % 200_000 < 50_000) + 0.3
    noise = emulated(samples, snr_db=7) - samples
    assert decibels(noise) + 10 * np.log10(share) == pytest.approx(-27, abs=0.1)


@pytest.mark.parametrize(
    ("samples", "cause"), [(np.ones(9000), "no signal"), (np.exp(0.3j * np.arange(90_000)), "tone")]
)
def test_an_snr_without_a_meaning_is_refused(samples, cause):
    with pytest.raises(ValueError, match=cause):
        emulated(samples, snr_db=0)
    noise = emulated(samples, snr_db=10, signal_power_db=0, bandwidth_hz=RATE) - samples
    assert decibels(noise) == pytest.approx(-10, abs=0.15)


@pytest.mark.parametrize("profile", ["A", "D"])
def test_a_continued_fade_has_sionnas_statistics(profile):
    channel, times = phy.NTNTDL(profile, rx_antennas=2), np.arange(12) * 1e-3
    theirs = channel.draw(4000, times, seed=1)
    ours = [channel.unending(seed=seed)(1000 + times) for seed in range(4000)]
    np.testing.assert_array_equal(ours[0].delays_s[0], theirs.delays_s[0])
    gains = np.concatenate([paths.gains for paths in ours])
    for statistic in (lambda g: g * g[..., :1].conj(), lambda g: g[:, 0] * g[:, 1].conj()):
        np.testing.assert_allclose(statistic(gains).mean(axis=0), statistic(theirs.gains).mean(axis=0), atol=0.05)
    assert stats.ks_2samp(*(abs(g[:, 0, :, 0].sum(axis=1)) for g in (gains, theirs.gains))).pvalue > 0.001


def test_one_long_fade_has_the_jakes_correlation_and_no_seams():
    channel = phy.NTNTDL("A")
    gains = [emulated(np.ones(100_000), channel, rate=1e4, seed=seed)[20:-20] for seed in range(4)]
    for lag in (0, 30, 60, 90):
        measured = np.mean([np.mean(g[lag:] * g[: len(g) - lag].conj()) for g in gains])
        assert measured.real == pytest.approx(special.j0(2 * np.pi * channel.max_doppler_hz * lag / 1e4), abs=0.06)
    assert abs(np.diff(gains[0])).max() < 0.15


def test_the_stream_is_the_sum_over_its_paths():
    channel = phy.NTNTDL("D", speed_mps=300, delay_spread_s=3e-7, doppler_hz=2e3, delay_s=1e-5)
    samples, times = narrow_noise(2**15, 0.8), np.arange(2**15) / RATE
    paths = channel.unending(seed=np.random.default_rng([0, 1, 0]))(times)
    copies = np.fft.ifft(
        np.fft.fft(samples) * np.exp(-2j * np.pi * np.outer(paths.delays_s, np.fft.fftfreq(2**15, 1 / RATE)))
    )
    expected = (paths.gains[0, 0] * copies).sum(axis=0) * np.exp(2j * np.pi * 2e3 * (times + 1e-5))
    assert decibels((emulated(samples, channel)[10:] - expected)[50:-50]) < -65


def test_a_recording_filters_as_it_does_on_the_grid():
    channel = phy.Recorded([[1, 0.5j]], [0, 2.3e-6], bandwidth_hz=0.8e6)
    frequencies, response = signal.csd(
        (x := narrow_noise(2**16, 0.8)), emulated(x, channel), RATE, return_onesided=False, detrend=False
    )
    measured = abs(response / signal.welch(x, RATE, return_onesided=False, detrend=False)[1])
    expected = abs(1 + 0.5j * np.exp(-2j * np.pi * frequencies * 2.3e-6)) / channel.mean_power**0.5
    np.testing.assert_allclose(measured[abs(frequencies) < 0.38e6], expected[abs(frequencies) < 0.38e6], atol=0.02)
    with pytest.raises(ValueError, match="recorded over"):
        emulated(narrow_noise(2**14, 1), channel)


def test_every_kind_of_channel_keeps_unit_power(sionna):
    models = (
        phy.Rician(),
        phy.ShadowedRician(fading="block"),
        sionna.channel.tr38901.TDL("A", 1e-7, 2e9, min_speed=30.0),
    )
    for channel in models:
        faded = emulated(np.ones(60_000), channel, rate=2e4, redraw_s=0.01)
        assert decibels(faded) == pytest.approx(0, abs=0.5)
    assert len(np.unique(emulated(np.ones(1000), phy.Rayleigh(fading="block"), redraw_s=1e-4))) == 10


def test_a_pass_delays_shifts_and_weakens_a_tone_as_its_track_says():
    orbit, rate = phy.CircularPass(600, carrier_hz=1e8), 2e4
    out = emulated(np.exp(2j * np.pi * 1000 * np.arange(1_000_000) / rate), rate=rate, orbit=orbit, clock_ppm=50)
    times = np.arange(len(out)) / (rate * (1 + 50e-6))
    delays = orbit.at(times).delay_s
    expected = delays[0] / delays * np.exp(2j * np.pi * (1000 * (times - delays) - 1e8 * (delays - delays[0])))
    assert not out[:100].any()
    assert abs(out - expected)[200:-20].max() < 2e-3
    assert (times[-1] - delays[-1]) * rate == pytest.approx(1_000_000, abs=1.01)


def test_a_satellite_that_sets_is_noted_and_one_below_the_horizon_is_refused():
    setting = phy.CircularPass(600, min_elevation_deg=0, carrier_hz=1e6)
    with pytest.warns(hil.CaptureWarning, match="sets"):
        out = emulated(np.ones(2000), rate=1e3, orbit=dataclasses.replace(setting, after_s=setting.duration_s - 1))
    assert not out[1300:].any()
    with pytest.raises(ValueError, match="below the horizon"):
        emulated(np.ones(10), orbit=phy.CircularPass(600, after_s=-300))


def test_offset_and_drift_turn_the_phase():
    times = np.arange(300_000) / RATE
    out = emulated(np.ones(300_000), cfo_hz=-47e3, drift_hz_per_s=600)
    assert abs(out - np.exp(2j * np.pi * (-47e3 * times + 300 * times**2))).max() < 1e-5


def test_the_hardware_flaws_have_their_textbook_sizes():
    tone = 0.5 * np.exp(2j * np.pi * 0.125 * np.arange(400_000))
    spectrum = abs(np.fft.fft(emulated(tone, iq_gain_db=1, iq_phase_deg=5, dc_db=-20))) ** 2
    gain, cosine = 10 ** (1 / 20), np.cos(np.radians(5))
    image = (1 + gain**2 - 2 * gain * cosine) / (1 + gain**2 + 2 * gain * cosine)
    assert spectrum[-50_000] / spectrum[50_000] == pytest.approx(image, rel=1e-3)
    assert spectrum[0] / len(tone) ** 2 == pytest.approx(0.25 / 100, rel=1e-3)

    wandering = emulated(np.ones(2_000_000), linewidth_hz=1000)
    assert np.mean(wandering[300:] * wandering[:-300].conj()).real == pytest.approx(np.exp(-np.pi * 0.3), abs=0.02)

    noise = 0.2 * narrow_noise(100_000)
    assert decibels(emulated(noise, adc_bits=8) - noise) == pytest.approx(10 * np.log10(2 * 2.0**-14 / 12), abs=0.05)
    with pytest.warns(hil.CaptureWarning, match="clipped"):
        assert abs(emulated(noise, adc_bits=8, gain_db=20).real).max() == 1


def test_the_amplifier_distorts_at_the_same_power():
    noise = 0.01 * narrow_noise(200_000)
    out, expected = emulated(noise, amplifier=phy.Rapp(3)), phy.Rapp(3).apply(noise / np.std(noise))
    assert decibels(out) == pytest.approx(decibels(noise), abs=0.01)
    np.testing.assert_allclose(out, expected * np.std(noise) / np.std(expected), atol=2e-5)


def test_a_real_capture_is_mixed_in_at_the_set_ratio(shared):
    capture = hil.load(shared("data/iq/dmr_call_48k.sigmf-meta"))
    samples = 0.1 * narrow_noise(340_000)
    added = (
        emulated(samples, rate=2e5, interferer=hil.interferer(capture, sir_db=6), interferer_offset_hz=5e4) - samples
    )
    assert decibels(added) == pytest.approx(-26, abs=0.05)
    assert np.angle(np.vdot(added[:-1], added[1:])) / (2 * np.pi) * 2e5 == pytest.approx(5e4, abs=2e3)


def test_lucky_7s_doppler_is_taken_out_of_its_capture(shared, tle):
    source = shared("data/iq/lucky7_doppler.cf32")
    flags = f"--rate 48k --frequency 437.525M --tle {tle} --station 53.72,47.57 --start 1583840449"
    assert main(["iq", "convert", str(source), "still.sigmf", *flags.split()]) == 0
    turned = hil.load(source).read() * hil.load("still.sigmf").read().conj()
    removed_hz = np.angle(turned[1:84_001] * turned[:84_000].conj()).reshape(7, -1).mean(axis=1) * 48e3 / (2 * np.pi)
    np.testing.assert_allclose(removed_hz, [-4230.2, -4249.8, -4269.5, -4289.0, -4308.5, -4327.8, -4347.2], atol=5)


@pytest.mark.parametrize("new_rate", [0.3e6, 2.048e6])
def test_tuning_undoes_a_mirror_and_an_offset_at_any_rate(new_rate):
    def tone(rate, count):
        return np.exp(2j * np.pi * 4e4 * np.arange(count) / rate)

    chunks = iter(np.array_split((tone(RATE, 50_000) * np.exp(0.4j * np.pi * np.arange(50_000))).conj(), 37))
    out = hil.tune(chunks, sample_rate_hz=RATE, mirrored=True, offset_hz=2e5, new_rate_hz=new_rate).read()
    assert len(out) == round(0.05 * new_rate)
    assert abs(out - tone(new_rate, len(out)))[50:-50].max() < 1e-3


def test_the_orbit_command_writes_the_link_budget_of_tr_38_821(tle, capsys):
    assert main("orbit --altitude-km 600 --min-elevation-deg 30 --additional-loss-db 5.3 --out a".split()) == 0
    first = np.genfromtxt("a/pass.csv", delimiter=",", names=True)[0]
    assert (round(first["slant_range_km"]), round(first["snr_db"], 1)) == (1075, 6.6)
    assert main(f"orbit --tle {tle} --station 53.72,47.57 --start 2020-03-10T12:00 --out a".split()) == 0
    assert np.genfromtxt("a/pass.csv", delimiter=",", names=True)["elevation_deg"].min() >= 10
    assert Path("a/pass.png").exists()
    for flags, cause in (("", "give --tle"), (f"--tle {tle}", "--station"), ("--altitude-km 600 --start 0", "--start")):
        assert main(["orbit", *flags.split()]) == 2
        assert cause in capsys.readouterr().err


@pytest.mark.parametrize("start", [35_000, 4_032_468])
@pytest.mark.parametrize("floor", [0, 1e-6, 4e-4])
def test_one_short_burst_in_a_long_capture_sets_the_level(start, floor):
    samples, burst = phy.complex_normal(6_000_000, floor, seed=1), hil.transmit(bytes(100), gap_s=0).read()
    samples[start : start + len(burst)] += burst
    out = hil.emulate(samples, sample_rate_hz=7.68e6, snr_db=10)
    assert out.signal_power_db == pytest.approx(-14, abs=0.15)
    assert floor > 1e-6 or out.bandwidth_hz == pytest.approx(4.5e6, rel=0.03)


def test_a_stream_may_begin_with_a_long_silence():
    sent = hil.transmit(b"late", gap_s=1)
    assert hil.receive(hil.emulate(sent, snr_db=10)).bursts[0].start == sent.annotations[0].start


def test_an_adc_fills_a_file_of_its_own_width():
    hil.save(hil.emulate(0.2 * narrow_noise(10_000), sample_rate_hz=RATE, adc_bits=8), "a.sigmf", format="cs8")
    assert np.array_equal(hil.load("a.sigmf").read(), emulated(0.2 * narrow_noise(10_000), adc_bits=8))


def test_nothing_aliases_unnoticed():
    with pytest.raises(ValueError, match="alias"):
        emulated(np.ones(100), rate=48e3, orbit=phy.CircularPass(600))
    with pytest.warns(hil.CaptureWarning, match="aliases"):
        emulated(np.ones(2000), rate=1e3, drift_hz_per_s=400)
    tone = phy.Interferer(np.exp(0.6j * np.pi * np.arange(10_000)), sample_rate_hz=RATE, sir_db=0)
    assert decibels(emulated(np.zeros(9000), interferer=tone, interferer_offset_hz=450e3, signal_power_db=0)) < -60


def test_doppler_is_not_removed_for_a_satellite_that_is_down(tle):
    orbit = phy.TLEPass(phy.read_tle(tle), (53.72, 47.57), start="2020-03-10T15:40:49")
    with pytest.raises(ValueError, match="below the horizon"):
        hil.tune(np.ones(100), sample_rate_hz=48e3, orbit=orbit)


@pytest.mark.parametrize("orbit", [None, phy.CircularPass(600, after_s=20)])
def test_annotations_move_with_their_samples(orbit):
    pulse = np.zeros(600_000, np.complex64)
    pulse[500_000:550_000] = 1
    fields = {"core:label": "pulse", "core:freq_lower_edge": -10.0}
    marked = hil.Stream([pulse], RATE, annotations=[hil.Annotation(500_000, 50_000, fields)])
    out = hil.emulate(marked, orbit=orbit, clock_ppm=200)
    (note,), loud = out.annotations, np.flatnonzero(abs(out.read()) > 0.5)
    assert (note.start, note.count) == pytest.approx((loud[0], len(loud)), abs=1)
    assert note.fields == ({"core:label": "pulse"} if orbit else fields)
