"""The mapper, the detector, the port channels and the selection, against brute force and closed forms."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import phy

MODULATIONS = ["bpsk", "qpsk", "8psk", "16qam", "32qam", "64qam", "256qam", "16apsk"]


def every_slot(mapper):
    """All bits (words, bits per slot), and what each word sends (words, carriers)."""
    bits = np.array(list(itertools.product([0, 1], repeat=mapper.bits_per_slot)))
    return bits, mapper.symbols(mapper.map(bits)).astype(complex)


def brute_force(mapper, received, channels, variance):
    """Decided bits and exact LLRs from y (..., antennas) and H (..., antennas, carriers)."""
    bits, words = every_slot(mapper)
    metric = -(abs(received[..., None] - channels @ words.T) ** 2).sum(axis=-2) / variance
    llr = [
        special.logsumexp(metric[..., bit == 1], axis=-1) - special.logsumexp(metric[..., bit == 0], axis=-1)
        for bit in bits.T
    ]
    return bits[metric.argmax(axis=-1)], np.stack(llr, axis=-1)


def assert_llrs(ours, exact):
    np.testing.assert_allclose(np.clip(ours, -30, 30), np.clip(exact, -30, 30), atol=5e-3)


@given(
    st.sampled_from(MODULATIONS),
    st.integers(0, 3),
    st.integers(1, 9),
    st.sampled_from([1, 3, 21]),
    st.floats(-10, 25),
    st.sampled_from(
        [{}, {"csi_error_tx": 0.3}, {"csi_error_rx": 0.2}, {"csi_error_tx": 1, "csi_error_rx": 0.7}, {"pilots": 2}]
    ),
)
def test_the_detector_is_brute_force_on_every_decision(modulation, index_bits, antennas, slots, snr_db, csi):
    air = phy.PortAir(
        phy.GeometricPorts(phy.Aperture.grid(11, width=3), receiver=antennas), active=2**index_bits, **csi
    )
    mapper, variance = air.mapper(modulation), 10 ** (-snr_db / 10)
    sent = mapper.random((19, slots), seed=1)
    heard = air.send(sent, modulation, snr_db=snr_db, seed=2)

    rng = np.random.default_rng(2)
    gains, known = air.draw(19, snr_db=snr_db, seed=rng)
    noise = np.moveaxis(phy.complex_normal((antennas, 19, slots), variance, seed=rng), 0, -1)
    received = np.einsum("bap,bsp->bsa", gains.astype(complex), mapper.symbols(sent)) + noise
    bits, llr = brute_force(mapper, received, known[:, None].astype(complex), air.disturbance(variance))
    assert np.array_equal(mapper.bits(mapper.detect(*heard)), bits)
    assert_llrs(mapper.demap(*heard), llr)


@given(st.sampled_from(["bpsk", "qpsk", "8psk"]), st.integers(1, 7), st.integers(1, 3), st.floats(0.01, 3))
def test_so_it_is_with_several_subcarriers_on(modulation, idle, active, variance):
    mapper = phy.IndexModulation(modulation, idle + active - 1 or 1, min(active, idle + active - 1 or 1))
    gains = phy.complex_normal((45, mapper.carriers), seed=1)
    received = phy.add_noise(gains * mapper.symbols(mapper.random((45,), seed=2)), variance, seed=3)
    bits, llr = brute_force(mapper, received, gains[:, None] * np.eye(mapper.carriers), variance)
    heard = received / gains, variance / abs(gains) ** 2
    assert np.array_equal(mapper.bits(mapper.detect(*heard)), bits)
    assert_llrs(mapper.demap(*heard), llr)


@pytest.mark.parametrize("shape", [("4096qam", 256, 1), ("1024qam", 16, 4), ("bpsk", 64, 63)])
def test_large_slots_survive_a_noiseless_trip(shape):
    mapper = phy.IndexModulation(*shape)
    bits = phy.random_bits((3, 50, mapper.bits_per_slot), seed=1)
    symbols = mapper.symbols(mapper.map(bits))
    assert (np.count_nonzero(symbols, axis=-1) == mapper.active).all()
    assert np.array_equal(mapper.bits(mapper.detect(symbols, 0)), bits)
    assert np.array_equal(mapper.demap(symbols, 1e-6) > 0, bits)


@pytest.mark.parametrize(("name", "energy", "penalty"), [("8qam", 6, 1), ("32qam", 20, 7 / 6), ("128qam", 82, 1.0648)])
def test_odd_qams_have_the_textbook_energy_and_nearly_gray_labels(name, energy, penalty):
    points = phy.Modulation(name).points * energy**0.5
    np.testing.assert_allclose(points.view(float) % 2, 1, atol=1e-9)
    neighbours = np.isclose(abs(points[:, None] - points), 2)
    labels = np.arange(len(points))
    differing = (np.bitwise_count(labels[:, None] ^ labels) * neighbours).sum(axis=1) / neighbours.sum(axis=1)
    assert len(np.unique(points.round(6))) == len(points)
    assert differing.mean() <= penalty + 0.002


def capacities(channels, sets):
    chosen = np.take_along_axis(channels[:, None].astype(complex), sets[:, :, None], axis=3)
    return np.linalg.slogdet(np.eye(chosen.shape[2]) + chosen @ chosen.conj().mT / sets.shape[-1])[1]


@given(st.integers(1, 11), st.integers(0, 10), st.integers(1, 9), st.integers(1, 40))
def test_each_selection_is_what_its_name_says(active, spare, antennas, draws):
    ports = min(12, active + spare)
    channels = phy.JakesPorts(phy.Aperture.grid(ports, width=2), rx_antennas=antennas).draw(draws, seed=1)
    chosen = {name: phy.select_ports(channels, active, name) for name in ("exhaustive", "greedy", "strongest", "fixed")}
    assert all((np.diff(sets, axis=1) > 0).all() for sets in chosen.values())
    every = np.array([list(itertools.combinations(range(ports), active))] * draws)
    np.testing.assert_allclose(
        capacities(channels, chosen["exhaustive"][:, None])[:, 0], capacities(channels, every).max(axis=1), atol=1e-5
    )
    assert np.array_equal(chosen["strongest"], np.sort(np.argsort(-np.linalg.norm(channels, axis=1))[:, :active]))
    for matrix, ours in zip(channels.astype(complex), chosen["greedy"], strict=True):
        theirs = []
        for _ in range(active):
            options = [[*theirs, port] for port in range(ports) if port not in theirs]
            theirs = max(
                options,
                key=lambda s, h=matrix: np.linalg.det(np.eye(antennas) + h[:, s] @ h[:, s].conj().T / active).real,
            )
        assert sorted(theirs) == ours.tolist()


def test_a_search_that_would_never_end_is_refused_at_once():
    with pytest.raises(ValueError, match="greedy"):
        phy.PortAir(phy.GeometricPorts(phy.Aperture.grid(64, width=4)), active=8)


@pytest.mark.parametrize(("across", "up"), [(16, 1), (4, 3)])
def test_apertures_are_sionnas_arrays(sionna, across, up):
    array = sionna.channel.tr38901.AntennaArray(up, across, "single", "V", "omni", 28e9, 0.75, 2 / (across - 1))
    ours = phy.Aperture.grid((across, up), width=(2, 1.5))
    np.testing.assert_allclose(phy.Aperture.from_sionna(array, 28e9).positions, ours.positions, atol=1e-5)


def test_one_path_is_the_papers_outer_product_of_steering_vectors():
    matrices = phy.GeometricPorts(paths=1).draw(2000, seed=1).astype(complex)
    arrival, departure = (
        np.angle(matrices[:, 1, 0] / matrices[:, 0, 0]) / np.pi,
        -np.angle(matrices[:, 0, 1] / matrices[:, 0, 0]) * 15 / (4 * np.pi),
    )
    to_antennas, from_ports = (
        np.exp(1j * np.pi * np.outer(arrival, range(8))),
        np.exp(2j * np.pi * np.outer(departure, range(16)) * 2 / 15),
    )
    np.testing.assert_allclose(
        matrices, matrices[:, :1, :1] * to_antennas[:, :, None] * from_ports[:, None].conj(), atol=1e-4
    )
    steered = phy.GeometricPorts().aperture.steering(np.arcsin(np.clip(departure, -1, 1)))
    np.testing.assert_allclose(steered / steered[:, :1], from_ports, atol=1e-4)
    assert np.std(np.arcsin(np.clip(departure, -1, 1))) == pytest.approx(np.pi / 12**0.5, rel=0.04)


PLANE = phy.Aperture.grid((3, 2), width=(1, 0.4))


@pytest.mark.parametrize(
    "channel",
    [
        phy.GeometricPorts(),
        phy.JakesPorts(),
        phy.JakesPorts(PLANE),
        phy.GeometricPorts(PLANE, receiver=PLANE),
        phy.IndependentPorts(),
    ],
    ids=str,
)
def test_ports_have_unit_power_and_their_models_correlation(channel):
    rows = channel.draw(20_000, seed=1).reshape(-1, channel.ports)
    if isinstance(channel, phy.IndependentPorts):
        expected = np.eye(4)
    elif isinstance(channel, phy.GeometricPorts) and channel.aperture.is_planar:
        steered = PLANE.steering(*np.meshgrid(*[np.linspace(-np.pi / 2, np.pi / 2, 401)[1::2]] * 2)).reshape(-1, 6)
        expected = steered.conj().T @ steered / len(steered)
    else:
        points = np.array(channel.aperture.positions)
        phases = 2 * np.pi * np.linalg.norm(points[:, None] - points, axis=-1)
        expected = special.spherical_jn(0, phases) if channel.aperture.is_planar else special.j0(phases)
    np.testing.assert_allclose(rows.T @ rows.conj() / len(rows), expected, atol=0.015)
    air = phy.PortAir(channel, active=2, pilots=3)
    assert phy.from_description(json.loads(json.dumps(air.describe()))) == air


def test_csi_errors_have_the_papers_size_and_leave_the_channels_alone():
    def draw(snr_db=0, **options):
        return phy.PortAir(selection="fixed", **options).draw(20_000, snr_db=snr_db, seed=1)

    gains, known = draw(csi_error_rx=0.6)
    assert np.array_equal(gains, draw()[0])
    assert np.mean(known * gains.conj()).real == pytest.approx(0.8, abs=0.01)
    assert np.mean(abs(known - 0.8 * gains) ** 2) == pytest.approx(0.36, abs=0.01)
    assert np.mean(abs(np.subtract(*draw(10, pilots=4))) ** 2) == pytest.approx(0.025, rel=0.02)
    blind = phy.PortAir(csi_error_tx=1).draw(20_000, snr_db=0, seed=1)[0]
    assert np.mean(abs(blind) ** 2) == pytest.approx(1, abs=0.02)
    assert np.mean(abs(phy.PortAir().draw(2000, snr_db=0, seed=1)[0]) ** 2) > 1.1


@pytest.mark.parametrize(
    "air", [phy.PortAir(phy.IndependentPorts(4, phy.Rayleigh(rx_antennas=2))), phy.SubcarrierAir()], ids=str
)
def test_the_sampled_union_bound_is_the_closed_form_where_there_is_one(air):
    (bits, words), snr_db = every_slot(air.mapper("qpsk")), np.array([10, 15, 20])
    apart = abs(words[:, None] - words) ** 2
    apart = np.stack([apart.sum(axis=2)] * 2, axis=2) if isinstance(air, phy.PortAir) else 2 * apart
    sines = np.sin((np.arange(200) + 0.5) * np.pi / 400) ** 2
    pairwise = (1 / (1 + apart[..., None, None] * 10 ** (snr_db[:, None] / 10) / (4 * sines))).prod(axis=2).mean(
        axis=-1
    ) / 2
    expected = np.einsum("ij,ijs->s", (bits[:, None] != bits).mean(axis=2), pairwise) / len(words)
    bounds = phy.union_bounds(air, "qpsk", [*snr_db, 70, 140])["ber"]
    np.testing.assert_allclose(bounds[:3], expected, rtol=0.1)
    assert np.isnan(bounds[3:]).all()
