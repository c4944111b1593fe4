import csv
import math
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import links
import perilune
import phy
from links.landing import flight, guidance, timing
from links.landing.frame_links import Arrivals, FrameLink
from links.landing.site_search import Searcher, coarse
from links.landing.terrain import SHIPPED_IMAGERY, Terrain
from perilune.cli import main
from semantic.tiles import cut_tiles


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    return cut_tiles(SHIPPED_IMAGERY, tmp_path_factory.mktemp("tiles"))


class Wire(FrameLink):
    def send(self, frames, keep, rng):
        return Arrivals(frames, np.ones(len(frames), bool), np.zeros(len(frames)))


class Static(Wire):
    def send(self, frames, keep, rng):
        return super().send(rng.integers(256, size=frames.shape, dtype=np.uint8), keep, rng)


def outcomes(landers, controller):
    (observation, _), counts = landers.reset(seed=0), dict.fromkeys(("perfect", "imperfect", "crash"), 0)
    while sum(counts.values()) < landers.num_envs:
        observation, *_, info = landers.step(controller(observation))
        counts = {name: count + np.sum(info.get(name, 0)) for name, count in counts.items()}
    return counts


def flown(throttles, steps, delay_s=0.0):
    lander, rng = flight.Flight(1), np.random.default_rng(0)
    lander.start([0], rng)
    for _ in range(steps):
        lander.step(np.array([throttles], float), np.array([delay_s]), rng)
    return lander


def test_a_free_fall_ends_at_the_speed_that_its_energy_gives():
    lander = flown([0] * 6, 60)
    assert lander.down[0]
    assert lander.velocity_mps[0] == pytest.approx([10, 0, -math.sqrt(5**2 + 2 * 1.62 * 2000)])


def test_a_burn_follows_the_rocket_equation():
    lander = flown([0, 0, 1, 0, 0, 0], 40)
    masses = flight.DRY_MASS_KG + np.array([flight.FUEL_KG, lander.fuel_kg[0]])
    assert masses[0] - masses[1] == pytest.approx(30 * 2000 / flight.EXHAUST_MPS, rel=0.02)
    assert lander.velocity_mps[0, 1] == pytest.approx(flight.EXHAUST_MPS * math.log(masses[0] / masses[1]), rel=1e-5)


@pytest.mark.parametrize("delay_s", [0.3, 2.6])
def test_a_delay_delays_the_command(delay_s):
    late, prompt = (flown([0, 0, 1, 0, 0, 0], 15, each).velocity_mps[0, 1] for each in (delay_s, 0))
    assert late / prompt == pytest.approx(1 - delay_s / 5, abs=0.02)


def test_the_camera_is_a_pinhole(tiles):
    terrain = Terrain(tiles, np.random.default_rng(0))
    low, moved, high = (terrain.frame(np.array(at)) for at in ([3e3, 1e3, 400], [3100, 1e3, 400], [3e3, 1e3, 800]))
    assert np.array_equal(low[32:], moved[:-32])
    assert abs(low.reshape(128, 2, 128, 2).mean(axis=(1, 3)) - high[64:192, 64:192]).max() <= 1


