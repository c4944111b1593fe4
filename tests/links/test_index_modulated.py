from pathlib import Path

import keras
import numpy as np
import pytest

import links
import perilune
import phy
from links.layers.iq import to_pairs
from perilune.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


def sweep(link, snr_db, blocks):
    return perilune.sweep(link, snr_db=snr_db, max_blocks=blocks, min_errors=10**9, progress=False)


# From a separate simulation of the authors' model: 400 channels of 500 slots, at 0, 5, 10 and 15 dB.
@pytest.mark.parametrize(
    ("active", "modulation", "index", "symbol"),
    [
        (4, "64qam", [0.20, 0.078, 0.024, 0.0039], [0.73, 0.42, 0.11, 0.0055]),
        (4, "16qam", [0.19, 0.057, 0.0088, 0.0011], [0.35, 0.074, 0.0042, 0.00007]),
        (2, "64qam", [0.074, 0.024, 0.0056, 0.0004], [0.68, 0.37, 0.075, 0.0023]),
    ],
)
def test_the_rates_are_the_reference_ones_and_approach_the_union_bound(active, modulation, index, symbol):
    link = links.IndexModulated(None, modulation, phy.PortAir(active=active))
    curve, bounds = sweep(link, [0, 5, 10, 15], 8000), phy.union_bounds(link.air, modulation, [0, 5, 10, 15])
    for name, theirs in (("index_error_rate", index), ("symbol_error_rate", symbol)):
        np.testing.assert_allclose(curve[name], theirs, rtol=0.1, atol=1e-4)
        assert (curve[f"{name}_low"][:3] < bounds[name][:3]).all()
    assert bounds["index_error_rate"][3] / curve["index_error_rate"][3] == pytest.approx(1.1, abs=0.2)


def test_intervals_count_draws_and_cover_the_truth():
    link = links.IndexModulated(None, "16qam", phy.PortAir(phy.GeometricPorts(receiver=2)), slots=300)
    truth = sweep(links.IndexModulated(None, "16qam", link.air, slots=3), 15, 300_000)["index_error_rate"][0]
    from perilune.intervals import interval
    from perilune.tally import Tally

    runs = [interval(link.rates[2], Tally.of(link.trial({"snr_db": 15}, seed, 100), 100)) for seed in range(100)]
    assert sum(low <= truth <= high for low, high in runs) >= 92
    assert np.median(np.diff(runs)) > 3 * 2 * 1.96 * np.sqrt(truth / 30_000)