@given(st.integers(0, 10**6))
def test_the_rewards_gradient_is_its_slope(seed):
    rng = np.random.default_rng(seed)
    lander = rng.uniform([0, 0, 0, -9, -9, -9, 0], [6000, 2000, 2000, 9, 9, 9, 260], (1, 7))
    now = guidance.Situation.of({"lander": lander, "belief": rng.dirichlet(np.full(300, 0.01))})
    throttles = rng.random((1, 6))
    slopes = [(now.reward(throttles + step) - now.reward(throttles - step))[0] / 2e-5 for step in 1e-5 * np.eye(6)]
    np.testing.assert_allclose(now.reward_gradient(throttles)[0], slopes, atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*(Box action|alternative render modes)")
def test_gymnasiums_checker_passes(tiles):
    lander = links.LandingEnv(Wire(), tiles, render_mode="rgb_array")
    check_env(lander)
    assert lander.render().shape == (256, 512, 3)


@pytest.mark.parametrize("controller", [links.Policy, lambda: guidance.zem_zev], ids=["learned", "classical"])
def test_both_controllers_land(controller):
    counts = outcomes(links.LandingVectorEnv(100, "modelled", autoreset=False), controller())
    assert counts["perfect"] >= 65  # the model draws weak links too, over which the site is never found
    assert counts["crash"] <= 1


def test_only_the_pictures_tell_where_the_site_is(tiles):
    live, dead = (
        outcomes(links.LandingVectorEnv(8, link, tiles, autoreset=False), links.Policy()) for link in (Wire(), Static())
    )
    assert live["perfect"] >= 6
    assert (dead["perfect"], dead["crash"]) == (0, 0)


@pytest.mark.parametrize(("snr_db", "k_factor"), [(-5, 5), (0, 5), (3, 0)])
def test_proposition_2_agrees_with_simulation(snr_db, k_factor):
    scatter = np.random.default_rng(0).normal(0, 0.5**0.5, (200_000, 2)) @ [1, 1j]
    snr = 10 ** (snr_db / 10) * abs(k_factor**0.5 + scatter) ** 2 / (1 + k_factor)
    faster = 0.01 + timing.transmission_s(12_000, snr) < timing.transmission_s(32_000, snr)
    assert timing.chance_of_saving_time(20_000, 0.01, snr_db, k_factor=k_factor) == pytest.approx(
        faster.mean(), abs=0.004
    )


def test_a_crossing_is_interpolated():
    assert timing.crossing([10, 0, -10, -20], [3, 1, -3, -4]) == -2.5
    assert math.isnan(timing.crossing([0, 1], [2, 3]))


def test_land_reports_outcomes_and_animates_a_descent(capsys):
    assert main("land --episodes 1 --descent --out run".split()) == 0
    (row,) = perilune.load("run").rows
    assert (row["episodes"], row["crash"], row["perfect"] + row["imperfect"]) == (1, 0, 1)
    assert f"whose reward is {row['reward']:.2f}" in capsys.readouterr().out
    assert row["channel_uses"] > 0.25 * 2048 * 15
    with Image.open("run/descent.gif") as animation:
        assert animation.n_frames > 15


def test_sites_are_found_until_the_link_dies():
    assert main("sites --scheme dynasc,thumbnail --snr -45,0 --queries 30 --out run".split()) == 0
    curve = perilune.load("run")
    assert (curve["accuracy"][curve["snr_db"] == 0] > 0.9).all()
    assert (curve["accuracy"][curve["snr_db"] == -45] < 0.2).all()
    again = perilune.find_sites(scheme="thumbnail", snr_db=0, queries=60, out="run", progress=False)
    assert again["queries"].max() == 60


def test_a_folder_refuses_another_controller_of_the_same_name():
    falling, pushing = (lambda seen, x=x: np.full((len(seen["lander"]), 6), x) for x in (0.0, 0.01))
    options = {"scheme": "thumbnail", "episodes": 1, "out": "run", "progress": False}
    assert perilune.land(policy=falling, **options)["crash"].tolist() == [1]
    with pytest.raises(ValueError, match=r"different scenario \(policy"):
        perilune.land(policy=pushing, **options)


def test_the_thumbnail_meets_the_learned_schemes_fades(monkeypatch):
    link, variances, send = links.Lunar(), [], phy.Air.send

    def noted(*arguments, **options):
        variances.append((heard := send(*arguments, **options))[1][:, 0])
        return heard

    monkeypatch.setattr(phy.Air, "send", noted)
    frames = np.random.default_rng(0).integers(256, size=(3, 64, 64), dtype=np.uint8)
    for scheme in ("dynasc", "thumbnail"):
        links.frame_link(link, scheme, snr_db=0).send(frames, np.array([0.2, 1, 0.5]), np.random.default_rng(1))
    np.testing.assert_allclose(*variances, rtol=1e-5)


def test_the_search_sees_through_a_link_that_keeps_only_broad_shapes():
    rng = np.random.default_rng(0)
    grains = rng.uniform(1, 6, 60)
    crops = np.array([ndimage.gaussian_filter(rng.normal(size=(288, 288)), grain) * 100 * grain for grain in grains])
    crops[0] = 37
    sent = crops[:, 4:260, 24:280]
    received = ndimage.gaussian_filter(sent + rng.normal(0, 300, sent.shape), (0, 8, 8))
    assert np.array_equal(Searcher(coarse(crops), sent[:30], received[:30]).search(received[30:]), np.arange(30, 60))


def test_latency_adds_computing_to_the_time_at_capacity():
    assert main("latency --scheme jpeg --channel awgn --snr 0 --out run".split()) == 0
    with Path("run/latency.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert float(row["total_s"]) - float(row["computing_s"]) == pytest.approx(32 * 1024 / 3e6, rel=1e-4)


def test_training_a_policy_raises_its_reward_and_keeps_an_earlier_one():
    assert main("train-lander --steps 3e5 --out run".split()) == 0
    untrained = links.Policy()
    untrained.network.layers[-1].set_weights([0 * x for x in untrained.network.layers[-1].get_weights()])

    def reward(policy):
        landers, total = links.LandingVectorEnv(20, "modelled", autoreset=False), 0
        observation, _ = landers.reset(seed=1)
        for _ in range(60):
            observation, rewards, *_ = landers.step(policy(observation))
            total += rewards.mean()
        return total

    assert -reward(links.Policy("run/policy.keras")) < 0.8 * -reward(untrained)
    assert main("train-lander --steps 1 --out run".split()) == 2


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("land --keep 1.5", "keep"),
        ("land --scheme morse", "morse"),
        ("land --policy missing.keras", "missing.keras"),
        ("latency --channel rayleigh", "rician or awgn"),
    ],
)
def test_bad_flags_are_named(command, cause, capsys):
    assert main(command.split()) == 2
    assert cause in capsys.readouterr().err