@pytest.mark.parametrize(
    ("link", "name", "channel"),
    [
        (
            links.IndexModulated(None, "qpsk", phy.PortAir(phy.IndependentPorts(4)), slots=1),
            "16qam",
            phy.Rayleigh(rx_antennas=4),
        ),
        (links.IndexModulated(None, "bpsk", phy.SubcarrierAir(), slots=1), "bpsk", phy.Rayleigh()),
        (links.IndexModulated(None, "bpsk", phy.SubcarrierAir(phy.NTNTDL("A")), slots=12), "bpsk", phy.NTNTDL("A")),
    ],
    ids=["sm", "ofdm-im", "ntn"],
)
def test_baselines_keep_the_spectral_efficiency_and_meet_the_closed_form(link, name, channel):
    plain = link.without_index()
    assert (plain.k, plain.snr_minus_ebn0_db) == (link.k, link.snr_minus_ebn0_db)
    assert sweep(plain, 6, 200_000 // link.slots)["ber"][0] == pytest.approx(phy.theory.ber(name, 6, channel), rel=0.04)


@pytest.mark.parametrize("channel", [phy.Rayleigh(), phy.NTNTDL("A", delay_spread_s=5e-7)], ids=str)
def test_ofdm_im_beats_ofdm_at_high_snr_and_nears_its_bound(channel):
    link = links.IndexModulated(None, "bpsk", phy.SubcarrierAir(channel), slots=120)
    ber = sweep(link, 25, 20_000)["ber"][0]
    assert ber < 0.5 * phy.theory.ber("bpsk", 25, phy.Rayleigh())
    assert phy.union_bounds(link.air, "bpsk", 25, terms=2**27)["ber"] == pytest.approx(1.1 * ber, rel=0.25)


@pytest.mark.parametrize(
    "code", [phy.LDPC(1000, 2001), phy.Payload(9000, 18_000), phy.Convolutional.ccsds(300)], ids=str
)
@pytest.mark.parametrize(
    "air", [phy.PortAir(), phy.SubcarrierAir(phy.Air(phy.NTNTDL("C"), csi="ls"))], ids=["ports", "ntn"]
)
def test_a_code_corrects_what_the_detector_gets_wrong(code, air):
    curve = sweep(links.IndexModulated(code, "16qam", air), [-10, 9 if isinstance(air, phy.PortAir) else 13], 100)
    assert curve["bler"][0] == 1
    assert curve["bler"][1] < 0.25
    assert curve["ber"][1] < 0.3 * (curve["symbol_error_rate"][1] + curve["index_error_rate"][1])


def test_the_examples_find_that_receiver_csi_matters_far_more(tmp_path):
    assert main(["ber", str(EXAMPLES / "fa_im_csi_errors.toml"), "--snr", "16", "--out", str(tmp_path)]) == 0
    perfect, at_tx, at_rx = (
        perilune.load(tmp_path / name)["symbol_error_rate"][0]
        for name in ("perfect-csi", "transmitter-error-0-3", "receiver-error-0-3")
    )
    assert perfect < at_tx < 2 * perfect
    assert at_rx > 20 * at_tx
    assert (tmp_path / "curves.png").exists()


@pytest.mark.parametrize(
    ("flags", "label"),
    [
        (
            "fa-im --ports 4x4 --width 2x1 --active 2 --selection greedy",
            "16 ports in 2×1 λ, 2 greedy active, 8 receiving",
        ),
        ("FA-IM --channel jakes --csi ls --rx 2 --no-index", "16QAM, no IM, Jakes 2d, 16 ports in 2 λ, 1 strongest"),
        (
            "sm --ports 8 --active 4 --channel rician --csi-error-rx 0.1",
            "SM, Rician K=10 dB, 8 transmit antennas, 4 active",
        ),
        ("fa-im --ports 4 --no-index", "1 strongest active"),
        ("fa-im --ports 64 --active 8 --no-index", "32QAM, no IM"),
        ("sm --active 2 --code ldpc:100,200", "LDPC(100, 200), QPSK, SM, Rayleigh, 2 transmit antennas, 4 receiving"),
        ("ofdm-im --ports 8 --active 3 --channel ntn-tdl-d --csi-error-rx 0.1", "OFDM-IM 3 of 8, NTN-TDL-D, receiver"),
    ],
)
def test_flags_name_the_link(flags, label, tmp_path):
    assert main(f"ber --scheme {flags} --snr 5 --max-blocks 20 --out {tmp_path}".split()) == 0
    assert label in perilune.load(tmp_path).label
    assert "symbol_error_rate_high" in perilune.load(tmp_path).columns


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--scheme fa-im --ports 64 --active 8", "greedy"),
        ("--scheme fa-im --active 3", "power of two"),
        ("--scheme fa-im --ports 2", "active must"),
        ("--scheme fa-im --channel ntn-tdl-d", "geometric or jakes"),
        ("--scheme fa-im --csi-error-rx 2", "csi_error_rx"),
        ("--scheme fa-im --csi ls --csi-error-rx 0.1", "not both"),
        ("--scheme fa-im --code ldpc:100,200 --slots 5", "leave slots out"),
        ("--scheme sm --channel awgn", "Rayleigh"),
        ("--scheme ofdm-im --csi-error-tx 0.1", "does not apply"),
        ("--scheme ofdm-im --no-index", "1.5 bits"),
        ("--scheme ofdm-im --csi ls", "one gain"),
        ("--scheme fa-im --ports 4,8", "4x4"),
        ("--scheme sm --csi-error-tx 0.5", "no ports are selected"),
        ("--scheme ofdm-im --ports 64", "index bits"),
        ("--ports 4", "does not apply"),
    ],
)
def test_bad_flags_are_named(flags, cause, capsys, tmp_path):
    assert main(f"ber {flags} --snr 5 --out {tmp_path}".split()) == 2
    assert cause in capsys.readouterr().err


AIRS = {
    "ports": (phy.PortAir(csi_error_tx=0.3, csi_error_rx=0.1), "64qam"),
    "pilots": (phy.PortAir(phy.JakesPorts(rx_antennas=2), pilots=1), "8psk"),
    "no index": (phy.PortAir(active=1), "256qam"),
    "subcarriers": (phy.SubcarrierAir(phy.NTNTDL("A"), csi_error_rx=0.1), "16qam"),
}


@pytest.mark.parametrize(("air", "modulation"), AIRS.values(), ids=AIRS)
def test_the_layer_decides_as_the_kernels_do_and_errs_as_often(air, modulation):
    layer = links.IndexLayer(air, modulation, seed=1)
    heard = air.send(layer.mapper.random((5, 40), seed=1), modulation, snr_db=6, seed=1)
    bits, llr = layer.detect(to_pairs(heard.symbols), heard.noise_variance)
    assert np.array_equal(bits, layer.mapper.bits(layer.mapper.detect(*heard)))
    np.testing.assert_allclose(np.clip(llr, -30, 30), np.clip(layer.mapper.demap(*heard), -30, 30), atol=5e-3)

    sent = phy.random_bits((2000, 24, layer.mapper.bits_per_slot), seed=2).astype(np.float32)
    ber = np.mean(layer(sent, np.full(2000, 7, np.float32)).bits.numpy() != sent)
    assert ber == pytest.approx(
        sweep(links.IndexModulated(None, modulation, air, slots=24), 7, 20_000)["ber"][0], rel=0.1
    )


def test_a_model_learns_through_the_layer_and_loads_again(tmp_path, tf):
    keras.utils.set_random_seed(0)
    layer = links.IndexLayer(phy.PortAir(), "16qam", seed=1)
    values, snr_db = keras.Input((None, 1)), keras.Input(())
    soft = keras.layers.Dense(6, "sigmoid")(keras.layers.Dense(32, "tanh")(values))
    bits = soft + keras.ops.stop_gradient(keras.ops.round(soft) - soft)
    model = keras.Model([values, snr_db], keras.layers.Dense(1)(layer(bits, snr_db)[0]))
    model.compile(keras.optimizers.Adam(0.01), "mse", jit_compile=False)
    x, snrs = np.random.default_rng(0).normal(size=(2400, 20, 1)).astype(np.float32), np.full(2400, 10, np.float32)
    before = model.layers[1].kernel.numpy()
    model.fit([x, snrs], x, batch_size=8, verbose=0, callbacks=[links.RefreshChannels()])
    assert abs(model.layers[1].kernel.numpy() - before).max() > 0.1
    model.save(tmp_path / "model.keras")
    assert keras.saving.load_model(tmp_path / "model.keras").evaluate([x, snrs], x, verbose=0) < 0.2

    sent = tf.ones((3, 500, 6))
    with tf.GradientTape() as tape:
        tape.watch(sent)
        out = layer(sent, tf.constant([-40.0, 3, 40])).bits
    slopes = tape.gradient(out, sent).numpy().mean(axis=(1, 2))
    assert np.isin(out, [0, 1]).all()
    assert slopes[0] < 0.1 < slopes[1] < slopes[2] == pytest.approx(1)


@pytest.mark.parametrize("options", [{"receiver": 4}, {"aperture": phy.Aperture.grid(32, width=2)}])
@pytest.mark.parametrize("slots", [1, 500])
def test_a_baseline_is_batched_alike_and_so_meets_the_same_channels(options, slots):
    link = links.IndexModulated(None, "16qam", phy.PortAir(phy.GeometricPorts(**options), active=4), slots=slots)
    assert link.batch_size == link.without_index().batch_size


@pytest.mark.parametrize("slots", [1, 7, 156, 256, 2000])
def test_a_group_is_spread_over_the_band_whatever_the_length(slots):
    air = phy.SubcarrierAir(phy.NTNTDL("A"))
    layer = links.IndexLayer(air, "bpsk", seed=1)
    sent = layer.mapper.random((400, slots), seed=1)
    of_layer = layer.carriers(to_pairs(layer.mapper.symbols(sent)), np.zeros(400, np.float32))[1]
    for variance in (air.send(sent, "bpsk", snr_db=0, seed=1).noise_variance, of_layer):
        assert np.log(variance).std(axis=-1).mean() == pytest.approx(0.81, abs=0.08)


def test_independent_slots_get_a_narrow_interval():
    curve = sweep(links.IndexModulated(None, "bpsk", phy.SubcarrierAir()), 40, 2000)
    assert curve["ber_high"][0] < 2.5 * curve["ber"][0]


def test_runs_may_change_the_channel_and_be_plotted_together(tmp_path, capsys):
    runs = '[[runs]]\nlabel = "K = -3 dB"\nk_factor_db = -3\n[[runs]]\nlabel = "K = 3 dB"\n[[runs]]\nlabel = "none"\n'
    (scenario := tmp_path / "a.toml").write_text(
        f'channel = "rician"\nk_factor_db = 3\nsnr = 5\n{runs}channel = "rayleigh"'
    )
    assert main(f"ber {scenario} --out {tmp_path}/runs".split()) == 0
    assert main(f"plot {tmp_path}/runs --out {tmp_path}/all.png".split()) == 0
    none, weak, strong = (perilune.load(tmp_path / "runs" / name)["ber"] for name in ("none", "k-minus-3-db", "k-3-db"))
    assert none > weak > strong
    assert main(f"ber {scenario} --k-factor-db 9".split()) == 2
    assert "labels would not hold" in capsys.readouterr().err
